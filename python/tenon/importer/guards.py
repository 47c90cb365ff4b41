"""Checks at run time what an exported graph assumes of the sizes of its inputs."""

from collections.abc import Mapping, Sequence
from typing import Any

import sympy
import torch
from torch.fx import Node
from torch.utils._sympy.functions import FloorDiv

from tenon.importer.builder import Builder


def _derive(b: Builder, expr: sympy.Expr, actual: sympy.Symbol) -> None:
    """Makes a size such as `2 * n + 1` follow from `n`, which it may be the first to tell."""
    b.sizes.known.pop(expr, None)
    if len(unknown := expr.free_symbols - b.sizes.known.keys()) == 1:
        (root,) = unknown
        b.sizes.known[root] = b.sizes.evaluate(
            FloorDiv(actual - expr.subs(root, 0), expr.coeff(root))
        )


def check_sizes(b: Builder, inputs: Sequence[Node], ranges: Mapping[sympy.Expr, Any]) -> None:
    for node in inputs:
        traced = node.meta["val"]
        for dim, size in enumerate(traced.shape if isinstance(traced, torch.Tensor) else ()):
            if not isinstance(size, torch.SymInt) or not (expr := size.node.expr).free_symbols:
                continue
            actual, name = sympy.Dummy(integer=True), f"size {dim} of {node.name}"
            b.sizes.known[actual] = b.emit(
                "tensor.dim", [b.tensors[node].value, b.index(dim)], ["index"]
            )[0]
            if not expr.is_Symbol:
                _derive(b, expr, actual)
            checks = {sympy.Eq(actual, expr): f"{name} does not agree with the other sizes"}
            if limits := ranges.get(expr):
                # As in PyTorch, the least size of 2 that tracing assumes is no limit.
                if limits.lower > 2:
                    checks[actual >= limits.lower] = f"{name} is below {limits.lower}"
                if limits.upper.is_Integer:
                    checks[actual <= limits.upper] = f"{name} is above {limits.upper}"
            for holds, message in checks.items():
                b.require(b.sizes.evaluate(holds), message)
