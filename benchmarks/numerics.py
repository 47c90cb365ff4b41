"""Random numbers, FFTs and linear algebra, beside eager."""

import argparse
from collections.abc import Callable

import torch
import torch.nn.functional as F
from timing import bind, check, header, row, take_turns
from torch import fft, linalg, randn
from workloads import Workload


def _signals(length: int, dtype: torch.dtype) -> tuple[torch.Tensor]:
    return (randn(2**18 // length, length, dtype=dtype),)


def _definite(*shape: int) -> torch.Tensor:
    x = randn(*shape, shape[-1])
    return x @ x.mT / shape[-1] + torch.eye(shape[-1])


def beside_eager(settings: argparse.Namespace) -> None:
    workloads: dict[str, Workload] = {
        "dropout of 2^20": (F.dropout, (randn(2**20),)),
        "randn of 2^20": (torch.randn_like, (randn(2**20),)),
        **{
            f"{name}, {2**18 // n} of {n}": (getattr(fft, name), _signals(n, dtype))
            for name, dtype in (("fft", torch.cfloat), ("rfft", torch.float))
            for n in (256, 1024, 4096)
        },
        "solve, 4096 of 8": (linalg.solve, (_definite(4096, 8), randn(4096, 8))),
        "solve of 512, 1 column": (linalg.solve, (_definite(512), randn(512))),
        "solve of 512, 512 columns": (linalg.solve, (_definite(512), randn(512, 512))),
        "cholesky, 4096 of 8": (linalg.cholesky, (_definite(4096, 8),)),
        "cholesky of 512": (linalg.cholesky, (_definite(512),)),
        "qr of 512": (linalg.qr, (_definite(512),)),
    }
    header("ms a call", "eager", "Tenon", "speedup")
    for name, workload in workloads.items():
        if settings.k not in name:
            continue
        torch._dynamo.reset()
        eager, compiled = bind(workload), bind(workload, "tenon")
        check(_seeded(compiled), _seeded(eager))
        theirs, ours = take_turns([eager, compiled])
        row(name, 1000 * theirs, 1000 * ours, theirs / ours)


def _seeded(call: Callable[[], object]) -> Callable[[], object]:
    return lambda: (torch.manual_seed(0), call())[1]
