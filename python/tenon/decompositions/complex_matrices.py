"""Cholesky, LU, QR and the triangular solve of complex matrices, which the dialect's ops lack.

The first and the last are those of a real matrix of twice the size. The other two are loops that
take one column at a time, with LAPACK's pivots and reflections.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, where

from tenon.decompositions.rows import count_rows, get_column, get_row, swap_rows
from tenon.decompositions.table import repeat


def _to_real_rows(x: Tensor) -> Tensor:
    return torch.stack([x.real, x.imag], -2).flatten(-3, -2)


def _to_complex_rows(x: Tensor) -> Tensor:
    return torch.complex(x[..., 0::2, :], x[..., 1::2, :])


def _to_real(x: Tensor) -> Tensor:
    """Each element becomes the 2 by 2 matrix that multiplies by it."""
    turned = torch.complex(-x.imag, x.real)
    return torch.stack([_to_real_rows(x), _to_real_rows(turned)], -1).flatten(-2)


def solve_triangular(x: Tensor, rhs: Tensor, upper: bool, unit: bool) -> Tensor:
    """With a diagonal of ones, the real matrix is triangular too."""
    if not unit:
        diagonal = x.diagonal(0, -2, -1)[..., None]
        x, rhs = x / diagonal, rhs / diagonal
    real = _to_real(x.triu(1) if upper else x.tril(-1))
    solution = torch.linalg.solve_triangular(
        real, _to_real_rows(rhs), upper=upper, unitriangular=True
    )
    return _to_complex_rows(solution)


def cholesky(x: Tensor) -> tuple[Tensor, Tensor]:
    lower, info = torch.linalg.cholesky_ex(_to_real(torch.complex(x.real, x.imag.tril(-1))))
    return _to_complex_rows(lower[..., 0::2]), (info + 1) // 2


def _eliminate(x: Tensor, pivots: Tensor, info: Tensor, k: Tensor) -> Sequence[Tensor]:
    rows, columns, own = count_rows(x), count_rows(x.mT).mT, get_column(x, k)
    best = where(rows >= k, own.real.abs() + own.imag.abs(), -1).argmax(-2, keepdim=True)
    x, pivot = swap_rows(x, k, best), get_row(own, best)
    lower = get_column(x, k) / where(pivot == 0, 1, pivot)
    updated = where(columns == k, lower, x - lower * get_row(x, k))
    return (
        where((rows > k) & (columns >= k), updated, x),
        where(count_rows(pivots) == k, best + 1, pivots),
        where((pivot == 0) & (info == 0), k + 1, info),
        k + 1,
    )


def _reflect(x: Tensor, taus: Tensor, k: Tensor) -> Sequence[Tensor]:
    rows, columns, own = count_rows(x), count_rows(x.mT).mT, get_column(x, k)
    first, below = get_row(own, k), where(rows > k, own, 0)
    # The norm is scaled, so that its squares neither overflow nor vanish.
    sizes = where(rows >= k, own.abs(), 0)
    scale = sizes.amax(-2, keepdim=True)
    norm = scale * (sizes / scale).square().sum(-2, keepdim=True).sqrt()
    stays = (below == 0).all(-2, keepdim=True) & (first.imag == 0)
    beta = where(stays, first.real, -norm.copysign(first.real))
    tau = where(stays, 0, (beta - first) / beta)
    vector = where(rows == k, 1, where(stays, 0, below / (first - beta)))
    reflected = x - tau.conj() * vector * (vector.conj() * x).sum(-2, keepdim=True)
    updated = where(columns == k, where(rows == k, beta, vector), reflected)
    return (
        where((rows >= k) & (columns >= k), updated, x),
        where(count_rows(taus) == k, tau, taus),
        k + 1,
    )


def _goes_on(_: Tensor, steps: Tensor, *rest: Tensor) -> Tensor:
    return (rest[-1] < steps.size(-2)).any()


def _start(x: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """An entry for each step, and the number of the first."""
    steps = torch.sym_min(*x.shape[-2:])
    first = x.new_zeros(*x.shape[:-2], 1, 1, dtype=torch.long)
    return x.new_zeros(*x.shape[:-2], steps, 1, dtype=dtype), first


def lu_factor(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    pivots, info = _start(x, torch.long)
    if x.numel():
        x, pivots, info, _ = repeat(_goes_on, _eliminate, [x, pivots, info, info])
    return x.clone(), pivots[..., 0].int(), info[..., 0, 0].int()


def geqrf(x: Tensor) -> tuple[Tensor, Tensor]:
    taus, first = _start(x, x.dtype)
    if x.numel():
        x, taus, _ = repeat(_goes_on, _reflect, [x, taus, first])
    return x.clone(), taus[..., 0]
