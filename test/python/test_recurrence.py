"""Scans, and recurrent layers as scans."""

import pytest
import tenon
import torch
from checks import assert_same, check, compile_whole
from torch import nn
from torch._higher_order_ops import associative_scan, scan
from torch._higher_order_ops import map as map_rows

on_cpu = pytest.mark.targets("cpu")


@pytest.fixture(autouse=True)
def traces_layers():
    with torch._dynamo.config.patch(allow_rnn=True):
        yield


@pytest.mark.parametrize("dynamic", [False, True])
def test_scans(dynamic):
    def function(x, w):
        last, steps = scan(lambda h, row: ((h @ w + row).tanh(), h.sum()), x[0] * 0, x)
        maxima = associative_scan(torch.maximum, x, 0, combine_mode="generic")
        return last, steps, maxima, map_rows(lambda row, w: row @ w, x, w)

    x, w = torch.randn(6, 4), torch.randn(4, 4)
    hidden, steps = torch.zeros(4), []
    for row in x:
        steps.append(hidden.sum())
        hidden = (hidden @ w + row).tanh()
    want = hidden, torch.stack(steps), x.cummax(0).values, x @ w
    assert_same(compile_whole(function, dynamic)(x, w), want, strides=False)


LAYERS = {
    "lstm": lambda: nn.LSTM(5, 7, 2, dropout=0.3, batch_first=True),
    "gru": lambda: nn.GRU(5, 7, bidirectional=True),
    "relu": lambda: nn.RNN(5, 7, nonlinearity="relu", bias=False),
}


@on_cpu
@pytest.mark.parametrize("name", LAYERS)
def test_layers_and_their_gradients(name):
    layer, x, outcomes = LAYERS[name](), torch.randn(4, 6, 5, requires_grad=True), []
    with torch.enable_grad():
        for function in compile_whole(layer), layer:
            torch.manual_seed(1)
            output, last = function(x)
            total = output.sin().sum() + last[-1].cos().sum()
            outcomes.append((output, last, torch.autograd.grad(total, [x, *layer.parameters()])))
    assert_same(*outcomes, strides=False)


def test_inference():
    check(nn.LSTM(3, 4), torch.randn(5, 2, 3))


@on_cpu
def test_code_does_not_grow_with_the_length():
    layer = nn.GRU(3, 4)
    short, long = (str(tenon.export(layer, (torch.randn(n, 2, 3),))) for n in (3, 30))
    assert short.count("\n") == long.count("\n") and "scf.for" in short
