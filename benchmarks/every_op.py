"""Every operator of PyTorch's database (OpInfo) that compiles, beside eager.

The database's samples are tiny, so each operator's largest is grown until it has about two million
elements. Floats are drawn anew from the sample's range, and other tensors are repeated.
"""

import argparse
import contextlib
import math
import re
import statistics
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from timing import header, row, seconds
from torch.utils._pytree import tree_leaves, tree_map_only

ELEMENTS = 1 << 21
#: A shorter call measures `torch.compile` itself, and a longer one has grown too much.
SHORTEST, LONGEST = 2e-4, 0.5
#: Their cost grows much faster than their arguments, or those must fit each other in value.
EXPLOSIVE = re.compile(
    "kron|cartesian|combinations|meshgrid|outer|diagflat|vander|dist$|block_diag|tensordot|linalg"
    "|^lu|einsum|multi_head|svd|lowrank|pinverse|ormqr|geqrf|nuc|^cov|corrcoef|ctc|jiterator|sparse"
)


def _tensors(tree: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def _grow(x: torch.Tensor, factor: int, dims: range) -> torch.Tensor:
    grown = x.repeat(
        [factor if dim in dims and size > 1 else 1 for dim, size in enumerate(x.shape)]
    )
    if x.is_floating_point() and x.numel() > 1 and x.isfinite().all():
        grown.uniform_(x.min().item(), x.max().item())
    return grown


def _grown_arguments(op: Any) -> Iterator[tuple[Any, Any]]:
    """The largest samples, grown along all dimensions, the first two, or the first."""
    dtypes = op.supported_dtypes("cpu")
    dtype = next((each for each in (torch.float32, torch.int64) if each in dtypes), None)
    samples = op.sample_inputs("cpu", dtype) if dtype else []
    cases = [((each.input, *each.args), each.kwargs) for each in samples]
    cases = [each for each in cases if all(x.layout == torch.strided for x in _tensors(each))]
    cases.sort(key=lambda case: -sum(x.numel() for x in _tensors(case)))
    for case in filter(_tensors, cases[:3]):
        # Growing a convolution's filter with its image would measure nothing that people run.
        convolves = "conv" in op.name
        for dims in map(range, (2, 1) if convolves else (8, 2, 1)):
            elements = ELEMENTS // 16 if convolves else ELEMENTS
            factors = [
                math.ceil((elements / x.numel()) ** (1 / count))
                for x in _tensors(case)
                if x.numel() and (count := sum(size > 1 for size in x.shape[: len(dims)]))
            ]
            if factors:
                grow = partial(_grow, factor=min(factors), dims=dims)
                yield tree_map_only(torch.Tensor, grow, case)


def _time(op: Any) -> tuple[float, float] | None:
    """Eager's and Tenon's seconds, if the operator has a sample that grows and compiles."""
    for args, kwargs in _grown_arguments(op):
        eager = partial(op.op, *args, **kwargs)
        try:
            if not SHORTEST < seconds(eager, SHORTEST) < LONGEST:
                continue
        except (RuntimeError, ValueError, IndexError, AssertionError, TypeError):
            continue
        torch._dynamo.reset()
        compiled = torch.compile(
            lambda *args, **kwargs: op.op(*args, **kwargs),
            backend="tenon",
            fullgraph=True,
            dynamic=False,
            options={"fallback": False},
        )
        with contextlib.suppress(torch._dynamo.exc.TorchDynamoException):
            calls = eager, partial(compiled, *args, **kwargs)
            rounds = [[seconds(call, 0.005) for call in calls] for _ in range(3)]
            theirs, ours = map(statistics.median, zip(*rounds, strict=True))
            return (theirs, ours) if theirs > SHORTEST else None
        break
    return None


def every_operator(settings: argparse.Namespace) -> None:
    """Lists the operators that reach less than 0.9 of eager's speed."""
    from torch.testing._internal.common_methods_invocations import op_db

    header("operator, ms a call", "eager", "Tenon", "speedup")
    speedups = []
    for op in op_db:
        name = op.full_name
        if re.search(settings.k, name) and not EXPLOSIVE.search(name) and (times := _time(op)):
            speedups.append(times[0] / times[1])
            if speedups[-1] < 0.9 or settings.k:
                row(name, *(1000 * each for each in times), speedups[-1])
    if speedups:
        mean = statistics.geometric_mean(speedups)
        print(
            f"\n{len(speedups)} operators, geometric mean {mean:.2f}:"
            f" {sum(each >= 0.9 for each in speedups)} at 0.9 or more,"
            f" {sum(each < 0.5 for each in speedups)} under 0.5"
        )
