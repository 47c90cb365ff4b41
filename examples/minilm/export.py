"""Writes minilm.so and minilm.h, which embed a sentence, for embed.c.

python export.py && cc embed.c minilm.so -Wl,-rpath,. -o embed && ./embed 101 7592 2088 102
"""

import tenon
import torch
import transformers

NAME = "sentence-transformers/all-MiniLM-L6-v2"


class Embedder(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = transformers.AutoModel.from_pretrained(NAME).eval()

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        states = self.encoder(tokens).last_hidden_state
        return torch.nn.functional.normalize(states.mean(1), dim=1)


if __name__ == "__main__":
    example = torch.ones(1, 8, dtype=torch.int64)
    length = torch.export.Dim("length", max=512)
    module = tenon.export(Embedder(), (example,), dynamic_shapes=({1: length},))
    module.compile_library("minilm.so")
