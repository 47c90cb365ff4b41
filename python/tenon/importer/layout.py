"""What traced strides say of a tensor's memory."""

from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

from tenon.importer.types import Size, static


def same(lhs: Size, rhs: Size) -> bool:
    return statically_known_true(lhs == rhs)


def _example(size: Size) -> int:
    if isinstance(size, int):
        return size
    # Any size above 1 serves for one that the data decides.
    node: Any = size.node
    return int(node.shape_env.optimization_hint(node.expr, 7) if node.hint is None else node.hint)


def _same_in_example(lhs: Size, rhs: Size) -> bool:
    return _example(lhs) == _example(rhs)


def dim_order(tensor: torch.Tensor, is_new: bool = False) -> list[int] | None:
    """The dimensions from outermost to innermost, or None if the tensor is not dense.

    A new tensor is dense even where its symbolic strides do not show it, so its example decides.
    """
    equal = _same_in_example if is_new else same
    order = list(range(tensor.dim()))
    if any(same(size, 0) for size in tensor.shape):
        return order
    # Dimensions of size 1 can go anywhere, and so stay where they are.
    places = [dim for dim in order if static(tensor.size(dim)) != 1]
    left = set(places)
    stride: Size = 1
    for place in reversed(places):
        inner = next((dim for dim in left if equal(tensor.stride(dim), stride)), None)
        if inner is None:
            return None
        left.remove(inner)
        order[place] = inner
        stride = stride * tensor.size(inner)
    return order


def has_gaps(tensor: torch.Tensor) -> bool:
    """Whether it has static sizes and strides, is not dense, and has no elements that overlap."""
    pairs = list(zip(tensor.stride(), tensor.shape, strict=True))
    if not all(isinstance(n, int) for pair in pairs for n in pair) or dim_order(tensor) is not None:
        return False
    reach = 0
    for stride, size in sorted(pairs):
        if size > 1 and stride <= reach:
            return False
        reach += stride * (size - 1)
    return True
