"""What a `torch.compile` user sees: layouts, aliasing, freezing, fallback and errors."""

import gc
import inspect
import os
import threading

import pytest
import tenon
import torch
from checks import assert_same, check, compile_whole
from tenon import _native
from tenon.importer import registry
from torch._dynamo.exc import BackendCompilerFailed


def shares_memory(a, b):
    return a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr()


@pytest.mark.parametrize("dynamic", [False, True])
def test_inputs_of_any_strides(dynamic):
    store = torch.randn(12, 40)
    views = store.T, store[::2, 3:30:3], store[0].expand(5, 40), store.as_strided((5, 9), (2, 1), 7)
    check(lambda *xs: [x * 2 for x in xs], *views, dynamic=dynamic)


def test_an_identity_still_makes_a_new_tensor():
    x = torch.ones(4)
    first, second = compile_whole(lambda x: (x * 1, x * 1))(x)
    assert not shares_memory(first, x)
    assert not shares_memory(first, second)


def test_views_alias_as_in_eager():
    def function(x):
        y = x + 1
        return x.T, y, y[1:, ::2], y.sum(0).expand(3, -1)

    x = torch.randn(4, 6)
    got = compile_whole(function)(x)
    assert_same(got, function(x))
    assert shares_memory(got[0], x)
    assert shares_memory(got[1], got[2])


def test_in_place_updates_land():
    def function(x, y):
        old = x + 0
        x.mul_(y)
        y[1:].add_(old[:-1].sum())
        return old

    check(function, torch.randn(5, 3).half(), torch.randn(5, 3))


def test_in_place_result_must_cast_safely():
    def scale(n):
        n[1:] *= 0.5

    for function in (lambda n: n.mul_(0.5), scale):
        with pytest.raises(RuntimeError, match="result of dtype f32 in a target of dtype i64"):
            compile_whole(function)(torch.arange(3))
    check(lambda n: n.copy_(n * 0.5).fill_(n.sum() * 0.7), torch.arange(3))


def line_of(function):
    return f"{os.path.basename(__file__)}:{inspect.getsourcelines(function)[1] + 1}"


def test_the_verifier_checks_traced_types(monkeypatch):
    def function(n):
        return n / n

    # An importer that forgets that true division gives floats.
    wrong = lambda b, lhs, rhs: b.op("floor_div", lhs, rhs)  # noqa: E731
    monkeypatch.setitem(registry.IMPORTERS, torch.ops.aten.div.Tensor, wrong)
    with pytest.raises(
        BackendCompilerFailed, match=f"{line_of(function)}: .* declares element type f32"
    ):
        compile_whole(function)(torch.arange(3))


def pick(x, index):
    return x[index] * 2


def divide(x, divisor):
    return x // divisor


@pytest.mark.parametrize(
    ("function", "bad", "message"),
    [
        (pick, 10**6, "'tenon.index' op has an index that is out of range"),
        (pick, -(10**12), "'tenon.index' op has an index that is out of range"),
        (divide, 0, "'tenon.floor_div' op divides an integer by zero"),
    ],
)
@pytest.mark.parametrize("size", [3, 200_003])
def test_a_failed_call_frees_its_memory_and_the_next_one_works(function, bad, message, size):
    x, good = torch.arange(size), torch.ones(size, dtype=torch.int64)
    compiled, wrong = compile_whole(function), good.clone()
    wrong[-1] = bad
    compiled(x, good)
    gc.collect()
    before = _native.bytes_in_use()
    with pytest.raises(tenon.ExecutionError, match=f"{line_of(function)}: {message}"):
        compiled(x, wrong)
    assert _native.bytes_in_use() == before
    assert_same(compiled(x, good), function(x, good))


@pytest.mark.parametrize("dynamic", [False, True])
def test_calls_leak_nothing(dynamic):
    compiled = compile_whole(lambda x, w: ((x @ w).softmax(0) @ w).sum(1), dynamic=dynamic)
    args = torch.randn(20, 30), torch.randn(30, 30)
    compiled(*args)
    gc.collect()
    before = _native.bytes_in_use()
    for _ in range(100):
        compiled(*args)
    assert _native.bytes_in_use() == before


def test_threads_call_at_once():
    layer = torch.nn.Linear(128, 128).requires_grad_(False)
    compiled = compile_whole(layer, freezing=True)
    inputs, results = [torch.randn(300, 128) for _ in range(4)], {}
    compiled(inputs[0])

    def work(number):
        with torch.no_grad():
            results[number] = [compiled(inputs[number]) for _ in range(20)]

    threads = [threading.Thread(target=work, args=(number,)) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for number, x in enumerate(inputs):
        assert_same(results[number], [layer(x)] * 20)


def test_fast_math_opts_in_to_inexact_identities():
    x = torch.tensor([-0.0, float("nan")])
    zero, product = compile_whole(lambda x: (x + 0.0, x * 0), fast_math=True)(x)
    assert zero[0].signbit()
    assert product[1] == 0


def test_gradients_flow():
    layer, x = torch.nn.Linear(8, 4), torch.randn(5, 8)
    with torch.enable_grad():
        got, want = (
            torch.autograd.grad(run(x).tanh().sum(), layer.weight)
            for run in (compile_whole(layer), layer)
        )
    assert_same(got, want)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"frezing": True}, "no option 'frezing'"),
        ({"fallback": "no"}, "is a bool"),
        ({"target": "tpu"}, "unknown target 'tpu'"),
        ({"cpu": "z80"}, "'z80' is no processor"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(BackendCompilerFailed, match=message):
        torch.compile(lambda x: x + 1, backend="tenon", options=options)(torch.ones(2))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast(dtype):
    model = torch.nn.Sequential(
        torch.nn.Conv1d(4, 6, 3), torch.nn.Linear(6, 5), torch.nn.Softmax(-1)
    )
    with torch.autocast("cpu", dtype):
        check(lambda x: (model(x), x @ x.mT, x.prod(-1)), torch.randn(2, 4, 8))


def test_inference_mode():
    layer = torch.nn.Linear(8, 8)
    with torch.inference_mode():
        check(lambda x: layer(x.mul_(2)).softmax(-1).T, torch.randn(3, 8), freezing=True)


def test_a_dynamic_size_compiles_once():
    def function(x):
        return x.softmax(-1).cumsum(0), x.sort().values, x.T.flatten()[1:], x.topk(2).indices

    compiled = compile_whole(function, dynamic=True)
    with torch._dynamo.config.patch(recompile_limit=1):
        for shape in (5, 7), (64, 33), (3, 129):
            assert_same(compiled(x := torch.randn(shape)), function(x))
