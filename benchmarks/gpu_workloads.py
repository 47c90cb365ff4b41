"""The work that gpu.py times, as name: (function, shapes of its arguments, their dtype)."""

import torch
import torch.nn.functional as F

BF16, F32 = torch.bfloat16, torch.float32
WIDE = (8192, 8192)

MEMORY_BOUND = {
    "chain": (lambda x, y: torch.where(x > 0, x * y, x + 1), [WIDE, WIDE], F32),
    "bias_gelu": (lambda x, b: F.gelu(x + b), [WIDE, WIDE[1:]], BF16),
    "transposed_add": (lambda x, y: x + y.T, [WIDE, WIDE], F32),
    "softmax": (lambda x: x.softmax(-1), [(65536, 1000)], F32),
    "layer_norm": (lambda x, w: F.layer_norm(x, w.shape, w, w), [(32768, 4096), (4096,)], BF16),
    "row_sum": (lambda x: x.sum(1), [WIDE], F32),
    "column_sum": (lambda x: x.sum(0), [WIDE], F32),
    "whole_sum": (lambda x: x.sum(), [WIDE], F32),
    "linear_of_1_row": (F.linear, [(1, 8192), (32768, 8192)], BF16),
    "linear_of_8_rows": (F.linear, [(8, 8192), (32768, 8192)], BF16),
    "cumsum": (lambda x: x.cumsum(1), [WIDE], F32),
}
PRODUCTS = {
    "matmul_bf16": (torch.matmul, [(4096, 4096)] * 2, BF16),
    "matmul_f32": (torch.matmul, [(4096, 4096)] * 2, F32),
    "linear_gelu": (
        lambda x, w, b: F.gelu(F.linear(x, w, b)),
        [(8192, 1024), (4096, 1024), (4096,)],
        torch.half,
    ),
    "attention": (
        lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True),
        [(4, 16, 4096, 128)] * 3,
        BF16,
    ),
    "convolution": (
        lambda x, w: F.conv2d(x, w, padding=1).relu(),
        [(32, 128, 56, 56), (128, 128, 3, 3)],
        BF16,
    ),
}
SORTS = {
    "sort_of_rows": (lambda x: x.sort().values, [(8192, 1000)], F32),
    "sort": (lambda x: x.sort().values, [(1 << 22,)], F32),
    "top_k": (lambda x: x.topk(50).values, [(64, 50257)], F32),
}
ALL = MEMORY_BOUND | PRODUCTS | SORTS
