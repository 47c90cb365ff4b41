"""`interpolate`, which tracing expands to formulas that differ from eager's kernels."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch._prims_common import suggest_memory_format
from torch.fx import Node

from tenon.corrections.nodes import example, name_of, with_gradient_in
from tenon.decompositions.table import along, widen

_LINEAR = ("linear", "bilinear", "trilinear")


def _nearest(x: Tensor, sizes: Sequence[int], scales: Sequence[float]) -> Tensor:
    """Two of eager's kernels ignore a scale that keeps or doubles a size.

    UpSampleKernel.cpp picks those for small images, and for four or more channels that are last.
    """
    last = {2: torch.channels_last, 3: torch.channels_last_3d}.get(len(sizes))

    def ignores_scales() -> bool:
        is_last = last is not None and x.is_contiguous(memory_format=last) and x.size(1) > 3
        return is_last or (len(sizes) == 2 and sum(sizes) <= 128)

    exact = list(scales)
    for dim, (scale, size, count) in enumerate(zip(scales, x.shape[2:], sizes, strict=True)):
        whole = 1 if scale < 2 else 2
        if whole < scale < 3 and count == whole * size and ignores_scales():
            exact[dim] = float(whole)
    resized: Tensor = F.interpolate(x, scale_factor=exact)
    return resized


def _linear(x: Tensor, sizes: Sequence[int], scales: Sequence[Any], align_corners: bool) -> Tensor:
    """A weighted sum, in which an infinity stays one. A size that is kept is not resampled."""
    result = widen(x)
    for dim, count, scale in reversed(list(zip(range(2, x.dim()), sizes, scales, strict=True))):
        size = x.size(dim)
        if count == size:
            continue
        steps = torch.arange(count, dtype=result.dtype, device=x.device)
        if align_corners:
            place = steps * ((size - 1) / (count - 1) if count > 1 else 0)
        else:
            place = ((steps + 0.5) * (1 / scale if scale else size / count) - 0.5).clamp(min=0)
        low = place.long().clamp(max=size - 1)
        weight = along((place - low).clamp(max=1), dim, x.dim())
        before, after = (result.index_select(dim, i) for i in (low, (low + 1).clamp(max=size - 1)))
        result = before * (1 - weight) + after * weight
    return result.to(x.dtype, copy=True)


def resize(
    x: Tensor, mode: str, sizes: Any, scales: Any, align_corners: bool, forgets_scales: bool
) -> Tensor:
    rank = x.dim() - 2
    sizes, scales = (
        each if isinstance(each, Sequence) else [each] * rank for each in (sizes, scales)
    )
    if sizes[0] is None:
        sizes = [torch.sym_int(n * scale) for n, scale in zip(x.shape[2:], scales, strict=True)]
    if mode == "nearest":
        return _nearest(x, sizes, scales)
    memory_format = suggest_memory_format(x)
    x = with_gradient_in(x, memory_format)
    resized = _linear(x, sizes, [None] * rank if forgets_scales else scales, align_corners)
    return resized.contiguous(memory_format=memory_format)


def _read_arguments(node: Node) -> dict[str, Any]:
    """By the names that `interpolate` gives them."""
    name = name_of(node)
    if inspect.isfunction(node.target):
        given = dict(inspect.signature(node.target).bind(*node.args, **node.kwargs).arguments)
        return given | {"mode": "bilinear", "align_corners": True} if "bilinear" in name else given
    # `upsample_bilinear2d(x, sizes, align_corners, scales)` and its kin.
    mode = name.removeprefix("upsample_")[:-2]
    names = ["input", "size", *["align_corners"] * (mode != "nearest"), "scale_factor"]
    takes_lists = len(node.args) == len(names) and isinstance(node.args[-1], Sequence | None)
    return dict(zip(names, node.args, strict=True), mode=mode) if takes_lists else {"mode": ""}


def correct_resizing(node: Node) -> None:
    given = _read_arguments(node)
    mode, forgets_scales = given.get("mode", "nearest"), given.get("recompute_scale_factor")
    if mode == "nearest":
        differs = given.get("scale_factor") is not None and not forgets_scales
    else:
        differs = mode in _LINEAR and example(given["input"]).is_floating_point()
    if differs and not given.get("antialias"):
        node.target, node.kwargs = resize, {}
        sizes, scales, align_corners = map(given.get, ("size", "scale_factor", "align_corners"))
        node.args = given["input"], mode, sizes, scales, align_corners, forgets_scales
