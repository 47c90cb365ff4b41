"""The ops that Tenon decomposes or imports by a formula of its own, on PyTorch's own samples."""

import math
import random

import mpmath
import pytest
import tenon
import torch
import torch.nn.functional as F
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
    torch.float64: "histogram histogramdd slice_scatter",
    torch.int64: "bincount gcd linspace.tensor_overload nn.functional.avg_pool2d sort unique",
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


GRADIENTS = """
    _segment_reduce.offsets _upsample_bilinear2d_aa cdist grid_sampler_2d grid_sampler_3d
    index_fill nn.functional.embedding_bag nn.functional.pdist
"""


@pytest.mark.targets("cpu")
@pytest.mark.parametrize("name", GRADIENTS.split())
def test_gradients_of_samples(name):
    op = OPS[name]
    samples = op.sample_inputs("cpu", torch.float64, requires_grad=True)
    samples = [
        each for each in samples if not each.kwargs.get("max_norm") and each.input.numel() > 1
    ]
    for sample in random.Random(0).sample(samples, 2):
        torch._dynamo.reset()
        args, outcomes = (sample.input, *sample.args), []
        inputs = [x for x in args if getattr(x, "requires_grad", False)]
        with torch.enable_grad():
            for function in compile_whole(lambda *args, **kwargs: op.op(*args, **kwargs)), op.op:
                result = function(*args, **sample.kwargs)
                outcomes.append(torch.autograd.grad(result.sin().sum(), inputs))
        assert_same(*outcomes, strides=False)


def test_assignment_of_several_values_through_a_mask():
    def assign(x, values):
        x[:, x[0] > 2] = values

    check(assign, torch.arange(10.0).view(2, 5), torch.randn(2, 2))
    with pytest.raises(RuntimeError, match="more or fewer elements"):
        compile_whole(assign)(torch.ones(2, 5), torch.randn(2, 2))


@pytest.mark.targets("cpu", "interpreter", "cuda-emulated")
@pytest.mark.parametrize("dtype", [torch.uint8, torch.int16, torch.int64, torch.complex64])
def test_a_view_as_another_width(dtype):
    check(lambda x: (x + 1).view(dtype).flip(1), torch.randn(3, 8), exact=True)


def test_mode_leaves_only_the_indices_of_long_rows_to_eager():
    x = torch.randint(5, (16, 40))
    check(lambda x: (x.mode(0), x.mode(1).values), x)
    with pytest.warns(tenon.FallbackWarning, match="aten.mode"):
        check(lambda x: x.mode(1), x, fallback=True)


def test_a_result_with_gaps():
    def update(x):
        return torch.empty_strided((3, 4), (10, 2)).copy_(x), x[:, ::2].select_scatter(
            x[0, :2], 0, 1
        )

    check(update, torch.randn(3, 4))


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


EXACT = {
    "erfc": mpmath.erfc,
    "erfcx": lambda x: mpmath.erfc(x) * mpmath.exp(x * x),
    "erfinv": mpmath.erfinv,
    "i0e": lambda x: mpmath.besseli(0, x) * mpmath.exp(-abs(x)),
    "i1": lambda x: mpmath.besseli(1, x),
    "modified_bessel_k1": lambda x: mpmath.besselk(1, x),
    "scaled_modified_bessel_k0": lambda x: mpmath.besselk(0, x) * mpmath.exp(x),
}


@pytest.mark.targets("cpu")
@pytest.mark.parametrize(("dtype", "error"), [(torch.float, 7e-8), (torch.double, 3e-14)])
@pytest.mark.parametrize("name", EXACT)
def test_fitted_function_has_its_digits(name, dtype, error):
    x = torch.cat([torch.logspace(-9, 0, 30), torch.linspace(0.1, 9, 60)]).to(dtype)
    if name == "erfinv":
        x = torch.cat([x[x < 1], 1 - 2.0 ** -torch.arange(1, 24, dtype=dtype)])
    if "bessel_k" not in name:
        x = torch.cat([x, -x])
    with mpmath.workdps(30):
        want = [float(EXACT[name](mpmath.mpf(each))) for each in x.tolist()]
    got = compile_whole(getattr(torch.special, name))(x)
    torch.testing.assert_close(
        got.double(), torch.tensor(want, dtype=torch.double), rtol=error, atol=0
    )


@pytest.mark.targets("cpu")
@pytest.mark.parametrize("dtype", [torch.float, torch.double])
def test_normal_quantiles_of_tiny_shares(dtype):
    limits = torch.finfo(dtype)
    least = math.log2(limits.smallest_normal * limits.eps)
    p = torch.cat([torch.linspace(least, 0, 200, dtype=dtype).exp2(), torch.tensor(EDGES)])
    want = torch.special.ndtri(p.double()).to(dtype)
    got = compile_whole(torch.special.ndtri)(p)
    torch.testing.assert_close(got, want, rtol=8 * limits.eps, atol=0, equal_nan=True)


def test_zeta_of_an_infinite_exponent():
    check(torch.special.zeta, torch.tensor(math.inf), torch.tensor([-3.3, -2, -0.5, 0.5, 1, 2]))


@pytest.mark.parametrize("order", [1, 2, 3, 8, 19])
def test_polygamma_on_both_sides_of_zero(order):
    x = torch.cat([torch.linspace(-9.3, 30, 77), torch.tensor([-0.5, -2.5, -1e-9, 0])]).double()
    x = x[:-2] if order == 1 else x
    want = torch.polygamma(order, x)
    torch.testing.assert_close(
        compile_whole(torch.polygamma)(order, x), want, rtol=1e-8, atol=1e-8 * math.factorial(order)
    )


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("mode", ["reflect", "replicate", "circular"])
@pytest.mark.parametrize("amounts", [(2, 3, 4, 1), (0, 1, 0, 0), (-1, 2, 1, 0)])
def test_padding_with_own_elements(amounts, mode, dynamic):
    def pad(x):
        return F.pad(x, amounts, mode)

    x = torch.randn(2, 5, 6, 3).permute(0, 3, 1, 2)
    assert_same(compile_whole(pad, dynamic)(x), pad(x), exact=True)


@pytest.mark.parametrize("dynamic", [False, True])
def test_adaptive_maxima_with_ties_and_nans(dynamic):
    def pool(x):
        return F.adaptive_max_pool3d(x, (2, 7, 3), return_indices=True)

    x = torch.randint(0, 3, (2, 5, 4, 11)).float()
    x[0, :, 1] = torch.where(x[0, :, 1] == 2, math.nan, -math.inf)
    x[1, :3] = -math.inf
    assert_same(compile_whole(pool, dynamic)(x), pool(x), exact=True)


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
def test_grid_sample(mode, padding):
    def sample(x, grid):
        return [F.grid_sample(x, grid, mode, padding, corners) for corners in (False, True)]

    x, grid = torch.randn(2, 3, 5, 9), torch.randint(-24, 25, (2, 7, 6, 2)) / 8
    assert_same(compile_whole(sample)(x, grid), sample(x, grid))


def test_taps_outside_the_image_read_nothing():
    def sample(x, grid):
        return F.grid_sample(x, grid, align_corners=True)

    x, grid = torch.full((1, 1, 2, 2), math.inf), torch.full((1, 1, 1, 2), 9.0)
    assert compile_whole(sample)(x, grid).item() == 0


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
        "chebyshev_polynomial_u",
        "chebyshev_polynomial_v",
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
