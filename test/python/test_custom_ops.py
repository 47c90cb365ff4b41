"""Ops of `torch.library` run inside the compiled function."""

import pytest
import tenon
import torch
import torch.nn.functional as F
from checks import assert_same, check, compile_whole
from torch import Tensor

pytestmark = pytest.mark.targets("cpu", "interpreter", "cuda-emulated")
seen = []


@torch.library.custom_op("tenon_test::spread", mutates_args=())
def spread(x: Tensor, others: list[Tensor], count: int) -> tuple[Tensor, Tensor]:
    if count < 0:
        raise KeyError("a negative count")
    seen.append((x, *others))
    return x + sum(others) * count, (x > 0).repeat(count, 1)


spread.register_fake(lambda x, others, count: (x + others[0], (x > 0).repeat(abs(count), 1)))
spread.register_autograd(lambda ctx, grad, _: (grad, [grad * 2], None))


@torch.library.custom_op("tenon_test::add_noise", mutates_args=["x"])
def add_noise(x: Tensor) -> None:
    x.add_(torch.rand_like(x))


@torch.library.custom_op("tenon_test::positives", mutates_args=())
def positives(x: Tensor) -> Tensor:
    return compile_whole(lambda x: x * 2j)(x[x > 0])


@positives.register_fake
def _(x):
    return x.new_empty(torch.library.get_ctx().new_dynamic_size(), dtype=torch.complex64)


def layered(x, w):
    y, mask = spread(x.exp().T, [w.T], x.size(0) - 1)
    return spread(y.tanh(), [w.T], 2)[0].sin(), ~mask


@pytest.mark.parametrize("dynamic", [False, True])
def test_operands_keep_their_strides_and_outlast_the_call(dynamic):
    x, w = torch.randn(3, 5), torch.randn(3, 5)
    seen.clear()
    check(layered, x, w, dynamic=dynamic)
    compile_whole(layered, dynamic)(x * 0, w)
    assert_same(seen[:2], seen[2:4])
    assert seen[-1][1].data_ptr() == w.data_ptr()


def test_the_graph_is_one_call():
    explanation = tenon.explain(layered, torch.randn(3, 5), torch.randn(3, 5))
    assert len(explanation.compiled) == 1 and not explanation.fallbacks


def test_gradients():
    x, w = (torch.randn(3, 5, requires_grad=True) for _ in range(2))
    with torch.enable_grad():
        outputs = (function(x, w)[0].sum() for function in (compile_whole(layered), layered))
        assert_same(*(torch.autograd.grad(output, (x, w)) for output in outputs))


def test_an_op_that_updates_and_draws():
    def function(x):
        y = F.dropout(x, 0.5)
        add_noise(y)
        add_noise(x)
        return y + torch.rand(5)

    outcomes = []
    for each in compile_whole(function), function:
        torch.manual_seed(3)
        outcomes.append((each(x := torch.ones(5)), x, torch.rand(1)))
    assert_same(*outcomes)


def test_an_op_that_decides_its_size_and_calls_compiled_code():
    check(lambda x: positives(x.sin()).exp().sum(), torch.randn(9))


def test_an_exception_reaches_the_caller_and_changes_no_argument():
    x, before = torch.ones(2, 2), tenon._native.bytes_in_use()
    with pytest.raises(KeyError, match="a negative count"):
        compile_whole(lambda x: spread(x.mul_(2), [x.exp()], -1))(x)
    assert x.eq(1).all() and tenon._native.bytes_in_use() <= before


def test_a_result_of_another_shape_than_traced():
    @torch.library.custom_op("tenon_test::lying", mutates_args=())
    def lying(x: Tensor) -> Tensor:
        return x[1:].clone()

    lying.register_fake(torch.empty_like)
    with pytest.raises(tenon.ExecutionError, match=r"lying.*another type than it declares"):
        compile_whole(lambda x: lying(x) + 1)(torch.ones(4))


def test_export_refuses_one():
    class Model(torch.nn.Module):
        forward = staticmethod(layered)

    with pytest.raises(tenon.UnsupportedError, match=r"custom ops.*tenon_test.spread"):
        tenon.export(Model(), (torch.randn(3, 5), torch.randn(3, 5)))
