"""Gathers and scatters. A negative index counts from the end."""

from tenon.errors import UnsupportedError
from tenon.onnx import functions as f
from tenon.onnx.dtypes import is_float
from tenon.onnx.functions import where
from tenon.onnx.program import Program
from tenon.onnx.sizes import is_static
from tenon.onnx.table import imports
from tenon.onnx.tensor import Tensor

_REDUCTIONS = {
    "none": None,
    "add": "sum",
    "mean": "sum",
    "mul": "prod",
    "max": "amax",
    "min": "amin",
}


def _from_start(places: Tensor, x: Tensor, dim: int) -> Tensor:
    return where(places < 0, places + x.shape[dim], places)


def _split_tuples(indices: Tensor) -> list[Tensor]:
    if not is_static(indices.shape[-1]):
        raise UnsupportedError("tuples of indices whose length is dynamic")
    return [indices.at(-1, part) for part in range(indices.shape[-1])]


@imports("Gather")
def gather(p: Program, x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    return x.take(axis, indices)


@imports("GatherElements")
def gather_elements(p: Program, x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    return f.gather(x, axis, _from_start(indices, x, axis))


@imports("GatherND")
def gather_nd(p: Program, x: Tensor, indices: Tensor, *, batch_dims: int = 0) -> Tensor:
    parts = _split_tuples(indices)
    return f.index(x, [*(f.positions(parts[0], dim) for dim in range(batch_dims)), *parts])


@imports("ScatterElements", "Scatter")
def scatter_elements(
    p: Program,
    x: Tensor,
    indices: Tensor,
    updates: Tensor,
    *,
    axis: int = 0,
    reduction: str = "none",
) -> Tensor:
    places = _from_start(indices, x, axis)
    result = f.scatter(x, axis, places, updates, _REDUCTIONS[reduction])
    if reduction != "mean":
        return result
    ones = (f.full(p, each.shape, 1, "int64") for each in (x, updates))
    counts = f.scatter(next(ones), axis, places, next(ones), "sum")
    return (
        result / counts.cast(x.dtype)
        if is_float(x.dtype)
        else (result.cast("int64") // counts).cast(x.dtype)
    )


@imports("ScatterND")
def scatter_nd(
    p: Program, x: Tensor, indices: Tensor, updates: Tensor, *, reduction: str = "none"
) -> Tensor:
    parts = _split_tuples(indices)
    if parts and reduction in ("none", "add"):
        places = [each.value for each in parts]
        return x.like(p.index_put(x.value, places, updates.value, reduction == "add"))
    first = f.full(p, indices.shape[:-1], 0, "int64")
    targets = f.index(f.iota(p, 1, *x.shape), [first, *parts])
    flat = (each.reshape([each.count]) for each in (x, targets, updates))
    return scatter_elements(p, *flat, reduction=reduction).reshape(x.shape)


@imports("TensorScatter")
def tensor_scatter(
    p: Program,
    cache: Tensor,
    update: Tensor,
    starts: Tensor | None = None,
    *,
    axis: int = -2,
    mode: str = "linear",
) -> Tensor:
    places = f.positions(update, axis) + (starts.along(0, cache.ndim) if starts else 0)
    places = {"linear": places, "circular": places % p.greater(cache.shape[axis], 1)}[mode]
    return f.scatter(cache, axis, places.expand(update.shape), update)


@imports("NonZero")
def non_zero(p: Program, x: Tensor) -> Tensor:
    places = f.find_true(x.cast("bool"))
    rows = f.unravel(places, x.shape)
    return f.stack(rows, 0) if rows else f.full(p, [0, places.count], 0, "int64")


@imports("Compress")
def compress(p: Program, x: Tensor, condition: Tensor, *, axis: int | None = None) -> Tensor:
    return (x.reshape([x.count]) if axis is None else x).take(axis or 0, f.find_true(condition))


@imports("ReverseSequence")
def reverse_sequence(
    p: Program, x: Tensor, lengths: Tensor, *, batch_axis: int = 1, time_axis: int = 0
) -> Tensor:
    steps, ends = f.positions(x, time_axis), lengths.along(batch_axis, x.ndim)
    return f.gather(x, time_axis, where(steps < ends, ends - 1 - steps, steps).expand(x.shape))
