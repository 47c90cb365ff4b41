import math

import pytest
import torch
import torch.nn.functional as F
from checks import assert_same, check, compile_whole

both_sizes = pytest.mark.parametrize("dynamic", [False, True])
# The instructions to use, and the vectors to schedule for. Any x86 host runs the last two.
processors = pytest.mark.parametrize(
    "processor",
    [
        pytest.param({}, id="host"),
        pytest.param({"cpu": "x86-64"}, id="sse2", marks=pytest.mark.targets("cpu")),
        pytest.param({"tune": "x86-64-v4"}, id="512-bit", marks=pytest.mark.targets("cpu")),
    ],
)


@processors
@pytest.mark.parametrize(
    ("m", "k", "n"),
    [
        (1, 300, 77),
        (77, 300, 1),
        (5, 1, 9),
        (7, 3, 5),
        (97, 131, 67),
        (600, 64, 130),
        (13, 5003, 35),
    ],
)
def test_matmul(m, k, n, processor):
    def function(a, b, at, bt):
        return a @ b, at.T @ b, a @ bt.T

    check(function, *(torch.randn(s) for s in [(m, k), (k, n), (k, m), (n, k)]), **processor)


@pytest.mark.targets("cpu")
@processors
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.double])
def test_few_deep_rows(dtype, processor):
    def function(x, w, batch):
        return F.linear(x, w).relu(), F.linear(x[0], w), F.linear(x[:2], w), x @ batch.mT

    compiled = compile_whole(function, dynamic=None, **processor)
    weights = torch.randn(71, 301, dtype=dtype), torch.randn(3, 6, 301, dtype=dtype)
    # The rows are static at first, and then dynamic.
    for rows in (7, 3, 24, 25):
        x = torch.randn(rows, 301, dtype=dtype)
        assert_same(compiled(x, *weights), function(x, *weights))


@pytest.mark.targets("cpu")
@processors
@pytest.mark.parametrize("shape", [(16, 16), (32, 48), (45, 37), (19, 2100)])
def test_transposed_operands(shape, processor):
    def function(x, y, half):
        return x + y.mT, (x * y.mT).exp() / (x + 3), half.mT.contiguous()

    y = torch.randn(2, *shape).mT.contiguous()
    check(function, torch.rand(2, *shape), y, y.bfloat16(), **processor)


@pytest.mark.parametrize("dtype", [torch.half, torch.bfloat16, torch.double, torch.complex64])
def test_matmul_of_other_floats(dtype):
    check(torch.matmul, torch.randn(2, 31, 50, dtype=dtype), torch.randn(2, 50, 21, dtype=dtype))


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int32])
def test_integer_matmul_wraps(dtype):
    a, b = (torch.randint(10**5, shape).to(dtype) for shape in [(9, 20), (20, 11)])
    check(torch.matmul, a, b)


def test_one_dynamic_product_serves_all_sizes():
    def function(c, a, b):
        return torch.addmm(c, a, b, beta=0.5, alpha=2).relu()

    compiled = compile_whole(function, dynamic=True)
    for number, (m, k, n) in enumerate([(3, 4, 5), (64, 2500, 16), (301, 17, 99), (2, 2, 2)]):
        args = torch.randn(n), torch.randn(m, k), torch.randn(k, n)
        with torch.compiler.set_stance("fail_on_recompile" if number else "default"):
            assert_same(compiled(*args), function(*args))


@processors
@pytest.mark.parametrize(
    ("shape", "features", "options"),
    [
        ((2, 3, 23, 19), 20, {"kernel_size": 7, "stride": 2, "padding": 3}),
        ((2, 32, 9, 11), 48, {"kernel_size": 3, "padding": 1}),
        ((1, 16, 9, 11), 8, {"kernel_size": (3, 2), "dilation": 2}),
        ((2, 24, 8, 8), 17, {"kernel_size": 1, "stride": 2, "bias": False}),
        ((2, 12, 9, 9), 24, {"kernel_size": 3, "padding": 1, "groups": 3}),
        ((2, 12, 9, 9), 12, {"kernel_size": 3, "padding": 1, "groups": 12}),
        ((2, 37, 9, 70), 37, {"kernel_size": 7, "padding": 3, "groups": 37}),
        ((2, 16, 9, 11), 3, {"kernel_size": 3, "padding": (0, 2)}),
        ((1, 400, 5, 5), 16, {"kernel_size": 3, "padding": 1}),
        ((3, 5, 40), 9, {"kernel_size": 5, "padding": 2}),
        ((1, 4, 5, 6, 7), 8, {"kernel_size": 3, "padding": 1}),
    ],
)
def test_convolution(shape, features, options, processor):
    layer = getattr(torch.nn, f"Conv{len(shape) - 2}d")(shape[1], features, **options)
    check(layer, torch.randn(shape), **processor)


@both_sizes
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_convolution_block(layout, dynamic):
    norm = torch.nn.BatchNorm2d(16).eval()
    norm.running_mean.normal_()
    norm.running_var.uniform_(0.5, 2)
    convolutions = [torch.nn.Conv2d(channels, 16, 3, padding=1) for channels in (5, 16)]
    block = torch.nn.Sequential(convolutions[0], norm, torch.nn.ReLU(), convolutions[1])
    x = torch.randn(2, 5, 13, 10).contiguous(memory_format=layout)
    check(block, x, dynamic=dynamic, freezing=True)


@both_sizes
@pytest.mark.parametrize("ceil_mode", [False, True])
def test_pooling(ceil_mode, dynamic):
    def function(x):
        return [
            *F.max_pool2d(x, 3, 2, 1, ceil_mode=ceil_mode, return_indices=True),
            F.max_pool2d(x, (2, 3), dilation=2, ceil_mode=ceil_mode),
            F.avg_pool2d(x, 3, 2, 1, ceil_mode),
            F.avg_pool2d(x, (3, 2), 2, 1, ceil_mode, count_include_pad=False),
        ]

    x = torch.randint(5, (2, 3, 12, 17)).float()
    x[0, 0, 3:5, 4], x[1, 1, :3] = math.nan, -math.inf
    check(function, x, dynamic=dynamic)


@processors
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_rows(dtype, processor):
    def function(x, w):
        return [
            x.softmax(-1),
            x.log_softmax(1),
            F.layer_norm(x, w.shape, w, w),
            F.gelu(x),
            F.gelu(x, approximate="tanh"),
        ]

    check(function, torch.randn(3, 21, 101).to(dtype), torch.randn(101).to(dtype), **processor)


@both_sizes
@pytest.mark.parametrize("kind", ["plain", "causal", "bool", "float", "grouped"])
def test_attention(kind, dynamic):
    def function(q, k, v, mask):
        options = {"is_causal": kind == "causal", "enable_gqa": kind == "grouped"}
        return F.scaled_dot_product_attention(q, k, v, mask, **options)

    heads = 2 if kind == "grouped" else 4
    q = torch.randn(3, 150, 4, 24).transpose(1, 2)
    k, v = torch.randn(3, heads, 301, 24), torch.randn(3, heads, 301, 24)
    masks = {"bool": torch.rand(3, 1, 150, 301) < 0.8, "float": torch.randn(150, 301)}
    masks["bool"][1, 0, 7] = False
    check(function, q, k, v, masks.get(kind), dynamic=dynamic)


@both_sizes
@pytest.mark.parametrize(("queries", "keys"), [(200, 200), (301, 130), (1, 40), (37, 1)])
def test_causal_attention(queries, keys, dynamic):
    def function(q, k, v):
        return F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)

    check(function, torch.randn(2, 4, queries, 8), *torch.randn(2, 2, 2, keys, 8), dynamic=dynamic)


@pytest.mark.targets("cpu")
@both_sizes
def test_causal_attention_skips_what_it_masks_and_a_formula_does_not(dynamic):
    def both(q, k, v):
        scores = (q @ k.mT).masked_fill(
            torch.arange(q.size(2))[:, None] < torch.arange(k.size(2)), -math.inf
        )
        return F.scaled_dot_product_attention(q, k, v, is_causal=True), scores.softmax(-1) @ v

    q, k, v = torch.randn(3, 2, 2, 600, 8)
    v[..., -1, :] = math.nan
    skipped, spelled = compile_whole(both, dynamic)(q, k, v)
    assert skipped[..., :300, :].isfinite().all() and spelled.isnan().all()


@pytest.mark.targets("cpu")
@both_sizes
@pytest.mark.parametrize("freezing", [False, True])
@pytest.mark.parametrize(("channels", "depth"), [(5, 33), (6, 34), (64, 0)])
def test_bf16_in_pairs(channels, depth, freezing, dynamic):
    convolution = torch.nn.Conv2d(channels, 70, 3).bfloat16()
    weight = torch.nn.Parameter(torch.randn(20, depth).bfloat16())

    def function(x, a, b):
        return convolution(x), F.linear(a, weight), a @ b, b.mT @ b

    shapes = [(2, channels, 9, 8), (3, 301, depth), (3, depth, 131)]
    args = (torch.randn(shape).bfloat16() for shape in shapes)
    check(function, *args, dynamic=dynamic, freezing=freezing, tune="cooperlake")
