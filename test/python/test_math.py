"""The CPU's vector math: f32 against f64, and f64 against mpmath.

`python test_math.py N` prints the worst errors, with every Nth f32 and 20,000 f64.
"""

import itertools
import math
import sys

import mpmath
import pytest
import torch
from checks import assert_same, compile_whole

#: In units in the last place, for f32 and for f64.
BOUNDS = {
    "exp": (1.5, 1), "exp2": (0.51, 1), "expm1": (3, 1.5), "log": (1.5, 1), "log1p": (3, 1.5),
    "log2": (0.51, 0.51), "log10": (0.51, 0.51), "sinh": (0.51, 2), "cosh": (0.51, 1.5),
    "tanh": (4, 3), "erf": (4, 1.5), "sin": (3, 1), "cos": (3, 1), "tan": (0.51, 2.5),
    "asin": (0.51, 3), "acos": (0.51, 3), "atan": (0.51, 2.5), "atan2": (0.51, 2.5),
    "pow": (0.51, 1),
}  # fmt: skip
BINARY = ("atan2", "pow")
#: These are also held to their bounds on the other targets.
COMMON = ("exp", "log", "tanh", "erf", "expm1", "log1p", "sin", "cos")
EXACT = {
    "exp2": lambda x: mpmath.power(2, x),
    "log2": lambda x: mpmath.log(x, 2),
    "pow": mpmath.power,
}
DIFFERS = pytest.mark.iree_differs("denormals, polynomials")
ON_CPU = pytest.mark.targets("cpu")
FUNCTIONS = [
    pytest.param(name, marks=() if name == "log1p" else DIFFERS if name in COMMON else ON_CPU)
    for name in BOUNDS
]
SPECIAL = [0, math.inf, math.nan, 0.5, 1, 2, 3, 2.5, 88.72, 103.9, 709.7, 710.4, 745, 1e30]


def compile_function(name, **options):
    return compile_whole(lambda *args: getattr(torch, name)(*args), **options)


def with_partner(name, x):
    """For `pow`, the exponents reach from underflow to overflow."""
    if name not in BINARY:
        return [x]
    if name == "atan2":
        return [x, x * torch.randn_like(x) ** 3]
    reach = math.log2(torch.finfo(x.dtype).max) * 1.1
    y = torch.empty_like(x).uniform_(-reach, reach) / x.abs().log2()
    return [x, torch.where(x < 0, y.round(), y)]


def worst_f32_error(name, compiled, x):
    """Where the result is not finite, it must be the same."""
    args = with_partner(name, x)
    got, exact = compiled(*args), getattr(torch, name)(*(each.double() for each in args))
    rounded = exact.float()
    finite = rounded.isfinite()
    torch.testing.assert_close(got[~finite], rounded[~finite], equal_nan=True)
    unit = torch.ldexp(torch.ones_like(exact), exact.frexp().exponent - 24).clamp(min=2.0**-149)
    unit[exact == 0] = 2.0**-149
    errors = ((got - exact).abs() / unit)[finite]
    return errors.max().item() if errors.numel() else 0


def worst_f64_error(name, compiled, count):
    """At `count` numbers: near 0 and 1, near multiples of pi / 2, and of all magnitudes."""
    uniform = torch.rand(count // 8, dtype=torch.double) * 2 - 1
    x = torch.cat(
        [uniform * scale for scale in (1, 3, 30, 750)]
        + [1 + uniform**9, (uniform * 1000).round() * (math.pi / 2)]
        + [(uniform * 1074).exp2(), -(uniform * 24).exp2()]
    )
    args = with_partner(name, x)
    got, eager = compiled(*args), getattr(torch, name)(*args)
    # Eager's vector sinh and cosh overflow a little early.
    finite = eager.isfinite() | (got.isfinite() & (name in ("sinh", "cosh")))
    torch.testing.assert_close(got[~finite], eager[~finite], equal_nan=True)
    function = EXACT.get(name) or getattr(mpmath, name)
    with mpmath.workprec(100):
        return max(
            float(abs(result - (exact := function(*operands))) / math.ulp(float(exact)))
            for result, *operands in torch.stack([got, *args], 1)[finite].tolist()
            if all(operands)
        )


def floats(first, last, step):
    return torch.arange(first, last, step).to(torch.int32).view(torch.float32)


PROCESSORS = pytest.mark.parametrize("cpu", ["host", pytest.param("x86-64", marks=ON_CPU)])


@PROCESSORS
@pytest.mark.parametrize("name", FUNCTIONS)
def test_f32_error_bound(name, cpu):
    x = floats(-(2**31), 2**31, 1021 if name in COMMON else 8191)
    assert worst_f32_error(name, compile_function(name, cpu=cpu), x) <= BOUNDS[name][0]


@ON_CPU
@PROCESSORS
@pytest.mark.parametrize("name", BOUNDS)
def test_f64_error_bound(name, cpu):
    assert worst_f64_error(name, compile_function(name, cpu=cpu), 4000) <= BOUNDS[name][1]


@pytest.mark.parametrize("name", [each for each in FUNCTIONS if each.values[0] in COMMON])
def test_special_f32_values(name):
    x = torch.tensor(
        [0.0, -0.0, math.inf, -math.inf, math.nan, 1e-45, -1e-45, 1e-39, -103.9, 88.72]
    )
    got, want = compile_function(name)(x), getattr(torch, name)(x.double()).float()
    torch.testing.assert_close(got, want, equal_nan=True, rtol=2e-7, atol=1.5e-45)
    assert got.signbit()[~want.isnan()].equal(want.signbit()[~want.isnan()])


@ON_CPU
@pytest.mark.parametrize("dtype", [torch.float, torch.double])
@pytest.mark.parametrize("name", [*BOUNDS, "fmod"])
def test_special_values_are_those_of_c(name, dtype):
    """One element at a time, eager calls libm."""
    limits = torch.finfo(dtype)
    least = limits.tiny * limits.eps
    values = [sign * x for x in (*SPECIAL, limits.max, limits.tiny, least) for sign in (1.0, -1.0)]
    cases = itertools.product(values, repeat=2 if name in (*BINARY, "fmod") else 1)
    cases = torch.tensor(list(cases), dtype=dtype)
    got = compile_function(name)(*cases.T.contiguous())
    want = torch.stack([getattr(torch, name)(*case) for case in cases.double()]).to(dtype)
    if name in ("sinh", "cosh"):
        near_overflow = cases[:, 0].abs() == 710.4
        got, want = got[~near_overflow], want[~near_overflow]
    torch.testing.assert_close(got, want, equal_nan=True, rtol=3 * limits.eps, atol=least)
    assert got.signbit()[got == want].equal(want.signbit()[got == want])


@ON_CPU
@pytest.mark.parametrize("dtype", [torch.float, torch.double])
def test_whole_results_are_exact(dtype):
    def function(bases, exponents, tens):
        return bases**exponents, exponents.exp2(), exponents.exp2().log2(), tens.log10()

    bases, exponents = torch.cartesian_prod(torch.arange(-10, 11), torch.arange(8)).T.contiguous()
    args = [each.to(dtype) for each in (bases, exponents, 10**exponents)]
    want = [each.to(dtype) for each in (bases**exponents, 2**exponents, exponents, exponents)]
    assert_same(compile_whole(function)(*args), want, exact=True)


@ON_CPU
@pytest.mark.parametrize("dtype", [torch.float, torch.double])
def test_fmod_is_exact(dtype):
    y = torch.randn(20_000, dtype=dtype)
    multiples = y * (torch.rand_like(y) * 60).exp2().round()
    x = multiples.nextafter(torch.randn_like(y) * math.inf).where(y > 0, multiples)
    want = torch.tensor(list(map(math.fmod, x.tolist(), y.tolist())), dtype=dtype)
    assert_same(compile_function("fmod")(x, y), want, exact=True)


if __name__ == "__main__":
    step = int(sys.argv[1])
    for each in BOUNDS:
        kernel = compile_function(each, dynamic=True)
        chunks = (
            floats(at, at + step * 2**18, step) for at in range(-(2**31), 2**31, step * 2**18)
        )
        single = max(worst_f32_error(each, kernel, x) for x in chunks)
        print(f"| `{each}` | {single:.2f} | {worst_f64_error(each, kernel, 20_000):.2f} |")
        torch._dynamo.reset()
