"""What PyTorch's attention ops give besides their result, and their gradients.

Tenon's gradients compute the weights again, so a forward pass need keep nothing but its operands.
The log-sum-exp then has no user, and costs nothing.
"""

import contextvars
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload

from tenon import attention_formulas as formulas
from tenon.decompositions.fidelity import lay_out, layouts_from_meta
from tenon.decompositions.table import decomposes
from tenon.importer.layout import same
from tenon.importer.registry import aten

_FLASH = (
    aten._scaled_dot_product_flash_attention.default,
    aten._scaled_dot_product_flash_attention_backward.default,
)
#: The log-sum-exp that each op's kernel gives a query that sees no key.
_OF_NO_KEYS = {
    aten._scaled_dot_product_flash_attention.default: math.inf,
    aten._scaled_dot_product_efficient_attention.default: 0,
    aten._scaled_dot_product_cudnn_attention.default: -math.inf,
}
_BACKWARD = (
    aten._scaled_dot_product_flash_attention_backward.default,
    aten._scaled_dot_product_efficient_attention_backward.default,
    aten._scaled_dot_product_cudnn_attention_backward.default,
    aten._scaled_dot_product_flash_attention_for_cpu_backward.default,
)

_is_traced_whole = contextvars.ContextVar("is_traced_whole", default=False)


def _by_name(op: OpOverload, args: Any, kwargs: Any) -> dict[str, Any]:
    """Every default is None, False or 0."""
    names = [argument.name for argument in op._schema.arguments]
    return dict.fromkeys(names) | dict(zip(names, args, strict=False)) | dict(kwargs)


def _scoring(op: OpOverload, given: dict[str, Any]) -> tuple[Tensor | None, bool, float | None]:
    """The mask, whether it is causal from the upper left, and the scale."""
    query, key = given["query"], given["key"]
    if op in _FLASH and given["is_causal"] and not same(query.size(2), key.size(2)):
        return formulas.visible_keys(query, key, key.size(2) - query.size(2)), False, given["scale"]
    return given.get("attn_bias", given.get("attn_mask")), bool(given["is_causal"]), given["scale"]


def _forward(op: OpOverload) -> Callable[..., Any]:
    def decompose(*args: Any, **kwargs: Any) -> Any:
        if _is_traced_whole.get():
            return NotImplemented
        token = _is_traced_whole.set(True)
        try:
            result, traced, *rest = op(*args, **kwargs)
        finally:
            _is_traced_whole.reset(token)
        given = _by_name(op, args, kwargs)
        if given["dropout_p"]:
            return result, traced, *rest
        total = formulas.scores(given["query"], given["key"], *_scoring(op, given)).logsumexp(-1)
        total = total.where(total != -math.inf, _OF_NO_KEYS[op]).to(traced.dtype)
        # The efficient op pads it, or leaves it empty.
        total = torch.constant_pad_nd(total, [0, traced.size(2) - total.size(2)], math.inf)
        return result, total.reshape(traced.shape), *rest

    return decompose


def _backward(op: OpOverload) -> Callable[..., Any]:
    def decompose(*args: Any, **kwargs: Any) -> Any:
        given = _by_name(op, args, kwargs)
        if given["dropout_p"]:
            return NotImplemented
        grad, query, key, value = args[:4]
        scoring = _scoring(op, given)
        results = list(formulas.GRADIENTS(grad, query, key, value, *scoring))
        if wanted := given.get("grad_input_mask"):
            bias, of_bias = scoring[0], None
            if bias is not None and wanted[3]:
                scores = formulas.scores(query, key, *scoring)
                of_scores = formulas.weights_and_score_gradient(grad, value, scores)[1]
                of_bias = of_scores.sum_to_size(bias.shape).to(bias.dtype)
            results.append(of_bias)
        return lay_out(tuple(results), layouts_from_meta(op, args, kwargs))

    return decompose


for _op in _OF_NO_KEYS:
    decomposes(_op)(_forward(_op))
for _op in _BACKWARD:
    decomposes(_op)(_backward(_op))
