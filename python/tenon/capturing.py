"""Records compiled calls in CUDA graphs, with the memory pools that Inductor's graphs share."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Literal

import torch
from torch._ops import HigherOrderOperator
from torch.fx import Graph, Node

from tenon.boxing import Call, boxed

Role = Literal["inference", "forward", "backward"]


def find_capturable_gpu(graph: Graph) -> int | None:
    """The GPU that has all of a graph's tensors, unless the host needs any of their values."""
    devices = set()
    for node in graph.nodes:
        if isinstance(traced := node.meta.get("val"), torch.Tensor):
            devices.add(traced.device)
        if isinstance(node.target, HigherOrderOperator) or node.meta.get("unbacked_bindings"):
            return None
    device = devices.pop() if len(devices) == 1 else None
    return device.index or 0 if device and device.type == "cuda" else None


class Capture:
    """For the graphs of one frame, whose backward pass follows its forward pass in one pool."""

    def __init__(self, read_settings: Callable[[], Hashable]) -> None:
        #: A recording is replayed only under the settings that it was made with.
        self._read_settings = read_settings
        self._forward_gpu: int | None = None

    def wrap(
        self, call: Call, graph: Graph, role: Role, weights: Sequence[int], is_whole: bool
    ) -> Call:
        """`is_whole` says that no op of the graph was left to eager."""
        gpu = find_capturable_gpu(graph) if is_whole else None
        if role == "forward":
            self._forward_gpu = gpu
        if role != "backward":
            return call if gpu is None else self._record(call, graph, role, weights, gpu)
        if self._forward_gpu is None:
            return call
        if gpu is None:
            return _announce_backward(call, self._forward_gpu)
        # What the forward pass saved lies in the same place at each replay.
        inputs = graph.find_nodes(op="placeholder")
        saved = [index for index, node in enumerate(inputs) if "tangents" not in node.name]
        return self._record(call, graph, role, saved, gpu)

    def _record(
        self, call: Call, graph: Graph, role: Role, static: Sequence[int], gpu: int
    ) -> Call:
        from torch._inductor import cudagraph_trees, cudagraph_utils

        inputs = graph.find_nodes(op="placeholder")
        copies = graph.find_nodes(op="call_function", target=torch.ops.aten.copy_.default)
        outputs: Any = graph.output_node().args[0]
        record = functools.partial(
            cudagraph_trees.cudagraphify_impl,
            device_index=gpu,
            is_backward=role == "backward",
            is_inference=role == "inference",
            stack_traces=[x.stack_trace if isinstance(x, Node) else None for x in outputs],
            placeholders=tuple(cudagraph_utils.get_placeholder_info(graph)),
            mutated_input_idxs=tuple(inputs.index(copy.args[0]) for copy in copies),
        )
        recordings: dict[Hashable, Call] = {}

        def consume(arguments: list[Any]) -> Any:
            """PyTorch expects a callee to empty the list."""
            own = arguments.copy()
            arguments.clear()
            return call(own)

        def run(arguments: list[Any]) -> Any:
            settings = self._read_settings()
            if settings not in recordings:
                recordings[settings] = record(consume, arguments, static)
            return recordings[settings](arguments)

        return boxed(run)


def _announce_backward(call: Call, gpu: int) -> Call:
    """The pool keeps a forward pass's results until it hears of the backward pass."""
    from torch._inductor import cudagraph_trees

    def run(arguments: list[Any]) -> Any:
        if manager := cudagraph_trees.get_manager(gpu, create_if_none_exists=False):
            manager.set_to_running_backward()
        return call(arguments)

    return boxed(run)
