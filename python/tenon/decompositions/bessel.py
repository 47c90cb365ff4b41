"""Bessel's functions of order 0 and 1, and Airy's.

Each is a power series near 0. Further out it is a fitted polynomial in an inverse power of its
argument, once its growth or its oscillation is taken out. What is left is an integral over a smooth
function that dies out, on which the midpoint rule converges exponentially.

Eager's J, Y and Airy functions have only 7 correct digits in f64, so there they stay with eager.
"""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, where

from tenon.decompositions.approximation import Formula, fitted, polynomial, tolerance
from tenon.decompositions.table import approximates, decomposes_in_f64
from tenon.importer.registry import aten

#: The power series serve up to here.
_NEAR = 2
#: I is fitted in 1 / (x + this).
_CENTER = 6


def _integrate(integrand: Formula, end: Any) -> Any:
    """From 0. The integrand gets its points in a new first dimension."""
    count = 128
    return (
        np.ascontiguousarray(integrand((np.arange(count)[:, None] + 0.5) / count * end).T).mean(-1)
        * end
    )


@functools.cache
def _i_amplitude(order: int) -> Formula:
    def amplitude(inverse: Any) -> Any:
        x = 1 / inverse - _CENTER
        integral = _integrate(
            lambda t: np.exp(-2 * x * np.sin(t / 2) ** 2) * np.sin(t) ** (2 * order),
            2 * np.arcsin(np.minimum(np.sqrt(22 / x), 1)),
        )
        return integral / math.pi / inverse ** (order + 0.5)

    return amplitude


@functools.cache
def _hankel_amplitude(order: int, turn: complex, part: Formula = np.real) -> Formula:
    """Of 1 / x. It is K's for a `turn` of 1, and that of J and Y for i."""

    def amplitude(inverse: Any) -> Any:
        def integrand(v: Any) -> Any:
            root = np.sqrt(1 + turn * v * v * inverse / 2)
            return np.exp(-v * v) * (2 * v * v * root if order else 1 / root)

        return part(_integrate(integrand, 7) * (2 / math.sqrt(math.pi)))

    return amplitude


def _power_series(order: int, x: Tensor, sign: int, error: float) -> tuple[Tensor, Tensor]:
    """I and K for a `sign` of 1. For -1, J and -pi / 2 times Y."""
    every = (1 / (math.factorial(k) * math.factorial(k + order)) for k in itertools.count())
    terms = list(itertools.takewhile(lambda term: term > error / 100, every))
    digammas = list(itertools.accumulate((1 / k for k in range(1, 20)), initial=-np.euler_gamma))
    weighted = [term * (digammas[k] + digammas[k + order]) / 2 for k, term in enumerate(terms)]
    square, power = x * x * (sign / 4), (x / 2) ** order
    first = power * polynomial(square, terms)
    second = power * polynomial(square, weighted) - first * (x.log() - math.log(2))
    return first, where(x == 0, math.inf, 1 / x - sign * second if order else second)


def _scaled_i(order: int, dtype: torch.dtype, x: Tensor) -> Tensor:
    inverse = 1 / (x.abs() + _CENTER)
    amplitude = fitted(_i_amplitude(order), inverse, 0, 1 / _CENTER, tolerance(dtype))
    if order:
        return amplitude * inverse.sqrt() * where(x.isinf(), x.sign(), x * inverse)
    return where(x == 0, 1, amplitude * inverse.sqrt())


def _k(order: int, is_scaled: bool, dtype: torch.dtype, x: Tensor) -> Tensor:
    near = _power_series(order, x, 1, tolerance(dtype))[1]
    inverse = 1 / x.clamp(min=_NEAR)
    far = fitted(_hankel_amplitude(order, 1), inverse, 0, 1 / _NEAR, tolerance(dtype))
    far = far * (math.pi / 2 * inverse).sqrt()
    if is_scaled:
        return where(x <= _NEAR, near * x.exp(), far)
    return where(x <= _NEAR, near, far * (-x).exp())


def _oscillating(order: int, dtype: torch.dtype, x: Tensor) -> tuple[Tensor, Tensor]:
    """J and Y of a positive x."""
    j, y = _power_series(order, x, -1, tolerance(dtype))
    inverse = 1 / x.clamp(min=_NEAR)
    real, imaginary = (
        fitted(_hankel_amplitude(order, 1j, part), inverse, 0, 1 / _NEAR, tolerance(dtype))
        for part in (_hankel_shifted_real, _hankel_shifted_imaginary)
    )
    if order:
        real, imaginary = imaginary, -real
    size, cosine, sine = (inverse / math.pi).sqrt(), x.cos(), x.sin()
    return (
        where(x <= _NEAR, j, size * (real * cosine - imaginary * sine)),
        where(x <= _NEAR, y * (-2 / math.pi), size * (real * sine + imaginary * cosine)),
    )


def _hankel_shifted_real(amplitude: Any) -> Any:
    """The phase lags by an eighth of a turn."""
    return amplitude.real + amplitude.imag


def _hankel_shifted_imaginary(amplitude: Any) -> Any:
    return amplitude.imag - amplitude.real


def _add(order: int) -> None:
    def i(dtype: torch.dtype, x: Tensor) -> Tensor:
        return _scaled_i(order, dtype, x) * x.abs().exp()

    def j(dtype: torch.dtype, x: Tensor) -> Tensor:
        return _oscillating(order, dtype, x.abs())[0] * (x.sign() if order else 1)

    def y(dtype: torch.dtype, x: Tensor) -> Tensor:
        return _oscillating(order, dtype, x)[1]

    functions: dict[str, Callable[..., Tensor]] = {
        "special_i1" if order else "i0": i,
        f"special_modified_bessel_i{order}": i,
        f"special_i{order}e": functools.partial(_scaled_i, order),
        f"special_modified_bessel_k{order}": functools.partial(_k, order, False),
        f"special_scaled_modified_bessel_k{order}": functools.partial(_k, order, True),
    }
    for name, function in functions.items():
        approximates(getattr(aten, name).default)(function)
    for name, function in (f"special_bessel_j{order}", j), (f"special_bessel_y{order}", y):
        approximates(getattr(aten, name).default, takes_f64=False)(function)


_add(0)
_add(1)


@decomposes_in_f64(aten.special_spherical_bessel_j0.default)
def spherical_j0(x: Tensor) -> Tensor:
    return where(x == 0, 1, where(x.isinf(), 0, x.sin() / x))


@functools.cache
def _airy_amplitude(angle: float, part: Formula) -> Formula:
    """Of x to the power of -3/2. It is a Gaussian integral, whose path is turned left of 0."""

    def amplitude(power: Any) -> Any:
        turn = np.exp(1j * angle)
        integral = _integrate(lambda t: np.exp(-turn * t * t) * np.cos(t**3 * power**0.5 / 3), 7)
        return part(integral * np.exp(2j * angle) / math.pi)

    return amplitude


@approximates(aten.special_airy_ai.default, takes_f64=False)
def airy(dtype: torch.dtype, x: Tensor) -> Tensor:
    even, odd = [0.3550280538878172], [-0.2588194037928068]
    for k in range(3, 48, 3):
        even.append(even[-1] / (k * (k - 1)))
        odd.append(odd[-1] / (k * (k + 1)))
    series = polynomial(x**3, even) + x * polynomial(x**3, odd)

    root = x.abs().clamp(min=4).sqrt()
    cube = root**3
    power, exponent = 1 / cube, 2 / 3 * cube
    right, real, imaginary = (
        fitted(_airy_amplitude(angle, part), power, 0, 1 / 8, tolerance(dtype))
        for angle, part in ((0, np.real), (math.pi / 6, np.real), (math.pi / 6, np.imag))
    )
    left = 2 * (real * exponent.cos() + imaginary * exponent.sin())
    far = where(x < 0, left, right * (-exponent).exp()) / root.sqrt()
    return where(x.abs() <= 4, series, where(x.isinf(), math.nan, far))
