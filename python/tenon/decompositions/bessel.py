"""Bessel's functions of order 0 and 1.

Each is an integral over a smooth function that dies out or is periodic. On those the midpoint rule
converges exponentially, and it is one reduction.

Eager's J, Y and Airy functions have only 7 correct digits in f64, so there they stay with eager.
"""

import itertools
import math
from collections.abc import Callable

import torch
from torch import Tensor, where

from tenon.decompositions.special import polynomial
from tenon.decompositions.table import decomposes_in_f64
from tenon.importer.registry import aten

_EULER = 0.5772156649015329


def _integrate(integrand: Callable[[Tensor], Tensor], end: Tensor, count: int) -> Tensor:
    """From 0. The integrand gets its points in a new last dimension."""
    steps = torch.arange(count, dtype=end.dtype, device=end.device)
    return integrand(end[..., None] * ((steps + 0.5) / count)).sum(-1) * (end / count)


def _scaled_i(order: int, x: Tensor) -> Tensor:
    a = x.abs().clamp(max=1e200)

    def integrand(t: Tensor) -> Tensor:
        decay = (-2 * a[..., None] * (t / 2).sin() ** 2).exp()
        return decay * a[..., None] * t.sin() ** 2 if order else decay

    end = 2 * (22 / a).sqrt().clamp(max=1).asin()
    result = where(x.isinf(), 0, _integrate(integrand, end, 24) / math.pi)
    return result.copysign(x) if order else result


def _scaled_k(order: int, x: Tensor) -> Tensor:
    def integrand(t: Tensor) -> Tensor:
        decay = (-2 * x[..., None] * (t / 2).sinh() ** 2).exp()
        return decay * t.cosh() if order else decay

    tiny = (1 / x.abs() if order else -(x / 2).log() - _EULER) * x.exp()
    result = where(x < 1e-8, tiny, _integrate(integrand, 2 * (22 / x).sqrt().asinh(), 80))
    return where(x < 0, math.nan, where(x.isinf(), 0, result))


def _oscillating(order: int, x: Tensor) -> tuple[Tensor, Tensor]:
    """J and Y of a positive x: their power series up to 2, and then Hankel's integral."""
    terms = [1 / (math.factorial(k) * math.factorial(k + order)) for k in range(13)]
    digammas = list(itertools.accumulate((1 / k for k in range(1, 15)), initial=-_EULER))
    weighted = [term * (digammas[k] + digammas[k + order]) for k, term in enumerate(terms)]
    square, power = -x * x / 4, (x / 2) ** order
    j = power * polynomial(square, terms)
    y = 2 * j * (x / 2).log() - power * polynomial(square, weighted)
    y = (y - 2 / x if order else y) / math.pi

    def integrand(v: Tensor) -> Tensor:
        root = torch.complex(torch.ones_like(v), v * v / (2 * x[..., None])).sqrt()
        return (-v * v).exp() * (2 * v * v * root if order else 1 / root)

    amplitude = _integrate(integrand, torch.full_like(x, 6.5), 26) * (2 / math.pi) / x.sqrt()
    hankel = amplitude * torch.complex(x.cos(), x.sin()) * (-1 - 1j if order else 1 - 1j)
    return where(x <= 2, j, hankel.real), where(x <= 2, where(x == 0, -math.inf, y), hankel.imag)


def _add(order: int) -> None:
    def i(x: Tensor) -> Tensor:
        return _scaled_i(order, x) * x.abs().exp()

    def j(x: Tensor) -> Tensor:
        return _oscillating(order, x.abs())[0] * (x.sign() if order else 1)

    functions: dict[str, Callable[[Tensor], Tensor]] = {
        "special_i1" if order else "i0": i,
        f"special_modified_bessel_i{order}": i,
        f"special_i{order}e": lambda x: _scaled_i(order, x),
        f"special_modified_bessel_k{order}": lambda x: _scaled_k(order, x) * (-x).exp(),
        f"special_scaled_modified_bessel_k{order}": lambda x: _scaled_k(order, x),
    }
    for name, function in functions.items():
        decomposes_in_f64(getattr(aten, name).default)(function)
    for kind, function in ("j", j), ("y", lambda x: _oscillating(order, x)[1]):
        decomposes_in_f64(getattr(aten, f"special_bessel_{kind}{order}").default, takes_f64=False)(
            function
        )


_add(0)
_add(1)


@decomposes_in_f64(aten.special_spherical_bessel_j0.default)
def spherical_j0(x: Tensor) -> Tensor:
    return where(x == 0, 1, where(x.isinf(), 0, x.sin() / x))


@decomposes_in_f64(aten.special_airy_ai.default, takes_f64=False)
def airy(x: Tensor) -> Tensor:
    """A power series up to 4, then a Gaussian integral, which left of 0 is turned by 60 degrees."""
    even, odd = [0.3550280538878172], [-0.2588194037928068]
    for k in range(3, 60, 3):
        even.append(even[-1] / (k * (k - 1)))
        odd.append(odd[-1] / (k * (k + 1)))
    series = polynomial(x**3, even) + x * polynomial(x**3, odd)

    a = x.abs().clamp(min=4)
    root = a.sqrt() * torch.polar(torch.ones_like(a), (x < 0).double() * (math.pi / 6))
    integral = _integrate(
        lambda t: (-root[..., None] * t * t).exp() * (t**3 / 3).cos(), (40 / root.real).sqrt(), 64
    )
    exponent = 2 / 3 * a**1.5
    turned = 2 * (integral * torch.polar(torch.ones_like(a), math.pi / 3 - exponent)).real
    far = where(x < 0, turned, integral.real * (-exponent).exp()) / math.pi
    return where(x.abs() <= 4, series, far)
