"""Draws from the CPU's generator, whose state goes from one to the next in the graph's order."""

from collections.abc import Callable
from typing import Any

import torch
from torch._prims.rng_prims import run_and_save_rng_state, run_with_rng_state
from torch.utils._pytree import tree_leaves

from tenon import syntax
from tenon.errors import UnsupportedError
from tenon.importer import types
from tenon.importer.builder import Builder, Number, Tensor
from tenon.importer.registry import DRAWS, IMPORTERS, aten
from tenon.importer.shapes import reinterpret
from tenon.importer.types import Size
from tenon.random_bits import GENERATOR_SIZE, PAIRWISE_NORMAL

_FLOATS = (torch.float32, torch.float64)


def _draws(op: object) -> Callable[[Callable[..., Any]], None]:
    def register(importer: Callable[..., Any]) -> None:
        IMPORTERS[op] = importer
        DRAWS.add(op)

    return register


def _result(b: Builder) -> torch.Tensor:
    """A node that saves the generator's state has that first."""
    traced: torch.Tensor = tree_leaves(b.traced)[-1]
    return traced


def _draw(b: Builder, name: str, dtype: torch.dtype, *numbers: Number, **flags: str) -> Tensor:
    traced = _result(b)
    if not traced.is_cpu:
        raise UnsupportedError("this kind of draw on a GPU")
    dynamic, known = b.mixed(traced.shape)
    b.generator, value = b.emit(
        f"tenon.{name}",
        [b.generator, *map(b.operand, numbers), *dynamic],
        [types.GENERATOR, types.tensor_type(traced.shape, dtype)],
        {"static_sizes": syntax.array(known), **flags},
    )
    return b.cast(Tensor(value), traced.dtype)


def _choose_dtype(b: Builder, *allowed: torch.dtype) -> torch.dtype:
    if (dtype := _result(b).dtype) not in allowed:
        raise UnsupportedError(f"this draw in {dtype}")
    return dtype


@_draws(aten.rand.default)
def rand(b: Builder, size: object, **_: Any) -> Tensor:
    return _draw(b, "rand", _choose_dtype(b, *_FLOATS))


@_draws(aten.randn.default)
def randn(b: Builder, size: object, **_: Any) -> Tensor:
    return _draw(b, "randn", _choose_dtype(b, *_FLOATS))


@_draws(PAIRWISE_NORMAL)
def pairwise_normal(b: Builder, size: object, **_: Any) -> Tensor:
    return _draw(b, "randn", torch.float64, pairwise="unit")


@_draws(aten.randint.low)
def randint(b: Builder, low: Size, high: Size, size: object, **_: Any) -> Tensor:
    return _draw(b, "randint", _choose_dtype(b, torch.int64), low, high)


@_draws(aten.randperm.default)
def randperm(b: Builder, n: Size, **_: Any) -> Tensor:
    return _draw(b, "randperm", _choose_dtype(b, torch.int64))


@_draws(aten.bernoulli.p)
def bernoulli(b: Builder, x: Tensor, p: float, generator: object = None) -> Tensor:
    if generator:
        raise UnsupportedError("a generator of the user's")
    return _draw(b, "bernoulli", torch.bool, float(p))


def _find_importer(op: object) -> Callable[..., Tensor]:
    if op not in DRAWS:
        raise UnsupportedError(f"a checkpoint of {op}")
    return IMPORTERS[op]


@_draws(run_and_save_rng_state)
def draw_and_save(b: Builder, op: object, *args: Any, **kwargs: Any) -> list[Tensor]:
    """Checkpointing keeps the state from before a draw, to repeat that in the backward pass."""
    before, result = Tensor(b.generator), _find_importer(op)(b, *args, **kwargs)
    return [reinterpret(b, before, [GENERATOR_SIZE], torch.uint8), result]


def replay(b: Builder, state: Tensor, op: object, *args: Any, **kwargs: Any) -> Tensor:
    importer = _find_importer(op)
    if not _result(b).is_cpu:
        raise UnsupportedError("this kind of draw on a GPU")
    own = b.nest(b.block)
    shape = [8 * GENERATOR_SIZE]
    own.node = b.node
    own.generator = reinterpret(b, b.reshape(state, shape), shape, torch.int64).value
    return importer(own, *args, **kwargs)


IMPORTERS[run_with_rng_state] = replay
