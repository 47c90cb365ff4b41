"""Turns a functional graph of ATen ops into a Tenon module."""

from tenon.importer import (
    control_flow,
    elementwise,
    factories,
    indexing,
    layers,
    reductions,
    shapes,
)
from tenon.importer.graph import import_graph
from tenon.importer.registry import decompositions

__all__ = [
    "control_flow",
    "decompositions",
    "elementwise",
    "factories",
    "import_graph",
    "indexing",
    "layers",
    "reductions",
    "shapes",
]
