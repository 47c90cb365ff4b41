import threading
from pathlib import Path

import pytest
import torch
from checks import assert_same, check, compile_whole, load
from tenon import _native

SOURCE = (Path(__file__).parents[1] / "Execution/control-flow.mlir").read_text()


@pytest.mark.parametrize("name", ["for_loop", "while_loop", "block_loop"])
def test_a_loop_frees_its_buffers_as_it_goes(name):
    function, x = load(SOURCE)[name], torch.ones(1 << 20, dtype=torch.uint8)
    function([1, x])
    before, samples = _native.bytes_in_use(), []
    caller = threading.Thread(target=function, args=([500, x],))
    caller.start()
    while caller.is_alive():
        samples.append(_native.bytes_in_use() - before)
    assert x.nbytes < max(samples) < 8 * x.nbytes
    assert _native.bytes_in_use() == before


@pytest.mark.parametrize("dynamic", [False, True])
def test_cond(dynamic):
    def function(x, y):
        inner = lambda: torch.cond(y.sum() > 0, lambda: x * 2, lambda: x - y)  # noqa: E731
        return torch.cond(x.sum() > 0, lambda: (x @ x.T @ x, y + 1), lambda: (inner(), y.cos()))

    compiled = compile_whole(function, dynamic=dynamic)
    for signs in [(1, 1), (-1, 1), (-1, -1)]:
        args = torch.rand(5, 7) * signs[0], torch.rand(7) * signs[1]
        assert_same(compiled(*args), function(*args))


def test_cond_on_a_size_with_branches_of_other_shapes():
    def function(x):
        return torch.cond(x.shape[0] > 4, lambda: x[:3] + 1, lambda: torch.cat([x, x])) * 2

    compiled = compile_whole(function, dynamic=True)
    for size in (3, 6):
        x = torch.randn(size)
        assert_same(compiled(x), function(x))


@pytest.mark.parametrize("dynamic", [False, True])
def test_while_loop(dynamic):
    def function(x, w):
        def body(count, y):
            return count + 1, (y @ w).tanh() + y

        return torch.while_loop(lambda count, y: y.abs().sum() < 200, body, (torch.tensor(0), x))

    check(function, torch.rand(3, 8), torch.rand(8, 8), dynamic=dynamic)


def test_while_loop_with_an_int():
    def function(x):
        return torch.while_loop(lambda n, y: n < 5, lambda n, y: (n + 2, y * 2 + n), (0, x))[1]

    check(function, torch.randn(9))
