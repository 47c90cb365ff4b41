"""ONNX's element types, by NumPy's names, and the dtypes of the dialect that hold them."""

from typing import Any

import ml_dtypes
import numpy
import onnx

from tenon import syntax
from tenon.errors import UnsupportedError

Array = numpy.ndarray[Any, Any]

#: The dialect has their bits, in the signed integer of the same width.
WIDE_UNSIGNED = {"uint16": "int16", "uint32": "int32", "uint64": "int64"}
#: The dialect has their values, in a byte each.
NARROW = {"int2": "int8", "int4": "int8", "uint2": "uint8", "uint4": "uint8"}
_HOLDERS = WIDE_UNSIGNED | NARROW


def from_onnx(number: int) -> str:
    dtype = onnx.helper.tensor_dtype_to_np_dtype(number).name
    if get_holder(dtype) not in syntax.ELEMENT_TYPES:
        raise UnsupportedError(f"the dtype {onnx.TensorProto.DataType.Name(number)}")
    return dtype


def to_onnx(dtype: str) -> int:
    return onnx.helper.np_dtype_to_tensor_dtype(numpy.dtype(dtype))


def get_holder(dtype: str) -> str:
    return _HOLDERS.get(dtype, dtype)


def is_float(dtype: str) -> bool:
    return "float" in dtype


def widen(dtype: str) -> str:
    """The dtype that a 16-bit float computes in."""
    return "float32" if dtype in ("float16", "bfloat16") else dtype


def get_range(dtype: str) -> tuple[float, float]:
    if is_float(dtype):
        return -numpy.inf, numpy.inf
    if dtype == "bool":
        return False, True
    limits = ml_dtypes.iinfo(dtype)
    return limits.min, limits.max
