"""The kinds of interpolation that PyTorch has no decomposition for."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, where
from torch._prims_common import suggest_memory_format

from tenon.decompositions.table import decomposes, widen
from tenon.importer.registry import aten


def _triangle(x: Tensor) -> Tensor:
    return (1 - x).clamp(min=0)


def _cubic(x: Tensor) -> Tensor:
    """Keys's filter, with a = -0.5."""
    return where(
        x < 1, (1.5 * x - 2.5) * x * x + 1, where(x < 2, ((2.5 - 0.5 * x) * x - 4) * x + 2, 0)
    )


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


def _source(position: Tensor, size: int, padding: int, align_corners: bool) -> Tensor:
    """From [-1, 1] to pixels. `padding` is zeros, border or reflection."""
    margin = 0 if align_corners else 0.5
    span = size - 1 + 2 * margin
    distance = (position + 1) / 2 * span
    if padding == 2:
        distance = span - (distance.abs() % (2 * span) - span).abs() if span else distance * 0
    return (distance - margin).clamp(0, size - 1) if padding else distance - margin


@decomposes(aten.grid_sampler_3d.default)
def sample_volume(x: Tensor, grid: Tensor, mode: int, padding: int, align_corners: bool) -> Any:
    if mode > 1:
        return NotImplemented
    sizes, choices = x.shape[2:], []
    for size, position in zip(sizes, widen(grid).flip(-1).unbind(-1), strict=True):
        place = _source(position, size, padding, align_corners)
        low = place.floor()
        taps = (
            [(place.round(), torch.ones_like(place))]
            if mode
            else [(low, low + 1 - place), (low + 1, place - low)]
        )
        choices.append(taps)
    batch = torch.arange(x.size(0), device=x.device).view(-1, 1, 1, 1)
    total: Any = 0
    for corner in itertools.product(*choices):
        places, weights = zip(*corner, strict=True)
        inside: Any = (
            math.prod(
                (place >= 0) & (place < size) for place, size in zip(places, sizes, strict=True)
            )
            != 0
        )
        values = widen(x).movedim(1, -1)[
            (batch, *(where(inside, place, 0).long() for place in places))
        ]
        weight: Any = math.prod(weights)
        total = total + where(inside[..., None], values * weight[..., None], 0)
    return total.movedim(-1, 1).to(x.dtype).contiguous()
