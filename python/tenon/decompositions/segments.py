"""Reductions of adjacent elements, in bags or segments, and their gradients."""

import functools
from typing import Any

import torch
from torch import Tensor, where

from tenon.decompositions.indexing import get_identity
from tenon.decompositions.table import decomposes, widen
from tenon.importer.registry import aten

_SUM, _MEAN, _MAX = range(3)


def _find_bags(indices: Tensor, offsets: Tensor) -> Tensor:
    steps = torch.arange(len(indices), device=indices.device)
    return torch.searchsorted(offsets.long(), steps, right=True) - 1


def _embedding_bag(
    for_backward: bool,
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scale_grad_by_freq: bool = False,
    mode: int = _SUM,
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int = -1,
) -> tuple[Tensor, ...]:
    """The sums, means or maxima; each index's bag; each bag's size; where its maxima are."""
    count, steps = (
        offsets.numel() - include_last_offset,
        torch.arange(len(indices), device=indices.device),
    )
    own = _find_bags(indices, offsets)
    # One more bag takes the padding.
    bags = where(indices == padding_idx, count, own)
    rows = widen(weight).index_select(0, indices)
    if per_sample_weights is not None:
        rows = rows * per_sample_weights[:, None]
    spread, zeros = bags[:, None].expand(rows.shape), rows.new_zeros(count + 1, weight.size(1))
    sizes = bags.new_zeros(count + 1).scatter_add(0, bags, torch.ones_like(bags))
    winners = sizes
    if mode != _MAX:
        pooled = zeros.index_put((bags,), rows, accumulate=True)
        pooled = pooled / sizes.clamp(min=1)[:, None] if mode == _MEAN else pooled
    else:
        pooled = zeros.scatter_reduce(0, spread, rows, "amax", include_self=False)
        places = where(rows == pooled[bags], steps[:, None], len(indices))
        first = torch.full_like(zeros, len(indices), dtype=torch.long).scatter_reduce(
            0, spread, places, "amin"
        )
        winners = torch.cat([indices, indices.new_zeros(1)])[first]
    sizes, winners = sizes[:count], winners[:count]
    # For a sum, the CPU's kernel leaves what it did not need empty or zero.
    if mode == _SUM and weight.is_cpu:
        is_plain = per_sample_weights is None or per_sample_weights.stride(0) == 1
        if weight.dtype != torch.float64 and weight.stride(1) == 1 and padding_idx < 0 and is_plain:
            own = own[:0]
        sizes = winners = sizes.new_zeros(count if for_backward else offsets.numel())
    dtype = torch.promote_types(indices.dtype, offsets.dtype)
    extras = (x.to(dtype, copy=True) for x in (own, sizes, winners))
    return pooled[:count].to(weight.dtype, copy=True), *extras


decomposes(aten._embedding_bag.default)(functools.partial(_embedding_bag, True))
decomposes(aten._embedding_bag_forward_only.default)(functools.partial(_embedding_bag, False))


def _spread_over_bags(grad: Tensor, indices: Tensor, offsets: Tensor, padding_idx: int) -> Tensor:
    """The gradient of each index's bag. One more bag takes what is in none."""
    bags = where(indices == padding_idx, len(grad), _find_bags(indices, offsets))
    return torch.constant_pad_nd(widen(grad), [0, 0, 0, 1]).index_select(0, bags)


@decomposes(aten._embedding_bag_backward.default)
def embedding_bag_backward(
    grad: Tensor,
    indices: Tensor,
    offsets: Tensor,
    offset2bag: Tensor,
    sizes: Tensor,
    winners: Tensor,
    count: int,
    scale_grad_by_freq: bool,
    mode: int,
    sparse: bool,
    per_sample_weights: Tensor | None,
    padding_idx: int = -1,
) -> Any:
    """Eager's `scale_grad_by_freq` depends on the order in which it visits the indices."""
    if sparse or scale_grad_by_freq:
        return NotImplemented
    wide = widen(grad)
    zeros = wide.new_zeros(count, grad.size(1))
    if mode == _MAX:
        shares = where(sizes[: len(grad), None] > 0, wide, 0)
        return zeros.scatter_add(0, winners[: len(grad)].long(), shares).to(grad.dtype)
    if mode == _MEAN:
        wide = wide / sizes[: len(grad), None].clamp(min=1)
    rows = _spread_over_bags(wide, indices, offsets, padding_idx)
    if per_sample_weights is not None:
        rows = rows * per_sample_weights[:, None]
    return zeros.index_put((indices,), rows, accumulate=True).to(grad.dtype)


@decomposes(aten._embedding_bag_per_sample_weights_backward.default)
def sample_weights_backward(
    grad: Tensor,
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    offset2bag: Tensor,
    mode: int,
    padding_idx: int = -1,
) -> Tensor:
    rows = _spread_over_bags(grad, indices, offsets, padding_idx)
    return (rows * weight.index_select(0, indices)).sum(1).to(grad.dtype)


def _find_bounds(lengths: Tensor | None, offsets: Tensor | None) -> Tensor | None:
    return offsets if lengths is None else torch.constant_pad_nd(lengths.cumsum(-1), [1, 0])


def _align(table: Tensor, data: Tensor) -> Tensor:
    return table.view(*table.shape, *[1] * (data.dim() - table.dim()))


def _find_segments(data: Tensor, bounds: Tensor, axis: int) -> Tensor:
    """Of each element. Two more segments take what is before the first and after the last."""
    steps = torch.arange(data.size(axis), device=data.device).expand(data.shape[: axis + 1])
    own = torch.searchsorted(bounds.long(), steps.contiguous(), right=True)
    return _align(own, data).expand(data.shape)


@decomposes(aten.segment_reduce.default)
def segment_reduce(
    data: Tensor,
    reduce: str,
    *,
    lengths: Tensor | None = None,
    indices: Tensor | None = None,
    offsets: Tensor | None = None,
    axis: int = 0,
    unsafe: bool = False,
    initial: float | None = None,
) -> Any:
    if (bounds := _find_bounds(lengths, offsets)) is None or indices is not None:
        return NotImplemented
    axis %= data.dim()
    spread, count = _find_segments(data, bounds, axis), bounds.size(-1) - 1
    kind = {"max": "amax", "min": "amin", "mean": "sum"}.get(reduce, reduce)
    shape = [*data.shape[:axis], count + 2, *data.shape[axis + 1 :]]
    start = data.new_full(shape, get_identity(kind, data.dtype) if initial is None else initial)
    result = start.scatter_reduce(axis, spread, data, kind).narrow(axis, 1, count)
    if reduce == "mean":
        sizes = _align(bounds.diff(), data)
        result = result / (sizes if initial is None else sizes.clamp(min=1))
    return result.clone(memory_format=torch.contiguous_format)


@decomposes(aten._segment_reduce_backward.default)
def segment_reduce_backward(
    grad: Tensor,
    result: Tensor,
    data: Tensor,
    reduce: str,
    *,
    lengths: Tensor | None = None,
    offsets: Tensor | None = None,
    axis: int = 0,
    initial: float | None = None,
) -> Any:
    if (bounds := _find_bounds(lengths, offsets)) is None:
        return NotImplemented
    axis %= data.dim()
    segments, margins = (
        _find_segments(data, bounds, axis),
        [0, 0] * (data.dim() - axis - 1) + [1, 1],
    )

    def spread(of_segments: Tensor) -> Tensor:
        return torch.constant_pad_nd(of_segments, margins).gather(axis, segments)

    def combine(terms: Tensor, kind: str) -> Tensor:
        start = torch.constant_pad_nd(terms.new_empty(grad.shape), margins)
        total = start.scatter_reduce(axis, segments, terms, kind, include_self=False)
        return total.gather(axis, segments)

    if reduce in ("sum", "mean"):
        return spread(grad / _align(bounds.diff(), data) if reduce == "mean" else grad)
    if reduce == "prod":
        # These cannot be divided out of the product.
        is_special = (data == 0) | data.isnan()
        others = combine(where(is_special, 1, data), "prod") * (1 if initial is None else initial)
        for kind, factor in (data == 0, 0), (data.isnan(), torch.nan):
            others = where(combine(kind.long(), "sum") > kind, others * factor, others)
        return where(is_special, spread(grad) * others, spread(grad * result) / data)
    is_picked = data.isnan() | (data == spread(result))
    share = where(is_picked, spread(grad), 0)
    # Eager divides only a positive gradient among ties.
    return where(share > 0, share / combine(is_picked.long(), "sum"), share)
