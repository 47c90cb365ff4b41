"""The kinds of interpolation that PyTorch has no decomposition for, or a slow one."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, where
from torch._prims_common import suggest_memory_format

from tenon.decompositions.table import along, decomposes, widen
from tenon.importer.registry import aten


def _triangle(x: Tensor) -> Tensor:
    return (1 - x).clamp(min=0)


def _cubic(x: Tensor, a: float = -0.5) -> Tensor:
    """Keys's filter."""
    outer = where(x < 2, ((a * x - 5 * a) * x + 8 * a) * x - 4 * a, 0)
    return where(x < 1, ((a + 2) * x - (a + 3)) * x * x + 1, outer)


def _antialiased(weigh: Callable[[Tensor], Tensor]) -> Callable[..., Any]:
    def resize(x: Tensor, sizes: Sequence[int], align_corners: bool, *scales: float | None) -> Any:
        """Each dimension is a product with a band matrix, which widens as the image shrinks."""
        if not x.is_floating_point():
            return NotImplemented
        result = widen(x)
        for dim, count, scale in zip((-2, -1), sizes, (*scales, None, None), strict=False):
            size = x.size(dim)
            if count == size:
                continue
            step = 1 / scale if scale else size / count
            if align_corners:
                step = (size - 1) / (count - 1) if count > 1 else 0
            centres, pixels = (
                torch.arange(n, dtype=result.dtype, device=x.device) + 0.5 for n in (count, size)
            )
            weights = weigh((pixels[:, None] - centres * step).abs() / max(step, 1))
            # NaN reaches only the pixels whose filters cover it.
            taps = where(
                weights == 0, 0, result.movedim(dim, -1)[..., None] * (weights / weights.sum(0))
            )
            result = taps.sum(-2).movedim(-1, dim)
        return result.to(x.dtype).clone(memory_format=suggest_memory_format(x))

    return resize


decomposes(aten._upsample_bilinear2d_aa.default)(_antialiased(_triangle))
decomposes(aten._upsample_bicubic2d_aa.default)(_antialiased(_cubic))


def _confine(place: Tensor, size: int, padding: int, margin: float) -> Tensor:
    """`padding` is zeros, border or reflection. The image ends `margin` beyond its last pixels."""
    if padding == 2:
        period = 2 * (size - 1 + 2 * margin)
        phase = (place + margin).abs().fmod(period) if period else place * 0
        place = phase.minimum(period - phase) - margin
    return place.clamp(0, size - 1) if padding else place


def _taps(
    position: Tensor, size: int, mode: int, padding: int, align_corners: bool
) -> tuple[Tensor, Tensor]:
    """The pixels around a position in [-1, 1], and their weights, in a new first dimension.

    `mode` is linear, nearest or cubic.
    """
    margin = 0 if align_corners else 0.5
    place = (position + 1) / 2 * (size - 1 + 2 * margin) - margin
    if mode != 2:
        place = _confine(place, size, padding, margin)
    if mode == 1:
        return place.round()[None], torch.ones_like(place)[None]
    first, end = (-1, 3) if mode else (0, 2)
    steps = along(torch.arange(first, end, dtype=place.dtype, device=place.device), 0, 3)
    pixels, distance = place.floor() + steps, (place - place.floor() - steps).abs()
    if mode == 0:
        return pixels, 1 - distance
    return _confine(pixels, size, padding, margin), _cubic(distance, -0.75)


@decomposes(aten.grid_sampler_2d.default, aten.grid_sampler_3d.default)
def sample(x: Tensor, grid: Tensor, mode: int, padding: int, align_corners: bool) -> Any:
    """One gather and one sum, over the taps along each dimension."""
    rank = x.dim() - 2
    if mode > 1 and rank > 2:
        return NotImplemented
    positions = widen(grid).flatten(1, -2).unbind(-1)[::-1]
    indices, factors = [], []
    for dim, (size, position) in enumerate(zip(x.shape[2:], positions, strict=True)):
        # They are [taps..., batch, point], with one dimension of taps for each of the image.
        pixels, weights = (
            each[(slice(None), *[None] * (rank - dim - 1))]
            for each in _taps(position, size, mode, padding, align_corners)
        )
        is_inside = (pixels >= 0) & (pixels < size)
        indices.append(where(is_inside, pixels, 0).int())
        factors.append((is_inside[..., None], weights[..., None]))
    batch = torch.arange(x.size(0), device=x.device)[:, None]
    values = aten.index(widen(x), [batch, None, *indices])
    for is_inside, weights in factors:
        values = where(is_inside, values * weights, 0)
    total = values.sum(list(range(rank))).movedim(-1, 1)
    return total.unflatten(-1, grid.shape[1:-1]).to(x.dtype).contiguous()
