"""Dropout in graphs traced for CUDA."""

import math

import fake_cuda
import pytest
import torch
import torch.nn.functional as F
from checks import assert_same, check
from fake_cuda import attend, run, run_with_gradients
from tenon.random_bits import PHILOX, hoist_seeds

emulated = pytest.mark.targets("cuda-emulated")


@pytest.mark.targets("cpu", "interpreter", "cuda-emulated")
def test_philox():
    # The first two words of Random123's known answer for a key and a counter of 0.
    assert PHILOX(torch.tensor(0), torch.tensor(0)).item() % 2**64 == 0xE169C58D_6627E8D5
    key, counter = torch.randint(-(2**63), 2**63 - 1, (2, 50))
    check(lambda key, counter: PHILOX(key[:, None], counter), key, counter, exact=True)


@emulated
@pytest.mark.parametrize("p", [0.1, 0.75])
def test_masks_are_independent(p):
    x = torch.ones(150, 200)
    masks = [
        (each != 0).float().flatten()
        for _ in range(2)
        for each in run(lambda x: (F.dropout(x, p), F.dropout(x, p)), x)
    ]
    masks += [masks[0].roll(1), masks[0].roll(200)]
    deviation = 1 / math.sqrt(x.numel())
    for mask in masks:
        assert abs(mask.mean() - (1 - p)) < 5 * deviation * math.sqrt(p * (1 - p))
    assert (torch.stack(masks).corrcoef() - torch.eye(6)).abs().max() < 5 * deviation


@emulated
@pytest.mark.parametrize("dtype", [torch.float, torch.bfloat16])
def test_the_gradient_has_the_same_mask(dtype):
    x, grad = (torch.randn(9, 30).to(dtype).T for _ in range(2))
    result, gradients = run_with_gradients(lambda x: F.dropout(x, 0.3), [x.requires_grad_()], grad)
    factors = (result != 0) / 0.7
    assert 0 < factors.count_nonzero() < x.numel()
    assert_same(result, (x.detach() * factors).to(dtype))
    assert_same(gradients, [(grad * factors).to(dtype)], strides=False)


@emulated
@pytest.mark.parametrize(("p", "train"), [(0.0, True), (1.0, True), (0.5, False)])
def test_edges(p, train):
    x = torch.randn(40)
    assert_same(
        run(lambda x: torch.native_dropout(x, p, train), x), torch.native_dropout(x, p, train)
    )


@emulated
@pytest.mark.parametrize("kind", ["flash", "efficient", "cudnn"])
def test_attention(kind):
    """With the identity for values, the result shows the weights that were dropped."""
    query, key = (torch.randn(2, 2, 16, 16).half().requires_grad_() for _ in range(2))
    value = torch.eye(16).repeat(2, 2, 1, 1).half().requires_grad_()
    args, grad = [query, key, value], torch.randn(2, 2, 16, 16).half()
    got = run_with_gradients(lambda *args: attend(kind, *args, dropout_p=0.25)[0], args, grad)
    is_kept = got[0] != 0
    assert 0.68 < is_kept.float().mean() < 0.82
    with torch.enable_grad():
        weights = (query.float() @ key.float().mT / 4).softmax(-1) * is_kept / 0.75
        want = (weights @ value.float()).half()
    assert_same(got, (want.detach(), torch.autograd.grad(want, args, grad)), strides=False)


@emulated
def test_all_seeds_of_a_call_are_one_draw(monkeypatch):
    graph = fake_cuda.trace(lambda x: F.dropout(F.dropout(x)), [torch.ones(4)])
    draws = []
    monkeypatch.setattr(torch, "randint", lambda *args, device: draws.append((args[2], device)))
    assert hoist_seeds(graph.owning_module)[1](len)([None]) == 2
    assert draws == [((2,), torch.device("cuda:0"))]


@pytest.mark.targets("cuda")
def test_seeds_follow_pytorchs_generator():
    compiled = torch.compile(F.dropout, backend="tenon", options={"fallback": False})
    x, results = torch.ones(999, device="cuda"), []
    for _ in range(2):
        torch.manual_seed(3)
        results.append(torch.stack([compiled(x), compiled(x)]))
    assert results[0].equal(results[1]) and not torch.equal(*results[0])
