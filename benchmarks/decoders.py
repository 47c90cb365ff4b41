"""A language model with a key-value cache: beside llama.cpp, the memory's bandwidth, and eager."""

import argparse
import math
import runpy
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llama_cpp
import torch
from timing import OPTIONS, ROUNDS, header, row, take_turns

ROOT = Path(__file__).parent.parent
PROMPT, STEPS, ROOM = 128, 32, 2048
#: Perplexity is taken on two passages of this many tokens, each after a prompt.
SCORED = 1536
Step = Callable[[torch.Tensor], torch.Tensor]


def _load(format: str) -> Any:
    example = runpy.run_path(str(ROOT / "examples/chat/export.py"))
    return example["load"](example["NAME"], format)


def _read_tokens(model: Any) -> torch.Tensor:
    import transformers

    text = (ROOT / "LICENSE").read_text() + (ROOT / "docs/architecture.md").read_text()
    tokenizer = transformers.AutoTokenizer.from_pretrained(model.name_or_path)
    return tokenizer(text, return_tensors="pt").input_ids


class _TimedBackend:
    """Keeps the seconds of each call, less what Dynamo spends before it on its guards."""

    def __init__(self) -> None:
        self.seconds: list[float] = []

    def __call__(self, graph: torch.fx.GraphModule, inputs: list[Any]) -> Callable[..., Any]:
        compiled = torch._dynamo.lookup_backend("tenon")(graph, inputs, options=OPTIONS["tenon"])

        def call(*arguments: Any) -> Any:
            start = time.perf_counter()
            results = compiled(*arguments)
            self.seconds.append(time.perf_counter() - start)
            return results

        return call


def _bind(model: Any, backend: _TimedBackend, room: int = ROOM, batch: int = 1) -> tuple[Step, Any]:
    """A compiled step, and its cache."""
    import transformers

    config = model.config
    cache = transformers.StaticCache(config, max_cache_len=room)
    cache.early_initialization(
        batch, config.num_key_value_heads, config.head_dim, model.dtype, "cpu"
    )
    # A code object of its own, so that no step pays for another's guards.
    entry = eval(
        "lambda tokens: model(tokens, past_key_values=cache, logits_to_keep=1).logits[:, 0]",
        {"model": model, "cache": cache},
    )
    return torch.compile(entry, backend=backend, fullgraph=True, dynamic=False), cache


def _follow(step: Step, cache: Any, tokens: torch.Tensor) -> tuple[float, float, torch.Tensor]:
    """Tokens a second, in the prompt and after it, and the logits of each step."""
    cache.reset()
    parts = [
        part.clone(memory_format=torch.contiguous_format)
        for part in tokens.split([PROMPT] + [1] * (tokens.size(1) - PROMPT), 1)
    ]
    start = time.perf_counter()
    logits = [step(parts[0])]
    middle = time.perf_counter()
    logits += map(step, parts[1:])
    return (
        PROMPT / (middle - start),
        len(parts[1:]) / (time.perf_counter() - middle),
        torch.cat(logits),
    )


def _compare_perplexity(model: Any, step: Step, cache: Any, tokens: torch.Tensor) -> str:
    losses = []
    for passage in tokens.split(PROMPT + SCORED, 1)[:2]:
        known = passage[:, :-1]
        both = _follow(step, cache, known)[2], model(known).logits[0, PROMPT - 1 :]
        losses.append(
            [torch.nn.functional.cross_entropy(x, passage[0, PROMPT:]).item() for x in both]
        )
    ours, theirs = (math.exp(statistics.mean(column)) for column in zip(*losses, strict=True))
    return f"perplexity {ours:.3f}, and eager's {theirs:.3f}"


def _compare_greedy(model: Any, step: Step, cache: Any, tokens: torch.Tensor) -> str:
    want = model.generate(tokens[:, :PROMPT], do_sample=False, min_new_tokens=64, max_new_tokens=64)
    got = _follow(step, cache, want[:, :-1])[2].argmax(1)
    return f"{(got == want[0, PROMPT:]).sum()} of 64 greedy tokens are eager's"


def _describe_bandwidth(model: Any, rate: float) -> str:
    program = ROOT / "build/benchmarks/read-bandwidth"
    time.sleep(0.1)
    limit = float(subprocess.check_output([program, str(torch.get_num_threads())]))
    reached = 1e-9 * rate * sum(weight.nbytes for weight in model.parameters())
    return f"{reached:.1f} GB/s of weights, {reached / limit:.0%} of {limit:.1f}"


def beside_llama_cpp(settings: argparse.Namespace) -> None:
    columns = "prompt: llama.cpp", "Tenon", "decoding: llama.cpp", "Tenon", "without guards", ""
    header("tokens a second", *columns)
    with tempfile.TemporaryDirectory() as folder:
        llama_cpp.save(_load("f32"), source := Path(folder) / "source.gguf")
        for format in (each for each in llama_cpp.FORMATS if settings.k in each):
            torch._dynamo.reset()
            model, backend = _load(format), _TimedBackend()
            tokens, (step, cache) = _read_tokens(model), _bind(model, backend)
            _follow(step, cache, tokens[:, : PROMPT + 2])
            theirs = llama_cpp.measure(source, format, PROMPT, STEPS)
            rounds = [_follow(step, cache, tokens[:, : PROMPT + STEPS])[:2] for _ in range(ROUNDS)]
            ours = list(map(statistics.median, zip(*rounds, strict=True)))
            unguarded = 1 / statistics.median(backend.seconds)
            if format.startswith("int"):
                notes = [_compare_perplexity(model, step, cache, tokens)]
            else:
                notes = [_describe_bandwidth(model, ours[1])]
                notes += [_compare_greedy(model, step, cache, tokens)] if format == "f32" else []
            rates = theirs[0], ours[0], theirs[1], ours[1], unguarded
            row(format, *(f"{rate:.1f}" for rate in rates), "; ".join(notes))


def cache_sizes(_: argparse.Namespace) -> None:
    """One more token after 128, in f32."""
    model = _load("f32")

    def prepare(room: int, batch: int) -> Callable[[], object]:
        step, cache = _bind(model, _TimedBackend(), room, batch)
        lengths = [layer.cumulative_length.numpy() for layer in cache.layers]
        tokens = torch.ones(batch, 1, dtype=torch.int64)

        def call() -> object:
            for length in lengths:
                length[()] = PROMPT
            return step(tokens)

        call()
        return call

    cases = (256, 1), (8192, 1), (256, 8)
    header("ms a step", *(f"room for {room:,}; batch of {batch}" for room, batch in cases))
    times = take_turns([prepare(*case) for case in cases], turn=0.3)
    row("f32", *(1000 * each for each in times))
