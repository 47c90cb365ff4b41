"""The checks on values that eager's kernels make, and their decompositions leave out."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from tenon.decompositions.table import checks
from tenon.importer.registry import aten


def require(holds: Tensor, message: str) -> None:
    torch._assert_async(holds.all(), message)


def within(index: Tensor, size: int) -> Tensor:
    """`index`, after a check that it is from 0 to below `size`, whose error has its value."""
    places = torch.arange(size, dtype=index.dtype, device=index.device)
    return places.index_select(0, index.flatten()).view(index.shape)


@checks(aten.binary_cross_entropy.default)
def probabilities(x: Tensor, target: Tensor, *_: Any, **__: Any) -> None:
    for name, values in ("input", x), ("target", target):
        require((values >= 0) & (values <= 1), f"all elements of {name} should be between 0 and 1")


@checks(aten.index_add.default, aten.index_copy.default)
def no_negative_index(x: Tensor, dim: int, index: Tensor, *rest: Any, **_: Any) -> tuple[Any, ...]:
    return x, dim, within(index, x.size(dim) if x.dim() else 1), *rest


@checks(aten.max_unpool2d.default, aten.max_unpool3d.default)
def inside_its_plane(x: Tensor, index: Tensor, sizes: Sequence[int], *rest: Any) -> tuple[Any, ...]:
    return x, within(index, math.prod(sizes)), sizes, *rest


@checks(aten._embedding_bag.default, aten._embedding_bag_forward_only.default)
def bag_offsets(weight: Tensor, indices: Tensor, offsets: Tensor, *_: Any, **__: Any) -> None:
    require(offsets[:1] == 0, "offsets[0] has to be 0")
    require(offsets[-1:] <= indices.numel(), "offsets[-1] can not be greater than input's length")
    require(offsets[:-1] <= offsets[1:], "offsets can not fall")


@checks(aten.segment_reduce.default)
def segments(
    data: Tensor,
    reduce: str,
    *,
    lengths: Tensor | None = None,
    offsets: Tensor | None = None,
    axis: int = 0,
    unsafe: bool = False,
    **_: Any,
) -> None:
    if offsets is not None:
        require(offsets.diff() >= 0, "offsets can not fall")
    elif lengths is not None:
        require(lengths >= 0, "lengths contains a negative value")
        if not unsafe:
            require(lengths.sum(-1) == data.size(axis), "lengths must sum to the size of the data")


def _require_fit(values: list[Any], dtype: torch.dtype | None) -> None:
    """Eager reads each tensor as a number, and checks that an integer `dtype` can hold that."""
    if dtype is None or dtype.is_floating_point or dtype.is_complex or dtype == torch.bool:
        return
    limits = torch.iinfo(dtype)
    for x in values:
        if isinstance(x, Tensor) and not x.is_complex():
            # A negative integer wraps around in an unsigned dtype.
            least = limits.min if x.is_floating_point() else min(limits.min, -limits.max)
            holds = (x.double() >= least) & (x.double() <= limits.max)
            require(holds, f"value cannot be converted to {dtype} without overflow")


@checks(aten.linspace.Tensor_Tensor, aten.linspace.Tensor_Scalar, aten.linspace.Scalar_Tensor)
def linspace_ends(start: Any, end: Any, steps: int, *, dtype: Any = None, **_: Any) -> None:
    _require_fit([start, end][:steps], dtype)


@checks(aten.logspace.Tensor_Tensor, aten.logspace.Tensor_Scalar)
def logspace_start(
    start: Tensor, end: Any, steps: int, base: float = 10.0, *, dtype: Any = None, **_: Any
) -> None:
    if steps == 1 and not start.is_complex():
        _require_fit([base ** start.double()], dtype)
