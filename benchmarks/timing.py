"""What the benchmarks share: contenders take turns in one process, and a figure is a median."""

import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch.utils._pytree import tree_leaves
from workloads import Workload

Call = Callable[[], object]

OPTIONS = {"inductor": {"freezing": True}, "tenon": {"fallback": False, "freezing": True}}
ROUNDS = 9


def seconds(call: Call, turn: float = 0.05) -> float:
    """Of one call, after one that is not timed."""
    call()
    count, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < turn:
        call()
        count += 1
    return elapsed / count


def take_turns(calls: Sequence[Call], pause: float = 0, turn: float = 0.05) -> list[float]:
    """The seconds of each call. In a `pause`, the last one's threads stop spinning."""

    def measure(call: Call) -> float:
        time.sleep(pause)
        first = time.perf_counter()
        call()
        # A call that takes seconds needs no warm cache, and no second try.
        took = time.perf_counter() - first
        return took if took > 1 else seconds(call, turn)

    rounds = [[measure(call) for call in calls] for _ in range(ROUNDS)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def bind(workload: Workload, backend: str | None = None, dynamic: bool = False) -> Call:
    """The workload's call in eager, or through a backend that compiles at its first use."""
    function, args = workload
    if isinstance(function, torch.nn.Module):
        function.eval()
    if backend is None:
        return partial(function, *args)
    # A code object of its own, so that no backend pays for another's guards.
    entry = eval("lambda *args: function(*args)", {"function": function})
    options = OPTIONS.get(backend)
    return partial(
        torch.compile(entry, backend=backend, fullgraph=True, dynamic=dynamic, options=options),
        *args,
    )


def check(call: Call, eager: Call) -> None:
    for got, want in zip(tree_leaves(call()), tree_leaves(eager()), strict=True):
        error = 1e-2 if want.element_size() == 2 else 1e-4
        torch.testing.assert_close(
            torch.as_tensor(got), want, rtol=error, atol=error * want.abs().max().item()
        )


def row(*cells: object) -> None:
    print(
        "|",
        " | ".join(f"{x:.2f}" if isinstance(x, float) else str(x) for x in cells),
        "|",
        flush=True,
    )


def header(*titles: str) -> None:
    print()
    row(*titles)
    print("|---|" + "--:|" * (len(titles) - 1))
