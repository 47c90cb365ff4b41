"""The classical orthogonal polynomials."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, where

from tenon.decompositions.table import decomposes_in_f64, repeat
from tenon.importer.registry import aten


def _alternating(x: Tensor, n: Tensor) -> Tensor:
    """The sign that a polynomial of degree `n` takes from `x`."""
    return where((x < 0) & ((n / 2).floor() != n / 2), -1.0, 1.0)


def _angles(a: Tensor) -> tuple[Tensor, Tensor]:
    """`acos` up to 1 and `acosh` from there on, and the sine or the `sinh` of that."""
    sine = (1 - a).abs().sqrt() * (1 + a).sqrt()
    return where(a <= 1, a.acos(), (a - 1 + sine).log1p()), sine


def _first_kind(x: Tensor, n: Tensor) -> Tensor:
    angle = n * _angles(x.abs())[0]
    return where(x.abs() <= 1, angle.cos(), angle.cosh()) * _alternating(x, n)


def _second_kind(x: Tensor, n: Tensor) -> Tensor:
    a = x.abs()
    angle, sine = _angles(a)
    ratio = where(a < 1, ((n + 1) * angle).sin(), ((n + 1) * angle).sinh()) / sine
    return where(a == 1, n + 1, ratio) * _alternating(x, n)


def _third_kind(x: Tensor, n: Tensor) -> Tensor:
    """A ratio of the cosines of half angles, or left of 0 of their sines."""
    a, is_left = x.abs(), x < 0
    angle = (n + 0.5) * _angles(a)[0]
    wave = where(is_left, angle, math.pi / 2 - angle).sin()
    excess = angle.expm1()
    growth = (excess + where(is_left, 1 / (1 + 1 / excess), 1 + 1 / (excess + 1))) / 2
    ratio = where(a <= 1, wave, growth) / ((1 + x).abs() / 2).sqrt()
    return where(x == -1, 2 * n + 1, ratio) * _alternating(x, n)


def _add_chebyshev(kind: str, function: Callable[[Tensor, Tensor], Tensor]) -> None:
    @decomposes_in_f64(getattr(aten, f"special_chebyshev_polynomial_{kind}"))
    def plain(x: Tensor, n: Tensor) -> Tensor:
        n = n.trunc()
        return where(n < 0, 0, where(n == 0, 1, function(x, n)))

    shifted = getattr(aten, f"special_shifted_chebyshev_polynomial_{kind}")
    decomposes_in_f64(shifted)(lambda x, n: plain(2 * x - 1, n))


_add_chebyshev("t", _first_kind)
_add_chebyshev("u", _second_kind)
_add_chebyshev("v", _third_kind)
_add_chebyshev("w", lambda x, n: _third_kind(-x, n) * _alternating(-torch.ones_like(x), n))


def _add_recurrence(
    name: str, first: Callable[[Tensor], Tensor], step: Callable[..., Tensor]
) -> None:
    """`step` takes `x`, a degree, and the polynomials of that degree and of the one before."""

    @decomposes_in_f64(getattr(aten, f"special_{name}"))
    def evaluate(x: Tensor, n: Tensor) -> Tensor:
        x, n = torch.broadcast_tensors(x, n.trunc())

        def goes_on(k: Tensor, last: Tensor, _: Tensor, x: Tensor, n: Tensor) -> Tensor:
            return ((k < n) & ~last.isnan()).any()

        def advance(
            k: Tensor, last: Tensor, before: Tensor, x: Tensor, n: Tensor
        ) -> tuple[Tensor, ...]:
            return k + 1, where(k < n, step(x, k, last, before), last), last

        _, last, _ = repeat(
            goes_on, advance, (x.new_ones(()), first(x), torch.ones_like(x)), x, n, steps=8
        )
        return where(n < 0, 0, where(n == 0, 1, last))


_add_recurrence("hermite_polynomial_h", lambda x: 2 * x, lambda x, k, p, q: 2 * (x * p - k * q))
_add_recurrence("hermite_polynomial_he", lambda x: x, lambda x, k, p, q: x * p - k * q)
_add_recurrence(
    "laguerre_polynomial_l",
    lambda x: 1 - x,
    lambda x, k, p, q: ((2 * k + 1 - x) * p - k * q) / (k + 1),
)
_add_recurrence(
    "legendre_polynomial_p", lambda x: x, lambda x, k, p, q: ((2 * k + 1) * x * p - k * q) / (k + 1)
)
