"""Finds the layers that exporters spell out, so that each gets the dialect's op for it.

A function takes the operands of the layer's last node, and returns the layer's result or None.
"""

import math
from typing import Any

from tenon.onnx.dtypes import is_float
from tenon.onnx.functions import equal, isnan, reduce, where
from tenon.onnx.tensor import Tensor, broadcast_shapes

#: The most products that one layer's formula nests.
_MAX_DEPTH = 3


def _match(x: Tensor, name: str) -> tuple[Any, ...] | None:
    return x.origin[1:] if x.origin[0] == name else None


def _get_scalar(x: Tensor, other: Tensor) -> float | None:
    """Its value, if it has one element that does not add to the rank of `other`."""
    return x.number if x.count == 1 and x.ndim <= other.ndim else None


def _peel(x: Tensor, name: str) -> tuple[Tensor, float] | None:
    """The tensor and the number that a commutative op has combined."""
    operands = _match(x, name) or ()
    for tensor, other in zip(operands, operands[::-1], strict=True):
        if (number := _get_scalar(other, tensor)) is not None:
            return tensor, number
    return None


def _unscale(x: Tensor) -> tuple[Tensor, float]:
    if peeled := _peel(x, "mul"):
        return peeled
    if (operands := _match(x, "div")) and (divisor := _get_scalar(operands[1], operands[0])):
        return operands[0], 1 / divisor
    return x, 1.0


def _factorize(x: Tensor, depth: int = _MAX_DEPTH) -> tuple[list[Tensor], float]:
    x, scale = _unscale(x)
    if not depth or not (operands := _match(x, "mul")):
        return [x], scale
    (left, first), (right, second) = (_factorize(each, depth - 1) for each in operands)
    return left + right, scale * first * second


def _is_near(x: Tensor, number: float, wanted: float) -> bool:
    """As near as an exporter's constant of that dtype is."""
    return math.isclose(number, wanted, rel_tol=1e-15 if x.dtype == "float64" else 2e-7)


def find_gelu(product: Tensor) -> Tensor | None:
    """x * (1 + erf(x / sqrt(2))) * 0.5, in any order."""
    for depth in range(1, _MAX_DEPTH):
        factors, scale = _factorize(product, depth)
        for factor in factors if len(factors) == 2 else ():
            erf, one = _peel(factor, "add") or (factor, 0)
            if one != 1 or not (operands := _match(erf, "erf")):
                continue
            x, slope = _unscale(operands[0])
            is_whole = scale == 0.5 and sum(each is x for each in factors) == 1
            if is_whole and _is_near(x, slope, math.sqrt(0.5)):
                return x.op("gelu")
    return None


def _match_mean(mean: Tensor) -> tuple[Tensor, int] | None:
    """A tensor whose dimensions from some one on are averaged, and that one."""
    x, dims, keep = _match(mean, "mean") or (mean, [], False)
    return (x, dims[0]) if keep and dims == list(range(dims[0], x.ndim)) else None


def find_layer_norm(deviation: Tensor, divisor: Tensor) -> Tensor | None:
    """d / sqrt(mean(d * d) + eps), where d is x - mean(x)."""
    shifted = _peel((_match(divisor, "sqrt") or (divisor,))[0], "add")
    if not _match(divisor, "sqrt") or not shifted or not (operands := _match(deviation, "sub")):
        return None
    x, center, variance = operands[0], _match_mean(operands[1]), _match_mean(shifted[0])
    if not center or not variance or center[0] is not x or center[1] != variance[1]:
        return None
    if _match(variance[0], "mul") != (deviation, deviation):
        return None
    return x.op("layer_norm", dim=center[1], eps=shifted[1])


def attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None = None,
    scale: float | None = None,
    causal: bool = False,
) -> Tensor:
    """`tenon.attention`, whose mask must not be larger than its scores."""
    p = query.program
    batch = broadcast_shapes(p, *(x.shape[:-2] for x in (query, key, value)))
    operands = [x.stretch([*batch, *x.shape[-2:]]).value for x in (query, key, value)]
    hiding = mask.stretch([*batch, query.shape[-2], key.shape[-2]]).value if mask else None
    result = p.attention(operands[0], operands[1], operands[2], hiding, causal, scale)
    return query.like(result, [*batch, query.shape[-2], value.shape[-1]])


def _match_scores(scores: Tensor) -> tuple[Tensor, Tensor, float] | None:
    """The query, the transposed key, and their scale."""
    product, scale = _unscale(scores)
    if not (operands := _match(product, "matmul")) or min(x.ndim for x in operands) < 3:
        return None
    (query, first), (key, second) = map(_unscale, operands)
    return query, key, scale * first * second


def _fits(mask: Tensor, scores: Tensor) -> bool:
    pairs = zip(mask.shape[::-1], scores.shape[::-1], strict=False)
    return 0 < mask.ndim <= scores.ndim and all(own == 1 or size != 1 for own, size in pairs)


def find_attention(weights: Tensor, value: Tensor) -> Tensor | None:
    """softmax(scale * query @ key^T + mask) @ value, where a NaN weight may be made 0."""
    holds, zero, softmax = _match(weights, "where") or (weights, weights, weights)
    is_guarded = _match(holds, "isnan") == (softmax,) and _get_scalar(zero, softmax) == 0
    scores, dim = _match(softmax if is_guarded else weights, "softmax") or (weights, None)
    if dim != scores.ndim - 1 or value.ndim != scores.ndim or not is_float(value.dtype):
        return None
    terms, found, mask = _match(scores, "add") or (), _match_scores(scores), None
    for product, other in zip(terms, terms[::-1], strict=True):
        if not found and _fits(other, product):
            found, mask = _match_scores(product), other
    if not found or not 0 < found[2] < math.inf:
        return None
    query, key, scale = found
    result = attend(query, key.move(-1, -2), value, mask, scale)
    # The op gives zeros where every key is hidden, and NaN for a NaN among the scores.
    if is_guarded:
        return where(isnan(result), reduce("sum", value * 0, [-2], keep=True), result)
    if mask is None:
        return result
    return where(reduce("all", equal(mask, -math.inf), [-1], keep=True), math.nan, result)
