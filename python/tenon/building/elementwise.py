"""The builder's elementwise ops and conversions."""

from collections.abc import Callable
from typing import Any

from tenon.building.emitter import Dtype, Emitter, Operand, device_attribute, tensor_type
from tenon.building.value import Value


def _unary(name: str) -> Callable[[Any, Operand], Value]:
    def op(self: Emitter, x: Operand) -> Value:
        return self._op(name, self._operand(x))

    return op


def _binary(name: str) -> Callable[[Any, Operand, Operand], Value]:
    def op(self: Emitter, lhs: Operand, rhs: Operand) -> Value:
        return self._op(name, self._operand(lhs), self._operand(rhs))

    return op


class Elementwise(Emitter):
    abs, neg, sign, real, imag = map(_unary, ("abs", "neg", "sign", "real", "imag"))
    floor, ceil, trunc, round = map(_unary, ("floor", "ceil", "trunc", "round"))
    reciprocal, sqrt, rsqrt = map(_unary, ("reciprocal", "sqrt", "rsqrt"))
    exp, exp2, expm1, sigmoid, erf = map(_unary, ("exp", "exp2", "expm1", "sigmoid", "erf"))
    log, log2, log10, log1p = map(_unary, ("log", "log2", "log10", "log1p"))
    sin, cos, tan, asin, acos, atan = map(_unary, ("sin", "cos", "tan", "asin", "acos", "atan"))
    sinh, cosh, tanh = map(_unary, ("sinh", "cosh", "tanh"))
    isnan, isinf, item = map(_unary, ("isnan", "isinf", "item"))
    logical_not, bitwise_not = map(_unary, ("logical_not", "bitwise_not"))

    mul, div, floor_div, trunc_div = map(_binary, ("mul", "div", "floor_div", "trunc_div"))
    remainder, fmod, pow, atan2 = map(_binary, ("remainder", "fmod", "pow", "atan2"))
    maximum, minimum, copysign = map(_binary, ("maximum", "minimum", "copysign"))
    eq, ne, lt, le, gt, ge = map(_binary, ("eq", "ne", "lt", "le", "gt", "ge"))
    logical_and, logical_or, logical_xor = map(
        _binary, ("logical_and", "logical_or", "logical_xor")
    )
    bitwise_and, bitwise_or, bitwise_xor = map(
        _binary, ("bitwise_and", "bitwise_or", "bitwise_xor")
    )
    shift_left, shift_right, philox = map(_binary, ("shift_left", "shift_right", "philox"))
    complex, inplace, type_as = map(_binary, ("complex", "inplace", "type_as"))
    reshape_as, view_as, expand_as = map(_binary, ("reshape_as", "view_as", "expand_as"))

    def add(self, lhs: Operand, rhs: Operand, alpha: Operand | None = None) -> Value:
        return self._op("add", self._operand(lhs), self._operand(rhs), alpha)

    def sub(self, lhs: Operand, rhs: Operand, alpha: Operand | None = None) -> Value:
        return self._op("sub", self._operand(lhs), self._operand(rhs), alpha)

    def addcmul(
        self, x: Operand, lhs: Operand, rhs: Operand, value: Operand | None = None
    ) -> Value:
        return self._op("addcmul", *map(self._tensor, (x, lhs, rhs)), value)

    def addcdiv(
        self, x: Operand, lhs: Operand, rhs: Operand, value: Operand | None = None
    ) -> Value:
        return self._op("addcdiv", *map(self._tensor, (x, lhs, rhs)), value)

    def where(self, condition: Operand, lhs: Operand, rhs: Operand) -> Value:
        return self._op("where", *map(self._operand, (condition, lhs, rhs)))

    def clamp(self, x: Operand, min: Operand | None = None, max: Operand | None = None) -> Value:
        return self._op("clamp", self._tensor(x), min, max, segmented=True)

    def gelu(self, x: Operand, tanh: bool = False) -> Value:
        return self._op("gelu", self._tensor(x), tanh=bool(tanh))

    def cast(self, x: Operand, dtype: Dtype) -> Value:
        """A number becomes a 0-d tensor."""
        x = self._operand(x)
        return self._op("cast", x, type=tensor_type(x.shape, dtype))

    def bitcast(self, x: Operand, dtype: Dtype) -> Value:
        x = self._tensor(x)
        return self._op("bitcast", x, type=tensor_type(x.shape, dtype))

    def to_device(self, x: Operand, device: object, index: Operand | None = None) -> Value:
        """`device` is a name, or a tensor that is there. `index` completes a name at run time."""
        like = self._tensor(device) if isinstance(device, Value) else None
        stated = device_attribute(device) if like is None else None
        return self._op("to_device", self._tensor(x), like, index, segmented=True, device=stated)
