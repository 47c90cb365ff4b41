"""What a sort, a search or a scan by doubling gives."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, where

from tenon.decompositions.table import decomposes, positions
from tenon.importer.registry import aten

Pair = tuple[Tensor, Tensor]


@decomposes(aten.nanmedian.dim)
def nanmedian(x: Tensor, dim: int, keepdim: bool = False) -> Pair:
    if x.dim() == 0 or not x.is_floating_point():
        return median(x, dim, keepdim)
    place = ((x == x).sum(dim, keepdim=True) - 1).clamp(min=0) // 2
    index = x.argsort(dim=dim, stable=True).gather(dim, place)
    value = x.gather(dim, index)
    return (value, index) if keepdim else (value.squeeze(dim), index.squeeze(dim))


@decomposes(aten.median.dim)
def median(x: Tensor, dim: int, keepdim: bool = False) -> Pair:
    """Its place in sorted order depends on no value, so the rest need not be sorted."""
    if x.dim() == 0:
        return x.clone(), torch.zeros_like(x, dtype=torch.long)
    index = x.argsort(dim=dim, stable=True).narrow(dim, (x.size(dim) - 1) // 2, 1)
    if x.is_floating_point():
        first_nan = where(x.isnan(), positions(x, dim), x.size(dim)).amin(dim, keepdim=True)
        index = where(first_nan < x.size(dim), first_nan, index)
    value = x.gather(dim, index)
    return (value, index.clone()) if keepdim else (value.squeeze(dim), index.squeeze(dim).clone())


def _of_all(function: Callable[[Tensor, int], Pair]) -> Callable[[Tensor], Any]:
    return lambda x: function(x.flatten(), 0)[0] if x.numel() else NotImplemented


decomposes(aten.median.default)(_of_all(median))
decomposes(aten.nanmedian.default)(_of_all(nanmedian))


@decomposes(aten.topk.default)
def topk(x: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
    """The k greatest are in the k chunks with the greatest maxima, so far less is sorted."""
    size = x.size(dim) if x.dim() else 1
    is_static = isinstance(size, int) and isinstance(k, int)
    if not (is_static and largest and x.is_floating_point() and 0 < 64 * k <= size):
        return NotImplemented
    width, rows = 1 << (math.isqrt(size // k).bit_length() - 1), x.movedim(dim, -1)
    padded = torch.constant_pad_nd(rows, [0, -size % width], -math.inf)
    chunks = padded.unflatten(-1, (-1, width)).amax(-1).topk(k).indices.sort().values
    places = (chunks[..., None] * width + torch.arange(width, device=x.device)).flatten(-2)
    values, chosen = padded.gather(-1, places).topk(k)
    return tuple(each.movedim(-1, dim).contiguous() for each in (values, places.gather(-1, chosen)))


@decomposes(aten.cumprod.default)
def complex_cumprod(x: Tensor, dim: int, dtype: torch.dtype | None = None) -> Any:
    """Each step multiplies an element by the one twice as far before it."""
    if not (dtype or x.dtype).is_complex:
        return NotImplemented
    x, distance = x.to(dtype or x.dtype), 1
    while x.dim() and distance < x.size(dim):
        place = positions(x, dim)
        earlier = x.index_select(dim, (place.flatten() - distance).clamp(min=0))
        x = where(place < distance, x, earlier * x)
        distance *= 2
    return x.clone()


@decomposes(aten.prod.default, aten.prod.dim_int)
def complex_prod(
    x: Tensor, dim: int | None = None, keepdim: bool = False, dtype: torch.dtype | None = None
) -> Any:
    if not (dtype or x.dtype).is_complex:
        return NotImplemented
    if dim is None or x.dim() == 0:
        x, dim, keepdim = x.flatten(), 0, False
    ones = torch.ones_like(x.sum(dim, keepdim=True))
    last = complex_cumprod(torch.cat([ones, x], dim), dim, dtype).narrow(dim, x.size(dim), 1)
    return (last if keepdim else last.squeeze(dim)).clone()


@decomposes(aten.searchsorted.Tensor, aten.searchsorted.Scalar)
def searchsorted(
    sequence: Tensor,
    values: Tensor | float,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    dtype = torch.result_type(sequence, values)
    keys = (
        values.to(dtype)
        if isinstance(values, Tensor)
        else sequence.new_full((), values, dtype=dtype)
    )
    sequence = (sequence if sorter is None else sequence.gather(-1, sorter)).to(dtype)
    flat = keys.flatten() if sequence.dim() == 1 else keys
    length, steps = sequence.size(-1), 0
    while 1 << steps <= length:
        steps += 1
    # The same probes as eager's, which decide where NaN goes.
    low = torch.zeros(flat.shape, dtype=torch.long, device=flat.device)
    high = low + length
    for _ in range(steps):
        middle = (low + high) >> 1
        probe = sequence.gather(-1, middle.clamp(max=length - 1))
        is_past = (middle < high) & ~(probe > flat if right or side == "right" else probe >= flat)
        low, high = where(is_past, middle + 1, low), where(is_past, high, middle)
    return low.reshape(keys.shape).to(torch.int32 if out_int32 else torch.long)


@decomposes(aten.bucketize.Tensor, aten.bucketize.Scalar)
def bucketize(values: Tensor | float, boundaries: Tensor, **options: Any) -> Tensor:
    return searchsorted(boundaries, values, **options)
