"""What traced strides say of a tensor's memory, without adding a guard."""

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

from tenon.importer.syntax import Size


def same(lhs: Size, rhs: Size) -> bool:
    return statically_known_true(lhs == rhs)


def dim_order(tensor: torch.Tensor) -> list[int] | None:
    """The dimensions from outermost to innermost, or None if the tensor is not dense."""
    order = list(range(tensor.dim()))
    if any(same(size, 0) for size in tensor.shape):
        return order
    # Dimensions of size 1 can go anywhere, and so stay where they are.
    places = [dim for dim in order if not same(tensor.size(dim), 1)]
    left = set(places)
    stride: Size = 1
    for place in reversed(places):
        inner = next((dim for dim in left if same(tensor.stride(dim), stride)), None)
        if inner is None:
            return None
        left.remove(inner)
        order[place] = inner
        stride = stride * tensor.size(inner)
    return order
