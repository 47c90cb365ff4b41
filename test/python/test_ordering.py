"""Sorts, selections and scans, at sizes that reach each path of their schedules."""

import math

import pytest
import torch
from checks import assert_same, check, compile_whole

ON_CPU = pytest.mark.targets("cpu")
KEYS = {
    "normal": lambda n: torch.randn(n),
    "special": lambda n: torch.tensor([0.0, -0.0, math.nan, -math.nan, math.inf, -math.inf, 1.0])[
        torch.randint(7, (n,))
    ],
    "falling": lambda n: -torch.arange(n, dtype=torch.double),
    "wide": lambda n: torch.randint(-(2**63), 2**63 - 1, (n,)),
    "clustered": lambda n: (1 << torch.randint(63, (n,))) + torch.randint(3, (n,)),
    "equal": lambda n: torch.ones(n, dtype=torch.int16),
    "bytes": lambda n: torch.randint(256, (n,), dtype=torch.uint8),
    "bools": lambda n: torch.rand(n) < 0.5,
    "halves": lambda n: torch.randn(n).bfloat16(),
}


@pytest.mark.parametrize("length", [40, pytest.param(5000, marks=ON_CPU)])
@pytest.mark.parametrize("kind", KEYS)
def test_sort_is_stable(kind, length):
    def function(x):
        return x.argsort(dim=1, stable=True), x.argsort(dim=1, descending=True, stable=True)

    check(function, KEYS[kind](6 * length).view(2, length, 3), exact=True)


@ON_CPU
@pytest.mark.parametrize("kind", KEYS)
def test_any_run_of_places_is_selected(kind):
    def function(x, begin, count):
        return x.argsort(stable=True).narrow(1, begin, count) + 0

    compiled = compile_whole(function, dynamic=True)
    x = KEYS[kind](2 * 9001).view(2, -1)
    for begin, count in (2, 2), (0, 50), (100, 30), (4500, 1), (8000, 1001), (3, 8000):
        assert_same(compiled(x, begin, count), function(x, begin, count))


@pytest.mark.parametrize("kind", ["normal", "special", "bytes"])
def test_medians(kind):
    check(lambda x: (x.median(1), x.nanmedian(0), x.median()), KEYS[kind](600).view(6, 100))


def scans(x, dim):
    results = [x.cumsum(dim), x.cumprod(dim), x.cummax(dim), x.cummin(dim)]
    return [*results, x.logcumsumexp(dim)] if x.is_floating_point() else results


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("shape", "dim"),
    [((77,), 0), ((7, 45), 1), ((9, 1100), 0), ((3, 9, 5), 1), ((4, 1), 1), ((), 0), ((0, 3), 1)],
)
def test_scans_of_each_shape(shape, dim, dynamic):
    check(lambda x: scans(x * 2, dim), torch.randn(shape), dynamic=dynamic)


@pytest.mark.parametrize("kind", ["special", "bytes", "bools", "wide"])
def test_running_extremes_name_the_last_of_equals(kind):
    x = KEYS[kind](400).view(40, 10)
    check(lambda x: [f(x, dim) for f in (torch.cummax, torch.cummin) for dim in (0, 1)], x)


def test_logcumsumexp_of_infinities():
    check(lambda x: x.logcumsumexp(1), KEYS["special"](800).view(200, 4))


@ON_CPU
def test_a_scan_adds_in_eagers_order():
    x = torch.randn(37, 1000, dtype=torch.double)
    check(lambda x: (x.cumsum(0), x.cumsum(1), x.float().cumsum(1)), x, exact=True)
