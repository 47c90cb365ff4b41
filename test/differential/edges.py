"""Runs every kind of kernel in every dtype, at each size around a vector's and a tile's edge.

Each argument lies between guard bytes. With TENON_GUARD_PAGES, which this command sets, each
result, temporary and scratch buffer borders on a page that faults.
"""

import argparse
import faulthandler
import math
import os
import random
import re
import subprocess
import sys

import torch
import torch.nn.functional as F
from torch.utils._pytree import tree_leaves

#: Vectors have 4 to 64 lanes, register tiles 6 rows by 8 to 64 columns, and strips 128 elements.
SIZES = sorted(
    {1, 2, *(n + off for n in (4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256) for off in (-1, 0, 1))}
)
DTYPES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64"
DTYPES = {name: getattr(torch, name) for name in DTYPES.split()}
TOLERANCES = {torch.float16: 2e-3, torch.bfloat16: 2e-2, torch.float32: 2e-5, torch.float64: 1e-11}
GUARD_BYTES, GUARD = 256, 0x5A
N = "the size that varies"


def assign(target, source):
    target[1:-1, 2:-3] = source


def assign_transposed(target, source):
    target[:, 1:-1] = source.t()


def update(x, y):
    x.copy_(torch.where(x == y, x, y.flip(0)))


def indices(x, dim):
    return torch.arange(x.size(dim)) * 5 % x.size(dim)


def around(extra):
    return lambda n: n + extra


#: By name: a function, the shapes of its arguments, and the dtypes that it takes, by a pattern.
KERNELS = {
    "elementwise": (lambda x, y: x * y + x, [(N,), (N,)], "."),
    "broadcast": (lambda x, y: x * y, [(3, N), (3, 1)], "."),
    "compare": (lambda x, y: x == y, [(2, N), (N,)], "."),
    "narrow": (
        lambda x: [
            (x.float() * 2).to(t) for t in (torch.bfloat16, torch.half, torch.int16, torch.int8)
        ],
        [(N,)],
        "^(b|i|f)",
    ),
    "widen": (lambda x: (x.float(), x.double(), x.long()), [(N,)], "^(?!complex)"),
    "strided": (lambda x: x[:, ::2] * x[:, ::2], [(3, N)], "."),
    "flip": (lambda x: x.flip(1), [(2, N)], "."),
    "transpose_rows": (lambda x: x.t().contiguous(), [(N, 20)], "."),
    "transpose_columns": (lambda x: x.t().contiguous(), [(20, N)], "."),
    "transpose_and_add": (lambda x, y: y + x.t(), [(N, 33), (33, N)], "."),
    "permute": (lambda x: x.permute(0, 2, 3, 1).contiguous(), [(2, N, 3, 5)], "."),
    "pad": (lambda x: F.pad(x, (1, 2, 1, 0)), [(3, N)], "."),
    "concat": (lambda x, y: torch.cat([x, y.t(), x], 1), [(9, N), (N, 9)], "."),
    "assign": (assign, [(5, around(5)), (3, N)], "."),
    "assign_transposed": (assign_transposed, [(20, around(2)), (N, 20)], "."),
    "update_a_view": (update, [("view", 3, N), (3, N)], "."),
    "gather_rows": (lambda x: x[indices(x, 0)], [(7, N)], "."),
    "gather_columns": (lambda x: x[:, indices(x, 1)], [(3, N)], "."),
    "scatter": (lambda x, y: x.index_put((indices(x, 0) // 2,), y, True), [(7, N), (7, N)], "."),
    "sum_rows": (lambda x: x.sum(1), [(5, N)], "."),
    "sum_columns": (lambda x: x.sum(0), [(5, N)], "."),
    "extremes": (lambda x: (x.amax(0), x.amin(1), x.any(1)), [(19, N)], "^(?!complex)"),
    "argmax": (lambda x: (x.argmax(0), x.argmin(1)), [(19, N)], "int|float"),
    "variance": (lambda x: (x.var(0), x.std(1, correction=0)), [(5, N)], "float"),
    "softmax": (lambda x: (x.softmax(0), x.softmax(1)), [(5, N)], "float"),
    "layer_norm": (lambda x, w: F.layer_norm(x, w.shape, w, w), [(5, N), (N,)], "float"),
    "scan": (lambda x: (x.cumsum(0), x.cumsum(1)), [(3, N)], "."),
    "sort": (lambda x: x.sort(stable=True), [(2, N)], "int|float"),
    "matmul_m": (torch.matmul, [(N, 9), (9, 35)], "^(?!bool)"),
    "matmul_n": (torch.matmul, [(13, 9), (9, N)], "^(?!bool)"),
    "matmul_k": (torch.matmul, [(13, N), (N, 35)], "^(?!bool)"),
    "linear": (lambda x, w, b: F.linear(x, w, b).relu(), [(30, 9), (N, 9), (N,)], "float"),
    "batched_matmul": (lambda x, y: x.mT @ y, [(3, 5, N), (3, 5, 17)], "float"),
    "matrix_vector": (lambda x, y, z: (x @ y, z @ x), [(9, N), (N,), (9,)], "^(?!bool)"),
    "convolution_channels": (
        lambda x, w: F.conv2d(x, w, padding=1),
        [(1, N, 12, 12), (8, N, 3, 3)],
        "float",
    ),
    "convolution_features": (
        lambda x, w: F.conv2d(x, w, stride=2),
        [(2, 3, 7, 7), (N, 3, 3, 3)],
        "float",
    ),
    "convolution_pixels": (lambda x, w: F.conv1d(x, w, padding=1), [(2, 3, N), (9, 3, 3)], "float"),
    "depthwise": (
        lambda x, w: F.conv2d(x, w, padding=1, groups=w.size(0)),
        [(1, N, 5, 6), (N, 1, 3, 3)],
        "float",
    ),
    "pool_channels": (
        lambda x: (F.max_pool2d(x, 3, 2, 1), F.avg_pool2d(x, 2)),
        [(1, N, 6, 6)],
        "float",
    ),
    "pool_pixels": (lambda x: F.max_pool2d(x, 3, 1, 1), [(1, 2, 3, N)], "float"),
    "attention_keys": (
        F.scaled_dot_product_attention,
        [(1, 2, 7, 8), (1, 2, N, 8), (1, 2, N, 8)],
        "float",
    ),
    "attention_causal": (
        lambda x: F.scaled_dot_product_attention(x, x, x, is_causal=True),
        [(1, 2, N, 8)],
        "float",
    ),
}


class Guarded:
    """A tensor of -1, 0 and 1, whose sums and products are exact, inside a larger block."""

    def __init__(self, shape, size, dtype):
        is_view = shape[0] == "view"
        sizes = [size if n is N else n(size) if callable(n) else n for n in shape[is_view:]]
        # The rows of a view have guard bytes between them too.
        whole = [*sizes[:-1], sizes[-1] + 3 * is_view]
        count = math.prod(whole) * dtype.itemsize
        self._block = torch.full([count + 2 * GUARD_BYTES], GUARD, dtype=torch.uint8)
        inside = self._block[GUARD_BYTES:-GUARD_BYTES].view(dtype).view(whole)
        self.tensor = inside[..., : sizes[-1]].detach()
        self.tensor.copy_(torch.randint(-1, 2, sizes))

    def assert_intact(self):
        self.tensor.unsqueeze(-1).view(torch.uint8).fill_(GUARD)
        assert self._block.eq(GUARD).all(), "it wrote outside an argument"


def widened(x):
    """Eager rounds some partial results to 16 bits."""
    return x.float() if x.dtype in (torch.float16, torch.bfloat16) else x.clone()


def check_call(function, compiled, shapes, size, dtype):
    guarded = [Guarded(shape, size, dtype) for shape in shapes]
    ours = [each.tensor for each in guarded]
    theirs = list(map(widened, ours))
    got, want = (compiled(*ours), ours), (function(*theirs), theirs)
    for actual, expected in zip(tree_leaves(got), tree_leaves(want), strict=True):
        if actual is not None:
            error = TOLERANCES.get(actual.dtype, 0)
            torch.testing.assert_close(actual, expected.to(actual.dtype), rtol=error, atol=error)
    for each in guarded:
        each.assert_intact()


def check(name, dtype, sizes, is_dynamic, options):
    """Returns what is wrong at each size where something is."""
    function, shapes, _ = KERNELS[name]
    torch._dynamo.reset()
    torch.manual_seed(0)
    options = {"fallback": False, **options}
    compiled = torch.compile(
        lambda *args: function(*args),
        backend="tenon",
        fullgraph=True,
        dynamic=is_dynamic,
        options=options,
    )
    failures = []
    with torch.no_grad(), torch._dynamo.config.patch(recompile_limit=2 * len(SIZES)):
        for size in sizes:
            try:
                check_call(function, compiled, shapes, size, DTYPES[dtype])
            except (AssertionError, RuntimeError) as error:
                kind = "dynamic" if is_dynamic else "static"
                cause = " ".join(str(error).split())[:200]
                failures.append(f"WRONG {name} {dtype} {kind} {size}: {cause}")
    return failures


def cases(pattern=""):
    for name, (_, _, takes) in KERNELS.items():
        for dtype in DTYPES:
            if re.search(takes, dtype) and re.search(pattern, f"{name} {dtype}"):
                yield name, dtype


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", default="", help='a pattern for cases such as "pad bfloat16"')
    parser.add_argument("--target", default="cpu")
    parser.add_argument("--cpu", default="host")
    parser.add_argument("--tune", default="")
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES)
    parser.add_argument("--share", type=float, default=1, help="of the compilations, by a seed")
    settings = parser.parse_args()
    if "TENON_GUARD_PAGES" not in os.environ:
        # The runtime reads it once, so each side takes a process.
        command, sides = [sys.executable, *sys.argv], ("after", "before")
        environments = ({**os.environ, "TENON_GUARD_PAGES": side} for side in sides)
        runs = [subprocess.Popen(command, env=environment) for environment in environments]
        return max(abs(run.wait()) for run in runs)
    faulthandler.enable()
    os.environ["TENON_CACHE_MB"] = "0"
    torch.set_num_threads(1)
    options = {name: getattr(settings, name) for name in ("target", "cpu", "tune")}
    chance = random.Random(os.environ["TENON_GUARD_PAGES"])
    count = failed = 0
    for name, dtype in cases(settings.k):
        print(name, dtype, end="    \r", file=sys.stderr)
        static = [size for size in settings.sizes if chance.random() < settings.share]
        dynamic = settings.sizes if chance.random() < settings.share else []
        failures = check(name, dtype, static, False, options) + check(
            name, dtype, dynamic, True, options
        )
        print(*failures, sep="\n", end="\n" * bool(failures), flush=True)
        count, failed = count + len(static) + len(dynamic), failed + len(failures)
    print(
        f"guard pages {os.environ['TENON_GUARD_PAGES']}: {count - failed} passed, {failed} failed"
    )
    return bool(failed or not count)


if __name__ == "__main__":
    sys.exit(main())
