"""Mutated arguments, which kernels may write directly."""

import random

import pytest
import tenon
import torch
from checks import TARGET, assert_same, check, compile_whole, load

is_native = pytest.mark.targets("cpu", "cuda-emulated")
POSITION, ROW = torch.tensor([3]), torch.randn(2, 1, 16)


def append(cache, position, row):
    cache.index_copy_(1, position, row)


def append_and_read(cache, position, row):
    append(cache, position, row)
    return (cache @ row.mT).softmax(1)


def step(parameter, momentum, gradient):
    momentum.mul_(0.9).add_(gradient.tanh())
    parameter.sub_(momentum.exp() * 0.1)


def swap(x, y):
    old = x.clone()
    x.copy_(y)
    y.copy_(old)


def normalize(x):
    x.sub_(x.mean(1, keepdim=True))


def keep_old_value(x):
    old = x * 2
    x.exp_()
    return old


def shift(x):
    x[1:] = x[:-1].clone()


def update_statistics(mean, x):
    mean.lerp_(x.mean(1), 0.1)
    return x - mean[:, None]


SQUARE = torch.randn(67, 67)
UPDATES = {
    "append": (append, torch.randn(2, 8, 16), POSITION, ROW),
    "append and read": (append_and_read, torch.randn(2, 8, 16), POSITION, ROW),
    "optimizer": (step, *torch.randn(3, 67, 33).unbind()),
    "swap": (swap, SQUARE, SQUARE + 1),
    "normalize": (normalize, SQUARE),
    "old value": (keep_old_value, SQUARE),
    "shift": (shift, SQUARE),
    "transpose": (lambda x: x.add_(x.T.clone()), SQUARE),
    "column": (lambda x: x[:, 5].mul_(3).sum(), SQUARE),
    "epilogue": (lambda x, y: x.addmm_(y, y), SQUARE, SQUARE + 1),
    "own matmul": (lambda x: x.copy_(x @ x), SQUARE),
    "own rows": (lambda x, i: x.index_add_(0, i, x[:1] * 2), SQUARE, POSITION),
    "statistics": (update_statistics, torch.randn(67), torch.randn(67, 300)),
}


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("case", UPDATES)
def test_update(case, dynamic):
    function, *args = UPDATES[case]
    check(function, *(x.clone() for x in args), dynamic=dynamic)


@is_native
def test_appending_to_a_cache_copies_nothing():
    cache = torch.zeros(2, 8, 16)
    told = tenon.explain(append_and_read, cache, POSITION, ROW, options={"target": TARGET})
    assert [remark for remark in told.remarks if remark.category != "fusion"] == []


@is_native
def test_explain_says_why_an_update_is_not_in_place():
    told = tenon.explain(UPDATES["own matmul"][0], SQUARE.clone(), options={"target": TARGET})
    (remark,) = [remark for remark in told.remarks if remark.category == "in-place"]
    assert "old value is read again" in remark.reason and "test_in_place.py:" in remark.line
    assert "not updated in place" in str(told)


def test_a_failed_check_changes_no_argument():
    def append_twice(keys, values, positions, row):
        append(keys, positions[:1], row)
        values.index_copy_(1, positions[1:], row)

    caches = torch.zeros(2, 8, 16), torch.zeros(2, 8, 16)
    with pytest.raises(IndexError):
        compile_whole(append_twice)(*caches, torch.tensor([3, 8]), ROW)
    assert not any(cache.any() for cache in caches)


@pytest.mark.parametrize("offset", [0, 1, 40, 99])
def test_an_argument_that_overlaps_a_mutated_one_keeps_its_old_value(offset):
    function = load("""!v = tensor<100xf32>
    func.func @main(%x: !v, %y: !v) -> (!v {tenon.mutates = 0}, !v) {
      %0 = tenon.neg %x : !v
      %1 = tenon.add %0, %y : (!v, !v) -> !v
      %2 = tenon.cumsum %1 dim 0 : !v
      %3 = tenon.add %2, %y : (!v, !v) -> !v
      return %0, %3 : !v, !v
    }""")["main"]
    memory = torch.arange(200.0)
    x, y = memory[:100].clone(), memory[offset : offset + 100].clone()
    (result,) = function([memory[:100], memory[offset : offset + 100]])
    assert_same([memory[:100], result], [-x, (y - x).cumsum(0) + y])


def fill_piece_by_piece(x, seed):
    """Each step reads and writes views of one temporary, and some keep its old value."""
    choose = random.Random(seed)

    def window(sizes):
        starts = [
            choose.randrange(whole - size + 1) for whole, size in zip(x.shape, sizes, strict=True)
        ]
        return tuple(slice(start, start + size) for start, size in zip(starts, sizes, strict=True))

    steps = []
    for _ in range(8):
        sizes = [choose.randint(1, 5) for _ in x.shape]
        steps.append((window(sizes), window(sizes), choose.choice(["read", "keep", "sum", "new"])))

    def program(x):
        y, kept = torch.cat([x[:2], x[2:] + 1]), []
        for target, source, kind in steps:
            if kind in ("keep", "sum"):
                kept.append(y[source] * 2 if kind == "keep" else y.sum(0))
            y[target] = (x if kind == "new" else y)[source] - 1
        return y, kept

    return program


@pytest.mark.parametrize("seed", range(6))
def test_chain_of_updates_of_a_temporary(seed):
    x = torch.randint(0, 99, (9, 11))
    check(fill_piece_by_piece(x, seed), x)
