"""Which ATen op has which importer."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import torch
from torch._ops import OpOverload, OpOverloadPacket
from torch.fx import Graph, Node

# The package does not depend on PyTorch, so pip may have left any version of it.
if not torch.__version__.startswith("2.14."):
    raise ImportError(
        f"Tenon needs PyTorch 2.14, not {torch.__version__}: install tenon-mlir[torch]"
    )

aten = torch.ops.aten

# An importer takes the builder, then the op's arguments as its schema names them.
Importer = Callable[..., Any]
IMPORTERS: dict[object, Importer] = {}
#: The ops whose importers advance the builder's generator.
DRAWS: set[object] = set()
#: The other ops that some targets refuse.
HOST_ONLY: set[object] = set()

_Function = TypeVar("_Function", bound=Importer)


def pure_overloads(ops: Iterable[OpOverload | OpOverloadPacket]) -> Iterator[OpOverload]:
    """A packet stands for its overloads that write to no argument."""
    for op in ops:
        if isinstance(op, OpOverload):
            yield op
        else:
            overloads = (getattr(op, name) for name in op.overloads())
            yield from (each for each in overloads if not each._schema.is_mutable)


def imports(*ops: OpOverload | OpOverloadPacket) -> Callable[[_Function], _Function]:
    def register(importer: _Function) -> _Function:
        IMPORTERS.update(dict.fromkeys(pure_overloads(ops), importer))
        return importer

    return register


def find_draws(graph: Graph) -> list[Node]:
    """The nodes that advance the CPU's generator, by themselves or in a subgraph."""

    def has_draws(operand: Node) -> bool:
        inner = operand.op == "get_attr" and getattr(graph.owning_module, str(operand.target), None)
        return isinstance(inner, torch.fx.GraphModule) and bool(find_draws(inner.graph))

    return [
        node
        for node in graph.nodes
        if node.target in DRAWS or any(map(has_draws, node.all_input_nodes))
    ]
