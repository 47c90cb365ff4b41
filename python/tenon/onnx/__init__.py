"""Tenon's frontend for ONNX. It needs the `onnx` extra, and no PyTorch."""

from tenon.onnx.backend import is_compatible, prepare, run_model, run_node, supports_device
from tenon.onnx.model import load

__all__ = ["is_compatible", "load", "prepare", "run_model", "run_node", "supports_device"]
