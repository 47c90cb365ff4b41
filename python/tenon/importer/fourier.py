"""FFTs, one dimension at a time."""

import math
from collections.abc import Sequence

from tenon.errors import UnsupportedError
from tenon.importer import types
from tenon.importer.builder import Builder, Tensor
from tenon.importer.elementwise import conjugate
from tenon.importer.registry import aten, imports
from tenon.importer.types import Size

_MAX_LENGTH = 1 << 24


def _find_scale(shape: Sequence[Size], dims: Sequence[int], normalization: int) -> float:
    """`normalization` is the power of the root of the signal's size to divide by."""
    lengths = [types.static(shape[dim]) or 0 for dim in dims]
    if not all(0 < length <= _MAX_LENGTH for length in lengths):
        raise UnsupportedError("an FFT whose length is dynamic, or above 2^24")
    return float(math.prod(lengths) ** (-normalization / 2))


def _transform(b: Builder, x: Tensor, dims: Sequence[int], inverse: bool, scale: float) -> Tensor:
    for dim in reversed(dims):
        x, scale = b.op("fft", x, dim=dim, inverse=inverse, scale=scale), 1.0
    return x


@imports(aten._fft_c2c.default)
def fft(b: Builder, x: Tensor, dim: Sequence[int], normalization: int, forward: bool) -> Tensor:
    scale = _find_scale(x.shape, dim, normalization)
    return b.cast(_transform(b, b.widen(x), dim, not forward, scale), b.traced.dtype)


@imports(aten._fft_r2c.default)
def rfft(b: Builder, x: Tensor, dim: Sequence[int], normalization: int, onesided: bool) -> Tensor:
    scale, wide = _find_scale(x.shape, dim, normalization), b.widen(x)
    half = _transform(b, b.op("rfft", wide, dim=dim[-1], scale=scale), dim[:-1], False, 1.0)
    if not onesided:
        half = _add_mirror_image(b, half, x.shape, dim)
    return b.cast(half, b.traced.dtype)


def _add_mirror_image(
    b: Builder, half: Tensor, shape: Sequence[Size], dims: Sequence[int]
) -> Tensor:
    """The frequency -k of a real signal is the conjugate of k."""
    length = shape[dims[-1]]
    rest = b.op("slice", half, dim=dims[-1], static_bounds=[1, int(length + 1) // 2])
    rest = b.op("flip", rest, dims=[dims[-1]])
    for dim in dims[:-1]:
        places = b.op("remainder", b.op("neg", b.iota([shape[dim]])), shape[dim])
        rest = b.op("index_select", rest, places, dim=dim)
    return b.op("concat", [half, conjugate(b, rest)], dim=dims[-1])


@imports(aten._fft_c2r.default)
def irfft(
    b: Builder, x: Tensor, dim: Sequence[int], normalization: int, last_dim_size: Size
) -> Tensor:
    scale = _find_scale(b.traced.shape, dim, normalization)
    _find_scale(x.shape, dim, 0)
    length = int(last_dim_size)
    if x.shape[dim[-1]] > length // 2 + 1:
        x = b.op("slice", x, dim=dim[-1], static_bounds=[0, length // 2 + 1])
    half = _transform(b, b.widen(x), dim[:-1], True, 1.0)
    return b.cast(b.op("irfft", half, dim=dim[-1], length=length, scale=scale), b.traced.dtype)
