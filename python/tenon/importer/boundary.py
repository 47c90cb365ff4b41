"""What a graph's compiled function returns, and how that becomes the graph's outputs."""

import operator
from collections import Counter
from collections.abc import Sequence
from typing import Any, cast

import torch
from torch.fx import Node, map_arg

from tenon import value_ranges
from tenon.importer.layout import dim_order, has_gaps, same
from tenon.importer.registry import find_draws
from tenon.stored_dtypes import is_stored, to_bits

aten = torch.ops.aten


def viewed(node: Node) -> Node | None:
    """The node whose memory `node` shares."""
    source = node.args[0] if node.op == "call_function" and node.args else None
    if not isinstance(source, Node):
        return None
    if node.target is operator.getitem:
        return source if viewed(source) else None
    is_view = getattr(node.target, "is_view", False) or node.target is aten._unsafe_view.default
    return source if is_view or node.target is aten.copy_.default else None


def base_of(node: Node) -> Node:
    while source := viewed(node):
        node = source
    return node


class Boundary:
    """Compiled code returns dense tensors that share no memory.

    An output that is another kind of view gets eager's strides and aliasing because its base is
    returned, and its view ops, which move no data, run on that.
    """

    def __init__(
        self, graph: torch.fx.Graph, weights: Sequence[int], keeps_strides: bool = True
    ) -> None:
        #: If not, every tensor is row-major, and every output is a result.
        self.keeps_strides = keeps_strides
        self.inputs: list[Node] = graph.find_nodes(op="placeholder")
        self._positions = {node: position for position, node in enumerate(self.inputs)}
        #: The `copy_` that ends the graph, for each input that has one.
        self.mutations: dict[int, Node] = {
            self._positions[copy.args[0]]: copy
            for copy in graph.find_nodes(op="call_function", target=aten.copy_.default)
        }
        #: Only the host's memory can be watched for changes, so weights on a GPU are not frozen.
        self.frozen = [
            position
            for position in weights
            if position not in self.mutations
            and getattr(self.inputs[position].meta.get("val"), "is_cpu", False)
        ]
        #: By position, for the frozen inputs that compiled code may assume a range of.
        self.value_ranges: dict[int, value_ranges.Range] = {
            position: node.meta[value_ranges.KEY]
            for position in self.frozen
            if (node := self.inputs[position]).meta.get(value_ranges.KEY)
            and node.users
            and node.meta["val"].is_contiguous()
            and all(isinstance(size, int) for size in node.meta["val"].shape)
        }
        #: If there are any, the function has one more argument, for the generator.
        self.draws = find_draws(graph)
        self._outputs = cast(Sequence[Any], graph.output_node().args[0])
        nodes = [output for output in self._outputs if isinstance(output, Node)]
        self._sharers = Counter(base_of(node) for node in set(nodes))
        #: What the function returns, before the values of `mutations`.
        self.results: list[Node] = []
        self._views: list[Node] = []
        self._passed: list[Node] = []
        self._planned: set[Node] = set()
        if keeps_strides:
            for node in nodes:
                self._plan(node, is_output=True)
        else:
            self.results = nodes
        self._argument_views = [
            node
            for node in dict.fromkeys(nodes)
            if node in self._views
            and node.target is not aten.copy_.default
            and base_of(node).op == "placeholder"
        ]
        self._stored = [n for n, node in enumerate(self.inputs) if is_stored(node.meta.get("val"))]
        #: The results that come with another dtype or other strides than they have in eager.
        self._adapted = [
            node
            for node in self.results
            if isinstance(traced := node.meta["val"], torch.Tensor)
            and traced.layout == torch.strided
            and (is_stored(traced) or has_gaps(traced))
        ]
        self._is_plain = self.results == list(self._outputs) and not self._adapted

    def _stands_alone(self, node: Node) -> bool:
        """Whether nothing could tell a view from a new tensor with its strides."""
        base = base_of(node)
        traced, whole = node.meta["val"], base.meta["val"]
        return (
            base.op != "placeholder"
            and self._sharers[base] == 1
            and dim_order(traced) is not None
            and same(traced.numel() * traced.element_size(), whole.numel() * whole.element_size())
        )

    def _plan(self, node: Node, is_output: bool = False) -> None:
        if node in self._planned:
            return
        self._planned.add(node)
        if node.op == "placeholder":
            self._passed.append(node)
        elif not viewed(node) or (is_output and self._stands_alone(node)):
            self.results.append(node)
        else:
            for operand in node.all_input_nodes[: 1 if node.target is aten.copy_.default else None]:
                self._plan(operand)
            self._views.append(node)

    def prepare(self, arguments: list[Any]) -> list[Any]:
        """What the function takes for them."""
        if not self._stored:
            return arguments
        return [to_bits(each) for each in arguments]

    def finish(self, arguments: list[Any], results: list[Any]) -> list[Any]:
        if self._is_plain:
            return results
        values = dict(zip(self.results, results, strict=True))
        for node in self._adapted:
            traced = node.meta["val"]
            dense = values[node] = values[node].view(traced.dtype)
            if has_gaps(traced):
                spread = torch.empty_strided(
                    traced.shape, traced.stride(), dtype=traced.dtype, device=dense.device
                )
                values[node] = spread.copy_(dense)
        values.update((node, arguments[self._positions[node]]) for node in self._passed)
        for node in self._views:
            view: Any = node.target
            if view is aten.copy_.default:
                values[node] = values[node.all_input_nodes[0]]
            else:
                args, kwargs = map_arg((node.args, node.kwargs), values.__getitem__)
                values[node] = view(*args, **kwargs)
        for node in self._argument_views:
            # AOTAutograd makes these anew, and does so in one step if they have no history.
            values[node] = values[node].detach()
        return list(map_arg(self._outputs, values.__getitem__))
