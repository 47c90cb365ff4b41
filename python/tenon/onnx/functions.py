"""What rows are written with, besides the methods of `Tensor`."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy

from tenon.building.emitter import fail
from tenon.onnx import unsigned
from tenon.onnx.dtypes import WIDE_UNSIGNED, get_holder
from tenon.onnx.program import Program
from tenon.onnx.sizes import Size, is_static, tidy
from tenon.onnx.tensor import Shape, Tensor, apply, broadcast_shapes, constant, is_small

#: An input of a node, or the attribute that an older opset has in its place.
Integers = Tensor | Sequence[int]


def _elementwise(name: str) -> Callable[..., Tensor]:
    return functools.partial(apply, name)


where, equal, minimum, maximum = map(_elementwise, ("where", "eq", "minimum", "maximum"))
floor, ceil, sqrt, absolute, isnan = map(_elementwise, ("floor", "ceil", "sqrt", "abs", "isnan"))


def clamp(x: Tensor, least: Any, most: Any) -> Tensor:
    return minimum(maximum(x, least), most)


def power(x: Tensor, exponent: float) -> Tensor:
    """The lowering has its own formula for the common exponents, if they are numbers."""
    if exponent in (1, 2):
        return x * x if exponent == 2 else x
    return x.like(x.program.pow(x.value, exponent))


def to_sizes(given: Integers) -> list[Size]:
    return given.to_sizes() if isinstance(given, Tensor) else list(given)


def full(p: Program, shape: Shape, element: Any, dtype: str) -> Tensor:
    return constant(p, element, dtype).expand(shape)


def iota(p: Program, *shape: Size) -> Tensor:
    if is_small(shape):
        return constant(p, numpy.arange(int(math.prod(shape))).reshape(list(map(tidy, shape))))
    return Tensor(p, p.iota(p.get_sizes(shape)), "int64", shape)


def positions(x: Tensor, dim: int) -> Tensor:
    """0, 1, 2 and so on along one dimension of `x`, with which it broadcasts."""
    return iota(x.program, x.shape[dim]).along(dim, x.ndim)


def concat(parts: Sequence[Tensor], dim: int) -> Tensor:
    first, dim = parts[0], parts[0].dim(dim)
    if len(parts) == 1:
        return first
    if any(x.ndim != first.ndim for x in parts):
        fail(f"tensors of the ranks {[x.ndim for x in parts]} cannot be joined")
    columns = zip(*(x.shape for x in parts), strict=True)
    shape = [next(filter(is_static, column), column[0]) for column in columns]
    shape[dim] = sum(x.shape[dim] for x in parts)
    known = [x.known for x in parts if x.known is not None]
    if len(known) == len(parts) and is_small(shape):
        return first.like(numpy.concatenate(known, dim))
    return first.restate(first.program.concat([x.value for x in parts], dim), shape)


def stack(parts: Sequence[Tensor], dim: int) -> Tensor:
    return concat([x.unsqueeze(dim) for x in parts], dim)


def split(x: Tensor, dim: int, lengths: Shape) -> list[Tensor]:
    x.program.require_equal(x.shape[dim], sum(lengths), "the parts do not add up to the whole")
    for length in lengths:
        x.program.require_at_least(length, 0, "a part has a negative length")
    starts = itertools.accumulate(lengths, initial=0)
    return [x.narrow(dim, start, length) for start, length in zip(starts, lengths, strict=False)]


def pad(x: Tensor, before: Shape, after: Shape, element: Any = 0) -> Tensor:
    """The amounts are for the last dimensions, and a negative one crops."""
    p, spare = x.program, [0] * (x.ndim - len(before))
    low, high = [*spare, *map(tidy, before)], [*spare, *map(tidy, after)]
    if all(amount == 0 for amount in (*low, *high)):
        return x
    filler = element if isinstance(element, Tensor) else constant(p, element, x.dtype)
    number = filler.number if x.dtype not in WIDE_UNSIGNED else None
    number = p.item(filler.reshape([]).value) if number is None else number
    shape = list(map(sum, zip(low, x.shape, high, strict=True)))
    return x.restate(p.pad(x.value, p.get_sizes(low), p.get_sizes(high), number), shape)


def pad_along(x: Tensor, dim: int, before: Size, after: Size, element: Any = 0) -> Tensor:
    inner = [0] * (x.ndim - 1 - x.dim(dim))
    return pad(x, [before, *inner], [after, *inner], element)


def to_ordered(x: Tensor) -> Tensor:
    """In a dtype that the dialect orders as ONNX orders that of `x`."""
    if x.dtype not in WIDE_UNSIGNED:
        return x
    return x.like(unsigned.flip_sign(x.value), dtype=get_holder(x.dtype))


def reduce(name: str, x: Tensor, axes: Sequence[int], keep: bool = False) -> Tensor:
    """By a reduction of the dialect. Only `argmax` and `argmin` give another dtype."""
    p, dims = x.program, sorted({x.dim(axis) for axis in axes})
    if not dims:
        return x
    shape = [1 if dim in dims else n for dim, n in enumerate(x.shape) if keep or dim not in dims]
    if name in ("sum", "prod") and x.known is not None and x.dtype == "int64":
        return x.like(numpy.asarray(getattr(x.known, name)(tuple(dims), keepdims=keep)))
    is_position, is_extreme = name.startswith("arg"), name in ("amax", "amin")
    value = getattr(p, name)((to_ordered(x) if is_position or is_extreme else x).value, dims, keep)
    if is_extreme and x.dtype in WIDE_UNSIGNED:
        value = unsigned.flip_sign(value)
    dtype = "int64" if is_position else x.dtype
    result = x.like(p.cast(value, get_holder(dtype)), shape, dtype)
    result.origin = name, x, dims, keep
    return result


def argsort(x: Tensor, dim: int, descending: bool = False) -> Tensor:
    return to_ordered(x).op("argsort", dtype="int64", dim=dim, descending=descending)


def gather(x: Tensor, dim: int, places: Tensor) -> Tensor:
    return x.like(x.program.gather(x.value, dim, places.value), places.shape)


def index(x: Tensor, places: Sequence[Tensor]) -> Tensor:
    """NumPy's `x[*places]`."""
    shape = broadcast_shapes(x.program, *(each.shape for each in places))
    value = x.program.index(x.value, [each.stretch(shape).value for each in places])
    return x.like(value, [*shape, *x.shape[len(places) :]])


def scatter(x: Tensor, dim: int, places: Tensor, source: Tensor, how: str | None = None) -> Tensor:
    is_flipped = how in ("amax", "amin") and x.dtype in WIDE_UNSIGNED
    target, updates = (to_ordered(each) if is_flipped else each for each in (x, source))
    value = x.program.scatter(target.value, dim, places.value, updates.value, how)
    return x.like(unsigned.flip_sign(value) if is_flipped else value)


def find_true(mask: Tensor) -> Tensor:
    """The row-major positions of the elements that are true."""
    p, flags = mask.program, mask.reshape([mask.count]).cast("int64")
    count = p.new_size(reduce("sum", flags, [0]).value)
    # All the other positions go to a slot before the first.
    slots = flags.op("cumsum", dim=0) * flags
    return scatter(full(p, [count + 1], 0, "int64"), 0, slots, iota(p, mask.count)).narrow(
        0, 1, count
    )


def unravel(places: Tensor, shape: Shape) -> list[Tensor]:
    """The index in each dimension of row-major positions."""
    indices = []
    for size in reversed(shape[1:]):
        outer = places / places.program.greater(size, 1)
        indices.append(places - outer * size)
        places = outer
    return [places, *reversed(indices)] if shape else []


def matmul(lhs: Tensor, rhs: Tensor) -> Tensor:
    p = lhs.program
    if not (lhs.ndim and rhs.ndim):
        fail("an operand of a matmul has rank 0")
    batch = broadcast_shapes(p, lhs.shape[:-2], rhs.shape[:-2])
    shape = [*batch, *lhs.shape[-2:-1], *rhs.shape[-1:] * (rhs.ndim > 1)]
    # One tall matrix, as PyTorch makes of a linear layer's input.
    if lhs.ndim > 2 and rhs.ndim == 2:
        lhs = lhs.reshape([math.prod(lhs.shape[:-1]), lhs.shape[-1]])
        return matmul(lhs, rhs).reshape(shape)
    left, right = (x.stretch([*batch, *x.shape[-2:]]).value for x in (lhs, rhs))
    result = lhs.like(p.matmul(left, right), shape)
    result.origin = "matmul", lhs, rhs
    return result


def find_axis(p: Program, axis: Size, rank: int) -> Size:
    """An axis that may count from the end, and that the data may decide."""
    for larger, smaller in (axis, -rank), (rank - 1, axis):
        p.require_at_least(larger, smaller, f"a tensor of rank {rank} has no such axis")
    return p.if_less(axis, 0, axis + rank, axis)


def spread(p: Program, rank: int, axes: Shape, given: Shape, rest: Shape) -> list[Size]:
    """For each dimension: what is `given` for its axis, or else what `rest` has for it."""
    result, dims = list(rest), [find_axis(p, axis, rank) for axis in axes]
    for dim, size in zip(dims, given, strict=True):
        result = [p.if_equal(dim, own, size, other) for own, other in enumerate(result)]
    return result


def flag_axes(p: Program, rank: int, axes: Shape) -> list[Size]:
    """1 for each dimension that is among `axes`, and else 0."""
    return spread(p, rank, axes, [1] * len(axes), [0] * rank)


def pick(p: Program, place: Size, sizes: Shape) -> Size:
    return sum(p.if_equal(place, own, size, 0) for own, size in enumerate(sizes))


def drop_axes(x: Tensor, axes: Shape) -> Tensor:
    """Their sizes are 1."""
    p, flags = x.program, flag_axes(x.program, x.ndim, axes)
    places = [p.if_equal(flag, 1, -1, dim - sum(flags[:dim])) for dim, flag in enumerate(flags)]
    kept = range(x.ndim - len(axes))
    pairs = list(zip(places, x.shape, strict=True))
    return x.reshape([sum(p.if_equal(place, dim, n, 0) for place, n in pairs) for dim in kept])
