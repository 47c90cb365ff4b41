"""The complementary error function and its kin."""

import math
import statistics
from typing import Any

import numpy as np
import torch
from torch import Tensor, where

from tenon.decompositions.approximation import fitted, tolerance
from tenon.decompositions.table import approximates
from tenon.importer.registry import aten

#: erfcx is fitted in 1 / (x + this).
_CENTER = 4
#: The inverse is fitted in 1 / sqrt(this - log(1 - y^2)).
_INVERSE_CENTER = 4


def _erfcx_amplitude(inverse: Any) -> Any:
    x = 1 / inverse - _CENTER
    near = np.minimum(x, 1)
    # Laplace's continued fraction.
    fraction = far = np.maximum(x, 1)
    for n in range(400, 0, -1):
        fraction = far + n / 2 / fraction
    direct = np.vectorize(math.erfc)(near) * np.exp(near * near)
    return np.where(x < 1, direct, 1 / (math.sqrt(math.pi) * fraction)) / inverse


def _erfcx_of_positive(dtype: torch.dtype, x: Tensor) -> Tensor:
    inverse = 1 / (x + _CENTER)
    amplitude = fitted(_erfcx_amplitude, inverse, 0, 1 / _CENTER, tolerance(dtype))
    return where(x == 0, 1, amplitude * inverse)


@approximates(aten.special_erfcx.default)
def erfcx(dtype: torch.dtype, x: Tensor) -> Tensor:
    direct = _erfcx_of_positive(dtype, x.abs())
    return where(x < 0, 2 * (x * x).exp() - direct, direct)


@approximates(aten.erfc.default)
def erfc(dtype: torch.dtype, x: Tensor) -> Tensor:
    direct = _erfcx_of_positive(dtype, x.abs()) * (-x * x).exp()
    return where(x < 0, 2 - direct, direct)


def _inverse_amplitude(variable: Any) -> Any:
    exponent = _INVERSE_CENTER - variable**-2
    y = np.sqrt(-np.expm1(exponent))
    tail = np.maximum(np.exp(exponent) / (1 + y) / 2, math.ulp(0))
    return np.vectorize(statistics.NormalDist().inv_cdf)(tail) / -math.sqrt(2) / y * variable


def _inverse_erf(dtype: torch.dtype, y: Tensor, rest: Tensor, least_rest: float) -> Tensor:
    """`rest` is 1 - |y| with all its digits."""
    root = (_INVERSE_CENTER - (rest * (2 - rest)).log()).sqrt()
    low = (_INVERSE_CENTER - math.log(max(least_rest, 1e-300))) ** -0.5
    # In f64 this is an estimate, which a step of Halley's or Newton's makes good.
    error = 1e-8 if dtype == torch.float64 else tolerance(dtype)
    x = fitted(_inverse_amplitude, 1 / root, low, _INVERSE_CENTER**-0.5, error) * (root * y)
    if dtype == torch.float64:
        a = x.abs()
        scaled = _erfcx_of_positive(dtype, a)
        miss, slope = scaled.log() - a * a - rest.log(), 2 / (math.sqrt(math.pi) * scaled)
        far = (a + miss / (slope + miss * (slope - 2 * a) / 2)).copysign(y)
        near = x - (x.erf() - y) * (math.sqrt(math.pi) / 2) * (x * x).exp()
        x = where(y.abs() < 0.5, near.copysign(y), far)
    return where(rest == 0, y * math.inf, x)


@approximates(aten.erfinv.default)
def erfinv(dtype: torch.dtype, y: Tensor) -> Tensor:
    return _inverse_erf(dtype, y, 1 - y.abs(), torch.finfo(dtype).eps / 2)


@approximates(aten.special_ndtri.default)
def ndtri(dtype: torch.dtype, p: Tensor) -> Tensor:
    limits = torch.finfo(dtype)
    least = limits.smallest_normal * limits.eps
    return math.sqrt(2) * _inverse_erf(dtype, 2 * p - 1, 2 * p.minimum(1 - p), least)
