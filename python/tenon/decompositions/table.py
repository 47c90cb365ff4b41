"""Which ATen op has which decomposition."""

import contextlib
import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch._decomp import core_aten_decompositions, get_decompositions
from torch._ops import OpOverload, OpOverloadPacket
from torch._prims_common import ELEMENTWISE_TYPE_PROMOTION_KIND, elementwise_dtypes

from tenon.decompositions import stored_dtypes
from tenon.decompositions.fidelity import as_in_eager
from tenon.importer.registry import IMPORTERS, aten, pure_overloads

#: A decomposition may return NotImplemented, and the op then stays.
_OWN: dict[OpOverload, Callable[..., Any]] = {}
#: Each takes its op's arguments, checks their values, and may return others to go on with.
_CHECKS: dict[OpOverload, Callable[..., Any]] = {}
#: For ops that a library defines when it is imported, by their names in `torch.ops`.
_FOREIGN: dict[str, Callable[..., Any]] = {}
#: PyTorch's own, beyond those of core ATen.
_BORROWED = """
    _addmm_activation _batch_norm_no_update _batch_norm_with_update_functional
    _native_batch_norm_legit _native_batch_norm_legit_functional as_strided_copy batch_norm_backward
    dist elu narrow_copy native_batch_norm native_group_norm new_empty_strided
    permute_copy repeat rrelu_with_noise_backward tril_indices triu_indices unbind_copy
    upsample_bicubic2d upsample_bilinear2d upsample_nearest2d upsample_trilinear3d
"""

_Function = TypeVar("_Function", bound=Callable[..., Any])


def decomposes(*ops: OpOverload | OpOverloadPacket) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        _OWN.update(dict.fromkeys(pure_overloads(ops), function))
        return function

    return register


def decomposes_foreign(*names: str) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        _FOREIGN.update(dict.fromkeys(names, function))
        return function

    return register


def checks(*ops: OpOverload) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        _CHECKS.update(dict.fromkeys(ops, function))
        return function

    return register


def _after(check: Callable[..., Any], function: Any) -> Callable[..., Any]:
    def checked(*args: Any, **kwargs: Any) -> Any:
        return function(*(check(*args, **kwargs) or args), **kwargs)

    return checked


def approximates(
    *ops: OpOverload | OpOverloadPacket, takes_f64: bool = True
) -> Callable[[_Function], _Function]:
    """For a function of the result's dtype and of f64 tensors, whose op takes anything real."""

    def register(function: _Function) -> _Function:
        @decomposes(*ops)
        def promoted(*operands: Any) -> Any:
            kind = ELEMENTWISE_TYPE_PROMOTION_KIND.INT_TO_FLOAT
            _, dtype = elementwise_dtypes(*operands, type_promotion_kind=kind)
            if dtype == torch.float64 and not takes_f64:
                return NotImplemented
            like = next(each for each in operands if isinstance(each, Tensor))
            tensors = (
                x if isinstance(x, Tensor) else like.new_full((), x, dtype=dtype) for x in operands
            )
            result: Tensor = function(dtype, *(x.to(dtype).double() for x in tensors))
            return result.to(dtype)

        return function

    return register


def decomposes_in_f64(*ops: OpOverload | OpOverloadPacket) -> Callable[[_Function], _Function]:
    """The same, for a function of the tensors alone."""

    def register(function: _Function) -> _Function:
        approximates(*ops)(lambda _, *operands: function(*operands))
        return function

    return register


def widen(x: Tensor) -> Tensor:
    """In the dtype that it computes in."""
    return x.to(torch._prims_common.get_computation_dtype(x.dtype))


def along(values: Tensor, dim: int, rank: int) -> Tensor:
    """A vector that broadcasts along `dim` of a tensor of `rank`."""
    return values.reshape(values.numel(), *[1] * (rank - dim % rank - 1))


def positions(x: Tensor, dim: int) -> Tensor:
    return along(torch.arange(x.size(dim), device=x.device), dim, x.dim())


def _fresh(values: Sequence[Any]) -> tuple[Any, ...]:
    """No operand or result of a loop may share memory with another. The copies cost nothing."""
    return tuple(
        x.clone(memory_format=torch.contiguous_format) if isinstance(x, Tensor) else x
        for x in values
    )


def scan(
    body: Callable[..., Sequence[Tensor]],
    start: Sequence[Tensor],
    xs: Sequence[Tensor],
    *fixed: Any,
) -> Sequence[Tensor]:
    """A loop in the graph, over the first dimension of `xs`.

    `body` takes the carried tensors, an item of each of `xs`, and the `fixed` operands. It returns
    the carried ones, and then items of the results.
    """
    results: Sequence[Tensor] = torch.ops.higher_order.scan(
        lambda *args: list(_fresh(body(*args))), list(_fresh(start)), list(xs), _fresh(fixed)
    )
    return results


def repeat(
    goes_on: Callable[..., Tensor],
    advance: Callable[..., Sequence[Tensor]],
    start: Sequence[Tensor],
    *fixed: Tensor,
    steps: int = 1,
) -> Sequence[Tensor]:
    """A loop in the graph. Both functions take the carried tensors, and then the `fixed` ones.

    It advances `steps` times between two tests, which then pass over memory once. Steps past the
    end must do no harm.
    """

    def body(*tensors: Tensor) -> tuple[Tensor, ...]:
        carried: Sequence[Tensor] = tensors[: len(start)]
        for _ in range(steps):
            carried = advance(*carried, *tensors[len(start) :])
        return _fresh(carried)

    last: Sequence[Tensor] = torch.ops.higher_order.while_loop(goes_on, body, _fresh(start), fixed)
    return last


def decompositions() -> dict[Any, Callable[..., Any]]:
    """Tenon's own, and PyTorch's for the other ops that have no importer."""
    table = dict(_for_aten())
    for name, function in _FOREIGN.items():
        with contextlib.suppress(AttributeError):
            table[operator.attrgetter(name)(torch.ops)] = function
    return table


@functools.cache
def _for_aten() -> dict[Any, Callable[..., Any]]:
    borrowed = get_decompositions([getattr(aten, name) for name in _BORROWED.split()])
    table = {**core_aten_decompositions(), **borrowed}
    table = {op: function for op, function in table.items() if op not in IMPORTERS} | _OWN
    for op, check in _CHECKS.items():
        table[op] = _after(check, table[op])
    faithful = {
        op: as_in_eager(op, table.get(op))
        for op in (*table, *IMPORTERS)
        if isinstance(op, OpOverload)
    }
    return stored_dtypes.extend({op: function for op, function in faithful.items() if function})
