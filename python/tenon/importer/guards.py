"""What an exported graph assumes of the sizes of its inputs, for a call to check."""

from collections.abc import Mapping, Sequence
from typing import Any

import sympy
import torch
from torch.fx import Node
from torch.utils._sympy.functions import FloorDiv
from torch.utils._sympy.numbers import int_oo
from torch.utils._sympy.value_ranges import ValueRanges, bound_sympy

from tenon import syntax
from tenon.importer.builder import Builder


def _derive(b: Builder, expr: sympy.Expr, actual: sympy.Symbol) -> None:
    """Makes a size such as `2 * n + 1` follow from `n`, which it may be the first to tell."""
    b.sizes.known.pop(expr, None)
    if len(unknown := expr.free_symbols - b.sizes.known.keys()) == 1:
        (root,) = unknown
        b.sizes.known[root] = b.sizes.evaluate(
            FloorDiv(actual - expr.subs(root, 0), expr.coeff(root))
        )


def check_sizes(b: Builder, inputs: Sequence[Node], names: Mapping[Any, str]) -> None:
    """Sizes that share a symbol must agree."""
    for node in inputs:
        traced = node.meta["val"]
        for dim, size in enumerate(traced.shape if isinstance(traced, torch.Tensor) else ()):
            if not isinstance(size, torch.SymInt) or not (expr := size.node.expr).free_symbols:
                continue
            actual, name = sympy.Dummy(integer=True), f"size {dim} of {names.get(node, node.name)}"
            b.sizes.known[actual] = b.emit(
                "tensor.dim", [b.tensors[node].value, b.index(dim)], ["index"]
            )[0]
            if not expr.is_Symbol:
                _derive(b, expr, actual)
            b.require(
                b.sizes.evaluate(sympy.Eq(actual, expr)),
                f"{name} does not agree with the other sizes",
                "size",
                "it is {}, and they imply {}",
                [b.sizes.evaluate(actual), b.sizes.evaluate(expr)],
            )


def _find_range(size: int | torch.SymInt, ranges: Mapping[sympy.Expr, Any]) -> tuple[int, int]:
    if isinstance(size, int):
        return size, size
    expr = size.node.expr
    # As in PyTorch, the least size of 2 that tracing assumes is no limit.
    limits: dict[sympy.Expr, Any] = {
        key: ValueRanges(each.lower if each.lower > 2 else 0, each.upper)
        for key, each in ranges.items()
        if each.is_int and each.lower >= 0
    }
    found = limits.get(expr) or bound_sympy(
        expr, {each: limits.get(each, ValueRanges(0, int_oo)) for each in expr.free_symbols}
    )
    return int(max(found.lower, 0)), int(min(found.upper, syntax.END))


def describe_ranges(traced: object, ranges: Mapping[sympy.Expr, Any]) -> list[str]:
    """The attributes with the limits of a tensor's sizes, if any is dynamic."""
    if not isinstance(traced, torch.Tensor) or all(isinstance(n, int) for n in traced.shape):
        return []
    least, most = zip(*(_find_range(size, ranges) for size in traced.shape), strict=True)
    return [f"tenon.min_sizes = {syntax.array(least)}", f"tenon.max_sizes = {syntax.array(most)}"]
