"""Solves, inverses and determinants, from Cholesky, LU, QR and a triangular solve."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, where
from torch._meta_registrations import linalg_solve_is_vector_rhs
from torch._ops import OpOverload
from torch.linalg import lu_factor_ex, solve_triangular

from tenon.decompositions import complex_matrices
from tenon.decompositions.table import decomposes, repeat
from tenon.importer.layout import same
from tenon.importer.matrices import SWAP_ROWS, is_supported
from tenon.importer.registry import aten

Pair = tuple[Tensor, Tensor]


def _decomposes(op: OpOverload) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """For a first operand whose real part the dialect's ops take."""

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        @decomposes(op)
        def guarded(x: Tensor, *args: Any, **kwargs: Any) -> Any:
            return function(x, *args, **kwargs) if is_supported(x) else NotImplemented

        return function

    return register


def _by_columns(x: Tensor) -> Tensor:
    """As LAPACK leaves its matrices."""
    return x.mT.contiguous().mT


def _identity(like: Tensor, rows: int, columns: int) -> Tensor:
    eye = torch.eye(rows, columns, dtype=like.dtype, device=like.device)
    return eye.expand(*like.shape[:-2], rows, columns)


def _broadcast(x: Tensor, y: Tensor) -> Pair:
    batch = torch.broadcast_shapes(x.shape[:-2], y.shape[:-2])
    return x.expand(*batch, *x.shape[-2:]), y.expand(*batch, *y.shape[-2:])


def _check(info: Tensor, name: str, is_wanted: bool) -> None:
    if is_wanted:
        aten._linalg_check_errors(info, f"linalg.{name}", is_matrix=info.dim() == 0)


@_decomposes(aten.linalg_solve_triangular.default)
def solve_any_triangular(
    x: Tensor, rhs: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Any:
    if not left:
        return solve_triangular(x.mT, rhs.mT, upper=not upper, unitriangular=unitriangular).mT
    if x.is_complex():
        return _by_columns(complex_matrices.solve_triangular(x, rhs, upper, unitriangular))
    if x.dim() == rhs.dim() and all(map(same, x.shape[:-2], rhs.shape)):
        return NotImplemented
    return solve_triangular(*_broadcast(x, rhs), upper=upper, unitriangular=unitriangular)


@_decomposes(aten.triangular_solve.default)
def triangular_solve(
    rhs: Tensor, x: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> Pair:
    x, rhs = _broadcast(x, rhs)
    solution = solve_triangular(
        x.mT if transpose else x, rhs, upper=upper != transpose, unitriangular=unitriangular
    )
    return _by_columns(solution), _by_columns(x.clone())


@_decomposes(aten.linalg_cholesky_ex.default)
def cholesky(x: Tensor, *, upper: bool = False, check_errors: bool = False) -> Any:
    if not upper and not check_errors and not x.is_complex():
        return NotImplemented
    factor = complex_matrices.cholesky if x.is_complex() else torch.linalg.cholesky_ex
    lower, info = factor(x.mT if upper else x)
    _check(info, "cholesky_ex", check_errors)
    return _by_columns(lower.mT if upper else lower), info


@_decomposes(aten.cholesky_solve.default)
def cholesky_solve(rhs: Tensor, factor: Tensor, upper: bool = False) -> Tensor:
    lower = factor.mH if upper else factor
    half = solve_triangular(lower, rhs, upper=False)
    return _by_columns(solve_triangular(lower.mH, half, upper=True))


@_decomposes(aten.cholesky_inverse.default)
def cholesky_inverse(factor: Tensor, upper: bool = False) -> Tensor:
    _check((factor.diagonal(0, -2, -1) == 0).any(-1).int(), "inv", is_wanted=True)
    lower = factor.mH if upper else factor
    inverse = solve_triangular(lower, _identity(factor, *factor.shape[-2:]), upper=False)
    return _by_columns(inverse.mH @ inverse)


@_decomposes(aten.linalg_lu_factor_ex.default)
def lu_factor(x: Tensor, *, pivot: bool = True, check_errors: bool = False) -> Any:
    if not pivot or not (check_errors or x.is_complex()):
        return NotImplemented
    factors, pivots, info = (complex_matrices.lu_factor if x.is_complex() else lu_factor_ex)(x)
    _check(info, "lu_factor_ex", check_errors)
    return _by_columns(factors), pivots, info


def _swap_rows(x: Tensor, pivots: Tensor) -> Tensor:
    if x.is_complex():
        return torch.complex(_swap_rows(x.real, pivots), _swap_rows(x.imag, pivots))
    swapped: Tensor = SWAP_ROWS(x, pivots)
    return swapped


def _find_order(factors: Tensor, pivots: Tensor) -> Tensor:
    """The row of the matrix that each row of the factors is for, as a column."""
    rows = torch.arange(factors.size(-2), device=factors.device)[:, None]
    return _swap_rows(rows.expand(*factors.shape[:-1], 1), pivots)


@_decomposes(aten.lu_unpack.default)
def lu_unpack(
    factors: Tensor, pivots: Tensor, unpack_data: bool = True, unpack_pivots: bool = True
) -> tuple[Tensor, ...]:
    rows = factors.size(-2)
    steps: Any = torch.sym_min(rows, factors.size(-1))
    permutation, lower, upper = (factors.new_empty(0) for _ in range(3))
    if unpack_pivots:
        places = torch.arange(rows, device=factors.device)[:, None]
        permutation = (places == _find_order(factors, pivots).mT).to(factors.dtype).contiguous()
    if unpack_data:
        lower = factors.narrow(-1, 0, steps).tril(-1) + _identity(factors, rows, steps)
        upper = factors.narrow(-2, 0, steps).triu()
    return permutation, lower, upper


@_decomposes(aten.linalg_lu.default)
def lu(x: Tensor, *, pivot: bool = True) -> Any:
    return lu_unpack(*lu_factor_ex(x)[:2]) if pivot else NotImplemented


@_decomposes(aten.linalg_lu_solve.default)
def lu_solve(
    factors: Tensor, pivots: Tensor, rhs: Tensor, *, left: bool = True, adjoint: bool = False
) -> Tensor:
    factors, x = _broadcast(factors, rhs if left else rhs.mH)
    pivots = pivots.expand(factors.shape[:-1])
    if left != adjoint:
        x = solve_triangular(factors, _swap_rows(x, pivots), upper=False, unitriangular=True)
        x = solve_triangular(factors, x, upper=True)
    else:
        x = solve_triangular(factors.mH, x, upper=False)
        x = solve_triangular(factors.mH, x, upper=True, unitriangular=True)
        order = _find_order(factors, pivots)
        rows = torch.arange(x.size(-2), device=x.device)[:, None].expand(order.shape)
        x = x.gather(-2, torch.empty_like(order).scatter(-2, order, rows).expand(x.shape))
    return _by_columns(x) if left else x.mH.resolve_conj()


@_decomposes(aten._linalg_solve_ex.default)
def solve(
    x: Tensor, rhs: Tensor, *, left: bool = True, check_errors: bool = False
) -> tuple[Tensor, ...]:
    is_vector = linalg_solve_is_vector_rhs(x, rhs)
    factors, pivots, info = lu_factor_ex(x)
    _check(info, "solve_ex", check_errors)
    solution = lu_solve(factors, pivots, rhs[..., None] if is_vector else rhs, left=left)
    return solution.squeeze(-1) if is_vector else solution, factors, pivots, info


@_decomposes(aten.linalg_inv_ex.default)
def invert(x: Tensor, *, check_errors: bool = False) -> Pair:
    factors, pivots, info = lu_factor_ex(x)
    _check(info, "inv_ex", check_errors)
    return lu_solve(factors, pivots, _identity(x, *x.shape[-2:])), info


def _factor_determinant(x: Tensor) -> tuple[Tensor, ...]:
    """Numbers whose product is the determinant, and the factorization that they are from."""
    factors, pivots, _ = lu_factor_ex(x.mT if x.is_contiguous() and not x.is_complex() else x)
    diagonal, steps = factors.diagonal(0, -2, -1), torch.arange(x.size(-1), device=x.device)
    return where(pivots == steps + 1, diagonal, -diagonal), factors, pivots


@_decomposes(aten._linalg_det.default)
def determinant(x: Tensor) -> tuple[Tensor, ...]:
    terms, *factorization = _factor_determinant(x)
    return terms.prod(-1), *factorization


@_decomposes(aten._linalg_slogdet.default)
def log_determinant(x: Tensor) -> tuple[Tensor, ...]:
    terms, *factorization = _factor_determinant(x)
    return terms.sgn().prod(-1), terms.abs().log().sum(-1), *factorization


def _reflect(factors: Tensor, tau: Tensor, x: Tensor, is_transposed: bool = False) -> Tensor:
    """`Q @ x`. All reflections together are `I - V @ T @ V^H`, with a triangular T."""
    count = tau.size(-1)
    vectors = factors.narrow(-1, 0, count).tril(-1) + _identity(factors, factors.size(-2), count)
    scaled = vectors.mH * (tau.conj() if is_transposed else tau)[..., None]
    weights = solve_triangular(
        scaled @ vectors, scaled @ x, upper=not is_transposed, unitriangular=True
    )
    result: Tensor = x - vectors @ weights
    return result


@_decomposes(aten.linalg_householder_product.default)
def householder_product(factors: Tensor, tau: Tensor) -> Tensor:
    return _by_columns(_reflect(factors, tau, _identity(factors, *factors.shape[-2:])))


@_decomposes(aten.ormqr.default)
def multiply_by_q(
    factors: Tensor, tau: Tensor, x: Tensor, left: bool = True, transpose: bool = False
) -> Tensor:
    if left:
        return _by_columns(_reflect(factors, tau, x, transpose))
    return _reflect(factors, tau, x.mH, not transpose).mH.resolve_conj()


@_decomposes(aten.geqrf.default)
def geqrf(x: Tensor) -> Any:
    if not x.is_complex():
        return NotImplemented
    factors, tau = complex_matrices.geqrf(x)
    return _by_columns(factors), tau


@_decomposes(aten.linalg_qr.default)
def qr(x: Tensor, mode: str = "reduced") -> Pair:
    factors, tau = torch.geqrf(x)
    count = x.size(-2) if mode == "complete" else tau.size(-1)
    upper = _by_columns(factors.narrow(-2, 0, count).triu())
    if mode == "r":
        return x.new_empty(0), upper
    return _by_columns(_reflect(factors, tau, _identity(x, x.size(-2), count))), upper


def _sum_series(x: Tensor, coefficients: Sequence[float]) -> Tensor:
    """Four terms at a time (Paterson and Stockmeyer, 1973)."""
    square = x @ x
    powers, fourth = (_identity(x, *x.shape[-2:]), x, square, square @ x), square @ square
    groups = [
        functools.reduce(torch.add, map(torch.mul, powers, coefficients[first : first + 4]))
        for first in range(0, len(coefficients), 4)
    ]
    return functools.reduce(lambda rest, group: group + fourth @ rest, reversed(groups))


@decomposes(aten.linalg_matrix_exp.default)
def matrix_exp(x: Tensor) -> Any:
    """Halves each matrix until Taylor's series is exact, and squares the sum as often."""
    if x.dtype.to_real().itemsize < 4:
        return NotImplemented
    if x.size(-1) < 2:
        return x.exp()
    reach = 3 if x.dtype.to_real() == torch.float32 else 1.2
    norm = x.abs().sum(-2, keepdim=True).amax(-1, keepdim=True)
    halvings = where(norm.isfinite(), (norm / reach).log2().ceil().clamp(min=0), math.nan)
    series = _sum_series(x * (-halvings).exp2(), [1 / math.factorial(n) for n in range(20)])
    return repeat(
        lambda _, left: (left > 0).any(),
        lambda power, left: (where(left > 0, power @ power, power), left - 1),
        [series, halvings],
    )[0]
