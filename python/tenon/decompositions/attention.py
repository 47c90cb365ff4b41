"""What PyTorch's attention ops give besides their result, and their gradients.

Tenon's gradients compute the weights again, so a forward pass need keep nothing but its operands.
The log-sum-exp then has no user, and costs nothing. With dropout, both passes are formulas, and
the seed goes from one to the other in the place of PyTorch's own.
"""

import contextvars
import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload

from tenon import attention_formulas as formulas
from tenon.decompositions.dropout import get_dropout_scale
from tenon.decompositions.fidelity import lay_out, layouts_from_meta, layouts_of
from tenon.decompositions.table import decomposes
from tenon.importer.layout import same
from tenon.importer.registry import aten
from tenon.random_bits import draw_mask, draw_seed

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


def _dropout_factors(given: dict[str, Any], seed: Tensor) -> Tensor:
    query, p = given["query"], given["dropout_p"]
    mask = draw_mask(seed, [*query.shape[:3], given["key"].size(2)], p)
    return mask.to(torch._prims_common.get_computation_dtype(query.dtype)) * get_dropout_scale(p)


def _forward(op: OpOverload) -> Callable[..., Any]:
    names = [result.name for result in op._schema.returns]
    seed_position = names.index("rng_state" if "rng_state" in names else "philox_seed")

    def decompose(*args: Any, **kwargs: Any) -> Any:
        if _is_traced_whole.get():
            return NotImplemented
        given = _by_name(op, args, kwargs)
        # An op with dropout would stay in the graph, even with no user.
        position = list(given).index("dropout_p")
        plain = [0.0 if index == position else each for index, each in enumerate(args)]
        token = _is_traced_whole.set(True)
        try:
            results = list(op(*plain, **kwargs))
        finally:
            _is_traced_whole.reset(token)
        scores = formulas.scores(given["query"], given["key"], *_scoring(op, given))
        if given["dropout_p"]:
            seed = results[seed_position] = draw_seed(scores.device)
            mixed = formulas.mix_values(scores, given["value"], _dropout_factors(given, seed))
            results[0] = lay_out(mixed, layouts_of(results[0]))
        result, traced, *rest = results
        total = scores.logsumexp(-1)
        total = total.where(total != -math.inf, _OF_NO_KEYS[op]).to(traced.dtype)
        # The efficient op pads it, or leaves it empty.
        total = torch.constant_pad_nd(total, [0, traced.size(2) - total.size(2)], math.inf)
        return result, total.reshape(traced.shape), *rest

    return decompose


def _backward(op: OpOverload) -> Callable[..., Any]:
    def decompose(*args: Any, **kwargs: Any) -> Any:
        given = _by_name(op, args, kwargs)
        grad, query, key, value = args[:4]
        operands, scoring = (grad, query, key, value), _scoring(op, given)
        has_dropout = bool(given["dropout_p"])
        if has_dropout and "philox_seed" not in given:
            return NotImplemented
        dropout = _dropout_factors(given, given["philox_seed"]) if has_dropout else 1
        spelled_out = functools.cache(lambda: formulas.gradients(*operands, *scoring, dropout))
        results = list(
            spelled_out()[:3] if has_dropout else formulas.GRADIENTS(*operands, *scoring)
        )
        if wanted := given.get("grad_input_mask"):
            bias, of_bias = scoring[0], None
            if bias is not None and wanted[3]:
                of_bias = spelled_out()[3].sum_to_size(bias.shape).to(bias.dtype)
            results.append(of_bias)
        return lay_out(tuple(results), layouts_from_meta(op, args, kwargs))

    return decompose


for _op in _OF_NO_KEYS:
    decomposes(_op)(_forward(_op))
for _op in _BACKWARD:
    decomposes(_op)(_backward(_op))
