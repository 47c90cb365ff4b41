"""A tensor of the model: a value of the program, with sizes that the importer can compare.

A small tensor whose elements are known, as numbers or as dynamic sizes, is computed at once and
adds no op. That is how an exporter's shape arithmetic folds into sizes.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy

from tenon.building import Value
from tenon.building.emitter import fail, tensor_type
from tenon.errors import UnsupportedError
from tenon.onnx import unsigned
from tenon.onnx.dtypes import WIDE_UNSIGNED, Array, get_holder, is_float
from tenon.onnx.folding import MAX_FOLDED, fold, pack
from tenon.onnx.program import Program
from tenon.onnx.sizes import Size, is_static, tidy

Shape = Sequence[Size]

_PREDICATES = ("eq", "lt", "le", "gt", "ge", "isnan", "isinf")


def is_small(shape: Shape) -> bool:
    return is_static(*shape) and math.prod(shape) <= MAX_FOLDED


def spell_type(shape: Shape, dtype: str) -> str:
    return tensor_type([n if isinstance(n, int) else None for n in shape], get_holder(dtype))


def _operator(name: str, reflected: bool = False) -> Callable[..., "Tensor"]:
    return lambda *operands: apply(name, *(operands[::-1] if reflected else operands))


class Tensor:
    """In operators, a number or a size takes the dtype of the tensor. `==` is identity."""

    def __init__(
        self, program: Program, content: Value | Array, dtype: str, shape: Shape, name: str = ""
    ) -> None:
        self.program, self.dtype, self.shape = program, dtype, tuple(map(tidy, shape))
        #: The elements, if they are known. `name` is a weight's.
        self.data, self._name = None if isinstance(content, Value) else content, name
        self._value = content if isinstance(content, Value) else None
        self._sizes: tuple[Value, list[Size]] | None = None
        #: The op that made it, and its operands, for `recognition`.
        self.origin: tuple[Any, ...] = ("",)
        for size in self.shape:
            program.note_size(size)
        if self._value is not None and self._value.type != spell_type(self.shape, dtype):
            self._value = program.reshape(self._value, program.get_sizes(self.shape))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def count(self) -> Size:
        return tidy(math.prod(self.shape))

    @property
    def known(self) -> Array | None:
        """The elements of a small tensor, which may be dynamic sizes."""
        return self.data if self.data is not None and self.data.size <= MAX_FOLDED else None

    @property
    def number(self) -> Any:
        """The one number that all the elements are known to be, or None."""
        data = self.data
        if data is None or data.dtype == object or not data.size or (data != data.flat[0]).any():
            return None
        return data.flat[0].item()

    @property
    def value(self) -> Value:
        b = self.program
        if self._value is not None and (self.data is None or b.is_visible(self._value)):
            return self._value
        assert self.data is not None
        if self.data.dtype == object:
            parts = [b.full([1], b.get_index(size), self.dtype) for size in self.data.flat]
            self._value = b.reshape(b.concat(parts), self.shape)
        else:
            name = None if self.known is not None else self._name or "constant"
            self._value = b.constant(
                self.data.astype(get_holder(self.dtype), copy=False), name=name
            )
        return self._value

    def like(self, content: Value | Array, shape: Shape | None = None, dtype: str = "") -> "Tensor":
        dtype = dtype or self.dtype
        if isinstance(content, Value):
            return Tensor(self.program, content, dtype, self.shape if shape is None else shape)
        return constant(self.program, content, dtype)

    def restate(self, value: Value, shape: Shape) -> "Tensor":
        """For an op that works out its own sizes: tells fusion that they are those of `shape`."""
        b = self.program
        for size, own in zip(shape, b.sizes(value), strict=True):
            if isinstance(own, Value) and not is_static(size):
                b.require_equal(size, b.new_size(own), "a result has an unexpected size")
        return self.like(value, shape)

    def dim(self, axis: Size) -> int:
        """An axis that may count from the end."""
        if not -self.ndim <= axis < self.ndim:
            fail(f"a tensor of rank {self.ndim} has no axis {axis}")
        return int(axis) % self.ndim

    def resized(self, dim: int, *sizes: Size) -> list[Size]:
        """The shape, with `sizes` in the place of one dimension."""
        return [*self.shape[: self.dim(dim)], *sizes, *self.shape[self.dim(dim) + 1 :]]

    def to_sizes(self) -> list[Size]:
        """The elements as integers. They are new symbols if the data decides them."""
        if self.data is not None:
            return list(map(tidy, self.data.flat))
        if not is_small(self.shape):
            raise UnsupportedError("a list of sizes or axes whose length is dynamic")
        b = self.program
        if not (self._sizes and b.is_visible(self._sizes[0])):
            flat = self.cast("int64").reshape([self.count]).value
            parts = (b.reshape(b.slice(flat, 0, n, n + 1), []) for n in range(self.count))
            self._sizes = b.get_index(0), [b.new_size(part, is_signed=True) for part in parts]
        return list(self._sizes[1])

    def to_size(self) -> Size:
        return self.reshape([]).to_sizes()[0]

    def cast(self, dtype: str) -> "Tensor":
        if dtype == self.dtype:
            return self
        known = self.known
        if known is not None and (known.dtype != object or dtype in ("int32", "int64")):
            with numpy.errstate(all="ignore"):
                return self.like(known, dtype=dtype)
        return self.like(unsigned.cast(self.program, self.value, self.dtype, dtype), dtype=dtype)

    def reshape(self, shape: Shape) -> "Tensor":
        if (shape := tuple(map(tidy, shape))) == self.shape:
            return self
        if self.known is not None and is_static(*shape) and math.prod(shape) == self.count:
            return self.like(self.known.reshape(shape))
        return self.like(self.program.reshape(self.value, self.program.get_sizes(shape)), shape)

    def unsqueeze(self, dim: int) -> "Tensor":
        dim %= self.ndim + 1
        return self.reshape([*self.shape[:dim], 1, *self.shape[dim:]])

    def along(self, dim: int, rank: int) -> "Tensor":
        """The elements as a vector that broadcasts along `dim` of a tensor of that rank."""
        return self.reshape([self.count, *[1] * (rank - 1 - dim % rank)] * (self.count != 1))

    def permute(self, dims: Sequence[int]) -> "Tensor":
        if list(dims) == list(range(self.ndim)):
            return self
        if self.known is not None:
            return self.like(self.known.transpose(dims))
        return self.like(self.program.permute(self.value, dims), [self.shape[d] for d in dims])

    def move(self, source: int, target: int) -> "Tensor":
        dims = [dim for dim in range(self.ndim) if dim != self.dim(source)]
        dims.insert(self.dim(target), self.dim(source))
        return self.permute(dims)

    def stretch(self, shape: Shape) -> "Tensor":
        """Repeats each dynamic size that turns out to be 1, as a broadcast to `shape` would."""
        b, targets = self.program, list(map(tidy, shape[len(shape) - self.ndim :]))
        sizes, steps = list(self.shape), [1] * self.ndim
        for dim, (size, target) in enumerate(zip(self.shape, targets, strict=True)):
            if b.may_stretch(size, target):
                b.require_equal(target, b.if_equal(size, 1, target, size), "sizes do not broadcast")
                sizes[dim], steps[dim] = target, b.if_equal(size, 1, 0, 1)
        if tuple(sizes) == self.shape:
            return self
        strides = [step * math.prod(self.shape[dim + 1 :]) for dim, step in enumerate(steps)]
        return self.like(b.as_strided(self.value, b.get_sizes(sizes), b.get_sizes(strides)), sizes)

    def expand(self, shape: Shape) -> "Tensor":
        if (shape := tuple(map(tidy, shape))) == self.shape:
            return self
        if self.known is not None and is_small(shape):
            return self.like(numpy.broadcast_to(self.known, shape))
        b = self.program
        return self.like(b.expand(self.stretch(shape).value, b.get_sizes(shape)), shape)

    def narrow(self, dim: int, start: Size, count: Size, step: int = 1) -> "Tensor":
        """`count` elements, which must all be inside."""
        b, dim, start, count = self.program, self.dim(dim), tidy(start), tidy(count)
        if start == 0 and count == self.shape[dim]:
            return self
        end = tidy(start + count * step)
        if self.known is not None and is_static(start, count):
            return self.like(self.known[(*[slice(None)] * dim, slice(start, end, step))])
        first, last = b.get_sizes([start, end])
        return self.restate(b.slice(self.value, dim, first, last, step), self.resized(dim, count))

    def at(self, dim: int, place: Size) -> "Tensor":
        return self.narrow(dim, place, 1).reshape(self.resized(dim))

    def flip(self, dim: int) -> "Tensor":
        if self.known is not None:
            return self.like(numpy.flip(self.known, dim))
        return self.like(self.program.flip(self.value, [dim]))

    def take(self, dim: int, places: "Tensor") -> "Tensor":
        """The dimensions of `places` replace `dim`. A negative place counts from the end."""
        dim, shape = self.dim(dim), self.resized(dim, *places.shape)
        if (listed := places.known) is not None and listed.dtype != object and listed.size:
            size, least, most = self.shape[dim], int(listed.min()), int(listed.max())
            if is_static(size) and -size <= least and most < size:
                if self.known is not None and is_small(shape):
                    return self.like(numpy.asarray(self.known.take(listed, dim)))
                if listed.size == 1:
                    return self.narrow(dim, least % size, 1).reshape(shape)
        return self.like(self.program.index(self.value, [*[None] * dim, places.value]), shape)

    def op(
        self, name: str, *operands: "Tensor | None", dtype: str = "", **options: Any
    ) -> "Tensor":
        """A method of the builder whose result has this shape."""
        b, values = self.program, [x and x.value for x in operands]
        value, dtype = getattr(b, name)(self.value, *values, **options), dtype or self.dtype
        if value.dtype != get_holder(dtype):
            value = b.cast(value, get_holder(dtype))
        result = self.like(value, dtype=dtype)
        result.origin = name, self, *options.values()
        return result

    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", reflected=True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", reflected=True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", reflected=True)
    __floordiv__, __mod__, __neg__ = map(_operator, ("floor_div", "remainder", "neg"))
    __lt__, __le__, __gt__, __ge__ = map(_operator, ("lt", "le", "gt", "ge"))
    __and__, __or__, __invert__ = map(_operator, ("logical_and", "logical_or", "logical_not"))


def constant(program: Program, elements: Any, dtype: str = "int64", name: str = "") -> Tensor:
    """From an array, a number, a size, or lists of those."""
    data = pack(elements, "int64" if numpy.asarray(elements).dtype == object else dtype)
    if data.dtype == object and dtype not in ("int32", "int64"):
        return Tensor(program, data, "int64", data.shape).cast(dtype)
    return Tensor(program, pack(data, dtype), dtype, data.shape, name)


def broadcast_shapes(program: Program, *shapes: Shape) -> list[Size]:
    rank = max(map(len, shapes))
    columns = zip(*([*[1] * (rank - len(each)), *map(tidy, each)] for each in shapes), strict=True)
    return [functools.reduce(program.broadcast_sizes, column) for column in columns]


def apply(name: str, *given: Any) -> Tensor:
    """An elementwise op of the dialect on one dtype. Integers are divided with truncation."""
    data = given[name == "where" :]
    b = next(x.program for x in given if isinstance(x, Tensor))
    common = next(x.dtype for x in data if isinstance(x, Tensor))
    operands = [x if isinstance(x, Tensor) else constant(b, x, common) for x in given]
    if any(x.dtype != common for x in operands[name == "where" :]):
        fail(f"operands have the dtypes {' and '.join(x.dtype for x in operands)}")
    dtype = "bool" if name in _PREDICATES else common
    name = "trunc_div" if name == "div" and not is_float(common) else name
    shape = broadcast_shapes(b, *(x.shape for x in operands))

    known = [x.known for x in operands if x.known is not None]
    is_known = len(known) == len(operands) and is_small(shape)
    if is_known and (folded := fold(b, name, known, dtype)) is not None:
        return constant(b, folded, dtype)
    values = [x.stretch(shape).value for x in operands]
    value = unsigned.apply(b, name, values) if common in WIDE_UNSIGNED else None
    result = Tensor(b, getattr(b, name)(*values) if value is None else value, dtype, shape)
    result.origin = name, *operands
    return result
