"""Matrix products, and the determinant."""

import math
import re
from collections.abc import Collection

from tenon.building.emitter import fail
from tenon.onnx import dtypes
from tenon.onnx import functions as f
from tenon.onnx.functions import matmul, reduce
from tenon.onnx.program import Program
from tenon.onnx.recognition import find_attention
from tenon.onnx.table import imports
from tenon.onnx.tensor import Tensor, broadcast_shapes

#: A tensor, and the letter of each of its dimensions.
_Term = tuple[Tensor, list[str]]


@imports("MatMul")
def mat_mul(p: Program, lhs: Tensor, rhs: Tensor) -> Tensor:
    return find_attention(lhs, rhs) or matmul(lhs, rhs)


@imports("Gemm")
def gemm(
    p: Program,
    lhs: Tensor,
    rhs: Tensor,
    bias: Tensor | None = None,
    *,
    alpha: float = 1,
    beta: float = 1,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    lhs, rhs = lhs.move(-1, -2) if transA and lhs.ndim > 1 else lhs, rhs.move(bool(transB), 0)
    bias = bias if beta else None
    if not dtypes.is_float(lhs.dtype) and (alpha, beta) != (1, 1):
        real = matmul(lhs, rhs).cast("float64") * alpha
        return (real + bias.cast("float64") * beta if bias else real).cast(lhs.dtype)
    if not bias:
        return matmul(lhs, rhs) * alpha
    shape, rows = [*lhs.shape[:-1], rhs.shape[1]], math.prod(lhs.shape[:-1])
    bias = bias.expand(shape).reshape([rows, shape[-1]]) if bias.ndim > 1 else bias.stretch(shape)
    factors = [None if each == 1 else each for each in (beta, alpha)]
    product = p.addmm(bias.value, lhs.reshape([rows, lhs.shape[-1]]).value, rhs.value, *factors)
    return lhs.like(product, [rows, shape[-1]]).reshape(shape)


def _spell(term: str, rank: int) -> list[str]:
    """An ellipsis stands for letters that are numbered from its end."""
    head, dots, tail = term.partition("...")
    hidden = rank - len(head) - len(tail)
    if not re.fullmatch("[a-zA-Z]*", head + tail) or hidden < 0 or (hidden and not dots):
        fail(f"the term {term!r} does not fit a tensor of rank {rank}")
    return [*head, *(f".{number}" for number in reversed(range(hidden))), *tail]


def _arrange(term: _Term, letters: list[str]) -> Tensor:
    return term[0].permute([term[1].index(letter) for letter in letters])


def _simplify(x: Tensor, letters: list[str], needed: Collection[str]) -> _Term:
    """Takes the diagonals of repeated letters, and sums over those that nothing else has."""
    if len(distinct := list(dict.fromkeys(letters))) < len(letters):
        sizes = dict(zip(letters, x.shape, strict=True))
        steps = [
            f.iota(x.program, sizes[c]).along(distinct.index(c), len(distinct)) for c in letters
        ]
        x = f.index(x, steps).reshape([sizes[c] for c in distinct])
    summed = [dim for dim, letter in enumerate(distinct) if letter not in needed]
    return reduce("sum", x, summed), [letter for letter in distinct if letter in needed]


def _contract(left: _Term, right: _Term, needed: Collection[str]) -> _Term:
    p, shared = left[0].program, [letter for letter in left[1] if letter in right[1]]
    batch, inner = [c for c in shared if c in needed], [c for c in shared if c not in needed]
    rows, columns = ([c for c in term[1] if c not in shared] for term in (left, right))
    lhs, rhs = _arrange(left, rows + batch + inner), _arrange(right, columns + batch + inner)
    common = broadcast_shapes(p, lhs.shape[len(rows) :], rhs.shape[len(columns) :])
    outer, length = common[: len(batch)], math.prod(common[len(batch) :])
    sides = lhs.shape[: len(rows)], rhs.shape[: len(columns)]
    lhs, rhs = (
        x.expand([*side, *common]).reshape([math.prod(side), *outer, length])
        for x, side in zip((lhs, rhs), sides, strict=True)
    )
    product = matmul(lhs.move(0, -2), rhs.move(0, -1))
    return product.reshape([*outer, *sides[0], *sides[1]]), batch + rows + columns


@imports("Einsum")
def einsum(p: Program, *operands: Tensor, equation: str) -> Tensor:
    """Multiplies from left to right."""
    inputs, arrow, output = equation.replace(" ", "").partition("->")
    spelled = [_spell(term, x.ndim) for term, x in zip(inputs.split(","), operands, strict=True)]
    used = [letter for letters in spelled for letter in letters]
    if not arrow:
        output = "..." + "".join(sorted(c for c in used if c.isalpha() and used.count(c) == 1))
    hidden = len({letter for letter in used if not letter.isalpha()}) * ("..." in output)
    wanted = _spell(output, len(output.replace("...", "")) + hidden)

    result: _Term | None = None
    for number, (x, letters) in enumerate(zip(operands, spelled, strict=True)):
        later = {*wanted, *(letter for rest in spelled[number + 1 :] for letter in rest)}
        term = _simplify(x, letters, later | set(result[1] if result else ()))
        result = _contract(result, term, later) if result else term
    assert result
    return _arrange(result, wanted)


@imports("Det")
def det(p: Program, x: Tensor) -> Tensor:
    wide = x.cast(dtypes.widen(x.dtype))
    factors, pivots, _ = p.lu(wide.value)
    steps = f.iota(p, x.shape[-1])
    diagonal = reduce(
        "sum", f.where(f.equal(steps.unsqueeze(1), steps), wide.like(factors), 0), [-1]
    )
    has_stayed = f.equal(wide.like(pivots, x.shape[:-1], "int32").cast("int64") - 1, steps)
    return reduce("prod", f.where(has_stayed, diagonal, -diagonal), [-1]).cast(x.dtype)
