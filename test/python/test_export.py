"""`tenon.export`, and what the tools make of its files."""

import gc
import os
import subprocess

import numpy as np
import pytest
import tenon
import torch
from checks import ROOT, TARGET, assert_same
from torch import nn
from torch.export import Dim


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(8, 40), nn.BatchNorm1d(40), nn.GELU(), nn.Linear(40, 3)
        )
        self.register_buffer("mask", torch.tensor([True, False, True]), persistent=False)
        self.eval()

    def forward(self, x):
        return self.layers(x).masked_fill(self.mask, -1).T * torch.tensor(2.0)


class Function(nn.Module):
    def __init__(self, forward):
        super().__init__()
        self.forward = forward


def test_a_module_or_a_program():
    model, x = Model(), torch.randn(5, 8)
    for module in tenon.export(model, (x,)), tenon.export(torch.export.export(model, (x,))):
        assert_same(module.compile(TARGET)(x), model(x), strides=False)


def test_attention():
    model, x = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True).eval(), torch.randn(2, 5, 16)
    assert_same(tenon.export(model, (x,)).compile(TARGET)(x), model(x), strides=False)


def test_dynamic_sizes_are_checked():
    model = Function(lambda x, y: x.sum(0) + y[1:].sum(0))
    n = Dim("n", min=3, max=9)
    module = tenon.export(
        model, (torch.ones(9, 2), torch.ones(4, 2)), dynamic_shapes=({0: 2 * n + 1}, {0: n})
    )
    compiled = module.compile(TARGET)
    x, y = torch.randn(13, 2), torch.randn(6, 2)
    assert_same(compiled(x, y), model(x, y))
    for sizes, cause in ((13, 5), "does not agree"), ((21, 10), "above"), ((5, 2), "below"):
        with pytest.raises(tenon.ExecutionError, match=cause):
            compiled(*(torch.ones(size, 2) for size in sizes))


def test_a_batch_of_one():
    model = Model()
    compiled = tenon.export(model, (torch.randn(5, 8),), dynamic_shapes=({0: Dim("n")},)).compile(
        TARGET
    )
    for x in torch.randn(1, 8), torch.randn(33, 8):
        assert_same(compiled(x), model(x), strides=False)


def test_is_called_like_the_model():
    model = Function(
        lambda pair, scale, *, shift: {"y": pair[0] * scale + shift, "none": None, "z": pair[1]}
    )
    pair, shift = (torch.randn(3), torch.randn(2)), torch.randn(3)
    compiled = tenon.export(model, (pair, 2), {"shift": shift}).compile(TARGET)
    torch.testing.assert_close(compiled(pair, 2, shift=shift), model(pair, 2, shift=shift))
    with pytest.raises(ValueError, match="exported for 2, not 3"):
        compiled(pair, 3, shift=shift)


def test_updates_of_arguments_and_buffers_land():
    class Counter(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.zeros(2))

        def forward(self, x):
            return self.total.add_(x.mul_(2)) + 1

    model, x = Counter(), torch.ones(2)
    compiled = tenon.export(model, (torch.ones(2),)).compile(TARGET)
    assert [compiled(x).tolist() for _ in range(2)] == [[3, 3], [7, 7]]
    assert (x.tolist(), model.total.tolist()) == ([4, 4], [0, 0])
    with pytest.raises(tenon.ExecutionError, match="read-only"):
        compiled(np.broadcast_to(np.float32(1), [2]))


@pytest.mark.parametrize("name", ["model.mlir", "model.mlirbc"])
def test_the_tools_read_what_it_saves(name, tmp_path):
    model, x, path = Model(), torch.randn(5, 8), tmp_path / name
    module = tenon.export(model, (x,), dynamic_shapes=({0: Dim("n")},))
    module.save(path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes().startswith(b"ML\xefR") == name.endswith("bc")
    assert "dense_resource<p_layers_0_weight>" in str(module)
    assert len(str(module)) < 8000

    np.save(tmp_path / "x.npy", x.numpy())
    opt, run = (ROOT / "build/bin" / tool for tool in ("tensor-opt", "tensor-run"))
    subprocess.run([opt, name, "--canonicalize", "-o", "simpler.mlir"], cwd=tmp_path, check=True)
    for source in name, "simpler.mlir":
        flags = ["--input=x.npy", "--output=y.npy", f"--target={TARGET}"]
        subprocess.run([run, source, *flags], cwd=tmp_path, check=True)
        assert_same(torch.from_numpy(np.load(tmp_path / "y.npy")), model(x), strides=False)
    result = tenon.Module.read(path).compile(TARGET)(x.numpy())
    assert_same(torch.from_numpy(result), model(x), strides=False)


@pytest.mark.targets("cpu")
def test_what_tenon_lacks_is_named_with_its_line():
    class Spectrum(nn.Module):
        def forward(self, x):
            return torch.linalg.eigvalsh(x)

    with pytest.raises(tenon.UnsupportedError, match=r"test_export.py:\d+: Tenon lacks aten.*eigh"):
        tenon.export(Spectrum(), (torch.eye(4),))


@pytest.mark.targets("cpu")
@pytest.mark.skipif("TENON_TEST_LONG" not in os.environ, reason="it takes 20 GB of memory")
def test_a_model_of_more_than_4_gib(tmp_path):
    """The table alone has more than 2 GiB."""
    model = torch.nn.Sequential(
        torch.nn.Embedding(40_000, 16384, _weight=torch.empty(40_000, 16384).uniform_()),
        *(torch.nn.Linear(16384, 16384) for _ in range(2)),
    )
    tokens = torch.tensor([0, 17, 39_999])
    want = model(tokens)
    tenon.export(model, (tokens,)).save(saved := tmp_path / "model.mlirbc")
    del model
    gc.collect()
    assert saved.stat().st_size > 4 << 30
    tenon.Module.read(saved).compile_library(library := tmp_path / "model.so")
    assert_same(tenon.load(library)(tokens), want)
    library.unlink()
    assert_same(tenon.Module.read(saved).compile()(tokens), want)
    saved.unlink()
