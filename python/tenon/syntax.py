"""Ops and attributes in MLIR's syntax. Only `string` takes text of the user's."""

import struct
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tenon._native import Block, Operation, Value
from tenon.errors import UnsupportedError

DYNAMIC = -(2**63)
#: A slice's bound that is past any size.
END = 2**63 - 1
#: By the names that PyTorch and NumPy give them.
ELEMENT_TYPES = {
    "bool": "i1",
    "uint8": "ui8",
    "int8": "i8",
    "int16": "i16",
    "int32": "i32",
    "int64": "i64",
    "float16": "f16",
    "bfloat16": "bf16",
    "float32": "f32",
    "float64": "f64",
    "complex32": "complex<f16>",
    "complex64": "complex<f32>",
    "complex128": "complex<f64>",
}

#: A file and a line in it, or a name where the source has no lines.
Line = tuple[str, int] | str | None
AttributeValue = bool | int | float | str | Sequence[int] | None


def tensor_type(shape: Iterable[int | None], element: str) -> str:
    """None is a dynamic size."""
    return f"tensor<{''.join('?x' if size is None else f'{size}x' for size in shape)}{element}>"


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


def string(text: str) -> str:
    """Every byte is an escape, so the text cannot end the literal."""
    return '"' + "".join(f"\\{byte:02x}" for byte in text.encode()) + '"'


def dictionaries(entries: Iterable[Iterable[str]]) -> str:
    return "[" + ", ".join("{" + ", ".join(entry) + "}" for entry in entries) + "]"


def append_number(block: Block, number: complex, line: Line) -> Value:
    if isinstance(number, complex):
        parts = f"[{attribute(number.real)}, {attribute(number.imag)}]"
        return block.append(
            "complex.constant", [], ["complex<f64>"], {"value": parts}, line
        ).results[0]
    return block.append("arith.constant", [], None, {"value": attribute(number)}, line).results[0]


def append_op(
    block: Block,
    name: str,
    groups: Sequence[Sequence[Value]],
    attributes: Mapping[str, AttributeValue],
    line: Line,
    type: str | None = None,
    segmented: bool = False,
) -> Operation:
    """A Tenon op, with an inferred type unless one is given. None and False are no attributes."""
    spelled: dict[str, Any] = {
        key: "unit" if value is True else value if isinstance(value, str) else attribute(value)
        for key, value in attributes.items()
        if value is not None and value is not False
    }
    if segmented:
        spelled["operandSegmentSizes"] = array(map(len, groups), "i32")
    operands = [value for group in groups for value in group]
    return block.append(f"tenon.{name}", operands, [type] if type else None, spelled, line)
