"""Random ops, from Philox. A node with a `seed` attribute gives the same numbers in every call."""

import math
from typing import Any

import numpy

from tenon.errors import UnsupportedError
from tenon.onnx import dtypes
from tenon.onnx import functions as f
from tenon.onnx.program import Program
from tenon.onnx.table import imports
from tenon.onnx.tensor import Shape, Tensor, apply, constant


def _draw(p: Program, shape: Shape, dtype: str, seed: float | None, stream: int = 0) -> Tensor:
    """Uniform from 0 to below 1, in the dtype that `dtype` computes in."""
    p.draws += 1
    if seed is not None:
        key = apply("philox", constant(p, numpy.float64(seed).view("int64")), stream)
    elif p.key is not None:
        key = apply("philox", Tensor(p, p.key, "int64", []), p.draws)
    else:
        raise UnsupportedError("a draw with no seed inside another op's function body")
    digits = 53 if dtype == "float64" else 24
    bits = apply("bitwise_and", apply("philox", key, f.iota(p, *shape)), 2**digits - 1)
    return bits.cast("float64" if dtype == "float64" else "float32") * 2.0**-digits


@imports("RandomUniform")
def random_uniform(
    p: Program,
    *,
    shape: Shape,
    dtype: int = 1,
    high: float = 1,
    low: float = 0,
    seed: float | None = None,
) -> Tensor:
    own = dtypes.from_onnx(dtype)
    return (_draw(p, shape, own, seed) * (high - low) + low).cast(own)


@imports("RandomNormal")
def random_normal(
    p: Program,
    *,
    shape: Shape,
    dtype: int = 1,
    mean: float = 0,
    scale: float = 1,
    seed: float | None = None,
) -> Tensor:
    """By Box and Muller's transform."""
    own = dtypes.from_onnx(dtype)
    first, second = (_draw(p, shape, own, seed, stream) for stream in (0, 1))
    radius = f.sqrt(apply("log1p", -first) * -2)
    return (radius * apply("cos", second * math.tau) * scale + mean).cast(own)


@imports("RandomUniformLike")
def random_uniform_like(p: Program, x: Tensor, *, dtype: int = 0, **_: Any) -> Tensor:
    return random_uniform(p, shape=x.shape, dtype=dtype or dtypes.to_onnx(x.dtype), **_)


@imports("RandomNormalLike")
def random_normal_like(p: Program, x: Tensor, *, dtype: int = 0, **_: Any) -> Tensor:
    return random_normal(p, shape=x.shape, dtype=dtype or dtypes.to_onnx(x.dtype), **_)


@imports("Bernoulli")
def bernoulli(p: Program, x: Tensor, *, dtype: int = 0, seed: float | None = None) -> Tensor:
    drawn = _draw(p, x.shape, x.dtype, seed)
    return (drawn < x.cast(drawn.dtype)).cast(dtypes.from_onnx(dtype) if dtype else x.dtype)


@imports("Multinomial")
def multinomial(
    p: Program, logits: Tensor, *, dtype: int = 6, sample_size: int = 1, seed: float | None = None
) -> Tensor:
    drawn = _draw(p, [logits.shape[0], sample_size, 1], logits.dtype, seed)
    totals = logits.cast(drawn.dtype).op("softmax", dim=1).op("cumsum", dim=1).unsqueeze(1)
    is_passed = totals <= drawn * totals.narrow(2, logits.shape[1] - 1, 1)
    return f.reduce("sum", is_passed.cast("int64"), [2]).cast(dtypes.from_onnx(dtype))
