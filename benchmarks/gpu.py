"""Times Tenon on a GPU beside eager and Inductor, and beside a plain copy. Prints Markdown.

Contenders take turns in one process, and each figure is a median of CUDA events.
"""

import importlib.util
import statistics
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import gpu_workloads
import torch
import workloads

ROUNDS, CALLS = 7, 20
Function = Callable[..., torch.Tensor]


def seconds(call: Callable[[], object]) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    call()
    start.record()
    for _ in range(CALLS):
        call()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1000 / CALLS


def compare(
    name: str,
    function: Function,
    run: Callable[[Function], torch.Tensor],
    copy: Callable[[], torch.Tensor] | None = None,
    moved: int = 0,
    mode: str | None = None,
    **options: Any,
) -> str:
    """`run` calls one contender. With a `copy`, it must move `moved` bytes besides its result."""
    torch._dynamo.reset()
    inductor = torch.compile(function, dynamic=False, mode=mode)
    options |= {"fallback": False, "cuda_graphs": mode is not None}
    tenon = torch.compile(function, backend="tenon", dynamic=False, options=options)
    calls: list[Callable[[], torch.Tensor]] = [partial(run, x) for x in (function, inductor, tenon)]
    want = calls[0]()
    error = 5e-2 if want.itemsize == 2 else 1e-3
    torch.testing.assert_close(calls[2](), want, rtol=error, atol=error * want.abs().max().item())

    rounds = [
        [seconds(call) for call in calls + [copy] * bool(copy) if call] for _ in range(ROUNDS)
    ]
    times = list(map(statistics.median, zip(*rounds, strict=True)))
    if copy:
        rate = (moved + want.nbytes) / times[2]
        share = f"{rate / (2 * copy().nbytes / times[3]):.0%} of a copy's bandwidth"
    else:
        share = f"{times[0] / times[2]:.0%} of eager's rate"
    return f"| {name} | {' | '.join(f'{1000 * each:.3f}' for each in times[:3])} | {share} |"


def infer(args: list[torch.Tensor], function: Function) -> torch.Tensor:
    with torch.no_grad():
        return function(*args)


def differentiate(
    args: list[torch.Tensor], leaves: list[torch.Tensor], function: Function
) -> torch.Tensor:
    """The gradient of the first of `leaves`, after computing those of all."""
    loss = function(*args).float().sin().sum()
    return torch.autograd.grad(loss, leaves, allow_unused=True)[0]


def compare_kernels() -> Iterator[str]:
    source = torch.randn(1 << 27, device="cuda")
    copy = partial(torch.empty_like(source).copy_, source)
    for name, (function, shapes, dtype) in gpu_workloads.ALL.items():
        args = [torch.randn(shape, dtype=dtype, device="cuda") for shape in shapes]
        run = partial(infer, args)
        if name in gpu_workloads.MEMORY_BOUND:
            yield compare(name, function, run, copy, sum(each.nbytes for each in args))
        else:
            yield compare(name, function, run)
        if name == "attention":
            leaves = [each.requires_grad_() for each in args]
            yield compare(f"{name}, trained", function, partial(differentiate, leaves, leaves))


def compare_models() -> Iterator[str]:
    """In bf16 with a batch of 32 times the CPU's, and with no dropout, so that results compare."""
    for name, make in workloads.find("model_").items():
        model: Any
        model, (x,) = make()
        model.to("cuda", torch.bfloat16).eval()
        x = torch.cat([x] * 32).to("cuda", torch.bfloat16 if x.is_floating_point() else None)
        yield compare(name, model, partial(infer, [x]))
        yield compare(f"{name}, in a graph", model, partial(infer, [x]), mode="reduce-overhead")
        yield compare(f"{name}, trained", model, partial(differentiate, [x], [*model.parameters()]))


def compare_warpgroups() -> Iterator[str]:
    for name in ("matmul_bf16", "linear_gelu"):
        function, shapes, dtype = gpu_workloads.ALL[name]
        args = [torch.randn(shape, dtype=dtype, device="cuda") for shape in shapes]
        yield compare(f"{name}, sm_90a", function, partial(infer, args), chip="sm_90a")


if __name__ == "__main__":
    if not torch.cuda.is_available():
        sys.exit("this benchmark needs a GPU")
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    print("| workload, ms a call | eager | Inductor | Tenon | Tenon has |\n|---|--:|--:|--:|---|")
    groups = {
        compare_kernels: True,
        compare_models: importlib.util.find_spec("transformers") is not None,
        compare_warpgroups: torch.cuda.get_device_capability() == (9, 0),
    }
    for group, can_run in groups.items():
        for row in group() if can_run else [f"| {group.__name__}: not on this machine |"]:
            print(row, flush=True)
