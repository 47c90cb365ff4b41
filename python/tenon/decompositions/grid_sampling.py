"""`grid_sample` as one gather and one sum, and its gradients."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor, where

from tenon.decompositions.resampling import cubic
from tenon.decompositions.table import along, decomposes, widen
from tenon.importer.registry import aten

_LINEAR, _NEAREST, _CUBIC = range(3)
_KEYS_PARAMETER = -0.75


class Taps(NamedTuple):
    """Along one dimension. Each is [taps..., batch, point], with taps for each of the image's."""

    pixels: Tensor
    is_inside: Tensor
    weights: Tensor
    #: The derivatives of the weights by the position.
    slopes: Tensor


def _confine(place: Tensor, size: int, padding: int, margin: float) -> tuple[Tensor, Tensor]:
    """The place in the image, and its derivative.

    `padding` is zeros, border or reflection. The image ends `margin` beyond its last pixels.
    """
    slope = torch.ones_like(place)
    if padding == 2:
        period = 2 * (size - 1 + 2 * margin)
        phase = (place + margin).abs().fmod(period) if period else place * 0
        slope = where((place < -margin) ^ (2 * phase >= period), -slope, slope)
        place = phase.minimum(period - phase) - margin
    if not padding:
        return place, slope
    return place.clamp(0, size - 1), where((place > 0) & (place < size - 1), slope, 0)


def _cubic_slope(x: Tensor, a: float) -> Tensor:
    return where(x < 1, (3 * (a + 2) * x - 2 * (a + 3)) * x, (3 * a * x - 10 * a) * x + 8 * a)


def _find_neighbours(
    position: Tensor, size: int, mode: int, padding: int, align_corners: bool
) -> tuple[Tensor, ...]:
    """The pixels around a position in [-1, 1], their weights and slopes, in a new dimension."""
    margin = 0 if align_corners else 0.5
    extent = size - 1 + 2 * margin
    place, slope = _confine(
        (position + 1) / 2 * extent - margin, size, padding * (mode != _CUBIC), margin
    )
    if mode == _NEAREST:
        return place.round()[None], torch.ones_like(place)[None], torch.zeros_like(place)[None]
    first, end = (0, 2) if mode == _LINEAR else (-1, 3)
    steps = along(torch.arange(first, end, dtype=place.dtype, device=place.device), 0, 3)
    pixels, distance = place.floor() + steps, (place - place.floor() - steps).abs()
    of_distance = where(steps > 0, -slope, slope) * (extent / 2)
    if mode == _LINEAR:
        return pixels, 1 - distance, -of_distance
    return (
        _confine(pixels, size, padding, margin)[0],
        cubic(distance, _KEYS_PARAMETER),
        _cubic_slope(distance, _KEYS_PARAMETER) * of_distance,
    )


def _find_taps(x: Tensor, grid: Tensor, *options: Any) -> list[Taps]:
    positions, found = widen(grid).flatten(1, -2).unbind(-1)[::-1], []
    for dim, (size, position) in enumerate(zip(x.shape[2:], positions, strict=True)):
        pixels, weights, slopes = (
            each[(slice(None), *[None] * (x.dim() - dim - 3))]
            for each in _find_neighbours(position, size, *options)
        )
        is_inside = (pixels >= 0) & (pixels < size)
        found.append(Taps(where(is_inside, pixels, 0).int(), is_inside, weights, slopes))
    return found


def _address(x: Tensor, taps: list[Taps]) -> list[Tensor | None]:
    """The indices that give [taps..., batch, point, channel]."""
    return [
        torch.arange(x.size(0), device=x.device)[:, None],
        None,
        *(each.pixels for each in taps),
    ]


def _weigh(values: Tensor, taps: list[Taps], differentiated: int | None = None) -> Tensor:
    for dim, each in enumerate(taps):
        factors = each.slopes if dim == differentiated else each.weights
        values = where(each.is_inside[..., None], values * factors[..., None], 0)
    return values


@decomposes(aten.grid_sampler_2d.default, aten.grid_sampler_3d.default)
def sample(x: Tensor, grid: Tensor, mode: int, padding: int, align_corners: bool) -> Any:
    if mode == _CUBIC and x.dim() > 4:
        return NotImplemented
    taps = _find_taps(x, grid, mode, padding, align_corners)
    values = _weigh(aten.index(widen(x), _address(x, taps)), taps)
    total = values.sum(list(range(len(taps)))).movedim(-1, 1)
    return total.unflatten(-1, grid.shape[1:-1]).to(x.dtype).contiguous()


@decomposes(aten.grid_sampler_2d_backward.default, aten.grid_sampler_3d_backward.default)
def sample_backward(
    grad: Tensor, x: Tensor, grid: Tensor, mode: int, padding: int, align_corners: bool, wanted: Any
) -> Any:
    if mode == _CUBIC and x.dim() > 4:
        return NotImplemented
    taps = _find_taps(x, grid, mode, padding, align_corners)
    incoming = widen(grad).reshape(*grad.shape[:2], math.prod(grad.shape[2:])).movedim(1, -1)
    shares = _weigh(incoming, taps)
    of_image = aten.index_put(shares.new_zeros(x.shape), _address(x, taps), shares, True)
    products = (aten.index(widen(x), _address(x, taps)) * incoming).sum(-1, keepdim=True)
    dims = list(range(len(taps)))
    of_grid = torch.cat([_weigh(products, taps, dim).sum(dims) for dim in reversed(dims)], -1)
    if mode == _NEAREST:
        of_grid = torch.zeros_like(of_grid)
    return of_image.to(x.dtype) if wanted[0] else None, of_grid.reshape(grid.shape).to(grid.dtype)
