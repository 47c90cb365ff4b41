"""Observers of the kernels that a call launches.

A call passes its observer each kernel's label just before the launch, and None at its end.
"""

import time
from collections import defaultdict
from typing import Any

import torch


class ProfilerRanges:
    """Shows each kernel as a range in `torch.profiler`."""

    def __init__(self) -> None:
        self._open: Any = None

    def __call__(self, label: str | None) -> None:
        if self._open:
            self._open.__exit__(None, None, None)
        self._open = label and torch._C._profiler._RecordFunctionFast(f"tenon::{label}")
        if self._open:
            self._open.__enter__()


class Stopwatch:
    """Keeps the seconds from each launch to the next, by label."""

    def __init__(self) -> None:
        self.seconds: dict[str, list[float]] = defaultdict(list)
        self._label: str | None = None
        self._start = 0.0

    def __call__(self, label: str | None) -> None:
        if self._label:
            self.seconds[self._label].append(time.perf_counter() - self._start)
        self._label, self._start = label, time.perf_counter()
