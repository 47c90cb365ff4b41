"""Times MiniLM on `iree-cpu` beside `cpu` and eager, which take turns. Prints Markdown."""

import statistics
import time
from functools import partial

import torch
import workloads
from speed import ROUNDS, seconds

if __name__ == "__main__":
    model, args = workloads.model_minilm()
    calls = {"eager": partial(model.eval(), *args)}
    with torch.no_grad():
        for target in ("cpu", "iree-cpu"):
            options = {"target": target, "fallback": False, "freezing": True}
            calls[target] = partial(torch.compile(model, backend="tenon", options=options), *args)
            torch.testing.assert_close(calls[target](), calls["eager"](), rtol=1e-4, atol=1e-4)
        times: dict[str, list[float]] = {name: [] for name in calls}
        for _ in range(ROUNDS):
            for name, call in calls.items():
                # The last one's threads spin for a while.
                time.sleep(0.1)
                times[name].append(seconds(call))
    print("| | ms a call |\n|---|--:|")
    for name, column in times.items():
        print(f"| {name} | {1000 * statistics.median(column):.1f} |")
