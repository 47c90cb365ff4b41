"""Gathers and scatters."""

from collections.abc import Sequence
from typing import Any

import torch

from tenon.errors import UnsupportedError
from tenon.importer.builder import Builder, Operand, Tensor
from tenon.importer.data_dependent import find
from tenon.importer.layout import same
from tenon.importer.registry import aten, imports

_MASKS = (torch.bool, torch.uint8)


def _vector(b: Builder, x: Tensor) -> Tensor:
    """These ops take a 0-d tensor as one of size 1."""
    return x if x.rank else b.reshape(x, [1])


def _as_traced(b: Builder, x: Tensor) -> Tensor:
    return x if x.rank == b.traced.dim() else b.reshape(x, b.traced.shape)


@imports(aten.gather.default)
def gather(b: Builder, x: Tensor, dim: int, index: Tensor, sparse_grad: bool = False) -> Tensor:
    if same(index.traced.numel(), 0):
        return b.full(b.traced.shape, 0, x.dtype)
    return _as_traced(b, b.op("gather", _vector(b, x), _vector(b, index), dim=x.dim(dim)))


@imports(aten.scatter, aten.scatter_reduce.two)
def scatter(
    b: Builder,
    x: Tensor,
    dim: int,
    index: Tensor,
    src: Operand,
    reduce: str | None = None,
    include_self: bool = True,
) -> Tensor:
    if same(index.traced.numel(), 0):
        return x
    source = src if isinstance(src, Tensor) else b.full(index.shape, src, x.dtype)
    operands = [_vector(b, each) for each in (x, index, source)]
    adds = reduce in ("add", "sum")
    other = None if adds or not reduce else '"prod"' if reduce == "multiply" else f'"{reduce}"'
    if other and x.dtype.is_complex:
        raise UnsupportedError("a product of complex numbers")
    return _as_traced(b, b.op("scatter", *operands, dim=x.dim(dim), accumulate=adds, reduce=other))


@imports(aten.scatter_add.default)
def scatter_add(b: Builder, x: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    return scatter(b, x, dim, index, src, "add")


@imports(aten.index_select.default)
def index_select(b: Builder, x: Tensor, dim: int, index: Tensor) -> Tensor:
    return _as_traced(b, b.op("index_select", _vector(b, x), _vector(b, index), dim=x.dim(dim)))


@imports(aten.embedding.default)
def embedding(b: Builder, weight: Tensor, indices: Tensor, *_: Any, **__: Any) -> Tensor:
    return b.op("index_select", weight, indices, dim=0)


def _addressed(indices: Sequence[Tensor | None]) -> tuple[list[Tensor], list[int]]:
    given = {dim: index for dim, index in enumerate(indices) if index is not None}
    if any(index.dtype in _MASKS for index in given.values()):
        raise UnsupportedError("indexing by a mask")
    return list(given.values()), list(given)


@imports(aten.index.Tensor, aten._unsafe_index.Tensor)
def index(b: Builder, x: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    mask = indices[-1]
    if mask and mask.dtype in _MASKS and mask.rank and not any(indices[:-1]):
        indices = [*indices[:-1], *find(b, mask, b.traced.size(len(indices) - 1))]
    tensors, dims = _addressed(indices)
    return b.op("index", x, tensors, dims=dims)


@imports(aten.index_put.default, aten._unsafe_index_put.default)
def index_put(
    b: Builder,
    x: Tensor,
    indices: Sequence[Tensor | None],
    values: Tensor,
    accumulate: bool = False,
) -> Tensor:
    tensors, dims = _addressed(indices)
    # Leading sizes of 1 in the values count for nothing.
    rank = x.rank - len(dims) + max(tensor.rank for tensor in tensors)
    source = b.reshape(values, values.shape[values.rank - rank :]) if values.rank > rank else values
    return b.op("index_put", x, b.cast(source, x.dtype), tensors, dims=dims, accumulate=accumulate)
