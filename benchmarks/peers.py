"""Tenon beside eager and Inductor, on the workloads."""

import argparse
import statistics
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import other_kernels
import torch
import workloads
from timing import Call, bind, check, header, row, take_turns


def _contenders(workload: workloads.Workload) -> list[Call]:
    torch._dynamo.reset()
    calls = [bind(workload, backend) for backend in (None, "inductor", "tenon")]
    calls[1]()
    check(calls[2], calls[0])
    return calls


def _draw(speedups: dict[str, float], path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "tenon"}):
        axes = (figure := Figure((7, 5.5), layout="constrained")).subplots()
        values = list(speedups.values())
        colours = ["tab:blue" if value >= 1 else "tab:red" for value in values]
        bars = axes.barh(list(speedups), [min(x, 4) - 1 for x in values], left=1, color=colours)
        axes.bar_label(bars, [f"{value:.2f}" for value in values], padding=3)
        axes.axvline(1, color="black", linewidth=1)
        axes.set(
            xlim=(0.5, 4.5), xlabel="speedup over the faster of eager and Inductor (bars end at 4)"
        )
        axes.invert_yaxis()
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def _compare(makers: Mapping[str, Callable[[], workloads.Workload]]) -> dict[str, float]:
    header("workload, ms a call", "eager", "Inductor", "Tenon", "speedup")
    speedups = {}
    for name, make in makers.items():
        times = [1000 * each for each in take_turns(_contenders(make()))]
        speedups[name] = min(times[:2]) / times[2]
        row(name, *times, speedups[name])
    if speedups:
        print(f"\nGeometric mean: {statistics.geometric_mean(speedups.values()):.2f}")
    return speedups


def usual_sizes(settings: argparse.Namespace) -> None:
    named = workloads.find(settings.k).items()
    speedups = _compare({name.partition("_")[2]: make for name, make in named})
    if settings.chart:
        _draw(speedups, settings.chart)


def other_kinds(settings: argparse.Namespace) -> None:
    _compare({name: make for name, make in other_kernels.ALL.items() if settings.k in name})


def other_sizes(settings: argparse.Namespace) -> None:
    others = {name: resize for name, resize in workloads.SIZES.items() if name != "usual"}
    header("speedup", *others)
    for name, make in workloads.find(settings.k).items():
        columns = (take_turns(_contenders(make(resize))) for resize in others.values())
        row(name.partition("_")[2], *(min(times[:2]) / times[2] for times in columns))


def without_freezing(settings: argparse.Namespace) -> None:
    header("model, ms a call", "eager", "Tenon, not frozen", "speedup")
    for name, make in workloads.find(settings.k).items():
        if name.startswith("model_"):
            torch._dynamo.reset()
            model, args = workload = make()
            eager = bind(workload)
            ours = partial(
                torch.compile(model, backend="tenon", options={"fallback": False}), *args
            )
            check(ours, eager)
            theirs, own = take_turns([eager, ours])
            row(name.partition("_")[2], 1000 * theirs, 1000 * own, theirs / own)


def dynamic_sizes(settings: argparse.Namespace) -> None:
    header("model, ms a call", "static", "dynamic", "ratio")
    for name, make in workloads.find(settings.k).items():
        if name.startswith("model_"):
            torch._dynamo.reset()
            # A size of 1 would stay static.
            eager = bind(workload := make(lambda size: max(size, 2)))
            calls = [bind(workload, "tenon", dynamic) for dynamic in (False, True)]
            for call in calls:
                check(call, eager)
            static, dynamic = take_turns(calls)
            row(name.partition("_")[2], 1000 * static, 1000 * dynamic, dynamic / static)


def long_attention(_: argparse.Namespace) -> None:
    """Causal, with two heads of 64 features."""

    def attend(*operands: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.scaled_dot_product_attention(*operands, is_causal=True)

    operands = [torch.randn(1, 2, 8192, 64, requires_grad=True) for _ in range(3)]
    grad = torch.randn_like(operands[0])
    compiled = torch.compile(attend, backend="tenon", options={"fallback": False})
    calls = [
        lambda function=function: torch.autograd.grad(function(*operands), operands, grad)
        for function in (attend, compiled)
    ]
    header("ms, forward and backward", "eager", "Tenon", "speedup")
    with torch.enable_grad(), torch._inductor.config.patch(freezing=False):
        check(calls[1], calls[0])
        theirs, ours = take_turns(calls)
    row("attention over 8,192 tokens", 1000 * theirs, 1000 * ours, theirs / ours)
