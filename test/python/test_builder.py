"""`tenon.Builder`, against NumPy where that agrees with PyTorch, and else against eager."""

import inspect
import re
import subprocess
import sys

import numpy as np
import pytest
import tenon
import torch
import torch.nn.functional as F
from checks import ROOT, TARGET, assert_same


def build(function, *examples, dynamic=False):
    b = tenon.Builder()
    values = [b.tensor([None] * x.ndim if dynamic else x.shape, x.dtype) for x in examples]
    results = function(b, *values)
    return b.finish(*results if isinstance(results, tuple | list) else [results]).compile(TARGET)


@pytest.mark.targets("cpu")
def test_needs_no_pytorch():
    program = """
import sys, numpy, tenon
b = tenon.Builder()
result = b.finish(b.tensor([2]) * 2).compile()(numpy.ones(2, "float32"))
assert result.tolist() == [2, 2] and "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.targets("cpu")
def test_has_every_op():
    ops = re.findall(r"^### `tenon\.(\w+)`", (ROOT / "docs/reference/dialect.md").read_text(), re.M)
    assert len(ops) > 100
    assert [op for op in ops if not hasattr(tenon.Builder, op)] == []


@pytest.mark.parametrize(("declared", "dtype"), [(None, "float32"), ("float64", "float64")])
def test_where_of_numbers(declared, dtype):
    b = tenon.Builder()
    chosen = b.where(b.tensor([2], bool), b.constant(5.0, declared), b.constant(3.0, declared))
    assert chosen.dtype == dtype
    result = b.finish(chosen).compile(TARGET)(np.array([True, False]))
    assert (result.dtype, result.tolist()) == (dtype, [5, 3])


def test_a_number_with_a_dtype_is_a_0d_tensor():
    b = tenon.Builder()
    x, plain, declared = b.tensor([2], "int32"), b.number(float), b.number(float, "float64")
    results = b.finish(x * plain, x * declared, plain / 4).compile(TARGET)(
        np.int32([1, 2]), 0.1, 0.1
    )
    assert [each.dtype for each in results[:2]] == ["float32", "float64"]
    assert (results[1].tolist(), results[2]) == ([0.1, 0.2], 0.025)


def test_constants():
    b = tenon.Builder()
    constants = [[1.5, 2]], [True, False], np.arange(6, dtype=">i2").reshape(2, 3).T, np.float16(2)
    results = b.finish(*map(b.constant, constants), b.constant([1, 2], "uint8")).compile(TARGET)()
    assert [str(each.dtype) for each in results] == ["float32", "bool", "int16", "float16", "uint8"]
    assert all(map(np.array_equal, results, constants))


def operators(x, y, m):
    arithmetic = x + 1, 1 - x, x * y, 2 / y, x // y, x % 3, x**2, -x, abs(x), m @ m
    return *arithmetic, x < y, x <= 2, x == y, x != 2, x & y, x | 1, x ^ y, ~x, x << 1, 64 >> y


def test_operators():
    arguments = (
        torch.tensor([-7, 2, 5]),
        torch.tensor([2, 2, 3], dtype=torch.int8),
        torch.randn(3, 3),
    )
    assert_same(build(lambda _, *xs: operators(*xs), *arguments)(*arguments), operators(*arguments))


@pytest.mark.parametrize("dynamic", [False, True])
def test_subscripts(dynamic):
    def pick(x, i):
        return x[1], x[-1, 1:], x[..., ::2], x[None, :, i], x[i, :, i], x[0, :, i], x[:, 1, None]

    arguments = np.arange(60, dtype="float32").reshape(3, 4, 5), np.array([2, -1])
    results = build(lambda _, *xs: pick(*xs), *arguments, dynamic=dynamic)(*arguments)
    assert all(map(np.array_equal, results, pick(*arguments)))


@pytest.mark.parametrize("dynamic", [False, True])
def test_shapes_and_indices(dynamic):
    x, i = torch.randn(3, 4), torch.tensor([[2, 0, 0, 1]])

    def program(b, x, i):
        rows = x.size(0)
        return (
            x.reshape([-1, 2]), x.permute([-1, 0]), x.flip([1]), x[:1].expand([rows * 2, 4]),
            b.concat([x, x], -1), x.pad([1, 0], [0, 2], 7), x.slice_scatter(x[:1], 0, -1),
            x.as_strided([2, 2], [1, 4], 1), b.iota([rows + 1]), b.full([rows], 2.5),
            x.full_like(3, "int8"), x.gather(0, i), x.index_select(0, i[0]),
            x.scatter(0, i, x, "amax"), x.index_put([i[0]], x[0], accumulate=True),
            x.bitcast("int32"), x.argsort(descending=True), x.add(x, alpha=2), x.clamp(max=0.5),
        )  # fmt: skip

    want = (
        x.reshape(-1, 2), x.T, x.flip(1), x[:1].expand(6, 4),
        torch.cat([x, x], -1), F.pad(x, [0, 2, 1, 0], value=7), x.slice_scatter(x[:1], 0, -1),
        x.as_strided([2, 2], [1, 4], 1), torch.arange(4), torch.full([3], 2.5),
        torch.full_like(x, 3, dtype=torch.int8), x.gather(0, i), x.index_select(0, i[0]),
        x.scatter_reduce(0, i, x, "amax"), x.index_put([i[0]], x[0], accumulate=True),
        x.view(torch.int32), x.argsort(descending=True), x.add(x, alpha=2), x.clamp(max=0.5),
    )  # fmt: skip
    assert_same(build(program, x, i, dynamic=dynamic)(x, i), want, strides=False)


def test_layers():
    x, w, m = torch.randn(2, 4, 6, 6), torch.randn(2, 2, 3, 3), torch.randn(6, 6)

    def program(b, x, w, m):
        return (
            x.convolution(w, padding=1, groups=2), *x.max_pool([2, 2]), x.avg_pool([3, 3], 1),
            x.layer_norm(m[0]), b.attention(x, x, x, causal=True), m.addmm(m, m, beta=0.5),
            x.softmax(1), x.var([0, -1]), x.sum(), x.argmax(1, keepdim=True), x.gelu(),
        )  # fmt: skip

    want = (
        F.conv2d(x, w, padding=1, groups=2), *F.max_pool2d_with_indices(x, 2),
        F.avg_pool2d(x, 3, 1), F.layer_norm(x, [6], m[0]),
        F.scaled_dot_product_attention(x, x, x, is_causal=True), m.addmm(m, m, beta=0.5),
        x.softmax(1), x.var([0, -1]), x.sum(), x.argmax(1, True), F.gelu(x),
    )  # fmt: skip
    assert_same(build(program, x, w, m)(x, w, m), want, strides=False)


def test_control_flow():
    b = tenon.Builder()
    x, count = b.tensor([4]), b.number(int)
    head = b.cond(x.sum() > 0, lambda: x[:2], lambda: -x)
    grown, steps = b.while_loop(lambda y, n: abs(y).sum() < 100, lambda y, n: (y * 2, n + 1), x, 0)
    total = b.for_loop(0, count, lambda i, t: t + x[i] * i, b.full([], 0.0), step=2)
    function = b.finish(head, grown, steps, total).compile(TARGET)
    assert head.shape == (None,)
    for sign, first in (1, [1, 2]), (-1, [1, 2, 3, 4]):
        results = function(sign * np.float32([1, 2, 3, 4]), 4)
        assert [np.asarray(each).tolist() for each in results] == [
            first, [sign * 16 * n for n in (1, 2, 3, 4)], 4, sign * 6,
        ]  # fmt: skip


def escape(b, x):
    inner = []
    b.cond(True, lambda: inner.append(x + 1) or x, lambda: x)
    return inner[0]


MISTAKES = [
    (lambda b, x: x + b.tensor([2]), "broadcast"),
    (lambda b, x: x & x, "bitwise_and"),
    (lambda b, x: x @ x.cast("float64"), "matmul"),
    (lambda b, x: x.sum(1), "no dimension 1"),
    (lambda b, x: x.cast("float99"), "no dtype 'float99'"),
    (lambda b, x: x.to_device("cuda>, a = <b"), "is no device"),
    (lambda b, x: x.reshape([2]), "reshape"),
    (lambda b, x: x[::0], "step"),
    (lambda b, x: x[3], "out of range"),
    (lambda b, x: x + "1", "not a str"),
    (lambda b, x: b.sum(2.0), "expected a tensor"),
    (lambda b, x: x.reshape([1, 1, 3]).convolution(x.reshape([1, 1, 3]), groups=0), "groups"),
    (lambda b, x: x.reshape([1, 1, 3]).convolution(x.reshape([1, 1, 3]), 1.0), "dtypes"),
    (lambda b, x: x.max_pool([2], 0), "stride"),
    (lambda b, x: x.add(x, alpha=x), "number"),
    (lambda b, x: x.bitcast("int8"), "bits of f32"),
    (lambda b, x: x + tenon.Builder().tensor([3]), "outside the builder"),
    (lambda b, x: escape(b, x) * 2, "outside the builder"),
    (lambda b, x: b.cond(x > 0, lambda: x, lambda: x), "one bool"),
    (lambda b, x: b.cond(True, lambda: x, lambda: x > 0), "one path gives"),
    (lambda b, x: b.cond(True, lambda: (x, x), lambda: x), "one path gives"),
    (lambda b, x: b.for_loop(0, 2, lambda i, y: y[:2], x), "shape"),
]


@pytest.mark.targets("cpu")
@pytest.mark.parametrize(("mistake", "cause"), MISTAKES)
def test_a_mistake_raises_at_its_line_and_leaves_the_builder_usable(mistake, cause):
    b = tenon.Builder()
    x = b.tensor([3])
    line = inspect.getsourcelines(mistake)[1]
    with pytest.raises(tenon.CompileError, match=rf"test_builder.py:{line}: error: .*{cause}"):
        mistake(b, x)
    module = b.finish(x)
    module.compile()
    with pytest.raises(tenon.CompileError, match="has finished"):
        x + 1


@pytest.mark.targets("cpu")
def test_a_value_is_no_python_condition():
    with pytest.raises(TypeError, match=r"Builder\.cond"):
        bool(tenon.Builder().tensor([]) > 0)


@pytest.mark.targets("cpu")
def test_devices_are_checked_at_the_line_that_mixes_them():
    b = tenon.Builder()
    mixed = b.tensor([2], device="cuda:0") + b.constant([1.0, 2.0], device="cpu")
    line = inspect.currentframe().f_lineno - 1
    with pytest.raises(tenon.CompileError, match=rf"test_builder.py:{line}: error"):
        b.finish(mixed).compile("cuda-emulated")


def test_takes_any_dlpack_tensor():
    class Foreign:
        def __dlpack__(self, **options):
            return x.__dlpack__(**options)

    x = np.arange(6, dtype="float32").reshape(2, 3)
    function = build(lambda b, x: x * 2, x)
    for given in Foreign(), np.asfortranarray(x), np.broadcast_to(x, x.shape), x[::-1].copy()[::-1]:
        assert np.array_equal(function(given), x * 2)
    assert function(torch.from_numpy(x)).equal(torch.from_numpy(x * 2))
    with pytest.raises(tenon.ExecutionError, match="f64"):
        function(x.astype("float64"))


def test_a_result_that_numpy_lacks_goes_through_dlpack():
    x = np.float32([1.5, 2])
    result = torch.from_dlpack(build(lambda b, x: x.cast("bfloat16"), x)(x))
    assert (result.dtype, result.tolist()) == (torch.bfloat16, [1.5, 2])


def test_a_name_stays_text():
    b = tenon.Builder(name := 'a "b"\n@c')
    assert b.finish(b.number(int) + 1).compile(TARGET)[name](1) == 2


def test_names_moments_and_a_check():
    b = tenon.Builder()
    x, limit = b.tensor([None], name="x"), b.number(float, name="limit")
    mean, variance, deviation = x.moments(correction=0)
    b.check(mean < limit, 'the "mean" is {} too large')
    function, x = b.finish(mean, variance, deviation).compile(TARGET), np.float32([1, 5])
    assert [each.item() for each in function(limit=4.0, x=x)] == [3, 4, 2]
    with pytest.raises(tenon.ExecutionError, match=r'builder.py:\d+: the "mean" is {} too large'):
        function(x, limit=3.0)
