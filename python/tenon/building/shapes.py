"""The builder's ops that make tensors, or move their elements."""

import builtins
import math
from collections.abc import Sequence
from typing import Any

from tenon import syntax
from tenon.building.emitter import (
    Dtype,
    Emitter,
    Operand,
    Size,
    device_attribute,
    fail,
    tensor_type,
)
from tenon.building.value import Value

#: What a Python number gives where it alone decides.
DEFAULT_DTYPES = {"float64": "float32", "complex128": "complex64"}


class Shapes(Emitter):
    def size(self, x: Operand, dim: int) -> Size:
        """An int if it is static."""
        x = self._tensor(x)
        if (known := x.shape[self._dim(x, dim)]) is not None:
            return known
        return self._emit(
            "tensor.dim", [x._native, self._index(self._dim(x, dim))._native], ["index"]
        )

    def sizes(self, x: Operand) -> list[Size]:
        x = self._tensor(x)
        return [self.size(x, dim) for dim in range(x.ndim)]

    def full(
        self, shape: Sequence[Size], value: Operand, dtype: Dtype = None, device: object = None
    ) -> Value:
        value = self._operand(value)
        type = tensor_type(shape, dtype or DEFAULT_DTYPES.get(value.dtype, value.dtype))
        dynamic, known = self._mixed(shape)
        return self._op(
            "full", value, dynamic, static_sizes=known, type=type, device=device_attribute(device)
        )

    def full_like(
        self, x: Operand, value: Operand, dtype: Dtype = None, device: object = None
    ) -> Value:
        x = self._tensor(x)
        type = tensor_type(x.shape, dtype or x.dtype)
        return self._op(
            "full_like", x, self._operand(value), type=type, device=device_attribute(device)
        )

    def iota(self, shape: Sequence[Size], device: object = None) -> Value:
        dynamic, known = self._mixed(shape)
        type = tensor_type(shape, "int64")
        return self._op(
            "iota", dynamic, static_sizes=known, type=type, device=device_attribute(device)
        )

    def reshape(self, x: Operand, shape: Sequence[Size]) -> Value:
        """One size may be -1, for what is left."""
        x, sizes = self._tensor(x), list(shape)
        free = [dim for dim, size in enumerate(sizes) if isinstance(size, int) and size == -1]
        if len(free) == 1:
            others: Any = math.prod(size for dim, size in enumerate(sizes) if dim != free[0])
            if isinstance(others, int) and others <= 0:
                fail(f"the other sizes in {sizes} do not tell what -1 stands for")
            sizes[free[0]] = math.prod(self.sizes(x)) // others
        dynamic, known = self._mixed(sizes)
        return self._op("reshape", x, dynamic, static_sizes=known)

    def expand(self, x: Operand, shape: Sequence[Size]) -> Value:
        dynamic, known = self._mixed(shape)
        return self._op("expand", self._tensor(x), dynamic, static_sizes=known)

    def permute(self, x: Operand, dims: Sequence[int]) -> Value:
        return self._op("permute", x, dims=[self._dim(x, dim) for dim in dims])

    def flip(self, x: Operand, dims: Sequence[int]) -> Value:
        return self._op("flip", x, dims=[self._dim(x, dim) for dim in dims])

    def _slicing(
        self, name: str, tensors: list[Operand], dim: int, start: Size, end: Size | None, step: int
    ) -> Value:
        dynamic, known = self._mixed([start, syntax.END if end is None else end])
        dim = self._dim(tensors[0], dim)
        return self._op(
            name, *map(self._tensor, tensors), dynamic, dim=dim, static_bounds=known, step=int(step)
        )

    def slice(
        self, x: Operand, dim: int, start: Size = 0, end: Size | None = None, step: int = 1
    ) -> Value:
        return self._slicing("slice", [x], dim, start, end, step)

    def slice_scatter(
        self,
        x: Operand,
        source: Operand,
        dim: int,
        start: Size = 0,
        end: Size | None = None,
        step: int = 1,
    ) -> Value:
        return self._slicing("slice_scatter", [x, source], dim, start, end, step)

    def concat(self, tensors: Sequence[Operand], dim: int = 0) -> Value:
        if not (inputs := list(map(self._tensor, tensors))):
            fail("concat needs a tensor")
        return self._op("concat", inputs, dim=self._dim(inputs[0], dim))

    def pad(
        self, x: Operand, low: Sequence[Size], high: Sequence[Size], value: Operand = 0
    ) -> Value:
        (before, static_low), (after, static_high) = self._mixed(low), self._mixed(high)
        operands = self._tensor(x), self._operand(value), before, after
        return self._op(
            "pad", *operands, segmented=True, static_low=static_low, static_high=static_high
        )

    def as_strided(
        self, x: Operand, shape: Sequence[Size], strides: Sequence[Size], offset: Size = 0
    ) -> Value:
        dynamic, known = zip(*map(self._mixed, (shape, strides, [offset])), strict=True)
        lists = dict(zip(("static_sizes", "static_strides", "static_offset"), known, strict=True))
        return self._op("as_strided", self._tensor(x), *dynamic, segmented=True, **lists)

    def gather(self, x: Operand, dim: int, index: Operand) -> Value:
        return self._op("gather", x, self._tensor(index), dim=self._dim(x, dim))

    def index_select(self, x: Operand, dim: int, index: Operand) -> Value:
        return self._op("index_select", x, self._tensor(index), dim=self._dim(x, dim))

    def scatter(
        self, x: Operand, dim: int, index: Operand, source: Operand, reduce: str | None = None
    ) -> Value:
        if reduce not in (None, "sum", "prod", "amax", "amin"):
            fail(f"scatter reduces by 'sum', 'prod', 'amax' or 'amin', not {reduce!r}")
        other = None if reduce in (None, "sum") else f'"{reduce}"'
        operands = map(self._tensor, (x, index, source))
        return self._op(
            "scatter", *operands, dim=self._dim(x, dim), accumulate=reduce == "sum", reduce=other
        )

    def _addressed(self, indices: Sequence[Operand | None]) -> tuple[list[Value], list[int]]:
        given = {dim: self._tensor(index) for dim, index in enumerate(indices) if index is not None}
        return list(given.values()), list(given)

    def index(self, x: Operand, indices: Sequence[Operand | None]) -> Value:
        """None leaves a dimension whole."""
        tensors, dims = self._addressed(indices)
        return self._op("index", self._tensor(x), tensors, dims=dims)

    def index_put(
        self,
        x: Operand,
        indices: Sequence[Operand | None],
        source: Operand,
        accumulate: bool = False,
    ) -> Value:
        tensors, dims = self._addressed(indices)
        operands = self._tensor(x), self._tensor(source), tensors
        return self._op("index_put", *operands, dims=dims, accumulate=bool(accumulate))

    def _subscript(self, x: Value, key: tuple[Any, ...]) -> Value:
        """NumPy's indexing, less masks and negative steps."""
        spare = x.ndim - sum(part is not None and part is not ... for part in key)
        if spare < 0 or sum(part is ... for part in key) > 1:
            fail(f"a tensor of rank {x.ndim} has no such subscript")
        indices: list[Operand | None] = []
        for part in key:
            dim = len(indices)
            if part is ...:
                indices += [None] * spare
                continue
            if part is None:
                x = self.reshape(x, [*(sizes := self.sizes(x))[:dim], 1, *sizes[dim:]])
            elif isinstance(part, builtins.slice):
                start = 0 if part.start is None else part.start
                x = self.slice(x, dim, start, part.stop, 1 if part.step is None else part.step)
            elif (
                isinstance(part, int)
                and (size := x.shape[dim]) is not None
                and not -size <= part < size
            ):
                fail(f"index {part} is out of range for a size of {size}")
            elif not (part := self._operand(part)).is_tensor:
                part = self._op("cast", self._index(part), type="tensor<i64>")
            indices.append(part if isinstance(part, Value) else None)
        return self.index(x, indices) if any(index is not None for index in indices) else x
