"""The attention ops of `com.microsoft`, as ONNX Runtime computes them on the CPU."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

from tenon.errors import UnsupportedError
from tenon.onnx import functions as f
from tenon.onnx.functions import where
from tenon.onnx.ops.attention import (
    attend_in_groups,
    combine_masks,
    find_visible,
    join_heads,
    split_heads,
)
from tenon.onnx.ops.microsoft import add_bias, imports, mat_mul_integer_to_float
from tenon.onnx.program import Program
from tenon.onnx.sizes import Size
from tenon.onnx.table import fill_inputs
from tenon.onnx.tensor import Tensor, constant


def _refuse_set(**attributes: Any) -> None:
    if used := [name for name, value in attributes.items() if value]:
        raise UnsupportedError(f"the attribute {used[0]!r}")


@dataclasses.dataclass
class _Heads:
    num_heads: int
    mask_filter_value: float = -10000
    scale: float = 0
    unidirectional: int = 0

    def _find_bias(self, mask: Tensor, batch: Size, keys: Size, dtype: str) -> Tensor:
        """A mask has a flag for each key, or the end and perhaps the start of each sequence."""
        p = mask.program
        if mask.ndim == 4:
            raise UnsupportedError("a mask of rank 4")
        if mask.ndim > 1:
            is_seen = (
                mask.reshape([mask.shape[0], 1, math.prod(mask.shape[1:-1]), mask.shape[-1]]) > 0
            )
        else:
            bounds = mask.cast("int64").reshape([p.quotient(mask.count, batch), batch, 1, 1, 1])
            p.require_at_least(2, bounds.shape[0], "a mask has more than two bounds for a sequence")
            start = f.pad_along(bounds, 0, 0, 1).at(0, 1)
            is_seen = (f.iota(p, keys) < bounds.at(0, 0)) & (f.iota(p, keys) >= start)
        return where(is_seen, 0, constant(p, self.mask_filter_value, dtype))

    def attend(
        self, parts: Sequence[Tensor], mask: Tensor | None, bias: Tensor | None, past: Sequence[Any]
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The result, and all the keys and values."""
        query, key, value = (split_heads(x, self.num_heads) for x in parts)
        if past[0]:
            key, value = f.concat([past[0], key], 2), f.concat([past[1], value], 2)
        p, (batch, _, queries, _), keys = query.program, query.shape, key.shape[2]
        if mask:
            bias = add_bias(self._find_bias(mask, batch, keys, query.dtype), bias)
        if self.unidirectional and past[0]:
            bias = combine_masks(bias, find_visible(p, queries, keys, past[0].shape[2]))
        causal = self.unidirectional and not past[0]
        result = attend_in_groups(query, key, value, bias, self.scale or None, causal)
        return join_heads(result), key, value

    def attend_merged(
        self, merged: Tensor, sizes: Sequence[Size], past: Tensor | None, *masks: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        parts = f.split(merged, 2, sizes or [merged.program.quotient(merged.shape[2], 3)] * 3)
        earlier = [past and past.at(0, side) for side in (0, 1)]
        result, key, value = self.attend(parts, masks[0], masks[1], earlier)
        return result, f.stack([key, value], 0) if key.shape == value.shape else key


@imports("Attention")
def attention(
    p: Program,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    past: Tensor | None = None,
    added: Tensor | None = None,
    *,
    do_rotary: int = 0,
    past_present_share_buffer: int = 0,
    qkv_hidden_sizes: Sequence[int] = (),
    **_: Any,
) -> tuple[Tensor, Tensor]:
    _refuse_set(do_rotary=do_rotary, past_present_share_buffer=past_present_share_buffer)
    merged = add_bias(f.matmul(x, weight), bias)
    return _Heads(**_).attend_merged(merged, qkv_hidden_sizes, past, mask, added)


@imports("QAttention")
def q_attention(
    p: Program, *inputs: Any, do_rotary: int = 0, past_present_share_buffer: int = 0, **_: Any
) -> tuple[Tensor, Tensor]:
    _refuse_set(do_rotary=do_rotary, past_present_share_buffer=past_present_share_buffer)
    x, weight, bias, x_scale, scale, mask, x_zero, zero, past = fill_inputs(inputs, 9)
    merged = mat_mul_integer_to_float(p, x, weight, x_scale, scale, x_zero, zero, bias)
    return _Heads(**_).attend_merged(merged, (), past, mask, None)


@imports("MultiHeadAttention")
def multi_head_attention(
    p: Program,
    query: Tensor,
    key: Tensor | None = None,
    value: Tensor | None = None,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    added: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    **_: Any,
) -> tuple[Tensor, ...]:
    if not key or not value:
        raise UnsupportedError("packed queries, keys and values")
    parts, width = [query, key, value], query.shape[2]
    biases = f.split(bias, 0, [width, width, bias.count - 2 * width]) if bias else ()
    for number, own in enumerate(biases):
        parts[number] = parts[number] + own if parts[number].ndim == 3 else parts[number]
    return _Heads(**_).attend(parts, mask, added, [past_key, past_value])


def _rotate(x: Tensor, positions: Tensor, cos: Tensor, sin: Tensor, interleaved: int) -> Tensor:
    """Turns the first features of [batch, head, position, feature] in pairs."""
    half, side = cos.shape[1], -1 if interleaved else -2
    cos, sin = (each.take(0, positions).unsqueeze(1) for each in (cos, sin))
    turned, kept = f.split(x, 3, [2 * half, x.shape[3] - 2 * half])
    pairs = turned.reshape(x.resized(3, *((half, 2) if interleaved else (2, half))))
    first, second = pairs.at(side, 0), pairs.at(side, 1)
    turned = f.stack([first * cos - second * sin, first * sin + second * cos], side)
    return f.concat([turned.reshape(x.resized(3, 2 * half)), *[kept] * (kept.shape[3] != 0)], 3)


@imports("RotaryEmbedding")
def rotary_embedding(
    p: Program,
    x: Tensor,
    positions: Tensor,
    cos: Tensor,
    sin: Tensor,
    *,
    interleaved: int = 0,
    is_packed_batching: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    scale: float = 1,
) -> Tensor:
    _refuse_set(is_packed_batching=is_packed_batching, scale=scale != 1)
    if rotary_embedding_dim:
        cos, sin = (each.narrow(1, 0, rotary_embedding_dim // 2) for each in (cos, sin))
    heads = split_heads(x, num_heads or p.quotient(x.shape[-1], 2 * cos.shape[1]))
    if positions.ndim < 2:
        positions = positions.reshape([1, 1]) + f.iota(p, heads.shape[2])
    result = _rotate(heads, positions, cos, sin, interleaved)
    return result if x.ndim == 4 else join_heads(result)


@imports("GroupQueryAttention")
def group_query_attention(
    p: Program,
    query: Tensor,
    key: Tensor | None,
    value: Tensor | None,
    past_key: Tensor | None,
    past_value: Tensor | None,
    last_keys: Tensor,
    total: Tensor,
    cos: Tensor | None = None,
    sin: Tensor | None = None,
    given_positions: Tensor | None = None,
    *,
    kv_num_heads: int,
    num_heads: int,
    do_rotary: int = 0,
    local_window_size: int = -1,
    rotary_interleaved: int = 0,
    scale: float = 0,
    smooth_softmax: int = -1,
    softcap: float = 0,
) -> tuple[Tensor, ...]:
    """Each sequence has its own length, and its new keys go right after its old ones."""
    _refuse_set(smooth_softmax=smooth_softmax == 1, softcap=softcap)
    if key and value:
        query = split_heads(query, num_heads)
        key, value = (split_heads(x, kv_num_heads) for x in (key, value))
    else:
        counts = num_heads, kv_num_heads, kv_num_heads
        query, key, value = f.split(split_heads(query, sum(counts)), 1, counts)
    batch, _, length, _ = query.shape
    ends = last_keys.cast("int64").reshape([batch, 1]) + 1
    # A first prompt starts at 0, though it may be padded.
    positions = f.maximum(ends - length, 0) + f.iota(p, length)
    if do_rotary and cos and sin:
        angles = given_positions or positions
        query, key = (_rotate(x, angles, cos, sin, rotary_interleaved) for x in (query, key))
    room = p.greater(total.to_size(), past_key.shape[2] if past_key else 0)

    def extend(past: Tensor | None, x: Tensor) -> Tensor:
        past = past or f.full(p, x.resized(2, 0), 0, x.dtype)
        places = positions.reshape([batch, 1, length, 1]).expand(x.shape)
        return f.scatter(f.pad_along(past, 2, 0, room - past.shape[2]), 2, places, x)

    key, value = extend(past_key, key), extend(past_value, value)
    behind = positions.reshape([batch, 1, length, 1]) - f.iota(p, room)
    is_seen = (behind >= 0) & (behind < local_window_size) if local_window_size > 0 else behind >= 0
    return join_heads(attend_in_groups(query, key, value, is_seen, scale or None)), key, value
