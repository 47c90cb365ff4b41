"""Ops that make tensors. Their shapes and dtypes are as traced."""

from typing import Any

import torch

from tenon.importer.builder import Builder, Number, Tensor
from tenon.importer.registry import aten, imports


@imports(aten.scalar_tensor)
def scalar_tensor(b: Builder, value: Number, **_: Any) -> Tensor:
    # Eager's `where` wraps its numbers with this op, and lets them overflow a 16-bit float.
    dtype = torch._prims_common.get_computation_dtype(b.traced.dtype)
    return b.cast(b.full([], value, dtype), b.traced.dtype)


@imports(aten.full.default, aten.full_like.default, aten.fill.Scalar)
def full(b: Builder, like: object, fill_value: Number, **_: Any) -> Tensor:
    return b.full(b.traced.shape, fill_value, b.traced.dtype)


@imports(
    aten.empty.memory_format,
    aten.empty_strided.default,
    aten.empty_permuted.default,
    aten._efficientzerotensor.default,
)
def empty(b: Builder, *_: Any, **__: Any) -> Tensor:
    return full(b, None, 0)


@imports(aten.arange.start_step)
def arange(b: Builder, start: Number, end: Number, step: Number = 1, **_: Any) -> Tensor:
    steps = b.iota(b.traced.shape)
    if b.traced.dtype.is_floating_point:
        steps = b.cast(steps, torch.float64)
    else:
        start, step = (int(n) if isinstance(n, float) else n for n in (start, step))
    return b.cast(b.op("add", b.op("mul", steps, step), start), b.traced.dtype)
