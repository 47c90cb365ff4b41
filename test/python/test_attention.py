"""Attention over many blocks of keys, its gradients, and grouped queries."""

import math

import pytest
import tenon
import torch
import torch.nn.functional as F
from checks import TARGET, assert_same, check, compile_whole
from tenon.attention_formulas import GRADIENTS

MASKS = {
    "none": lambda *_: {},
    "causal": lambda *_: {"is_causal": True, "scale": 0.3},
    "keys": lambda b, h, queries, keys: {"attn_mask": torch.rand(b, 1, 1, keys) < 0.7},
    "rows": lambda b, h, queries, keys: {"attn_mask": torch.randn(queries, 1)},
    "heads": lambda b, h, queries, keys: {"attn_mask": torch.randn(1, h, keys, queries).mT},
    "hidden query": lambda b, h, queries, keys: {
        "attn_mask": torch.ones(queries, keys, dtype=torch.bool).tril(-1)
    },
}


def attend(q, k, v, options):
    return F.scaled_dot_product_attention(q, k, v, enable_gqa=True, **options)


def with_gradients(function, operands, options, grad):
    leaves = [x.detach().requires_grad_() for x in operands]
    with torch.enable_grad():
        result = function(*leaves, options)
    return result.detach(), torch.autograd.grad(result, leaves, grad)


def make(batch, heads, sharers, queries, keys, features, dtype=torch.float):
    """As a projection gives them, with the heads inside the positions."""
    shapes = [(queries, heads * sharers), (keys, heads), (keys, heads), (queries, heads * sharers)]
    return [torch.randn(batch, *each, features).to(dtype).transpose(1, 2) for each in shapes]


def compare(compiled, sizes, mask, dtype=torch.float):
    *operands, grad = make(*sizes, dtype)
    options = MASKS[mask](sizes[0], sizes[1] * sizes[2], *sizes[3:5])
    got, want = (with_gradients(f, operands, options, grad) for f in (compiled, attend))
    assert_same(got[0], want[0], strides=False)
    assert_same(got[1], want[1])


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize(
    "sizes",
    [(2, 2, 3, 9, 21, 5), pytest.param((1, 3, 1, 150, 290, 40), marks=pytest.mark.targets("cpu"))],
)
def test_gradients(sizes, mask):
    compare(compile_whole(attend), sizes, mask)


@pytest.mark.parametrize("dtype", [torch.double, torch.bfloat16])
def test_gradients_in_other_dtypes(dtype):
    compare(compile_whole(attend), (1, 2, 2, 33, 18, 16), "causal", dtype)


@pytest.mark.targets("cpu")
@pytest.mark.parametrize("tune", ["x86-64", "x86-64-v4"])
@pytest.mark.parametrize("mask", ["causal", "keys"])
def test_gradients_at_dynamic_sizes(mask, tune):
    compiled = compile_whole(attend, dynamic=True, tune=tune)
    for sizes in (2, 3, 2, 70, 131, 8), (4, 3, 2, 5, 7, 8), (2, 3, 2, 300, 64, 8):
        compare(compiled, sizes, mask)


@pytest.mark.targets("cpu")
@pytest.mark.parametrize("tune", ["x86-64", "x86-64-v3", "x86-64-v4"])
@pytest.mark.parametrize("dtype", [torch.float, torch.double])
def test_whole_blocks_of_hidden_keys(dtype, tune):
    """A window hides the first blocks from some queries, the last from others, and all from one."""
    q, k, v, _ = make(1, 2, 1, 200, 900, 12, dtype)
    distance = torch.arange(900) - 4 * torch.arange(200)[:, None]
    mask = distance.abs() < 40
    mask[77] = False
    compiled = compile_whole(attend, tune=tune)
    options = {"attn_mask": mask, "scale": -2.0}
    assert_same(compiled(q, k, v, options), attend(q, k, v, options), strides=False)


@pytest.mark.targets("cpu")
@pytest.mark.parametrize("score", [math.nan, math.inf, 1e4, -1e4])
def test_one_extreme_score_in_a_late_block(score):
    q, k, v, _ = make(1, 1, 1, 20, 700, 8)
    mask = torch.zeros(20, 700)
    mask[3, :600], mask[3:5, 650] = -math.inf, score
    want = (q @ k.mT / math.sqrt(8) + mask).softmax(-1) @ v
    assert_same(compile_whole(attend)(q, k, v, {"attn_mask": mask}), want, strides=False)


@pytest.mark.parametrize(
    "shapes",
    [
        [(17, 3), (1, 3), (1, 9)],
        [(17, 3), (0, 3), (0, 2)],
        [(2, 1, 33, 1), (3, 40, 1), (1, 1, 40, 1)],
        [(0, 20, 4), (5, 4), (5, 4)],
    ],
)
def test_operands_that_broadcast_or_are_empty(shapes):
    b = tenon.Builder()
    module = b.finish(b.attention(*(b.tensor(shape, "float32") for shape in shapes), causal=True))
    q, k, v = map(torch.randn, shapes)
    hidden = torch.ones(q.size(-2), k.size(-2), dtype=torch.bool).triu(1)
    want = (q @ k.mT / math.sqrt(q.size(-1))).masked_fill(hidden, -math.inf).softmax(-1) @ v
    assert_same(torch.as_tensor(module.compile(TARGET)(q, k, v)), want, strides=False)


def build(shapes, **options):
    b = tenon.Builder()
    operands = [b.tensor(shape, "float32") for shape in shapes]
    return b.finish(*b.attention_grad(*operands, **options))


@pytest.mark.parametrize("target", [TARGET, "interpreter"])
@pytest.mark.parametrize("keys", [6, 0])
def test_op_with_wider_values_than_keys(keys, target):
    shapes = [(2, 4, 5, 7), (2, 4, 5, 3), (2, 2, keys, 3), (2, 2, keys, 7)]
    grad, *operands = map(torch.randn, shapes)

    def formula(q, k, v, _):
        k, v = (x.repeat_interleave(2, 1) for x in (k, v))
        hidden = torch.ones(5, keys, dtype=torch.bool).triu(1)
        return (q @ k.mT / math.sqrt(3)).masked_fill(hidden, -math.inf).softmax(-1) @ v

    got = build(shapes, causal=True).compile(target)(grad, *operands)
    want = with_gradients(formula, operands, None, grad)[1]
    assert_same([torch.as_tensor(each) for each in got], want, strides=False)


@pytest.mark.parametrize("target", [TARGET, "interpreter"])
@pytest.mark.parametrize(
    ("key", "cause"), [((1, 3, 4, 2), "share its key's heads"), ((1, 2, 5, 2), "sizes differ")]
)
def test_operands_that_do_not_fit(key, cause, target):
    compiled = build([[None] * 4] * 4).compile(target)
    query, value = torch.ones(1, 4, 3, 2), torch.ones(1, key[1], 4, 2)
    with pytest.raises(tenon.ExecutionError, match=cause):
        compiled(query, query, torch.ones(key), value)


@pytest.mark.targets("cpu")
@pytest.mark.parametrize("mask", ["causal", "keys", "hidden query"])
def test_gradients_of_a_graph_that_falls_back(mask):
    *operands, grad = make(2, 2, 3, 9, 21, 5)
    options = MASKS[mask](2, 6, 9, 21)
    scoring = options.get("attn_mask"), options.get("is_causal", False), options.get("scale")
    got = GRADIENTS(grad, *operands, *scoring)
    assert_same(got, with_gradients(attend, operands, options, grad)[1])


@pytest.mark.targets("cpu")
@pytest.mark.parametrize(
    ("dtype", "tune"),
    [(torch.float32, "x86-64"), (torch.bfloat16, "x86-64-v3"), (torch.float64, "x86-64-v4")],
)
def test_attention_on_a_cache(dtype, tune):
    """Each sequence has filled another part of it, and one query sees no key."""

    def attend_to_cache(query, key, value, mask):
        key, value = (x[:, :, None].expand(-1, -1, 2, -1, -1).flatten(1, 2) for x in (key, value))
        return torch.nn.functional.scaled_dot_product_attention(query, key, value, mask)

    compiled = compile_whole(attend_to_cache, tune=tune)
    key, value = torch.randn(2, 3, 3, 300, 21).to(dtype)
    for queries in 2, 5, 40:
        query = torch.randn(3, 6, queries, 21).to(dtype)
        ends = torch.tensor([0, 70, 301 - queries])[:, None] + torch.arange(queries)
        mask = (torch.arange(300) < ends[..., None])[:, None]
        mask[1, ..., :17] = False
        for each in query, mask:
            torch._dynamo.mark_dynamic(each, 2)
        got = compiled(query, key, value, mask)
        assert_same(got, attend_to_cache(query, key, value, mask), strides=False)


@pytest.mark.targets("cpu")
def test_the_log_sum_exp_of_the_flash_op():
    def attend(query, key, mask):
        op = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
        return op(query, key, key, attn_mask=mask), op(query, key, key, is_causal=True)

    mask = torch.randn(5, 7)
    mask[1] = -torch.inf
    check(attend, torch.randn(2, 4, 5, 8), torch.randn(2, 2, 7, 8), mask)
