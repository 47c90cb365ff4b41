"""What the emulator counts of the benchmark's kernels, at sizes that it can run."""

import collections
import re

import gpu_workloads
import pytest
import torch
from checks import assert_same, compile_whole
from tenon.attention_formulas import GRADIENTS
from torch.utils._pytree import tree_leaves

pytestmark = pytest.mark.targets("cuda-emulated")


@pytest.fixture
def count(monkeypatch, capfd):
    """The sums over a call's launches, and the bytes of its arguments and its result."""
    monkeypatch.setenv("TENON_EMULATOR_COUNT", "1")

    def run(function, shapes, dtype, **options):
        args = [torch.randn(shape).to(dtype) for shape in shapes]
        result = compile_whole(function, **options)(*args)
        assert_same(result, function(*args))
        counts = collections.Counter(least=sum(x.nbytes for x in tree_leaves((args, result))))
        for name, number in re.findall(r"(\w+)=(\d+)", capfd.readouterr().err):
            counts[name] += int(number)
        return counts

    return run


def test_the_counts_of_known_accesses(count):
    dense = count(torch.neg, [(4096,)], torch.float)
    assert (dense["bytes"], dense["requests"], dense["sectors"]) == (32768, 64, 1024)
    assert dense["fewest_sectors"] == 1024
    # Each element that is read has a sector to itself.
    strided = count(lambda x: -x[::8], [(32768,)], torch.float)
    assert (strided["sectors"], strided["fewest_sectors"]) == (4096 + 512, 1024)


@pytest.mark.parametrize("name", gpu_workloads.MEMORY_BOUND)
def test_memory_bound_kernels_move_what_they_must(name, count):
    function, shapes, dtype = gpu_workloads.MEMORY_BOUND[name]
    smaller = {8192: 1024, 32768: 256, 65536: 256}
    counts = count(function, [[smaller.get(n, n) for n in shape] for shape in shapes], dtype)
    assert counts["least"] <= counts["bytes"] <= 1.1 * counts["least"]
    assert counts["sectors"] <= 1.1 * counts["fewest_sectors"]


@pytest.mark.parametrize("chip", ["sm_80", "sm_90"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float])
@pytest.mark.parametrize("is_transposed", [False, True])
@pytest.mark.parametrize("side", [128, 1280])
def test_no_bank_conflict_grows_with_k(side, is_transposed, dtype, chip, count):
    def product(lhs, rhs):
        return lhs.T @ rhs.T if is_transposed else lhs @ rhs

    order = -1 if is_transposed else 1
    short, long = (
        count(product, [(side, k), (k, side)][::order], dtype, chip=chip) for k in (64, 128)
    )
    assert long["bank_conflicts"] == short["bank_conflicts"]
    assert long["sectors"] <= 1.1 * long["fewest_sectors"]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float])
@pytest.mark.parametrize("rows", [1, 2, 8])
def test_few_rows_read_the_weight_once(rows, dtype, count):
    short, long = (
        count(torch.nn.functional.linear, [(rows, k), (512, k)], dtype) for k in (512, 1024)
    )
    assert long["least"] <= long["bytes"] <= 1.1 * long["least"]
    assert long["sectors"] <= 1.1 * long["fewest_sectors"]
    assert long["bank_conflicts"] == short["bank_conflicts"]


@pytest.mark.parametrize("features", [16, 80, 128])
def test_attention_gradients_store_no_scores_and_have_no_bank_conflict(features, count):
    def gradients(*operands):
        return GRADIENTS(*operands, None, True, None)

    counts = count(gradients, [(1, 1, 256, features)] * 4, torch.bfloat16)
    assert counts["bank_conflicts"] == 0
    # Both launches read the four operands, and 16 bytes for each query go from one to the other.
    assert counts["bytes"] == counts["least"] // 7 * 11 + 2 * 16 * 256


@pytest.mark.parametrize("features", [16, 80, 128])
def test_attention_stores_no_scores_and_has_no_bank_conflict(features, count):
    attention = torch.nn.functional.scaled_dot_product_attention
    counts = count(attention, [(1, 1, 256, features)] * 3, torch.bfloat16)
    assert counts["bank_conflicts"] == 0
    # The result is written in f32, and read again to be rounded.
    assert counts["bytes"] == 2 * counts["least"]
