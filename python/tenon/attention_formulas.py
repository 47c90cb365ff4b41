"""Attention step by step, on tensors of [batch, head, position, feature]."""

import math

import torch
from torch import Tensor


def _widen(x: Tensor, heads: int) -> Tensor:
    """In the dtype that attention computes in, with a head for each of the query's."""
    shared = x[:, :, None].expand(-1, -1, heads // max(x.size(1), 1), -1, -1).flatten(1, 2)
    return shared.to(torch._prims_common.get_computation_dtype(x.dtype))


def _factor(query: Tensor, scale: float | None) -> float:
    return query.size(-1) ** -0.5 if scale is None else scale


def visible_keys(query: Tensor, key: Tensor, diagonal: int = 0) -> Tensor:
    """A causal mask, in which the first query sees the keys up to `diagonal`."""
    queries, keys = (torch.arange(x.size(-2), device=x.device) for x in (query, key))
    return queries[:, None] + diagonal >= keys


def scores(
    query: Tensor, key: Tensor, mask: Tensor | None, is_causal: bool, scale: float | None
) -> Tensor:
    heads = query.size(1)
    result = _widen(query, heads) @ _widen(key, heads).mT * _factor(query, scale)
    if mask is not None:
        result = result.where(mask, -math.inf) if mask.dtype == torch.bool else result + mask
    return result.where(visible_keys(query, key), -math.inf) if is_causal else result


def weights_and_score_gradient(
    grad: Tensor, value: Tensor, scores: Tensor
) -> tuple[Tensor, Tensor]:
    heads = grad.size(1)
    weights = torch.ops.aten._safe_softmax(scores, -1)
    of_weights = _widen(grad, heads) @ _widen(value, heads).mT
    return weights, weights * (of_weights - (weights * of_weights).sum(-1, keepdim=True))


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
    heads = query.size(1)
    weights, of_scores = weights_and_score_gradient(
        grad, value, scores(query, key, mask, is_causal, scale)
    )
    of_scores = of_scores * _factor(query, scale)

    def finish(gradient: Tensor, like: Tensor) -> Tensor:
        return torch.empty_like(like).copy_(gradient.unflatten(1, (like.size(1), -1)).sum(2))

    return (
        finish(of_scores @ _widen(key, heads), query),
        finish(of_scores.mT @ _widen(query, heads), key),
        finish(weights.mT @ _widen(grad, heads), value),
    )


_gradients.register_fake(lambda _, *operands: tuple(map(torch.empty_like, operands[:3])))

#: Gives the gradients of the query, the key and the value from none of the forward pass's results.
GRADIENTS = torch.ops.tenon.attention_grad.default
