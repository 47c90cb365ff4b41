"""Holds results against eager's on huge, tiny, offset and special values.

A formula can overflow or cancel where eager's kernel does not. So wherever eager's f32 result
agrees with its f64 one, Tenon's must too.
"""

import math
import re
import sys

import operators
import torch
from operators import Verdict, tensors_in
from torch.utils import _pytree as pytree


def with_element(value):
    def change(x):
        x = x.clone(memory_format=torch.contiguous_format)
        x.view(-1)[x.numel() // 2 :][:1] = value
        return x

    return change


CHANGES = {
    "huge": lambda x: x * 1e25,
    "large": lambda x: x * 30,
    "small": lambda x: x * 1e-6,
    "tiny": lambda x: x * 1e-25,
    "offset": lambda x: x + 1e6,
    "nan": with_element(math.nan),
    "inf": with_element(math.inf),
    "-inf": with_element(-math.inf),
}
#: Values for which eager's answer is an accident, by a pattern for the operator and the change.
ACCIDENTS = [
    # It casts a degree or a coordinate to an integer that cannot hold it.
    "(polynomial|grid_sample).* (huge|nan|-?inf)",
    # No digit of the phase is left.
    "bessel_[jy]. huge",
]


def change_floats(arguments, change):
    return pytree.tree_map_only(
        torch.Tensor, lambda x: change(x) if x.dtype == torch.float32 else x.clone(), arguments
    )


def run(function, arguments, change=torch.clone):
    args, kwargs = change_floats(arguments, change)
    return tensors_in(function(*args, **kwargs))


def compare(got, want, exact, scale):
    """`scale` is that of the operands, a rounding error of which a difference may keep."""
    for number, (ours, theirs, truth) in enumerate(zip(got, want, exact, strict=True)):
        if not theirs.is_floating_point() or theirs.shape != truth.shape:
            continue
        is_sure = theirs.double().isclose(truth.double(), rtol=1e-5, atol=0, equal_nan=True)
        is_sure &= ~(theirs.isfinite() & (theirs.abs() > 1e37))
        # Where eager is exact by luck, the result may err as far as eager does elsewhere.
        noise = (theirs - truth).nan_to_num(0, 0, 0).abs().max() if theirs.numel() else 0
        atol = max(4 * float(noise), 1e-6 * min(scale, 1))
        is_wrong = is_sure & ~ours.isclose(theirs, rtol=1e-3, atol=atol, equal_nan=True)
        assert not is_wrong.any(), (
            f"result {number} has {ours[is_wrong][0]} for {theirs[is_wrong][0]}"
        )


def check(name, op, target, samples):
    def score(arguments):
        return min(sum(x.numel() for x in tensors_in(arguments)), 20)

    verdicts, function = [], operators.function_of(op)
    for sample in operators.pick_samples(op, samples, score):
        compiled = operators.Compiled(function, target)
        for case, change in CHANGES.items():
            if any(re.search(pattern, f"{name} {case}") for pattern in ACCIDENTS):
                continue
            arguments = change_floats(sample, change)
            scale = 1e-25 if case == "tiny" else 1e-6 if case == "small" else 1
            try:
                want, exact = (
                    run(function, arguments),
                    run(function, arguments, torch.Tensor.double),
                )
            except (RuntimeError, ValueError, IndexError):
                continue
            try:
                compare(
                    compiled.watch(lambda f, given=arguments: run(f, given)), want, exact, scale
                )
                verdicts.append(compiled.verdict)
            except Exception as error:
                verdicts.append(operators.report(name, case, error))
    return min(verdicts, default=Verdict.SKIPPED)


if __name__ == "__main__":
    sys.exit(operators.main(check, __doc__))
