"""Convolutions."""

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

from tenon.errors import UnsupportedError
from tenon.onnx import dtypes
from tenon.onnx import functions as f
from tenon.onnx.program import Program
from tenon.onnx.sizes import is_static
from tenon.onnx.table import imports
from tenon.onnx.tensor import Tensor
from tenon.onnx.windows import Window, find_windows, get_padding


def find_filter_windows(x: Tensor, weight: Tensor, attributes: dict[str, Any]) -> list[Window]:
    geometry: dict[str, Any] = attributes | {"kernel_shape": weight.shape[2:]}
    return find_windows(x.program, x.shape[2:], **geometry)


def convolve(
    x: Tensor, weight: Tensor, bias: Tensor | None, windows: Sequence[Window], groups: int
) -> Tensor:
    if (padding := get_padding(windows)) is None:
        x = f.pad(x, [each.before for each in windows], [each.after for each in windows])
    strides, dilations = [each.stride for each in windows], [each.dilation for each in windows]
    result = x.program.convolution(
        x.value,
        weight.value,
        bias.value if bias else None,
        strides,
        padding or 0,
        dilations,
        groups,
    )
    return x.restate(result, [x.shape[0], weight.shape[0], *(each.count for each in windows)])


@imports("Conv")
def conv(
    p: Program, x: Tensor, weight: Tensor, bias: Tensor | None = None, *, group: int = 1, **_: Any
) -> Tensor:
    return convolve(x, weight, bias, find_filter_windows(x, weight, _), group)


def _overlap(columns: Tensor, dim: int, window: Window) -> Tensor:
    """Adds up windows. `dim` runs over their taps, and the next dimension over them."""
    taps, stride, dilation = window[:3]
    outer, (count, *inner) = columns.shape[:dim], columns.shape[dim + 1 :]
    spaced = f.pad_along(columns.unsqueeze(dim + 1), dim + 1, 0, dilation - 1)
    parts = -(-taps * dilation // stride)
    whole = f.pad_along(
        spaced.reshape(columns.resized(dim, taps * dilation)),
        dim,
        0,
        parts * stride - taps * dilation,
    )
    # Each part has one stride of taps, and lands one window further on.
    shifted = (
        f.pad_along(whole.narrow(dim, part * stride, stride), dim + 1, part, parts - 1 - part)
        for part in range(parts)
    )
    total: Tensor = functools.reduce(operator.add, shifted).move(dim, dim + 1)
    return total.reshape([*outer, (count + parts - 1) * stride, *inner])


@imports("ConvTranspose")
def conv_transpose(
    p: Program,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    auto_pad: str = "NOTSET",
    group: int = 1,
    output_padding: Sequence[int] = (),
    output_shape: Sequence[int] = (),
    **_: Any,
) -> Tensor:
    """A matmul gives each input's window of the result, and the windows are then added up."""
    (batch, channels, *sizes), (_channels, features, *taps) = x.shape, weight.shape
    if not is_static(*taps):
        raise UnsupportedError("filters of dynamic size")
    dtype, rank, share = dtypes.widen(x.dtype), len(sizes), p.quotient(channels, group)
    filters = weight.cast(dtype).reshape([group, share, features * math.prod(taps)]).move(1, 2)
    columns = f.matmul(filters, x.cast(dtype).reshape([batch, group, share, math.prod(sizes)]))
    pairs = (dim + side for dim in range(2, 2 + rank) for side in (0, rank))
    result = columns.reshape([batch, group * features, *taps, *sizes]).permute([0, 1, *pairs])

    for number, window in enumerate(find_filter_windows(x, weight, _)):
        extra = output_padding[number] if output_padding else 0
        reach, before = (window.size - 1) * window.stride + window.span + extra, window.before
        size = reach - before - window.after
        if output_shape or auto_pad.startswith("SAME"):
            size = output_shape[number - rank] if output_shape else window.size * window.stride
            before = p.quotient(p.greater(reach - size, 0) + int(auto_pad != "SAME_UPPER"), 2)
        result = _overlap(result, dim := 2 + number, window)
        missing = p.greater(before + size - result.shape[dim], 0)
        result = f.pad_along(result, dim, 0, missing).narrow(dim, before, size)
    return (result + bias.cast(dtype).along(1, x.ndim) if bias else result).cast(x.dtype)


@imports("Col2Im")
def col2im(p: Program, x: Tensor, image_shape: Tensor, block_shape: Tensor, **_: Any) -> Tensor:
    sizes, taps = image_shape.to_sizes(), block_shape.to_sizes()
    rank, area, windows = len(sizes), math.prod(sizes), find_windows(p, sizes, taps, **_)
    targets: Any = 0
    for number, window in enumerate(windows):
        spare = [1] * (rank - 1)
        places = (
            window.locate(p)
            .move(0, 1)
            .reshape([window.taps, *spare, window.count, *spare[number:]])
        )
        # What falls in the padding goes to a slot after the last.
        targets = targets + f.where(
            (places >= 0) & (places < window.size), places * math.prod(sizes[number + 1 :]), area
        )
    planes = x.shape[0], p.quotient(x.shape[1], math.prod(taps))
    places = f.minimum(targets, area).reshape([targets.count]).expand([*planes, targets.count])
    zeros = f.full(p, [*planes, area + 1], 0, x.dtype)
    image = f.scatter(zeros, 2, places, x.reshape(places.shape), "sum")
    return image.narrow(2, 0, area).reshape([*planes, *sizes])
