"""The time of a model's first call and the memory of a later one, each in a new process."""

import argparse
import ctypes
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest import mock

import torch
import workloads
from timing import bind, header, row


def _read_status(field: str) -> float:
    """In MiB."""
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def _measure(name: str, backend: str) -> dict[str, float]:
    from tenon import _native
    from tenon import backend as tenons

    # Imports and other costs that a process has once.
    bind((torch.relu, (torch.ones(64),)), backend)()
    workload = workloads.find()[name]()
    figures, compile_graph = {"own": 0.0}, tenons._compile

    def timed(*args: Any, **options: Any) -> Any:
        start = time.perf_counter()
        compiled = compile_graph(*args, **options)
        figures["own"] += time.perf_counter() - start
        return compiled

    call, start = bind(workload, backend), time.perf_counter()
    with mock.patch.object(tenons, "_compile", timed):
        call()
    figures["first"] = time.perf_counter() - start
    if backend == "tenon":
        for kind, each in ("eager", bind(workload)), ("tenon", call):
            each()
            # What either keeps for reuse goes back, so that the call must take it again.
            _native.trim_memory()
            ctypes.CDLL(None).malloc_trim(0)
            Path("/proc/self/clear_refs").write_text("5")
            before = _read_status("VmRSS")
            each()
            figures[kind] = _read_status("VmHWM") - before
    return figures


def _in_new_process(name: str, backend: str, caches: str) -> dict[str, float]:
    folders = {
        "TENON_CACHE_DIR": f"{caches}/tenon",
        "TORCHINDUCTOR_CACHE_DIR": f"{caches}/{backend}",
    }
    command = [
        sys.executable,
        "-W",
        "ignore",
        __file__,
        name,
        backend,
        str(torch.get_num_threads()),
    ]
    figures: dict[str, float] = json.loads(
        subprocess.check_output(command, env=os.environ | folders)
    )
    return figures


def first_calls(settings: argparse.Namespace) -> None:
    """The compilers' seconds are what they take beyond `aot_eager`.

    Tenon's own are from the traced graph to loaded code."""
    memory = {}
    header(
        "first call, s",
        "`aot_eager`",
        "Inductor",
        "Tenon",
        "share",
        "own, cold",
        "own, warm",
        "share",
    )
    for name in workloads.find(settings.k):
        if not name.startswith("model_"):
            continue
        with tempfile.TemporaryDirectory() as caches:
            runs = [
                _in_new_process(name, x, caches)
                for x in ("aot_eager", "inductor", "tenon", "tenon")
            ]
        base = runs[0]["first"]
        inductor, ours = (run["first"] - base for run in runs[1:3])
        cold, warm = (run["own"] for run in runs[2:])
        short = name.partition("_")[2]
        row(short, base, inductor, ours, ours / inductor, cold, warm, warm / cold)
        memory[short] = runs[-1]["eager"], runs[-1]["tenon"]
    header("peak of a call, MiB", "eager", "Tenon")
    for name, peaks in memory.items():
        row(name, *(f"{peak:.1f}" for peak in peaks))


if __name__ == "__main__":
    torch.set_num_threads(int(sys.argv[3]))
    with torch.no_grad(), torch._inductor.config.patch(freezing=True):
        print(json.dumps(_measure(sys.argv[1], sys.argv[2])))
