"""LSTM, GRU and RNN layers as scans, where tracing would unroll them or call oneDNN.

A loop has only what depends on the step before. The products with the inputs, and the gradients
of the weights, are each one matmul over all the steps.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.fx import Node

from tenon.corrections.nodes import example, name_of
from tenon.decompositions import cells
from tenon.decompositions.table import scan
from tenon.importer.registry import aten

Tensors = Sequence[Any]


class Cell(NamedTuple):
    """The state starts with the hidden vector."""

    #: From the input's gates, the hidden vector's gates and the state: the next state, and what the
    #: gradients need.
    forward: Callable[..., tuple[Tensors, Tensors]]
    #: From the next state's gradients and those tensors: the gradients of the two kinds of gates,
    #: once if they are equal, and of the state where that does not pass through the gates.
    backward: Callable[[Tensors, Tensors], tuple[Tensors, Tensors]]


def _lstm(seen: Tensor, recalled: Tensor, _: Tensor, cell: Tensor) -> tuple[Tensors, Tensors]:
    hidden, updated, workspace = cells.lstm(seen, recalled, cell)
    return (hidden, updated), (cell, updated, workspace)


def _lstm_backward(grads: Tensors, saved: Tensors) -> tuple[Tensors, Tensors]:
    gates, of_cell, _ = cells.lstm_backward(grads[0], grads[1], saved[0], saved[1], saved[2], False)
    return [gates], [None, of_cell]


def _gru(seen: Tensor, recalled: Tensor, hidden: Tensor) -> tuple[Tensors, Tensors]:
    updated, workspace = cells.gru(seen, recalled, hidden)
    return [updated], [workspace]


def _gru_backward(grads: Tensors, saved: Tensors) -> tuple[Tensors, Tensors]:
    results = cells.gru_backward(grads[0], saved[0], False)
    return results[:2], results[2:3]


def _elman(
    activate: Callable[[Tensor], Tensor], derive: Callable[[Tensor, Tensor], Tensor]
) -> Cell:
    return Cell(
        lambda seen, recalled, _: ([hidden := activate(seen + recalled)], [hidden]),
        lambda grads, saved: ([derive(grads[0], saved[0])], [None]),
    )


CELLS = {
    "lstm": Cell(_lstm, _lstm_backward),
    "gru": Cell(_gru, _gru_backward),
    "rnn_tanh": _elman(torch.tanh, aten.tanh_backward),
    "rnn_relu": _elman(torch.relu, lambda grad, hidden: aten.threshold_backward(grad, hidden, 0)),
}


def _advance(
    cell: Cell, seen: Tensor, weight: Tensor, bias: Tensor, state: Tensors, saves: bool
) -> Tensors:
    """The last state, each step's hidden vector, and with `saves` what the gradients need."""

    def step(*args: Tensor) -> Tensors:
        *own, gates, matrix, offset = args
        following, saved = cell.forward(gates, torch.addmm(offset, own[0], matrix), *own)
        return *following, following[0], *(saved if saves else ())

    return scan(step, state, [seen], weight.T.contiguous(), bias)


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, cell: Cell, seen: Tensor, weight: Tensor, bias: Tensor, *state: Tensor
    ) -> Tensors:
        results = _advance(cell, seen, weight, bias, state, saves=True)
        ctx.cell = cell
        ctx.save_for_backward(weight, state[0], *results[len(state) :])
        return tuple(results[: len(state) + 1])

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Tensors:
        (weight, first, hiddens, *saved), count = ctx.saved_tensors, len(grads) - 1

        def step(*args: Tensor) -> Tensors:
            # The stacks are indexed, since reversing them would be a copy.
            (of_hidden, *others), (place, matrix, *stacks) = args[:count], args[count:]
            incoming, *own = (x.index_select(0, place[None])[0] for x in stacks)
            gates, (direct, *rest) = ctx.cell.backward([of_hidden + incoming, *others], own)
            recalled = gates[-1] @ matrix
            return recalled if direct is None else recalled + direct, *rest, *gates

        places = torch.arange(hiddens.size(0), device=hiddens.device).flip(0)
        results = scan(step, grads[:count], [places], weight, grads[count], *saved)
        of_seen, of_recalled = results[count].flip(0), results[-1].flatten(0, 1)
        before = torch.cat([first[None], hiddens[:-1]]).flip(0).flatten(0, 1)
        return None, of_seen, of_recalled.T @ before, of_recalled.sum(0), *results[:count]


def _run_direction(cell: Cell, x: Tensor, state: Tensors, weights: Tensors) -> Tensors:
    of_input, of_hidden, *biases = weights
    seen = F.linear(x, of_input, biases[0] if biases else None)
    bias = biases[1] if biases else seen.new_zeros(seen.size(-1))
    if torch.is_grad_enabled() and any(
        each.requires_grad for each in (seen, of_hidden, bias, *state)
    ):
        results: Tensors = _Recurrence.apply(cell, seen, of_hidden, bias, *state)
        return results
    return _advance(cell, seen, of_hidden, bias, state, saves=False)


def run_layers(
    name: str,
    x: Tensor,
    start: Any,
    weights: Tensors,
    has_biases: bool,
    layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
) -> Tensors:
    states, size = start if name == "lstm" else [start], 4 if has_biases else 2
    lasts: list[Tensors] = []
    x = x.transpose(0, 1) if batch_first else x
    for layer in range(layers):
        x, outputs = F.dropout(x, dropout, train and layer > 0), []
        for is_reversed in (False, True)[: 1 + bidirectional]:
            number = len(lasts)
            *last, hiddens = _run_direction(
                CELLS[name],
                x.flip(0) if is_reversed else x,
                [each[number] for each in states],
                weights[number * size :][:size],
            )
            lasts.append(last)
            outputs.append(hiddens.flip(0) if is_reversed else hiddens)
        x = torch.cat(outputs, 2)
    return x.transpose(0, 1) if batch_first else x, *map(torch.stack, zip(*lasts, strict=True))


def correct_recurrence(node: Node) -> None:
    """Packed sequences, projections and narrow floats stay as they are."""
    if len(node.args) != 9 or not isinstance(node.args[2], Sequence):
        return
    x, _, weights, has_biases, layers, _, _, bidirectional, _ = example(node.args)
    is_plain = len(weights) == (4 if has_biases else 2) * layers * (1 + bidirectional)
    is_wide = x.is_floating_point() and x.dtype.itemsize >= 4 and example(node)[0].dtype == x.dtype
    if is_plain and is_wide and x.is_cpu and x.numel():
        node.args, node.target = (name_of(node), *node.args), run_layers
