"""Reductions, shapes and indexing, with static and dynamic sizes."""

import math

import pytest
import torch
import torch.nn.functional as F
from checks import check, compile_whole

both_sizes = pytest.mark.parametrize("dynamic", [False, True])


@both_sizes
@pytest.mark.parametrize("dims", [(0,), (1,), (2,), (0, 2), (0, 1, 2)])
def test_reductions(dims, dynamic):
    def reduce(x):
        return [x.sum(dims), x.mean(dims, keepdim=True), x.var(dims), x.amax(dims), x.amin(dims)]

    check(reduce, torch.randn(37, 5, 70), dynamic=dynamic)


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.int8, torch.int64, torch.half])
def test_reductions_of_other_dtypes(dtype):
    def reduce(x):
        return [x.sum(1), x.prod(0), x.amax(1), x.amin(0), x.any(1), x.all(0), x.cumsum(1)]

    check(reduce, torch.randint(-2, 3, (5, 67)).to(dtype))


@both_sizes
def test_arg_extremes_pick_the_first_nan_or_tie(dynamic):
    x = torch.randint(0, 4, (9, 41)).float()
    x[2, 30] = x[2, 35] = x[5, 0] = math.nan
    check(lambda x: (x.argmax(1), x.argmin(0), x.T.argmax(), *x.max(1)), x, dynamic=dynamic)


@both_sizes
@pytest.mark.parametrize("shape", [(20_000_003,), (3, 4_000_001), (3_000_001, 5), (300_000, 70)])
def test_long_sums_stay_accurate(shape, dynamic):
    x, dim = torch.full(shape, 0.1), shape.index(max(shape))
    got = compile_whole(lambda x: x.sum(dim), dynamic=dynamic)(x)
    torch.testing.assert_close(got, x.double().sum(dim).float(), rtol=1e-5, atol=0)


def test_empty_tensors():
    def function(x, w):
        scans = x.cumsum(0), x.cumsum(1), x.flatten().cumprod(0)
        return [x + 1, x.sum(0), x.sum(1), x.mean(0), x.softmax(0), x @ w, x.T @ x, *scans]

    check(function, torch.zeros(0, 8), torch.randn(8, 5))


@both_sizes
def test_shape_ops(dynamic):
    def function(x, y):
        x = x + 1
        return [
            x.permute(2, 0, 1).reshape(-1) * 2,
            x[1:-1, :, ::3] * 2,
            x[-1] + x[:, 2].sum(),
            torch.cat([x, y.expand(x.shape[0], -1, -1)], 1),
            F.pad(x, (2, -1, 0, 3), value=-1),
            x.flip(0, 2),
            x.slice_scatter(x[:, 1::2] * 0, 1, 1, None, 2),
            torch.arange(2, x.shape[0] * 3, 2) * 0.5,
        ]

    check(function, torch.randn(6, 5, 19), torch.randint(9, (3, 19)), dynamic=dynamic)


def test_as_strided_follows_traced_strides():
    check(lambda x: (x * 2).as_strided((3, 4), (1, 5), 2) + 1, torch.randn(5, 6).T)


@both_sizes
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.bool, torch.complex64])
def test_indexing(dtype, dynamic):
    def function(x, rows, columns, each):
        return [
            x.gather(2, each),
            x.index_select(0, rows.abs()),
            x[rows],
            x[rows[:, None], :, columns],
            x[:, rows[:3] % 4, columns],
            F.embedding(each, x[0].T),
        ]

    x = torch.randint(-1, 9, (6, 4, 21)).to(dtype)
    rows, columns = torch.tensor([-5, 0, 5, 2, -1]), torch.tensor([20, -21, 3], dtype=torch.int32)
    check(function, x, rows, columns, torch.randint(21, (5, 4, 9)), dynamic=dynamic, strides=False)


@both_sizes
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.uint8])
def test_scatters(dtype, dynamic):
    def function(x, index, rows):
        return [
            x.scatter(1, index, x + 1),
            x.scatter(1, index, 7),
            x.scatter_add(1, index // 2, x),
            x.index_put((rows,), x[0]),
            x.index_put((rows // 3,), x[:3], accumulate=True),
        ]

    index = torch.stack([torch.randperm(9)[:4] for _ in range(5)])
    check(
        function,
        torch.randint(9, (5, 9)).to(dtype),
        index,
        torch.tensor([4, -5, 2]),
        dynamic=dynamic,
    )


def test_constants():
    def function(x):
        return x * torch.tensor([1.5, 2, 3]), torch.tensor([True, False, True]) & (x > 0)

    check(function, torch.randn(2, 3))
