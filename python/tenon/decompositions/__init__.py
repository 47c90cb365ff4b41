"""ATen ops that are rewritten as others while PyTorch traces, which keeps the dialect small."""

from tenon.decompositions import (
    arithmetic,
    attention,
    bessel,
    cells,
    convolution,
    dropout,
    error_function,
    gamma,
    indexing,
    optimizers,
    ordering,
    padding,
    polynomials,
    pooling,
    products,
    resampling,
    value_checks,
)
from tenon.decompositions.table import decompositions

__all__ = [
    "arithmetic",
    "attention",
    "bessel",
    "cells",
    "convolution",
    "decompositions",
    "dropout",
    "error_function",
    "gamma",
    "indexing",
    "optimizers",
    "ordering",
    "padding",
    "polynomials",
    "pooling",
    "products",
    "resampling",
    "value_checks",
]
