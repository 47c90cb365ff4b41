"""Turns a functional graph of ATen ops into a Tenon module."""

from collections.abc import Callable
from typing import Any

from tenon.importer import (
    attention,
    control_flow,
    data_dependent,
    elementwise,
    factories,
    fourier,
    indexing,
    layers,
    matrices,
    ordering,
    random_numbers,
    reductions,
    scans,
    shapes,
)
from tenon.importer.graph import import_graph


def decompositions() -> dict[Any, Callable[..., Any]]:
    """What a graph must be traced with for `import_graph` to take it."""
    from tenon.decompositions import decompositions

    return decompositions()


__all__ = [
    "attention",
    "control_flow",
    "data_dependent",
    "decompositions",
    "elementwise",
    "factories",
    "fourier",
    "import_graph",
    "indexing",
    "layers",
    "matrices",
    "ordering",
    "random_numbers",
    "reductions",
    "scans",
    "shapes",
]
