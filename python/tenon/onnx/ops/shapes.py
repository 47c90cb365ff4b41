"""Ops that make tensors, or move their elements. The data may decide any size or axis."""

import math
from typing import Any

from tenon.building.emitter import fail
from tenon.onnx import dtypes
from tenon.onnx import functions as f
from tenon.onnx.functions import Integers, to_sizes, where
from tenon.onnx.program import Program
from tenon.onnx.sizes import Size, is_static
from tenon.onnx.table import imports
from tenon.onnx.tensor import Tensor, broadcast_shapes, constant


@imports("Constant")
def constant_(
    p: Program,
    *,
    value: Tensor | None = None,
    sparse_value: Tensor | None = None,
    value_float: Any = None,
    value_floats: Any = None,
    value_int: Any = None,
    value_ints: Any = None,
) -> Tensor:
    given = (value_float, "float32"), (value_floats, "float32"), (value_int, "int64")
    elements, dtype = next((each for each in given if each[0] is not None), (value_ints, "int64"))
    return value or sparse_value or constant(p, elements, dtype)


@imports("ConstantOfShape")
def constant_of_shape(p: Program, shape: Tensor, *, value: Tensor | None = None) -> Tensor:
    return (value or constant(p, 0, "float32")).reshape([]).expand(shape.to_sizes())


@imports("Range")
def range_(p: Program, start: Tensor, limit: Tensor, delta: Tensor, **_: Any) -> Tensor:
    dtype = start.dtype
    start, limit, delta = (x.reshape([]).cast(dtypes.widen(dtype)) for x in (start, limit, delta))
    if dtypes.is_float(dtype):
        span = limit.cast("float64") - start.cast("float64")
        count = p.greater(f.ceil(span / delta.cast("float64")).to_size(), 0)
    else:
        span, step = limit.to_size() - start.to_size(), delta.to_size()
        count = p.count_steps(p.if_less(step, 0, -span, span), p.greater(step, -step))
    return (f.iota(p, count).cast(start.dtype) * delta + start).cast(dtype)


@imports("EyeLike")
def eye_like(p: Program, x: Tensor, *, dtype: int = 0, k: int = 0) -> Tensor:
    ones = f.equal(f.positions(x, 1) - f.positions(x, 0), k).expand(x.shape)
    return ones.cast(dtypes.from_onnx(dtype) if dtype else x.dtype)


@imports("Trilu")
def trilu(p: Program, x: Tensor, k: Tensor | None = None, *, upper: int = 1) -> Tensor:
    diagonals, offset = f.positions(x, -1) - f.positions(x, -2), k.reshape([]) if k else 0
    return where(diagonals >= offset if upper else diagonals <= offset, x, 0)


@imports("OneHot")
def one_hot(p: Program, x: Tensor, depth: Tensor, values: Tensor, *, axis: int = -1) -> Tensor:
    count, places = depth.to_size(), x.cast("int64").unsqueeze(axis)
    is_hot = f.equal(
        where(places < 0, places + count, places), f.iota(p, count).along(axis, x.ndim + 1)
    )
    return where(is_hot.expand(places.resized(axis, count)), values.at(0, 1), values.at(0, 0))


@imports("Shape")
def shape_(p: Program, x: Tensor, *, start: int = 0, end: int | None = None) -> Tensor:
    return constant(p, x.shape[start:end])


@imports("Size")
def size_(p: Program, x: Tensor) -> Tensor:
    return constant(p, x.count)


@imports("Reshape")
def reshape(p: Program, x: Tensor, shape: Tensor, *, allowzero: int = 0) -> Tensor:
    """A size that was computed from other sizes stands for itself, even if it is 0."""
    sizes = shape.to_sizes()
    for dim, own in enumerate(() if allowzero else x.shape[: len(sizes)]):
        if is_static(sizes[dim]) or shape.data is None:
            sizes[dim] = p.if_equal(sizes[dim], 0, own, sizes[dim])
    if is_static(*sizes) and (sizes.count(-1) > 1 or min(sizes, default=0) < -1):
        fail(f"{sizes} is no shape")
    may_be_free = [size == -1 or shape.data is None for size in sizes]
    pairs = list(zip(sizes, may_be_free, strict=True))
    if any(may_be_free):
        others = math.prod(p.if_equal(size, -1, 1, size) if may else size for size, may in pairs)
        rest = p.quotient(x.count, others)
        sizes = [p.if_equal(size, -1, rest, size) if may else size for size, may in pairs]
    return x.reshape(sizes)


@imports("Flatten")
def flatten(p: Program, x: Tensor, *, axis: int = 1) -> Tensor:
    dim = axis if axis == x.ndim else x.dim(axis)
    return x.reshape([math.prod(x.shape[:dim]), math.prod(x.shape[dim:])])


@imports("Squeeze")
def squeeze(p: Program, x: Tensor, axes: Integers | None = None) -> Tensor:
    if axes is not None:
        return f.drop_axes(x, to_sizes(axes))
    for size in x.shape:
        is_one = p.if_equal(size, 1, 1, 0) if not is_static(size) else 0
        p.require_equal(is_one, 0, "without axes, a dynamic size of 1 would change the rank")
    return x.reshape([size for size in x.shape if size != 1])


@imports("Unsqueeze")
def unsqueeze(p: Program, x: Tensor, axes: Integers) -> Tensor:
    added = to_sizes(axes)
    flags = f.flag_axes(p, x.ndim + len(added), added)
    if is_static(*flags) and sum(flags) != len(added):
        fail(f"the axes {added} repeat")
    sources = (f.pick(p, dim - sum(flags[:dim]), x.shape) for dim in range(len(flags)))
    return x.reshape([p.if_equal(flag, 1, 1, n) for flag, n in zip(flags, sources, strict=True)])


@imports("Transpose")
def transpose(p: Program, x: Tensor, *, perm: list[int] | None = None) -> Tensor:
    return x.permute(range(x.ndim)[::-1] if perm is None else perm)


@imports("Expand")
def expand(p: Program, x: Tensor, shape: Tensor) -> Tensor:
    return x.expand(broadcast_shapes(p, x.shape, shape.to_sizes()))


@imports("Tile")
def tile(p: Program, x: Tensor, repeats: Tensor) -> Tensor:
    for dim, count in zip(range(x.ndim), repeats.to_sizes(), strict=True):
        if count != 1:
            copies = x.unsqueeze(dim).expand(x.resized(dim, count, x.shape[dim]))
            x = copies.reshape(x.resized(dim, count * x.shape[dim]))
    return x


@imports("Concat")
def concat(p: Program, *parts: Tensor, axis: int) -> Tensor:
    return f.concat(parts, axis)


@imports("Split")
def split(
    p: Program, x: Tensor, split: Integers | None = None, *, axis: int = 0, num_outputs: int = 0
) -> tuple[Tensor, ...]:
    lengths, size = [] if split is None else to_sizes(split), x.shape[x.dim(axis)]
    if not lengths:
        each = p.count_steps(size, count := num_outputs or len(p.wanted))
        lengths = [*[each] * (count - 1), size - each * (count - 1) if num_outputs else each]
    return tuple(f.split(x, x.dim(axis), lengths))


def _slice_along(x: Tensor, dim: int, start: Size, end: Size, step: Size) -> Tensor:
    p, size = x.program, x.shape[dim]
    p.require_at_least(p.greater(step, -step), 1, "a step is 0")
    is_backward = p.if_less(step, 0, 1, 0)

    def clamp(bound: Size, least: Size) -> Size:
        return p.lesser(
            p.greater(p.if_less(bound, 0, bound + size, bound), least), size - is_backward
        )

    first, last = (
        clamp(start, 0),
        size if end == size and is_backward == 0 else clamp(end, -is_backward),
    )
    # A longer step takes one element too, and could overflow.
    pace = p.lesser(p.greater(step, -step), 2**48)
    count = p.count_steps(p.if_less(step, 0, first - last, last - first), pace)
    if not is_static(step):
        return x.take(dim, f.iota(p, count) * step + first)
    if step < 0:
        x, first = x.flip(dim), size - 1 - first
    return x.narrow(dim, first, count, pace)


@imports("Slice")
def slice_(
    p: Program,
    x: Tensor,
    starts: Tensor,
    ends: Tensor,
    axes: Tensor | None = None,
    steps: Tensor | None = None,
) -> Tensor:
    given = [starts.to_sizes(), ends.to_sizes(), steps.to_sizes() if steps else [1] * starts.count]
    listed = axes.to_sizes() if axes else list(range(starts.count))
    whole = [0] * x.ndim, x.shape, [1] * x.ndim
    columns = (f.spread(p, x.ndim, listed, *pair) for pair in zip(given, whole, strict=True))
    for dim, bounds in enumerate(list(zip(*columns, strict=True))):
        x = _slice_along(x, dim, *bounds)
    return x


def _find_source(places: Tensor, size: Size, mode: str) -> Tensor:
    """The element that padding repeats at each place."""
    p = places.program
    if mode == "edge":
        return f.clamp(places, 0, size - 1)
    if mode == "wrap":
        return places % p.greater(size, 1)
    if mode != "reflect":
        fail(f"there is no mode {mode!r}")
    return (size - 1) - f.absolute(places % p.greater(2 * size - 2, 1) - (size - 1))


@imports("Pad")
def pad(
    p: Program,
    x: Tensor,
    pads: Tensor,
    element: Tensor | None = None,
    axes: Tensor | None = None,
    *,
    mode: str = "constant",
) -> Tensor:
    amounts, listed = pads.to_sizes(), axes.to_sizes() if axes else list(range(x.ndim))
    sides = amounts[: len(listed)], amounts[len(listed) :]
    before, after = (f.spread(p, x.ndim, listed, side, [0] * x.ndim) for side in sides)
    if mode == "constant":
        # One side may crop what the other adds.
        added = ([p.greater(amount, 0) for amount in side] for side in (before, after))
        x = f.pad(x, next(added), next(added), element if element and element.count else 0)
        return f.pad(x, *([p.lesser(amount, 0) for amount in side] for side in (before, after)))
    for dim, (low, high) in enumerate(zip(before, after, strict=True)):
        if (low, high) != (0, 0):
            # What is cropped is not repeated.
            skipped = p.greater(-low, 0)
            kept = x.shape[dim] - skipped - p.greater(-high, 0)
            places = f.iota(p, x.shape[dim] + low + high) - p.greater(low, 0)
            x = x.take(dim, _find_source(places, kept, mode) + skipped)
    return x


@imports("DepthToSpace")
def depth_to_space(p: Program, x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    (batch, depth, height, width), side = x.shape, blocksize
    channels, is_last = p.quotient(depth, side * side), {"DCR": True, "CRD": False}[mode]
    parts = (side, side, channels) if is_last else (channels, side, side)
    order = (0, 3, 4, 1, 5, 2) if is_last else (0, 1, 4, 2, 5, 3)
    blocks = x.reshape([batch, *parts, height, width]).permute(order)
    return blocks.reshape([batch, channels, height * side, width * side])


@imports("SpaceToDepth")
def space_to_depth(p: Program, x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    (batch, channels, *extent), side = x.shape, blocksize
    height, width = (p.quotient(size, side) for size in extent)
    order = {"DCR": (0, 3, 5, 1, 2, 4), "CRD": (0, 1, 3, 5, 2, 4)}[mode]
    blocks = x.reshape([batch, channels, height, side, width, side]).permute(order)
    return blocks.reshape([batch, channels * side * side, height, width])
