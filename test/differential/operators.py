"""What the sweeps over PyTorch's operator database (OpInfo) share."""

import argparse
import enum
import importlib
import logging
import multiprocessing
import os
import random
import re
import signal
import warnings
from collections import Counter

import tenon
import torch
from torch.utils import _pytree as pytree

TOLERANCE = {"rtol": 1e-4, "atol": 1e-4}
SECONDS_PER_OPERATOR = 600
ATTENTION = "nn.functional.scaled_dot_product_attention"


class Verdict(enum.IntEnum):
    """An operator's is the least of its cases'. They serve as exit statuses."""

    WRONG = 10
    #: Right, but some of it ran in eager.
    EAGER = 11
    RIGHT = 12
    #: There is nothing to compare, or Dynamo does not get as far as calling a backend.
    SKIPPED = 13


def database():
    """By name, the operators that have one right answer."""
    from torch.testing._internal.common_methods_invocations import op_db

    def is_comparable(op):
        seeded = "wrapper_set_seed" in getattr(getattr(op.op, "__code__", None), "co_names", ())
        # Called directly, the flash op reads rows that are not dense as if they were.
        is_undefined = re.search("empty|sparse|jiterator|flash_attention_for_cpu", op.name)
        return op.name == ATTENTION or not (
            op.has_nondeterministic_output or seeded or is_undefined
        )

    return {op.full_name: op for op in op_db if is_comparable(op)}


def function_of(op):
    return torch.nn.functional.scaled_dot_product_attention if op.name == ATTENTION else op.op


def arguments_of(sample):
    return (sample.input, *sample.args), sample.kwargs


def tensors_in(tree):
    return [leaf for leaf in pytree.tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def pick_samples(op, count, score, dtype=torch.float32):
    """The arguments of the samples that score highest, in a seeded order among equals."""
    torch.manual_seed(0)
    if dtype not in op.supported_dtypes("cpu"):
        dtype = min(op.supported_dtypes("cpu"), key=str, default=None)
    samples = op.sample_inputs("cpu", dtype) if dtype else []
    cases = [arguments_of(each) for each in samples if not each.kwargs.get("dropout_p")]
    cases = [each for each in cases if all(x.layout == torch.strided for x in tensors_in(each))]
    random.Random(0).shuffle(cases)
    return sorted(cases, key=score, reverse=True)[:count]


class Compiled:
    """A function under `torch.compile`, with the fallback on as users have it."""

    def __init__(self, function, target):
        torch._dynamo.reset()
        self.reached_backend = self.fell_back = False
        backend = torch._dynamo.lookup_backend("tenon")

        def note_and_compile(*given):
            self.reached_backend = True
            return backend(*given, options={"target": target})

        self._function = torch.compile(
            lambda *args, **kwargs: function(*args, **kwargs), backend=note_and_compile
        )

    def watch(self, run):
        """Calls `run` with the compiled function. A fallback that Tenon calls a bug is one."""
        with warnings.catch_warnings(record=True, action="always") as caught:
            outcome = run(self._function)
        messages = [str(w.message) for w in caught if w.category is tenon.FallbackWarning]
        assert not any("bug" in message for message in messages), messages
        self.fell_back |= bool(messages)
        return outcome

    @property
    def verdict(self):
        """That of a right answer."""
        if not self.reached_backend:
            return Verdict.SKIPPED
        return Verdict.EAGER if self.fell_back else Verdict.RIGHT


def report(name, case, error):
    print(f"WRONG {name}, {case}: {' '.join(str(error).split())[:300]}", flush=True)
    return Verdict.WRONG


def in_child(check, *args):
    """A crash or a hang costs one operator."""

    def run():
        signal.alarm(SECONDS_PER_OPERATOR)
        os._exit(check(*args))

    child = multiprocessing.get_context("fork").Process(target=run)
    child.start()
    child.join()
    return child.exitcode


def main(check, description):
    """`check(name, op, target, samples)` gives a verdict, and prints what is wrong."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("-k", default="", help="only operators whose name matches this pattern")
    parser.add_argument("--every", type=int, default=1, help="take every Nth operator")
    parser.add_argument("--first", type=int, default=0, help="from this one on")
    parser.add_argument("--samples", type=int, default=3, help="samples for each operator")
    parser.add_argument("--target", default="cpu")
    settings = parser.parse_args()
    os.environ["TENON_CACHE_MB"] = "0"
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    # Loads PyTorch's compiler stack once, before any child is forked.
    Compiled(torch.sin, settings.target).watch(lambda function: function(torch.ones(1)))
    importlib.import_module("torch._inductor.lowering")

    ops = [(name, op) for name, op in database().items() if re.search(settings.k, name)]
    counts = Counter()
    for name, op in ops[settings.first :: settings.every]:
        status = in_child(check, name, op, settings.target, settings.samples)
        counts[Verdict(status) if status in [*Verdict] else report(name, "crashed", status)] += 1
    print(", ".join(f"{counts[verdict]} {verdict.name.lower()}" for verdict in Verdict))
    return bool(counts[Verdict.WRONG] or not counts[Verdict.RIGHT])
