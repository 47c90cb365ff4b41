"""Tenon, a tensor compiler. Use it as `torch.compile(model, backend="tenon")`."""

from tenon._native import CompileError, ExecutionError
from tenon.errors import FallbackWarning, UnsupportedError

__all__ = ["CompileError", "ExecutionError", "FallbackWarning", "UnsupportedError"]
