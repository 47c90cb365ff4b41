"""Rows and columns of matrices, at a place `k` of the shape [..., 1, 1], each its own."""

import torch
from torch import Tensor, where


def count_rows(x: Tensor) -> Tensor:
    return torch.arange(x.size(-2), device=x.device)[:, None]


def get_row(x: Tensor, k: Tensor) -> Tensor:
    return x.gather(-2, k.clamp(0, x.size(-2) - 1).expand(*k.shape[:-1], x.size(-1)))


def get_column(x: Tensor, k: Tensor) -> Tensor:
    return get_row(x.mT, k).mT


def swap_rows(x: Tensor, one: Tensor, other: Tensor) -> Tensor:
    rows = count_rows(x)
    return where(rows == one, get_row(x, other), where(rows == other, get_row(x, one), x))
