"""The ops that Tenon decomposes or imports by a formula of its own, on PyTorch's own samples."""

import math
import random

import pytest
import torch
from checks import TARGET, assert_same, check, compile_whole

pytest.importorskip("expecttest")
from torch.testing._internal.common_methods_invocations import op_db

OPS = {f"{op.name}.{op.variant_test_name}".rstrip("."): op for op in op_db}
BY_DTYPE = {
    torch.float32: """
        _segment_reduce.lengths _upsample_bilinear2d_aa addbmm as_strided_scatter bucketize cdist
        cummax diagonal_scatter frexp grid_sampler_3d histc index_reduce.mean kthvalue logcumsumexp
        masked_scatter median nanmedian narrow nextafter nn.functional.adaptive_max_pool2d
        nn.functional.conv_transpose2d nn.functional.embedding_bag nonzero put repeat_interleave
        scatter_reduce.amax scatter_reduce.prod searchsorted sort take tensor_split topk unfold
    """,
    torch.int64: "gcd linspace.tensor_overload nn.functional.avg_pool2d sort",
    torch.complex64: "acos asinh atanh cumprod log1p pow prod sqrt tanh var view_as_real",
}
CASES = [(name, dtype) for dtype, names in BY_DTYPE.items() for name in names.split()]


@pytest.mark.parametrize(("name", "dtype"), CASES, ids=str)
def test_samples(name, dtype):
    op = OPS[name]
    samples = list(op.sample_inputs("cpu", dtype))
    for sample in random.Random(0).sample(samples, min(len(samples), 3 if TARGET == "cpu" else 1)):
        torch._dynamo.reset()
        check(
            lambda args, kwargs: op.op(*args, **kwargs),
            (sample.input, *sample.args),
            sample.kwargs,
            strides=False,
        )


EDGES = [0.0, -0.0, 1.0, -1.0, 2.0, -2.0, 0.5, math.inf, -math.inf, math.nan]
UNARY = """
    airy_ai bessel_j0 bessel_j1 bessel_y0 bessel_y1 digamma erfc erfcx erfinv gammaln i0 i1e
    modified_bessel_k0 scaled_modified_bessel_k1 ndtri
"""


@pytest.mark.parametrize("name", UNARY.split())
def test_special_function(name):
    function = getattr(torch.special, name)
    x = torch.cat([torch.randn(300, dtype=torch.double) * scale for scale in (0.3, 2, 8)]).float()
    x = torch.cat([x, torch.tensor(EDGES[:7])])
    # Eager's Bessel functions in f32 have fewer digits than that.
    torch.testing.assert_close(
        compile_whole(function)(x),
        function(x.double()).float(),
        rtol=1e-5,
        atol=2e-6,
        equal_nan=True,
    )


@pytest.mark.parametrize("name", ["gammainc", "gammaincc", "zeta"])
def test_special_function_of_two(name):
    function = getattr(torch.special, name)
    values = torch.tensor([0, 1e-3, 0.5, 1, 1.5, 3, 20, 22, 500, 510, math.nan, -1])
    if name != "zeta":
        values = torch.cat([values, torch.tensor([3e6, 3.002e6, math.inf])])
    a, x = values[:, None], values
    torch.testing.assert_close(
        compile_whole(function)(a, x),
        function(a.double(), x.double()).float(),
        rtol=1e-5,
        atol=1e-7,
        equal_nan=True,
    )


@pytest.mark.parametrize(
    "name",
    [
        "chebyshev_polynomial_t",
        "shifted_chebyshev_polynomial_w",
        "hermite_polynomial_h",
        "hermite_polynomial_he",
        "laguerre_polynomial_l",
        "legendre_polynomial_p",
    ],
)
def test_polynomial(name):
    function = getattr(torch.special, name)
    x, n = torch.linspace(-2, 2, 17, dtype=torch.double), torch.tensor([-1, 0, 1, 2, 3, 9])[:, None]
    assert_same(compile_whole(function)(x, n), function(x, n))


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.uint8, torch.bool])
def test_sort_is_stable_and_puts_nan_last(dtype, dynamic):
    def both_ways(x):
        return x.sort(stable=True), x.sort(dim=0, stable=True, descending=True)

    compiled = compile_whole(both_ways, dynamic)
    for shape in (5, 37), (18, 2):
        x = torch.randint(0, 6, shape).to(dtype)
        if dtype.is_floating_point:
            x = torch.where(x == 3, math.nan, x - 1)
        assert_same(compiled(x), both_ways(x), exact=True)


@pytest.mark.parametrize(("size", "k"), [(4099, 1), (4099, 7), (640, 10)])
def test_topk_of_long_rows_is_that_of_a_stable_sort(size, k):
    x = torch.stack([torch.randn(size), torch.randint(9, [size]), torch.full([size], -math.inf)], 1)
    x[[5, -1], 0] = math.nan
    want = [each[:k] for each in x.sort(dim=0, descending=True, stable=True)]
    assert_same(compile_whole(lambda x: x.topk(k, 0))(x), want, exact=True, strides=False)


@pytest.mark.parametrize("threshold", [-9, 0, 9])
def test_sizes_that_the_data_decides(threshold):
    def select(x, limit):
        mask = x > limit
        return x[mask] * 2, x.masked_select(mask[0]), mask.nonzero(), x[mask[:, 0]].sum(0)

    check(select, torch.randn(5, 4), torch.tensor(threshold), strides=False)


@pytest.mark.parametrize("function", [torch.floor_divide, torch.copysign, torch.xlogy, torch.hypot])
def test_a_result_has_the_layout_of_its_first_operand(function):
    x, y = torch.rand(3, 4).T + 1, torch.rand(4, 3) + 1
    check(lambda x, y: (function(x, y), function(y, x)), x, y)
