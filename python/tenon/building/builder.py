"""The builder's arguments, constants and results."""

from collections.abc import Sequence
from typing import Any

import numpy

from tenon import syntax
from tenon.building.control_flow import ControlFlow
from tenon.building.elementwise import Elementwise
from tenon.building.emitter import Dtype, Operand, callers_line, device_attribute, fail, tensor_type
from tenon.building.layers import Layers
from tenon.building.random_numbers import RandomNumbers
from tenon.building.shapes import DEFAULT_DTYPES, Shapes
from tenon.building.value import Value
from tenon.module import Module

_NUMBER_TYPES = {bool: "i1", int: "i64", float: "f64", complex: "complex<f64>"}
_SIZE_OPS = {"add": "addi", "sub": "subi", "mul": "muli"}


class Builder(Elementwise, Shapes, Layers, RandomNumbers, ControlFlow):
    """Builds one function. Each op is a method, whose result type the dialect infers.

    A mistake raises `tenon.CompileError` with the line that made it, and adds nothing.
    """

    def __init__(self, name: str = "main") -> None:
        super().__init__(name)
        self._argument_attributes: list[list[str]] = []

    def _argument(self, type: str, attributes: list[str], name: str | None) -> Value:
        if self._block is not self._blocks[0]:
            fail("an argument is declared outside branches and loops")
        if name is not None:
            attributes.append(named := f"tenon.name = {syntax.string(name)}")
            if any(named in earlier for earlier in self._argument_attributes):
                fail(f"two arguments are named {name!r}")
        self._argument_attributes.append(attributes)
        return self._wrap([self._block.add_argument(type)])[0]

    def _declare(self, value: Value, dtype: Dtype, device: object) -> Value:
        """A number with a dtype or a device of its own is a 0-d tensor."""
        if dtype is not None or device is not None:
            value = self.cast(value, dtype or DEFAULT_DTYPES.get(value.dtype, value.dtype))
        return value if device is None else self.to_device(value, device)

    def tensor(
        self,
        shape: Sequence[int | None],
        dtype: Dtype = "float32",
        device: object = None,
        name: str | None = None,
    ) -> Value:
        """The next argument. None is a dynamic size."""
        placed = [f"tenon.device = {device_attribute(device)}"] if device is not None else []
        return self._argument(tensor_type(shape, dtype), placed, name)

    def number(
        self,
        kind: type = float,
        dtype: Dtype = None,
        device: object = None,
        name: str | None = None,
    ) -> Value:
        """The next argument, which is passed as a Python number of that `kind`."""
        if kind not in _NUMBER_TYPES:
            fail(f"a number is a bool, an int, a float or a complex, not {kind!r}")
        tensor_type([], dtype or "bool")
        device_attribute(device)
        return self._declare(self._argument(_NUMBER_TYPES[kind], [], name), dtype, device)

    def constant(
        self, data: Any, dtype: Dtype = None, device: object = None, name: str | None = None
    ) -> Value:
        """A Python number, nested lists of them, or a NumPy array.

        A tensor with a name is a resource, which is stored beside the IR as weights should be.
        """
        if type(data) in _NUMBER_TYPES:
            return self._declare(self._value(data), dtype, device)
        value = self._array(numpy.asarray(data), device, name)
        if dtype is None and isinstance(data, list | tuple):
            dtype = DEFAULT_DTYPES.get(value.dtype)
        return value if dtype is None else self.cast(value, dtype)

    def _operator(self, name: str, operands: Sequence[Any]) -> Value:
        """As in Python, arithmetic on numbers alone gives a number."""
        if name in _SIZE_OPS and all(
            type(x) is int or getattr(x, "type", "") == "index" for x in operands
        ):
            return self._emit(
                f"arith.{_SIZE_OPS[name]}", [self._index(x)._native for x in operands], ["index"]
            )
        values = list(map(self._operand, operands))
        if any(value.is_tensor for value in values):
            result: Value = getattr(self, name)(*values)
            return result
        return self.item(self._op(name, *values, default_dtype="f64"))

    def finish(self, *results: Operand, names: Sequence[str] = ()) -> Module:
        """Ends the function, which returns `results`. `names` has one for each, or none."""
        if names and len(set(names)) != len(results):
            fail(f"{len(results)} results cannot have the names {list(names)}")
        if self._block is not self._blocks[0]:
            fail("a function finishes outside branches and loops")
        values = self._returned(results)
        self._block.append(
            "func.return", [value._native for value in values], [], {}, callers_line()
        )
        inputs, outputs = (
            ", ".join(each.type for each in side) for side in (self._block.arguments, values)
        )
        self._function.set_attribute("function_type", f"({inputs}) -> ({outputs})")
        self._function.set_attribute("arg_attrs", syntax.dictionaries(self._argument_attributes))
        if names:
            named = ([f"tenon.name = {syntax.string(name)}"] for name in names)
            self._function.set_attribute("res_attrs", syntax.dictionaries(named))
        self._blocks.clear()
        return Module(self._module)
