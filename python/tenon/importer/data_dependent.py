"""Ops whose result is a number, or has a size, that the data decides."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from tenon.errors import UnsupportedError
from tenon.importer.builder import Builder, Tensor
from tenon.importer.registry import aten, imports
from tenon.importer.types import Size


def _bind_new_symbol(b: Builder, scalar: Tensor) -> None:
    """Tracing has made a symbol for what the node finds, unless it knew that already."""
    symbols = list(b.node.meta.get("unbacked_bindings") or ())
    # A decomposition's node may lack that note.
    if isinstance(b.traced, torch.SymInt | torch.SymFloat) and b.traced.node.expr.is_Symbol:
        symbols.append(b.traced.node.expr)
    for symbol in dict.fromkeys(symbols):
        if scalar.dtype.is_floating_point:
            value = b.op("item", scalar).value
        else:
            number = b.op("item", b.cast(scalar, torch.int64)).value
            value = b.emit("arith.index_cast", [number], ["index"])[0]
        # Tracing may have learned since then what it equals.
        known = b.shape_env.replace(symbol)
        b.sizes.known.setdefault(symbol, value)
        if known.is_Symbol:
            b.sizes.known.setdefault(known, value)


@imports(aten._local_scalar_dense.default)
def item(b: Builder, x: Tensor) -> Any:
    if x.dtype.is_complex:
        raise UnsupportedError("a complex number as a result")
    _bind_new_symbol(b, b.reshape(x, []))
    return b.traced


def _narrow(b: Builder, x: Tensor, start: int, length: Size) -> Tensor:
    dynamic, known = b.mixed([start, start + length])
    return b.reshape(b.op("slice", x, dynamic, dim=0, static_bounds=known), [length])


def _repeat_positions(b: Builder, repeats: Tensor, total: Size) -> Tensor:
    """Each position of a vector, as often as it says."""
    ends = b.op("cumsum", repeats, dim=0)
    ones = b.op("full_like", ends, 1, type=ends.value.type)
    marks = b.op("scatter", b.full([total + 1], 0, torch.int64), ends, ones, dim=0, accumulate=True)
    return _narrow(b, b.op("cumsum", marks, dim=0), 0, total)


def _true_positions(b: Builder, mask: Tensor, length: Size, count: Size) -> Tensor:
    """Of a vector. All the other positions go to a slot before the first."""
    slots = b.op("mul", b.op("cumsum", mask, dim=0), mask)
    found = b.op("scatter", b.full([count + 1], 0, torch.int64), slots, b.iota([length]), dim=0)
    return _narrow(b, found, 1, count)


@imports(aten.repeat_interleave.Tensor)
def repeat_interleave(b: Builder, repeats: Tensor, output_size: Size | None = None) -> Tensor:
    total = b.op("sum", repeats, dims=[0])
    _bind_new_symbol(b, total)
    size = b.traced.size(0)
    b.require(b.op("all", b.op("ge", repeats, 0), dims=[0]), "repeats can not be negative")
    b.require(b.op("eq", total, size), "output_size is not the sum of the repeats")
    return b.cast(_repeat_positions(b, repeats, size), repeats.dtype)


def find(b: Builder, x: Tensor, count: Size) -> list[Tensor]:
    """The indices in each dimension of the `count` elements that are not 0."""
    mask = b.reshape(b.cast(x, torch.bool), [math.prod(x.shape)])
    _bind_new_symbol(b, b.op("sum", mask, dims=[0]))
    rest, indices = _true_positions(b, mask, math.prod(x.shape), count), []
    for size in reversed(x.shape[1:]):
        outer = b.op("trunc_div", rest, torch.sym_max(size, 1))
        indices.append(b.op("sub", rest, b.op("mul", outer, size)))
        rest = outer
    return [rest, *reversed(indices)] if x.rank else []


@imports(aten.nonzero.default)
def nonzero(b: Builder, x: Tensor) -> Tensor:
    count = b.traced.size(0)
    columns = [b.reshape(each, [count, 1]) for each in find(b, x, count)]
    return b.op("concat", columns, dim=1) if columns else b.full([count, 0], 0, torch.int64)


@imports(aten.masked_select.default)
def masked_select(b: Builder, x: Tensor, mask: Tensor) -> Tensor:
    shape: Sequence[Size] = torch.broadcast_shapes(x.shape, mask.shape)
    flat = b.reshape(b.expand(mask, shape), [math.prod(shape)])
    _bind_new_symbol(b, b.op("sum", flat, dims=[0]))
    places = _true_positions(b, flat, math.prod(shape), b.traced.size(0))
    return b.op("index_select", b.reshape(b.expand(x, shape), [math.prod(shape)]), places, dim=0)


@imports(aten._assert_scalar.default, aten._assert_async.msg, aten._assert_async.default)
def check(
    b: Builder, holds: Tensor | bool | torch.SymBool, assert_msg: str = "a check failed"
) -> None:
    b.require(holds, assert_msg)


@imports(aten.sym_constrain_range.default, aten.sym_constrain_range_for_size.default)
def constrain(b: Builder, size: Size, min: int | None = None, max: int | None = None) -> None:
    for holds in (min is None or size >= min, max is None or size <= max):
        b.require(holds, f"a size is not between {min} and {max}")
