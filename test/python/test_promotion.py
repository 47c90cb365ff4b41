"""Every pair of operand kinds gives eager's dtype and eager's values, or eager's refusal."""

import itertools
import os

import pytest
import torch
from checks import TARGET, assert_same, load
from tenon import CompileError, _native
from tenon.importer.types import ELEMENT_TYPES, tensor_type

# Long enough for a whole vector and a tail.
LENGTH = 19
# IREE takes two minutes to compile all pairs of one op.
EVERY = 5 if TARGET.startswith("iree-") and "TENON_TEST_LONG" not in os.environ else 1
MASK = torch.arange(LENGTH) % 3 == 0
OPS = {
    "add": torch.add,
    "sub": torch.sub,
    "mul": torch.mul,
    "div": torch.div,
    "eq": torch.eq,
    "where": lambda a, b: torch.where(MASK, a, b),
}


def sample(dtype, side):
    """Values that wrap in narrow integers and round in narrow floats."""
    steps = (torch.arange(LENGTH) * (5 + 2 * side) + 3) % 23 - 7
    if dtype == torch.bool:
        return steps % 3 != side
    if not (dtype.is_floating_point or dtype.is_complex):
        return (steps * 67).to(dtype)
    real = steps.double() * 1.00390625 / 3
    return (torch.complex(real, real.flip(0)) if dtype.is_complex else real).to(dtype)


def kinds(side):
    found = {"i1": True, "i64": 103, "f64": 0.7, "complex<f64>": 0.3 - 2j}
    for dtype in ELEMENT_TYPES.keys() - {torch.complex32}:
        values = sample(dtype, side)
        found[tensor_type([LENGTH], dtype)] = values
        found[tensor_type([], dtype)] = values[2].clone()
    return dict(sorted(found.items()))


def source(name, op, types, result):
    names = ", ".join(f"%a{n}" for n in range(len(types)))
    arguments = ", ".join(f"%a{n}: {type}" for n, type in enumerate(types))
    return f"""func.func @{name}({arguments}) -> {result} {{
      %r = tenon.{op} {names} : ({", ".join(types)}) -> {result}
      return %r : {result}
    }}"""


@pytest.mark.filterwarnings("ignore:.*Complex")
@pytest.mark.parametrize("op", OPS)
def test_sweep_of_operand_pairs(op):
    functions, cases = [], []
    for (lhs_type, lhs), (rhs_type, rhs) in itertools.product(kinds(0).items(), kinds(1).items()):
        numbers = [not isinstance(each, torch.Tensor) for each in (lhs, rhs)]
        if op != "where" and numbers[0] and (numbers[1] or op == "eq"):
            continue
        types, args = [lhs_type, rhs_type], [lhs, rhs]
        if op == "where":
            types, args = [tensor_type([LENGTH], torch.bool), *types], [MASK, *args]
        try:
            want = OPS[op](lhs, rhs)
        except RuntimeError as error:
            if "not implemented for" not in str(error):
                with pytest.raises(CompileError, match="bool operand"):
                    _native.Module(source("f", op, types, "tensor<f32>"))
            continue
        if want.dtype in ELEMENT_TYPES:
            functions.append(
                source(f"f{len(cases)}", op, types, tensor_type(want.shape, want.dtype))
            )
            cases.append((args, want))

    assert len(cases) > 550
    executable = load("\n".join(functions[::EVERY]))
    for number, (args, want) in list(enumerate(cases))[::EVERY]:
        (got,) = executable[f"f{number}"](args)
        try:
            assert got.dtype == want.dtype
            if want.dtype == torch.complex32:
                got, want = torch.view_as_real(got), torch.view_as_real(want)
                assert_same(got, want)
            else:
                assert_same(got, want, exact=not want.is_complex())
        except AssertionError as error:
            error.add_note(functions[number])
            raise
