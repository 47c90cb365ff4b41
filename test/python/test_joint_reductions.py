"""Reductions with several accumulators, through each schedule that a reduction can get."""

from pathlib import Path

import pytest
import tenon
import torch
from checks import TARGET

pytestmark = pytest.mark.targets("cpu", "cuda-emulated")

SOURCE = Path(__file__).parent / "Inputs/joint-reductions.mlir"
CASES = [
    ((5, 1), [1]),
    ((5, 7), [1]),
    ((3, 4500), [1]),
    ((7, 37), [0]),
    ((300, 37), [0]),
    ((3, 50, 9), [0, 2]),
    ((3, 50, 9), [1]),
    ((100_003,), [0]),
]


@pytest.mark.parametrize("is_dynamic", [False, True])
@pytest.mark.parametrize(("shape", "dims"), CASES)
def test_results_are_eagers(shape, dims, is_dynamic, tmp_path):
    kept = [size for dim, size in enumerate(shape) if dim not in dims]
    aliases = ""
    for name, sizes in ("x", shape), ("r", kept):
        spelled = "".join("?x" if is_dynamic else f"{size}x" for size in sizes)
        aliases += f"!{name} = tensor<{spelled}f32>\n!{name}i = tensor<{spelled}i64>\n"
    (tmp_path / "f.mlir").write_text(aliases + SOURCE.read_text().replace("DIMS", str(dims)))
    compiled = tenon.Module.read(tmp_path / "f.mlir").compile(TARGET)

    x, like = torch.randn(shape) * 3 + 20, torch.zeros(kept)
    torch.testing.assert_close(compiled["logsumexp"](x, like), x.logsumexp(dims))
    mean, variance = compiled["moments"](x, like)
    torch.testing.assert_close(mean, x.mean(dims))
    torch.testing.assert_close(variance, x.var(dims, correction=0), rtol=1e-5, atol=1e-5)

    # Rounding makes ties. The start wins in some results.
    x, labels = x.round(), torch.randperm(x.numel()).reshape(shape)
    start = torch.randint(15, 35, kept) + 0.5
    peak = x.amax(dims, keepdim=True)
    least = labels.where(x == peak, x.numel()).amin(dims)
    peak = peak.reshape(kept)
    value, label = compiled["argmax"](x, labels, start, torch.full(kept, -1))
    assert torch.equal(value, peak.maximum(start))
    assert torch.equal(label, least.where(peak > start, -1))
