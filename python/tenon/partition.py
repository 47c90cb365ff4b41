"""Runs what Tenon lacks in eager, between parts that are compiled."""

import dataclasses
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from torch.fx import Graph, GraphModule, Node

from tenon.boxing import Call
from tenon.errors import UnsupportedError
from tenon.importer.boundary import viewed
from tenon.importer.graph import find_missing, is_size

#: Takes a graph, and the positions of its inputs that are weights.
Compiler = Callable[[Graph, Sequence[int]], Call]


@dataclasses.dataclass
class _Part:
    """Adjacent nodes as a graph of their own."""

    graph: Graph
    inputs: list[Node]
    outputs: list[Node]
    originals: dict[Node, Node]


def _extract(nodes: Sequence[Node], numbers: Sequence[Node]) -> _Part:
    """`numbers` are the ones that it may need for the symbols in its sizes."""
    inside = set(nodes)
    needed = [each for node in nodes for each in node.all_input_nodes if each not in inside]
    graph, copies = Graph(owning_module=nodes[0].graph.owning_module), dict[Node, Node]()
    inputs = list(dict.fromkeys([*numbers, *(each for each in needed if each.op != "get_attr")]))
    for node in inputs:
        copies[node] = graph.placeholder(node.name)
        copies[node].meta = node.meta
    for node in dict.fromkeys([*(each for each in needed if each.op == "get_attr"), *nodes]):
        copies[node] = graph.node_copy(node, copies.__getitem__)
    outputs = [node for node in nodes if not inside.issuperset(node.users)]
    graph.output([copies[node] for node in outputs])
    return _Part(graph, inputs, outputs, {copy: node for node, copy in copies.items()})


def _in_order(graph: Graph) -> list[Node]:
    """The ops, each followed by those that unpack its results."""
    order: dict[Node, None] = {}

    def add(node: Node) -> None:
        order[node] = None
        for user in node.users:
            if user.target is operator.getitem:
                add(user)

    for node in graph.nodes:
        if node.op == "call_function":
            add(node)
    return list(order)


class Partition:
    """Ops keep their order, so random numbers are drawn as in eager."""

    def __init__(self, module: GraphModule, weights: Sequence[int], compile: Compiler) -> None:
        self._compile = compile
        inputs = module.graph.find_nodes(op="placeholder")
        self._weights = {inputs[position] for position in weights}
        #: The nodes that stay with eager, and why.
        self.refusals: dict[Node, str] = find_missing(module.graph)
        self._numbers = [node for node in inputs if is_size(node)]
        self._graph, self._values = Graph(), dict[Node, Node]()
        for node in (*inputs, *module.graph.find_nodes(op="get_attr")):
            self._copy(node)
        self._add(_in_order(module.graph))
        self._copy(module.graph.output_node())
        self.module = GraphModule(module, self._graph)

    def _copy(self, node: Node) -> None:
        self._values[node] = self._graph.node_copy(node, self._values.__getitem__)

    def _stays(self, node: Node) -> bool:
        source = node.args[0] if node.target is operator.getitem else None
        return node in self.refusals or (isinstance(source, Node) and self._stays(source))

    def _add(self, nodes: Sequence[Node]) -> None:
        for stays, group in itertools.groupby(nodes, self._stays):
            run = list(group)
            # Views and sizes alone are no work.
            if stays or all(
                is_size(node) or (viewed(node) and not node.is_impure()) for node in run
            ):
                for node in run:
                    self._copy(node)
            else:
                self._add_compiled(run)
            self._numbers += [node for node in run if is_size(node) and node in self._values]

    def _add_compiled(self, nodes: Sequence[Node]) -> None:
        part = _extract(nodes, self._numbers)
        try:
            call = self._compile(
                part.graph, [n for n, x in enumerate(part.inputs) if x in self._weights]
            )
        except UnsupportedError as error:
            culprits = [part.originals[node] for node in error.nodes if node.op == "call_function"]
            # The refusal of a result is one of the op that has it.
            culprits = [
                x.all_input_nodes[0] if x.target is operator.getitem else x for x in culprits
            ]
            self.refusals.update(dict.fromkeys(culprits or nodes, str(error)))
            self._add(nodes)
            return

        def compiled(*arguments: Any) -> list[Any]:
            return call(list(arguments))

        results = self._graph.call_function(compiled, tuple(self._values[x] for x in part.inputs))
        for position, node in enumerate(part.outputs):
            self._values[node] = self._graph.call_function(operator.getitem, (results, position))
