"""uint16, uint32 and uint64, from ops on the signed integers that hold their bits."""

import numpy

from tenon.building import Builder, Value
from tenon.onnx.dtypes import WIDE_UNSIGNED, get_holder, is_float

_MAX, _MIN = 2**63 - 1, -(2**63)


def flip_sign(x: Value) -> Value:
    """Signed integers that are in the order of the unsigned ones, and the reverse."""
    return x ^ int(numpy.iinfo(x.dtype).min)


def _extend(x: Value) -> Value:
    if x.dtype == "int64":
        return x
    wide: Value = x.cast("int64")
    return wide & (256 ** numpy.dtype(x.dtype).itemsize - 1)


def _halve(x: Value) -> Value:
    return x >> 1 & _MAX


def _divide(b: Builder, x: Value, y: Value) -> Value:
    """Twice the quotient of half the dividend is at most 1 too small."""
    estimate = b.where(y < 0, 0, b.trunc_div(_halve(x), y) << 1)
    return estimate + (flip_sign(x - estimate * y) >= flip_sign(y))


def apply(b: Builder, name: str, operands: list[Value]) -> Value | None:
    """None if the op does to signed bits what it does to unsigned ones."""
    result: Value
    if name in ("lt", "le", "gt", "ge", "minimum", "maximum"):
        result = getattr(b, name)(*map(flip_sign, operands))
        return result if result.dtype == "bool" else flip_sign(result)
    if name == "abs":
        return operands[0]
    if name == "sign":
        return b.cast(operands[0] != 0, operands[0].dtype)
    if name not in ("shift_right", "trunc_div", "remainder", "fmod"):
        return None
    x, y = map(_extend, operands)
    if name == "shift_right":
        result = b.where(y == 0, x, _halve(x) >> (y - 1))
    else:
        result = _divide(b, x, y) if name == "trunc_div" else x - _divide(b, x, y) * y
    return b.cast(result, operands[0].dtype)


def cast(b: Builder, x: Value, source: str, target: str) -> Value:
    """Between any two dtypes."""
    if source in WIDE_UNSIGNED:
        x = _extend(x)
    if source == "uint64" and is_float(target):
        # Half of it fits, and the bit that this drops still decides the rounding.
        real = "float64" if target == "float64" else "float32"
        x = b.where(x < 0, b.cast(_halve(x) | x & 1, real) * 2, b.cast(x, real))
    elif is_float(source) and target == "uint64":
        x = b.where(x < 2.0**63, b.cast(x, "int64"), b.cast(x - 2.0**63, "int64") ^ _MIN)
    elif is_float(source) and target in WIDE_UNSIGNED:
        x = b.cast(x, "int64")
    return b.cast(x, get_holder(target))
