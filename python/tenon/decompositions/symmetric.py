"""The LDL factorization with Bunch and Kaufman's pivots, in LAPACK's form, and solves with it.

Each step of a loop takes a pivot of one row or of two. Every matrix of a batch is at a row `k` of
its own, and one that is finished stays as it is.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, where

from tenon.decompositions.rows import count_rows, get_column, get_row, swap_rows
from tenon.decompositions.table import decomposes, repeat
from tenon.decompositions.value_checks import require
from tenon.importer.registry import aten

#: It minimizes the bound on the growth of the elements.
_THRESHOLD = (1 + math.sqrt(17)) / 8


def _divide(x: Tensor, k: Tensor, is_pair: Tensor, first: Tensor, second: Tensor) -> list[Tensor]:
    """Solves with the pivot at `k`. A pair is scaled by its corner, so that nothing overflows."""
    top, corner = get_row(get_column(x, k), k), get_row(get_column(x, k), k + 1)
    a, c = top / corner, get_row(get_column(x, k + 1), k + 1) / corner
    u, v = first / corner, second / corner
    return [
        where(is_pair, (c * u - v) / (a * c - 1), first / top),
        where(is_pair, (a * v - u) / (a * c - 1), 0),
    ]


def _choose_pivot(x: Tensor, k: Tensor) -> tuple[Tensor, Tensor]:
    """The row to swap in, and whether the pivot is a pair."""
    rows, sizes = count_rows(x), get_column(x, k).abs()
    below, best = where(rows > k, sizes, 0).max(-2, keepdim=True)
    own, rival = get_row(sizes, k), get_column(x, best).abs()
    across = where((rows >= k) & (rows != best), rival, 0).amax(-2, keepdim=True)
    moves = (own < _THRESHOLD * below) & (own < _THRESHOLD * below * (below / across))
    return where(moves, best, k), moves & (get_row(rival, best) < _THRESHOLD * across)


def _eliminate(x: Tensor, pivots: Tensor, info: Tensor, k: Tensor) -> Sequence[Tensor]:
    """`x` has the factors before column `k`, and from there on the rest of the matrix."""
    rows, (chosen, is_pair) = count_rows(x), _choose_pivot(x, k)
    last, columns = k + is_pair, rows.mT
    x = where(columns >= k, swap_rows(swap_rows(x, last, chosen).mT, last, chosen).mT, x)
    first, second = get_column(x, k), where(is_pair, get_column(x, k + 1), 0)
    is_singular = ~is_pair & ~(get_row(first, k).abs() > 0) & (k < x.size(-1))
    lower = _divide(x, k, is_pair, first, second)
    rest = x - lower[0] * first.mT - lower[1] * second.mT
    updated = where(columns == k, lower[0], where(columns == last, lower[1], rest))
    return (
        where((rows > last) & (columns >= k) & ~is_singular, updated, x),
        where((rows == k) | (rows == last), where(is_pair, -chosen - 1, chosen + 1), pivots),
        where(is_singular & (info == 0), k + 1, info),
        last + 1,
    )


def _is_supported(x: Tensor) -> bool:
    return x.dtype in (torch.float32, torch.float64)


@decomposes(aten.linalg_ldl_factor_ex.default)
def ldl_factor(x: Tensor, *, hermitian: bool = False, check_errors: bool = False) -> Any:
    if not _is_supported(x):
        return NotImplemented
    factors, size = x.tril() + x.tril(-1).mT, x.size(-1)
    pivots, info = (x.new_zeros(*x.shape[:-2], n, 1, dtype=torch.long) for n in (size, 1))
    if x.numel():
        factors, pivots, info, _ = repeat(
            lambda x, _, __, k: (k < x.size(-1)).any(), _eliminate, [factors, pivots, info, info]
        )
    info = info[..., 0, 0].int()
    if check_errors:
        aten._linalg_check_errors(info, "torch.linalg.ldl_factor_ex", is_matrix=x.dim() == 2)
    return factors.tril().mT.contiguous().mT, pivots[..., 0].int(), info


def _solve_down(x: Tensor, k: Tensor, factors: Tensor, pivots: Tensor) -> Sequence[Tensor]:
    """With L and D."""
    rows, pivot, is_on = count_rows(x), get_row(pivots, k), k < x.size(-2)
    is_pair = pivot < 0
    last = k + is_pair
    moved = swap_rows(x, last, pivot.abs() - 1)
    first, second = get_row(moved, k), get_row(moved, k + 1)
    rest = (
        moved
        - get_column(factors, k) * first
        - where(is_pair, get_column(factors, last) * second, 0)
    )
    own = _divide(factors, k, is_pair, first, second)
    solved = where(rows == k, own[0], where(rows == last, own[1], rest))
    return where((rows >= k) & is_on, solved, x), last + 1


def _solve_up(x: Tensor, k: Tensor, factors: Tensor, pivots: Tensor) -> Sequence[Tensor]:
    """With the transpose of L."""
    rows, pivot, solved = count_rows(x), get_row(pivots, k), x
    first = k - (pivot < 0).long()
    for row in first, k:
        known = where(rows > k, get_column(factors, row) * x, 0).sum(-2, keepdim=True)
        solved = where(rows == row, x - known, solved)
    return where(k >= 0, swap_rows(solved, k, pivot.abs() - 1), x), first - 1


@decomposes(aten.linalg_ldl_solve.default)
def ldl_solve(factors: Tensor, pivots: Tensor, x: Tensor, *, hermitian: bool = False) -> Any:
    if not _is_supported(factors):
        return NotImplemented
    batch, size = torch.broadcast_shapes(factors.shape[:-2], x.shape[:-2]), x.size(-2)
    x, *fixed = (
        each.expand(*batch, *each.shape[-2:]).contiguous()
        for each in (x, factors, pivots.long()[..., None])
    )
    if x.numel():
        require((pivots != 0) & (pivots.abs() <= size), "a pivot is out of range")
        k = x.new_zeros(*batch, 1, 1, dtype=torch.long)
        x, _ = repeat(lambda x, k, *_: (k < x.size(-2)).any(), _solve_down, [x, k], *fixed)
        x, _ = repeat(lambda x, k, *_: (k >= 0).any(), _solve_up, [x, k + size - 1], *fixed)
    return x.mT.clone(memory_format=torch.contiguous_format).mT
