"""Where eager's kernel differs from PyTorch's formula for it, Tenon follows the kernel."""

import pytest
import tenon
import torch
import torch.nn.functional as F
from checks import TARGET, assert_same, check, compile_whole, copies
from torch.func import grad

aten = torch.ops.aten
HAS_VALUES = not TARGET.startswith("iree-")


def last(x):
    return x.contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize("dynamic", [False, True])
def test_channels_last_survives(dynamic):
    def function(x, weight):
        rolled = x.roll(1, 0)
        return (
            rolled,
            rolled.as_strided((4, 6), (5, 1), 0) + 1,
            F.channel_shuffle(x, 3),
            F.conv_transpose2d(x.contiguous(), weight, None, 2, 1, 1),
            grad(lambda x: F.conv2d(x, weight).square().sum())(x.contiguous()),
        )

    check(function, last(torch.randn(2, 6, 4, 5)), last(torch.randn(6, 6, 3, 3)), dynamic=dynamic)


@pytest.mark.parametrize("trains", [False, True])
def test_a_reshape_is_a_view_only_where_it_is_in_eager(trains):
    def function(x):
        rolled, kept = x.roll(1, 0), x.roll(1, 1)
        rolled.reshape(2, -1).add_(1)
        return rolled * 1, kept.reshape(2, -1), kept.flatten(), kept.contiguous()

    with torch.set_grad_enabled(trains):
        check(function, last(torch.randn(2, 6, 4, 5)).requires_grad_(trains))


@pytest.mark.parametrize("special", [torch.nan, torch.inf])
@pytest.mark.targets("cpu")
def test_a_special_value_spreads_no_further_than_in_eager(special):
    def function(x, weight):
        return (
            F.conv_transpose2d(x, weight, stride=2),
            F.conv_transpose2d(
                x, weight[..., :1], weight[0, :, 0, 0], stride=(4, 2), padding=(1, 0)
            ),
            F.interpolate(x, scale_factor=2.0, mode="bilinear"),
        )

    x = torch.randn(1, 2, 6, 6)
    x[0, 1, 3, 3] = special
    check(function, x, torch.randn(2, 3, 3, 3))


@pytest.mark.parametrize("op", [aten._embedding_bag, aten._embedding_bag_forward_only])
@pytest.mark.parametrize("includes_last", [False, True])
@pytest.mark.parametrize(("mode", "padding"), [(0, -1), (0, 2), (1, -1), (2, -1)])
@pytest.mark.targets("cpu")
def test_side_results_of_embedding_bag(op, includes_last, mode, padding):
    def function(*tensors):
        return op(*tensors, False, mode, False, None, includes_last, padding)

    check(function, torch.randn(6, 2), torch.tensor([1, 2, 3, 2, 5]), torch.tensor([0, 2, 2, 5]))


@pytest.mark.parametrize(
    ("mode", "shape", "scales"),
    [
        ("nearest", (1, 1, 4, 4), (1.2, 1.75)),
        ("nearest", (1, 2, 4, 7), (2.2, 2.1)),
        # Eager's kernel for large images, and that for one dimension, follow the scale.
        ("nearest", (1, 1, 4, 100), (1.2, 2.0)),
        ("nearest", (1, 1, 4), (1.2,)),
        ("nearest-exact", (1, 1, 4, 4), (1.2, 2.2)),
        ("linear", (1, 2, 4), (1.2,)),
        ("bilinear", (1, 2, 4, 5), (1.2, 1.5)),
        ("trilinear", (1, 1, 3, 4, 5), (1.3, 1.0, 2.1)),
    ],
)
@pytest.mark.targets("cpu")
def test_resizing_by_a_scale_that_keeps_or_doubles_a_size(mode, shape, scales):
    resize, x = torch.nn.Upsample(scale_factor=scales, mode=mode), torch.randn(shape)
    for dynamic in False, True:
        check(lambda x: resize(x), x, dynamic=dynamic)
    program = torch.export.export(resize, (x,))
    before = str(program)
    assert_same(tenon.export(program).compile()(x), resize(x))
    assert str(program) == before


@pytest.mark.parametrize("change", [lambda x: x * 1e29, lambda x: x * 1e-29, lambda x: x + 1e6])
def test_variance_accumulates_in_f64(change):
    def function(x):
        return x.std(), x.std(1), *torch.std_mean(x, 0), torch.var_mean(x * 2.0**29, 1)[1]

    x = change(torch.randn(20, 30))
    exact = [each.float() for each in function(x.double())]
    torch.testing.assert_close(compile_whole(function)(x), exact, rtol=1e-6, atol=0)


VIEWS = {
    "unfold with gaps": lambda x: x.unfold(1, 2, 3),
    "unfold with a rest": lambda x: x.unfold(1, 3, 3)[1:],
    "unfold that tiles": lambda x: x.unfold(1, 4, 4),
    "unfold that overlaps": lambda x: x[1].unfold(0, 3, 2),
    "as_strided": lambda x: x.as_strided((2, 3), (9, 2), 1),
    "diagonal": lambda x: x.diagonal(1),
    "expand": lambda x: x[:1].expand(3, -1),
    "split": lambda x: x.split(3, 1)[1].T,
    "dtype": lambda x: x.view(torch.int32)[::2],
    "complex": lambda x: torch.view_as_complex(x.view(4, 4, 2)).imag,
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.targets("cpu")
@pytest.mark.filterwarnings("ignore::tenon.FallbackWarning")
def test_a_write_through_a_view(view):
    def fill(x):
        y = x + 1
        VIEWS[view](x).fill_(7)
        VIEWS[view](y).zero_()
        return y

    def clip(x):
        F.relu(VIEWS[view](x), True)

    for function in [fill] if view == "expand" else [fill, clip]:
        check(function, torch.randn(4, 8), fallback=True)


def test_reading_through_unfold_after_a_write_compiles():
    check(lambda x: x.relu_().unfold(0, 2, 3).contiguous() * 2, torch.randn(8))


def shift(x):
    x[1:] = x[:-1]


PAIR, ONES = torch.tensor([1, -2]), torch.ones(2, 2)
RAISING = {
    "probability": (F.binary_cross_entropy, torch.tensor([0.2, 1.5]), torch.zeros(2)),
    "target": (F.binary_cross_entropy, torch.full((2,), 0.5), torch.tensor([0.0, 2.0])),
    "quantile": (torch.nanquantile, torch.ones(4), torch.tensor([-0.1])),
    "offsets": (F.embedding_bag, torch.arange(3), torch.ones(4, 2), torch.tensor([1, 2])),
    "shape": (lambda x, i, y: x.index_add(0, i, y), torch.ones(3, 2), PAIR.abs(), torch.ones(2)),
    "overlap": (shift, torch.arange(5.0)),
}


@pytest.mark.parametrize("case", RAISING)
@pytest.mark.parametrize("trains", [False, True])
def test_a_check_of_eagers(case, trains):
    function, *args = RAISING[case]
    with pytest.raises(RuntimeError):
        function(*copies(args))
    with torch.set_grad_enabled(trains), pytest.raises(RuntimeError) as caught:
        args = [x.clone().requires_grad_(trains and x.is_floating_point()).clone() for x in args]
        compile_whole(lambda *args: function(*args))(*args)
    assert not isinstance(caught.value, torch._dynamo.exc.TorchDynamoException)


BAD_INDEXING = {
    "index_add": lambda x, i: x.index_add(0, i, ONES),
    "index_add_": lambda x, i: x.clone().index_add_(0, i, ONES, alpha=2),
    "index_copy": lambda x, i: x.index_copy(0, i, ONES),
    "index_reduce": lambda x, i: x.index_reduce(0, i, ONES, "amax"),
    "index_select": lambda x, i: x.index_select(0, i),
    "max_unpool": lambda x, i: F.max_unpool1d(x[None, None, 0], i[None, None], 2),
    "embedding": lambda x, i: F.embedding(i, x),
    "nll_loss": lambda x, i: F.nll_loss(x.T, i),
}


@pytest.mark.parametrize("op", BAD_INDEXING)
@pytest.mark.filterwarnings("ignore:index_reduce")
def test_a_negative_index_where_eager_takes_none(op):
    check(BAD_INDEXING[op], torch.randn(4, 2), PAIR.abs())
    detail = ": -2, for a dimension of size 4" * HAS_VALUES
    with pytest.raises(IndexError, match=f"out of range{detail}"):
        compile_whole(BAD_INDEXING[op])(torch.randn(4, 2), PAIR)


@pytest.mark.targets("cpu")
def test_a_mask_that_broadcasts_the_input():
    def function(x, mask):
        return x.masked_select(mask) * 2

    check(function, torch.randn(5), torch.ones(4, 5, dtype=torch.bool))


ODD_OPERANDS = {
    "no channels": (F.conv2d, (2, 0, 5, 5), (4, 0, 3, 3), (4,)),
    "no images": (grad(lambda w, x: F.conv2d(x, w).sum()), (4, 2, 3, 3), (0, 2, 5, 5)),
    "no images, transposed": (
        grad(lambda w, b, x: F.conv_transpose2d(x, w, b, groups=2).sum(), (0, 1, 2)),
        *((4, 3, 3, 3), (6,), (0, 4, 5, 5)),
    ),
    "weight of another rank": (F.batch_norm, (1, 3, 2, 2), (3,), (3,), (3, 1, 1, 1), (3,)),
    "bias of another rank": (F.batch_norm, (1, 3, 2, 2), (3,), (3,), (3,), (3, 1, 1, 1)),
}


@pytest.mark.parametrize("case", ODD_OPERANDS)
def test_odd_operands_compile(case):
    function, *shapes = ODD_OPERANDS[case]
    check(lambda *args: function(*args), *(torch.rand(shape) + 1 for shape in shapes))


@pytest.mark.parametrize("source", [torch.float16, torch.bfloat16, torch.int16])
@pytest.mark.parametrize("result", [torch.float16, torch.bfloat16, torch.int16])
@pytest.mark.targets("cpu", "cuda-emulated")
def test_a_view_between_16_bit_dtypes_keeps_every_bit(source, result):
    bits = torch.arange(-(2**15), 2**15).to(torch.int16)
    viewed = compile_whole(lambda x: x.flip(0).view(result).clone())(bits.view(source))
    assert viewed.view(torch.int16).equal(bits.flip(0))


def test_an_update_in_place_keeps_the_strides_of_its_target():
    class Updates(torch.nn.Module):
        def forward(self, x):
            masked, summed, plain = x * 2, x * 3, torch.empty(x.shape)
            masked.masked_fill_(x > 0, 0)
            summed.transpose(0, 1).cumsum_(2)
            torch.add(x, x, out=plain)
            return [y.as_strided((7,), (2,)) + 1 for y in (masked, summed, plain)]

    x = last(torch.randn(2, 3, 4, 5))
    check(Updates(), x)
    check(lambda x: (x * 2).tril_(), x, dynamic=True)
    assert_same(tenon.export(Updates(), (x,)).compile(TARGET)(x), Updates()(x))


@pytest.mark.parametrize("op", [torch.max, torch.prod, lambda x: x.maximum(x.detach().neg())])
def test_gradients_that_have_a_second_formula_for_tracing(op):
    def differentiate(function):
        x = last(torch.linspace(0.9, 1.1, 120).view(2, 3, 4, 5)).requires_grad_()
        y = function(x)
        return torch.autograd.grad(y, x, torch.ones_like(y))

    with torch.enable_grad():
        assert_same(differentiate(compile_whole(lambda x: op(x))), differentiate(op))


def test_polygamma_in_place():
    check(lambda x: x.polygamma_(2) + 1, torch.rand(3, 4) + 0.5)
    x = (torch.rand(3, 4) + 0.5).T.requires_grad_()
    with torch.enable_grad():
        result = torch.compile(lambda x: (x * 1).polygamma_(2), backend="tenon")(x)
        (gradient,) = torch.autograd.grad(result, x, torch.ones_like(x))
    torch.testing.assert_close(gradient, x.polygamma(3), check_stride=True)


def test_zeta_of_an_infinite_exponent():
    check(torch.special.zeta, torch.full((4,), torch.inf), torch.tensor([0.5, 1.0, 1.5, 20.0]))


@pytest.mark.parametrize("name", ["addcmul_", "addcdiv_"])
@torch.enable_grad()
def test_gradient_of_a_fused_add_in_place_keeps_strides(name):
    def update(x, a, b):
        return getattr(x.clone(), name)(a, b, value=2.0)

    def gradients(function):
        torch.manual_seed(0)
        inputs = [(torch.rand(5, 5) + 1).t().requires_grad_() for _ in range(3)]
        result = function(*inputs)
        return torch.autograd.grad(result, inputs, torch.ones_like(result))

    torch.testing.assert_close(
        gradients(compile_whole(update)), gradients(update), check_stride=True
    )
