"""Reading and adding the nodes of a graph that Dynamo or `torch.export` captured."""

from collections.abc import Callable
from typing import Any

import torch
from torch.fx import Node, map_arg


def example(operands: Any) -> Any:
    """With the fake tensor or the number that each node stands for."""
    return map_arg(operands, lambda node: node.meta.get("example_value", node.meta.get("val")))


def name_of(node: Node) -> str:
    """That of a method, a function or an op of PyTorch's, or else nothing."""
    target: Any = node.target
    if node.op == "call_method":
        return str(target)
    if isinstance(target, torch._ops.OpOverload):
        return target._opname if target.namespace == "aten" else ""
    if isinstance(target, torch._ops.OpOverloadPacket):
        return target.__name__ if target._qualified_op_name.startswith("aten::") else ""
    module = getattr(target, "__module__", None) or ""
    is_own = node.op == "call_function" and module.partition(".")[0] in ("torch", "_operator")
    return getattr(target, "__name__", "") if is_own else ""


def argument(node: Node, position: int, *names: str) -> Any:
    if position < len(node.args):
        return node.args[position]
    return next((node.kwargs[name] for name in names if name in node.kwargs), None)


def call_before(node: Node, function: Callable[..., Any], *args: Any) -> Node:
    """A new call at the line of `node`."""
    with node.graph.inserting_before(node):
        made = node.graph.call_function(function, args)
    made.stack_trace = node.stack_trace
    return made


def with_gradient_in(x: torch.Tensor, memory_format: torch.memory_format) -> torch.Tensor:
    """`x`, whose gradient is dense in that format. That of `select` is a new row-major tensor."""
    inner = 1 if memory_format == torch.contiguous_format else -1
    return x.movedim(1, inner)[None].select(0, 0).movedim(inner, 1)
