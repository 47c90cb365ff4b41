"""The 8-bit floats and the wide unsigned integers."""

import pytest
import torch
from checks import assert_same, check, compile_whole
from tenon.stored_dtypes import FLOATS, UNSIGNED, to_bits
from torch.utils._pytree import tree_leaves, tree_map

pytestmark = pytest.mark.targets("cpu", "interpreter", "cuda-emulated")


def check_bits(function, *args):
    got, want = compile_whole(function)(*args), function(*args)
    assert [x.dtype for x in tree_leaves(got)] == [x.dtype for x in tree_leaves(want)]
    assert_same(*tree_map(to_bits, (got, want)), exact=True)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_every_float_converts_as_in_eager(dtype):
    # All of bf16 has each tie. Its neighbours in f32 are just off those.
    bits = (torch.arange(1 << 16, dtype=torch.int32) << 16)[:, None] + torch.arange(-1, 2).int()
    codes = torch.arange(256, dtype=torch.uint8).view(dtype)
    check_bits(lambda x, y: (x.to(dtype), y.float(), y.bfloat16()), bits.view(torch.float32), codes)


@pytest.mark.parametrize("dtype", UNSIGNED, ids=str)
def test_unsigned_integers(dtype):
    def function(x, y):
        computed = x * y, x == y, x != 3, x ^ y, x.float(), x.double(), x.long(), x.bool()
        return *computed, (x.double() * 0.75).to(dtype), torch.cat([x, y]).flip(0)[1::2]

    x, y = torch.randint(-(2**63), 2**63 - 1, (2, 50)).to(dtype)
    check_bits(function, x, y)


def test_moving_and_comparing_floats():
    def function(x, rows):
        cache = torch.zeros(5, 4, dtype=torch.float8_e5m2)
        cache[1:3] = x[rows]
        chosen = torch.where(x[0] == x[1], x[2], x.new_full((4,), 0.3))
        return chosen, x * x, x.abs(), x.isnan(), cache.T

    check_bits(function, torch.randint(-2, 3, (4, 4)).to(torch.float8_e4m3fn), torch.tensor([3, 0]))


def test_a_scaled_matmul():
    def function(x, w, scale):
        narrow = (x / scale).to(torch.float8_e4m3fn)
        return torch._scaled_mm(narrow, w.T, scale, scale * 2, out_dtype=torch.float32)

    args = torch.randn(16, 32), torch.randn(16, 32).to(torch.float8_e4m3fn), torch.tensor(0.25)
    assert_same(compile_whole(function)(*args), function(*args))


def test_an_identity_matrix_that_pytorch_counts_in_uint16():
    check(lambda x: x + torch.eye(300, 257), torch.randn(257))


@pytest.mark.parametrize("dtype", [torch.float32, torch.int16])
def test_hashes(dtype):
    x = (100 * torch.randn(3, 4, 5)).to(dtype)
    check_bits(lambda x: (torch.hash_tensor(x), torch.hash_tensor(x, (0, -1), keepdim=True)), x)
