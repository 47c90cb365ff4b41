"""Writes decoder.so, decoder.h and decoder.tokens, for chat.c.

python export.py --format int4
cc -O2 chat.c tokenizer.c decoder.so -Wl,-rpath,. -o chat && ./chat decoder.tokens
"""

import argparse
import json
import struct
from pathlib import Path
from typing import Any

import tenon
import torch
import transformers
from transformers.convert_slow_tokenizer import bytes_to_unicode

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
FORMATS = "f32", "bf16", "int8", "int4"


def load(name: str, format: str) -> Any:
    dtype = torch.bfloat16 if format == "bf16" else torch.float32
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=dtype).eval()
    if format.startswith("int"):
        from torchao import quantization as ao

        ao.quantize_(
            model,
            ao.Int8DynamicActivationInt8WeightConfig(set_inductor_config=False)
            if format == "int8"
            else ao.Int8DynamicActivationIntxWeightConfig(torch.int4, ao.PerGroup(32)),
        )
    return model


class Decoder(torch.nn.Module):
    """Takes some more tokens, and scores the next. Its cache is in buffers, which it updates."""

    def __init__(self, model: Any, room: int) -> None:
        super().__init__()
        self.model, config = model, model.config
        self.cache = transformers.StaticCache(config, max_cache_len=room)
        self.cache.early_initialization(
            1, config.num_key_value_heads, config.head_dim, model.dtype, model.device
        )
        for number, layer in enumerate(self.cache.layers):
            for name in "keys", "values", "cumulative_length":
                self.register_buffer(f"{name}_{number}", getattr(layer, name), persistent=False)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        output = self.model(input_ids=tokens, past_key_values=self.cache, logits_to_keep=1)
        return output.logits.flatten().float()


def export(model: Any, room: int) -> tenon.Module:
    example = torch.ones(1, 4, dtype=torch.int64)
    length = torch.export.Dim("length", max=room)
    with torch.no_grad():
        return tenon.export(Decoder(model, room), (example,), dynamic_shapes=({1: length},))


def write_tokens(name: str, path: Path) -> None:
    """A byte-level BPE tokenizer, in the format that tokenizer.h describes."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    bpe = json.loads(tokenizer.backend_tokenizer.to_str())["model"]
    numbers = bpe["vocab"]
    byte_of = {character: byte for byte, character in bytes_to_unicode().items()}
    with path.open("wb") as file:
        file.write(struct.pack("<2i", len(numbers), len(bpe["merges"])))
        for token in sorted(numbers, key=numbers.get):
            file.write(struct.pack("<i", len(token)) + bytes(map(byte_of.get, token)))
        for left, right in bpe["merges"]:
            file.write(struct.pack("<3i", numbers[left], numbers[right], numbers[left + right]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=NAME, help="a name on Hugging Face's hub, or a folder")
    parser.add_argument("--format", choices=FORMATS, default="f32")
    parser.add_argument("--room", type=int, default=2048, help="the tokens of one conversation")
    settings = parser.parse_args()
    export(load(settings.model, settings.format), settings.room).compile_library("decoder.so")
    write_tokens(settings.model, Path("decoder.tokens"))
