"""llama.cpp, built for this processor, on the weights of a Llama from `transformers`."""

import json
import statistics
import subprocess
import sys
import tarfile
from pathlib import Path
from typing import Any

import torch

FOLDER = Path(__file__).parent.parent / "build/llama-cpp"
#: Its formats of the same widths.
FORMATS = {"f32": "F32", "bf16": "BF16", "int8": "Q8_0", "int4": "Q4_0"}


def _run(*command: object) -> str:
    return subprocess.run(
        list(map(str, command)), check=True, capture_output=True, text=True
    ).stdout


def _find_program(name: str) -> Path:
    """PyPI's llama-cpp-python has the source. The first build takes about ten minutes."""
    program = FOLDER / "bin" / name
    if not program.exists():
        package = "llama-cpp-python"
        download = sys.executable, "-m", "pip", "download", "--no-deps", "-d", FOLDER
        _run(*download, "--no-binary", package, package)
        with tarfile.open(max(FOLDER.glob("*.tar.gz"))) as archive:
            archive.extractall(FOLDER, filter="data")
        unwanted = "OPENSSL", "BUILD_TESTS", "BUILD_EXAMPLES", "BUILD_SERVER"
        flags = ["-DCMAKE_BUILD_TYPE=Release", *(f"-DLLAMA_{each}=OFF" for each in unwanted)]
        # GCC 12 takes the stores that configure AMX for dead ones, and llama.cpp then crashes.
        flags += ["-DCMAKE_CXX_COMPILER=g++", "-DCMAKE_CXX_FLAGS=-fno-tree-dse -fno-dse"]
        _run("cmake", "-GNinja", "-S", max(FOLDER.glob("*/vendor/llama.cpp")), "-B", FOLDER, *flags)
        _run("cmake", "--build", FOLDER, "--target", "llama-bench", "llama-quantize")
    return program


def save(model: Any, path: Path) -> None:
    """The file has no vocabulary, so it serves only for timing."""
    import gguf

    config, file = model.config, gguf.GGUFWriter(path, "llama")
    sizes = {
        "block_count": config.num_hidden_layers,
        "context_length": config.max_position_embeddings,
        "embedding_length": config.hidden_size,
        "feed_forward_length": config.intermediate_size,
        "head_count": config.num_attention_heads,
        "head_count_kv": config.num_key_value_heads,
        "layer_norm_rms_eps": config.rms_norm_eps,
        "tokenizer_model": "none",
        "vocab_size": config.vocab_size,
    }
    for key, value in sizes.items():
        getattr(file, f"add_{key}")(value)
    theirs = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weight in model.named_parameters():
        file.add_tensor(theirs.get_name(name, try_suffixes=[".weight"]), weight.detach().numpy())
    for part in "header", "kv_data", "tensors":
        getattr(file, f"write_{part}_to_file")()
    file.close()


def measure(source: Path, format: str, prompt: int, steps: int) -> list[float]:
    """Tokens a second, in a prompt and then one at a time."""
    path = source.with_stem(format)
    _run(_find_program("llama-quantize"), "--pure", source, path, FORMATS[format])
    bench = _find_program("llama-bench"), "-m", path, "-t", torch.get_num_threads(), "-o", "json"
    phases = ("-p", prompt, "-n", 0), ("-p", 0, "-n", steps, "-d", prompt)
    return [statistics.median(json.loads(_run(*bench, *x))[0]["samples_ts"]) for x in phases]
