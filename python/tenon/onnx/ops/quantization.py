"""Quantized models, in the QDQ form and with integer ops.

`--tenon-recognize-quantization` finds the first form's matmuls and convolutions. The integer ops
multiply ui8 activations with i8 weights, as processors do, and correct for the zero points after.
"""

from typing import Any

from tenon.onnx import dtypes
from tenon.onnx import functions as f
from tenon.onnx.functions import matmul, reduce
from tenon.onnx.ops.convolution import convolve, find_filter_windows
from tenon.onnx.program import Program
from tenon.onnx.table import MICROSOFT, imports
from tenon.onnx.tensor import Tensor, apply, constant


def _align(parameter: Tensor, x: Tensor, axis: int, block_size: int) -> Tensor:
    """A scale or a zero point, which then broadcasts with `x`."""
    if block_size:
        return parameter.take(axis, f.iota(x.program, x.shape[axis]) / block_size)
    return parameter.reshape([]) if parameter.count == 1 else parameter.along(x.dim(axis), x.ndim)


def dequantize(levels: Tensor, scale: Tensor, zero: Tensor | None) -> Tensor:
    """In the form that the recognition of quantization takes: a zero point stays an integer."""
    p, dtype = levels.program, dtypes.widen(scale.dtype)
    is_byte = dtypes.get_holder(levels.dtype) in ("int8", "uint8")
    if not is_byte:
        centered = levels.cast("int64") - zero.cast("int64") if zero else levels
        return (centered.cast(dtype) * scale.cast(dtype)).cast(scale.dtype)
    value = p.cast(levels.value, dtype)
    if zero and zero.number != 0:
        value = p.sub(value, zero.value if zero.number is None else zero.number)
    return (levels.like(value, dtype=dtype) * scale.cast(dtype)).cast(scale.dtype)


def quantize(x: Tensor, scale: Tensor, zero: Tensor | None, dtype: str) -> Tensor:
    levels = apply("round", x / scale).cast(dtypes.widen(x.dtype))
    levels = levels + zero.cast(levels.dtype) if zero else levels
    return f.clamp(levels, *dtypes.get_range(dtype)).cast(dtype)


@imports("DequantizeLinear", domain=MICROSOFT)
@imports("DequantizeLinear")
def dequantize_linear(
    p: Program,
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Tensor:
    dtype = dtypes.from_onnx(output_dtype) if output_dtype else scale.dtype
    if block_size and x.shape[axis] == scale.shape[axis] * block_size:
        # Whole blocks get a dimension of their own, which is how a matmul finds its groups.
        blocks, inner = x.reshape(x.resized(axis, scale.shape[axis], block_size)), x.dim(axis) + 1
        result = dequantize(blocks, scale.unsqueeze(inner), zero and zero.unsqueeze(inner))
        return result.reshape(x.shape).cast(dtype)
    zero = zero and _align(zero, x, axis, block_size)
    return dequantize(x, _align(scale, x, axis, block_size), zero).cast(dtype)


@imports("QuantizeLinear", domain=MICROSOFT)
@imports("QuantizeLinear")
def quantize_linear(
    p: Program,
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Tensor:
    dtype = zero.dtype if zero else dtypes.from_onnx(output_dtype) if output_dtype else "uint8"
    real = dtypes.from_onnx(precision) if precision else scale.dtype
    real = real if dtypes.is_float(real) else "float32"
    zero = zero and _align(zero, x, axis, block_size)
    return quantize(x.cast(real), _align(scale.cast(real), x, axis, block_size), zero, dtype)


@imports("DynamicQuantizeLinear")
def dynamic_quantize_linear(p: Program, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """A tensor of zeros gets the scale 1, as in ONNX Runtime."""
    least = f.minimum(reduce("amin", x, range(x.ndim)), 0)
    span = f.maximum(reduce("amax", x, range(x.ndim)), 0) - least
    scale = f.where(f.equal(span, 0), 1, span / 255)
    zero = quantize(-least, scale, None, "uint8")
    return quantize(x, scale, zero, "uint8"), scale, zero


def _recenter(levels: Tensor, zero: Tensor | None, dtype: str) -> tuple[Tensor, Tensor]:
    """The same differences, from bytes of `dtype` and a zero point of i32."""
    p = levels.program
    zero = zero.cast("int32") if zero and zero.number != 0 else constant(p, 0, "int32")
    zero = zero if zero.number is None else constant(p, zero.number, "int32")
    if levels.dtype == dtype:
        return levels, zero
    if levels.data is not None:
        flipped = constant(p, (levels.data.view("uint8") ^ 128).view(dtype), dtype)
    else:
        flipped = (levels.cast("uint8") + 128).cast(dtype)
    return flipped, zero + (128 if dtype == "uint8" else -128)


def _by_row(parameter: Tensor) -> Tensor:
    return parameter.along(0, 2) if parameter.ndim == 1 else parameter


@imports("MatMulInteger")
def mat_mul_integer(
    p: Program, x: Tensor, weight: Tensor, x_zero: Tensor | None = None, zero: Tensor | None = None
) -> Tensor:
    if x.ndim == 1:
        return mat_mul_integer(p, x.unsqueeze(0), weight, x_zero, zero).at(
            -2 + (weight.ndim == 1), 0
        )
    if weight.ndim == 1:
        return mat_mul_integer(p, x, weight.unsqueeze(1), x_zero, zero).at(-1, 0)
    (x, x_zero), (weight, zero) = _recenter(x, x_zero, "uint8"), _recenter(weight, zero, "int8")
    x, x_zero, weight = x.cast("int32"), _by_row(x_zero), weight.cast("int32")
    sums = matmul(x, weight) - x_zero * reduce("sum", weight, [-2], keep=True)
    if zero.number == 0:
        return sums
    return sums - (reduce("sum", x, [-1], keep=True) - x_zero * x.shape[-1]) * zero


@imports("QLinearMatMul")
def q_linear_mat_mul(p: Program, *inputs: Tensor) -> Tensor:
    x, x_scale, x_zero, weight, scale, zero, y_scale, y_zero = inputs
    factor = _by_row(x_scale).cast("float32") * scale.cast("float32") / y_scale.cast("float32")
    return requantize(mat_mul_integer(p, x, weight, x_zero, zero), factor, y_zero)


def requantize(sums: Tensor, factor: Tensor, zero: Tensor) -> Tensor:
    one = constant(sums.program, 1, "float32")
    return quantize(sums.cast("float32") * factor, one, zero, zero.dtype).reshape(sums.shape)


@imports("ConvInteger")
def conv_integer(
    p: Program,
    x: Tensor,
    weight: Tensor,
    x_zero: Tensor | None = None,
    zero: Tensor | None = None,
    *,
    group: int = 1,
    **_: Any,
) -> Tensor:
    windows = find_filter_windows(x, weight, _)
    (x, x_zero), (weight, zero) = _recenter(x, x_zero, "uint8"), _recenter(weight, zero, "int8")
    x_zero = x_zero.reshape([])
    # The copy has its channels last, as a convolution's own padding does.
    before, after = [*(each.before for each in windows), 0], [*(each.after for each in windows), 0]
    padded = f.pad(x.move(1, -1), before, after, x_zero.cast("uint8")).cast("int32").move(-1, 1)
    windows = [each._replace(before=0, after=0) for each in windows]

    def correlate(filters: Tensor) -> Tensor:
        offset = -x_zero * reduce("sum", filters, range(1, x.ndim))
        return convolve(padded, filters, offset, windows, group)

    sums = correlate(weight.cast("int32"))
    if zero.number == 0:
        return sums
    totals = correlate(f.full(p, weight.resized(0, group), 1, "int8").cast("int32"))
    own = f.iota(p, weight.shape[0]) / p.quotient(weight.shape[0], group)
    return sums - (totals.take(1, own) if group > 1 else totals) * zero.along(1, x.ndim)


@imports("QLinearConv")
def q_linear_conv(p: Program, *inputs: Tensor, **_: Any) -> Tensor:
    x, x_scale, x_zero, weight, scale, zero, y_scale, y_zero, *bias = inputs
    sums = conv_integer(p, x, weight, x_zero, zero, **_)
    sums = sums + bias[0].along(1, x.ndim) if bias else sums
    return requantize(sums, x_scale * scale.along(1, x.ndim) / y_scale, y_zero)
