"""Sorting, and the ops that pick from a sorted tensor."""

import operator

import torch

from tenon.errors import UnsupportedError
from tenon.importer.builder import Builder, Tensor
from tenon.importer.registry import aten, imports
from tenon.importer.types import Size


def _take(
    b: Builder, x: Tensor, dim: int, descending: bool, start: Size, end: Size
) -> list[Tensor]:
    """Some places of the sorted order, as values and as indices."""
    if not x.rank:
        return [x, b.full([], 0, torch.int64)]
    dim = x.dim(dim)
    dynamic, known = b.mixed([start, end])
    order = b.op("argsort", x, dim=dim, descending=bool(descending))
    indices = b.op("slice", order, dynamic, dim=dim, static_bounds=known)
    return [
        b.reshape(each, b.traced[0].shape)
        for each in (b.op("gather", x, indices, dim=dim), indices)
    ]


@imports(aten.sort.default, aten.sort.stable)
def sort(
    b: Builder, x: Tensor, dim: int = -1, descending: bool = False, stable: bool | None = None
) -> list[Tensor]:
    return _take(b, x, dim, descending, 0, x.shape[dim] if x.rank else 1)


def _require_few_ties(b: Builder, x: Tensor) -> None:
    """Which of equal elements eager picks is an accident of its C++ library."""
    uses_indices = any(use.target is operator.getitem and use.args[1] == 1 for use in b.node.users)
    if uses_indices and not x.dtype.is_floating_point:
        raise UnsupportedError("eager's choice among equal integers")


@imports(aten.topk.default)
def topk(
    b: Builder, x: Tensor, k: Size, dim: int = -1, largest: bool = True, sorted: bool = True
) -> list[Tensor]:
    _require_few_ties(b, x)
    return _take(b, x, dim, largest, 0, k)


@imports(aten.kthvalue.default)
def kthvalue(b: Builder, x: Tensor, k: Size, dim: int = -1, keepdim: bool = False) -> list[Tensor]:
    _require_few_ties(b, x)
    return _take(b, x, dim, False, k - 1, k)
