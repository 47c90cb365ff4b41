"""Each pass has a test of its own, and takes what the pass before it printed."""

import re
import subprocess
from pathlib import Path

import pytest
import tenon
import torch
from torch import nn

pytestmark = pytest.mark.targets("cpu")

ROOT = Path(__file__).parents[2]
OPT = ROOT / "build/bin/tensor-opt"


def opt(*flags, source=None):
    done = subprocess.run([OPT, *flags], input=source, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def test_every_pass_is_in_a_run_line():
    names = set(re.findall(r"^ +(--tenon-[a-z-]+)", opt("--help").stdout, re.MULTILINE))
    commands = [
        line
        for path in (ROOT / "test").rglob("*.mlir")
        for line in re.findall(r"^// (?:RUN|DEFINE): (.*)", path.read_text(), re.MULTILINE)
    ]
    assert len(names) > 30
    assert names <= set(re.findall(r"--tenon-[a-z-]+", " ".join(commands)))


def split_list(text):
    """At the commas that are in no brackets."""
    parts, depth = [""], 0
    for character in text:
        depth += (character in "({") - (character in ")}")
        if character == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts]


def list_passes(pipeline):
    """Each pass of a textual pipeline, as a pipeline of its own."""
    nested = re.fullmatch(r"([a-z_.]+)\((.*)\)", pipeline, re.DOTALL)
    if not nested:
        return [pipeline]
    return [f"{nested[1]}({each})" for part in split_list(nested[2]) for each in list_passes(part)]


def passes_of(flag):
    dumped = opt(flag, "--dump-pass-pipeline", source="module {}").stderr
    # The first is tensor-opt's own check of the source text.
    return list_passes(dumped[dumped.index("builtin.module(") :].strip())[1:]


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.norm = nn.Embedding(50, 32), nn.LayerNorm(32)
        self.project = nn.Linear(32, 96)
        self.feed = nn.Sequential(nn.Linear(32, 64), nn.GELU(), nn.Linear(64, 32))

    def forward(self, ids):
        x = self.embedding(ids)
        q, k, v = self.project(self.norm(x)).unflatten(-1, (3, 2, 16)).permute(2, 0, 3, 1, 4)
        mixed = nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + mixed.transpose(1, 2).flatten(2)
        return (x + self.feed(x)).cumsum(1)


def transformer():
    ids = torch.randint(50, (2, 9))
    return tenon.export(Transformer(), (ids,), dynamic_shapes=({1: torch.export.Dim.DYNAMIC},))


def cnn():
    model = nn.Sequential(
        *(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(8, 8, 3, groups=8), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 4)),
    )
    return tenon.export(model.eval(), (torch.randn(2, 3, 12, 12),))


@pytest.mark.parametrize("make", [transformer, cnn])
@pytest.mark.parametrize("flag", ["--tenon-to-llvm", "--tenon-to-nvvm=chip=sm_80"])
def test_printing_between_passes_changes_nothing(make, flag, tmp_path):
    make().save(tmp_path / "model.mlir")
    whole = stepped = (tmp_path / "model.mlir").read_text()
    passes = passes_of(flag)
    assert len(passes) > 20
    for each in passes:
        stepped = opt(f"--pass-pipeline={each}", "--mlir-print-debuginfo", source=stepped).stdout
    assert opt(source=stepped).stdout == opt(flag, source=whole).stdout


@pytest.mark.parametrize("target", ["llvm", "nvvm", "iree"])
def test_the_page_on_passes_lists_each_pipeline(target):
    page = (ROOT / "docs/passes.md").read_text()
    rows = re.findall(r"^\| `([a-z-]+)` \|(.*?)\|(.*?)\|(.*?)\|", page, re.MULTILINE)
    column = 1 + ["llvm", "nvvm", "iree"].index(target)
    listed = [row[0] for row in rows if row[column].strip() == "✓"]
    names = [
        re.search(r"([a-z-]+)(\{.*\})?\)+$", each)[1] for each in passes_of(f"--tenon-to-{target}")
    ]
    assert listed == names
