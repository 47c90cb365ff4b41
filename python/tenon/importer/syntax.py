"""Types and attributes in MLIR's syntax. No text of the user's comes through here."""

import struct
from collections.abc import Iterable, Sequence

import torch

from tenon.errors import UnsupportedError

Size = int | torch.SymInt

DYNAMIC = -(2**63)
ELEMENT_TYPES = {
    torch.bool: "i1",
    torch.uint8: "ui8",
    torch.int8: "i8",
    torch.int16: "i16",
    torch.int32: "i32",
    torch.int64: "i64",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float32: "f32",
    torch.float64: "f64",
    torch.complex32: "complex<f16>",
    torch.complex64: "complex<f32>",
    torch.complex128: "complex<f64>",
}
MAX_RANK = 16


def static(size: Size) -> int | None:
    if isinstance(size, int):
        return size
    # PyTorch specializes an input's size of 1, but may broadcast a computed one that is symbolic.
    if size.node.hint == 1 and size == 1:
        return 1
    known: int | None = size.node.maybe_as_int()
    return known


def spell(size: Size) -> str:
    return "?" if static(size) is None else str(static(size))


def element_type(dtype: torch.dtype) -> str:
    if dtype not in ELEMENT_TYPES:
        raise UnsupportedError(f"the dtype {dtype}")
    return ELEMENT_TYPES[dtype]


def tensor_type(shape: Sequence[Size], dtype: torch.dtype) -> str:
    if len(shape) > MAX_RANK:
        raise UnsupportedError(f"a rank above {MAX_RANK}")
    return f"tensor<{''.join(f'{spell(size)}x' for size in shape)}{element_type(dtype)}>"


def traced_type(traced: object) -> str:
    """The type of a node's `meta["val"]`."""
    if isinstance(traced, int | torch.SymInt):
        return "index"
    if not isinstance(traced, torch.Tensor):
        raise UnsupportedError(f"a value of type {type(traced).__name__}")
    if traced.layout != torch.strided or traced.is_conj() or traced.is_neg():
        raise UnsupportedError("a sparse tensor, or a lazily conjugated or negated one")
    return tensor_type(traced.shape, traced.dtype)


def device(of: torch.Tensor) -> str:
    return f"#tenon.device<{of.device}>"


def array(values: Iterable[int], element: str = "i64") -> str:
    listed = ", ".join(map(str, values))
    return f"array<{element}: {listed}>" if listed else f"array<{element}>"


def attribute(value: int | float | Sequence[int]) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        if not -(2**63) <= value < 2**63:
            raise UnsupportedError("an int of more than 64 bits")
        return f"{value} : i64"
    if isinstance(value, float):
        return f"0x{struct.pack('>d', value).hex()} : f64"
    return array(value)
