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


def _repeat_positions(b: Builder, repeats: Tensor, total: Size) -> Tensor:
    """Each position of a vector, as often as it says."""
    ends = b.op("cumsum", repeats, dim=0)
    ones = b.op("full_like", ends, 1, type=ends.value.type)
    marks = b.op("scatter", b.full([total + 1], 0, torch.int64), ends, ones, dim=0, accumulate=True)
    dynamic, known = b.mixed([0, total])
    return b.reshape(
        b.op("slice", b.op("cumsum", marks, dim=0), dynamic, dim=0, static_bounds=known), [total]
    )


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
    flat, indices = _repeat_positions(b, mask, count), []
    for dim, size in enumerate(x.shape):
        step = torch.sym_max(math.prod(x.shape[dim + 1 :]), 1)
        indices.append(b.op("fmod", b.op("trunc_div", flat, step), torch.sym_max(size, 1)))
    return indices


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
    places = _repeat_positions(b, flat, b.traced.size(0))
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
