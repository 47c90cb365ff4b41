"""Views and other ops that only move elements. Sizes come from the trace where they can."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import guard_or_false, statically_known_true

from tenon import syntax
from tenon.errors import UnsupportedError
from tenon.importer import types
from tenon.importer.boundary import base_of
from tenon.importer.builder import Builder, Number, Tensor
from tenon.importer.layout import dim_order, same
from tenon.importer.registry import aten, imports
from tenon.importer.types import Size
from tenon.stored_dtypes import get_holder


@imports(aten.alias, aten.clone, aten.detach, aten.lift_fresh_copy, torch.ops.prims.copy_strided)
def identity(b: Builder, x: Tensor, *_: Any, **__: Any) -> Tensor:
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
    dynamic, known = b.mixed([0 if start is None else start, syntax.END if end is None else end])
    dim = tensors[0].dim(dim)
    return b.op(name, *tensors, dynamic, dim=dim, static_bounds=known, step=int(step))


def _bind_slice(b: Builder, x: Tensor, result: Tensor, dim: int, start: Size) -> None:
    """Where the data decides a bound, tracing has new symbols for the size and the offset."""
    b.bind(b.traced, result.value)
    offset, size = b.traced.storage_offset(), x.shape[dim]
    if isinstance(offset, torch.SymInt) and offset.node.expr.is_Symbol:
        first = (
            torch.sym_ite(start < 0, start + size, start)
            if isinstance(start, torch.SymInt)
            else start + size * (start < 0)
        )
        skipped = torch.sym_min(torch.sym_max(first, 0), size) * x.traced.stride(dim)
        b.sizes.known.setdefault(offset.node.expr, b.index(x.traced.storage_offset() + skipped))


@imports(aten.slice.Tensor)
def slice_(
    b: Builder,
    x: Tensor,
    dim: int = 0,
    start: Size | None = None,
    end: Size | None = None,
    step: Size = 1,
) -> Tensor:
    result = _slicing(b, "slice", x, dim=dim, bounds=(start, end), step=step)
    if b.node.target is aten.slice.Tensor and b.node.meta.get("unbacked_bindings"):
        _bind_slice(b, x, result, dim, 0 if start is None else start)
    return result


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


def _bounds(b: Builder, x: Tensor, dim: int, index: Size) -> tuple[Size, Size]:
    if isinstance(index, torch.SymInt) and index.node.hint is None:
        size = x.shape[dim]
        b.require(
            (index >= -size) & (index < size),
            "an index is out of range",
            "index",
            "{}, for a dimension of size {}",
            [b.index(index), b.index(size)],
        )
    if guard_or_false(index >= 0):
        return index, index + 1
    start = index + x.shape[dim] if guard_or_false(index < 0) else index % x.shape[dim]
    return start, start + 1


@imports(aten.select.int)
def select(b: Builder, x: Tensor, dim: int, index: Size) -> Tensor:
    return b.reshape(slice_(b, x, dim, *_bounds(b, x, dim, index)), b.traced.shape)


@imports(aten.select_scatter)
def select_scatter(b: Builder, x: Tensor, src: Tensor, dim: int, index: Size) -> Tensor:
    shape = x.shape
    shape[dim] = 1
    return slice_scatter(b, x, b.reshape(src, shape), dim, *_bounds(b, x, dim, index))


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
    if base.dtype != view.dtype or base.traced.is_conj() != view.is_conj():
        raise UnsupportedError("a view of memory as another dtype")
    return _window(b, b.op("permute", base, dims=order), view.stride(), offset)


def _window(b: Builder, x: Tensor, strides: Sequence[Size], offset: Size) -> Tensor:
    """The node's view of the row-major elements of `x`."""
    lists = [b.mixed(sizes) for sizes in (b.traced.shape, strides, [offset])]
    return b.op(
        "as_strided",
        x,
        *(dynamic for dynamic, _ in lists),
        segmented=True,
        static_sizes=lists[0][1],
        static_strides=lists[1][1],
        static_offset=lists[2][1],
    )


def _row_major_strides(x: Tensor) -> list[Size]:
    return [math.prod(x.shape[dim + 1 :]) for dim in range(x.rank)]


@imports(aten.diagonal.default)
def diagonal(b: Builder, x: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    strides, dims = _row_major_strides(x), (x.dim(dim1), x.dim(dim2))
    others = [stride for dim, stride in enumerate(strides) if dim not in dims]
    start = offset * strides[dim2] if offset > 0 else -offset * strides[dim1]
    return _window(b, x, [*others, strides[dim1] + strides[dim2]], start)


@imports(aten.unfold.default)
def unfold(b: Builder, x: Tensor, dimension: int, size: Size, step: Size) -> Tensor:
    strides = _row_major_strides(x)
    if not strides:
        return _window(b, x, [1], 0)
    strides.append(strides[x.dim(dimension)])
    strides[x.dim(dimension)] *= step
    return _window(b, x, strides, 0)


@imports(aten.view_as_real.default)
def view_as_real(b: Builder, x: Tensor) -> Tensor:
    parts = [b.reshape(b.op(part, x), [*x.shape, 1]) for part in ("real", "imag")]
    return b.op("concat", parts, dim=x.rank)


@imports(aten.view_as_complex.default)
def view_as_complex(b: Builder, x: Tensor) -> Tensor:
    parts = (b.reshape(slice_(b, x, -1, part, part + 1), b.traced.shape) for part in (0, 1))
    return b.op("complex", *parts)


def _bitcast(b: Builder, x: Tensor, dtype: torch.dtype) -> Tensor:
    """A bool is a byte that is 0 or 1."""
    if x.dtype == dtype or torch.bool in (x.dtype, dtype):
        return b.cast(x, dtype)
    return b.op("bitcast", x, type=syntax.tensor_type(x.static_shape, types.element_type(dtype)))


def reinterpret(b: Builder, x: Tensor, shape: Sequence[Size], dtype: torch.dtype) -> Tensor:
    """The bytes of a real tensor of `shape` as a real `dtype`. The low ones come first."""
    old, new = x.dtype.itemsize, dtype.itemsize
    if old == new:
        return _bitcast(b, x, dtype)
    integers = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
    bits, (*outer, last) = _bitcast(b, x, integers[old]), shape
    small, count = min(old, new), last * old // new
    shifts = b.cast(
        b.op("mul", b.iota([max(old, new) // small]), 8 * small), integers[max(old, new)]
    )
    if old > new:
        bits = b.reshape(b.op("shift_right", b.reshape(bits, [*shape, 1]), shifts), [*outer, count])
    else:
        parts = b.cast(b.reshape(bits, [*outer, count, new // old]), integers[new])
        parts = b.op("shift_left", b.op("bitwise_and", parts, 256**old - 1), shifts)
        bits = b.op("sum", parts, dims=[len(shape)])
    return _bitcast(b, b.cast(bits, integers[new]), dtype)


@imports(aten.view.dtype)
def view_as_dtype(b: Builder, x: Tensor, dtype: torch.dtype) -> Tensor:
    if (dtype := get_holder(dtype)) == x.dtype:
        return x
    *outer, last = x.shape or [1]
    if x.dtype.is_complex:
        x, last = view_as_real(b, x), 2 * last
    result = reinterpret(b, b.reshape(x, [*outer, last]), [*outer, last], dtype.to_real())
    if dtype.is_complex:
        return view_as_complex(b, b.reshape(result, [*b.traced.shape, 2]))
    return b.reshape(result, b.traced.shape)
