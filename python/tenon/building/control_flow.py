"""The builder's branches and loops, whose bodies are Python functions that run once."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tenon import _native, syntax
from tenon.building.emitter import Emitter, Operand, Size, callers_line, fail, locate, tensor_type
from tenon.building.value import Value

#: It returns a value or a tuple of them, and the op that it is given to does the same.
Body = Callable[..., Any]


def _natives(values: Sequence[Value]) -> list[_native.Value]:
    return [value._native for value in values]


def _types(values: Sequence[Value]) -> list[str]:
    return [value.type for value in values]


def _unpack(values: list[Value]) -> Any:
    return values[0] if len(values) == 1 else tuple(values)


def _common_type(one: Value, other: Value) -> str:
    if not (one.is_tensor and other.is_tensor and one.ndim == other.ndim):
        return one.type
    pairs = zip(one.shape, other.shape, strict=True)
    return tensor_type([size if size == another else None for size, another in pairs], one.dtype)


class ControlFlow(Emitter):
    @contextlib.contextmanager
    def _inside(self, block: _native.Block) -> Iterator[list[Value]]:
        self._blocks.append(block)
        try:
            yield self._wrap(block.arguments)
        finally:
            self._blocks.pop()

    @contextlib.contextmanager
    def _open(
        self, name: str, operands: Sequence[Value], types: Sequence[str], regions: int
    ) -> Iterator[_native.Operation]:
        """A mistake in its regions leaves no trace of the op."""
        op = self._block.append(name, _natives(operands), types, {}, callers_line(), regions)
        try:
            yield op
        except BaseException:
            op.erase()
            raise

    def _returned(self, results: Any) -> list[Value]:
        return [
            self._operand(each)
            for each in (results if isinstance(results, tuple | list) else [results])
        ]

    def _fit(self, value: Value, type: str) -> Value:
        """Only a dynamic size may differ."""
        if value.type == type:
            return value
        shape, element = self._block.describe(type)
        is_alike = shape is not None and value.is_tensor and len(shape) == value.ndim
        if is_alike and element == value._native.describe()[1]:
            return self._op("cast", value, type=type)
        fail(f"one path gives a {value.type}, where another gives a {type}")

    def _yield(self, values: Sequence[Value], types: Sequence[str]) -> None:
        if len(values) != len(types):
            fail(f"one path gives {len(values)} values, where another gives {len(types)}")
        fitted = list(map(self._fit, values, types))
        self._block.append("scf.yield", _natives(fitted), [], {}, callers_line())

    def _condition(self, holds: Operand) -> Value:
        value = self._value(holds)
        if value.dtype != "bool" or value.ndim:
            fail(f"a condition is one bool, not a {value.type}")
        return self._op("item", value) if value.is_tensor else value

    def check(self, holds: Operand, message: str) -> None:
        """Fails the call with `message` and the caller's line, unless `holds`."""
        texts = {"kind": syntax.string("value"), "message": syntax.string(locate(message))}
        self._block.append(
            "tenon.check", [self._condition(holds)._native], [], texts, callers_line()
        ).verify()

    def cond(self, holds: Operand, then: Body, otherwise: Body) -> Any:
        """Sizes in which the branches differ become dynamic."""
        condition = self._condition(holds)
        # The branches decide the types of the op that they end up in.
        with self._open("scf.if", [condition], [], 2) as draft:
            blocks, branches = [draft.add_block(0, []), draft.add_block(1, [])], []
            for block, body in zip(blocks, (then, otherwise), strict=True):
                with self._inside(block):
                    branches.append(self._returned(body()))
            types = [*map(_common_type, *branches), *_types(branches[0][len(branches[1]) :])]
            for block, values in zip(blocks, branches, strict=True):
                with self._inside(block):
                    self._yield(values, types)
        with self._open("scf.if", [condition], types, 2) as op:
            op.take_regions(draft)
        draft.erase()
        return _unpack(self._wrap(op.results))

    def while_loop(self, test: Body, body: Body, *initial: Operand) -> Any:
        """Both functions take the carried values, which keep their types."""
        carried = self._returned(initial)
        types = _types(carried)
        with self._open("scf.while", carried, types, 2) as op:
            with self._inside(op.add_block(0, types)) as values:
                passed = _natives([self._condition(test(*values)), *values])
                self._block.append("scf.condition", passed, [], {}, callers_line())
            with self._inside(op.add_block(1, types)) as values:
                self._yield(self._returned(body(*values)), types)
        return _unpack(self._wrap(op.results))

    def for_loop(
        self, start: Size, stop: Size, body: Body, *initial: Operand, step: int = 1
    ) -> Any:
        """`body` takes the counter and the carried values, which keep their types."""
        if step < 1:
            fail(f"a loop's step is positive, not {step}")
        carried = self._returned(initial)
        types, bounds = _types(carried), list(map(self._index, (start, stop, step)))
        with (
            self._open("scf.for", bounds + carried, types, 1) as op,
            self._inside(op.add_block(0, ["index", *types])) as values,
        ):
            self._yield(self._returned(body(*values)), types)
        return _unpack(self._wrap(op.results))
