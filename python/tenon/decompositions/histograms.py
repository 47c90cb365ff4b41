"""Histograms, as a search for each element's bin and a scatter."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, where

from tenon.decompositions.table import decomposes
from tenon.decompositions.value_checks import require
from tenon.importer.registry import aten


@decomposes(aten.histc.default)
def histc(x: Tensor, bins: int = 100, min: float = 0, max: float = 0) -> Any:
    if x.dtype.itemsize < 4 or not math.isfinite(max - min):
        return NotImplemented
    flat = x.flatten()
    low, high = flat.new_full((), min), flat.new_full((), max)
    if min == max and x.numel():
        low, high = flat.min(), flat.max()
        torch._assert_async((high - low).isfinite(), "the range of histc is not finite")
    low, high = where(low == high, low - 1, low), where(low == high, high + 1, high)
    place = ((flat - low) * bins / (high - low)).long().clamp(0, bins - 1)
    return x.new_zeros(bins).scatter_add(0, place, ((flat >= low) & (flat <= high)).to(x.dtype))


def _space_edges(values: Tensor, count: int, bounds: Sequence[float] | None) -> Tensor:
    if bounds or not values.numel():
        low, high = (values.new_full((), end, dtype=torch.float64) for end in bounds or (0, 1))
    else:
        low, high = values.min().double(), values.max().double()
        require(low.isfinite() & high.isfinite(), "the range of a histogram is not finite")
    margin = where(low == high, 0.5, 0)
    low, high = (low - margin).to(values.dtype), (high + margin).to(values.dtype)
    # As `linspace`, which counts from the nearer end, and rounds each edge once.
    step, places = ((high - low) / count).double(), torch.arange(count + 1, device=values.device)
    rising, falling = low + step * places.double(), high - step * (count - places).double()
    return where(places < (count + 1) // 2, rising, falling).to(values.dtype)


@decomposes(aten._histogramdd_bin_edges.default)
def find_edges(
    x: Tensor, bins: Sequence[int], *, range: Sequence[float] | None = None, **_: Any
) -> list[Tensor]:
    return [
        _space_edges(x[..., dim], count, range and range[2 * dim : 2 * dim + 2])
        for dim, count in enumerate(bins)
    ]


@decomposes(aten._histogramdd_from_bin_tensors.default)
def count_points(
    x: Tensor, bins: Sequence[Tensor], *, weight: Tensor | None = None, density: bool = False
) -> Tensor:
    """Each bin has its left edge, and the last one its right edge too."""
    points, shape = x.flatten(0, -2), [edges.numel() - 1 for edges in bins]
    amounts = points.new_ones(points.size(0)) if weight is None else weight.flatten()
    places = torch.zeros_like(amounts, dtype=torch.long)
    for values, edges, count in zip(points.unbind(1), bins, shape, strict=True):
        amounts = where((values >= edges[0]) & (values <= edges[-1]), amounts, 0)
        own = torch.searchsorted(edges.contiguous(), values.contiguous(), right=True) - 1
        places = places * count + own.clamp(0, count - 1)
    counts = x.new_zeros(math.prod(shape)).scatter_add(0, places, amounts).view(shape)
    if density:
        counts = counts / counts.sum()
        for dim, edges in enumerate(bins):
            counts = counts / edges.diff().view(-1, *[1] * (len(bins) - dim - 1))
    return counts


@decomposes(aten._histogramdd_from_bin_cts.default)
def count_in_even_bins(
    x: Tensor, bins: Sequence[int], *, range: Sequence[float] | None = None, **options: Any
) -> Tensor:
    return count_points(x, find_edges(x, bins, range=range), **options)


@decomposes(aten.histogram.bins_tensor, aten.histogram.bin_ct)
def histogram(
    x: Tensor, bins: Any = 100, *, range: Sequence[float] | None = None, **options: Any
) -> tuple[Tensor, Tensor]:
    edges = bins.clone() if isinstance(bins, Tensor) else _space_edges(x, bins, range)
    return count_points(x.reshape(x.numel(), 1), [edges], **options), edges
