"""Ops that find the runs of equal elements."""

import contextvars
from typing import Any

import torch
from torch import Tensor, where
from torch.fx.experimental.symbolic_shapes import guard_or_false

from tenon.decompositions.table import decomposes
from tenon.decompositions.value_checks import require
from tenon.importer.registry import aten
from tenon.stored_dtypes import is_stored

#: Up to this length, the sort in eager's `mode` keeps equal elements in order.
_MAX_STABLE_LENGTH = 16
_is_left_to_eager = contextvars.ContextVar("is_left_to_eager", default=False)


def _starts_a_run(x: Tensor) -> Tensor:
    """Along the first dimension."""
    differs = x[1:] != x[:-1]
    return torch.cat([torch.ones_like(x[:1], dtype=torch.bool), differs])


def _group(rows: Tensor, is_first: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The first row of each run, the run of each row, and the length of each run."""
    runs, firsts = is_first.cumsum(0) - 1, is_first.nonzero()[:, 0]
    counts = torch.zeros_like(firsts).scatter_add(0, runs, torch.ones_like(runs))
    return rows.index_select(0, firsts), runs, counts


def _unsort(values: Tensor, order: Tensor) -> Tensor:
    return torch.empty_like(values).scatter(0, order, values)


def _rank_rows(rows: Tensor) -> Tensor:
    """Keys in the rows' lexicographic order. Each round merges pairs of columns."""
    while rows.size(1) > 1:
        rising, order = rows.sort(dim=0, stable=True)
        ranks = _unsort(_starts_a_run(rising).cumsum(0), order)
        ranks = torch.constant_pad_nd(ranks, [0, rows.size(1) % 2])
        rows = ranks[:, ::2] * (rows.size(0) + 1) + ranks[:, 1::2]
    return rows[:, 0]


def _is_supported(x: Tensor) -> bool:
    return not x.is_complex() and x.numel() != 0


def _finish(
    x: Tensor, found: tuple[Tensor, ...], has_inverse: bool, has_counts: bool
) -> tuple[Tensor, ...]:
    values, inverse, counts = found
    return (
        values,
        inverse.view(x.shape) if has_inverse else inverse.new_empty(0),
        counts if has_counts else counts.new_empty(0),
    )


@decomposes(aten._unique2.default)
def unique(x: Tensor, sorted: bool = True, inverse: bool = False, counts: bool = False) -> Any:
    if not _is_supported(x):
        return NotImplemented
    rising, order = x.flatten().sort(stable=True)
    values, runs, lengths = _group(rising, _starts_a_run(rising))
    return _finish(x, (values, _unsort(runs, order), lengths), inverse, counts)


@decomposes(aten._unique.default)
def unique_without_counts(x: Tensor, sorted: bool = True, inverse: bool = False) -> Any:
    """The gradient of `index_fill` calls it."""
    return unique(x, sorted, inverse)[:2] if _is_supported(x) else NotImplemented


@decomposes(aten.unique_dim.default)
def unique_slices(x: Tensor, dim: int, *_: bool) -> Any:
    if not _is_supported(x) or not x.is_cpu:
        return NotImplemented
    slices = x.movedim(dim, 0)
    rising, order = _rank_rows(slices.reshape(x.size(dim), -1)).sort(stable=True)
    values, runs, lengths = _group(slices[order], _starts_a_run(rising))
    return values.movedim(0, dim).contiguous(), _unsort(runs, order), lengths


@decomposes(aten.unique_consecutive.default)
def unique_consecutive(
    x: Tensor, inverse: bool = False, counts: bool = False, dim: int | None = None
) -> Any:
    if not _is_supported(x) or (dim is not None and not (x.is_cpu and x.dim())):
        return NotImplemented
    if dim is None:
        return _finish(x, _group(x.flatten(), _starts_a_run(x.flatten())), inverse, counts)
    slices = x.movedim(dim, 0)
    values, *rest = _group(slices, _starts_a_run(slices.reshape(x.size(dim), -1)).any(1))
    return values.movedim(0, dim).contiguous(), *rest


@decomposes(aten.mode.default)
def mode(x: Tensor, dim: int = -1, keepdim: bool = False) -> Any:
    """The least of the most frequent values, and the last place that has it.

    In a longer row, eager's place is an accident of its C++ library. The op then stays for its
    indices, and goes if nobody uses them.
    """
    if _is_left_to_eager.get():
        return NotImplemented
    if x.dim() == 0:
        return x.clone(), torch.zeros_like(x, dtype=torch.long)
    rising, order = x.movedim(dim, 0).sort(dim=0, stable=True)
    places = torch.arange(x.size(dim), device=x.device).view(-1, *[1] * (x.dim() - 1))
    starts = where(_starts_a_run(rising), places, 0).cummax(0).values
    best = (places - starts).argmax(0, keepdim=True)
    picked = (each.gather(0, best).movedim(0, dim) for each in (rising, order))
    values, indices = ((each if keepdim else each.squeeze(dim)).contiguous() for each in picked)
    if x.is_cpu and not guard_or_false(x.size(dim) <= _MAX_STABLE_LENGTH):
        token = _is_left_to_eager.set(True)
        try:
            indices = x.mode(dim, keepdim).indices
        finally:
            _is_left_to_eager.reset(token)
    return values, indices


@decomposes(aten.bincount.default)
def bincount(x: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Any:
    if x.is_floating_point() or x.dim() != 1 or not _is_supported(x):
        return NotImplemented
    require(x >= 0, "bincount only supports 1-d non-negative integral inputs")
    size: Any = (x.max().long() + 1).clamp(min=minlength).item()
    torch._check(size >= torch.sym_max(minlength, 1))
    if weights is None:
        weights = torch.ones_like(x, dtype=torch.long)
    elif weights.dtype != torch.float32:
        weights = weights.double()
    return weights.new_zeros(size).scatter_add(0, x.long(), weights)


@decomposes(aten.hash_tensor.default)
def hash_tensor(x: Tensor, dim: Any = (), *, keepdim: bool = False, mode: int = 0) -> Any:
    """The exclusive or of the elements as 64 bits. Each bit of it is the parity of a sum."""
    if mode != 0 or x.is_complex() or is_stored(x):
        return NotImplemented
    words = x.double().view(torch.int64) if x.is_floating_point() else x.long()
    shifts, dims = torch.arange(64, device=x.device), [n % max(x.dim(), 1) for n in dim]
    bits = words[..., None] >> shifts
    counts = bits.sum(dims or list(range(x.dim())), keepdim=keepdim) if x.dim() else bits
    return ((counts & 1) << shifts).sum(-1).view(torch.uint64)
