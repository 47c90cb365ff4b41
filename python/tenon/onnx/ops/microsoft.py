"""The ops of `com.microsoft` that ONNX Runtime's optimizers and quantizers write, but attention."""

import functools
from typing import Any

import numpy

from tenon.errors import UnsupportedError
from tenon.onnx import functions as f
from tenon.onnx import table
from tenon.onnx.ops import quantization
from tenon.onnx.ops.normalization import layer_normalization, rms_normalization
from tenon.onnx.ops.pooling import global_average_pool
from tenon.onnx.ops.quantization import dequantize, mat_mul_integer, quantize
from tenon.onnx.program import Program
from tenon.onnx.tensor import Tensor, apply, constant

imports = functools.partial(table.imports, domain=table.MICROSOFT)


def add_bias(x: Tensor, bias: Tensor | None) -> Tensor:
    return x + bias if bias else x


@imports("Gelu", "BiasGelu")
def gelu(p: Program, x: Tensor, bias: Tensor | None = None) -> Tensor:
    return add_bias(x, bias).op("gelu")


@imports("FastGelu")
def fast_gelu(p: Program, x: Tensor, bias: Tensor | None = None) -> Tensor:
    return add_bias(x, bias).op("gelu", tanh=True)


@imports("QuickGelu")
def quick_gelu(p: Program, x: Tensor, *, alpha: float = 1.702) -> Tensor:
    return x * apply("sigmoid", x * alpha)


@imports("SkipLayerNormalization")
def skip_layer_normalization(
    p: Program,
    x: Tensor,
    skip: Tensor,
    gamma: Tensor,
    beta: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    epsilon: float = 1e-12,
) -> tuple[Tensor, ...]:
    total = add_bias(x, bias) + skip
    return *layer_normalization(p, total, gamma, beta, epsilon=epsilon), total


@imports("SkipSimplifiedLayerNormalization")
def skip_simplified_layer_normalization(
    p: Program,
    x: Tensor,
    skip: Tensor,
    gamma: Tensor,
    bias: Tensor | None = None,
    *,
    epsilon: float = 1e-12,
) -> tuple[Tensor, ...]:
    result, factor = rms_normalization(p, total := add_bias(x, bias) + skip, gamma, epsilon=epsilon)
    return result, f.full(p, factor.shape, 0, factor.dtype), factor, total


@imports("EmbedLayerNormalization")
def embed_layer_normalization(
    p: Program,
    ids: Tensor,
    segments: Tensor | None,
    of_word: Tensor,
    of_position: Tensor,
    of_segment: Tensor | None,
    gamma: Tensor,
    beta: Tensor,
    mask: Tensor | None = None,
    positions: Tensor | None = None,
    *,
    epsilon: float = 1e-12,
    mask_index_type: int = 1,
) -> tuple[Tensor, Tensor, Tensor]:
    total = of_word.take(0, ids) + of_position.take(0, positions or f.iota(p, ids.shape[1]))
    total = add_bias(total, segments and of_segment and of_segment.take(0, segments))
    counted = f.equal(mask, 1).cast("int32") if mask else f.full(p, ids.shape, 0, "int32")
    result = layer_normalization(p, total, gamma, beta, epsilon=epsilon)[0]
    return result, f.reduce("sum", counted, [1]), total


@imports("FusedMatMul")
def fused_mat_mul(
    p: Program,
    lhs: Tensor,
    rhs: Tensor,
    *,
    alpha: float = 1,
    transA: int = 0,
    transB: int = 0,
    transBatchA: int = 0,
    transBatchB: int = 0,
) -> Tensor:
    def arrange(x: Tensor, moves_rows: int, is_transposed: int) -> Tensor:
        x = x.move(0, -2) if moves_rows else x
        return x.move(-1, -2) if is_transposed and x.ndim > 1 else x

    return f.matmul(arrange(lhs, transBatchA, transA), arrange(rhs, transBatchB, transB)) * alpha


@imports("MatMulIntegerToFloat")
def mat_mul_integer_to_float(
    p: Program,
    x: Tensor,
    weight: Tensor,
    x_scale: Tensor,
    scale: Tensor,
    x_zero: Tensor | None = None,
    zero: Tensor | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    sums = mat_mul_integer(p, x, weight, x_zero, zero).cast("float32")
    return add_bias((sums * (x_scale * scale).cast("float32")).cast(scale.dtype), bias)


@imports("DynamicQuantizeMatMul")
def dynamic_quantize_mat_mul(
    p: Program,
    x: Tensor,
    weight: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    levels, x_scale, x_zero = quantization.dynamic_quantize_linear(p, x)
    return mat_mul_integer_to_float(p, levels, weight, x_scale, scale, x_zero, zero, bias)


def _unpack(packed: Tensor, bits: int, rows: int) -> Tensor:
    """A byte for each field of a constant's rows. The low bits come first."""
    if packed.data is None:
        raise UnsupportedError("packed weights that are no constant")
    fields = (
        packed.data.reshape(rows, -1, 1) >> numpy.arange(0, 8, bits, dtype="uint8") & 2**bits - 1
    )
    return constant(packed.program, fields.reshape(rows, -1), "uint8")


@imports("MatMulNBits")
def mat_mul_n_bits(
    p: Program,
    x: Tensor,
    weight: Tensor,
    scales: Tensor,
    zeros: Tensor | None = None,
    groups: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    K: int,
    N: int,
    block_size: int,
    accuracy_level: int = 0,
    bits: int = 4,
    weight_prepacked: int = 0,
) -> Tensor:
    """`accuracy_level` allows quantizing the input, which Tenon never does by itself."""
    if groups or weight_prepacked or bits not in (2, 4, 8):
        raise UnsupportedError("g_idx, prepacked weights, or other than 2, 4 or 8 bits")
    blocks = -(-K // block_size)
    levels = _unpack(weight, bits, N).reshape([N, blocks, block_size])
    scales, zeros = scales.reshape([N, blocks, 1]), zeros or constant(p, 2 ** (bits - 1), "uint8")
    if zeros.ndim:
        zeros = _unpack(zeros, bits, N).narrow(1, 0, blocks) if zeros.dtype == "uint8" else zeros
        zeros = zeros.reshape(scales.shape)
    matrix = dequantize(levels, scales, zeros).reshape([N, blocks * block_size])
    return add_bias(f.matmul(f.pad(x, [0], [blocks * block_size - K]), matrix.move(0, 1)), bias)


@imports("QGemm")
def q_gemm(p: Program, *inputs: Any, alpha: float = 1, transA: int = 0, transB: int = 0) -> Tensor:
    x, x_scale, x_zero, weight, scale, zero, bias, y_scale, y_zero = table.fill_inputs(inputs, 9)
    sums = add_bias(
        mat_mul_integer(p, x.move(transA, 0), weight.move(transB, 0), x_zero, zero), bias
    )
    factor: Tensor = x_scale * scale * alpha
    if not y_scale:
        return sums.cast("float32") * factor
    return quantization.requantize(sums, factor / y_scale, y_zero)


def _combine(name: str, p: Program, *inputs: Any) -> Tensor:
    """Each operand comes with its scale and its zero point, and the result's two are last."""
    count = len(inputs) // 3
    operands = (dequantize(*inputs[3 * number :][:3]) for number in range(count))
    scale, zero = table.fill_inputs(inputs[3 * count :], 2)
    return quantize(apply(name, *operands), scale, zero, inputs[0].dtype)


for _op, _name in ("QLinearAdd", "add"), ("QLinearMul", "mul"), ("QLinearSigmoid", "sigmoid"):
    imports(_op)(functools.partial(_combine, _name))


@imports("QLinearGlobalAveragePool")
def q_linear_global_average_pool(p: Program, *inputs: Tensor, channels_last: int = 0) -> Tensor:
    x, x_scale, x_zero, scale, zero = inputs
    channels = -1 if channels_last else 1
    mean = global_average_pool(p, dequantize(x, x_scale, x_zero).move(channels, 1))
    return quantize(mean.move(1, channels), scale, zero, x.dtype)
