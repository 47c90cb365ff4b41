"""Holds results and gradients against eager's, strides included, on inputs of other layouts."""

import itertools
import sys

import operators
import torch
from operators import Verdict, tensors_in
from torch.utils import _pytree as pytree


def nested(x, order):
    """A dense copy of `x` whose dimensions nest in `order`."""
    return torch.empty_permuted(x.shape, order, dtype=x.dtype).copy_(x.detach())


def row_major(x):
    return nested(x, list(range(x.dim())))


def channels_last(x):
    return nested(x, [0, *range(2, x.dim()), 1]) if x.dim() > 2 else transposed(x)


def transposed(x):
    return nested(x, list(reversed(range(x.dim()))))


#: The layout of the first tensor, and that of the others.
LAYOUTS = [
    (row_major, row_major),
    (channels_last, channels_last),
    (transposed, transposed),
    (channels_last, row_major),
    (row_major, channels_last),
]


def lay_out(arguments, first, others):
    layouts = itertools.chain([first], itertools.repeat(others))
    return pytree.tree_map_only(torch.Tensor, lambda x: next(layouts)(x), arguments)


def strides(x):
    return [stride for size, stride in zip(x.shape, x.stride(), strict=True) if size > 1]


def observe(function, arguments, differentiates):
    """The results, and the gradients for cotangents that are laid out as the results are."""
    inputs = [x for x in tensors_in(arguments) if x.is_floating_point()] * differentiates
    for x in inputs:
        x.requires_grad_()
    with torch.set_grad_enabled(differentiates):
        results = tensors_in(function(*arguments[0], **arguments[1]))
        # PyTorch itself differentiates a view of an argument, outside the backend.
        outputs = [x for x in results if x.requires_grad and x.grad_fn and not is_view(x, inputs)]
    torch.manual_seed(0)
    cotangents = [torch.empty_like(x).copy_(torch.randn(x.shape)) for x in outputs]
    gradients = outputs and torch.autograd.grad(outputs, inputs, cotangents, allow_unused=True)
    return {"result": results, "gradient": gradients}


def is_view(x, bases):
    return any(torch._C._is_alias_of(x, base) for base in bases)


def compare(got, want):
    for kind in want:
        for number, (ours, theirs) in enumerate(zip(got[kind], want[kind], strict=True)):
            if ours is None or theirs is None:
                continue
            note = f"{kind} {number}"
            # The 8-bit floats can only be compared exactly.
            tolerance = operators.TOLERANCE if theirs.itemsize > 1 else {}
            torch.testing.assert_close(
                ours, theirs, equal_nan=True, msg=f"{note}: {{}}".format, **tolerance
            )
            assert not theirs.numel() or strides(ours) == strides(theirs), (
                f"{note} of {[*ours.shape]} has strides {ours.stride()}, not {theirs.stride()}"
            )


def check_case(function, arguments, layouts, differentiates, target):
    def run(function):
        return observe(function, lay_out(arguments, *layouts), differentiates)

    try:
        want = run(function)
    except (RuntimeError, ValueError, TypeError):
        return Verdict.SKIPPED
    compiled = operators.Compiled(function, target)
    try:
        got = compiled.watch(run)
    except torch._dynamo.exc.TorchRuntimeError:
        # Dynamo refuses a few calls that eager takes, such as an `addbmm_` that resizes.
        if compiled.reached_backend:
            raise
        return Verdict.SKIPPED
    compare(got, want)
    return compiled.verdict


def check(name, op, target, samples):
    def score(arguments):
        return min(
            max((len(strides(x)) * bool(x.numel()) for x in tensors_in(arguments)), default=0), 4
        )

    def in_place(x, *args, **kwargs):
        return op.inplace_variant(
            pytree.tree_map_only(torch.Tensor, torch.clone, x), *args, **kwargs
        )

    verdicts = []
    samples = operators.pick_samples(op, samples, score)
    if op.name in ("prod", "masked.prod"):
        # Where a factor is 0, eager lays the gradient out in another way.
        samples = [each for each in samples if tensors_in(each)[0].all()]
    functions = [operators.function_of(op), *[in_place] * bool(op.inplace_variant)]
    for arguments in samples:
        by_strides = {
            str([x.stride() for x in tensors_in(lay_out(arguments, *each))]): each
            for each in LAYOUTS
        }
        for function, layouts, differentiates in itertools.product(
            functions, by_strides.values(), {False, op.supports_autograd}
        ):
            try:
                verdicts.append(check_case(function, arguments, layouts, differentiates, target))
            except Exception as error:
                shapes = [[*x.shape] for x in tensors_in(arguments)]
                case = f"{'/'.join(each.__name__ for each in layouts)} {shapes}"
                return operators.report(name + "_" * (function is in_place), case, error)
    return min(verdicts, default=Verdict.SKIPPED)


if __name__ == "__main__":
    sys.exit(operators.main(check, __doc__))
