"""Each distribution as a formula over a few kinds of draw, in the order that eager takes them.

On the CPU those are ops of the dialect. On a GPU, where eager's numbers depend on its launch and
are no contract, they are Philox's.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, where
from torch._prims_common import (
    compute_elementwise_output_logical_to_physical_perm,
    get_computation_dtype,
    is_contiguous_or_false,
)
from torch.fx.experimental.symbolic_shapes import guard_or_false

from tenon.decompositions.table import decomposes, widen
from tenon.decompositions.value_checks import require
from tenon.importer.registry import aten
from tenon.random_bits import PAIRWISE_NORMAL, SEED_RANGE, draw_bits, draw_mask, draw_seed

Shape = Sequence[int]
_DIGITS = {torch.float32: 24, torch.float64: 53}


def find_memory_order(x: Tensor) -> list[int]:
    """The dimensions from outermost to innermost."""
    return list(compute_elementwise_output_logical_to_physical_perm(x)[0])


def in_memory_order(like: Tensor, draw: Callable[[Shape], Tensor]) -> Tensor:
    """Eager fills a tensor in the order of its addresses. A complex number is two real ones."""
    order = find_memory_order(like)
    shape = [like.size(dim) for dim in order]
    drawn = torch.complex(*draw([*shape, 2]).unbind(-1)) if like.is_complex() else draw(shape)
    return drawn.permute([order.index(dim) for dim in range(like.dim())])


def _describe(options: dict[str, Any]) -> tuple[torch.dtype, torch.device]:
    device = torch.device(options.get("device") or "cpu")
    return options.get("dtype") or torch.get_default_dtype(), device


def _is_inexact(x: Tensor) -> bool:
    return x.is_floating_point() or x.is_complex()


@decomposes(aten.rand.default)
def rand(size: Shape, **options: Any) -> Any:
    dtype, device = _describe(options)
    if dtype not in _DIGITS:
        return uniform(torch.empty(size, dtype=dtype, device=device))
    if device.type == "cpu":
        return NotImplemented
    digits = _DIGITS[dtype]
    return (draw_bits(draw_seed(device), size) & 2**digits - 1).to(dtype) * 2.0**-digits


@decomposes(aten.randn.default)
def randn(size: Shape, **options: Any) -> Any:
    dtype, device = _describe(options)
    if dtype not in _DIGITS:
        return normal(torch.empty(size, dtype=dtype, device=device))
    if device.type == "cpu":
        return NotImplemented
    radius, turns = (torch.rand(size, dtype=dtype, device=device) for _ in range(2))
    return ((1 - radius).log() * -2).sqrt() * (turns * math.tau).cos()


def _holds_integers(dtype: torch.dtype, low: int, high: int) -> bool:
    if dtype.is_complex:
        return False
    if dtype.is_floating_point:
        most = int(2 / torch.finfo(dtype).eps)
        least = -most
    else:
        least, most = (
            (0, 1) if dtype == torch.bool else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
        )
    return dtype == torch.long or guard_or_false((least <= low) & (high - 1 <= most))


@decomposes(aten.randint.low)
def randint(low: int, high: int, size: Shape, **options: Any) -> Any:
    dtype, device = options.get("dtype") or torch.long, _describe(options)[1]
    if not _holds_integers(dtype, low, high):
        return NotImplemented
    if dtype != torch.long:
        return torch.randint(low, high, size, device=device).to(dtype)
    if device.type == "cpu" or not guard_or_false((low < high) & (high - low < SEED_RANGE[1])):
        return NotImplemented
    return (draw_bits(draw_seed(device), size) & SEED_RANGE[1]) % (high - low) + low


decomposes(aten.randint.default)(lambda *args, **options: aten.randint.low(0, *args, **options))


@decomposes(aten.randperm.default)
def randperm(n: int, **options: Any) -> Any:
    dtype, device = options.get("dtype") or torch.long, _describe(options)[1]
    if not _holds_integers(dtype, 0, n) or (dtype, device.type) == (torch.long, "cpu"):
        return NotImplemented
    if device.type == "cpu":
        return torch.randperm(n, device=device).to(dtype)
    return draw_bits(draw_seed(device), [n]).argsort(stable=True).to(dtype)


@decomposes(aten.uniform.default)
def uniform(x: Tensor, low: float = 0, high: float = 1, *, generator: object = None) -> Any:
    dtype = x.dtype.to_real()
    if generator or not _is_inexact(x) or not 0 <= high - low <= torch.finfo(dtype).max:
        return NotImplemented

    def draw(shape: Shape) -> Tensor:
        drawn = torch.rand(shape, dtype=get_computation_dtype(dtype), device=x.device)
        first, end = drawn.new_full((), low), drawn.new_full((), high)
        rounded = (drawn * (end - first) + first).to(dtype)
        return where(rounded == end.to(dtype), first.to(dtype), rounded)

    return in_memory_order(x, draw)


def _draw_normal(shape: Shape, like: Tensor, is_pairwise: bool) -> Tensor:
    if is_pairwise and like.is_cpu:
        drawn: Tensor = PAIRWISE_NORMAL(shape, device=like.device)
        return drawn
    return torch.randn(shape, dtype=get_computation_dtype(like.dtype.to_real()), device=like.device)


@decomposes(aten.normal_functional.default)
def normal(x: Tensor, mean: float = 0, std: float = 1, *, generator: object = None) -> Any:
    if generator or not _is_inexact(x) or not std >= 0:
        return NotImplemented
    spread, is_pairwise = std / math.sqrt(1 + x.is_complex()), not is_contiguous_or_false(x)
    return in_memory_order(
        x, lambda shape: (_draw_normal(shape, x, is_pairwise) * spread + mean).to(x.dtype.to_real())
    )


@decomposes(aten.log_normal.default)
def log_normal(x: Tensor, mean: float = 1, std: float = 2, *, generator: object = None) -> Any:
    if generator or not x.is_floating_point() or not std > 0:
        return NotImplemented
    drawn = in_memory_order(x, lambda shape: _draw_normal(shape, x, is_pairwise=True))
    return (drawn * std + mean).exp().to(x.dtype)


@decomposes(aten.normal.Tensor_Tensor, aten.normal.Tensor_float, aten.normal.float_Tensor)
def normal_around(mean: Any, std: Any = 1, *, generator: object = None) -> Any:
    tensors = [each for each in (mean, std) if isinstance(each, Tensor)]
    if generator or not all(each.is_floating_point() for each in tensors):
        return NotImplemented
    like = tensors[0].new_empty(torch.broadcast_shapes(*(each.shape for each in tensors)))
    if isinstance(std, Tensor):
        require(std >= 0, "normal expects all elements of std >= 0.0")
        deviation = (normal(like) * std).to(like.dtype)
    else:
        deviation = aten.normal_functional(like, 0, std)
    return (deviation + mean).to(like.dtype).contiguous()


@decomposes(aten.normal.float_float)
def normal_of_size(
    mean: float, std: float, size: Shape, *, generator: object = None, **options: Any
) -> Any:
    return normal(torch.empty(size, **options), mean, std, generator=generator)


def _like(fill: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, *args, **options: fill(torch.empty_like(x, **options), *args)


def _fill_integers(x: Tensor, *bounds: int) -> Any:
    low, high = (0, *bounds)[-2:]
    if not _holds_integers(x.dtype, low, high):
        return NotImplemented
    return in_memory_order(
        x, lambda shape: torch.randint(low, high, shape, dtype=x.dtype, device=x.device)
    )


decomposes(aten.rand_like.default)(_like(uniform))
decomposes(aten.randn_like.default)(_like(normal))
decomposes(aten.randint_like.default, aten.randint_like.low_dtype)(_like(_fill_integers))


def _draw_uniform(like: Tensor, dtype: torch.dtype = torch.float64) -> Tensor:
    return in_memory_order(like, lambda shape: torch.rand(shape, dtype=dtype, device=like.device))


@decomposes(aten.exponential.default)
def exponential(x: Tensor, lambd: float = 1, *, generator: object = None) -> Any:
    if generator or not x.is_floating_point() or not lambd > 0:
        return NotImplemented
    return ((-_draw_uniform(x)).log1p() * (-1 / lambd)).to(x.dtype)


@decomposes(aten.cauchy.default)
def cauchy(x: Tensor, median: float = 0, sigma: float = 1, *, generator: object = None) -> Any:
    if generator or not x.is_floating_point() or not sigma > 0:
        return NotImplemented
    return (((_draw_uniform(x) - 0.5) * math.pi).tan() * sigma + median).to(x.dtype)


@decomposes(aten.geometric.default)
def geometric(x: Tensor, p: float, *, generator: object = None) -> Any:
    if generator or x.is_complex() or x.dtype == torch.bool or not 0 < p < 1:
        return NotImplemented
    return (_draw_uniform(x).log() / math.log1p(-p)).ceil().to(x.dtype)


@decomposes(aten.bernoulli.p)
def bernoulli(x: Tensor, p: float, *, generator: object = None) -> Any:
    if generator or x.is_cpu or not 0 <= p <= 1:
        return NotImplemented
    return draw_mask(draw_seed(x.device), x.shape, 1 - p).to(x.dtype)


@decomposes(aten.bernoulli.Tensor)
def bernoulli_of_each(x: Tensor, p: Tensor, *, generator: object = None) -> Any:
    if generator or x.is_complex() or not p.is_floating_point():
        return NotImplemented
    require((p >= 0) & (p <= 1), "a probability is not from 0 to 1")
    chance = widen(p).to(x.device)
    return (_draw_uniform(x, chance.dtype) < chance).to(x.dtype)


@decomposes(aten.bernoulli.default)
def bernoulli_of(p: Tensor, *, generator: object = None) -> Any:
    return bernoulli_of_each(p.new_empty(p.shape), p, generator=generator)


@decomposes(aten.multinomial.default)
def multinomial(
    weights: Tensor, count: int, replacement: bool = False, *, generator: object = None
) -> Any:
    """The winners of a race in which each category runs at the speed of its weight.

    Several samples with replacement depend on the roundings of eager's running sum, and several
    from 16-bit weights on its choice among ties.
    """
    if generator or not weights.is_floating_point() or weights.dim() not in (1, 2):
        return NotImplemented
    is_single = guard_or_false(count == 1)
    if not is_single and (replacement or weights.dtype not in _DIGITS):
        return NotImplemented
    if not guard_or_false((count > 0) & (count <= weights.size(-1))):
        return NotImplemented
    require(
        (weights >= 0) & (weights < math.inf),
        "probability tensor contains either `inf`, `nan` or element < 0",
    )
    require(weights.sum(-1) != 0, "invalid multinomial distribution (sum of probabilities <= 0)")
    speeds = weights / exponential(weights)
    return speeds.argmax(-1, keepdim=True) if is_single else speeds.topk(count).indices.contiguous()
