"""Reductions and scans."""

from collections.abc import Sequence

import torch

from tenon.importer.builder import Builder, Tensor
from tenon.importer.registry import Importer, aten, imports

Dims = int | Sequence[int] | None


def reduce(b: Builder, name: str, x: Tensor, dim: Dims, keepdim: bool, **options: float) -> Tensor:
    """No dimension, or an empty list, means all of them."""
    listed = [dim] if isinstance(dim, int) else dim or range(x.rank)
    dims = sorted(x.dim(each) for each in listed) if x.rank else []
    return b.op(name, x, dims=dims, keepdim=bool(keepdim), **options)


def along(b: Builder, name: str, x: Tensor, dim: int) -> Tensor:
    if x.rank:
        return b.op(name, x, dim=x.dim(dim))
    return b.reshape(b.op(name, b.reshape(x, [1]), dim=0), [])


def _reduction(name: str) -> Importer:
    def importer(
        b: Builder,
        x: Tensor,
        dim: Dims = None,
        keepdim: bool = False,
        dtype: torch.dtype | None = None,
    ) -> Tensor:
        return b.cast(reduce(b, name, b.cast(x, dtype), dim, keepdim), dtype)

    return importer


def _logical(name: str) -> Importer:
    def importer(b: Builder, x: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
        # Unlike the others, these reduce nothing for an empty list, and keep uint8.
        result = b.op(name, x, dims=[]) if dim == [] else reduce(b, name, x, dim, keepdim)
        return b.cast(result, b.traced.dtype)

    return importer


def _with_indices(name: str) -> Importer:
    def importer(b: Builder, x: Tensor, dim: int, keepdim: bool = False) -> list[Tensor]:
        ordered = b.cast(x, torch.uint8) if x.dtype == torch.bool else x
        return [
            reduce(b, f"a{name}", x, dim, keepdim),
            reduce(b, f"arg{name}", ordered, dim, keepdim),
        ]

    return importer


def _scan(name: str) -> Importer:
    def importer(b: Builder, x: Tensor, dim: int, dtype: torch.dtype | None = None) -> Tensor:
        return b.cast(along(b, name, b.cast(x, dtype), dim), dtype)

    return importer


for _name in ("sum", "prod", "mean", "amax", "amin", "argmax", "argmin"):
    imports(getattr(aten, _name))(_reduction(_name))
for _name in ("any", "all"):
    imports(getattr(aten, _name))(_logical(_name))
for _name in ("max", "min"):
    imports(getattr(aten, _name).default)(_reduction(f"a{_name}"))
    imports(getattr(aten, _name).dim)(_with_indices(_name))
for _name in ("cumsum", "cumprod"):
    imports(getattr(aten, _name))(_scan(_name))


@imports(aten.var.correction)
def var(
    b: Builder, x: Tensor, dim: Dims = None, correction: float | None = None, keepdim: bool = False
) -> Tensor:
    return reduce(
        b, "var", x, dim, keepdim, correction=float(1 if correction is None else correction)
    )


@imports(aten.var_mean.correction)
def var_mean(
    b: Builder, x: Tensor, dim: Dims = None, correction: float | None = None, keepdim: bool = False
) -> list[Tensor]:
    return [var(b, x, dim, correction, keepdim), reduce(b, "mean", x, dim, keepdim)]
