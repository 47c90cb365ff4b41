"""Elementwise ops on small tensors that are known while importing, such as shapes."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy

from tenon.onnx.dtypes import Array, is_float
from tenon.onnx.sizes import Size, Sizes, is_static, tidy

#: The most elements that the importer computes by itself.
MAX_FOLDED = 256

_IN_NUMPY = """
    abs ceil floor fmod logical_and logical_not logical_or logical_xor maximum minimum remainder
    sqrt where
"""
_IN_PYTHON = "add eq ge gt le lt mul neg sub"
#: These round as the dialect's ops do.
_NUMERIC: dict[str, Callable[..., Any]] = {
    **{name: getattr(numpy, name) for name in _IN_NUMPY.split()},
    **{name: getattr(operator, name) for name in _IN_PYTHON.split()},
    "div": operator.truediv,
    "trunc_div": lambda x, y: (x - numpy.fmod(x, y)) // y,
}


def _negate(holds: bool | None) -> bool | None:
    return None if holds is None else not holds


def _divide(sizes: Sizes, x: Size, y: Size) -> Size:
    is_plain = sizes.is_at_least(x, 0) and sizes.is_at_least(y, 1)
    return sizes.quotient(x, y) if is_plain else None


def _remainder(sizes: Sizes, x: Size, y: Size) -> Size:
    quotient = _divide(sizes, x, y)
    return None if quotient is None else x - y * quotient


#: Each gives None where only the running program can tell.
_SYMBOLIC: dict[str, Callable[..., Any]] = {
    "add": lambda _, x, y: x + y,
    "sub": lambda _, x, y: x - y,
    "mul": lambda _, x, y: x * y,
    "neg": lambda _, x: -x,
    "abs": lambda sizes, x: sizes.greater(x, -x),
    "trunc_div": _divide,
    "remainder": _remainder,
    "minimum": Sizes.lesser,
    "maximum": Sizes.greater,
    "eq": Sizes.is_equal,
    "lt": Sizes.is_less,
    "gt": lambda sizes, x, y: sizes.is_less(y, x),
    "le": lambda sizes, x, y: _negate(sizes.is_less(y, x)),
    "ge": lambda sizes, x, y: _negate(sizes.is_less(x, y)),
    "where": lambda _, holds, x, y: x if holds else y,
}


def pack(elements: Any, dtype: str) -> Array:
    """An array of `dtype`, or of objects if any element is a dynamic size."""
    array = numpy.asarray(elements)
    if array.dtype != object:
        return array.astype(dtype, copy=False)
    tidied = [tidy(each) for each in array.flat]
    return numpy.array(tidied, dtype if is_static(*tidied) else object).reshape(array.shape)


def fold(sizes: Sizes, name: str, operands: Sequence[Array], dtype: str) -> Array | None:
    if any(each.dtype == object for each in operands):
        if name not in _SYMBOLIC:
            return None
        points = numpy.broadcast(*(each.astype(object) for each in operands))
        results = [_SYMBOLIC[name](sizes, *point) for point in points]
        if any(each is None for each in results):
            return None
        return pack(numpy.array(results, object).reshape(points.shape), dtype)
    raises = name in ("trunc_div", "fmod", "remainder") and not is_float(dtype)
    if name not in _NUMERIC or (raises and not operands[1].all()):
        return None
    with numpy.errstate(all="ignore"):
        return pack(_NUMERIC[name](*operands), dtype)
