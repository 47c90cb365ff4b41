"""Wherever eager raises, the compiled function must.

The cases are OpInfo's `error_inputs`, and its samples with one element of one tensor made bad.
"""

import copy
import itertools
import math
import sys

import operators
import torch
from operators import Verdict, tensors_in

BAD_INTEGERS = (-1, -2, -1000, 0, 1000)
BAD_FLOATS = (-1.5, 1.5, math.nan, math.inf)


def spoil(arguments):
    """Copies of `arguments`, each with one element replaced."""
    for number, x in enumerate(tensors_in(arguments)):
        is_mask = x.dtype == torch.bool
        values = [True] if is_mask else BAD_FLOATS if x.is_floating_point() else BAD_INTEGERS
        for value, place in itertools.product(values * bool(x.numel()), (0, -1)):
            spoiled = copy.deepcopy(arguments)
            own = tensors_in(spoiled)[number]
            own[(place,) * own.dim()] = torch.tensor(value).to(own.dtype)
            yield f"{value} at {place} of tensor {number}", spoiled


def count_filled_tensors(arguments):
    return sum(x.numel() > 1 for x in tensors_in(arguments))


def raised_by(function, arguments):
    args, kwargs = arguments
    try:
        function(*args, **kwargs)
    except Exception as error:
        return error
    return None


def check_cases(name, function, cases, compiled):
    """Eager has raised on each."""
    for case, arguments in cases:
        if not compiled.watch(lambda run, given=arguments: raised_by(run, given)):
            wanted = raised_by(function, arguments)
            return operators.report(name, case, f"it returned a value, where eager says: {wanted}")
    return compiled.verdict


def check(name, op, target, samples):
    verdicts, function = [], operators.function_of(op)
    for listed in op.error_inputs("cpu") if op.error_inputs_func else ():
        # An op that updates an argument in spite of its error leaves that as bad as it was.
        arguments = operators.arguments_of(listed.sample_input)
        if raised_by(function, arguments):
            cases = [(repr(listed.error_regex), arguments)]
            verdicts.append(
                check_cases(name, function, cases, operators.Compiled(function, target))
            )
    for dtype in (torch.float32, torch.int64):
        for sample in operators.pick_samples(op, samples, count_filled_tensors, dtype):
            compiled = operators.Compiled(function, target)
            fails = compiled.watch(lambda run, given=sample: raised_by(run, copy.deepcopy(given)))
            # What runs in eager has eager's checks, and LAPACK crashes on some of these values.
            if fails or compiled.verdict != Verdict.RIGHT:
                continue
            if cases := [each for each in spoil(sample) if raised_by(function, each[1])]:
                verdicts.append(check_cases(name, function, cases, compiled))
    return min(verdicts, default=Verdict.SKIPPED)


if __name__ == "__main__":
    sys.exit(operators.main(check, __doc__))
