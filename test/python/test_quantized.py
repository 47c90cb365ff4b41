"""Narrow weights and integer matmuls give what their graphs say, and stay narrow."""

import gc
import subprocess
import warnings

import pytest
import tenon
import torch
import torch.ao.quantization.fx._decomposed
from checks import ROOT, TARGET, assert_same, check, compile_whole
from quantizing import quantize_with_pt2e
from tenon import _native
from torch import nn

on_cpu = pytest.mark.targets("cpu")
ops = torch.ops.quantized_decomposed
#: Each has another way to multiply bytes. What this processor lacks is emulated.
TUNES = ["x86-64", "x86-64-v3", "alderlake", "x86-64-v4", "cascadelake", "host"]
i8, u8 = torch.int8, torch.uint8


def levels(dtype, *shape, bits=8):
    least = -(1 << bits - 1) if dtype == i8 else 0
    return torch.randint(least, least + (1 << bits), shape, dtype=dtype)


def wide_mm(a, b):
    return a.int() @ b.int()


class Frozen(nn.Module):
    def __init__(self, function, *weights):
        super().__init__()
        self.function, self.names = function, [f"weight_{n}" for n in range(len(weights))]
        for name, weight in zip(self.names, weights, strict=True):
            self.register_buffer(name, weight)

    def forward(self, *inputs):
        return self.function(*inputs, *(getattr(self, name) for name in self.names))


def kept_bytes(model, *inputs):
    """What compiled code holds of a frozen model between calls."""
    gc.collect()
    before = _native.bytes_in_use()
    compiled = compile_whole(model, freezing=True)
    assert_same(compiled(*inputs), model(*inputs))
    return _native.bytes_in_use() - before


@pytest.mark.parametrize("rows", [1, 37])
def test_int_mm(rows):
    a, b = levels(i8, rows, 72), levels(i8, 40, 72).T
    assert compile_whole(torch._int_mm)(a, b).equal(wide_mm(a, b))


@on_cpu
@pytest.mark.parametrize("tune", TUNES)
def test_integer_matmuls_are_exact(tune):
    """The extremes would saturate the i16 of `pmaddubsw`."""

    def products(x, y, w, v):
        return wide_mm(x, w.T), wide_mm(y, w.T), wide_mm(x[:, :67], v[:67]), wide_mm(y[:1], w.T)

    x, y, w, v = levels(u8, 45, 300), levels(i8, 7, 300), levels(i8, 70, 300), levels(u8, 300, 33)
    x[0], y[0], w[0], w[1], v[:, 0] = 255, -128, -128, 127, 255
    check(Frozen(products, w, v), x, y, tune=tune, freezing=True)


def dequantize(q, scale, zero):
    return (q.to(scale.dtype) - (0 if zero is None else zero.to(scale.dtype))) * scale


def grouped_linear(x, w, scale, zero=None):
    return x @ dequantize(w, scale, zero).flatten(1).T


def quantized_linear(x, x_scale, x_zero, *weight):
    return grouped_linear(dequantize(x, x_scale, x_zero), *weight)


def make_weight(dtype, bits, columns, groups, length, has_zero, scale=torch.float32):
    zeros = [levels(dtype, columns, groups, 1, bits=bits)] * has_zero
    scales = (torch.rand(columns, groups, 1) + 0.5).to(scale)
    return levels(dtype, columns, groups, length, bits=bits), scales, *zeros


def make_input(dtype, rows, k):
    return levels(dtype, rows, k), torch.rand(rows, 1) + 0.5, levels(dtype, rows, 1)


#: The weight's dtype, its bits, N, the groups, their length, and whether it has zero points.
WEIGHTS = [
    (i8, 4, 64, 3, 32, False),
    (u8, 4, 37, 2, 128, True),
    (i8, 8, 70, 5, 12, True),
    (i8, 4, 9, 1, 300, True),
    (u8, 8, 33, 1, 100, True),
    (i8, 8, 40, 1, 64, False),
]


@on_cpu
@pytest.mark.parametrize(("number", "tune"), list(enumerate(TUNES)))
def test_both_operands_quantized(number, tune):
    for weight, dtype in (WEIGHTS[number], i8), (WEIGHTS[number - 1], u8), (WEIGHTS[0], u8):
        torch._dynamo.reset()
        model = Frozen(quantized_linear, *make_weight(*weight))
        compiled = compile_whole(model, tune=tune, freezing=True)
        for rows in 2, 3, 5, 70:
            inputs = make_input(dtype, rows, weight[3] * weight[4])
            for each in inputs:
                torch._dynamo.mark_dynamic(each, 0)
            assert_same(compiled(*inputs), model(*inputs))


@on_cpu
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(("number", "tune"), list(enumerate(TUNES[:4])))
def test_weight_alone_quantized(number, tune, dtype):
    weight = WEIGHTS[number]
    k = weight[3] * weight[4]
    model = Frozen(
        lambda one, many, *own: (grouped_linear(one, *own), grouped_linear(many, *own)),
        *make_weight(*weight, dtype),
    )
    check(
        model, torch.randn(1, k).to(dtype), torch.randn(2, 9, k).to(dtype), tune=tune, freezing=True
    )


@pytest.mark.parametrize("rows", [1, 20])
def test_weights_that_are_not_frozen(rows):
    check(quantized_linear, *make_input(i8, rows, 96), *make_weight(*WEIGHTS[0]))


def test_groups_along_the_rows_of_a_weight_that_is_not_transposed():
    def linear(x, w, scale, zero):
        return x @ dequantize(w, scale, zero).flatten(0, 1)

    w, scale, zero = levels(u8, 3, 16, 21), torch.rand(3, 1, 21), torch.randn(3, 1, 21)
    check(Frozen(linear, w, scale, zero), torch.randn(11, 48), freezing=True)


def test_subtraction_that_wraps_is_no_zero_point():
    w, scale, zero = make_weight(i8, 8, 16, 2, 32, True)
    check(lambda x: x @ ((w - zero) * scale).flatten(1).T, torch.randn(12, 64))


@pytest.mark.parametrize("rows", [3, 12])
@pytest.mark.parametrize("is_integer", [False, True])
def test_the_op_on_every_target(rows, is_integer):
    w, scale, zero = make_weight(i8, 4, 10, 2, 16, True)
    x, _, x_zero = make_input(u8, rows, 32)
    b = tenon.Builder()
    operands = [x if is_integer else x.float(), w + 32, scale[..., 0], zero[..., 0]]
    operands += [x_zero[:, 0]] * is_integer
    arguments = [b.tensor(each.shape, each.dtype) for each in operands]
    module = b.finish(b.quantized_matmul(*arguments, nibbles=True))
    want = grouped_linear(x.float() - x_zero * is_integer, w, scale, zero)
    for target in TARGET, "interpreter":
        assert_same(module.compile(target)(*operands), want)


@on_cpu
def test_four_bits_take_half_a_byte():
    w, scale, zero = make_weight(i8, 4, 512, 32, 32, True)
    model = Frozen(quantized_linear, w, scale, zero * 0)
    # Each group has 6 bytes besides.
    assert 0 < kept_bytes(model, *make_input(i8, 1, 1024)) < w.numel() * 0.72


@on_cpu
@pytest.mark.parametrize(("rows", "most"), [(1, 0), (4, 1.1), (50, 1.1)])
def test_a_16_bit_weight_is_not_widened_and_a_gemv_copies_none(rows, most):
    model = nn.Linear(512, 4096, bias=False).bfloat16()
    assert kept_bytes(model, torch.randn(rows, 512).bfloat16()) <= most * model.weight.nbytes


@on_cpu
@pytest.mark.parametrize("position", [0, 2])
def test_a_weight_may_leave_the_range_that_it_was_compiled_for(position):
    w, scale, zero = make_weight(i8, 4, 40, 2, 32, True)
    weights = w, scale, zero * 0
    model, inputs = Frozen(quantized_linear, *weights), make_input(i8, 2, 64)
    compiled = compile_whole(model, freezing=True)
    assert_same(compiled(*inputs), model(*inputs))
    weights[position].view(-1)[77] = 100
    assert_same(compiled(*inputs), model(*inputs))


@on_cpu
@pytest.mark.parametrize("tune", ["x86-64-v3", "cascadelake", "host"])
def test_quantized_convolutions(tune):
    def convolve(x, w, scale, bias, **geometry):
        x = ops.dequantize_per_tensor(x, 0.02, 5, torch.iinfo(x.dtype).min, 127, x.dtype)
        w = ops.dequantize_per_channel(w, scale, None, 0, -128, 127, i8)
        return nn.functional.conv2d(x, w, bias, **geometry)

    def all_kinds(image, x, stem, square, point, depthwise, scale, bias):
        return (
            convolve(image, stem, scale, bias, stride=2, padding=3),
            convolve(x, square, scale, None, padding=1),
            convolve(x, point, scale, bias, groups=2),
            convolve(x, depthwise, scale, bias, padding=(1, 2), dilation=2, groups=24),
        )

    filters = [levels(i8, 24, *shape) for shape in [(3, 7, 7), (24, 3, 3), (12, 1, 1), (1, 3, 3)]]
    model = Frozen(all_kinds, *filters, torch.rand(24), torch.randn(24))
    check(
        model,
        levels(u8, 2, 3, 20, 17),
        levels(i8, 1, 24, 9, 11),
        tune=tune,
        freezing=True,
        strides=False,
    )


def test_the_ops_of_pt2e():
    def round_trips(x, scales, zeros):
        limits = -128, 127, i8
        by_tensor = ops.choose_qparams.tensor(x, -128, 127, 1e-7, i8)
        symmetric = ops.choose_qparams_symmetric.tensor(x, -128, 127, 1e-7, i8)
        by_token = ops.choose_qparams_per_token_asymmetric(x, i8)
        pairs = [
            (ops.quantize_per_tensor.default, ops.dequantize_per_tensor.default, 0.03, 4, *limits),
            (ops.quantize_per_tensor.tensor, ops.dequantize_per_tensor.tensor, *by_tensor, *limits),
            (ops.quantize_per_channel, ops.dequantize_per_channel, scales[0], zeros[0], 1, *limits),
        ]
        tokens = ops.quantize_per_token(x, *by_token, *limits)
        by_group = scales[:, :2], zeros[:, :2], *limits, 8
        groups = ops.quantize_per_channel_group(x, *by_group)
        return (
            [back(there(x, *given), *given) for there, back, *given in pairs],
            ops.dequantize_per_channel_group(groups, *by_group, x.dtype),
            ops.dequantize_per_token(tokens, *by_token, *limits, x.dtype),
            by_tensor,
            symmetric,
        )

    check(
        round_trips,
        torch.randn(5, 16),
        torch.rand(5, 16) / 20 + 0.01,
        levels(i8, 5, 16).long() // 8,
        strides=False,
    )


@on_cpu
@pytest.mark.parametrize("is_dynamic", [False, True])
def test_a_graph_from_pt2e_multiplies_integers(is_dynamic, tmp_path):
    layers = nn.Conv2d(3, 8, 3, padding=1), nn.ReLU(), nn.Flatten(), nn.Linear(288, 20)
    x = torch.randn(4, 3, 6, 6)
    with warnings.catch_warnings(action="ignore"):
        model = quantize_with_pt2e(nn.Sequential(*layers).eval(), x, is_dynamic)
    module = tenon.export(model, (x,))
    # An element may round to the next level.
    torch.testing.assert_close(module.compile()(x), model(x), rtol=0, atol=0.01)
    command = [ROOT / "build/bin/tensor-opt", "--canonicalize", "--tenon-recognize-quantization"]
    module.save(path := tmp_path / "model.mlirbc")
    lowered = subprocess.check_output([*command, path], text=True)
    assert "xi32>, tensor<288x20xi32>) -> tensor<4x20xi32>" in lowered
