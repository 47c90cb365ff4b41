"""`Attention`, where `tenon.attention` can say it, and what the ops of its kind share."""

import math
from typing import Any

from tenon.onnx import functions as f
from tenon.onnx.program import Program
from tenon.onnx.recognition import attend
from tenon.onnx.sizes import Size, is_static
from tenon.onnx.table import imports
from tenon.onnx.tensor import Tensor


def split_heads(x: Tensor, heads: int) -> Tensor:
    """To [batch, head, position, feature]."""
    if x.ndim == 4:
        return x
    return x.reshape(x.resized(2, heads, x.program.quotient(x.shape[2], heads))).move(2, 1)


def join_heads(x: Tensor) -> Tensor:
    return x.move(1, 2).reshape([x.shape[0], x.shape[2], x.shape[1] * x.shape[3]])


def attend_in_groups(query: Tensor, key: Tensor, value: Tensor, *options: Any) -> Tensor:
    """Adjacent heads of the query share one of the key. Canonicalization undoes the repetition."""
    heads = query.shape[1]

    def repeat(x: Tensor) -> Tensor:
        copies = x.resized(1, x.shape[1], x.program.quotient(heads, x.shape[1]))
        return x.unsqueeze(2).expand(copies).reshape(x.resized(1, heads))

    if key.shape[1] != heads:
        key, value = repeat(key), repeat(value)
    return attend(query, key, value, *options)


def find_visible(p: Program, queries: Size, keys: Size, past: Any) -> Tensor:
    """The causal mask of queries that come after `past` keys."""
    return f.iota(p, keys) <= f.iota(p, queries).unsqueeze(1) + past


def combine_masks(bias: Tensor | None, visible: Tensor) -> Tensor:
    if not bias:
        return visible
    return bias & visible if bias.dtype == "bool" else f.where(visible, bias, -math.inf)


@imports("Attention")
def attention(
    p: Program,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    lengths: Tensor | None = None,
    *,
    is_causal: int = 0,
    kv_num_heads: int = 0,
    q_num_heads: int = 0,
    qk_matmul_output_mode: int = 0,
    scale: float | None = None,
    softcap: float = 0,
    softmax_precision: int = 0,
    left_window_size: int = -1,
    right_window_size: int = -1,
) -> Any:
    is_special = softcap or softmax_precision or max(left_window_size, right_window_size) >= 0
    if is_special or lengths or p.wants(3) or query.dtype != value.dtype:
        return NotImplemented
    heads = split_heads(query, q_num_heads)
    key, value = (split_heads(x, kv_num_heads) for x in (key, value))
    if past_key and past_value:
        key, value = f.concat([past_key, key], 2), f.concat([past_value, value], 2)
    if mask and mask.dtype != "bool":
        mask = mask.cast(query.dtype)
    if mask and p.opset >= 24 and mask.shape[-1] != key.shape[2]:
        # A short mask hides the keys after it.
        if not is_static(mask.shape[-1], key.shape[2]) or mask.shape[-1] == 1:
            return NotImplemented
        hidden = False if mask.dtype == "bool" else -math.inf
        mask = f.pad(mask, [0], [key.shape[2] - mask.shape[-1]], hidden)
    if is_causal and past_key:
        mask = combine_masks(mask, find_visible(p, heads.shape[2], key.shape[2], past_key.shape[2]))
    result = attend_in_groups(heads, key, value, mask, scale, is_causal and not past_key)
    return result if query.ndim == 4 else join_heads(result), key, value
