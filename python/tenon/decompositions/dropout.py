"""Dropout on a GPU, where eager's random numbers depend on its launch and are no contract."""

from typing import Any

import torch
from torch import Tensor

from tenon.decompositions.fidelity import lay_out, layouts_from_meta
from tenon.decompositions.table import decomposes, widen
from tenon.importer.registry import aten
from tenon.random_bits import draw_mask, draw_seed


def get_dropout_scale(p: float) -> float:
    return 1 / (1 - p) if p < 1 else 0


@decomposes(aten.native_dropout.default)
def native_dropout(x: Tensor, p: float, train: bool | None) -> Any:
    if not x.is_cuda or not x.is_floating_point() or isinstance(p, torch.SymFloat):
        return NotImplemented
    if train is False:
        return x.clone(), torch.ones_like(x, dtype=torch.bool)
    if p == 1:
        return torch.zeros_like(x), torch.zeros_like(x, dtype=torch.bool)
    mask = draw_mask(draw_seed(x.device), x.shape, p)
    results = (widen(x) * mask * get_dropout_scale(p)).to(x.dtype), mask
    return lay_out(results, 2 * layouts_from_meta(torch.empty_like, [x], {}))
