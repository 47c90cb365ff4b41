"""Ops that sort or select."""

import math

from tenon.onnx import functions as f
from tenon.onnx.functions import reduce, where
from tenon.onnx.program import Program
from tenon.onnx.regions import Tensors, loop
from tenon.onnx.sizes import Size
from tenon.onnx.table import imports
from tenon.onnx.tensor import Tensor


@imports("TopK")
def top_k(
    p: Program, x: Tensor, k: Tensor, *, axis: int = -1, largest: int = 1, sorted: int = 1
) -> tuple[Tensor, Tensor]:
    count = k.to_size()
    p.require_at_least(x.shape[axis], count, "K is more than the size of the axis")
    p.require_at_least(count, 0, "K is negative")
    places = f.argsort(x, axis, descending=bool(largest)).narrow(axis, 0, count)
    return f.gather(x, axis, places), places


def _sort_rows(rows: Tensor) -> Tensor:
    """The positions that put a matrix's rows in lexicographic order."""
    p, (count, width) = rows.program, rows.shape
    if width == 1:
        return f.argsort(rows.reshape([count]), 0)

    def step(number: Size, going: Tensor, carried: Tensors) -> tuple[Tensor, Tensors, Tensors]:
        keys = rows.at(1, width - 1 - number).take(0, carried[0])
        return going, [carried[0].take(0, f.argsort(keys, 0))], []

    return loop(p, width, step, [f.iota(p, count)])[0]


@imports("Unique")
def unique(
    p: Program, x: Tensor, *, axis: int | None = None, sorted: int = 1
) -> tuple[Tensor, ...]:
    x, dim = (x.reshape([x.count]), 0) if axis is None else (x, x.dim(axis))
    count = x.shape[dim]
    rows = x.move(dim, 0).reshape([count, math.prod(x.resized(dim))])
    order = _sort_rows(rows)
    steps = f.iota(p, count)
    own, before = (rows.take(0, order.take(0, each)) for each in (steps, f.maximum(steps - 1, 0)))
    is_same = f.equal(own, before) | (~f.equal(own, own) & ~f.equal(before, before))
    is_new = f.equal(steps, 0) | ~reduce("all", is_same, [1])
    firsts = order.take(0, f.find_true(is_new))
    groups = is_new.cast("int64").op("cumsum", dim=0) - 1
    if not sorted:
        ranks = f.argsort(firsts, 0)
        firsts, groups = firsts.take(0, ranks), f.argsort(ranks, 0).take(0, groups)
    zeros, ones = f.full(p, firsts.shape, 0, "int64"), f.full(p, [count], 1, "int64")
    counts = f.scatter(zeros, 0, groups, ones, "sum")
    return x.take(dim, firsts), firsts, f.scatter(ones, 0, order, groups), counts


@imports("NonMaxSuppression")
def non_max_suppression(
    p: Program,
    boxes: Tensor,
    scores: Tensor,
    most: Tensor | None = None,
    iou_threshold: Tensor | None = None,
    score_threshold: Tensor | None = None,
    *,
    center_point_box: int = 0,
) -> Tensor:
    """Each step takes the best box that is left of every image and class."""
    first, second = boxes.narrow(2, 0, 2), boxes.narrow(2, 2, 2)
    if center_point_box:
        first, second = first - second / 2, first + second / 2
    low, high = f.minimum(first, second), f.maximum(first, second)
    areas = reduce("prod", high - low, [2])
    images = f.iota(p, scores.shape[0]).reshape([scores.shape[0], 1, 1])
    allowed = iou_threshold.reshape([]) if iou_threshold else 0

    def step(_: Size, going: Tensor, carried: Tensors) -> tuple[Tensor, Tensors, Tensors]:
        is_left = carried[0]
        peak = reduce("amax", where(is_left, scores, -math.inf), [2], keep=True)
        best = reduce("argmax", (is_left & ~(scores < peak)).cast("uint8"), [2], keep=True)
        own_low, own_high, own_area = (f.index(each, [images, best]) for each in (low, high, areas))
        sides = f.minimum(own_high, high.unsqueeze(1)) - f.maximum(own_low, low.unsqueeze(1))
        shared = reduce("prod", f.maximum(sides, 0), [3])
        overlaps = shared / (own_area + areas.unsqueeze(1) - shared) > allowed
        taken = where(reduce("any", is_left, [2]), best.at(2, 0), -1)
        return going, [is_left & ~overlaps & ~f.equal(f.positions(scores, 2), best)], [taken]

    is_left = f.full(p, scores.shape, True, "bool")
    is_left = is_left & (scores > score_threshold.reshape([])) if score_threshold else is_left
    limit = p.lesser(p.greater(most.to_size(), 0), scores.shape[2]) if most else 0
    taken = loop(p, limit, step, [is_left])[1].move(0, 2)
    places = f.find_true(taken >= 0)
    image, kind, _ = f.unravel(places, taken.shape)
    return f.stack([image, kind, taken.reshape([taken.count]).take(0, places)], 1)
