"""Gives each traced op the strides and the checks of eager's kernel.

A decomposition has the strides of the last step of its formula, and none of the kernel's checks
on its operands. So before an op is traced, eager is asked what it makes of such operands.
"""

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch._dynamo.exc import TorchDynamoException, exceptions_allowed_to_be_fallback
from torch._ops import OpOverload
from torch._prims_common import is_contiguous_or_false
from torch.fx.experimental.proxy_tensor import disable_proxy_modes_tracing
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode
from torch.utils._pytree import tree_leaves, tree_map

from tenon import probing
from tenon.errors import DecompositionError
from tenon.importer.registry import aten
from tenon.probing import hint

#: Their kernels take long, and PyTorch's meta functions for them are exact.
_COSTLY = """
    mm bmm addmm baddbmm convolution convolution_backward _int_mm _grouped_mm
    _scaled_dot_product_flash_attention_for_cpu _scaled_dot_product_flash_attention_for_cpu_backward
"""
#: Their operands must fit each other in value, which stand-ins do not.
_PICKY = "repeat_interleave segment_reduce"
#: Their layout is PyTorch's own business, or says nothing of a kernel.
_PLAIN = "clone copy _to_copy _unsafe_view lift_fresh_copy"
#: Tenon imports these whole, but PyTorch traces them through formulas.
_TRACED_AS_FORMULAS = (aten.floor_divide.default, aten.div.Tensor_mode, aten.copysign.Tensor)
_UNPREDICTABLE = {torch.Tag.nondeterministic_seeded, torch.Tag.data_dependent_output}
#: Dynamo handles these itself.
_CONTROL_FLOW = (
    TorchDynamoException,
    GuardOnDataDependentSymNode,
    *exceptions_allowed_to_be_fallback,
)

#: The shape and the strides of each result, or None for one that may have any.
Layouts = list[tuple[tuple[int, ...], tuple[int, ...]] | None]

#: What tells eager's layouts, for each op that has been given to `as_in_eager`.
_sources: dict[OpOverload, Callable[..., Layouts]] = {}
_is_inside = contextvars.ContextVar("is_inside", default=False)


def layouts_of(results: Any) -> Layouts:
    return [
        probing.describe(x)[1:] if isinstance(x, Tensor) else None for x in tree_leaves(results)
    ]


def layouts_from_meta(function: Callable[..., Any], args: Any, kwargs: Any) -> Layouts:
    with disable_proxy_modes_tracing():
        return layouts_of(function(*args, **kwargs))


def _of_pointwise(op: OpOverload, args: Any, kwargs: Any) -> Layouts:
    tensors = [each for each in args if isinstance(each, Tensor) and each.dim()]
    if all(map(is_contiguous_or_false, tensors)):
        return []
    # Where eager cannot be asked: nearly all its pointwise kernels choose strides alike.
    return _from_eager(op, args, kwargs) or layouts_from_meta(
        lambda: functools.reduce(torch.logical_or, tensors), (), {}
    )


_known: dict[Any, Layouts] = {}
_MAX_KNOWN = 1 << 14


def _from_eager(op: OpOverload, args: Any, kwargs: Any) -> Layouts:
    leaves = tree_leaves((args, kwargs))
    # How many elements a mask selects must fit the other operands.
    has_mask = op._opname.endswith("index_put") and any(
        x is not None and x.dtype in (torch.bool, torch.uint8) for x in args[1]
    )
    if has_mask or not probing.can_probe(leaves):
        return []
    key = op, repr(tree_map(probing.describe, (args, kwargs)))
    if key not in _known:
        if len(_known) >= _MAX_KNOWN:
            _known.clear()
        _known[key] = layouts_of(probing.probe(op, args, kwargs))
    return _known[key]


def _choose_source(op: OpOverload, is_decomposed: bool) -> Callable[..., Layouts] | None:
    takes_tensor = any("Tensor" in str(argument.type) for argument in op._schema.arguments)
    if op.is_view or op._schema.is_mutable or not (takes_tensor and op._schema.returns):
        return None
    if op._opname in _PLAIN.split() or _UNPREDICTABLE.intersection(op.tags):
        return None
    if op in _TRACED_AS_FORMULAS or torch.Tag.pointwise in op.tags:
        return _of_pointwise if is_decomposed or op in _TRACED_AS_FORMULAS else None
    if op._opname in _COSTLY.split():
        return layouts_from_meta if is_decomposed else None
    return None if op._opname in _PICKY.split() else _from_eager


def _find_strides(result: Any, layout: Any) -> list[Any] | None:
    """Dense strides for `result` in the dimension order of `layout`, unless it has those."""
    if not isinstance(result, Tensor) or layout is None:
        return None
    (shape, wanted), own = layout, probing.describe(result)[1:]
    if None in (*shape, *wanted) or 0 in shape or own == layout or own[0] != shape:
        return None
    strides, step = [1] * len(shape), 1
    # Among equal strides, only the outermost dimension can have a size above 1.
    for dim in sorted(range(len(shape)), key=lambda dim: (wanted[dim], shape[dim])):
        if shape[dim] > 1 and hint(step) != wanted[dim]:
            return None
        strides[dim], step = step, step * result.size(dim)
    return strides


def lay_out(results: Any, layouts: Layouts) -> Any:
    """The copies that this traces cost nothing at run time."""
    remaining = iter(layouts)

    def copy(result: Any) -> Any:
        if not (strides := _find_strides(result, next(remaining, None))):
            return result
        return aten.copy.default(result.new_empty_strided(result.shape, strides), result)

    return tree_map(copy, results) if layouts else results


@contextlib.contextmanager
def _inside() -> Iterator[None]:
    token = _is_inside.set(True)
    try:
        yield
    finally:
        _is_inside.reset(token)


@contextlib.contextmanager
def eager_strides_in(mode: Any) -> Iterator[None]:
    """Gives the results of one FakeTensorMode the strides that the traced ops will have.

    AOTAutograd first runs a graph with no decompositions, to see which results are views, and how
    their gradients are laid out. That run and the traced one must agree.
    """
    if mode is None or "dispatch" in vars(mode):
        yield
        return
    dispatch = mode.dispatch

    def dispatch_as_in_eager(op: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if _is_inside.get() or op not in _sources:
            return dispatch(op, types, args, kwargs)
        with _inside():
            results = dispatch(op, types, args, kwargs)
            with mode:
                return lay_out(results, _sources[op](op, args, kwargs))

    mode.dispatch = dispatch_as_in_eager
    try:
        yield
    finally:
        del mode.dispatch


def as_in_eager(op: OpOverload, function: Callable[..., Any] | None) -> Callable[..., Any] | None:
    """What to trace `op` with. `function` is its decomposition, if it has one."""
    source = _choose_source(op, function is not None)
    if source:
        _sources[op] = source
    elif not function:
        return None

    def decompose(*args: Any, **kwargs: Any) -> Any:
        # Only the op that the program called need look like eager's.
        if _is_inside.get():
            return function(*args, **kwargs) if function else NotImplemented
        with _inside():
            layouts = source(op, args, kwargs) if source else []
            try:
                results = function(*args, **kwargs) if function else NotImplemented
                if results is NotImplemented and layouts:
                    results = op(*args, **kwargs)
                return lay_out(results, layouts)
            except _CONTROL_FLOW:
                raise
            except Exception as error:
                raise DecompositionError(f"cannot decompose {op}: {error}") from error

    return decompose
