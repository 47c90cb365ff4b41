import pytest
import torch
from checks import assert_same, check, compile_whole
from torch.nn.attention.flex_attention import AuxRequest, create_block_mask, flex_attention

pytestmark = [pytest.mark.targets("cpu"), pytest.mark.filterwarnings("ignore:flex_attention")]


def sliding_window(batch, head, query, key):
    return (query >= key) & (query - key < 100)


@pytest.mark.parametrize(("length", "dynamic"), [(20, False), (300, False), (300, True)])
def test_captured_tensors_and_shared_keys(length, dynamic):
    slopes, documents = torch.rand(4) / 8, torch.randint(3, (2, length)).sort().values

    def capped(score, batch, head, query, key):
        return (score / 5).tanh() * 5 + slopes[head] * (key - query)

    def same_document(batch, head, query, key):
        return (documents[batch, query] == documents[batch, key]) & (query > key)

    mask = create_block_mask(same_document, 2, None, length, length, "cpu")
    options = {"block_mask": mask, "enable_gqa": True, "return_aux": AuxRequest(lse=True)}
    query, (key, value) = (
        torch.randn(2, length, 4, 16).transpose(1, 2),
        torch.randn(2, 2, 2, length, 16),
    )
    check(
        lambda *args: flex_attention(*args, capped, **options), query, key, value, dynamic=dynamic
    )


def test_hidden_blocks_are_not_read():
    mask = create_block_mask(sliding_window, None, None, 512, 512, "cpu")
    query, key, value = torch.randn(3, 1, 2, 512, 8)
    want = flex_attention(query, key, value, block_mask=mask)
    value[:, :, 5] = torch.nan
    got = compile_whole(flex_attention)(query, key, value, block_mask=mask)
    assert_same(got[:, :, 256:], want[:, :, 256:])
