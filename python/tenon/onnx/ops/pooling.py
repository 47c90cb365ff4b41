"""Poolings. Those that the dialect's two ops cannot say gather their windows."""

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

from tenon.onnx import dtypes
from tenon.onnx import functions as f
from tenon.onnx.functions import reduce, where
from tenon.onnx.program import Program
from tenon.onnx.table import imports
from tenon.onnx.tensor import Tensor
from tenon.onnx.windows import Window, find_windows, get_padding


class _Gathered:
    """Each spatial dimension becomes two: the windows, and their taps."""

    def __init__(self, x: Tensor, windows: Sequence[Window]) -> None:
        self._windows, self.places, self.elements = windows, [], x
        self.taps = [3 + 2 * number for number in range(len(windows))]
        for number, window in enumerate(windows):
            places, inner = window.locate(x.program), [1] * 2 * (len(windows) - 1 - number)
            self.places.append(places.reshape([*places.shape, *inner]))
            self.elements = self.elements.take(2 + 2 * number, f.clamp(places, 0, window.size - 1))

    def find_inside(self, with_padding: bool = False) -> Tensor:
        flags = (
            places < window.size + window.after
            if with_padding
            else (places >= 0) & (places < window.size)
            for places, window in zip(self.places, self._windows, strict=True)
        )
        inside: Tensor = functools.reduce(operator.and_, flags)
        return inside.reshape([1, 1, *inside.shape])

    def fill(self, element: float) -> Tensor:
        return where(self.find_inside(), self.elements, element)


def _describe(x: Tensor, windows: Sequence[Window], ceil_mode: int) -> dict[str, Any] | None:
    """The arguments of the dialect's op, if that takes these windows."""
    padding = get_padding(windows)
    if padding is None or any(2 * each.before > each.taps for each in windows):
        return None
    taps, strides = [each.taps for each in windows], [each.stride for each in windows]
    return {"window": taps, "stride": strides, "padding": padding, "ceil_mode": bool(ceil_mode)}


def _get_shape(x: Tensor, windows: Sequence[Window]) -> list[Any]:
    return [*x.shape[:2], *(each.count for each in windows)]


def _rounds_up(attributes: dict[str, Any]) -> bool:
    return bool(attributes.get("ceil_mode")) and "SAME" not in attributes.get("auto_pad", "")


@imports("MaxPool")
def max_pool(p: Program, x: Tensor, *, storage_order: int = 0, **_: Any) -> tuple[Tensor, ...]:
    windows = find_windows(p, x.shape[2:], **_)
    if not p.wants(1) and (options := _describe(x, windows, _rounds_up(_))):
        result = p.max_pool(x.value, dilation=[each.dilation for each in windows], **options)[0]
        return (x.restate(result, _get_shape(x, windows)),)
    gathered = _Gathered(x, windows)
    peak = reduce("amax", gathered.fill(dtypes.get_range(x.dtype)[0]), gathered.taps, keep=True)
    is_peak = gathered.find_inside() & (
        f.equal(gathered.elements, peak) | f.isnan(gathered.elements)
    )

    sizes, shape = x.shape[2:], _get_shape(x, windows)
    offsets = sum(each * math.prod(sizes[n + 1 :]) for n, each in enumerate(gathered.places))
    first = reduce("amin", where(is_peak, offsets, 2**62), gathered.taps)
    if storage_order:
        parts = enumerate(f.unravel(first, sizes))
        first = functools.reduce(operator.add, (each * math.prod(sizes[:n]) for n, each in parts))
    planes = f.iota(p, *x.shape[:2], *[1] * len(sizes))
    return peak.reshape(shape), first + planes * math.prod(sizes)


@imports("AveragePool")
def average_pool(p: Program, x: Tensor, *, count_include_pad: int = 0, **_: Any) -> Tensor:
    """With `ceil_mode`, a last window may reach past the padding.

    ONNX's reference counts that part as padding too, and PyTorch and ONNX Runtime do not. Models
    from PyTorch need their rule, so the reference's holds for dilated windows, which PyTorch lacks.
    """
    windows = find_windows(p, x.shape[2:], **_)
    is_dilated = any(each.dilation > 1 for each in windows)
    if not is_dilated and (options := _describe(x, windows, _rounds_up(_))):
        result = p.avg_pool(x.value, exclude_padding=not count_include_pad, **options)
        return x.restate(result, _get_shape(x, windows))
    gathered = _Gathered(wide := x.cast(dtypes.widen(x.dtype)), windows)
    total = reduce("sum", gathered.fill(0), gathered.taps)
    if count_include_pad and is_dilated:
        return (total / math.prod(each.taps for each in windows)).cast(x.dtype)
    counted = gathered.find_inside(bool(count_include_pad)).cast(wide.dtype)
    return (total / reduce("sum", counted, gathered.taps)).cast(x.dtype)


def _take_norm(x: Tensor, order: float, dims: Sequence[int], keep: bool) -> Tensor:
    powers = f.power(f.absolute(x.cast(dtypes.widen(x.dtype))), order)
    return f.power(reduce("sum", powers, dims, keep), 1 / order).cast(x.dtype)


@imports("LpPool")
def lp_pool(program: Program, x: Tensor, *, p: int = 2, **_: Any) -> Tensor:
    gathered = _Gathered(x, find_windows(program, x.shape[2:], **_))
    return _take_norm(gathered.fill(0), p, gathered.taps, keep=False)


@imports("GlobalLpPool")
def global_lp_pool(program: Program, x: Tensor, *, p: int = 2) -> Tensor:
    return _take_norm(x, p, range(2, x.ndim), keep=True)


@imports("GlobalAveragePool")
def global_average_pool(p: Program, x: Tensor) -> Tensor:
    return reduce("mean", x, range(2, x.ndim), keep=True)


@imports("GlobalMaxPool")
def global_max_pool(p: Program, x: Tensor) -> Tensor:
    return reduce("amax", x, range(2, x.ndim), keep=True)


@imports("MaxUnpool")
def max_unpool(
    p: Program, x: Tensor, indices: Tensor, output_shape: Tensor | None = None, **_: Any
) -> Tensor:
    windows = find_windows(p, x.shape[2:], **_)
    sizes = [(w.size - 1) * w.stride + w.taps - w.before - w.after for w in windows]
    shape = output_shape.to_sizes() if output_shape else [*x.shape[:2], *sizes]
    places, elements = (each.reshape([x.count]) for each in (indices, x))
    return f.scatter(f.full(p, [math.prod(shape)], 0, x.dtype), 0, places, elements).reshape(shape)
