"""Times Tenon on a GPU beside eager and Inductor, and beside a plain copy. Prints Markdown.

Contenders take turns in one process, and each figure is a median of CUDA events.
"""

import statistics
import sys
from collections.abc import Callable
from functools import partial

import gpu_workloads
import torch

ROUNDS, CALLS = 7, 20
OPTIONS = {"inductor": None, "tenon": {"fallback": False}}


def seconds(call: Callable[[], object]) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    call()
    start.record()
    for _ in range(CALLS):
        call()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1000 / CALLS


def compare(name: str, copy: Callable[[], torch.Tensor]) -> str:
    function, shapes, dtype = gpu_workloads.ALL[name]
    args = [torch.randn(shape, dtype=dtype, device="cuda") for shape in shapes]
    torch._dynamo.reset()
    calls = [partial(function, *args)]
    for backend, options in OPTIONS.items():
        compiled = torch.compile(function, backend=backend, dynamic=False, options=options)
        calls.append(partial(compiled, *args))
    want, error = calls[0](), 2e-2 if dtype.itemsize == 2 else 1e-3
    torch.testing.assert_close(calls[2](), want, rtol=error, atol=error * want.abs().max().item())

    rounds = [[seconds(call) for call in [*calls, copy]] for _ in range(ROUNDS)]
    eager, inductor, tenon, copying = map(statistics.median, zip(*rounds, strict=True))
    if name in gpu_workloads.MEMORY_BOUND:
        moved = sum(tensor.nbytes for tensor in [*args, want])
        share = f"{moved / tenon / (2 * copy().nbytes / copying):.0%} of a copy's bandwidth"
    else:
        share = f"{eager / tenon:.0%} of eager's rate"
    times = " | ".join(f"{1000 * each:.3f}" for each in (eager, inductor, tenon))
    return f"| {name} | {times} | {share} |"


if __name__ == "__main__":
    if not torch.cuda.is_available():
        sys.exit("this benchmark needs a GPU")
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    print("| workload, ms a call | eager | Inductor | Tenon | Tenon has |\n|---|--:|--:|--:|---|")
    source = torch.randn(1 << 27, device="cuda")
    copy = partial(torch.empty_like(source).copy_, source)
    with torch.no_grad():
        for name in gpu_workloads.ALL:
            print(compare(name, copy), flush=True)
