"""The `quantized_decomposed` ops of PT2E's graphs, as the arithmetic that defines them."""

import importlib
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from tenon.decompositions.table import decomposes_foreign

#: PyTorch's definitions of these can be traced as they are.
_BORROWED = """
    quantize_per_tensor dequantize_per_tensor quantize_per_channel dequantize_per_channel
    quantize_per_token dequantize_per_token choose_qparams_per_token
    choose_qparams_per_token_asymmetric _choose_qparams_per_token_asymmetric_impl
"""


def _decomposes(*names: str) -> Callable[..., Any]:
    return decomposes_foreign(*(f"quantized_decomposed.{name}" for name in names))


def _borrow(name: str) -> Callable[..., Any]:
    def decompose(*args: Any, **kwargs: Any) -> Any:
        definitions = importlib.import_module("torch.ao.quantization.fx._decomposed")
        return getattr(definitions, name)(*args, **kwargs)

    return decompose


for _name in _BORROWED.split():
    _decomposes(f"{_name}.default")(_borrow(_name))


@_decomposes("quantize_per_tensor.tensor", "quantize_per_tensor.tensor2")
def quantize(
    x: Tensor, scale: Tensor, zero: Tensor, least: Any, greatest: Any, dtype: torch.dtype
) -> Tensor:
    """Eager reads the scale as a Python float, so it takes the reciprocal in f64."""
    inverse = scale.reshape(()).double().reciprocal().float()
    return ((x.float() * inverse).round() + zero.reshape(())).clamp(least, greatest).to(dtype)


@_decomposes("dequantize_per_tensor.tensor", "dequantize_per_tensor.tensor2")
def dequantize(
    x: Tensor, scale: Tensor, zero: Tensor, *_: Any, out_dtype: torch.dtype | None = None
) -> Tensor:
    dtype = out_dtype or torch.float32
    centered = x.to(dtype) - zero.reshape(()).to(dtype)
    return (centered.float() * scale.reshape(()).float()).to(dtype)


def _choose(is_symmetric: bool) -> Callable[..., Any]:
    def decompose(x: Tensor, least: int, greatest: int, eps: float, dtype: torch.dtype) -> Any:
        low, high = x.amin().clamp(max=0).reshape(1), x.amax().clamp(min=0).reshape(1)
        span = greatest - least
        scale = (-low).maximum(high) / (span / 2) if is_symmetric else (high - low) / span
        scale = scale.float().clamp(min=eps)
        if is_symmetric:
            zero = torch.full_like(scale, 128 if dtype == torch.uint8 else 0)
        else:
            zero = (least - (low / scale).round()).clamp(least, greatest)
        # The cast to `dtype` changes nothing, and shows that the zero point fits in it.
        return scale.double(), zero.to(dtype).long()

    return decompose


_decomposes("choose_qparams.tensor")(_choose(is_symmetric=False))
_decomposes("choose_qparams_symmetric.tensor")(_choose(is_symmetric=True))


def _in_groups(x: Tensor, length: int, *parameters: Tensor) -> list[Tensor]:
    groups = x.unflatten(1, (-1, min(length, x.size(1))))
    return [groups, *(each.reshape(*groups.shape[:2], 1) for each in parameters)]


@_decomposes("quantize_per_channel_group.default")
def quantize_groups(
    x: Tensor,
    scale: Tensor,
    zero: Tensor,
    least: int,
    greatest: int,
    dtype: torch.dtype,
    group_size: int = 128,
) -> Tensor:
    torch._assert_async(~x.isnan().any(), "to_quant must not contain NaNs")
    groups, scale, zero = _in_groups(x, group_size, scale, zero)
    return (groups * (1.0 / scale) + zero).round().clamp(least, greatest).to(dtype).flatten(1)


@_decomposes("dequantize_per_channel_group.default")
def dequantize_groups(
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None,
    least: int,
    greatest: int,
    dtype: torch.dtype,
    group_size: int = 128,
    output_dtype: torch.dtype = torch.float32,
) -> Tensor:
    groups, scale, *zeros = _in_groups(x, group_size, scale, *([] if zero is None else [zero]))
    return ((groups - zeros[0] if zeros else groups) * scale).to(output_dtype).flatten(1)
