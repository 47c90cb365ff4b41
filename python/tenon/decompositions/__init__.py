"""ATen ops that are rewritten as others while PyTorch traces, which keeps the dialect small."""

from tenon.decompositions import (
    arithmetic,
    bessel,
    convolution,
    indexing,
    ordering,
    polynomials,
    pooling,
    products,
    resampling,
    special,
    value_checks,
)
from tenon.decompositions.table import decompositions

__all__ = [
    "arithmetic",
    "bessel",
    "convolution",
    "decompositions",
    "indexing",
    "ordering",
    "polynomials",
    "pooling",
    "products",
    "resampling",
    "special",
    "value_checks",
]
