"""What Tenon lacks runs in eager, between compiled parts."""

import pytest
import tenon
import torch
import torch.nn.functional as F
from checks import assert_same, compile_whole


def compile_parts(function, dynamic=False, **options):
    return compile_whole(function, dynamic, fallback=True, **options)


def ops_of_pytorch(function, *args):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        function(*args)
    return {event.name.removeprefix("aten::") for event in profile.events()}


def mixed(x):
    spectrum = torch.linalg.svdvals(x.tanh() * x.size(0))
    return torch.linalg.eigvalsh(x.erf() + spectrum).sigmoid()[None].T, spectrum


@pytest.mark.parametrize("dynamic", [False, True])
def test_one_warning_names_the_ops_and_the_rest_compiles(dynamic):
    compiled = compile_parts(mixed, dynamic)
    with pytest.warns(tenon.FallbackWarning) as caught:
        for x in torch.randn(4, 4), torch.randn(4 + dynamic, 4 + dynamic):
            assert_same(compiled(x), mixed(x))
    (warning,) = (each for each in caught if each.category is tenon.FallbackWarning)
    assert "linalg_svd" in str(warning.message) and "linalg_eigh" in str(warning.message)
    ran = ops_of_pytorch(compiled, x)
    assert ran & {"tanh", "erf", "sigmoid", "_linalg_svd"} == {"_linalg_svd"}


def test_without_fallback_the_error_names_the_op_and_the_line():
    line = mixed.__code__.co_firstlineno + 1
    with pytest.raises(Exception, match=rf"test_fallback.py:{line}: Tenon lacks aten._linalg_svd"):
        compile_whole(mixed)(torch.randn(4, 4))


@pytest.mark.filterwarnings("ignore::tenon.FallbackWarning")
def test_draws_keep_their_order_across_the_parts():
    def noisy(x):
        return torch.poisson(F.dropout(x.abs(), 0.3)) + torch.randn_like(x)

    x, results = torch.randn(40, 30), []
    for function in compile_parts(noisy), noisy:
        torch.manual_seed(7)
        results.append((function(x), function(x), torch.rand(1)))
    assert_same(*results)


@pytest.mark.filterwarnings("ignore::tenon.FallbackWarning")
def test_updates_and_aliases_cross_the_parts():
    def update(x, y):
        before = x[0] * 2
        x.add_(torch.linalg.pinv(x + y))
        return before, x[1], y.T, x.sum()

    x, y = torch.randn(3, 3), torch.eye(3) * 9
    ours, theirs = x.clone(), x.clone()
    results = compile_parts(update)(ours, y)
    assert_same((results, ours), (update(theirs, y), theirs))
    assert (results[1].data_ptr(), results[2].data_ptr()) == (ours[1].data_ptr(), y.data_ptr())


@pytest.mark.filterwarnings("ignore::tenon.FallbackWarning")
def test_frozen_weights_in_parts():
    first, second, x = torch.nn.Linear(8, 8), torch.nn.Linear(8, 8), torch.randn(8, 8)

    def model(x):
        return second(torch.linalg.svdvals(first(x)))

    compiled = compile_parts(model, freezing=True)
    for _ in range(2):
        assert_same(compiled(x), model(x))
        second.weight.mul_(2)


def test_a_dtype_that_tenon_lacks():
    def order(x):
        return (x * 9).abs().to(torch.uint16).sort().values.float() + 1

    x = torch.randn(5)
    with pytest.warns(tenon.FallbackWarning, match="uint16"):
        assert_same(compile_parts(order)(x), order(x))


@pytest.mark.targets("iree-cpu")
def test_a_custom_op_on_a_target_that_cannot_call_it():
    @torch.library.custom_op("tenon_test::twice", mutates_args=["x"])
    def twice(x: torch.Tensor) -> None:
        x.mul_(2)

    def function(x):
        y = x + 1
        twice(y)
        return y.exp()

    x = torch.randn(5)
    with pytest.warns(tenon.FallbackWarning, match="tenon_test.twice"):
        assert_same(compile_parts(function)(x), function(x))
