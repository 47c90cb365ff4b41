"""Ops that are matrix products or reductions of broadcasts."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from tenon.decompositions.table import decomposes, widen
from tenon.importer.registry import aten


@decomposes(aten.addmv.default)
def addmv(x: Tensor, matrix: Tensor, vector: Tensor, **factors: Any) -> Tensor:
    return torch.addmm(x.expand(matrix.size(0))[:, None], matrix, vector[:, None], **factors)[:, 0]


@decomposes(aten.addbmm.default)
def addbmm(x: Tensor, lhs: Tensor, rhs: Tensor, **factors: Any) -> Tensor:
    return torch.addmm(x, lhs.transpose(0, 1).flatten(1), rhs.flatten(0, 1), **factors)


@decomposes(aten.addmm.dtype)
def add_product_to(
    x: Tensor, lhs: Tensor, rhs: Tensor, out_dtype: torch.dtype, *, beta: Any = 1, alpha: Any = 1
) -> Tensor:
    wide = torch._prims_common.get_computation_dtype(lhs.dtype)
    product: Tensor = aten.mm.dtype(lhs, rhs, wide) * alpha
    return (product if beta == 0 else product + beta * x.to(wide)).to(out_dtype)


@decomposes(aten._trilinear.default)
def trilinear(x: Tensor, y: Tensor, z: Tensor, *lists: Any) -> Tensor:
    factors = []
    for factor, dims in zip((x, y, z), lists[:3], strict=True):
        for dim in sorted(dims):
            factor = factor.unsqueeze(dim)
        factors.append(widen(factor))
    return (factors[0] * factors[1] * factors[2]).sum(lists[3]).to(x.dtype)


def _distance(difference: Tensor, p: float) -> Tensor:
    if difference.size(-1) == 0:
        return difference.sum(-1)
    distance: Tensor = torch.linalg.vector_norm(difference, p, dim=-1)
    return distance


@decomposes(aten._cdist_forward.default)
def cdist(x: Tensor, y: Tensor, p: float, compute_mode: int | None) -> Tensor:
    return _distance(x.unsqueeze(-2) - y.unsqueeze(-3), p)


@decomposes(aten._pdist_forward.default)
def pdist(x: Tensor, p: float = 2) -> Tensor:
    rows, columns = torch.triu_indices(x.size(0), x.size(0), 1, device=x.device)
    return _distance(x[rows] - x[columns], p)


def _distance_backward(grad: Tensor, difference: Tensor, p: float, distance: Tensor) -> Tensor:
    grad, distance, sign = grad[..., None], distance[..., None], difference.sign()
    if p in (0, 1):
        return grad * sign if p else torch.zeros_like(difference)
    if p == math.inf:
        return grad * sign * (difference.abs() == distance)
    ratio = difference / distance if p == 2 else sign * (difference.abs() / distance) ** (p - 1)
    return torch.where((distance == 0) | (difference == 0), 0, grad * ratio)


@decomposes(aten._cdist_backward.default)
def cdist_backward(grad: Tensor, x: Tensor, y: Tensor, p: float, distance: Tensor) -> Tensor:
    return _distance_backward(grad, x.unsqueeze(-2) - y.unsqueeze(-3), p, distance).sum(-2)


@decomposes(aten._pdist_backward.default)
def pdist_backward(grad: Tensor, x: Tensor, p: float, distance: Tensor) -> Tensor:
    if x.size(0) < 2:
        return torch.zeros_like(x)
    rows = torch.arange(x.size(0), device=x.device)
    low, high = rows.minimum(rows[:, None]), rows.maximum(rows[:, None])
    # A row's pair with itself reads any other pair's numbers, and adds nothing.
    pairs = (low * (2 * x.size(0) - low - 3) // 2 + high - 1).clamp(min=0)
    terms = _distance_backward(grad[pairs], x[:, None] - x, p, distance[pairs])
    return torch.where((low == high)[..., None], 0, terms).sum(1)


def _complex_spread(op: Any) -> Callable[..., Any]:
    def decompose(x: Tensor, dim: list[int] | None = None, **options: Any) -> Any:
        if not x.is_complex():
            return NotImplemented
        if op._opname.startswith("std"):
            spread = aten.std.correction(x.real, dim, **options).hypot(
                aten.std.correction(x.imag, dim, **options)
            )
        else:
            spread = sum(aten.var.correction(part, dim, **options) for part in (x.real, x.imag))
        has_mean = op._opname.endswith("mean")
        return (spread, x.mean(dim, options.get("keepdim", False))) if has_mean else spread

    return decompose


for _op in aten.var, aten.std, aten.var_mean, aten.std_mean:
    decomposes(_op.correction)(_complex_spread(_op.correction))
