"""RNN, GRU and LSTM, as a loop for each direction, after one matmul of all the inputs."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tenon.onnx import functions as f
from tenon.onnx.functions import matmul, where
from tenon.onnx.ops.elementwise import softplus
from tenon.onnx.program import Program
from tenon.onnx.regions import Tensors, loop
from tenon.onnx.sizes import Size
from tenon.onnx.table import fill_inputs, imports
from tenon.onnx.tensor import Tensor, apply

Activation = Callable[[Tensor], Tensor]

#: Each with the defaults of the alpha and the beta that it takes.
_ACTIVATIONS: dict[str, tuple[Callable[..., Tensor], tuple[float, ...]]] = {
    "affine": (lambda x, alpha, beta: x * alpha + beta, (1, 0)),
    "elu": (lambda x, alpha: where(x < 0, apply("expm1", x) * alpha, x), (1,)),
    "hardsigmoid": (lambda x, alpha, beta: f.clamp(x * alpha + beta, 0, 1), (0.2, 0.5)),
    "leakyrelu": (lambda x, alpha: where(x < 0, x * alpha, x), (0.01,)),
    "relu": (lambda x: f.maximum(x, 0), ()),
    "scaledtanh": (lambda x, alpha, beta: apply("tanh", x * beta) * alpha, (1, 1)),
    "sigmoid": (functools.partial(apply, "sigmoid"), ()),
    "softplus": (lambda x: softplus(x.program, x), ()),
    "softsign": (lambda x: x / (1 + f.absolute(x)), ()),
    "tanh": (functools.partial(apply, "tanh"), ()),
    "thresholdedrelu": (lambda x, alpha: where(x > alpha, x, 0), (1,)),
}


@dataclasses.dataclass
class _Direction:
    #: The hidden vector's weights, as [hidden, gates], and their bias.
    weight: Tensor
    bias: Tensor
    peepholes: Tensor | None
    activations: Sequence[Activation]

    def split(self, gates: Tensor, count: int) -> Tensors:
        return f.split(gates, -1, [self.weight.shape[0]] * count)

    def recall(self, hidden: Tensor) -> Tensor:
        return matmul(hidden, self.weight) + self.bias


def _rnn(own: _Direction, seen: Tensor, hidden: Tensor) -> Tensors:
    return [own.activations[0](seen + own.recall(hidden))]


def _gru(own: _Direction, seen: Tensor, hidden: Tensor, linear_before_reset: int = 0) -> Tensors:
    """The gates are ordered update, reset, candidate."""
    (gate, squash), size = own.activations, hidden.shape[1]
    weights, biases = (f.split(x, -1, [2 * size, size]) for x in (own.weight, own.bias))
    gates = seen.narrow(1, 0, 2 * size) + matmul(hidden, weights[0]) + biases[0]
    update, reset = own.split(gate(gates), 2)
    if linear_before_reset:
        recalled = reset * (matmul(hidden, weights[1]) + biases[1])
    else:
        recalled = matmul(reset * hidden, weights[1]) + biases[1]
    return [(1 - update) * squash(seen.narrow(1, 2 * size, size) + recalled) + update * hidden]


def _lstm(
    own: _Direction, seen: Tensor, hidden: Tensor, cell: Tensor, input_forget: int = 0
) -> Tensors:
    """The gates are ordered input, output, forget, candidate."""
    gate, squash, emit = own.activations
    gates = own.split(seen + own.recall(hidden), 4)

    def open_gate(number: int, cell: Tensor) -> Tensor:
        if not own.peepholes:
            return gate(gates[number])
        return gate(gates[number] + own.split(own.peepholes, 3)[number] * cell)

    taken = open_gate(0, cell)
    cell = (1 - taken if input_forget else open_gate(2, cell)) * cell + taken * squash(gates[3])
    return [open_gate(1, cell) * emit(cell), cell]


def _make_activations(
    names: Sequence[str], alphas: Sequence[float], betas: Sequence[float], clip: float | None
) -> Iterator[Activation]:
    def activate(function: Callable[..., Tensor], numbers: list[float], x: Tensor) -> Tensor:
        return function(x if clip is None else f.clamp(x, -clip, clip), *numbers)

    given = iter(alphas), iter(betas)
    for name in names:
        function, defaults = _ACTIVATIONS[name.lower()]
        yield functools.partial(activate, function, list(map(next, given, defaults)))


def _run_direction(
    advance: Callable[..., Tensors],
    seen: Tensor,
    state: Tensors,
    ends: Tensor | None,
    is_backward: bool,
) -> Tensors:
    """The last state, and each step's hidden vector. A sequence that has ended gives zeros."""
    p, length = seen.program, seen.shape[0]

    def step(number: Size, going: Tensor, before: Tensors) -> tuple[Tensor, Tensors, Tensors]:
        time = length - 1 - number if is_backward else number
        after = advance(seen.at(0, time), *before)
        if not ends:
            return going, after, after[:1]
        is_on = ends.unsqueeze(1) > time
        kept = [
            where(is_on, *pair).reshape(pair[1].shape) for pair in zip(after, before, strict=True)
        ]
        return going, kept, [where(is_on, after[0], 0).reshape(after[0].shape)]

    *last, hiddens = loop(p, length, step, state)
    return [hiddens.flip(0) if is_backward else hiddens, *last]


def _add(name: str, cell: Callable[..., Tensors], usual: Sequence[str], states: int) -> None:
    @imports(name)
    def row(
        p: Program,
        x: Tensor,
        of_input: Tensor,
        of_hidden: Tensor,
        *optional: Tensor | None,
        activation_alpha: Sequence[float] = (),
        activation_beta: Sequence[float] = (),
        activations: Sequence[str] = (),
        clip: float | None = None,
        direction: str = "forward",
        hidden_size: int = 0,
        layout: int = 0,
        **_: Any,
    ) -> tuple[Tensor, ...]:
        bias, ends, *initial, peepholes = fill_inputs(optional, 5)
        ways = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}[direction]
        x, (_ways, width, size) = x.move(layout, 0), of_hidden.shape
        names = activations or [*usual, *usual]
        functions, results = (
            list(_make_activations(names, activation_alpha, activation_beta, clip)),
            [],
        )
        for way, is_backward in enumerate(ways):
            biases = bias.at(0, way) if bias else f.full(p, [2 * width], 0, x.dtype)
            own = _Direction(
                of_hidden.at(0, way).move(0, 1),
                biases.narrow(0, width, width),
                peepholes and peepholes.at(0, way),
                functions[way * len(usual) :][: len(usual)],
            )
            seen = matmul(x, of_input.at(0, way).move(0, 1)) + biases.narrow(0, 0, width)
            shape = x.shape[1], size
            state = [
                each.at(layout, way).reshape(shape) if each else f.full(p, shape, 0, x.dtype)
                for each in initial[:states]
            ]
            advance = functools.partial(cell, own, **_)
            results.append(_run_direction(advance, seen, state, ends, is_backward))
        hiddens, *last = zip(*results, strict=True)
        return f.stack(hiddens, 1).move(2, 0 if layout else 2), *(f.stack(x, layout) for x in last)


_add("RNN", _rnn, ["tanh"], states=1)
_add("GRU", _gru, ["sigmoid", "tanh"], states=1)
_add("LSTM", _lstm, ["sigmoid", "tanh", "tanh"], states=2)
