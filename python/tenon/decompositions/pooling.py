"""Pooling over windows of unequal sizes, and the gradients of pooling."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, where

from tenon.decompositions.table import along, decomposes, widen
from tenon.importer.registry import aten


class Windows(NamedTuple):
    """Along one dimension, which counts from the end."""

    dim: int
    #: For each window and tap, the nearest place in the window, and whether it is that tap's.
    places: Tensor
    is_real: Tensor
    divisors: Tensor


def _windows(dim: int, starts: Tensor, ends: Tensor, taps: int, divisors: Tensor) -> Windows:
    places = starts[:, None] + torch.arange(taps, device=starts.device)
    return Windows(dim, places.minimum(ends[:, None] - 1), places < ends[:, None], divisors)


def _adaptive(x: Tensor, sizes: Sequence[int]) -> Iterator[Windows]:
    for dim, count in enumerate(sizes, -len(sizes)):
        size, steps = x.size(dim), torch.arange(count, device=x.device)
        starts, ends = steps * size // count, ((steps + 1) * size + count - 1) // count
        yield _windows(dim, starts, ends, size // count + 2, ends - starts)


def _regular(
    x: Tensor,
    sizes: Sequence[int],
    window: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Iterator[Windows]:
    for dim, count in enumerate(sizes, -len(sizes)):
        taps, step, margin = (each[dim % len(each)] for each in (window, stride or window, padding))
        first = torch.arange(count, device=x.device) * step - margin
        starts, ends = first.clamp(min=0), (first + taps).clamp(max=x.size(dim))
        divisors = (
            (first + taps).clamp(max=x.size(dim) + margin) - first
            if count_include_pad
            else ends - starts
        )
        if divisor_override:
            divisors = torch.full_like(first, divisor_override if dim == -1 else 1)
        yield _windows(dim, starts, ends, taps, divisors)


def _divisors(every: Sequence[Windows]) -> Any:
    return math.prod(along(each.divisors, each.dim, len(every)) for each in every)


def _average(x: Tensor, every: Sequence[Windows]) -> Tensor:
    total = widen(x)
    for dim, places, is_real, _ in every:
        total = where(is_real, total.movedim(dim, -1)[..., places], 0).sum(-1).movedim(-1, dim)
    rounding = None if x.is_floating_point() else "trunc"
    return _laid_out_like(total.div(_divisors(every), rounding_mode=rounding).to(x.dtype), x)


def _spread(grad: Tensor, x: Tensor, every: Sequence[Windows]) -> Tensor:
    shares = widen(grad) / _divisors(every)
    for dim, places, is_real, _ in every:
        taps = where(is_real, shares.movedim(dim, -1)[..., None], 0).flatten(-2)
        zeros = taps.new_zeros(*taps.shape[:-1], x.size(dim))
        shares = zeros.scatter_add(-1, places.flatten().expand(taps.shape), taps).movedim(-1, dim)
    return _laid_out_like(shares.to(grad.dtype), x)


def _laid_out_like(result: Tensor, x: Tensor) -> Tensor:
    return result.contiguous(memory_format=torch._prims_common.suggest_memory_format(x))


@decomposes(aten._adaptive_avg_pool2d.default, aten._adaptive_avg_pool3d.default)
def adaptive_average(x: Tensor, sizes: Sequence[int]) -> Any:
    if 0 in sizes:
        return x.new_zeros(*x.shape[: -len(sizes)], *sizes)
    if all(x.size(dim) % count == 0 for dim, count in enumerate(sizes, -len(sizes))):
        return NotImplemented
    return _average(x, list(_adaptive(x, sizes)))


@decomposes(aten.adaptive_max_pool2d.default, aten.adaptive_max_pool3d.default)
def adaptive_maximum(x: Tensor, sizes: Sequence[int]) -> Any:
    if 0 in sizes:
        return NotImplemented
    rank, flat = len(sizes), torch.zeros((), dtype=torch.long, device=x.device)
    for dim, places, _, _ in _adaptive(x, sizes):
        shape = [1] * (2 * rank)
        shape[dim - rank], shape[dim] = places.shape
        flat = flat * x.size(dim) + places.view(shape)
    flat = flat.flatten(rank)
    taps = x.flatten(-rank)[..., flat]
    # As in eager, the last NaN wins.
    best = where(
        taps.isnan().any(-1), taps.size(-1) - 1 - taps.flip(-1).argmax(-1), taps.argmax(-1)
    )
    indices = flat.expand(taps.shape).gather(-1, best[..., None]).squeeze(-1)
    return _laid_out_like(taps.amax(-1), x), _laid_out_like(indices, x)


def _add(rank: int) -> None:
    def register(name: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
        return decomposes(getattr(aten, name.format(rank)).default)

    @register("avg_pool{}d")
    def unusual_average(x: Tensor, *options: Any) -> Any:
        if x.is_floating_point() and (len(options) < 6 or not options[5]):
            return NotImplemented
        sizes = getattr(aten, f"avg_pool{rank}d")(x.float(), *options[:4]).shape[-rank:]
        return _average(x, list(_regular(x, sizes, *options)))

    @register("avg_pool{}d_backward")
    def average_backward(grad: Tensor, x: Tensor, *options: Any) -> Tensor:
        return _spread(grad, x, list(_regular(x, grad.shape[-rank:], *options)))

    @register("_adaptive_avg_pool{}d_backward")
    def adaptive_average_backward(grad: Tensor, x: Tensor) -> Tensor:
        return _spread(grad, x, list(_adaptive(x, grad.shape[-rank:])))

    @register("adaptive_max_pool{}d_backward")
    @register("max_pool{}d_with_indices_backward")
    def maximum_backward(grad: Tensor, x: Tensor, *options: Any) -> Tensor:
        zeros = grad.new_zeros(*x.shape[:-rank], math.prod(x.shape[-rank:]))
        total = zeros.scatter_add(-1, options[-1].flatten(-rank), grad.flatten(-rank))
        return _laid_out_like(total.view(x.shape), x)


_add(2)
_add(3)
