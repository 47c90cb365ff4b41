"""`torch.cond` and `torch.while_loop`, as `scf.if` and `scf.while`."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.fx import Graph

from tenon._native import Operation, Value
from tenon.importer.builder import Builder, Tensor
from tenon.importer.graph import import_region
from tenon.importer.registry import IMPORTERS, find_draws
from tenon.importer.types import GENERATOR, traced_type


def captured(operands: Sequence[Any]) -> list[Value | None]:
    """A region knows the ints from outside by their symbols."""
    return [operand.value if isinstance(operand, Tensor) else None for operand in operands]


def passed(b: Builder, operands: Sequence[Any], types: Sequence[str]) -> list[Value]:
    """With the types that all paths share, whose sizes may be less static than their own."""
    values = []
    for operand, type in zip(operands, types, strict=True):
        if not isinstance(operand, Tensor):
            values.append(b.passed(operand))
        elif operand.value.type == type:
            values.append(operand.value)
        else:
            values.append(b.op("cast", operand, type=type).value)
    return values


def _types(b: Builder) -> list[str]:
    return [traced_type(traced) for traced in b.traced]


def _take_generator(b: Builder, values: Sequence[Value], count: int) -> Sequence[Value]:
    """The first `count` of `values`. Regions that draw pass the generator's state after those."""
    if len(values) > count:
        b.generator = values[count]
    return values[:count]


def _results(b: Builder, op: Operation) -> list[Any]:
    pairs = list(zip(b.traced, _take_generator(b, op.results, len(b.traced)), strict=True))
    for traced, value in pairs:
        b.bind(traced, value)
    return [
        Tensor(value) if isinstance(traced, torch.Tensor) else traced for traced, value in pairs
    ]


def cond(b: Builder, holds: Any, then: Graph, otherwise: Graph, operands: Sequence[Any]) -> Any:
    types, draws = _types(b), bool(find_draws(then) or find_draws(otherwise))
    state, all_types = [b.generator] if draws else [], [*types, *[GENERATOR] * draws]
    op = b.block.append("scf.if", [b.condition(holds)], all_types, {}, b.line, regions=2)
    for region, graph in enumerate((then, otherwise)):
        inner = b.nest(op.add_block(region, []))
        _take_generator(inner, state, 0)
        outputs = passed(inner, import_region(inner, graph, captured(operands)), types)
        inner.emit("scf.yield", [*outputs, inner.generator] if draws else outputs, [])
    return _results(b, op)


def while_loop(
    b: Builder, test: Graph, body: Graph, carried: Sequence[Any], additional: Sequence[Any]
) -> Any:
    types, draws = _types(b), bool(find_draws(test) or find_draws(body))
    all_types = [*types, *[GENERATOR] * draws]

    def with_state(builder: Builder, values: Sequence[Value]) -> Sequence[Value]:
        return [*values, builder.generator] if draws else values

    start = with_state(b, passed(b, carried, types))
    op = b.block.append("scf.while", start, all_types, {}, b.line, regions=2)

    before = b.nest(op.add_block(0, all_types))
    given = _take_generator(before, before.block.arguments, len(types))
    (holds,) = import_region(before, test, [*given, *captured(additional)])
    before.emit("scf.condition", [before.condition(holds), *with_state(before, given)], [])

    after = b.nest(op.add_block(1, all_types))
    given = _take_generator(after, after.block.arguments, len(types))
    outputs = import_region(after, body, [*given, *captured(additional)])
    after.emit("scf.yield", with_state(after, passed(after, outputs, types)), [])
    return _results(b, op)


IMPORTERS[torch.ops.higher_order.cond] = cond
IMPORTERS[torch.ops.higher_order.while_loop] = while_loop
