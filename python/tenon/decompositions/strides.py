"""Gives the result of an elementwise op the strides that eager gives it.

PyTorch traces those of the last step of a formula, which may follow another operand.
"""

import contextvars
import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch._prims_common import is_contiguous_or_false

from tenon.importer.registry import aten

#: Tenon imports these whole, but PyTorch traces them through formulas.
TRACED_AS_FORMULAS = (aten.floor_divide.default, aten.div.Tensor_mode, aten.copysign.Tensor)

_tracing = contextvars.ContextVar[OpOverload | None]("tracing", default=None)


def with_eager_strides(op: OpOverload, function: Callable[..., Any] | None) -> Callable[..., Any]:
    """`function` is the op's decomposition, if it has one."""

    def decompose(*args: Any, **kwargs: Any) -> Any:
        tensors = [each for each in args if isinstance(each, Tensor) and each.dim()]
        if _tracing.get() is op or len(tensors) < 2 or all(map(is_contiguous_or_false, tensors)):
            return function(*args, **kwargs) if function else NotImplemented
        token = _tracing.set(op)
        try:
            result = op(*args, **kwargs)
        finally:
            _tracing.reset(token)
        if not isinstance(result, Tensor):
            return result
        # Only the strides of these are used, so they cost nothing at run time.
        like = functools.reduce(torch.logical_or, tensors)
        return aten.copy.default(torch.empty_like(like, dtype=result.dtype), result)

    return decompose
