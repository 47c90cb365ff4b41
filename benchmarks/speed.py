"""Times Tenon beside eager and Inductor, and a matrix product beside the FMA peak.

Contenders take turns in one process, and each figure is a median. Prints Markdown.
"""

import argparse
import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
import workloads

PEAK = Path(__file__).parent.parent / "build/benchmarks/fma-peak"
OPTIONS = {"inductor": {"freezing": True}, "tenon": {"fallback": False, "freezing": True}}
ROUNDS = 9


def seconds(call: Callable[[], object]) -> float:
    """Of one call, over a turn of 50 ms."""
    count, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < 0.05:
        call()
        count += 1
    return elapsed / count


def prepare(workload: workloads.Workload, backends: list[str]) -> list[Callable[[], object]]:
    """Eager's call, then each backend's."""
    function, args = workload
    if isinstance(function, torch.nn.Module):
        function.eval()
    torch._dynamo.reset()
    calls = [partial(function, *args)]
    for backend in backends:
        # A code object of its own, so that no backend pays for another's guards.
        entry = eval("lambda *args: function(*args)", {"function": function})
        compiled = torch.compile(
            entry, backend=backend, fullgraph=True, dynamic=False, options=OPTIONS[backend]
        )
        calls.append(partial(compiled, *args))
        got = calls[-1]()
    for ours, want in zip(*map(torch.utils._pytree.tree_leaves, (got, calls[0]())), strict=True):
        error = 1e-2 if want.element_size() == 2 else 1e-4
        torch.testing.assert_close(ours, want, rtol=error, atol=error * want.abs().max().item())
    return list(calls)


def compare(pattern: str) -> None:
    print("| workload, ms a call | eager | Inductor | Tenon | speedup |\n|---|--:|--:|--:|--:|")
    speedups = []
    for name, make in vars(workloads).items():
        if not name.startswith(("kernel_", "model_")) or pattern not in name:
            continue
        calls = prepare(make(), ["inductor", "tenon"])
        rounds = [[seconds(call) for call in calls] for _ in range(ROUNDS)]
        times = [1000 * statistics.median(column) for column in zip(*rounds, strict=True)]
        speedups.append(min(times[:2]) / times[2])
        cells = " | ".join(f"{each:.2f}" for each in times)
        print(f"| {name.partition('_')[2]} | {cells} | {speedups[-1]:.2f} |", flush=True)
    if speedups:
        print(f"\nGeometric mean: {statistics.geometric_mean(speedups):.2f}")


def measure_peak_share() -> None:
    product = prepare(workloads.kernel_matmul(), ["tenon"])[1]
    rates, peaks = [], []
    for _ in range(ROUNDS):
        rates.append(2e-9 * 1024**3 / seconds(product))
        # OpenMP's threads spin for a while, and would slow the other process.
        time.sleep(0.1)
        peaks.append(float(subprocess.check_output([PEAK, str(torch.get_num_threads())])))
    rate, peak = statistics.median(rates), max(peaks)
    print(f"f32 1024-cubed: {rate:.0f} GFLOP/s, {rate / peak:.0%} of the FMA peak of {peak:.0f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", default="", help="only workloads whose name holds this")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    settings = parser.parse_args()
    torch.set_num_threads(settings.threads)
    torch.manual_seed(0)
    with torch.no_grad(), torch._inductor.config.patch(freezing=True):
        compare(settings.k)
        measure_peak_share()
