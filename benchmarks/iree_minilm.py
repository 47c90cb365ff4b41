"""Times MiniLM on `iree-cpu` beside `cpu` and eager, which take turns. Prints Markdown."""

from functools import partial

import torch
import workloads
from timing import check, header, row, take_turns

if __name__ == "__main__":
    model, args = workloads.model_minilm()
    calls = {"eager": partial(model.eval(), *args)}
    with torch.no_grad():
        for target in ("cpu", "iree-cpu"):
            options = {"target": target, "fallback": False, "freezing": True}
            calls[target] = partial(torch.compile(model, backend="tenon", options=options), *args)
            check(calls[target], calls["eager"])
        header("", "ms a call")
        for name, took in zip(calls, take_turns(list(calls.values()), pause=0.1), strict=True):
            row(name, 1000 * took)
