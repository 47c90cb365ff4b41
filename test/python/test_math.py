"""The vector math functions, against f64. `python test_math.py N` tries every Nth f32."""

import math
import sys

import pytest
import torch
from checks import compile_whole

BOUNDS = {torch.exp: 1.5, torch.log: 1.5, torch.tanh: 4, torch.erf: 4} | dict.fromkeys(
    [torch.expm1, torch.log1p, torch.sin, torch.cos], 3
)
DIFFERS = pytest.mark.iree_differs("denormals, polynomials")
FUNCTIONS = [each if each is torch.log1p else pytest.param(each, marks=DIFFERS) for each in BOUNDS]


def worst_error(function, compiled, x):
    """In units in the last place. Where the result is not finite, it must be the same."""
    got, exact = compiled(x), function(x.double())
    rounded = exact.float()
    finite = rounded.isfinite()
    torch.testing.assert_close(got[~finite], rounded[~finite], equal_nan=True)
    unit = torch.ldexp(torch.ones_like(exact), exact.frexp().exponent - 24).clamp(min=2.0**-149)
    unit[exact == 0] = 2.0**-149
    errors = ((got - exact).abs() / unit)[finite]
    return errors.max().item() if errors.numel() else 0


def floats(first, last, step):
    return torch.arange(first, last, step).to(torch.int32).view(torch.float32)


@pytest.mark.parametrize("cpu", ["host", pytest.param("x86-64", marks=pytest.mark.targets("cpu"))])
@pytest.mark.parametrize("function", FUNCTIONS)
def test_error_bound(function, cpu):
    x = floats(-(2**31), 2**31, 1021)
    compiled = compile_whole(lambda x: function(x), cpu=cpu)
    assert worst_error(function, compiled, x) <= BOUNDS[function]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_special_values(function):
    x = torch.tensor(
        [0.0, -0.0, math.inf, -math.inf, math.nan, 1e-45, -1e-45, 1e-39, -103.9, 88.72]
    )
    got, want = compile_whole(lambda x: function(x))(x), function(x.double()).float()
    torch.testing.assert_close(got, want, equal_nan=True, rtol=2e-7, atol=1.5e-45)
    assert got.signbit()[~want.isnan()].equal(want.signbit()[~want.isnan()])


if __name__ == "__main__":
    step = int(sys.argv[1])
    for each in BOUNDS:
        kernel = compile_whole(lambda x, each=each: each(x), dynamic=True)
        chunks = (
            floats(at, at + step * 2**18, step) for at in range(-(2**31), 2**31, step * 2**18)
        )
        print(each.__name__, f"{max(worst_error(each, kernel, x) for x in chunks):.2f} ULP")
