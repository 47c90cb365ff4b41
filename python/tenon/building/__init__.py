"""`tenon.Builder`: programs written from Python, with no PyTorch."""

from tenon.building.builder import Builder
from tenon.building.value import Value

__all__ = ["Builder", "Value"]
