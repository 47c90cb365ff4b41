"""Random numbers on the CPU are eager's, and leave its generator where eager does."""

import math
from concurrent.futures import ThreadPoolExecutor

import pytest
import tenon
import torch
import torch.nn.functional as F
from checks import TARGET, assert_same, compile_whole
from fake_cuda import run
from torch.utils.checkpoint import checkpoint

draws = pytest.mark.targets("cpu", "interpreter", "cuda-emulated")
on_cpu = pytest.mark.targets("cpu")

#: For the builder, and for eager.
OPS = {
    "rand": (lambda b, state, n: b.rand(state, [n]), torch.rand),
    "rand_f64": (
        lambda b, state, n: b.rand(state, [n], "float64"),
        lambda n: torch.rand(n, dtype=torch.float64),
    ),
    "randn": (lambda b, state, n: b.randn(state, [n]), torch.randn),
    "randn_f64": (
        lambda b, state, n: b.randn(state, [n], "float64"),
        lambda n: torch.randn(n, dtype=torch.float64),
    ),
    "pairwise": (
        lambda b, state, n: b.randn(state, [n], pairwise=True),
        lambda n: torch.empty(n, 2)[:, 0].normal_(),
    ),
    "randint": (
        lambda b, state, n: b.randint(state, -3, 2**28 - 4, [n]),
        lambda n: torch.randint(-3, 2**28 - 4, [n]),
    ),
    "wide_randint": (
        lambda b, state, n: b.randint(state, -(2**63), 2**62, [n]),
        lambda n: torch.randint(-(2**63), 2**62, [n]),
    ),
    "bernoulli": (
        lambda b, state, n: b.bernoulli(state, [n], 0.3),
        lambda n: torch.empty(n, dtype=torch.bool).bernoulli_(0.3),
    ),
    "randperm": (lambda b, state, n: b.randperm(state, n), torch.randperm),
}


def get_state():
    return torch.get_rng_state().view(torch.int64)


def assert_same_state(got, want):
    """The spare normal number has libm's last bit."""
    assert_same(got[628].view(torch.float64), want[628].view(torch.float64))
    assert got[:628].equal(want[:628]) and got[629:].equal(want[629:])


@draws
@pytest.mark.parametrize("name", OPS)
def test_ops_across_the_edges_of_blocks(name):
    build, eager = OPS[name]
    b = tenon.Builder()
    state, like = b.tensor([632], "int64"), b.tensor([None])
    function = b.finish(*build(b, state, like.size(0))).compile(TARGET)
    for count in 0, 312, 312, 624, 1, 0, 15, 3, 3, 16, 17, 623, 625, 2000:
        following, got = function(get_state(), torch.empty(count))
        assert_same(
            got, eager(count), exact="randn" not in name and name != "pairwise", strides=False
        )
        assert_same_state(following, get_state())


@draws
@pytest.mark.parametrize("seed", [0, -1, 2**40 + 7])
def test_seed(seed):
    b = tenon.Builder()
    function = b.finish(b.seed(b.tensor([], "int64"))).compile(TARGET)
    torch.manual_seed(seed)
    assert function(torch.tensor(seed)).equal(get_state())


@draws
def test_bad_numbers_and_states():
    b = tenon.Builder()
    state, _ = b.bernoulli(b.tensor([632], "int64"), [4], b.number(float))
    function = b.finish(b.randint(state, 0, b.number(int), [700])[1]).compile(TARGET)
    for probability in -0.1, 1.5, math.nan:
        with pytest.raises(tenon.ExecutionError, match="probability that is not from 0 to 1"):
            function(get_state(), probability, 5)
    with pytest.raises(tenon.ExecutionError, match="empty range"):
        function(get_state(), 0.5, 0)
    garbage = function(torch.randint(-(2**62), 2**62, [632]), 0.5, 5)
    assert garbage.unique().tolist() == [0, 1, 2, 3, 4]


def check_seeded(function, *args, compile=compile_whole, calls=2):
    results = []
    for each in compile(function), function:
        torch.manual_seed(7)
        results.append(([each(*args) for _ in range(calls)], torch.randn(3)))
    assert_same(*results)


def like_forms(x):
    return torch.rand_like(x), torch.randn_like(x), torch.randint_like(x, -2, 9), F.dropout(x, 0.3)


def in_place_forms(x):
    wide = x.double()
    return (
        *(x.clone().uniform_(-2, 3), x.clone().normal_(1, 2), x.clone().log_normal_(0, 0.5)),
        *(x.clone().exponential_(3), wide.clone().cauchy_(), wide.clone().geometric_(0.2)),
        *(x.clone().bernoulli_(0.4), x.clone().bernoulli_(x[0]), x.clone()[::2].normal_() + 1),
    )


def other_forms(x):
    return (
        *(torch.normal(x, x[0]), torch.normal(x, 2.0), torch.normal(1.0, x), torch.bernoulli(x)),
        *(torch.bernoulli(x, 0.2), torch.multinomial(x, 1), torch.multinomial(x, 3)),
        *(torch.randn(9, dtype=torch.cfloat), torch.rand(3, dtype=torch.cdouble)),
        *(torch.randperm(x.size(0), dtype=torch.int16), F.dropout(x, 1.0)),
        *(F.dropout1d(x, 0.5), F.alpha_dropout(x, 0.2, training=True)),
    )


@on_cpu
@pytest.mark.parametrize(
    ("function", "dtype", "dynamic"),
    [
        (like_forms, torch.float32, True),
        (like_forms, torch.bfloat16, False),
        (in_place_forms, torch.float32, False),
        (other_forms, torch.float32, False),
    ],
)
def test_distributions_of_a_transposed_tensor(function, dtype, dynamic):
    x = torch.rand(7, 37).to(dtype).T
    check_seeded(function, x, compile=lambda function: compile_whole(function, dynamic))


@draws
def test_control_flow():
    def function(x):
        y = torch.cond(x.sum() > 0, lambda: x + torch.rand(5), lambda: x * 2)
        return torch.while_loop(lambda y: y.sum() < 30, lambda y: (y + torch.rand(5),), (y,))

    compiled = compile_whole(function)
    torch.manual_seed(7)
    got = compiled(torch.ones(5))[0], torch.rand(1)
    torch.manual_seed(7)
    want = torch.ones(5) + torch.rand(5)
    while want.sum() < 30:
        want += torch.rand(5)
    assert_same(got, (want, torch.rand(1)))


@on_cpu
@pytest.mark.parametrize("is_checkpointed", [False, True])
def test_gradients(is_checkpointed):
    def layer(x):
        y = F.dropout(x.sin(), 0.3)
        return F.scaled_dot_product_attention(y, y, y, dropout_p=0.2).cos()

    def model(x):
        return F.dropout(checkpoint(layer, x, use_reentrant=False) if is_checkpointed else layer(x))

    x, results = torch.randn(2, 2, 9, 8, requires_grad=True), []
    with torch.enable_grad():
        for function in compile_whole(model), model:
            torch.manual_seed(7)
            results.append((torch.autograd.grad(function(x).sum(), x), torch.rand(2)))
    assert_same(*results)


@on_cpu
def test_threads_draw_different_numbers():
    compiled = torch.no_grad()(compile_whole(lambda: torch.rand(5000)))
    compiled()
    with ThreadPoolExecutor(4) as pool:
        firsts = [each[0].item() for each in pool.map(lambda _: compiled(), range(40))]
    assert len(set(firsts)) == 40


@on_cpu
def test_an_exported_model_takes_a_seed(tmp_path):
    model, x = torch.nn.Sequential(torch.nn.Linear(4, 40), torch.nn.Dropout()), torch.randn(3, 4)
    module = tenon.export(model, (x,))
    module.compile_library(library := tmp_path / "model.so")
    torch.manual_seed(11)
    assert_same(tenon.load(library)(x, seed=torch.tensor(11)), model(x))
    compiled = module.compile()
    assert not compiled(x).equal(compiled(x))


@pytest.mark.targets("iree-cpu")
def test_only_the_draws_stay_with_eager_where_a_target_refuses_them():
    with pytest.warns(tenon.FallbackWarning, match="'tenon.bernoulli' op has no lowering"):
        check_seeded(
            lambda x: F.dropout(x + 1) * 2,
            torch.ones(20),
            compile=lambda function: compile_whole(function, fallback=True),
        )


@pytest.mark.targets("cuda-emulated")
def test_distributions_on_a_gpu():
    def function(x):
        return (
            *(torch.rand_like(x), torch.randn_like(x), x.clone().exponential_(2)),
            *(torch.randint_like(x, -3, 4), torch.bernoulli(x)),
            torch.randperm(300, device=x.device),
        )

    *samples, order = run(function, torch.full([20_000], 0.25))
    moments = (0.5, 1 / 12), (0, 1), (0.5, 0.25), (0, 4), (0.25, 3 / 16)
    for sample, (mean, variance) in zip(samples, moments, strict=True):
        assert abs(sample.mean() - mean) < 5 * math.sqrt(variance / sample.numel())
        assert abs(sample.var() / variance - 1) < 0.1
    assert order.sort().values.equal(torch.arange(300)) and not order.equal(torch.arange(300))
