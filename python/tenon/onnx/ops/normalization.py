"""Normalizations. 16-bit floats compute in f32."""

from typing import Any

from tenon.errors import UnsupportedError
from tenon.onnx import dtypes
from tenon.onnx import functions as f
from tenon.onnx.functions import reduce
from tenon.onnx.program import Program
from tenon.onnx.table import imports
from tenon.onnx.tensor import Tensor, apply


def _widen(x: Tensor) -> Tensor:
    return x.cast(dtypes.widen(x.dtype))


def _by_channel(like: Tensor, *vectors: Tensor) -> list[Tensor]:
    return [x.cast(like.dtype).along(min(1, like.ndim - 1), like.ndim) for x in vectors]


@imports("LayerNormalization")
def layer_normalization(
    p: Program,
    x: Tensor,
    scale: Tensor,
    bias: Tensor | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> tuple[Tensor, ...]:
    dims, wide = range(x.dim(axis), x.ndim), _widen(x)
    if all(each.shape == x.shape[dims[0] :] for each in (scale, bias) if each):
        result = x.op("layer_norm", scale, bias, dim=axis, eps=epsilon)
    else:
        result = x.op("layer_norm", dim=axis, eps=epsilon) * scale
        result = result + bias if bias else result
    mean = reduce("mean", wide, dims, keep=True)
    variance = reduce("mean", f.power(wide - mean, 2), dims, keep=True)
    dtype = dtypes.from_onnx(stash_type)
    return result, mean.cast(dtype), apply("rsqrt", variance + epsilon).cast(dtype)


@imports("RMSNormalization", "SimplifiedLayerNormalization")
def rms_normalization(
    p: Program, x: Tensor, scale: Tensor, *, axis: int = -1, epsilon: float = 1e-5, **_: Any
) -> tuple[Tensor, Tensor]:
    """The second name is ONNX Runtime's, which puts it in the default domain."""
    squares = reduce("mean", f.power(wide := _widen(x), 2), range(x.dim(axis), x.ndim), keep=True)
    factor = apply("rsqrt", squares + epsilon)
    return (wide * factor).cast(scale.dtype) * scale, factor


@imports("BatchNormalization")
def batch_normalization(
    p: Program,
    x: Tensor,
    *parameters: Tensor,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    training_mode: int = 0,
) -> Tensor:
    if training_mode:
        raise UnsupportedError("training")
    scale, bias, mean, variance = _by_channel(wide := _widen(x), *parameters)
    factor = scale / f.sqrt(variance + epsilon)
    return (wide * factor + (bias - mean * factor)).cast(x.dtype)


@imports("InstanceNormalization")
def instance_normalization(
    p: Program, x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float = 1e-5
) -> Tensor:
    scale, bias = _by_channel(wide := _widen(x), scale, bias)
    return (wide.op("layer_norm", dim=2, eps=epsilon) * scale + bias).cast(x.dtype)


@imports("LpNormalization")
def lp_normalization(program: Program, x: Tensor, *, axis: int = -1, p: int = 2) -> Tensor:
    wide = _widen(x)
    norm = f.power(reduce("sum", f.power(f.absolute(wide), p), [axis], keep=True), 1 / p)
    return f.where(f.equal(norm, 0), 0, wide / norm).cast(x.dtype)


@imports("LRN")
def lrn(
    p: Program, x: Tensor, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1
) -> Tensor:
    squares = f.pad_along(f.power(wide := _widen(x), 2), 1, (size - 1) // 2, size // 2)
    near = squares.take(1, f.iota(p, x.shape[1]).unsqueeze(1) + f.iota(p, size))
    return (wide / f.power(reduce("sum", near, [2]) * (alpha / size) + bias, beta)).cast(x.dtype)
