"""Ops that read a tensor between its elements, at places that the data decides."""

import functools
import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any

from tenon.onnx import dtypes
from tenon.onnx import functions as f
from tenon.onnx.functions import reduce, where
from tenon.onnx.ops.convolution import find_filter_windows
from tenon.onnx.ops.resizing import weigh_cubic
from tenon.onnx.program import Program
from tenon.onnx.sizes import Size
from tenon.onnx.table import imports
from tenon.onnx.tensor import Tensor, apply

#: Along one dimension: the whole numbers near some places, each with its weight.
Taps = Sequence[tuple[Tensor, Tensor]]


def _find_taps(places: Tensor, mode: str) -> Taps:
    if mode == "nearest":
        return [(apply("round", places), f.full(places.program, [], 1, places.dtype))]
    low = f.floor(places)
    if mode in ("linear", "bilinear"):
        return [(low, 1 - (places - low)), (low + 1, places - low)]
    offsets = {"cubic": range(-1, 3), "bicubic": range(-1, 3)}[mode]
    return [(low + n, weigh_cubic(f.absolute(low + n - places), -0.75)) for n in offsets]


def _sample(x: Tensor, images: Tensor, taps: Sequence[Taps]) -> list[Tensor]:
    """A weighted term for each corner, with the channels last. An element outside is 0."""
    terms = []
    for corner in itertools.product(*taps):
        pairs = list(zip((place for place, _ in corner), x.shape[2:], strict=True))
        flags = [(place >= 0) & (place < size) for place, size in pairs]
        places = [
            where(flag, each, 0).cast("int64") for flag, (each, _) in zip(flags, pairs, strict=True)
        ]
        weight = functools.reduce(operator.mul, (weight for _, weight in corner))
        found = f.index(x.move(1, -1), [images, *places]) * weight.unsqueeze(-1)
        terms.append(where(functools.reduce(operator.and_, flags).unsqueeze(-1), found, 0))
    return terms


def _add(terms: Sequence[Tensor]) -> Tensor:
    return functools.reduce(operator.add, terms)


def _fold_back(places: Tensor, size: Size, padding_mode: str, align_corners: int) -> Tensor:
    if padding_mode == "zeros":
        return places
    if {"border": False, "reflection": True}[padding_mode]:
        margin = 0 if align_corners else 0.5
        span = f.maximum(f.full(places.program, [], size - align_corners, places.dtype), 1)
        places = span - f.absolute((places + margin) % (2 * span) - span) - margin
    return f.clamp(places, 0, size - 1)


@imports("GridSample")
def grid_sample(
    p: Program,
    x: Tensor,
    grid: Tensor,
    *,
    align_corners: int = 0,
    mode: str = "linear",
    padding_mode: str = "zeros",
) -> Tensor:
    wide = x.cast(dtypes.widen(x.dtype) if dtypes.is_float(x.dtype) else "float64")
    taps = []
    for number, size in enumerate(x.shape[2:]):
        unit = grid.at(-1, x.ndim - 3 - number).cast(wide.dtype) + 1
        places = unit / 2 * (size - 1) if align_corners else (unit * size - 1) / 2
        fold = functools.partial(
            _fold_back, size=size, padding_mode=padding_mode, align_corners=align_corners
        )
        if "cubic" in mode:
            taps.append([(fold(place), weight) for place, weight in _find_taps(places, mode)])
        else:
            taps.append(list(_find_taps(fold(places), mode)))
    images = f.iota(p, x.shape[0]).along(0, grid.ndim - 1)
    return _add(_sample(wide, images, taps)).move(-1, 1).cast(x.dtype)


@imports("RoiAlign")
def roi_align(
    p: Program,
    x: Tensor,
    rois: Tensor,
    images: Tensor,
    *,
    coordinate_transformation_mode: str = "",
    mode: str = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1,
) -> Tensor:
    """The samples have the dimensions [region, row, point in it, column, point in it]."""
    wide, taps, counts, flags = x.cast(dtypes.widen(x.dtype)), [], [], []
    is_centered = p.opset >= 16 and coordinate_transformation_mode != "output_half_pixel"
    corners = rois.cast(wide.dtype) * spatial_scale - 0.5 * is_centered
    for dim, bins, size in zip((1, 3), (output_height, output_width), x.shape[2:], strict=True):
        start, end = (corners.at(1, (dim == 1) + side).along(0, 5) for side in (0, 2))
        pitch = (end - start if is_centered else f.maximum(end - start, 1)) / bins
        count = f.full(p, [], sampling_ratio, wide.dtype) if sampling_ratio else f.ceil(pitch)
        most = (
            sampling_ratio
            or reduce("amax", f.pad(count.reshape([count.count]), [1], [0], 1), [0]).to_size()
        )
        bin_, point = (
            f.iota(p, n).cast(wide.dtype).along(at, 5) for n, at in ((bins, dim), (most, dim + 1))
        )
        places = start + bin_ * pitch + (point + 0.5) * pitch / count
        is_near = (places >= -1) & (places <= size)
        own = _find_taps(f.clamp(places, 0, size - 1), "linear")
        taps.append([(where(is_near, place, -1), weight) for place, weight in own])
        counts.append(f.maximum(count, 0))
        flags.append(point < count)
    terms = _sample(wide, images.reshape([rois.shape[0], 1, 1, 1, 1]), taps)
    is_used, count = (flags[0] & flags[1]).unsqueeze(-1), (counts[0] * counts[1]).unsqueeze(-1)
    if {"avg": True, "max": False}[mode]:
        pooled = reduce("sum", where(is_used, _add(terms), 0), [2, 4], keep=True) / f.maximum(
            count, 1
        )
    else:
        peaks = where(is_used, functools.reduce(f.maximum, terms), -math.inf)
        pooled = where(count > 0, reduce("amax", peaks, [2, 4], keep=True), 0)
    return f.drop_axes(pooled, [2, 4]).move(-1, 1).cast(x.dtype)


@imports("DeformConv")
def deform_conv(
    p: Program,
    x: Tensor,
    weight: Tensor,
    offset: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    *,
    group: int = 1,
    offset_group: int = 1,
    **_: Any,
) -> Tensor:
    """Samples the columns of a convolution, and multiplies them with the filters."""
    windows, dtype = find_filter_windows(x, weight, _), dtypes.widen(x.dtype)
    (batch, channels, *sizes), rank = x.shape, len(windows)
    window, counts = weight.shape[2:], [each.count for each in windows]
    planes, taps = batch * offset_group, []
    shifts = offset.cast(dtype).reshape([planes, *window, rank, *counts])
    for number, each in enumerate(windows):
        spare = [1] * (rank - 1)
        grid = each.locate(p).move(0, 1).reshape([each.taps, *spare, each.count, *spare[number:]])
        taps.append(_find_taps(shifts.at(1 + rank, number) + grid.cast(dtype), "linear"))
    source = x.cast(dtype).reshape([planes, p.quotient(channels, offset_group), *sizes])
    columns = _add(_sample(source, f.iota(p, planes, *[1] * 2 * rank), taps))
    if mask:
        columns *= mask.cast(dtype).reshape([planes, *window, *counts, 1])
    length = math.prod(weight.shape[1:])
    filters = weight.cast(dtype).reshape([group, p.quotient(weight.shape[0], group), length])
    product = f.matmul(
        filters, columns.move(-1, 1).reshape([batch, group, length, math.prod(counts)])
    )
    result = product.reshape([batch, weight.shape[0], *counts])
    return (result + bias.cast(dtype).along(1, x.ndim) if bias else result).cast(x.dtype)
