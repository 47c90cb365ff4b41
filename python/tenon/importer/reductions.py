"""Reductions and scans."""

from collections.abc import Sequence

import torch

from tenon.errors import UnsupportedError
from tenon.importer.builder import Builder, Tensor
from tenon.importer.registry import Importer, aten, imports

Dims = int | Sequence[int] | None


def _reduced_dims(x: Tensor, dim: Dims) -> list[int]:
    """No dimension, or an empty list, means all of them."""
    listed = [dim] if isinstance(dim, int) else dim or range(x.rank)
    return sorted(x.dim(each) for each in listed) if x.rank else []


def reduce(b: Builder, name: str, x: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    return b.op(name, x, dims=_reduced_dims(x, dim), keepdim=bool(keepdim))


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


def _running_extreme(name: str) -> Importer:
    def importer(b: Builder, x: Tensor, dim: int) -> list[Tensor]:
        extremes = along(b, name, x, dim)
        sizes = x.shape[x.dim(dim) :]
        positions = b.reshape(b.iota(sizes[:1] or [1]), [*sizes[:1], *[1] * (len(sizes) - 1)])
        is_extreme = b.op("logical_or", b.op("eq", x, extremes), b.op("isnan", x))
        return [extremes, along(b, "cummax", b.op("where", is_extreme, positions, 0), dim)]

    return importer


for _name in ("cummax", "cummin"):
    imports(getattr(aten, _name).default)(_running_extreme(_name))


@imports(aten.logcumsumexp.default)
def logcumsumexp(b: Builder, x: Tensor, dim: int) -> Tensor:
    if x.dtype.is_complex:
        raise UnsupportedError("logcumsumexp of complex numbers")
    return along(b, "logcumsumexp", x, dim)


def _moments(*wanted: int) -> Importer:
    def importer(
        b: Builder,
        x: Tensor,
        dim: Dims = None,
        correction: float | None = None,
        keepdim: bool = False,
    ) -> Tensor | list[Tensor]:
        correction = float(1 if correction is None else correction)
        dims = _reduced_dims(x, dim)
        moments = b.ops("moments", x, dims=dims, keepdim=bool(keepdim), correction=correction)
        return [moments[each] for each in wanted] if len(wanted) > 1 else moments[wanted[0]]

    return importer


_MEAN, _VARIANCE, _DEVIATION = range(3)
imports(aten.var.correction)(_moments(_VARIANCE))
imports(aten.std.correction)(_moments(_DEVIATION))
imports(aten.var_mean.correction)(_moments(_VARIANCE, _MEAN))
imports(aten.std_mean.correction)(_moments(_DEVIATION, _MEAN))
