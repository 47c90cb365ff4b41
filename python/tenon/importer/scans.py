"""`scan`, `associative_scan` and `map`, as an `scf.for` over the first dimension."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.fx import Graph

from tenon import syntax
from tenon._native import Value
from tenon.errors import UnsupportedError
from tenon.importer import types
from tenon.importer.builder import Builder, Tensor
from tenon.importer.control_flow import captured, passed
from tenon.importer.graph import import_region
from tenon.importer.registry import IMPORTERS, find_draws
from tenon.importer.types import Size


class _Step:
    """Reads and writes one place of the first dimension."""

    def __init__(self, b: Builder, place: Value) -> None:
        self.b = b
        self.bounds = [place, b.emit("arith.addi", [place, b.index(1)], ["index"])[0]]

    def _slice(self, name: str, *tensors: Tensor) -> Tensor:
        return self.b.op(name, *tensors, self.bounds, dim=0, static_bounds=[syntax.DYNAMIC] * 2)

    def read(self, x: Tensor) -> Value:
        type = types.tensor_type([1, *x.shape[1:]], x.dtype)
        return self.b.reshape(
            self.b.op("cast", self._slice("slice", x), type=type), x.shape[1:]
        ).value

    def write(self, stack: Value, item: Tensor, shape: Sequence[Size]) -> Value:
        return self._slice("slice_scatter", Tensor(stack), self.b.reshape(item, [1, *shape])).value


def _loop(
    b: Builder,
    body: Graph,
    first: int,
    carried: Sequence[Tensor],
    carried_types: Sequence[str],
    stacks: dict[int, tuple[Tensor, Sequence[Size]]],
    xs: Sequence[Tensor],
    additional: Sequence[Any],
) -> list[Tensor]:
    """The last carried values, and the stacks.

    `stacks` has a tensor to fill, and the shape of an item, for some positions among the outputs.
    """
    state = [b.generator] if find_draws(body) else []
    start = [*passed(b, carried, carried_types), *(x.value for x, _ in stacks.values()), *state]
    all_types, bounds = [each.type for each in start], (first, xs[0].shape[0], 1)
    op = b.block.append(
        "scf.for", [*map(b.index, bounds), *start], all_types, {}, b.line, regions=1
    )

    inner = b.nest(op.add_block(0, ["index", *all_types]))
    place, *given = inner.block.arguments
    if state:
        inner.generator, b.generator = given[-1], op.results[-1]
    step, count = _Step(inner, place), len(carried)
    outputs = import_region(
        inner, body, [*given[:count], *map(step.read, xs), *captured(additional)]
    )
    filled = [
        step.write(stack, outputs[position], shape)
        for stack, (position, (_, shape)) in zip(given[count:], stacks.items(), strict=False)
    ]
    following = passed(inner, outputs[:count], carried_types)
    inner.emit("scf.yield", [*following, *filled, *([inner.generator] if state else [])], [])
    return [Tensor(result) for result in op.results[: count + len(stacks)]]


def scan(
    b: Builder,
    body: Graph,
    init: Sequence[Tensor],
    xs: Sequence[Tensor],
    additional: Sequence[Any],
    mutated_arg_indices: str = "",
) -> list[Tensor | None]:
    if mutated_arg_indices or not xs:
        raise UnsupportedError("a scan that updates its operands, or has none")
    stacks: dict[int, tuple[Tensor, Sequence[Size]]] = {
        position: (b.full(traced.shape, 0, traced.dtype), traced.shape[1:])
        for position, traced in enumerate(b.traced)
        if position >= len(init) and traced is not None
    }
    carried_types = list(map(types.traced_type, b.traced[: len(init)]))
    results = iter(_loop(b, body, 0, init, carried_types, stacks, xs, additional))
    return [None if traced is None else next(results) for traced in b.traced]


def associative_scan(
    b: Builder, combine: Graph, xs: Sequence[Tensor], additional: Sequence[Any]
) -> list[Tensor]:
    """In order, from the first item on."""
    firsts = [Tensor(_Step(b, b.index(0)).read(x)) for x in xs]
    stacks: dict[int, tuple[Tensor, Sequence[Size]]] = {
        position: (x, x.shape[1:]) for position, x in enumerate(xs)
    }
    carried_types = [first.value.type for first in firsts]
    return _loop(b, combine, 1, firsts, carried_types, stacks, xs, additional)[len(xs) :]


IMPORTERS[torch.ops.higher_order.scan] = scan
IMPORTERS[torch.ops.higher_order.associative_scan] = associative_scan
IMPORTERS[torch.ops.higher_order.map_impl] = lambda b, body, xs, rest: scan(b, body, [], xs, rest)
