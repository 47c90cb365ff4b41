"""`torch.cond` and `torch.while_loop`, as `scf.if` and `scf.while`."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.fx import Graph

from tenon._native import Operation, Value
from tenon.importer.builder import Builder, Tensor
from tenon.importer.graph import import_region
from tenon.importer.registry import IMPORTERS
from tenon.importer.types import traced_type


def _captured(operands: Sequence[Any]) -> list[Value | None]:
    """A region knows the ints from outside by their symbols."""
    return [operand.value if isinstance(operand, Tensor) else None for operand in operands]


def _passed(b: Builder, operands: Sequence[Any], types: Sequence[str]) -> list[Value]:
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


def _results(b: Builder, op: Operation) -> list[Any]:
    for traced, value in zip(b.traced, op.results, strict=True):
        b.bind(traced, value)
    pairs = zip(b.traced, op.results, strict=True)
    return [
        Tensor(value) if isinstance(traced, torch.Tensor) else traced for traced, value in pairs
    ]


def cond(b: Builder, holds: Any, then: Graph, otherwise: Graph, operands: Sequence[Any]) -> Any:
    types = _types(b)
    op = b.block.append("scf.if", [b.condition(holds)], types, {}, b.line, regions=2)
    for region, graph in enumerate((then, otherwise)):
        inner = b.nest(op.add_block(region, []))
        outputs = import_region(inner, graph, _captured(operands))
        inner.emit("scf.yield", _passed(inner, outputs, types), [])
    return _results(b, op)


def while_loop(
    b: Builder, test: Graph, body: Graph, carried: Sequence[Any], additional: Sequence[Any]
) -> Any:
    types = _types(b)
    op = b.block.append("scf.while", _passed(b, carried, types), types, {}, b.line, regions=2)

    before = b.nest(op.add_block(0, types))
    (holds,) = import_region(before, test, [*before.block.arguments, *_captured(additional)])
    before.emit("scf.condition", [before.condition(holds), *before.block.arguments], [])

    after = b.nest(op.add_block(1, types))
    outputs = import_region(after, body, [*after.block.arguments, *_captured(additional)])
    after.emit("scf.yield", _passed(after, outputs, types), [])
    return _results(b, op)


IMPORTERS[torch.ops.higher_order.cond] = cond
IMPORTERS[torch.ops.higher_order.while_loop] = while_loop
