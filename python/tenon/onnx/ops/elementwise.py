"""Elementwise ops and conversions."""

import functools
import math
from typing import Any

import numpy

from tenon.building.emitter import fail
from tenon.errors import UnsupportedError
from tenon.onnx import dtypes
from tenon.onnx.functions import absolute, equal, full, maximum, minimum, power, sqrt, where
from tenon.onnx.program import Program
from tenon.onnx.recognition import find_gelu, find_layer_norm
from tenon.onnx.table import imports
from tenon.onnx.tensor import Tensor, apply

_SAME_NAME = """
    Abs Acos Add Asin Atan Ceil Cos Cosh Exp Expm1 Floor IsNaN Log Log1p Neg Round Sigmoid Sin Sinh
    Sqrt Sub Tan Tanh Where
"""
_RENAMED = {
    "And": "logical_and",
    "BitwiseAnd": "bitwise_and",
    "BitwiseNot": "bitwise_not",
    "BitwiseOr": "bitwise_or",
    "BitwiseXor": "bitwise_xor",
    "Equal": "eq",
    "Greater": "gt",
    "GreaterOrEqual": "ge",
    "Less": "lt",
    "LessOrEqual": "le",
    "Not": "logical_not",
    "Or": "logical_or",
    "Xor": "logical_xor",
}
_VARIADIC = {"Max": "maximum", "Min": "minimum", "Sum": "add"}


def _apply(name: str, p: Program, *operands: Tensor) -> Tensor:
    return apply(name, *operands)


def _combine(name: str, p: Program, *operands: Tensor) -> Tensor:
    return functools.reduce(functools.partial(apply, name), operands)


for _op, _name in ({op: op.lower() for op in _SAME_NAME.split()} | _RENAMED).items():
    imports(_op)(functools.partial(_apply, _name))
for _op, _name in _VARIADIC.items():
    imports(_op)(functools.partial(_combine, _name))


@imports("Mul")
def mul(p: Program, x: Tensor, y: Tensor) -> Tensor:
    return find_gelu(product := x * y) or product


@imports("Div")
def div(p: Program, x: Tensor, y: Tensor) -> Tensor:
    return find_layer_norm(x, y) or find_gelu(quotient := x / y) or quotient


@imports("Reciprocal")
def reciprocal(p: Program, x: Tensor) -> Tensor:
    return 1 / x


@imports("Mean")
def mean(p: Program, *operands: Tensor) -> Tensor:
    return _combine("add", p, *operands) / len(operands)


@imports("Erf")
def erf(p: Program, x: Tensor) -> Tensor:
    return apply("erf", x if dtypes.is_float(x.dtype) else x.cast("float64")).cast(x.dtype)


@imports("Sign")
def sign(p: Program, x: Tensor) -> Tensor:
    """The dialect's gives 0 for NaN."""
    return where(equal(x, x), apply("sign", x), x)


@imports("Mod")
def mod(p: Program, x: Tensor, y: Tensor, *, fmod: int = 0) -> Tensor:
    result = apply("fmod" if fmod else "remainder", x, y)
    return apply("copysign", result, y) if dtypes.is_float(x.dtype) and not fmod else result


@imports("Pow")
def pow_(p: Program, x: Tensor, y: Tensor) -> Tensor:
    """The result has the dtype of the base."""
    is_scalar = y.count == 1 and y.ndim <= x.ndim and y.number is not None
    if is_scalar and (dtypes.is_float(x.dtype) or y.number == 2):
        return power(x, y.number)
    if x.dtype == y.dtype and dtypes.is_float(x.dtype):
        return apply("pow", x, y)
    real = apply("pow", x.cast("float64"), y.cast("float64")).cast(x.dtype)
    if dtypes.is_float(x.dtype) or dtypes.is_float(y.dtype):
        return real
    return where(y < 0, real, apply("pow", x, maximum(y, 0).cast(x.dtype)))


@imports("BitShift")
def bit_shift(p: Program, x: Tensor, y: Tensor, *, direction: str) -> Tensor:
    return apply({"LEFT": "shift_left", "RIGHT": "shift_right"}[direction], x, y)


@imports("IsInf")
def is_inf(p: Program, x: Tensor, *, detect_negative: int = 1, detect_positive: int = 1) -> Tensor:
    sides = [-math.inf] * detect_negative + [math.inf] * detect_positive
    found = [equal(x, side) for side in sides] or [full(p, x.shape, False, "bool")]
    return _combine("logical_or", p, *found)


@imports("Clip")
def clip(p: Program, x: Tensor, min: Tensor | None = None, max: Tensor | None = None) -> Tensor:
    x = maximum(x, min.reshape([])) if min else x
    return minimum(x, max.reshape([])) if max else x


@imports("Relu")
def relu(p: Program, x: Tensor) -> Tensor:
    return maximum(x, 0)


@imports("LeakyRelu")
def leaky_relu(p: Program, x: Tensor, *, alpha: float = 0.01) -> Tensor:
    return where(x < 0, x * alpha, x)


@imports("PRelu")
def p_relu(p: Program, x: Tensor, slope: Tensor) -> Tensor:
    return where(x < 0, x * slope, x)


@imports("Softplus")
def softplus(p: Program, x: Tensor) -> Tensor:
    """ONNX's body overflows for a large input."""
    wide = x.cast(dtypes.widen(x.dtype))
    return (maximum(wide, 0) + apply("log1p", apply("exp", -absolute(wide)))).cast(x.dtype)


@imports("Gelu")
def gelu(p: Program, x: Tensor, *, approximate: str = "none") -> Tensor:
    return x.op("gelu", tanh={"none": False, "tanh": True}[approximate])


def _log_of_sum(x: Tensor, excess: Tensor) -> Tensor:
    """log(1 + excess), which for a large `x` is log(2 * x), though `excess` then overflows."""
    return where(x > 2.0**28, apply("log", x) + math.log(2), apply("log1p", excess))


@imports("Asinh")
def asinh(p: Program, x: Tensor) -> Tensor:
    wide = x.cast(dtypes.widen(x.dtype))
    size = absolute(wide)
    result = _log_of_sum(size, size + size * size / (1 + sqrt(size * size + 1)))
    return apply("copysign", result, wide).cast(x.dtype)


@imports("Acosh")
def acosh(p: Program, x: Tensor) -> Tensor:
    wide = x.cast(dtypes.widen(x.dtype))
    return _log_of_sum(wide, wide - 1 + sqrt(wide - 1) * sqrt(wide + 1)).cast(x.dtype)


@imports("Atanh")
def atanh(p: Program, x: Tensor) -> Tensor:
    wide = x.cast(dtypes.widen(x.dtype))
    return ((apply("log1p", wide) - apply("log1p", -wide)) * 0.5).cast(x.dtype)


def _convert(x: Tensor, dtype: str) -> Tensor:
    if dtype in dtypes.NARROW:
        raise UnsupportedError(f"a cast to {dtype}")
    return x.cast(dtype)


@imports("Cast")
def cast(p: Program, x: Tensor, *, to: int, **_: Any) -> Tensor:
    """The other attributes are for 8-bit floats."""
    return _convert(x, dtypes.from_onnx(to))


@imports("CastLike")
def cast_like(p: Program, x: Tensor, other: Tensor, **_: Any) -> Tensor:
    return _convert(x, other.dtype)


@imports("BitCast")
def bit_cast(p: Program, x: Tensor, *, to: int) -> Tensor:
    dtype = dtypes.from_onnx(to)
    if {x.dtype, dtype} & dtypes.NARROW.keys():
        raise UnsupportedError("integers of less than a byte")
    if numpy.dtype(dtype).itemsize != numpy.dtype(x.dtype).itemsize:
        fail(f"{x.dtype} and {dtype} differ in width")
    if "bool" in (x.dtype, dtype):
        return x.cast(dtype)
    return x.like(p.bitcast(x.value, dtypes.get_holder(dtype)), dtype=dtype)


@imports("Identity")
def identity(p: Program, x: Any = None) -> Any:
    return x


@imports("Dropout")
def dropout(
    p: Program, x: Tensor, ratio: Any = None, training_mode: Tensor | None = None, **_: Any
) -> tuple[Tensor, Tensor]:
    if training_mode and training_mode.number is not False:
        raise UnsupportedError("training")
    return x, full(p, x.shape, True, "bool")
