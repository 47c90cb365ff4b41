"""Calls with several parallel loops, which keep one team of threads from their second call on."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import tenon
import torch
from checks import assert_same, compile_whole

pytestmark = pytest.mark.targets("cpu")


def function(x, index):
    y = (x @ x).tanh()
    return y[index] @ y


def make_arguments():
    return torch.randn(256, 256) / 4, torch.randint(256, (1024,))


@pytest.fixture
def keep_thread_count():
    before = torch.get_num_threads()
    yield
    torch.set_num_threads(before)


@pytest.mark.usefixtures("keep_thread_count")
def test_the_number_of_threads_changes_no_bit():
    compiled, args = compile_whole(function), make_arguments()
    first = compiled(*args)
    assert_same(first, function(*args))
    for threads in 2, 7, 1, 3, 3:
        torch.set_num_threads(threads)
        assert compiled(*args).equal(first)


@pytest.mark.usefixtures("keep_thread_count")
@pytest.mark.parametrize("place", [0, -1])
def test_a_check_fails_on_any_thread_of_a_team(place):
    torch.set_num_threads(4)
    compiled, (x, index) = compile_whole(function), make_arguments()
    bad = index.clone()
    bad[place] = 256
    for _ in range(20):
        assert_same(compiled(x, index), function(x, index))
        with pytest.raises(tenon.ExecutionError, match="out of range"):
            compiled(x, bad)


def test_callers_have_a_team_each():
    compiled, cases = compile_whole(function), [make_arguments() for _ in range(40)]
    wanted = [compiled(*args) for args in cases]

    def call(args):
        with torch.no_grad():
            return compiled(*args)

    with ThreadPoolExecutor(4) as pool:
        assert_same(list(pool.map(call, cases)), wanted, exact=True)


SPINNING = """
import numpy as np, tenon
b = tenon.Builder()
x = b.tensor([256, 256])
compiled, ones = b.finish(x @ x @ x).compile(), np.ones((256, 256), "float32")
assert all((compiled(ones) == 256**2).all() for _ in range(200))
"""


def test_threads_that_spin():
    """The other tests run with OMP_WAIT_POLICY=passive."""
    environment = {**os.environ, "OMP_NUM_THREADS": "3"}
    environment.pop("OMP_WAIT_POLICY", None)
    subprocess.run([sys.executable, "-c", SPINNING], env=environment, check=True, timeout=300)
