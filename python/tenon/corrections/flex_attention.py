"""`flex_attention` as two loops over blocks, with a running softmax.

The score and mask functions fuse into the kernel of each block, and the inner loop visits only the
blocks that the mask function leaves a key in. As in eager, that function alone says which they are.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, where
from torch._dynamo._trace_wrapped_higher_order_op import TransformGetItemToIndex
from torch._higher_order_ops.flex_attention import _permute_strides, math_attention
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.nn.attention.flex_attention import _vmap_for_bhqkv

from tenon.corrections.nodes import example
from tenon.decompositions.table import repeat, scan, widen

#: The queries and the keys of a block.
BLOCK = 128


class _Attention:
    """Loops take all that they read as `operands`: the query, the key, the value, the buffers."""

    def __init__(self, score: Any, mask: Any, scale: float, score_buffers: int) -> None:
        self._score, self._mask, self._scale, self._count = score, mask, scale, score_buffers

    def _apply(
        self, scores: Sequence[Tensor], rows: Tensor, columns: Tensor, operands: Sequence[Any]
    ) -> Tensor:
        """The score function, or with no scores the mask function."""
        query, _, _, *buffers = operands
        function: Callable[..., Tensor] = self._score if scores else self._mask
        own = buffers[: self._count] if scores else buffers[self._count :]
        outer = [torch.arange(size, device=query.device) for size in query.shape[:2]]
        mapped = _vmap_for_bhqkv(function, (0,) * len(scores), (None,) * len(own))
        with TransformGetItemToIndex():
            return mapped(*scores, *outer, rows, columns, *own)

    def _find_blocks(self, rows: Tensor, operands: Sequence[Any]) -> tuple[Tensor, Tensor]:
        """The numbers of the blocks of keys, with those that are needed first, and their count."""
        length = operands[1].size(2)
        seen = self._apply((), rows, torch.arange(length, device=rows.device), operands)
        # Most masks are the same for all heads.
        for dim in range(3):
            seen = seen.narrow(dim, 0, 1) if statically_known_true(seen.stride(dim) == 0) else seen
        count = (length + BLOCK - 1) // BLOCK
        places = torch.arange(count, device=rows.device)[:, None] * BLOCK
        places = (places + torch.arange(BLOCK, device=rows.device)).clamp(max=length - 1)
        is_needed = seen.any((0, 1, 2))[places].any(1)
        return (~is_needed).byte().argsort(stable=True), is_needed.sum()

    def _take_keys(self, *given: Any) -> Sequence[Tensor]:
        step, peak, total, mixed, blocks, _, rows, queries, *operands = given
        key, value = operands[1:3]
        places = blocks.index_select(0, step[None]) * BLOCK + torch.arange(BLOCK, device=key.device)
        columns = places.clamp(max=key.size(2) - 1)

        def multiply(lhs: Tensor, rhs: Tensor) -> Tensor:
            """The heads that share a key are more rows."""
            grouped = lhs.reshape(lhs.size(0), key.size(1), -1, lhs.size(3))
            return (grouped @ rhs).reshape(*lhs.shape[:3], -1)

        scores = multiply(queries, widen(key.index_select(2, columns)).mT) * self._scale
        is_visible = self._apply((), rows, columns, operands) & (places < key.size(2))
        changed = self._apply([scores], rows, columns, operands).to(scores.dtype)
        scores = where(is_visible, changed, -math.inf)
        higher = peak.maximum(scores.amax(-1, keepdim=True))
        shift = where(higher == -math.inf, 0, higher)
        weights, decay = (scores - shift).exp(), (peak - shift).exp()
        total = total * decay + weights.sum(-1, keepdim=True)
        mixed = mixed * decay + multiply(weights, widen(value.index_select(2, columns)))
        return step + 1, higher, total, mixed

    def take_queries(self, rows: Tensor, *operands: Any) -> Sequence[Tensor]:
        query, _, value = operands[:3]
        queries = widen(query.index_select(2, rows))
        zeros = functools.partial(queries.new_full, fill_value=0)
        start = (
            rows.new_zeros(()),
            queries.new_full((*queries.shape[:3], 1), -math.inf),
            zeros((*queries.shape[:3], 1)),
            zeros((*queries.shape[:3], value.size(3))),
        )
        fixed = *self._find_blocks(rows, operands), rows, queries, *operands
        _, peak, total, mixed = repeat(lambda *own: own[0] < own[5], self._take_keys, start, *fixed)
        result = mixed / where(total == 0, 1, total)
        return result.to(query.dtype), (peak + total.log())[..., 0], peak[..., 0]


def attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    score: Any,
    block_mask: Any,
    scale: float,
    options: Any,
    score_buffers: Any = (),
    mask_buffers: Any = (),
) -> Sequence[Tensor]:
    if torch.is_autocast_enabled(device := query.device.type) and query.dtype != torch.float64:
        query, key, value = (x.to(torch.get_autocast_dtype(device)) for x in (query, key, value))
    length, operands = query.size(2), (query, key, value, *score_buffers, *mask_buffers)
    # Loops have no gradients, and on a GPU each of their steps would wait for the host.
    needs_gradients = any(getattr(each, "requires_grad", False) for each in operands)
    is_small = any(statically_known_true(x.size(2) <= BLOCK) for x in (query, key))
    if (needs_gradients and torch.is_grad_enabled()) or is_small or not query.is_cpu:
        settings = score, block_mask, scale, options, score_buffers, mask_buffers
        result, *statistics = math_attention(query, key, value, *settings)
    else:
        attention = _Attention(score, block_mask[-1], scale, len(score_buffers))
        rows = torch.arange((length + BLOCK - 1) // BLOCK, device=query.device)[:, None] * BLOCK
        rows = (rows + torch.arange(BLOCK, device=query.device)).clamp(max=length - 1)
        with torch.autocast(device, enabled=False):
            stacks = scan(attention.take_queries, [], [rows], *operands)
        result, *natural = (x.movedim(0, 2).flatten(2, 3).narrow(2, 0, length) for x in stacks)
        statistics = [(each / math.log(2)).contiguous() for each in natural]
    return _permute_strides(result, query.stride()), *statistics


def correct_flex_attention(node: Node) -> None:
    if all(x.numel() for x in example(node.args[:3])):
        node.target = attend
