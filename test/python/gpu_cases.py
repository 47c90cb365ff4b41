"""Programs that reach each schedule of the CUDA target, as name: (function, shapes, dtype)."""

import torch
import torch.nn.functional as F
from tenon.attention_formulas import GRADIENTS

F16, BF16, F32, F64 = torch.half, torch.bfloat16, torch.float, torch.double


def products(a, b, at, bt):
    return a @ b, at.T @ b, a @ bt.T, at.T @ bt.T


def product_shapes(m, k, n):
    return [(m, k), (k, n), (k, m), (n, k)]


def norm(x, w):
    return F.layer_norm(x + 1, w.shape, w, w), x.softmax(-1)


def columns(x):
    return x.sum(0), x.amax(0), x.softmax(0), x.argmin(0)


def scans(x):
    return x.cumsum(1), (x > 0).cumsum(1), x.cummax(1), x.logcumsumexp(1), (1 + x / 99).cumprod(1)


def scatters(x, values):
    index = (values.abs() * 1000).long() % x.size(0)
    return x.index_put((index[:, 0],), values, accumulate=True), x.scatter_add(0, index, values)


def convolve(x, w, pointwise):
    return F.conv2d(x, w, w[:, 0, 0, 0], padding=1).relu(), F.conv2d(x, pointwise)


def attend(q, k, v, bias):
    masks = {}, {"is_causal": True}, {"attn_mask": bias}, {"attn_mask": bias > bias[:, :1]}
    return [F.scaled_dot_product_attention(q, k, v, enable_gqa=True, **each) for each in masks]


def attend_to_columns(q, k, columns):
    return F.scaled_dot_product_attention(q, k, columns.mT.contiguous())


def attention_gradients(grad, q, k, v, bias):
    return [GRADIENTS(grad, q, k, v, *each, None) for each in ((None, True), (bias, False))]


def gradient_shapes(heads, queries, keys, features, values):
    rows = [(2, 2, queries), (2, 2, queries), (2, heads, keys), (2, heads, keys)]
    columns = values, features, features, values
    return [(*each, n) for each, n in zip(rows, columns, strict=True)] + [(queries, keys)]


def sorts(x):
    """Many keys are equal."""
    return (x * 9).round().sort(stable=True), (x > 0).byte().argsort(stable=True, descending=True)


CASES = {
    "elementwise-tail": (lambda x, y: (x * y + 1, x > y, x.half()), [(1003,), (1003,)], F32),
    "elementwise-offset": (lambda x, b: x[1:, 3:] + b, [(9, 67), (64,)], BF16),
    # LLVM reads the low halves in one load, under a mask.
    "elementwise-gaps": (lambda x, y: x.short() * y.short(), [(33, 8), (33, 1)], torch.int),
    "transpose": (lambda x, y: x + y.mT, [(2, 70, 36), (2, 36, 70)], F32),
    "transpose-odd": (lambda x: x.T.contiguous(), [(37, 129)], F16),
    "rows-of-a-thread": (norm, [(300, 6), (6,)], F32),
    "rows-of-a-warp": (norm, [(19, 100), (100,)], F64),
    "rows-of-a-block": (norm, [(3, 3000), (3000,)], F32),
    "rows-past-shared-memory": (norm, [(2, 16001), (16001,)], BF16),
    "columns": (columns, [(200, 50)], F32),
    "columns-split": (columns, [(2100, 72)], F32),
    "whole": (lambda x: (x.sum(), (x > 0).sum(), (x > 3).any(), x.argmax()), [(100_003,)], F32),
    "two-levels": (lambda x: x.sum(2).softmax(1), [(5, 7, 300)], F32),
    "scan": (lambda x: (x.cumsum(0), x.cumsum(1)), [(130, 140)], F32),
    "scan-in-chunks": (scans, [(2, 4103)], F32),
    "scan-of-a-warp": (scans, [(3, 70)], BF16),
    "sort-of-short-rows": (sorts, [(70, 23)], F32),
    "sort-with-one-merge": (sorts, [(2, 1500)], F64),
    "sort-with-merges": (sorts, [(4099,)], F32),
    "top-k": (lambda x: (x.topk(5), x.topk(1100, largest=False), x.median(1)), [(2, 3100)], F32),
    "scatter": (scatters, [(7, 5), (300, 5)], F32),
    "scatter-bytes": (lambda x, v: scatters(x.byte(), (v * 50).byte()), [(7, 5), (99, 5)], F32),
    **{
        f"product-{str(dtype)[6:]}-{m}x{k}x{n}": (products, product_shapes(m, k, n), dtype)
        for dtype in (F16, BF16, F32, F64)
        for m, k, n in [(72, 200, 80), (66, 38, 70), (33, 75, 67)]
    },
    "product-large-bf16": (lambda a, b: F.gelu(a @ b), [(1290, 72), (72, 1288)], BF16),
    "product-large-f32": (lambda a, b: a @ b.T + 1, [(1290, 40), (1283, 40)], F32),
    "product-split-k": (lambda a, b: (a @ b).relu(), [(20, 2100), (2100, 70)], BF16),
    "product-of-two-rows": (F.linear, [(2, 2100), (130, 2100)], F32),
    **{
        f"product-of-few-rows-{str(dtype)[6:]}": (products, product_shapes(m, 300, 72), dtype)
        for dtype, m in {BF16: 8, F16: 3, F32: 16, F64: 5}.items()
    },
    "product-in-bands": (torch.matmul, [(2, 650, 8), (2, 8, 130)], F16),
    "product-batched": (lambda a, b: a @ b, [(3, 2, 20, 16), (2, 16, 24)], F16),
    # Its second product is of f32 weights and 16-bit values, in either layout.
    "attention-bf16": (F.scaled_dot_product_attention, [(1, 2, 64, 40)] * 3, BF16),
    "attention-f16": (attend_to_columns, [(1, 2, 40, 24)] * 2 + [(1, 2, 24, 40)], F16),
    "attention-in-one-kernel": (attend, [(1, 4, 70, 32), *[(1, 2, 150, 32)] * 2, (70, 150)], BF16),
    "attention-with-odd-heads": (attend, [(1, 1, 130, 48), *[(1, 1, 64, 48)] * 2, (1, 64)], F16),
    "attention-gradients": (attention_gradients, gradient_shapes(1, 70, 150, 32, 16), BF16),
    "attention-gradients-wide": (attention_gradients, gradient_shapes(2, 100, 64, 128, 48), F16),
    "convolution": (convolve, [(2, 16, 9, 12), (24, 16, 3, 3), (32, 16, 1, 1)], BF16),
}


def make(name):
    function, shapes, dtype = CASES[name]
    return function, [torch.randn(shape).to(dtype) for shape in shapes]
