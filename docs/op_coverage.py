"""The page that says which ATen ops compile, made by compiling and running each."""

import contextlib
import copy
import itertools
import logging
import textwrap
import warnings
from collections import defaultdict

import torch
from tenon.stored_dtypes import is_stored
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

INTRODUCTION = """\
# Op coverage

These are the ATen ops that eager calls for the samples of PyTorch's operator database, forward and
backward. Up to three calls of each were compiled with `fallback` off, run on the CPU, and compared
with eager. An op that PyTorch defines by others, such as `linear`, compiles if its parts do. Some
cases of the ops that compile still [run in eager](../pytorch.md#fallback).

Each op is called here by itself, and all its results are used. A model can compile whole though it
has an op of the last list in eager, if that op is traced in another way: so do
`scaled_dot_product_attention`, and the gradients of `interpolate`.
"""
COMPILES, PARTLY, EAGER = "Compiles", "Compiles for some operands", "Runs in eager"
CALLS_PER_OP, SAMPLES_PER_OPERATOR = 3, 3

Call = tuple[torch._ops.OpOverload, tuple, dict]


class _Recorder(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.calls: dict[str, list[Call]] = defaultdict(list)

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = [x for x in pytree.tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        # An op on no elements may compile to nothing.
        is_plain = all(
            x.layout == torch.strided and x.numel() and not x._is_zerotensor() for x in tensors
        )
        wanted = op.namespace == "aten" and is_plain and len(self.calls[op._opname]) < CALLS_PER_OP
        operands = wanted and _copied((args, kwargs))
        results = op(*args, **kwargs)
        if operands:
            self.calls[op._opname].append((op, *operands))
        return results


def _copied(operands):
    return pytree.tree_map_only(torch.Tensor, lambda x: copy.deepcopy(x.detach()), operands)


def record_calls() -> dict[str, list[Call]]:
    recorder = _Recorder()
    for operator in op_db:
        dtypes = operator.supported_dtypes("cpu")
        dtype = torch.float32 if torch.float32 in dtypes else min(dtypes, key=str, default=None)
        differentiates = operator.supports_autograd and dtype == torch.float32
        torch.manual_seed(0)
        samples = (
            operator.sample_inputs("cpu", dtype, requires_grad=differentiates) if dtype else ()
        )
        for sample in itertools.islice(samples, SAMPLES_PER_OPERATOR):
            with contextlib.suppress(RuntimeError, AssertionError), torch.enable_grad(), recorder:
                results = pytree.tree_leaves(
                    operator.op(sample.input, *sample.args, **sample.kwargs)
                )
                for result in results:
                    if getattr(result, "requires_grad", False):
                        result.backward(torch.ones_like(result), retain_graph=True)
    return {name: calls for name, calls in sorted(recorder.calls.items()) if calls}


def _compiles(op: torch._ops.OpOverload, args: tuple, kwargs: dict) -> bool:
    def run(function):
        own_args, own_kwargs = _copied((args, kwargs))
        torch.manual_seed(0)
        return function(*own_args, **own_kwargs)

    def compile_and_run(**settings):
        torch._dynamo.reset()
        return run(torch.compile(lambda *a, **k: op(*a, **k), fullgraph=True, **settings))

    try:
        got = compile_and_run(backend="tenon", options={"fallback": False})
    except torch._dynamo.exc.TorchDynamoException:
        return False
    except Exception:
        # Dynamo itself fails on a few ops, such as `resize_`. Any other error is Tenon's.
        try:
            compile_and_run(backend="eager")
        except Exception:
            return False
        raise
    if "empty" not in op._opname:
        for ours, theirs in zip(*map(pytree.tree_leaves, (got, run(op))), strict=True):
            if ours is not None and theirs is not None:
                # PyTorch compares 8-bit floats only by their bits.
                error = 0 if is_stored(theirs) else 1e-3
                torch.testing.assert_close(
                    ours, theirs, rtol=error, atol=error, equal_nan=True, msg=f"{op}: {{}}".format
                )
    return True


def find_statuses(every: int = 1) -> dict[str, str]:
    statuses = {}
    logging.disable(logging.CRITICAL)
    with warnings.catch_warnings(action="ignore"):
        for name, calls in list(record_calls().items())[::every]:
            outcomes = [_compiles(*call) for call in calls]
            statuses[name] = COMPILES if all(outcomes) else PARTLY if any(outcomes) else EAGER
    logging.disable(logging.NOTSET)
    return statuses


def page() -> str:
    statuses, sections = find_statuses(), [INTRODUCTION]
    for title in COMPILES, PARTLY, EAGER:
        names = [f"`{name}`" for name, status in statuses.items() if status == title]
        sections.append(f"## {title}\n\n{len(names)} ops:\n{textwrap.fill(' '.join(names), 100)}\n")
    return "\n".join(sections)
