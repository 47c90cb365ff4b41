"""Holds results against eager's on huge, tiny, offset and special values.

A formula can overflow or cancel where eager's kernel does not. So wherever eager's f32 result
agrees with its f64 one, Tenon's must too.
"""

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


SPECIAL = ("nan", "inf", "-inf")
CHANGES = {
    "huge": lambda x: x * 1e25,
    "large": lambda x: x * 30,
    "small": lambda x: x * 1e-6,
    "tiny": lambda x: x * 1e-25,
    "offset": lambda x: x + 1e6,
    **{name: with_element(float(name)) for name in SPECIAL},
}
#: Where Tenon's answer is not eager's, by a pattern for the operator and the change.
#: docs/promotion.md lists them.
DIFFERENCES = [
    # Eager casts a degree or a coordinate to an integer that cannot hold it.
    "(polynomial|grid_sample).* (huge|nan|-?inf)",
    # No digit of the phase is left.
    "bessel_[jy]. huge",
    # Eager's running mean, series or recurrence makes NaN of an infinity.
    "(_mean|native_(group|layer)_norm|polygamma).* -?inf|zeta huge",
    "chebyshev.* (large|offset)",
    # Eager's comparison drops NaN.
    "(multi|multilabel)_margin_loss nan|embedding_bag nan",
    # Tenon's is 1 less a number near 1, in f64.
    "igammac tiny",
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
        atol = max(4 * float(noise), 1e-6 * scale)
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
            if any(re.search(pattern, f"{name} {case}") for pattern in DIFFERENCES):
                continue
            arguments = change_floats(sample, change)
            if case in SPECIAL:
                # NaN in a weight meets padding, which eager's kernels treat in different ways.
                arguments = (arguments[0][0], *sample[0][1:]), sample[1]
            scale = {"tiny": 1e-25, "small": 1e-6}.get(case, 1) if tensors_in(sample) else 1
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
                # What runs in eager has eager's kernel, and LAPACK crashes on some of these values.
                if compiled.verdict != Verdict.RIGHT:
                    break
            except Exception as error:
                verdicts.append(operators.report(name, case, error))
    return min(verdicts, default=Verdict.SKIPPED)


if __name__ == "__main__":
    sys.exit(operators.main(check, __doc__))
