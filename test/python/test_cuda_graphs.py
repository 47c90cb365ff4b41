"""The ops that only graphs traced for CUDA have, and whole models, on the emulator."""

import contextlib
import copy
import math

import fake_cuda
import pytest
import torch
import torch.nn.functional as F
from checks import assert_same
from fake_cuda import attend, run, run_with_gradients
from test_models import CONFIGS, transformers

pytestmark = pytest.mark.targets("cuda-emulated")
aten = torch.ops.aten


def in_eager(function, args, grad):
    with torch.enable_grad():
        result = function(*args)
    leaves = [x for x in args if x.requires_grad]
    gradients = torch.autograd.grad(result, leaves, grad.to(result.dtype), allow_unused=True)
    return result.detach(), [x for x in gradients if x is not None]


def make_heads(*sizes, dtype=torch.bfloat16):
    """Each of the sizes is a number of heads and a length."""
    return [
        torch.randn(2, length, heads, 8).to(dtype).transpose(1, 2).requires_grad_()
        for heads, length in sizes
    ]


@pytest.mark.parametrize(("queries", "keys"), [(5, 5), (3, 7)])
@pytest.mark.parametrize("kind", ["flash", "efficient", "cudnn"])
def test_causal_attention_with_grouped_queries(kind, queries, keys):
    args, grad = make_heads((4, queries), (2, keys), (2, keys)), torch.randn(2, 4, queries, 8)
    mask = torch.ones(queries, keys, dtype=torch.bool).tril((keys - queries) * (kind == "flash"))
    got = run_with_gradients(lambda *args: attend(kind, *args, is_causal=True)[0], args, grad)
    want = in_eager(
        lambda *args: F.scaled_dot_product_attention(*args, mask, enable_gqa=True), args, grad
    )
    assert_same(got, want, strides=False)


def test_gradient_of_a_bias():
    args = [*make_heads((2, 5), (2, 6), (2, 6), dtype=torch.float), torch.randn(2, 1, 6)]
    args[3].requires_grad_()
    grad = torch.randn(2, 2, 5, 8)
    got = run_with_gradients(lambda *args: attend("efficient", *args, scale=0.7)[0], args, grad)
    want = in_eager(lambda *args: F.scaled_dot_product_attention(*args, scale=0.7), args, grad)
    assert_same(got, want, strides=False)


def test_gradients_compute_no_log_sum_exp():
    args = make_heads(*[(2, 5)] * 3)
    step = fake_cuda.add_gradients(lambda *args: attend("flash", *args)[0], args, args[0])
    ops = {node.target for node in fake_cuda.trace(step, [args[0], *args]).nodes}
    assert torch.ops.tenon.attention_grad.default in ops and aten.bmm.default not in ops


@pytest.mark.parametrize("kind", ["flash", "efficient", "cudnn"])
def test_log_sum_exp(kind):
    query, key, value = (x.detach() for x in make_heads((2, 5), (2, 3), (2, 3)))
    (got,) = run(lambda *args: attend(kind, *args, is_causal=True)[1], query, key, value)
    visible = torch.ones(5, 3, dtype=torch.bool).tril(-2 * (kind == "flash"))
    want = (query.float() @ key.float().mT / math.sqrt(8)).where(visible, -math.inf).logsumexp(-1)
    if kind == "flash":
        want[..., :2] = math.inf
    elif kind == "efficient":
        want = F.pad(want, (0, 27), value=math.inf)
    assert_same(got, want[..., None] if kind == "cudnn" else want)


@pytest.mark.parametrize("beta", [0, 0.5])
def test_products_with_a_wider_result(beta):
    def products(x, lhs, rhs):
        return (
            torch.mm(lhs[0], rhs[0], torch.float),
            torch.bmm(lhs, rhs, torch.float),
            torch.addmm(x, lhs[1], rhs[1], torch.float, beta=beta, alpha=3),
        )

    x = torch.randn(9, 8) if beta else torch.full((9, 8), math.nan)
    lhs, rhs = torch.randn(2, 9, 40).half(), torch.randn(2, 40, 8).half()
    exact, addend = lhs.float() @ rhs.float(), beta * x.nan_to_num()
    assert_same(run(products, x, lhs, rhs), [exact[0], exact, 3 * exact[1] + addend])


# PyTorch cannot trace an LSTM's cell that has no bias.
@pytest.mark.parametrize(
    ("name", "gates", "has_bias"), [("lstm", 4, True), ("gru", 3, True), ("gru", 3, False)]
)
def test_recurrent_cell(name, gates, has_bias):
    def step(x, hidden, cell, *weights):
        if name == "gru":
            return torch.gru_cell(x, hidden, *weights)
        return torch.cat(torch.lstm_cell(x, (hidden, cell), *weights))

    shapes = [
        (3, 4),
        (3, 5),
        (3, 5),
        (gates * 5, 4),
        (gates * 5, 5),
        *[(gates * 5,)] * 2 * has_bias,
    ]
    args = [torch.randn(shape, requires_grad=True) for shape in shapes]
    grad = torch.randn(step(*args).shape)
    assert_same(run_with_gradients(step, args, grad), in_eager(step, args, grad), strides=False)


def test_fused_rms_norm():
    args = [torch.randn(shape, requires_grad=True) for shape in ((3, 7, 20), (20,))]
    grad = torch.randn(3, 7, 20)
    got = run_with_gradients(lambda x, w: aten._fused_rms_norm(x, [20], w, 1e-3)[0], args, grad)
    assert_same(got, in_eager(lambda x, w: F.rms_norm(x, [20], w, 1e-3), args, grad))


def check_updates(function, *args):
    ours, theirs = copy.deepcopy(args), copy.deepcopy(args)
    run(function, *ours)
    function(*theirs)
    assert_same(ours, theirs)


@pytest.mark.parametrize("found", [0.0, 1.0])
@pytest.mark.parametrize("unusual", [False, True])
@pytest.mark.parametrize("name", ["adam", "adamw"])
def test_fused_optimizer(name, unusual, found):
    def step(parameter, grad, mean, square, peak, count, scale, found_inf):
        options = {"lr": 0.1, "weight_decay": 0.2, "maximize": unusual, "found_inf": found_inf}
        options["grad_scale"] = scale if unusual else None
        options |= {"beta1": 0.9, "beta2": 0.99, "eps": 1e-3, "amsgrad": True}
        lists = [parameter], [grad], [mean], [square], [peak], [count]
        return getattr(torch, f"_fused_{name}_")(*lists, **options)

    states = [torch.rand(5, 7) for _ in range(5)]
    check_updates(step, *states, *map(torch.tensor, (3.0, 4.0, found)))


def test_fused_adam_without_peaks():
    """PyTorch cannot trace an update of an empty list in place."""

    def step(*tensors):
        lists = [[each] for each in tensors]
        options = {"lr": 0.1, "beta1": 0.9, "beta2": 0.99, "weight_decay": 0.0, "eps": 1e-3}
        results = aten._fused_adam(
            *lists[:4], [], lists[4], amsgrad=False, maximize=False, **options
        )
        return [each for result in results for each in result]

    args = *(torch.rand(5, 7) for _ in range(4)), torch.tensor(3.0)
    assert_same(run(step, *args), step(*args))


@pytest.mark.parametrize(
    ("element", "scale", "streak"), [(1, 8.0, 0), (1, 8.0, 2), (1, 3e38, 2), (math.inf, 8.0, 2)]
)
def test_gradient_scaler(element, scale, streak):
    def step(first, second, scale, streak, found_inf):
        torch._amp_foreach_non_finite_check_and_unscale_([first, second], found_inf, 1 / scale)
        torch._amp_update_scale_(scale, streak, found_inf, 2.0, 0.5, 3)

    grads = torch.randn(9) * scale / 8, torch.tensor([2.0, element]) * scale / 8
    state = torch.tensor(scale), torch.tensor(streak, dtype=torch.int), torch.tensor(0.0)
    check_updates(step, *grads, *state)


NO_DROPOUT = {
    "BertModel": {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0, "vocab_size": 50},
    "GPT2Model": {"resid_pdrop": 0, "embd_pdrop": 0, "attn_pdrop": 0, "vocab_size": 50},
    "LlamaModel": {"vocab_size": 50},
    "ResNetModel": {},
}
#: The dtype of the weights, that of autocast, and the attention op.
PRECISIONS = {
    "f32": (torch.float, None, "efficient"),
    "bf16": (torch.bfloat16, None, "cudnn"),
    "autocast": (torch.float, torch.bfloat16, "efficient"),
}


@pytest.mark.parametrize("architecture", ["BertModel", "GPT2Model"])
def test_a_training_step_with_dropout(architecture):
    """The gradient is the slope of the result, as long as the seeds stay the same."""
    kind = getattr(transformers, architecture)
    model = kind(kind.config_class(**CONFIGS[architecture], vocab_size=50))
    x, weights = torch.randint(50, (2, 11)), dict(model.named_parameters())

    def forward(x, *tensors):
        with fake_cuda.ChosenKernels("efficient"):
            state = dict(zip([*weights, *buffers], tensors, strict=True))
            return torch.func.functional_call(model, state, x)[0]

    buffers = dict(model.named_buffers())
    args, grad = [x, *weights.values(), *buffers.values()], torch.randn(model(x)[0].shape)
    graph = fake_cuda.trace(fake_cuda.add_gradients(forward, args, grad), [grad, *args])
    step, first = fake_cuda.compile_graph(graph), args[1].detach()

    def run_step(seed, change=0):
        torch.manual_seed(seed)
        return step([grad, x, first + change, *(each.detach() for each in args[2:])])

    result, gradient, *_ = run_step(0)
    assert result.equal(run_step(0)[0]) and not result.equal(run_step(1)[0])
    change = 1e-3 * gradient / gradient.norm()
    rise = ((run_step(0, change)[0] - run_step(0, -change)[0]) * grad).sum()
    assert rise.item() == pytest.approx(2e-3 * gradient.norm().item(), rel=1e-2)


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("architecture", NO_DROPOUT)
def test_a_training_step(architecture, precision):
    dtype, narrow, attention = PRECISIONS[precision]
    kind = getattr(transformers, architecture)
    model = kind(kind.config_class(**CONFIGS[architecture], **NO_DROPOUT[architecture])).to(dtype)
    is_image = model.main_input_name == "pixel_values"
    x = torch.randn(4, 3, 32, 32).to(dtype) if is_image else torch.randint(50, (2, 11))
    state = dict(model.named_parameters()) | dict(model.named_buffers())

    def forward(x, *tensors):
        return torch.func.functional_call(model, dict(zip(state, tensors, strict=True)), x)[0]

    def on_gpu(*args):
        with (
            fake_cuda.ChosenKernels(attention),
            fake_cuda.autocast(narrow) if narrow else contextlib.nullcontext(),
        ):
            return forward(*args)

    def on_cpu(*args):
        with torch.autocast("cpu", narrow, enabled=bool(narrow)):
            return forward(*args)

    ours, theirs, exact = ([x, *copy.deepcopy(list(state.values()))] for _ in range(3))
    exact = [
        each.detach().double().requires_grad_(each.requires_grad)
        if each.is_floating_point()
        else each
        for each in exact
    ]
    grad = torch.randn(forward(*copy.deepcopy(theirs)).shape).bfloat16()

    def flatten(outcome, args):
        parts = [outcome[0]], outcome[1], [each for each in args if not each.requires_grad]
        return [torch.cat([each.double().flatten() for each in part]) for part in parts]

    # The result, the gradients and the buffers are about as near to f64's as eager's are.
    for got, eager, want in zip(
        flatten(run_with_gradients(on_gpu, ours, grad), ours),
        flatten(in_eager(on_cpu, theirs, grad), theirs),
        flatten(in_eager(forward, exact, grad), exact),
        strict=True,
    ):
        assert (got - want).norm() <= 2 * (eager - want).norm() + 1e-6 * want.norm()
