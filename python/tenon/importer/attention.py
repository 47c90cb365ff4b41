"""The ops of `scaled_dot_product_attention`, and its gradients."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from tenon import attention_formulas
from tenon.errors import UnsupportedError
from tenon.importer.builder import Builder, Tensor
from tenon.importer.layout import same
from tenon.importer.registry import aten, imports
from tenon.importer.types import Size


def _attention_scale(dropout_p: float, scale: float | None) -> float | None:
    """The attribute of both attention ops, which have no dropout."""
    if dropout_p or isinstance(scale, torch.SymFloat):
        raise UnsupportedError("dropout, and a dynamic scale")
    return None if scale is None else float(scale)


def _log_sum_exp(
    b: Builder, operands: Sequence[Any], is_causal: bool, scale: float, queries: Size, keys: Size
) -> Tensor:
    """Of each query's scores, or 0 if all its keys are hidden."""
    query, key, _, mask = operands
    last = query.rank - 1
    transposed = b.op("permute", key, dims=[*range(last - 1), last, last - 1])
    scores = b.op("mul", b.op("matmul", b.widen(query), b.widen(transposed)), scale)
    scores = b.op("add", scores, mask) if mask else scores
    if is_causal:
        scores = b.op("where", b.op("ge", b.iota([queries, 1]), b.iota([keys])), scores, -math.inf)
    peak = b.op("amax", scores, dims=[last], keepdim=True)
    total = b.op("sum", b.op("exp", b.op("sub", scores, peak)), dims=[last], keepdim=True)
    return b.op("where", b.op("eq", peak, -math.inf), 0.0, b.op("add", peak, b.op("log", total)))


@imports(aten._scaled_dot_product_flash_attention_for_cpu.default)
def attention(
    b: Builder,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    return_debug_mask: bool = False,
    *,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> list[Tensor | None]:
    """The other results are for PyTorch's own backward pass, and only the CPU's op has one here."""
    factor = _attention_scale(dropout_p, scale)

    batch, heads, *_ = query.shape
    shared = key.shape[1]

    def group(x: Tensor) -> Tensor:
        """Gives the heads that share a key a dimension, along which the key broadcasts."""
        if x.rank <= 2:
            return x
        *outer, rows, columns = [1] * (4 - x.rank) + x.shape
        split = [shared, heads // shared] if same(outer[1], heads) else [outer[1], 1]
        return b.reshape(x, [outer[0], *split, rows, columns])

    operands = [query, key, value, attn_mask]
    is_grouped = not same(heads, shared)
    if is_grouped:
        operands = [each and group(each) for each in operands]
    result = b.op("attention", *operands, causal=is_causal, scale=factor)
    if is_grouped:
        result = b.reshape(result, [batch, heads, query.shape[2], value.shape[3]])
    results: list[Tensor | None] = [result, *[None] * (len(b.traced) - 1)]
    is_on_cpu = b.node.target is aten._scaled_dot_product_flash_attention_for_cpu.default
    if is_on_cpu and any(user.args[1] == 1 for user in b.node.users):
        weights = _log_sum_exp(
            b,
            operands,
            is_causal,
            int(query.shape[3]) ** -0.5 if factor is None else factor,
            query.shape[2],
            key.shape[2],
        )
        results[1] = b.reshape(weights, query.shape[:3])
    return results


@imports(aten._scaled_dot_product_flash_attention_for_cpu_backward.default)
def attention_backward(
    b: Builder,
    grad: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    result: Tensor,
    logsumexp: Tensor,
    dropout_p: float,
    is_causal: bool,
    *,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> list[Tensor]:
    factor = _attention_scale(dropout_p, scale)
    return gradients(b, grad, query, key, value, attn_mask, is_causal, factor)


@imports(attention_formulas.GRADIENTS)
def gradients(
    b: Builder,
    grad: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    is_causal: bool,
    scale: float | None,
) -> list[Tensor]:
    factor = _attention_scale(0, scale)
    return b.ops("attention_grad", grad, query, key, value, mask, causal=is_causal, scale=factor)


@imports(aten._scaled_dot_product_flash_attention.default)
def flash_attention(
    b: Builder,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    return_debug_mask: bool = False,
    *,
    scale: float | None = None,
) -> list[Tensor | None]:
    """Only this op aligns its causal mask lower right, so that the last query sees all keys."""
    queries, keys = query.shape[-2], key.shape[-2]
    if not is_causal or same(queries, keys):
        return attention(b, query, key, value, dropout_p, is_causal, scale=scale)
    last_visible = b.op("add", b.iota([queries, 1]), keys - queries)
    mask = b.op("ge", last_visible, b.iota([keys]))
    return attention(b, query, key, value, dropout_p, attn_mask=mask, scale=scale)


@imports(
    aten._scaled_dot_product_efficient_attention.default,
    aten._scaled_dot_product_cudnn_attention.default,
)
def attention_with_bias(
    b: Builder,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_bias: Tensor | None,
    compute_log_sumexp: bool,
    *options: Any,
    scale: float | None = None,
) -> list[Tensor | None]:
    return attention(b, query, key, value, *options, attn_mask=attn_bias, scale=scale)
