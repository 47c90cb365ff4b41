"""Ops that are a gather or a scatter, with indices that take some computing."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, where
from torch._prims_common import is_non_overlapping_and_dense_or_false
from torch.fx.experimental.symbolic_shapes import guard_or_false

from tenon.decompositions.table import along, decomposes, widen
from tenon.decompositions.value_checks import require
from tenon.importer.registry import aten


def get_identity(reduce: str, dtype: torch.dtype) -> float:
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
    start = x if include_self else x.scatter(dim, index, get_identity(reduce, x.dtype))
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
    given = [(dim, index) for dim, index in enumerate(indices) if index is not None]
    if len(given) != 1 or given[0][1].dtype != torch.bool:
        return NotImplemented
    ((first, mask),) = given
    rest = x.dim() - first - mask.dim()
    # The values get one dimension for the selected elements, and no more than the result has.
    shape = [*[1] * x.dim(), 1, *values.shape][-(first + 1 + rest) :]
    values = values.reshape(shape).to(x.dtype)
    if guard_or_false(shape[first] == 1):
        placed = values.unflatten(first, [1] * mask.dim()) if mask.dim() else values.squeeze(first)
    else:
        require(mask.sum() == shape[first], "a mask selects more or fewer elements than the values")
        # Values with no elements still need one for the others to read.
        padded = torch.constant_pad_nd(values, [0, 0] * rest + [1, 0])
        places = (mask.flatten().cumsum(0).clamp(max=shape[first]) * mask.flatten()).view(
            mask.shape
        )
        placed = aten.index(padded, [*[None] * first, places])
    return where(mask.reshape(*mask.shape, *[1] * rest), x + placed if accumulate else placed, x)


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


@decomposes(aten.masked_scatter_backward.default)
def masked_scatter_backward(grad: Tensor, mask: Tensor, sizes: Sequence[int]) -> Tensor:
    mask = mask.expand(grad.shape).flatten()
    # One more element takes what the mask leaves out.
    spread = grad.new_zeros(math.prod(sizes) + 1).scatter(0, mask.cumsum(0) * mask, grad.flatten())
    return spread[1:].clone().view(sizes)
