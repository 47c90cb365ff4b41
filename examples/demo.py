"""Takes a small .mlir file through the stages, then runs a pretrained model."""

import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers

ROOT = Path(__file__).parent.parent
SOURCE = "examples/scaled_add.mlir"
MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SENTENCES = [
    "A tenon fits into a mortise to join two pieces of wood.",
    "Carpenters connect boards with interlocking joints.",
    "The train to the coast leaves at a quarter past nine.",
    "Adding positive zero to negative zero gives positive zero.",
]


def show(title: str, tool: str, *arguments: str, containing: str = "") -> None:
    print(f"\n# {title}\n$ {tool} {SOURCE} {' '.join(arguments)}")
    command = [str(ROOT / "build/bin" / tool), SOURCE, *arguments]
    output = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True).stdout
    print("\n".join(line for line in output.splitlines() if line and containing in line))


def load() -> tuple[Any, dict[str, torch.Tensor], bool]:
    """Returns the model, its inputs, and whether its weights are the pretrained ones."""
    transformers.logging.disable_progress_bar()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
        model = transformers.AutoModel.from_pretrained(MODEL)
        return model, dict(tokenizer(SENTENCES, padding=True, return_tensors="pt")), True
    except OSError:
        print(f"{MODEL} could not be downloaded, so its weights and tokens here are random.")
    config = transformers.BertConfig(hidden_size=384, num_hidden_layers=6, intermediate_size=1536)
    tokens = torch.randint(config.vocab_size, (len(SENTENCES), 16))
    inputs = {"input_ids": tokens, "attention_mask": torch.ones_like(tokens)}
    return transformers.BertModel(config).eval(), inputs, False


def milliseconds(call: Callable[[], object]) -> float:
    times = []
    for _ in range(30):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


@torch.no_grad()
def main() -> None:
    print(f"# The program\n{(ROOT / SOURCE).read_text()}", end="")
    show("`* 1` goes, and alpha becomes a product in f32", "tensor-opt", "--canonicalize")
    show(
        "Everything fuses into one kernel",
        "tensor-opt",
        "--tenon-to-linalg",
        "--tenon-form-kernels",
    )
    show(
        "Its vector FMAs, in the body and the tail",
        "tensor-opt",
        "--tenon-to-llvm",
        containing="fma",
    )
    show("It runs", "tensor-run", "--input", "3xi32=1,2,3", "--input", "3xf16=1,5,nan")

    print(f'\n# {MODEL} with torch.compile(backend="tenon")')
    model, inputs, is_pretrained = load()

    def embed() -> torch.Tensor:
        weights = inputs["attention_mask"].unsqueeze(-1)
        mean = (model(**inputs)[0] * weights).sum(1) / weights.sum(1)
        return mean * mean.square().sum(1, keepdim=True).rsqrt()

    options = {"fallback": False, "freezing": True}
    compiled = torch.compile(embed, backend="tenon", fullgraph=True, options=options)
    embeddings = compiled()
    if is_pretrained:
        print("Similarity to the first sentence:")
        for sentence, score in zip(SENTENCES, embeddings @ embeddings[0], strict=True):
            print(f"  {score:5.2f}  {sentence}")
    print(f"Largest difference from eager: {(embeddings - embed()).abs().max():.1e}")
    print(f"Eager: {milliseconds(embed):.1f} ms. Tenon: {milliseconds(compiled):.1f} ms.")


if __name__ == "__main__":
    main()
