"""Dropout. Tracing makes `native_dropout` of `F.dropout`, whose roundings these therefore have."""

from typing import Any

import torch
from torch import Tensor, where

from tenon.decompositions.random_numbers import in_memory_order
from tenon.decompositions.table import decomposes, widen
from tenon.importer.registry import aten


def get_dropout_scale(p: float) -> float:
    return 1 / (1 - p) if p < 1 else 0


def _apply(x: Tensor, mask: Tensor, scale: float) -> Tensor:
    """The CPU rounds the scale to the dtype."""
    if x.is_cpu:
        return x * where(mask, x.new_full((), scale), 0)
    return (widen(x) * mask * scale).to(x.dtype)


@decomposes(aten.native_dropout.default)
def native_dropout(x: Tensor, p: float, train: bool | None) -> Any:
    if not x.is_floating_point() or isinstance(p, torch.SymFloat) or not 0 <= p <= 1:
        return NotImplemented
    if train is False:
        return x.clone(), torch.ones_like(x, dtype=torch.bool)
    if p == 1:
        return x * 0 if x.is_cpu else torch.zeros_like(x), torch.zeros_like(x, dtype=torch.bool)
    mask = in_memory_order(
        x, lambda shape: aten.bernoulli.p(x.new_empty(shape, dtype=torch.bool), 1 - p)
    )
    return _apply(x, mask, get_dropout_scale(p)), mask


@decomposes(aten.native_dropout_backward.default)
def native_dropout_backward(grad: Tensor, mask: Tensor, scale: float) -> Tensor:
    if mask.dtype == torch.bool and grad.is_floating_point():
        return _apply(grad, mask, scale)
    return grad * mask * scale
