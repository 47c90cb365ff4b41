"""Attention step by step, on tensors of [batch, head, position, feature]."""

import math

import torch
from torch import Tensor


def _share(x: Tensor, heads: int) -> Tensor:
    """With a head for each of the query's."""
    return x[:, :, None].expand(-1, -1, heads // max(x.size(1), 1), -1, -1).flatten(1, 2)


def _multiply(lhs: Tensor, operand: Tensor) -> Tensor:
    """In the dtype that attention computes in. On a GPU, `lhs` is rounded to `operand`'s first."""
    rhs = _share(operand, lhs.size(1))
    dtype = torch._prims_common.get_computation_dtype(rhs.dtype)
    if not rhs.is_cuda or dtype == rhs.dtype:
        return lhs.to(dtype) @ rhs.to(dtype)
    flat = torch.bmm(lhs.to(rhs.dtype).flatten(0, 1), rhs.flatten(0, 1), dtype)
    return flat.view(*lhs.shape[:3], rhs.size(3))


def _factor(query: Tensor, scale: float | None) -> float:
    return query.size(-1) ** -0.5 if scale is None else scale


def visible_keys(query: Tensor, key: Tensor, diagonal: int = 0) -> Tensor:
    """A causal mask, in which the first query sees the keys up to `diagonal`."""
    queries, keys = (torch.arange(x.size(-2), device=x.device) for x in (query, key))
    return queries[:, None] + diagonal >= keys


def scores(
    query: Tensor, key: Tensor, mask: Tensor | None, is_causal: bool, scale: float | None
) -> Tensor:
    result = _multiply(query, key.mT) * _factor(query, scale)
    if mask is not None:
        result = result.where(mask, -math.inf) if mask.dtype == torch.bool else result + mask
    return result.where(visible_keys(query, key), -math.inf) if is_causal else result


def mix_values(scores: Tensor, value: Tensor, dropout: Tensor) -> Tensor:
    """Attention's result, where `dropout` has a factor for each weight."""
    weights = torch.ops.aten._safe_softmax(scores, -1) * dropout
    return _multiply(weights, value).to(value.dtype)


def gradients(
    grad: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    is_causal: bool,
    scale: float | None,
    dropout: Tensor | int = 1,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Those of the query, the key, the value and the scores."""
    weights = torch.ops.aten._safe_softmax(scores(query, key, mask, is_causal, scale), -1)
    of_weights = _multiply(grad, value.mT) * dropout
    of_scores = weights * (of_weights - (weights * of_weights).sum(-1, keepdim=True))
    of_products = of_scores * _factor(query, scale)

    def finish(gradient: Tensor, like: Tensor) -> Tensor:
        return torch.unflatten(gradient, 1, (like.size(1), -1)).sum(2).to(like.dtype)

    return (
        finish(_multiply(of_products, key), query),
        finish(_multiply(of_products.mT, query), key),
        finish(_multiply((weights * dropout).mT, grad), value),
        of_scores,
    )


@torch.library.custom_op("tenon::attention_grad", mutates_args=())
def _gradients(
    grad: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    is_causal: bool,
    scale: float | None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Eager runs this only if the rest of its graph falls back too."""
    of_query, of_key, of_value, _ = gradients(grad, query, key, value, mask, is_causal, scale)
    return (
        torch.empty_like(query).copy_(of_query),
        torch.empty_like(key).copy_(of_key),
        torch.empty_like(value).copy_(of_value),
    )


_gradients.register_fake(lambda _, *operands: tuple(map(torch.empty_like, operands[:3])))

#: Gives the gradients of the query, the key and the value from none of the forward pass's results.
GRADIENTS = torch.ops.tenon.attention_grad.default
