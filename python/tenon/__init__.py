"""Tenon, a tensor compiler. Use it as `torch.compile(model, backend="tenon")`."""

import importlib
from typing import TYPE_CHECKING, Any

from tenon._native import BadIndexError, CompileError, ExecutionError, LoadError
from tenon.building import Builder, Value
from tenon.errors import FallbackWarning, UnsupportedError
from tenon.module import Compiled, Module, load

if TYPE_CHECKING:
    from tenon.explaining import explain
    from tenon.exporting import export

__all__ = [
    "BadIndexError",
    "Builder",
    "CompileError",
    "Compiled",
    "ExecutionError",
    "FallbackWarning",
    "LoadError",
    "Module",
    "UnsupportedError",
    "Value",
    "explain",
    "export",
    "load",
]

#: These import PyTorch, which the rest does not need.
_LAZY = {"explain": "tenon.explaining", "export": "tenon.exporting"}


def __getattr__(name: str) -> Any:
    if name == "onnx":
        return importlib.import_module("tenon.onnx")
    if name not in _LAZY:
        raise AttributeError(f"module 'tenon' has no attribute {name!r}")
    return getattr(importlib.import_module(_LAZY[name]), name)
