"""Transposed convolution, and the gradients of convolution, as plain convolutions."""

import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.proxy_tensor import disable_proxy_modes_tracing

from tenon.decompositions.table import along, decomposes
from tenon.importer.registry import aten

Sizes = Sequence[int]


def _crop(x: Tensor, sizes: Sizes) -> Tensor:
    corner: tuple[Any, ...] = (..., *map(slice, sizes))
    return x[corner]


def _each(rank: int, *lists: Sizes) -> list[list[int]]:
    return [list(values) * (rank // len(values)) for values in lists]


def _convolve(
    x: Tensor, weight: Tensor, bias: Tensor | None, *geometry: Sizes, groups: int
) -> Tensor:
    result: Tensor = aten.convolution(x, weight, bias, *geometry, False, [0], groups)
    return result


def _pad(x: Tensor, dim: int, before: int, after: int) -> Tensor:
    """A negative amount crops."""
    inner = [0, 0] * (x.dim() - dim - 1)
    x = (
        torch.constant_pad_nd(x, [*inner, max(before, 0), max(after, 0)])
        if max(before, after) > 0
        else x
    )
    return x.narrow(dim, max(-before, 0), x.size(dim) + min(before, 0) + min(after, 0))


def _transposed(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    geometry: Sequence[Sizes],
    sizes: Sizes,
    groups: int,
) -> Tensor:
    """Runs the mirrored filters over the input.

    Along a dimension with a stride, each phase of the result meets only every so many taps. The
    phases become features, and are then interleaved. Phases with one tap fewer get a convolution
    of their own, since a tap of 0 would spread a NaN. A dilation spreads the input out instead.
    """

    def convolve_from(dim: int, x: Tensor, filters: Tensor, bias: Tensor | None) -> Tensor:
        if dim == x.dim():
            mirrored = filters.flip(list(range(2, dim)))
            return _convolve(x, mirrored, bias, [1], [0], geometry[2], groups=groups)
        step, margin, gap, size = (each[dim - 2] for each in (*geometry, sizes))
        phases = int(step) if gap == 1 else 1
        if step > phases:
            x = _pad(x.unsqueeze(dim + 1), dim + 1, 0, step - 1).flatten(dim, dim + 1)
        first, end = margin // phases, (margin + size + phases - 1) // phases
        fewer, longer = divmod(int(filters.size(dim)), phases)
        by_phase = _pad(filters, dim, 0, -filters.size(dim) % phases).unflatten(dim, (-1, phases))
        parts = []
        for start, count, taps in (0, longer, fewer + 1), (longer, phases - longer, fewer):
            if count == 0:
                continue
            own_bias = bias if bias is None else bias[:, None].expand(-1, count).flatten()
            if taps:
                own = by_phase.narrow(dim, 0, taps).narrow(dim + 1, start, count)
                padded = _pad(x, dim, gap * (taps - 1) - first, end - x.size(dim))
                part = convolve_from(
                    dim + 1, padded, own.movedim(dim + 1, 1).flatten(0, 1), own_bias
                )
                parts.append(part.unflatten(1, (-1, count)).movedim(2, dim + 1))
            else:
                level = x.new_zeros(()) if bias is None else along(bias, 1, parts[0].dim())
                parts.append(
                    level.expand(*parts[0].shape[: dim + 1], count, *parts[0].shape[dim + 2 :])
                )
        return torch.cat(parts, dim + 1) if len(parts) > 1 else parts[0]

    filters = weight.unflatten(0, (groups, -1)).transpose(1, 2).flatten(0, 1)
    result = convolve_from(2, x, filters, bias)
    # Each dimension is followed by its phases. One copy interleaves them all.
    lengths, phases = result.shape[2::2], result.shape[3::2]
    result = result.reshape(*result.shape[:2], *map(operator.mul, lengths, phases))
    for dim, (count, margin, size) in enumerate(zip(phases, geometry[1], sizes, strict=True), 2):
        result = result.narrow(dim, margin % count, size)
    return result


@decomposes(aten.convolution.default)
def convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    transposed: bool,
    output_padding: Sizes,
    groups: int,
) -> Any:
    if x.size(1) == 0:
        # With no channels, eager's result has no features either.
        with disable_proxy_modes_tracing():
            geometry = stride, padding, dilation, transposed, output_padding
            shape = aten.convolution(x, weight, bias, *geometry, groups).shape
        return x.new_zeros(shape[0], 0, *shape[2:])
    if not transposed:
        return NotImplemented
    lists = _each(x.dim() - 2, stride, padding, dilation, output_padding)
    sizes = [
        (x.size(dim) - 1) * step - 2 * margin + gap * (weight.size(dim) - 1) + extra + 1
        for dim, (step, margin, gap, extra) in enumerate(zip(*lists, strict=True), 2)
    ]
    return _transposed(x, weight, bias, lists[:3], sizes, groups).clone()


def _correlate(
    x: Tensor, grad: Tensor, geometry: Sequence[Sizes], window: Sizes, groups: int
) -> Tensor:
    """The weight's gradient: the batch stands for the channels, and `grad` for the filters."""
    stride, padding, dilation = geometry
    batches = x.unflatten(1, (groups, -1)).transpose(0, 2).flatten(1, 2)
    result = _convolve(
        batches, grad.transpose(0, 1), None, dilation, padding, stride, groups=groups
    )
    return _crop(result.transpose(0, 1), window)


@decomposes(aten.convolution_backward.default)
def convolution_backward(
    grad: Tensor,
    x: Tensor,
    weight: Tensor,
    bias_sizes: Sizes | None,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    transposed: bool,
    output_padding: Sizes,
    groups: int,
    wanted: Sequence[bool],
) -> tuple[Tensor | None, ...]:
    if x.numel() == 0 or grad.numel() == 0:
        shapes = x.shape, weight.shape, bias_sizes or [weight.size(transposed) * groups**transposed]
        pairs = zip(shapes, wanted, strict=True)
        return tuple(grad.new_zeros(shape) if is_wanted else None for shape, is_wanted in pairs)
    geometry = _each(x.dim() - 2, stride, padding, dilation)
    of_input = of_weight = None
    if wanted[0] and transposed:
        of_input = _crop(_convolve(grad, weight, None, *geometry, groups=groups), x.shape[2:])
    elif wanted[0]:
        of_input = _transposed(grad, weight, None, geometry, x.shape[2:], groups)
    if wanted[1]:
        wide, narrow = (grad, x) if transposed else (x, grad)
        of_weight = _correlate(wide, narrow, geometry, weight.shape[2:], groups)
    return (
        *(each if each is None else each.clone() for each in (of_input, of_weight)),
        grad.sum([0, *range(2, grad.dim())]) if wanted[2] else None,
    )
