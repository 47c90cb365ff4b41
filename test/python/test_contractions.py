"""The CPU's schedules of long matmuls, and Winograd's convolution."""

import math

import pytest
import torch
from checks import assert_same, check, compile_whole
from torch import nn

pytestmark = pytest.mark.targets("cpu")


def rms_error(result, exact):
    return (result - exact).square().mean().sqrt() / exact.square().mean().sqrt()


@pytest.mark.parametrize("k", [768, 4096, 16384])
def test_rounding_error_of_a_matmul_barely_grows_with_k(k):
    """One running sum of 768 terms is off by 4.9e-7."""
    a, b = torch.randn(100, k), torch.randn(k, 300)
    assert rms_error(compile_whole(torch.mm)(a, b), a.double() @ b.double()) < 3.5e-7


@pytest.mark.parametrize("k", [8192, 10_007, 40_001])
def test_matmul_with_few_results_and_a_long_k(k):
    check(lambda a, b: (a.mT @ b).relu(), torch.randn(2, k, 9), torch.randn(2, k, 21))


def block(channels, features, padding=1):
    return nn.Sequential(nn.Conv2d(channels, features, 3, padding=padding), nn.ReLU()).eval()


@pytest.mark.parametrize("tune", ["x86-64", "x86-64-v3", "x86-64-v4"])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize(
    ("shape", "features", "padding"),
    [((1, 16, 8, 8), 16, 1), ((2, 19, 9, 13), 70, 1), ((1, 32, 11, 140), 131, 0)],
)
def test_frozen_3x3_convolution(shape, features, padding, layout, tune):
    model = block(shape[1], features, padding).to(memory_format=layout)
    check(model, torch.randn(shape).to(memory_format=layout), freezing=True, tune=tune)


def test_frozen_3x3_convolution_at_dynamic_sizes():
    model = block(16, 24)
    compiled = compile_whole(model, dynamic=True, freezing=True)
    for shape in (2, 16, 7, 10), (3, 16, 2, 3), (2, 16, 70, 67):
        x = torch.randn(shape)
        assert_same(compiled(x), model(x))


@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf])
def test_a_pixel_that_is_not_finite_reaches_only_its_neighbours(value):
    model, x = nn.Conv2d(16, 20, 3, padding=1), torch.randn(1, 16, 13, 13)
    x[0, 3, 6, 5] = x[0, 15, 12, 12] = value
    check(model, x, freezing=True)


def test_pixels_whose_transform_overflows():
    model, x = nn.Conv2d(16, 16, 3), torch.zeros(1, 16, 10, 10)
    x[0, 0] = 2e38
    assert model(x).isfinite().all()
    check(model, x, freezing=True)


@pytest.mark.parametrize("rows", [2, 24, 33])
def test_transposed_left_operand(rows):
    check(lambda a, b: a.T @ b, torch.randn(700, rows), torch.randn(700, 40))
