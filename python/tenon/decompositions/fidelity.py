"""Gives each traced op the strides and the checks of eager's kernel.

A decomposition has the strides of the last step of its formula, and none of the kernel's checks
on its operands. So before an op is traced, eager is asked what it makes of such operands.
"""

import contextvars
import functools
from collections.abc import Callable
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
    mm bmm addmm baddbmm convolution convolution_backward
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

_is_inside = contextvars.ContextVar("is_inside", default=False)


def _layouts(results: Any) -> Layouts:
    return [
        probing.describe(x)[1:] if isinstance(x, Tensor) else None for x in tree_leaves(results)
    ]


def _from_meta(function: Callable[..., Any], args: Any, kwargs: Any) -> Layouts:
    with disable_proxy_modes_tracing():
        return _layouts(function(*args, **kwargs))


def _of_pointwise(op: OpOverload, args: Any, kwargs: Any) -> Layouts:
    """All of eager's pointwise kernels choose strides as `logical_or` does."""
    tensors = [each for each in args if isinstance(each, Tensor) and each.dim()]
    if len(tensors) < 2 or all(map(is_contiguous_or_false, tensors)):
        return []
    return _from_meta(lambda: functools.reduce(torch.logical_or, tensors), (), {})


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
        _known[key] = _layouts(probing.probe(op, args, kwargs))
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
        return _from_meta if is_decomposed else None
    return None if op._opname in _PICKY.split() else _from_eager


def _lay_out(result: Any, layout: Any) -> Any:
    """`result` with the dimension order of `layout`. The copy costs nothing at run time."""
    if not isinstance(result, Tensor) or layout is None:
        return result
    shape, wanted = layout
    if None in (*shape, *wanted) or 0 in shape or probing.describe(result)[1:] == layout:
        return result
    if tuple(map(hint, result.shape)) != shape:
        return result
    strides, step = [1] * len(shape), 1
    # Among equal strides, only the outermost dimension can have a size above 1.
    for dim in sorted(range(len(shape)), key=lambda dim: (wanted[dim], shape[dim])):
        if shape[dim] > 1 and hint(step) != wanted[dim]:
            return result
        strides[dim], step = step, step * result.size(dim)
    return aten.copy.default(result.new_empty_strided(result.shape, strides), result)


def as_in_eager(op: OpOverload, function: Callable[..., Any] | None) -> Callable[..., Any] | None:
    """What to trace `op` with. `function` is its decomposition, if it has one."""
    source = _choose_source(op, function is not None)
    if not source and not function:
        return None

    def decompose(*args: Any, **kwargs: Any) -> Any:
        # Only the op that the program called need look like eager's.
        if _is_inside.get():
            return function(*args, **kwargs) if function else NotImplemented
        layouts = iter(source(op, args, kwargs) if source else ())
        token = _is_inside.set(True)
        try:
            results = function(*args, **kwargs) if function else NotImplemented
            if results is NotImplemented and source:
                results = op(*args, **kwargs)
            return tree_map(lambda result: _lay_out(result, next(layouts, None)), results)
        except _CONTROL_FLOW:
            raise
        except Exception as error:
            raise DecompositionError(f"cannot decompose {op}: {error}") from error
        finally:
            _is_inside.reset(token)

    return decompose
