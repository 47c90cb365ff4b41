"""Fourier transforms.

ONNX's tests of the forward ones are tighter than f32 arithmetic, so those compute in f64. Its test
of the inverse FFT expects the rounding errors of f32, so that one keeps its input's precision.
"""

import math

from tenon.onnx import dtypes
from tenon.onnx import functions as f
from tenon.onnx.functions import where
from tenon.onnx.program import Program
from tenon.onnx.regions import switch
from tenon.onnx.sizes import Size, is_static
from tenon.onnx.table import imports
from tenon.onnx.tensor import Tensor, apply


def _by_fft(x: Tensor, length: int, inverse: bool, onesided: bool) -> Tensor:
    p, scale = x.program, 1 / length if inverse else 1
    signal = x.at(-1, 0).value
    if x.shape[-1] == 1 and onesided and not inverse:
        result = p.rfft(signal)
    else:
        signal = p.complex(
            signal, (x.at(-1, 1) if x.shape[-1] == 2 else f.full(p, [], 0, x.dtype)).value
        )
        if inverse and onesided:
            return x.like(p.irfft(signal, length, -1, scale), [*x.shape[:-2], length]).unsqueeze(-1)
        result = p.fft(signal, -1, inverse, scale)
    shape = [*x.shape[:-2], result.shape[-1]]
    parts = f.stack([x.like(part(result), shape) for part in (p.real, p.imag)], -1)
    return parts.narrow(-2, 0, length // 2 + 1) if onesided else parts


def _by_matrix(x: Tensor, length: Size, inverse: bool, onesided: bool) -> Tensor:
    """For a length that the data decides, which the dialect's FFTs do not take."""
    p, given = x.program, f.iota(x.program, x.shape[-2]).unsqueeze(1)
    wanted = f.iota(p, p.quotient(length, 2) + 1 if onesided and not inverse else length)
    turns = (given * wanted % p.greater(length, 1)).cast(x.dtype) / length
    cos, sin = (
        apply(name, turns * (math.tau if inverse else -math.tau)) for name in ("cos", "sin")
    )
    if inverse and onesided:
        # All but the first and the middle frequency stand for their mirror images too.
        x = where(f.equal(given, 0) | f.equal(given * 2, length), x, x * 2)
    real, imag = x.at(-1, 0), f.pad_along(x, -1, 0, 2 - x.shape[-1]).at(-1, 1)
    parts = [f.matmul(real, cos) - f.matmul(imag, sin), f.matmul(real, sin) + f.matmul(imag, cos)]
    result = f.stack(parts[: 1 if inverse and onesided else 2], -1)
    return result / length if inverse else result


def _transform(x: Tensor, length: Size, inverse: bool, onesided: bool) -> Tensor:
    """Along the dimension before the last, which has the real and any imaginary part."""
    needed = x.program.quotient(length, 2) + 1 if inverse and onesided else length
    x = f.pad_along(x, -2, 0, needed - x.shape[-2])
    return (_by_fft if is_static(length) and length else _by_matrix)(x, length, inverse, onesided)


@imports("DFT")
def dft(
    p: Program,
    x: Tensor,
    dft_length: Tensor | None = None,
    axis: Tensor | int | None = None,
    *,
    inverse: int = 0,
    onesided: int = 0,
) -> Tensor:
    def along(dim: int) -> Tensor:
        size = 2 * (x.shape[dim] - 1) if inverse and onesided else x.shape[dim]
        length = dft_length.to_size() if dft_length else size
        is_kept = inverse and not onesided and is_static(length)
        signal = x.cast(dtypes.widen(x.dtype) if is_kept else "float64").move(dim, -2)
        return _transform(signal, length, bool(inverse), bool(onesided)).move(-2, dim).cast(x.dtype)

    given = axis.to_size() if isinstance(axis, Tensor) else axis
    dim = f.find_axis(p, (-2 if p.opset >= 20 else 1) if given is None else given, x.ndim)
    p.require_at_least(x.ndim - 2, dim, "the last axis holds the parts of a number")
    return switch(p, dim, x.ndim - 1, along)


@imports("STFT")
def stft(
    p: Program,
    x: Tensor,
    frame_step: Tensor,
    window: Tensor | None = None,
    frame_length: Tensor | None = None,
    *,
    onesided: int = 1,
) -> Tensor:
    """PyTorch's exporter leaves out the last dimension of a real signal."""
    x, step = x.unsqueeze(2) if x.ndim == 2 else x, frame_step.to_size()
    length = window.shape[0] if window else frame_length.to_size() if frame_length else x.shape[1]
    p.require_at_least(step, 1, "the step is not positive")
    p.require_at_least(x.shape[1], length, "the signal is shorter than a frame")
    starts = f.iota(p, p.quotient(x.shape[1] - length, step) + 1) * step
    frames = x.cast("float64").take(1, starts.unsqueeze(1) + f.iota(p, length))
    frames = frames * window.cast("float64").unsqueeze(1) if window else frames
    return _transform(frames, length, False, bool(onesided)).cast(x.dtype)


@imports("MelWeightMatrix")
def mel_weight_matrix(
    p: Program,
    bands: Tensor,
    dft_length: Tensor,
    sample_rate: Tensor,
    *edges: Tensor,
    output_datatype: int = 1,
) -> Tensor:
    """Triangles whose corners are evenly spaced in mels, and rounded down to bins."""
    count, length = bands.to_size(), dft_length.to_size()
    low, high = (apply("log1p", edge.cast("float64") / 700) for edge in edges)
    mels = f.iota(p, count + 2).cast("float64") * ((high - low) / (count + 2)) + low
    corners = f.floor(apply("expm1", mels) * 700 * (length + 1) / sample_rate.cast("float64"))
    left, middle, right = (corners.narrow(0, shift, count) for shift in range(3))
    bins = f.iota(p, p.quotient(length, 2) + 1).cast("float64").unsqueeze(1)
    slope = where(bins < middle, (bins - left) / (middle - left), (right - bins) / (right - middle))
    weights = where(f.equal(bins, middle), 1, f.maximum(slope, 0))
    return weights.cast(dtypes.from_onnx(output_datatype))
