"""A value of a program that is being built, and Python's operators on it."""

import functools
from collections.abc import Callable
from typing import Any

from tenon import _native, syntax

_DTYPES = {type: name for name, type in syntax.ELEMENT_TYPES.items()} | {"index": "int64"}


def _operator(name: str, reflected: bool = False) -> Callable[..., "Value"]:
    def apply(*operands: Any) -> "Value":
        result: Value = operands[0].builder._operator(
            name, operands[::-1] if reflected else operands
        )
        return result

    return apply


def _pair(name: str) -> tuple[Callable[..., "Value"], ...]:
    return _operator(name), _operator(name, reflected=True)


class Value:
    """A tensor, a number or a size. Each op of the builder is also a method: `x.sum(1)`."""

    def __init__(self, builder: Any, native: _native.Value, block: _native.Block) -> None:
        self.builder, self._native, self._block = builder, native, block
        #: In MLIR's syntax.
        self.type = native.type
        shape, element = native.describe()
        self.is_tensor = shape is not None
        #: None stands for a dynamic size.
        self.shape, self.dtype = shape or (), _DTYPES.get(element, element)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __repr__(self) -> str:
        return f"<tenon.Value {self.type}>"

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_") or not hasattr(self.builder, name):
            raise AttributeError(f"a tenon.Value has no attribute {name!r}")
        return functools.partial(getattr(self.builder, name), self)

    def __bool__(self) -> bool:
        raise TypeError("a value is not known until the program runs; use Builder.cond")

    def __getitem__(self, key: Any) -> "Value":
        result: Value = self.builder._subscript(self, key if isinstance(key, tuple) else (key,))
        return result

    __iter__ = None
    __hash__ = object.__hash__
    #: Makes NumPy leave `array + value` to this class.
    __array_ufunc__ = None

    __add__, __radd__ = _pair("add")
    __sub__, __rsub__ = _pair("sub")
    __mul__, __rmul__ = _pair("mul")
    __truediv__, __rtruediv__ = _pair("div")
    __floordiv__, __rfloordiv__ = _pair("floor_div")
    __mod__, __rmod__ = _pair("remainder")
    __pow__, __rpow__ = _pair("pow")
    __matmul__, __rmatmul__ = _pair("matmul")
    __and__, __rand__ = _pair("bitwise_and")
    __or__, __ror__ = _pair("bitwise_or")
    __xor__, __rxor__ = _pair("bitwise_xor")
    __lshift__, __rlshift__ = _pair("shift_left")
    __rshift__, __rrshift__ = _pair("shift_right")
    __lt__, __le__, __gt__, __ge__ = map(_operator, ("lt", "le", "gt", "ge"))
    __eq__, __ne__ = map(_operator, ("eq", "ne"))  # type: ignore[assignment]
    __neg__, __abs__, __invert__ = map(_operator, ("neg", "abs", "bitwise_not"))
