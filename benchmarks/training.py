"""Training steps: the forward pass, the backward pass and AdamW."""

import argparse
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from timing import header, row, take_turns

#: A model, and its loss on a fixed batch.
Task = tuple[torch.nn.Module, Callable[[], torch.Tensor]]
_BACKENDS = None, "inductor", "tenon"
_COMPARED_STEPS = 20


def _transformer() -> Task:
    """Two layers with no dropout, on 8 sequences of 64 tokens."""
    layer = torch.nn.TransformerEncoderLayer(128, 4, 512, 0, "gelu", batch_first=True)
    model = torch.nn.Sequential(
        torch.nn.Embedding(1000, 128),
        torch.nn.TransformerEncoder(layer, 2),
        torch.nn.Linear(128, 1000),
    )
    tokens = torch.randint(1000, (8, 64))
    return model, lambda: F.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())


def _bert() -> Task:
    """A classifier on MiniLM, with its dropout of 0.1, on 8 sequences of 64 tokens."""
    import transformers

    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        "sentence-transformers/all-MiniLM-L6-v2"
    )
    tokens, labels = torch.randint(1000, 20000, (8, 64)), torch.randint(2, (8,))
    return model, lambda: F.cross_entropy(model(tokens).logits, labels)


def _resnet18() -> Task:
    """On 8 images of 128 by 128."""
    import workloads

    model: Any = workloads.model_resnet18()[0]
    images, labels = torch.randn(8, 3, 128, 128), torch.randint(512, (8,))
    return model, lambda: F.cross_entropy(model(images).mean((2, 3)), labels)


def _lstm() -> Task:
    """Two layers of 256, on 32 sequences of 50 steps."""
    model = torch.nn.LSTM(128, 256, 2)
    x, y = torch.randn(50, 32, 128), torch.rand(50, 32, 256)
    return model, lambda: F.mse_loss(model(x)[0], y)


_TASKS = {"transformer": _transformer, "bert": _bert, "resnet18": _resnet18, "lstm": _lstm}


def _prepare(make: Callable[[], Task], backend: str | None) -> Callable[[], float]:
    torch.manual_seed(0)
    model, loss_of = make()
    optimizer = torch.optim.AdamW(model.train().parameters(), lr=2e-5)
    update: Any = optimizer.step
    if backend:
        options = {"fallback": False} if backend == "tenon" else None
        loss_of, update = (
            torch.compile(x, backend=backend, options=options) for x in (loss_of, update)
        )

    def step() -> float:
        optimizer.zero_grad()
        loss = loss_of()
        loss.backward()  # type: ignore[no-untyped-call]
        update()
        return loss.item()

    return step


def training_steps(settings: argparse.Namespace) -> None:
    header("ms a step", "eager", "Inductor", "Tenon", "speedup", "losses differ by")
    torch._dynamo.config.allow_rnn = True
    for name, make in _TASKS.items():
        if settings.k not in name:
            continue
        torch._dynamo.reset()
        with torch.enable_grad(), torch._inductor.config.patch(freezing=False):
            steps, losses = {each: _prepare(make, each) for each in _BACKENDS}, []
            try:
                steps["inductor"]()
            except TypeError:
                # Inductor's code for oneDNN's LSTM does not run.
                del steps["inductor"]
            for step in steps[None], steps["tenon"]:
                torch.manual_seed(1)
                losses.append(torch.tensor([step() for _ in range(_COMPARED_STEPS)]))
            times = dict(zip(steps, take_turns(list(steps.values())), strict=True))
        cells = [1000 * times[each] if each in times else "fails" for each in _BACKENDS]
        ours, difference = times.pop("tenon"), f"{(losses[0] - losses[1]).abs().max():.0e}"
        row(name, *cells, min(times.values()) / ours, difference)
