"""The kinds of kernel that models other than transformers and ResNets need."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import nn, rand, randint, randn
from workloads import Workload


def _aggregate(x: torch.Tensor, source: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    return torch.zeros_like(x).index_add(0, target, x[source])


def _long_attention() -> Workload:
    keys, mask = (1, 2, 4096, 64), torch.arange(4096)[None] < 3000
    args = randn(1, 8, 256, 64), randn(keys), randn(keys), mask
    return (lambda *args: F.scaled_dot_product_attention(*args, enable_gqa=True)), args


def _edges() -> torch.Tensor:
    return randint(10_000, (80_000,))


ALL: dict[str, Callable[[], Workload]] = {
    "many_small_matmuls": lambda: (torch.bmm, (randn(800, 6, 11), randn(800, 11, 10))),
    "transposed_odd_matmul": lambda: (lambda a, b: a.T @ b.T, (randn(611, 457), randn(1009, 611))),
    "long_k_matmul": lambda: (lambda a, b: a.T @ b, (randn(50_000, 24), randn(50_000, 40))),
    "matmul_f64": lambda: (torch.matmul, (randn(600, 600).double(), randn(600, 600).double())),
    "math_f64": lambda: (lambda x: (x.exp() + 1).log() * x.sin(), (randn(500, 1000).double(),)),
    "pow_and_atan2": lambda: (lambda x, y: x**y + x.atan2(y), (rand(500, 1000), randn(500, 1000))),
    "row_cumsum": lambda: (lambda x: x.cumsum(1), (rand(256, 4096),)),
    "column_cumsum": lambda: (lambda x: x.cumsum(0), (rand(1024, 1024),)),
    "sort": lambda: (lambda x: x.sort(descending=True).values, (randn(8, 32000),)),
    "top_k": lambda: (lambda x: x.topk(50).values, (randn(16, 50000),)),
    "scatter_rows": lambda: (_aggregate, (randn(10_000, 64), _edges(), _edges())),
    "bilinear": lambda: (nn.Upsample(scale_factor=2, mode="bilinear"), (randn(1, 64, 96, 96),)),
    "max_pool": lambda: (nn.MaxPool2d(3, 2, 1), (randn(4, 64, 112, 112),)),
    "grouped_convolution": lambda: (
        nn.Conv2d(128, 128, 3, 1, 1, groups=16),
        (randn(2, 128, 40, 40),),
    ),
    "transposed_convolution": lambda: (
        nn.ConvTranspose2d(96, 48, 4, 2, 1),
        (randn(1, 96, 48, 48),),
    ),
    "dilated_1d_convolution": lambda: (nn.Conv1d(96, 96, 7, 1, 9, 3), (randn(1, 96, 4000),)),
    "3d_convolution": lambda: (nn.Conv3d(16, 32, 3, padding=1), (randn(1, 16, 24, 32, 32),)),
    "long_masked_attention": _long_attention,
}
