"""Polynomials that stand for smooth functions.

They are fitted while a graph is traced, to a slow formula in NumPy. A result that is rounded to f32
or less gets a lower degree.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.polynomial import chebyshev
from torch import Tensor

#: Takes and gives arrays of f64.
Formula = Callable[[Any], Any]

_NODES = 96


def tolerance(dtype: torch.dtype) -> float:
    """The relative error of an approximation whose result is rounded to `dtype`."""
    return 2e-16 if dtype == torch.float64 else 1e-9


def polynomial(x: Tensor, coefficients: Sequence[float]) -> Tensor:
    """From the constant term up. A long one is two halves, which a processor runs side by side."""

    def horner(x: Tensor, coefficients: Sequence[float]) -> Tensor:
        total = x * coefficients[-1] + coefficients[-2]
        for coefficient in coefficients[-3::-1]:
            total = total * x + coefficient
        return total

    if len(coefficients) < 6:
        return horner(x, coefficients)
    square = x * x
    return horner(square, coefficients[::2]) + x * horner(square, coefficients[1::2])


@functools.cache
def _interpolate(formula: Formula, low: float, high: float, error: float) -> list[float]:
    """The coefficients for a variable that runs from -1 to 1."""
    # A cosine transform, whose angles are reduced exactly.
    odd = 2 * np.arange(_NODES) + 1
    cosines = np.cos(np.pi / (2 * _NODES) * (np.outer(np.arange(_NODES), odd) % (4 * _NODES)))
    values = formula(low + (cosines[1] + 1) * ((high - low) / 2))
    mean = values.mean()
    series = cosines @ (values - mean) * (2 / _NODES)
    series[0] = mean
    # The series is cut where two terms in a row are small.
    is_small = np.abs(series) < error * np.abs(values).max()
    count = np.flatnonzero(is_small[:-1] & is_small[1:])[0]
    return [float(each) for each in chebyshev.cheb2poly(series[: max(count, 2)])]


def fitted(formula: Formula, x: Tensor, low: float, high: float, error: float) -> Tensor:
    """`formula` of `x`, which is between `low` and `high`."""
    scale = 2 / (high - low)
    return polynomial(x * scale - (low * scale + 1), _interpolate(formula, low, high, error))
