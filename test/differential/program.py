"""A program as lines of Python over a builder `b`, which eager and Tenon can both evaluate."""

import dataclasses
import re

import tenon
import torch
from eager import ABSOLUTE, EXACT, Eager, reals, require

NAME = re.compile(r"\b[av]\d+\b")
TOLERANCES = {torch.float16: 2e-3, torch.bfloat16: 2e-2, torch.float32: 2e-5, torch.float64: 1e-11}


def evaluate(expression, scope, target):
    """Returns eager's value, and how far a target may be from it."""
    b = Eager(is_loose=target.startswith("iree-"))
    value = eval(expression, {"b": b, "inf": torch.inf, "nan": torch.nan, **scope})
    require(suits(value, target))
    return value, b.tolerance


def suits(value, target):
    """IREE flushes denormals. Vulkan has no f64, and promises nothing of NaN, infinity and -0."""
    if not target.startswith("iree-"):
        return True
    dtype = value.dtype.to_real() if torch.is_tensor(value) else torch.float32
    parts = reals(value).abs()
    if dtype.is_floating_point and ((parts > 0) & (parts < torch.finfo(dtype).tiny)).any():
        return False
    return target == "iree-cpu" or (dtype != torch.float64 and bool((parts < 2**24).all()))


def assert_agrees(got, want, tolerance, target):
    assert (got.dtype, got.shape) == (want.dtype, want.shape), f"{got!r} against {want!r}"
    error = TOLERANCES[want.dtype.to_real()] if tolerance != EXACT else 0
    floor = error if tolerance == ABSOLUTE else error and torch.finfo(want.dtype).tiny
    torch.testing.assert_close(got, want, rtol=error, atol=floor, equal_nan=True)
    if want.is_floating_point() and tolerance == EXACT and target != "iree-vulkan":
        zeros = want == 0
        assert got[zeros].signbit().equal(want[zeros].signbit()), "zeros differ in sign"


def spell(value):
    if not torch.is_tensor(value):
        return repr(value)
    flat = f"torch.tensor({value.flatten().tolist()}, dtype={value.dtype})"
    return f"{flat}.reshape({list(value.shape)})"


@dataclasses.dataclass(frozen=True)
class Program:
    target: str
    #: Tensors and numbers by name, and for each tensor its dimensions of dynamic size.
    inputs: dict
    dynamic: dict
    #: Expressions by the name of their value, in order.
    steps: dict
    outputs: list
    options: dict

    def in_eager(self):
        values, tolerances = dict(self.inputs), dict.fromkeys(self.inputs, EXACT)
        for name, expression in self.steps.items():
            values[name], own = evaluate(expression, values, self.target)
            tolerances[name] = max([own, *map(tolerances.get, NAME.findall(expression))])
        return values, tolerances

    def lines(self):
        for name, value in self.inputs.items():
            if torch.is_tensor(value):
                dynamic = self.dynamic.get(name, ())
                shape = [None if dim in dynamic else size for dim, size in enumerate(value.shape)]
                yield f"{name} = b.tensor({shape}, {value.dtype})"
            else:
                yield f"{name} = b.number({type(value).__name__})"
        yield from (f"{name} = {expression}" for name, expression in self.steps.items())
        yield f"module = b.finish({', '.join(self.outputs)})"

    def check(self):
        """Holds the interpreter and the target against eager. Returns what differs, or None."""
        values, tolerances = self.in_eager()
        stage = "the builder"
        try:
            scope = {"b": tenon.Builder(), "torch": torch, "inf": torch.inf, "nan": torch.nan}
            exec("\n".join(self.lines()), scope)
            for stage in dict.fromkeys(["interpreter", self.target]):
                results = scope["module"].compile(stage, **self.options)(*self.inputs.values())
                results = results if isinstance(results, tuple) else [results]
                for name, got in zip(self.outputs, results, strict=True):
                    assert_agrees(torch.from_dlpack(got), values[name], tolerances[name], stage)
        except (AssertionError, tenon.CompileError, tenon.ExecutionError) as error:
            return f"{stage}: {error}"
        return None

    def as_test(self):
        values, _ = self.in_eager()
        arguments = ", ".join(map(spell, self.inputs.values()))
        wanted = ", ".join(spell(values[name]) for name in self.outputs)
        body = [
            "b = tenon.Builder()",
            *self.lines(),
            f"got = module.compile({self.target!r}, **{self.options})({arguments})",
            f"assert_same(got, [{wanted}], exact=True, strides=False)",
        ]
        return "\n    ".join(["def test_shrunk():", *body])
