"""Views and other ops that only move elements. Sizes come from the trace where they can."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

from tenon.errors import UnsupportedError
from tenon.importer.boundary import base_of
from tenon.importer.builder import Builder, Number, Tensor
from tenon.importer.layout import dim_order, same
from tenon.importer.registry import aten, imports
from tenon.importer.syntax import Size

_END = 2**63 - 1


@imports(aten.alias, aten.clone, aten.detach, aten.lift_fresh_copy)
def identity(b: Builder, x: Tensor, **_: Any) -> Tensor:
    return x


@imports(aten.view.default, aten._unsafe_view, aten.squeeze, aten.unsqueeze)
def reshape(b: Builder, x: Tensor, *_: Any) -> Tensor:
    return b.reshape(x, b.traced.shape)


@imports(aten.expand)
def expand(b: Builder, x: Tensor, *_: Any, **__: Any) -> Tensor:
    return b.expand(x, b.traced.shape)


@imports(aten.permute)
def permute(b: Builder, x: Tensor, dims: Sequence[int]) -> Tensor:
    return b.op("permute", x, dims=[x.dim(dim) for dim in dims])


@imports(aten.flip)
def flip(b: Builder, x: Tensor, dims: Sequence[int]) -> Tensor:
    return b.op("flip", x, dims=[x.dim(dim) for dim in dims]) if x.rank else x


def _slicing(
    b: Builder, name: str, *tensors: Tensor, dim: int, bounds: Sequence[Size | None], step: Size
) -> Tensor:
    start, end = bounds
    dynamic, known = b.mixed([0 if start is None else start, _END if end is None else end])
    dim = tensors[0].dim(dim)
    return b.op(name, *tensors, dynamic, dim=dim, static_bounds=known, step=int(step))


@imports(aten.slice.Tensor)
def slice_(
    b: Builder,
    x: Tensor,
    dim: int = 0,
    start: Size | None = None,
    end: Size | None = None,
    step: Size = 1,
) -> Tensor:
    return _slicing(b, "slice", x, dim=dim, bounds=(start, end), step=step)


@imports(aten.slice_scatter)
def slice_scatter(
    b: Builder,
    x: Tensor,
    src: Tensor,
    dim: int = 0,
    start: Size | None = None,
    end: Size | None = None,
    step: Size = 1,
) -> Tensor:
    source = b.cast(src, x.dtype)
    return _slicing(b, "slice_scatter", x, source, dim=dim, bounds=(start, end), step=step)


def _bounds(x: Tensor, dim: int, index: Size) -> tuple[Size, Size]:
    start = index + x.shape[dim] if index < 0 else index
    return start, start + 1


@imports(aten.select.int)
def select(b: Builder, x: Tensor, dim: int, index: Size) -> Tensor:
    return b.reshape(slice_(b, x, dim, *_bounds(x, dim, index)), b.traced.shape)


@imports(aten.select_scatter)
def select_scatter(b: Builder, x: Tensor, src: Tensor, dim: int, index: Size) -> Tensor:
    shape = x.shape
    shape[dim] = 1
    return slice_scatter(b, x, b.reshape(src, shape), dim, *_bounds(x, dim, index))


@imports(aten.split_with_sizes.default)
def split(b: Builder, x: Tensor, split_sizes: Sequence[Size], dim: int = 0) -> list[Tensor]:
    ends: list[Size] = [0, *itertools.accumulate(split_sizes)]
    return [slice_(b, x, dim, start, end) for start, end in itertools.pairwise(ends)]


@imports(aten.cat.default)
def cat(b: Builder, tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    # A tensor of shape [0] goes with any rank, and still promotes.
    rank = b.traced.dim()
    shape = list(b.traced.shape)
    shape[dim] = 0
    inputs = [x if x.rank == rank else b.reshape(x, shape) for x in tensors]
    return b.op("concat", inputs, dim=dim % rank)


@imports(aten.constant_pad_nd)
def pad(b: Builder, x: Tensor, pad: Sequence[Size], value: Number = 0) -> Tensor:
    amounts = [*pad, *[0] * (2 * x.rank - len(pad))]
    (low, static_low), (high, static_high) = b.mixed(amounts[-2::-2]), b.mixed(amounts[::-2])
    return b.op(
        "pad", x, value, low, high, segmented=True, static_low=static_low, static_high=static_high
    )


@imports(aten.as_strided.default)
def as_strided(b: Builder, x: Tensor, *_: Any, **__: Any) -> Tensor:
    """Resolves against the memory that the input would have in eager."""
    assert x.node is not None
    base: Tensor = b.tensors[base_of(x.node)]
    order = dim_order(base.traced)
    view: torch.Tensor = b.traced
    offset = view.storage_offset() - base.traced.storage_offset()
    last = offset + sum(
        (n - 1) * stride for n, stride in zip(view.shape, view.stride(), strict=True)
    )
    inside = statically_known_true(offset >= 0) and statically_known_true(
        last < math.prod(base.shape)
    )
    if order is None or not (inside or same(view.numel(), 0)):
        raise UnsupportedError("a view of memory outside a dense tensor")
    lists = [b.mixed(sizes) for sizes in (view.shape, view.stride(), [offset])]
    return b.op(
        "as_strided",
        b.op("permute", base, dims=order),
        *(dynamic for dynamic, _ in lists),
        segmented=True,
        static_sizes=lists[0][1],
        static_strides=lists[1][1],
        static_offset=lists[2][1],
    )
