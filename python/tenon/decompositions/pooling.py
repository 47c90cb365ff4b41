"""Pooling over windows of unequal sizes, and the gradients of pooling."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, where
from torch.fx.experimental.symbolic_shapes import statically_known_true

from tenon.decompositions.table import along, decomposes, widen
from tenon.importer.registry import aten


class Windows(NamedTuple):
    """Along one dimension, which counts from the end."""

    dim: int
    #: For each window and tap, a place in the tensor, and whether it is in the window. The places
    #: of one window are adjacent.
    places: Tensor
    is_real: Tensor
    divisors: Tensor

    def read(self, x: Tensor, outside: float) -> Tensor:
        """The windows replace their dimension, and their taps come last."""
        dim = x.dim() + self.dim
        taps = x.unfold(dim, self.places.size(1), 1).index_select(dim, self.places[:, 0])
        return where(self.align(self.is_real), taps, outside)

    def align(self, table: Tensor) -> Tensor:
        """Makes a value for each window and tap broadcast with what `read` gives."""
        return table[(slice(None), *[None] * (-self.dim - 1))]


def _windows(
    x: Tensor, dim: int, starts: Tensor, ends: Tensor, taps: int, divisors: Tensor
) -> Windows:
    length: Any = torch.sym_min(taps, x.size(dim))
    places = starts.clamp(max=x.size(dim) - length)[:, None] + torch.arange(length, device=x.device)
    return Windows(dim, places, (places >= starts[:, None]) & (places < ends[:, None]), divisors)


def _adaptive(x: Tensor, sizes: Sequence[int]) -> Iterator[Windows]:
    for dim, count in enumerate(sizes, -len(sizes)):
        size, steps = x.size(dim), torch.arange(count, device=x.device)
        starts, ends = steps * size // count, ((steps + 1) * size + count - 1) // count
        yield _windows(x, dim, starts, ends, size // count + 2, ends - starts)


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
        yield _windows(x, dim, starts, ends, taps, divisors)


def _divisors(every: Sequence[Windows]) -> Any:
    return math.prod(along(each.divisors, each.dim, len(every)) for each in every)


def _average(x: Tensor, every: Sequence[Windows]) -> Tensor:
    total = widen(x)
    for windows in every:
        total = windows.read(total, 0).sum(-1)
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
    least = -math.inf if x.is_floating_point() else torch.iinfo(x.dtype).min
    is_small = statically_known_true(math.prod(x.shape[-len(sizes) :]) < 1 << 31)
    narrowest = torch.int32 if is_small else torch.long
    maxima, indices, stride = x, None, 1
    for windows in reversed(list(_adaptive(x, sizes))):
        taps = windows.read(maxima, least)
        maxima = taps.amax(-1)
        places = windows.align(windows.places * stride).to(narrowest)
        if indices is not None:
            places = places + windows.read(indices, 0)
        # As in eager, the last NaN wins, or else the first maximum.
        is_best = windows.align(windows.is_real) & (taps == maxima[..., None])
        keys = where(taps.isnan(), places, where(is_best, ~places, torch.iinfo(narrowest).min))
        best = keys.amax(-1)
        indices, stride = where(best < 0, ~best, best), stride * x.size(windows.dim)
    assert indices is not None
    return _laid_out_like(maxima, x), _laid_out_like(indices.long(), x)


@decomposes(aten.fractional_max_pool2d.default, aten.fractional_max_pool3d.default)
def fractional_maximum(
    x: Tensor, window: Sequence[int], sizes: Sequence[int], samples: Tensor
) -> Any:
    """Each plane has windows of its own. A sample for each dimension says where they start."""
    if x.dtype.itemsize < 4:
        return NotImplemented
    rank, planes = len(sizes), x.shape[: -len(sizes)]
    samples = samples[: math.prod(planes[:-1])].reshape(*planes, rank)
    places: Any = 0
    for dim, (taps, count) in enumerate(zip(window, sizes, strict=True)):
        size, steps = x.size(dim - rank), torch.arange(count, device=x.device)
        # In two dimensions, eager takes the width's sample first.
        sample = samples[..., 1 - dim if rank == 2 else dim, None]
        gaps: Any = torch.sym_max(count - 1, 1)
        spacing = sample.new_full((), size - taps) / gaps
        starts = ((steps + sample) * spacing).long() - (sample * spacing).long()
        starts = where(steps == count - 1, size - taps, starts)
        starts = starts.view(*planes, *[1] * dim, count, *[1] * (2 * rank - dim - 1))
        places = places * size + starts + along(torch.arange(taps, device=x.device), dim, rank)
    places = places.flatten(-rank)
    values = x.flatten(-rank).gather(-1, places.flatten(-rank - 1)).view(places.shape)
    last_nan = where(values.isnan(), places, -1).amax(-1)
    first_best = places.gather(-1, values.argmax(-1, keepdim=True)).squeeze(-1)
    return values.amax(-1), where(last_nan >= 0, last_nan, first_best)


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
    @register("fractional_max_pool{}d_backward")
    @register("max_pool{}d_with_indices_backward")
    def maximum_backward(grad: Tensor, x: Tensor, *options: Any) -> Tensor:
        zeros = grad.new_zeros(*x.shape[:-rank], math.prod(x.shape[-rank:]))
        total = zeros.scatter_add(-1, options[-1].flatten(-rank), grad.flatten(-rank))
        return _laid_out_like(total.view(x.shape), x)


_add(2)
_add(3)
