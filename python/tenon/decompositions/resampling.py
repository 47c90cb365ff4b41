"""Antialiased resizing, which PyTorch has no decomposition for."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, where
from torch._prims_common import suggest_memory_format

from tenon.decompositions.table import decomposes, widen
from tenon.importer.registry import aten


def _triangle(x: Tensor) -> Tensor:
    return (1 - x).clamp(min=0)


def cubic(x: Tensor, a: float = -0.5) -> Tensor:
    """Keys's filter."""
    outer = where(x < 2, ((a * x - 5 * a) * x + 8 * a) * x - 4 * a, 0)
    return where(x < 1, ((a + 2) * x - (a + 3)) * x * x + 1, outer)


def _add(name: str, weigh: Callable[[Tensor], Tensor]) -> None:
    def resample(
        x: Tensor,
        before: Sequence[int],
        after: Sequence[int],
        options: Sequence[Any],
        is_gradient: bool,
    ) -> Tensor:
        """Each dimension is a product with a band matrix, which widens as the image shrinks."""
        align_corners, *scales = options
        result = widen(x)
        for dim, size, count, scale in zip(
            (-2, -1), before, after, (*scales, None, None), strict=False
        ):
            if count == size:
                continue
            step = 1 / scale if scale else size / count
            if align_corners:
                step = (size - 1) / (count - 1) if count > 1 else 0
            centres, pixels = (
                torch.arange(n, dtype=result.dtype, device=x.device) + 0.5 for n in (count, size)
            )
            weights = weigh((pixels[:, None] - centres * step).abs() / max(step, 1))
            shares = weights / weights.sum(0)
            if is_gradient:
                weights, shares = weights.T, shares.T
            # NaN reaches only the pixels whose filters cover it.
            taps = where(weights == 0, 0, result.movedim(dim, -1)[..., None] * shares)
            result = taps.sum(-2).movedim(-1, dim)
        return result.to(x.dtype).clone(memory_format=suggest_memory_format(x))

    @decomposes(getattr(aten, name).default)
    def resize(x: Tensor, sizes: Sequence[int], *options: Any) -> Any:
        if not x.is_floating_point():
            return NotImplemented
        return resample(x, x.shape[2:], sizes, options, is_gradient=False)

    @decomposes(getattr(aten, f"{name}_backward").default)
    def spread(grad: Tensor, sizes: Sequence[int], shape: Sequence[int], *options: Any) -> Tensor:
        return resample(grad, shape[2:], sizes, options, is_gradient=True)


_add("_upsample_bilinear2d_aa", _triangle)
_add("_upsample_bicubic2d_aa", cubic)
