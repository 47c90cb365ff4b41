"""Tenon beside what the machine can do, and the cost of a call."""

import argparse
import statistics
import subprocess
import sys
import time
import timeit
from functools import partial
from pathlib import Path

import tenon
import torch
import workloads
from timing import ROUNDS, bind, check, header, row, seconds, take_turns

PEAK = Path(__file__).parent.parent / "build/benchmarks/fma-peak"


def measure_peak() -> float:
    """GFLOP/s of FMAs that touch no memory."""
    # OpenMP's threads spin for a while, and would slow the other process.
    time.sleep(0.1)
    return float(subprocess.check_output([PEAK, str(torch.get_num_threads())]))


def fma_peak(_: argparse.Namespace) -> None:
    product = bind(workloads.kernel_matmul(), "tenon")
    rates, peaks = [], []
    for _round in range(3 * ROUNDS):
        rates.append(2e-9 * 1024**3 / seconds(product, 0.1))
        peaks.append(measure_peak())
    rate, peak = statistics.median(rates), statistics.median(peaks)
    header("GFLOP/s", "FMA peak", "Tenon", "share")
    row("f32 1024-cubed", f"{peak:.0f}", f"{rate:.0f}", f"{rate / peak:.0%}")


def rounding(_: argparse.Namespace) -> None:
    header("K; RMS error of an f32 matmul, in 1e-7", "eager", "Tenon", "ratio")
    for k in 768, 2048, 4096, 16384:
        torch._dynamo.reset()
        a, b = torch.randn(512, k), torch.randn(k, 512)
        exact = a.double() @ b.double()
        theirs, ours = (
            1e7 * ((bind((torch.mm, (a, b)), backend)() - exact).norm() / exact.norm()).item()
            for backend in (None, "tenon")
        )
        row(k, theirs, ours, ours / theirs)


def busy_core(settings: argparse.Namespace) -> None:
    """Another process spins, in every other turn."""
    header("model, ms a call", "quiet", "one core busy", "ratio")
    for name, make in workloads.find(settings.k).items():
        if not name.startswith("model_"):
            continue
        torch._dynamo.reset()
        call, rounds = bind(make(), "tenon"), []
        for _round in range(ROUNDS):
            quiet = seconds(call, 0.2)
            with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as rival:
                try:
                    rounds.append((quiet, seconds(call, 0.3)))
                finally:
                    rival.kill()
        quiet, busy = map(statistics.median, zip(*rounds, strict=True))
        row(name.partition("_")[2], 1000 * quiet, 1000 * busy, busy / quiet)


def bandwidth(_: argparse.Namespace) -> None:
    """Each reads 128 MiB and writes as much, to memory that is mapped already."""
    x = torch.randn(1 << 25)
    workload = (lambda x: torch.where(x > 0, x * 3 + 1, x * x).clamp(max=5) - x, (x,))
    check(chain := bind(workload, "tenon"), bind(workload))
    copy, ours = (
        2e-9 * x.nbytes / took for took in take_turns([partial(x.clone().copy_, x), chain])
    )
    header("GB/s", "`copy_`", "Tenon", "share")
    row("elementwise chain", copy, ours, f"{ours / copy:.0%}")


def _microseconds(statements: list[str], **names: object) -> list[float]:
    """The clock is read once for many calls, since it costs as much as one of them."""
    timers = [timeit.Timer(statement, globals=names) for statement in statements]
    rounds = [[timer.timeit(200) / 200e-6 for timer in timers] for _ in range(ROUNDS)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def direct_calls(_: argparse.Namespace) -> None:
    header("µs a direct call", "eager", "Tenon", "speedup")
    b = tenon.Builder()
    negate = b.finish(-b.tensor([1])).compile()
    eager, ours = _microseconds(
        ["neg(x)", "negate(x)"], neg=torch.neg, negate=negate, x=torch.ones(1)
    )
    row("`neg` of one element", eager, ours, eager / ours)

    b = tenon.Builder()
    operands = (b.tensor([None, 1, size]) for size in (300, 1, 300))
    function, times = b.finish(b.baddbmm(*operands, beta=0)).compile(), {}
    for batch in range(1, 161):
        c, x, y = (torch.randn(batch, 1, size) for size in (300, 1, 300))
        check(partial(function, c, x, y), partial(torch.baddbmm, c, x, y, beta=0))
        statements = ["baddbmm(c, x, y, beta=0)", "function(c, x, y)"]
        times[batch] = _microseconds(
            statements, baddbmm=torch.baddbmm, function=function, c=c, x=x, y=y
        )
    worst = min(times, key=lambda batch: times[batch][0] / times[batch][1])
    for batch, note in (worst, ", the worst of 1 to 160"), (160, ""):
        row(f"`baddbmm`, B = {batch}{note}", *times[batch], times[batch][0] / times[batch][1])


def updates_in_place(_: argparse.Namespace) -> None:
    header("`cache.index_copy_(2, position, row)`, µs a call", "eager", "Tenon")

    def append(cache: torch.Tensor, position: torch.Tensor, row: torch.Tensor) -> None:
        cache.index_copy_(2, position, row)

    for mebibytes in 1, 8, 64, 512:
        torch._dynamo.reset()
        rest = torch.tensor([7]), torch.randn(1, 16, 1, 64)
        caches = [torch.zeros(1, 16, 256 * mebibytes, 64) for _ in range(2)]
        eager, ours = take_turns(
            [bind((append, (caches[0], *rest))), bind((append, (caches[1], *rest)), "tenon")]
        )
        assert torch.equal(*caches)
        row(f"{mebibytes} MiB", 1e6 * eager, 1e6 * ours)
