"""A small program for each kind of fault that the generated ones have shown."""

import pytest
import tenon
import torch
from checks import TARGET, assert_same
from program import NAME, Program


def ramp(*shape, dtype=torch.float32):
    return (torch.arange(torch.Size(shape).numel()).reshape(shape) % 7).to(dtype)


def case(*steps, dynamic=(), **inputs):
    """Step N gives `vN`. The results are the steps that no other uses."""
    named = {f"v{number}": text for number, text in enumerate(steps)}
    used = NAME.findall(" ".join(steps))
    outputs = [name for name in named if name not in used]
    return inputs, {name: range(inputs[name].dim()) for name in dynamic}, named, outputs


#: Vulkan promises nothing of these values, or refuses them.
NOT_ON_VULKAN = {
    "slice of nothing from a dynamic source": case(
        "b.slice_scatter(a0, a1, 1, 0, None, 2)", a0=ramp(0, 4), a1=ramp(0, 2), dynamic=["a1"]
    ),
    "the integer alpha 0 has no sign": case(
        "b.sub(-0.0, a0, a1)", "b.sub(-0.0, a0, 0)", "b.sub(-0.0, a0, 0.0)", a0=ramp(3) - 1, a1=0
    ),
}
EVERYWHERE = {
    "bf16 number for a kernel": case("b.clamp(a0, a1, None)", a0=ramp(3).bfloat16(), a1=1),
    "float number as an integer": case(
        *(f"b.full_like(a0, a{n})" for n in range(1, 5)),
        "b.pad(b.cast(a0, 'int32'), [1], [0], a1)",
        a0=ramp(2).long(),
        a1=-2.75,
        a2=0.5,
        a3=1.0,
        a4=-(2.0**23) - 0.5,
    ),
    "item of a float": case("b.mul(a0, b.item(a1))", a0=ramp(3), a1=torch.tensor(2 + 1j)),
    "scan of f32": case("b.cumsum(a0, 1)", a0=ramp(3, 5)),
    "scan that only gives its sizes": case(
        "b.imag(b.cumsum(a0, 1))", a0=ramp(3, 5).long(), dynamic=["a0"]
    ),
    "nothing divided by zero": case("b.fmod(a0, 0)", a0=ramp(2, 0).byte()),
    "concat of complex and real": case(
        "b.concat([a0, a1, a0], 1)",
        a0=ramp(3, 7, 4).char(),
        a1=ramp(3, 2, 4).cfloat(),
        dynamic=["a0"],
    ),
    "product that is broadcast": case(
        "b.expand(b.matmul(a0, a1), [16, 1, 7, 7])",
        a0=ramp(1, 7, 2).byte(),
        a1=ramp(1, 2, 7).byte(),
    ),
    "product of bf16": case("b.matmul(a0, a0)", a0=ramp(8, 8).bfloat16()),
    "dynamic reduction of f16": case("b.softmax(a0, 0)", a0=ramp(3, 5).half(), dynamic=["a0"]),
    "window with one position": case("b.max_pool(a0, [3, 3], 2, 1)[1]", a0=ramp(2, 7, 2)),
    "window that skips what another reads": case(
        "b.abs(a0)", "b.max_pool(v0, [1, 1], 2, 0)[0]", "b.neg(v0)", a0=ramp(2, 7, 7) + 1
    ),
    "broadcast of a strided slice": case(
        "b.slice(b.add(b.cast(a0, 'float32'), 0.5), 1, -1, 2, 2)",
        "b.permute(b.expand(v0, [4, 2, 7]), [0, 2, 1])",
        a0=ramp(2, 2).bool(),
    ),
    "write to what is still to be read": case(
        "b.logical_not(a0)",
        "b.clamp(b.cast(b.permute(v0, [1, 0]), 'int32'), None, a1)",
        "b.slice_scatter(v0, a2, 1, -3, 99, 2)",
        a0=ramp(4, 33) + 1,
        a1=3,
        a2=torch.ones(4, 2, dtype=torch.bool),
    ),
    "value that outlives the branch that yields it": case(
        "b.lt(a0, a1)",
        "b.add(v0, b.full_like(v0, 0))",
        "b.mul(b.cast(b.mul(a2, b.full_like(a2, False)), 'float32'), 2)",
        "b.cond(b.any(a3), lambda: b.imag(v0), lambda: v0)",
        a0=torch.tensor(False),
        a1=torch.tensor(True),
        a2=torch.tensor(0).char(),
        a3=torch.tensor(8),
    ),
}


@pytest.mark.parametrize("name", NOT_ON_VULKAN | EVERYWHERE)
def test_agrees_with_eager(name):
    assert Program(TARGET, *(NOT_ON_VULKAN | EVERYWHERE)[name], {}).check() is None


@pytest.mark.parametrize("exponent", [0.5, -0.5, 1.5])
def test_exponent_that_only_the_call_knows(exponent):
    b, x = tenon.Builder(), torch.tensor([-torch.inf, -0.0, 4.0])
    power = b.finish(b.tensor([3]) ** b.number()).compile(TARGET)
    torch.testing.assert_close(power(x, exponent), x**exponent, equal_nan=True)


@pytest.mark.parametrize("rows", [7, 15])
def test_product_of_less_than_a_tile_that_is_scaled_by_sums(rows):
    def scaled(x, y):
        return (x @ y) * x.sum([2], True)

    b, x, y = tenon.Builder(), ramp(2, rows, 2), ramp(2, 2, 2)
    compiled = b.finish(scaled(b.tensor(x.shape), b.tensor(y.shape))).compile(TARGET)
    assert_same(compiled(x, y), scaled(x, y), exact=True)


@pytest.mark.targets("cpu")
@pytest.mark.parametrize("cpu", ["host", "x86-64"])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_conversion_that_has_no_instruction(cpu, dtype):
    b, x = tenon.Builder(), torch.tensor(1.5, dtype=dtype)
    value, number = b.tensor([], dtype), b.number()
    compiled = b.finish(b.copysign(value, number), value + number).compile("cpu", cpu=cpu)
    assert_same(compiled(x, -0.5), [-x, x - 0.5], exact=True)


@pytest.mark.targets("iree-cpu")
@pytest.mark.parametrize("name", EVERYWHERE)
def test_agrees_with_eager_on_vulkan(name):
    assert Program("iree-vulkan", *EVERYWHERE[name], {}).check() is None
