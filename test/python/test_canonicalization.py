"""The interpreter gives the same bits before and after `--canonicalize`.

Each function is one rewrite with one choice of types. `x` holds every value of an 8- or 16-bit
dtype, and edge and random values of a wider one.
"""

import itertools
import re
import subprocess

import pytest
import tenon
import torch
from checks import ROOT, load
from generator import special_values
from tenon import syntax

pytestmark = pytest.mark.targets("cpu")

NAMES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64 complex128"
DTYPES = [getattr(torch, name) for name in NAMES.split()]
BITS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
IDENTITIES = [False, True, 0, 1, 0.0, -0.0, 1.0, 1 + 2**-30, 1e-50, -1e-50, 256, 257]
FACTORS = [0, 1, 2, -1, 0.1, 1 + 2**-20, True]


def values_of(dtype):
    if dtype == torch.bool:
        return torch.tensor([False, True])
    if dtype.is_complex:
        parts = values_of(dtype.to_real())
        edges = torch.cartesian_prod(parts[:17], parts[:17])
        return torch.view_as_complex(torch.cat([edges, parts[17:].view(-1, 2)]))
    if dtype.itemsize <= 2:
        return torch.arange(256**dtype.itemsize).to(BITS[dtype.itemsize]).view(dtype)
    noise = torch.randint(256, (400 * dtype.itemsize,), dtype=torch.uint8).view(dtype)
    edges = special_values(dtype) + (
        [] if dtype.is_floating_point else [torch.iinfo(dtype).min, -1]
    )
    return torch.cat([torch.tensor(edges, dtype=dtype), noise, (torch.randn(200) * 9).to(dtype)])


def canonicalize(text):
    command = [ROOT / "build/bin/tensor-opt", "--canonicalize"]
    return subprocess.run(command, input=text, text=True, capture_output=True, check=True).stdout


def count_ops(text):
    return sorted(re.findall(r"tenon\.\w+|alpha", text))


def bits(x):
    """All NaNs are one."""
    x = torch.view_as_real(x) if x.is_complex() else x
    return x.masked_fill(x != x, torch.nan).view(BITS[x.itemsize]) if x.is_floating_point() else x


def outcome(function, arguments):
    try:
        return torch.from_dlpack(function(*arguments))
    except tenon.ExecutionError as error:
        return str(error).partition(" op ")[2]


def check_rewrites(programs, *arguments, flags="", promised=None):
    """`programs` build from a builder and the arguments. Returns how many were rewritten.

    `promised` tells from the arguments and a result where `flags` still promise its value.
    """
    functions = {}
    for number, program in enumerate(programs):
        b = tenon.Builder(f"f{number}")
        given = [
            b.tensor(x.shape, x.dtype) if torch.is_tensor(x) else b.number(type(x))
            for x in arguments
        ]
        try:
            text = b.finish(program(b, *given))._native.to_text(True)
        except tenon.CompileError:
            continue
        text = re.sub(r" loc\(#\w+\)|^#loc.*|^module \{|^\}.*", "", text, flags=re.MULTILINE)
        text = re.sub(r' loc\("[^)]*\)', "", text)
        functions[f"f{number}"] = re.sub(r"(tenon\.(add|sub|mul|div) [^:]*)", rf"\1{flags} ", text)
    before = "".join(functions.values())
    after = canonicalize(before)
    changed = dict(re.findall(r"@(f\d+)(.*?)return", after, re.DOTALL))
    old, new = (tenon.Compiled(load(text, target="interpreter")) for text in (before, after))
    rewritten = [
        name for name, text in functions.items() if count_ops(text) != count_ops(changed[name])
    ]
    for name in rewritten:
        want, got = outcome(old[name], arguments), outcome(new[name], arguments)
        if isinstance(want, str) or isinstance(got, str):
            assert got == want, functions[name]
            continue
        assert (got.dtype, got.shape) == (want.dtype, want.shape), functions[name]
        if promised:
            got, want = (each[promised(*arguments, want)] for each in (got, want))
            assert ((got == want) | (want != want) & (got != got)).all(), functions[name]
        else:
            assert bits(got).equal(bits(want)), functions[name]
    return len(rewritten)


def with_constant(name, side, value, dtype=None, shape=None):
    def program(b, x):
        constant = b.constant(value, dtype) if shape is None else b.full(shape, value, dtype)
        return getattr(b, name)(*[x, constant][::side])

    return program


def identities(dtype, values=IDENTITIES):
    sides = itertools.product(["add", "sub", "mul", "div"], [1, -1])
    for name, side in sides:
        yield from (with_constant(name, side, value) for value in values)
        for value in (0, -0.0, 1):
            yield with_constant(name, side, value, dtype, [1])
            yield with_constant(name, side, value, torch.float64)
            yield with_constant(name, side, value, torch.float32, [1, 1])


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_identities(dtype):
    assert check_rewrites(identities(dtype), values_of(dtype)) > 0


@pytest.mark.parametrize("dtype", DTYPES[6:], ids=str)
@pytest.mark.parametrize("flags", ["nsz", "nnan,nsz", "nnan,ninf,nsz"])
def test_identities_of_fast_math(dtype, flags):
    def promised(x, result):
        keep = torch.ones_like(result, dtype=torch.bool)
        keep &= ~(x.isnan() | result.isnan()) if "nnan" in flags else True
        return keep & (~(x.isinf() | result.isinf()) if "ninf" in flags else True)

    programs = [
        with_constant(*each)
        for each in itertools.product(["add", "sub", "mul", "div"], [1, -1], [0, 1])
    ]
    count = check_rewrites(
        programs, values_of(dtype), flags=f"fastmath<{flags}>", promised=promised
    )
    assert count > 0 or (dtype.is_complex and "ninf" not in flags)


@pytest.mark.parametrize("dtype", [torch.int8, *DTYPES[6:10]], ids=str)
def test_adding_zero_where_its_sign_cannot_matter(dtype):
    before = ["abs", "sign", "exp", "exp2", "cosh", "sigmoid", "neg", "sqrt"]
    after = [
        "abs",
        "sign",
        "exp",
        "exp2",
        "cos",
        "cosh",
        "sigmoid",
        "isnan",
        "isinf",
        "logical_not",
    ]
    programs = [lambda b, x, name=name: getattr(b, name)(x) + 0.0 for name in before]
    programs += [
        lambda b, x, name=name: getattr(b, name)(x + 0.0) for name in [*after, "reciprocal"]
    ]
    programs += [
        lambda b, x, name=name: getattr(b, name)(x + 0.0, -x) for name in ("lt", "eq", "logical_or")
    ]
    programs += [
        lambda b, x: x + 0.0 + 0.0,
        lambda b, x: (x + 0.0).cast("int32"),
        lambda b, x: x.cast("float16") + 0.0,
        lambda b, x: x.exp().neg().cast("float16") + 0.0,
    ]
    assert check_rewrites(programs, values_of(dtype)) >= 18


def shuffled(x):
    return x[torch.randperm(len(x))]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_fused_adds(dtype):
    x = values_of(dtype)
    other = values_of(torch.uint8)[torch.randint(256, x.shape)]

    def programs(factor):
        for name in ("add", "sub"):
            yield lambda b, x, y, z, n, name=name: getattr(b, name)(
                x, y, n if factor is None else factor
            )
        yield lambda b, x, y, z, n: b.add(x, z, n if factor is None else factor)
        for name in ("addcmul", "addcdiv"):
            yield lambda b, x, y, z, n, name=name: getattr(b, name)(
                x, y, z, n if factor is None else factor
            )

    every = itertools.chain.from_iterable(map(programs, [*FACTORS, None]))
    assert check_rewrites(every, x, shuffled(x), other, 3) > 0


@pytest.mark.parametrize("dtype", DTYPES[1:], ids=str)
@pytest.mark.parametrize("late", [0, 3])
def test_products_that_add(dtype, late):
    x = values_of(dtype).view(-1, 1)
    lhs, rhs = torch.cat([shuffled(x), shuffled(x)], 1), (torch.randn(2, 1) * 3).to(dtype)

    def programs(beta, alpha):
        def addmm(b, x, lhs, rhs, n):
            return b.addmm(x, lhs, rhs, n if beta is None else beta, alpha)

        def baddbmm(b, x, lhs, rhs, n):
            return b.baddbmm(x, lhs[None], rhs[None], n if beta is None else beta, alpha)

        return addmm, baddbmm

    pairs = [(None, 1)] if late else [(None, 2), (0, 1), (1, 1), (0.1, 0.3), (2, 0), (1e-50, 1)]
    every = [program for pair in pairs for program in programs(*pair)]
    assert check_rewrites(every, x, lhs, rhs, late) > 0


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_casts_of_casts(dtype):
    pairs = itertools.product(DTYPES, repeat=2)
    programs = [lambda b, x, pair=pair: x.cast(pair[0]).cast(pair[1]) for pair in pairs]
    assert check_rewrites(programs, values_of(dtype)) > 0


@pytest.mark.parametrize("dtype", DTYPES[:10], ids=str)
def test_constants_fold(dtype):
    """A constant folds up to 256 elements at a time."""
    values = values_of(dtype)

    def constant(b, x):
        if dtype == torch.bool:
            return b.constant(x.numpy())
        type = f"tensor<{len(x)}x{syntax.ELEMENT_TYPES[str(dtype).removeprefix('torch.')]}>"
        literal = f'dense<"0x{x.view(torch.uint8).numpy().tobytes().hex()}"> : {type}'
        return b._emit("tenon.constant", [], [type], {"value": literal})

    def folding(apply):
        pairs = zip(values.split(256), shuffled(values).split(256), strict=True)
        return lambda b: b.concat([apply(constant(b, x), constant(b, y)) for x, y in pairs])

    rules = [lambda x, y: x + y, lambda x, y: x - y, lambda x, y: x * y, lambda x, y: x / y]
    rules += [lambda x, y: -x, lambda x, y: x * 1e5, lambda x, y: 1e5 * x, lambda x, y: x + 0.1]
    rules += [
        lambda x, y, to=to: x.cast(to) for to in ("bool", "int8", "float16", "bfloat16", "float32")
    ]
    assert check_rewrites(map(folding, rules)) >= 7


@pytest.mark.parametrize("dtype", [torch.uint8, torch.bfloat16, torch.complex64], ids=str)
def test_moves_and_fills(dtype):
    x = values_of(dtype)[:240].view(4, 6, 10)
    programs = [
        lambda b, x: x.permute([1, 2, 0]).permute([1, 0, 2]),
        lambda b, x: x.permute([0, 1, 2]),
        lambda b, x: x.reshape([24, 10]).reshape([2, 120]),
        lambda b, x: x.expand([4, 6, 10]),
        lambda b, x: x.slice(1, 0, 99),
        lambda b, x: b.where(b.full([], True), x, x.flip([0])),
        lambda b, x: b.where(b.full([6, 1], False), x, x.flip([0])),
        lambda b, x: b.full([2, 3], 7, dtype).permute([1, 0]).slice(0, 1).expand([5, 2, 2]),
        lambda b, x: b.full([2], 0.1 if dtype != torch.uint8 else -1, dtype).reshape([1, 2]),
        lambda b, x: x.to_device("cpu").to_device("cpu"),
    ]
    assert check_rewrites(programs, x) == len(programs)
