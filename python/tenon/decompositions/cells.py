"""The gates of `LSTMCell` and `GRUCell`, which are ops of their own on a GPU.

A workspace has the layout of eager's, so that either pass may be eager's.
"""

import torch
from torch import Tensor

from tenon.decompositions.table import decomposes, widen
from tenon.importer.registry import aten


def _split(gates: Tensor, count: int, bias: Tensor | None = None) -> tuple[Tensor, ...]:
    whole = widen(gates) if bias is None else widen(gates) + widen(bias)
    return whole.chunk(count, 1)


def _like(model: Tensor, *parts: Tensor) -> Tensor:
    return torch.cat(parts, 1).to(model.dtype).contiguous()


@decomposes(aten._thnn_fused_lstm_cell.default)
def lstm(
    of_input: Tensor,
    of_hidden: Tensor,
    cell: Tensor,
    input_bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> tuple[Tensor, ...]:
    pairs = zip(_split(of_input, 4, input_bias), _split(of_hidden, 4, hidden_bias), strict=True)
    admit, keep, fresh, emit = (first + second for first, second in pairs)
    admit, keep, fresh, emit = admit.sigmoid(), keep.sigmoid(), fresh.tanh(), emit.sigmoid()
    updated = keep * widen(cell) + admit * fresh
    workspace = _like(cell, admit, keep, fresh, emit)
    return _like(cell, emit * updated.tanh()), _like(cell, updated), workspace


@decomposes(aten._thnn_fused_lstm_cell_backward_impl.default)
def lstm_backward(
    of_hidden: Tensor | None,
    of_cell: Tensor | None,
    cell: Tensor,
    updated: Tensor,
    workspace: Tensor,
    has_bias: bool,
) -> tuple[Tensor | None, ...]:
    if of_hidden is None and of_cell is None:
        return None, None, None
    admit, keep, fresh, emit = _split(workspace, 4)
    outer, inner = (
        torch.zeros_like(admit) if x is None else widen(x) for x in (of_hidden, of_cell)
    )
    squashed = widen(updated).tanh()
    total = aten.tanh_backward(outer * emit, squashed) + inner
    gates = _like(
        cell,
        aten.sigmoid_backward(total * fresh, admit),
        aten.sigmoid_backward(total * widen(cell), keep),
        aten.tanh_backward(total * admit, fresh),
        aten.sigmoid_backward(outer * squashed, emit),
    )
    return gates, _like(cell, total * keep), gates.sum(0) if has_bias else None


@decomposes(aten._thnn_fused_gru_cell.default)
def gru(
    of_input: Tensor,
    of_hidden: Tensor,
    hidden: Tensor,
    input_bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    seen, recalled = _split(of_input, 3, input_bias), _split(of_hidden, 3, hidden_bias)
    reset, keep = ((seen[gate] + recalled[gate]).sigmoid() for gate in (0, 1))
    fresh, old = (seen[2] + reset * recalled[2]).tanh(), widen(hidden)
    workspace = _like(hidden, reset, keep, fresh, old, recalled[2])
    return _like(hidden, fresh + keep * (old - fresh)), workspace


@decomposes(aten._thnn_fused_gru_cell_backward.default)
def gru_backward(grad: Tensor, workspace: Tensor, has_bias: bool) -> tuple[Tensor | None, ...]:
    reset, keep, fresh, old, recalled = _split(workspace, 5)
    of_fresh = aten.tanh_backward(widen(grad) * (1 - keep), fresh)
    of_reset = aten.sigmoid_backward(of_fresh * recalled, reset)
    of_keep = aten.sigmoid_backward(widen(grad) * (old - fresh), keep)
    gates = [_like(grad, of_reset, of_keep, last) for last in (of_fresh, of_fresh * reset)]
    biases = (each.sum(0) if has_bias else None for each in gates)
    return *gates, _like(grad, widen(grad) * keep), *biases
