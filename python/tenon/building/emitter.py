"""Appends ops to a function, each verified at once and located at the caller's line."""

import contextlib
import contextvars
import inspect
import operator
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NoReturn

import numpy

from tenon import _native, syntax
from tenon.building.value import Value

#: A value, a Python number, or a NumPy array, which becomes a constant.
Operand = Value | complex | numpy.ndarray[Any, Any] | numpy.generic
Size = int | Value
#: A name such as "float32" or "f32", or a dtype of NumPy's or PyTorch's.
Dtype = Any

_FOLDER = os.path.dirname(__file__) + os.sep
_DEVICE = re.compile(r"[a-z_]+(:\d+)?")
_place = contextvars.ContextVar[syntax.Line]("place", default=None)


def callers_line() -> syntax.Line:
    if place := _place.get():
        return place
    frame = inspect.currentframe()
    while frame and frame.f_code.co_filename.startswith(_FOLDER):
        frame = frame.f_back
    return (frame.f_code.co_filename, frame.f_lineno) if frame else None


def locate(message: str) -> str:
    line = callers_line()
    place = f"{line[0]}:{line[1]}" if isinstance(line, tuple) else line
    return f"{place}: {message}" if place else message


def fail(message: str) -> NoReturn:
    raise _native.CompileError(locate(f"error: {message}"))


def element_type(dtype: Dtype) -> str:
    name = dtype.__name__ if isinstance(dtype, type) else str(dtype).removeprefix("torch.")
    if name not in syntax.ELEMENT_TYPES and name not in syntax.ELEMENT_TYPES.values():
        fail(f"there is no dtype {name!r}; Tenon has {', '.join(syntax.ELEMENT_TYPES)}")
    return syntax.ELEMENT_TYPES.get(name, name)


def tensor_type(shape: Sequence[Size | None], dtype: Dtype) -> str:
    known = [
        None if size is None or isinstance(size, Value) else operator.index(size) for size in shape
    ]
    if any(size is not None and size < 0 for size in known):
        fail(f"the shape {list(shape)} has a negative size; a dynamic one is None")
    return syntax.tensor_type(known, element_type(dtype))


def device_attribute(device: object) -> str | None:
    if device is not None and not _DEVICE.fullmatch(str(device)):
        fail(f"{str(device)!r} is no device, such as 'cpu' or 'cuda:0'")
    return None if device is None else f"#tenon.device<{device}>"


class Emitter:
    def __init__(self, name: str) -> None:
        self._module = _native.Module()
        attributes: dict[str, Any] = {"sym_name": name.encode(), "function_type": "() -> ()"}
        self._function = self._module.body.append(
            "func.func", [], [], attributes, callers_line(), regions=1
        )
        #: The function's block, and those inside it that are open.
        self._blocks = [self._function.add_block(0, [])]

    @staticmethod
    @contextlib.contextmanager
    def located(place: str | tuple[str, int]) -> Iterator[None]:
        """Ops and mistakes inside are at this name, or file and line, and not at the caller's."""
        token = _place.set(place)
        try:
            yield
        finally:
            _place.reset(token)

    @property
    def _block(self) -> _native.Block:
        if not self._blocks:
            fail("this builder has finished")
        return self._blocks[-1]

    def _wrap(self, values: Sequence[_native.Value]) -> list[Value]:
        return [Value(self, value, self._block) for value in values]

    def _emit(
        self,
        name: str,
        operands: Sequence[_native.Value],
        types: Sequence[str],
        attributes: Mapping[str, Any] | None = None,
    ) -> Value:
        """An op with one result, of any dialect."""
        op = self._block.append(name, operands, types, attributes or {}, callers_line())
        op.verify()
        return self._wrap(op.results)[0]

    def _ops(
        self,
        name: str,
        *operands: Operand | list[Operand] | tuple[_native.Value, ...] | None,
        type: str | None = None,
        segmented: bool = False,
        **attributes: syntax.AttributeValue,
    ) -> list[Value]:
        """A list is a variadic operand, and a tuple holds dynamic sizes."""
        groups = [
            group
            if isinstance(group, tuple)
            else [
                self._operand(x)._native
                for x in (group if isinstance(group, list) else [group])
                if x is not None
            ]
            for group in operands
        ]
        op = syntax.append_op(
            self._block, name, groups, attributes, callers_line(), type, segmented
        )
        op.verify()
        return self._wrap(op.results)

    def _op(self, name: str, *operands: Any, **attributes: Any) -> Value:
        return self._ops(name, *operands, **attributes)[0]

    def _array(
        self, array: numpy.ndarray[Any, Any], device: object = None, name: str | None = None
    ) -> Value:
        # MLIR packs bools in bits, so they travel as bytes.
        data = array.astype(numpy.uint8 if array.dtype == bool else array.dtype.newbyteorder("="))
        type = tensor_type(data.shape, data.dtype)
        attributes: dict[str, Any] = {"value": (type, data.tobytes(), *([name] if name else []))}
        if device is not None:
            attributes["device"] = device_attribute(device)
        value = self._emit("tenon.constant", [], [type], attributes)
        return (
            self._op("cast", value, type=tensor_type(data.shape, bool))
            if array.dtype == bool
            else value
        )

    def _value(self, operand: Operand) -> Value:
        if isinstance(operand, numpy.ndarray | numpy.generic):
            return self._array(numpy.asarray(operand))
        if isinstance(operand, int | float | complex):
            return self._wrap([syntax.append_number(self._block, operand, callers_line())])[0]
        if not isinstance(operand, Value):
            fail(
                f"an operand is a value, a number or a NumPy array, not a {type(operand).__name__}"
            )
        if self._block is not operand._block and operand._block not in self._blocks:
            fail("a value is used outside the builder, the branch or the loop that made it")
        return operand

    def _operand(self, operand: Operand) -> Value:
        """A size becomes a Python int."""
        value = self._value(operand)
        return (
            self._emit("arith.index_cast", [value._native], ["i64"])
            if value.type == "index"
            else value
        )

    def _tensor(self, operand: Operand) -> Value:
        if not (value := self._value(operand)).is_tensor:
            fail(f"expected a tensor, not the number {value.type}")
        return value

    def _index(self, size: Size) -> Value:
        if not isinstance(size, Value):
            return self._emit(
                "arith.constant", [], ["index"], {"value": f"{operator.index(size)} : index"}
            )
        if self._value(size).type == "index":
            return size
        if size.ndim or "int" not in size.dtype:
            fail(f"a size is an integer, not a {size.type}")
        number = self._op("item", size) if size.is_tensor else size
        return self._emit("arith.index_cast", [number._native], ["index"])

    def _mixed(self, sizes: Sequence[Size]) -> tuple[tuple[_native.Value, ...], list[int]]:
        """A list of sizes as an op takes it: the dynamic ones, and the attribute."""
        dynamic = tuple(self._index(size)._native for size in sizes if isinstance(size, Value))
        return dynamic, [
            syntax.DYNAMIC if isinstance(n, Value) else operator.index(n) for n in sizes
        ]

    def _dim(self, x: Operand, dim: int) -> int:
        """A dimension that may count from the end."""
        rank = self._tensor(x).ndim
        if not -rank <= operator.index(dim) < rank:
            fail(f"a tensor of rank {rank} has no dimension {dim}")
        return int(dim) % rank
