"""Padding with a tensor's own elements."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._decomp import decomposition_table
from torch._prims_common import suggest_memory_format

from tenon.decompositions.table import decomposes, positions, widen
from tenon.importer.registry import aten


def _reflected(x: Tensor, dim: int, edge: int, count: int, is_before: bool) -> Tensor:
    return x.narrow(dim, edge + 1 if is_before else edge - count, count).flip(dim)


def _replicated(x: Tensor, dim: int, edge: int, count: int, is_before: bool) -> Tensor:
    shape = list(x.shape)
    shape[dim] = count
    return x.narrow(dim, edge, 1).expand(shape)


def _add(op: Any, take_margin: Callable[..., Tensor]) -> None:
    @decomposes(op)
    def pad(x: Tensor, padding: Sequence[int]) -> Any:
        """One copy, whose margins are then filled in place."""
        if x.numel() == 0 or any(amount < 0 for amount in padding):
            return decomposition_table[op](x, padding)
        result = torch.constant_pad_nd(x, padding)
        for back, (before, after) in enumerate(zip(padding[::2], padding[1::2], strict=True), 1):
            dim, end = x.dim() - back, before + x.size(-back)
            for start, count, edge, is_before in (
                (0, before, before, True),
                (end, after, end - 1, False),
            ):
                if count:
                    margin = take_margin(result, dim, edge, count, is_before)
                    result = result.slice_scatter(margin, dim, start, start + count)
        layout = suggest_memory_format(x) if x.is_cpu else torch.contiguous_format
        return result.contiguous(memory_format=layout)


for _rank in 1, 2, 3:
    _add(getattr(aten, f"reflection_pad{_rank}d").default, _reflected)
    _add(getattr(aten, f"replication_pad{_rank}d").default, _replicated)


@decomposes(*(getattr(aten, f"replication_pad{rank}d_backward").default for rank in (1, 2, 3)))
def replication_pad_backward(grad: Tensor, x: Tensor, padding: Sequence[int]) -> Tensor:
    total = widen(grad)
    for dim, before in enumerate(padding[::2], 1):
        sources = (positions(total, -dim) - before).clamp(0, x.size(-dim) - 1).expand(total.shape)
        shape = list(total.shape)
        shape[-dim] = x.size(-dim)
        total = total.new_zeros(shape).scatter_add(-dim, sources, total)
    return total.to(grad.dtype)
