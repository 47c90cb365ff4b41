import math

import pytest
import torch
from checks import assert_same, check, compile_whole

FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
INTEGERS = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
EDGES = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 3.5, 7.0, 1e-3, 100.0, math.inf, -math.inf, math.nan]


def edges(dtype):
    if dtype.is_floating_point:
        return torch.tensor(EDGES, dtype=dtype)
    limits = torch.iinfo(dtype)
    return torch.tensor([0, 1, -1, 2, -3, 7, 8, 63, 64, 100, limits.min, limits.max]).to(dtype)


def pairs(dtype):
    values = edges(dtype)
    return values.repeat_interleave(len(values)), values.repeat(len(values))


def apply_all(names):
    return lambda *args: {name: getattr(torch, name)(*args) for name in names.split()}


@pytest.mark.parametrize("dtype", FLOATS + INTEGERS)
def test_exact_unary_ops(dtype):
    names = "neg abs sign floor ceil trunc round isnan isinf logical_not relu"
    check(apply_all(names), edges(dtype), exact=True)


@pytest.mark.parametrize("dtype", [*FLOATS, torch.uint8, torch.int32])
def test_math(dtype):
    names = """reciprocal sqrt rsqrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan
        sinh cosh tanh sigmoid erf"""
    function = apply_all(names)
    values = edges(dtype) if dtype.is_floating_point else edges(dtype)[:7]
    torch.testing.assert_close(compile_whole(function)(values), function(values), equal_nan=True)


@pytest.mark.parametrize("dtype", FLOATS + INTEGERS)
def test_exact_binary_ops(dtype):
    names = "add sub mul div eq ne lt le gt ge logical_and logical_or logical_xor"
    check(apply_all(names), *pairs(dtype), exact=True)


@pytest.mark.parametrize("dtype", FLOATS)
def test_float_binary_ops(dtype):
    function = apply_all("maximum minimum copysign atan2 pow fmod remainder floor_divide")
    args = pairs(dtype)
    torch.testing.assert_close(compile_whole(function)(*args), function(*args), equal_nan=True)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_bits_and_powers(dtype):
    names = "bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift pow maximum"
    check(apply_all(names), *pairs(dtype))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_division(dtype):
    lhs, rhs = pairs(dtype)
    # Eager traps on the least integer over -1, in all but floor division.
    safe = (rhs != 0) & (lhs != torch.iinfo(dtype).min)
    check(apply_all("fmod remainder"), lhs[safe], rhs[safe])
    check(lambda a, b: torch.div(a, b, rounding_mode="trunc"), lhs[safe], rhs[safe])
    check(torch.floor_divide, lhs[rhs != 0], rhs[rhs != 0])


@pytest.mark.parametrize("source", [torch.bool, *INTEGERS, *FLOATS, torch.complex64])
@pytest.mark.filterwarnings("ignore:Casting complex")
def test_casts(source):
    values = torch.tensor([0.0, -0.0, 1.0, 2.75, 100.4, 127.0, 1e-9, 1.00390625]).to(source)
    targets = [torch.bool, *INTEGERS, *FLOATS, torch.complex128]
    check(lambda x: [x.to(dtype) for dtype in targets], values, exact=True)


@pytest.mark.iree_differs("denormals")
def test_every_16_bit_value_widens_and_narrows():
    bits = torch.arange(-(2**15), 2**15, dtype=torch.int16)
    for dtype in (torch.float16, torch.bfloat16):
        check(lambda x: (x.float(), x * 1.01, x + x), bits.view(dtype), exact=True)


@pytest.mark.parametrize("exponent", [0, 1, 2, 3, 0.5, -0.5, -1, -2, 2.5])
def test_constant_exponents(exponent):
    values = edges(torch.float32)
    got = compile_whole(lambda x: x**exponent)(values)
    torch.testing.assert_close(got, values**exponent, equal_nan=True)


def test_alpha_is_one_fused_multiply_add():
    x, y = torch.randn(64, 32), torch.randn(32)
    got = compile_whole(lambda x, y: (x.add(y, alpha=0.3), x.sub(y, alpha=0.3)))(x, y)
    product = y.double() * torch.tensor(0.3).double()
    assert_same(got, ((x + product).float(), (x - product).float()), exact=True)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_fused_adds(dtype):
    args = [torch.randn(5, 19).to(dtype) for _ in range(3)]
    check(lambda x, a, b: (x.addcmul(a, b, value=0.3), x.addcdiv(a, b, value=-2)), *args)


def test_clamp_with_numbers_and_tensors():
    x, bound = pairs(torch.float32)
    check(lambda x, b: (x.clamp(-1, 2), x.clamp(min=b), x.clamp(max=b), x.clamp(3, 1)), x, bound)


def test_complex_arithmetic():
    args = torch.randn(3, 19, dtype=torch.complex64), torch.randn(19, dtype=torch.complex64)
    check(lambda a, b: (a.add(b, alpha=2j), a - b, a * b, a / b, -a, a.abs(), a.exp()), *args)


def test_default_dtype():
    torch.set_default_dtype(torch.float64)
    try:
        check(lambda n: (n / 3, n * 0.1, n.sqrt()), torch.arange(9))
    finally:
        torch.set_default_dtype(torch.float32)
