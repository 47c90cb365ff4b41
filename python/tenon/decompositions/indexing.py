"""Ops that are a gather or a scatter, with indices that take some computing."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, where
from torch._prims_common import is_non_overlapping_and_dense_or_false

from tenon.decompositions.table import along, decomposes, widen
from tenon.importer.registry import aten


def _identity(reduce: str, dtype: torch.dtype) -> float:
    if reduce not in ("amax", "amin"):
        return reduce == "prod"
    if dtype == torch.bool:
        return reduce == "amin"
    if dtype.is_floating_point:
        return math.inf if reduce == "amin" else -math.inf
    return torch.iinfo(dtype).max if reduce == "amin" else torch.iinfo(dtype).min


@decomposes(aten.scatter_reduce.two)
def scatter_reduce(
    x: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Any:
    if include_self and reduce != "mean":
        return NotImplemented
    start = x if include_self else x.scatter(dim, index, _identity(reduce, x.dtype))
    if reduce != "mean":
        return start.scatter_reduce(dim, index, src, reduce)
    counts = torch.full_like(x, include_self, dtype=torch.long)
    counts = counts.scatter_add(dim, index, torch.ones_like(index, dtype=torch.long)).clamp(min=1)
    is_exact = not (x.is_floating_point() or x.is_complex())
    total = start.scatter_add(dim, index, src)
    return total.div(counts, rounding_mode="floor" if is_exact else None).to(x.dtype)


@decomposes(aten.index_reduce.default)
def index_reduce(
    x: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, **options: bool
) -> Tensor:
    spread = along(index.long(), dim, x.dim()).expand(source.shape) if x.dim() else index.long()
    return x.scatter_reduce(dim, spread, source, reduce, **options)


@decomposes(aten.put.default)
def put(x: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    return x.flatten().index_put((index.flatten(),), source.flatten(), accumulate).view(x.shape)


@decomposes(aten.masked_scatter.default)
def masked_scatter(x: Tensor, mask: Tensor, source: Tensor) -> Any:
    x, mask = torch.broadcast_tensors(x, mask)
    # An empty source still needs an element for the others to read.
    places = where(mask, mask.flatten().cumsum(0).view(mask.shape), 0)
    return where(mask, torch.cat([x.new_zeros(1), source.flatten()])[places], x)


@decomposes(aten.index_put.default)
def put_by_mask(
    x: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulate: bool = False
) -> Any:
    mask = indices[0]
    if len(indices) > 1 or mask is None or mask.dtype != torch.bool:
        return NotImplemented
    rest = x.dim() - mask.dim()
    if any(size != 1 for size in values.shape[: max(values.dim() - rest, 0)]):
        return NotImplemented
    values = values.reshape(values.shape[max(values.dim() - rest, 0) :]).to(x.dtype)
    return where(mask.reshape(*mask.shape, *[1] * rest), x + values if accumulate else values, x)


@decomposes(aten.nonzero_static.default)
def nonzero_static(x: Tensor, *, size: int, fill_value: int = -1) -> Tensor:
    rows = torch.arange(size, device=x.device)
    if x.dim() == 0 or x.numel() == 0:
        return rows.new_full((size, x.dim()), fill_value)
    flat = torch.searchsorted((x != 0).flatten().cumsum(0), rows, right=True)
    columns = [flat // math.prod(x.shape[dim + 1 :]) % x.size(dim) for dim in range(x.dim())]
    return where(flat[:, None] < x.numel(), torch.stack(columns, 1), fill_value)


@decomposes(aten.diagonal_scatter.default)
def diagonal_scatter(
    x: Tensor, src: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1
) -> Tensor:
    steps = torch.arange(src.size(-1), device=x.device)
    first, second = sorted(dim % x.dim() for dim in (dim1, dim2))
    indices: list[Tensor | None] = [None] * x.dim()
    indices[dim1], indices[dim2] = steps + max(-offset, 0), steps + max(offset, 0)
    # Indexed dimensions that are not adjacent go first.
    values = src.movedim(-1, first if second == first + 1 else 0).to(x.dtype)
    result: Tensor = aten.index_put(x, indices, values)
    return result


@decomposes(aten.as_strided_scatter.default)
def as_strided_scatter(
    x: Tensor,
    src: Tensor,
    size: Sequence[int],
    stride: Sequence[int],
    storage_offset: int | None = None,
) -> Any:
    if not is_non_overlapping_and_dense_or_false(x) or x.storage_offset() != 0:
        return NotImplemented
    places = torch.arange(x.numel(), device=x.device).as_strided(size, stride, storage_offset)
    memory = x.as_strided([x.numel()], [1]).index_put((places,), src.to(x.dtype))
    return memory.as_strided(x.shape, x.stride())


def _embedding_bag(
    for_backward: bool,
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scale_grad_by_freq: bool = False,
    mode: int = 0,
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
    own = torch.searchsorted(offsets.long(), steps, right=True) - 1
    # One more bag takes the padding.
    bags = where(indices == padding_idx, count, own)
    rows = widen(weight).index_select(0, indices)
    if per_sample_weights is not None:
        rows = rows * per_sample_weights[:, None]
    spread, zeros = bags[:, None].expand(rows.shape), rows.new_zeros(count + 1, weight.size(1))
    sizes = bags.new_zeros(count + 1).scatter_add(0, bags, torch.ones_like(bags))
    winners = sizes
    if mode != 2:
        pooled = zeros.index_put((bags,), rows, accumulate=True)
        pooled = pooled / sizes.clamp(min=1)[:, None] if mode == 1 else pooled
    else:
        pooled = zeros.scatter_reduce(0, spread, rows, "amax", include_self=False)
        places = where(rows == pooled[bags], steps[:, None], len(indices))
        first = torch.full_like(zeros, len(indices), dtype=torch.long).scatter_reduce(
            0, spread, places, "amin"
        )
        winners = torch.cat([indices, indices.new_zeros(1)])[first]
    sizes, winners = sizes[:count], winners[:count]
    # For a sum, the CPU's kernel leaves what it did not need empty or zero.
    if mode == 0 and weight.is_cpu:
        is_plain = per_sample_weights is None or per_sample_weights.stride(0) == 1
        if weight.dtype != torch.float64 and weight.stride(1) == 1 and padding_idx < 0 and is_plain:
            own = own[:0]
        sizes = winners = sizes.new_zeros(count if for_backward else offsets.numel())
    dtype = torch.promote_types(indices.dtype, offsets.dtype)
    extras = (x.to(dtype, copy=True) for x in (own, sizes, winners))
    return pooled[:count].to(weight.dtype, copy=True), *extras


decomposes(aten._embedding_bag.default)(functools.partial(_embedding_bag, True))
decomposes(aten._embedding_bag_forward_only.default)(functools.partial(_embedding_bag, False))


@decomposes(aten.embedding_renorm.default)
def embedding_renorm(weight: Tensor, indices: Tensor, max_norm: float, norm_type: float) -> Tensor:
    rows = widen(weight)[indices.flatten()]
    norms = torch.linalg.vector_norm(rows, norm_type, dim=1, keepdim=True)
    scaled = where(norms > max_norm, rows * (max_norm / (norms + 1e-7)), rows)
    return weight.index_put((indices.flatten(),), scaled.to(weight.dtype))


@decomposes(aten.view_copy.default)
def view_copy(x: Tensor, size: Sequence[int]) -> Tensor:
    """Unlike `view`, it takes any strides."""
    return x.clone(memory_format=torch.contiguous_format).view(size)


@decomposes(aten.view_copy.dtype)
def view_copy_as(x: Tensor, dtype: torch.dtype) -> Tensor:
    return x.view(dtype).clone(memory_format=torch.contiguous_format)


@decomposes(aten.take.default)
def take(x: Tensor, index: Tensor) -> Tensor:
    return x.flatten()[index.flatten()].view(index.shape)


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
    if lengths is not None:
        offsets = torch.constant_pad_nd(lengths.cumsum(-1), [1, 0])
    if offsets is None or indices is not None:
        return NotImplemented
    axis %= data.dim()
    steps = torch.arange(data.size(axis), device=data.device).expand(data.shape[: axis + 1])
    # Two more segments take what is before the first and after the last.
    own = torch.searchsorted(offsets.long(), steps.contiguous(), right=True)
    trailing, count = [1] * (data.dim() - axis - 1), offsets.size(-1) - 1
    kind = {"max": "amax", "min": "amin", "mean": "sum"}.get(reduce, reduce)
    shape = [*data.shape[:axis], count + 2, *data.shape[axis + 1 :]]
    start = data.new_full(shape, _identity(kind, data.dtype) if initial is None else initial)
    spread = own.view(*own.shape, *trailing).expand(data.shape)
    result = start.scatter_reduce(axis, spread, data, kind).narrow(axis, 1, count)
    if reduce == "mean":
        sizes = offsets.diff().view(*offsets.shape[:-1], count, *trailing)
        result = result / (sizes if initial is None else sizes.clamp(min=1))
    return result.clone(memory_format=torch.contiguous_format)


@decomposes(aten.masked_scatter_backward.default)
def masked_scatter_backward(grad: Tensor, mask: Tensor, sizes: Sequence[int]) -> Tensor:
    mask = mask.expand(grad.shape).flatten()
    # One more element takes what the mask leaves out.
    spread = grad.new_zeros(math.prod(sizes) + 1).scatter(0, mask.cumsum(0) * mask, grad.flatten())
    return spread[1:].clone().view(sizes)
