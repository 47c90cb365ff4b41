"""Branches and loops on `Tensor`s, whose sizes may differ from one path to another."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from tenon.building import Value
from tenon.building.emitter import fail
from tenon.errors import UnsupportedError
from tenon.onnx.functions import concat, equal, full
from tenon.onnx.program import Program
from tenon.onnx.sizes import Size, is_static
from tenon.onnx.tensor import Shape, Tensor, constant, spell_type

Tensors = list[Tensor]
#: From the number of the iteration, the condition and the carried tensors: the next condition,
#: the next carried tensors, and those to stack.
Step = Callable[[Size, Tensor, Tensors], tuple[Tensor, Tensors, Tensors]]

#: A body is imported once to learn its types and once more to keep it, so nesting multiplies work.
MAX_OPEN_LOOPS = 8


class _Type(NamedTuple):
    dtype: str
    #: None for a size that differs between paths.
    shape: Shape

    def spell(self) -> str:
        return spell_type(self.shape, self.dtype)

    def wrap(self, p: Program, value: Value) -> Tensor:
        sizes = [
            p.size(value, dim) if size is None else size for dim, size in enumerate(self.shape)
        ]
        shape = [p.new_size(size) if isinstance(size, Value) else size for size in sizes]
        return Tensor(p, value, self.dtype, shape)

    def fit(self, x: Tensor) -> Value:
        return x.program._fit(x.value, self.spell())


def _get_type(x: Any) -> _Type:
    if not isinstance(x, Tensor):
        raise UnsupportedError("a sequence or an optional that a branch or a loop decides")
    return _Type(x.dtype, x.shape)


def _join(one: _Type, other: _Type) -> _Type:
    if one.dtype != other.dtype:
        fail(f"one path gives {one.dtype}, where another gives {other.dtype}")
    if len(one.shape) != len(other.shape):
        raise UnsupportedError("a tensor whose rank a branch or a loop decides")
    pairs = zip(one.shape, other.shape, strict=True)
    return _Type(one.dtype, tuple(size if size == another else None for size, another in pairs))


def _listed(results: Any) -> list[Value]:
    return list(results) if isinstance(results, tuple) else [results]


def _wrap(p: Program, types: Sequence[_Type], values: Sequence[Value]) -> Tensors:
    return [type.wrap(p, value) for type, value in zip(types, values, strict=True)]


def _fit(types: Sequence[_Type], tensors: Tensors) -> list[Value]:
    return [type.fit(x) for type, x in zip(types, tensors, strict=True)]


def branch(holds: Tensor, then: Callable[[], Tensors], otherwise: Callable[[], Tensors]) -> Tensors:
    p, types = holds.program, []
    if (known := holds.reshape([]).number) is not None:
        return then() if known else otherwise()

    def run(body: Callable[[], Tensors]) -> list[Value]:
        with p.own_facts():
            types.append(list(map(_get_type, results := body())))
            if len(types) == 2:
                types.append([_join(*pair) for pair in zip(*types, strict=True)])
            return [x.value for x in results]

    values = p.cond(holds.reshape([]).value, lambda: run(then), lambda: run(otherwise))
    return _wrap(p, types[2], _listed(values))


def apply_if(holds: Tensor, change: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    return branch(holds, lambda: [change(x)], lambda: [x])[0]


def switch(p: Program, dim: Size, rank: int, along: Callable[[int], Tensor]) -> Tensor:
    """Calls `along` with a dimension that the data may decide."""
    if is_static(dim) or rank == 1:
        return along(dim if is_static(dim) else 0)
    is_last = equal(constant(p, dim), rank - 1)
    return branch(is_last, lambda: [along(rank - 1)], lambda: [switch(p, dim, rank - 1, along)])[0]


class _Loop:
    """Drafts the body until the types of the carried tensors settle."""

    def __init__(self, p: Program, step: Step, going: Tensor, initial: Tensors) -> None:
        self._p, self._step, self._going, self._initial = p, step, going, initial
        self._types, outer = list(map(_get_type, initial)), set(p.leaves)
        #: Whether the condition is always true.
        self.never_breaks = going.number is True
        while True:
            types = ["index", "tensor<i1>", *(type.spell() for type in self._types)]
            with p.draft(types) as (counter, condition, *values), self._open(counter) as number:
                given = going if self.never_breaks else going.like(condition)
                goes_on, carried, outputs = step(number, given, _wrap(p, self._types, values))
            joined = [_join(a, _get_type(b)) for a, b in zip(self._types, carried, strict=True)]
            found = joined, self.never_breaks and goes_on.number is True
            if found == (self._types, self.never_breaks):
                break
            self._types, self.never_breaks = found
        self._outputs = [
            _Type(dtype, [size if p.find_leaves(size) <= outer else None for size in shape])
            for dtype, shape in map(_get_type, outputs)
        ]
        #: Whether the sizes of what it stacks are known before it starts.
        self.is_regular = all(size is not None for x in self._outputs for size in x.shape)

    @contextlib.contextmanager
    def _open(self, counter: Value) -> Iterator[Size]:
        """Each iteration has its own random numbers."""
        p, key = self._p, self._p.key
        if key is not None:
            p.key = p.philox(key, -1 - counter)
        try:
            with p.own_facts():
                yield p.new_size(counter)
        finally:
            p.key = key

    def run_counted(self, count: Size) -> Tensors:
        """Fills its stacks in place."""
        p, kept = self._p, len(self._types)
        stacks = [_Type(dtype, [count, *shape]) for dtype, shape in self._outputs]

        def body(counter: Value, *values: Value) -> list[Value]:
            with self._open(counter) as number:
                given = _wrap(p, self._types, values[:kept])
                _, carried, outputs = self._step(number, self._going, given)
                return _fit(self._types, carried) + [
                    p.slice_scatter(whole, x.unsqueeze(0).value, 0, counter, counter + 1)
                    for whole, x in zip(values[kept:], outputs, strict=True)
                ]

        empty = [full(p, shape, 0, dtype).value for dtype, shape in stacks]
        results = p.for_loop(0, p.get_index(count), body, *_fit(self._types, self._initial), *empty)
        return _wrap(p, self._types + stacks, _listed(results))

    def run_open(self, limit: Size | None) -> Tensors:
        """Appends to its stacks."""
        p, kept = self._p, len(self._types)
        stacks = [_Type(dtype, [None, *shape]) for dtype, shape in self._outputs]

        def test(counter: Value, condition: Value, *_: Value) -> Value:
            return condition if limit is None else condition & (counter < p.get_index(limit))

        def append(whole: Tensor, x: Tensor) -> Tensor:
            if self.is_regular:
                return concat([whole, x], 0)
            is_first = equal(constant(p, whole.shape[0]), 0)
            return branch(is_first, lambda: [x], lambda: [concat([whole, x], 0)])[0]

        def body(counter: Value, condition: Value, *values: Value) -> list[Value]:
            with self._open(counter) as number:
                given = _wrap(p, self._types + stacks, values)
                goes_on, carried, outputs = self._step(
                    number, self._going.like(condition), given[:kept]
                )
                carried += map(append, given[kept:], [x.unsqueeze(0) for x in outputs])
                return [
                    counter + 1,
                    goes_on.reshape([]).value,
                    *_fit(self._types + stacks, carried),
                ]

        empty = [full(p, [size or 0 for size in shape], 0, dtype) for dtype, shape in stacks]
        initial = _fit(self._types + stacks, self._initial + empty)
        results = p.while_loop(test, body, 0, self._going.value, *initial)
        return _wrap(p, self._types + stacks, results[2:])


def loop(
    p: Program, limit: Size | None, step: Step, initial: Tensors, going: Tensor | None = None
) -> Tensors:
    """The last carried tensors, and then the stacks."""
    if p.open_loops == MAX_OPEN_LOOPS:
        raise UnsupportedError(f"loops that nest more than {MAX_OPEN_LOOPS} deep")
    p.open_loops += 1
    try:
        made = _Loop(p, step, (going or constant(p, True, "bool")).reshape([]), initial)
        if limit is not None and made.never_breaks and made.is_regular:
            return made.run_counted(p.greater(limit, 0))
        return made.run_open(limit)
    finally:
        p.open_loops -= 1
