"""The grouped matmul of a mixture of experts, whose rows are sorted by the expert that they use.

Each index is clamped, so none needs a run-time check. A check would keep the key-value cache of an
earlier layer from being updated in place.
"""

from typing import Any

import torch
from torch import Tensor

from tenon.decompositions.table import decomposes, decomposes_foreign, widen
from tenon.importer.registry import aten
from tenon.probing import hint

#: With more rows for each expert, a matmul on a copy of its weight beats a GEMV for each row.
_MAX_STREAMING_ROWS = 4


def _find_groups(places: Tensor, ends: Tensor) -> Tensor:
    return (places[:, None] >= ends).sum(1).clamp(0, ends.size(0) - 1)


def _in_blocks(x: Tensor, weight: Tensor, ends: Tensor, experts: Tensor) -> Tensor:
    """Each expert's rows start a new block, so twice as many blocks as experts hold them all."""
    rows, count = x.size(0), ends.size(0)
    height, device = (rows + count - 1) // count, x.device
    starts = torch.constant_pad_nd(ends, [1, -1])
    heights = (ends - starts + (height - 1)) // height
    block_ends = heights.cumsum(0)
    # How far each expert's rows move down.
    shifts = (block_ends - heights) * height - starts
    owners = _find_groups(torch.arange(2 * count, device=device), block_ends)
    places = torch.arange(2 * count * height, device=device).view(-1, height)
    blocks = x[(places - shifts[owners][:, None]).clamp(0, rows - 1)]
    # The copy keeps the layout of the weight, which is usually transposed.
    copies = weight.mT[owners].mT if weight.stride(1) == 1 else weight[owners]
    moved = torch.arange(rows, device=device) + shifts[experts]
    return blocks.bmm(copies).flatten(0, 1)[moved.clamp(0, places.numel() - 1)]


@decomposes_foreign("transformers.grouped_mm_fallback.default")
def multiply_by_experts(x: Tensor, weight: Tensor, ends: Tensor) -> Tensor:
    """The rows after the last end are 0."""
    rows, ends = torch.arange(x.size(0), device=x.device), ends.long()
    experts = _find_groups(rows, ends)
    if (hint(x.size(0)) or 0) > _MAX_STREAMING_ROWS * hint(ends.size(0)):
        product = _in_blocks(x, weight, ends, experts)
    else:
        product = (widen(x)[:, None] * widen(weight.mT[experts])).sum(2).to(x.dtype)
    return product.where(rows[:, None] < ends[-1], 0)


@decomposes(aten._grouped_mm.default)
def grouped_mm(
    x: Tensor,
    weight: Tensor,
    offs: Tensor | None = None,
    bias: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
) -> Any:
    if bias is not None or out_dtype not in (None, x.dtype) or weight.dim() != 3:
        return NotImplemented
    if offs is None:
        return x.bmm(weight)
    return multiply_by_experts(x, weight, offs) if x.dim() == 2 else NotImplemented
