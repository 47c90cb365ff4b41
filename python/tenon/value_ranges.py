"""What frozen weights of integers hold, which a graph does not say.

PyTorch keeps a weight of four bits in a whole byte, and a zero point of 0 in a tensor. Code is
compiled for the ranges that the first weights have, and checks any others against those.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._subclasses.fake_tensor import get_plain_tensors
from torch.fx import Graph

from tenon._native import ExecutionError
from tenon.boxing import Call

Range = tuple[int, int]

#: Where a placeholder's `meta` has its range.
KEY = "tenon_value_range"
_NIBBLES = {torch.int8: (-8, 7), torch.uint8: (0, 15)}
_INTEGERS = (*_NIBBLES, torch.int16, torch.int32, torch.int64)


def _is_within(tensor: torch.Tensor, bounds: Range) -> bool:
    elements = tensor.numpy()
    return bool(bounds[0] <= elements.min() and elements.max() <= bounds[1])


def _measure(tensor: torch.Tensor) -> Range | None:
    """A tensor of one element is more likely a counter than a zero point."""
    is_plain = type(tensor) in (torch.Tensor, torch.nn.Parameter) and torch._C._has_storage(tensor)
    if not (is_plain and tensor.is_cpu and tensor.dtype in _INTEGERS and tensor.numel() > 1):
        return None
    candidates = [(0, 0), *filter(None, [_NIBBLES.get(tensor.dtype)])]
    return next((bounds for bounds in candidates if _is_within(tensor, bounds)), None)


def survey(inputs: Sequence[Any]) -> Callable[[Graph], None]:
    """Measures a quantized model's real inputs. The result annotates its traced graph."""
    plain: list[Any] = []
    for each in inputs:
        get_plain_tensors(each, out=plain)
    tensors = [each for each in plain if isinstance(each, torch.Tensor)]
    is_quantized = any(each.dtype in _NIBBLES for each in tensors)
    found = [(each.dtype, _measure(each)) for each in tensors if is_quantized]

    def annotate(graph: Graph) -> None:
        inputs = graph.find_nodes(op="placeholder")
        nodes = [node for node in inputs if isinstance(node.meta.get("val"), torch.Tensor)]
        if [node.meta["val"].dtype for node in nodes] == [dtype for dtype, _ in found]:
            for node, (_, bounds) in zip(nodes, found, strict=True):
                node.meta[KEY] = bounds

    return annotate


def guard(code: Call, ranges: dict[int, Range], build_general: Callable[[], Call]) -> Call:
    """Calls `code` until a weight leaves its range, and from then on code that assumes none."""

    def call(arguments: list[Any]) -> list[Any]:
        nonlocal code, ranges
        assumed = ranges
        try:
            return code(arguments)
        except ExecutionError:
            if all(_is_within(arguments[place], bounds) for place, bounds in assumed.items()):
                raise
        code, ranges = build_general(), {}
        return code(arguments)

    return call
