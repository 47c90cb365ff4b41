"""`tenon.explain`, and the dump of every stage."""

import pytest
import tenon
import torch
from checks import compile_whole

pytestmark = pytest.mark.targets("cpu")


def model(x, counts, wide):
    y = (x * counts).tanh()
    z = torch.linalg.inv(y + wide.float())
    return z - wide


def line(offset):
    return f"{__file__}:{model.__code__.co_firstlineno + offset}"


def test_explain():
    arguments = torch.rand(3, 3).half(), torch.arange(3), torch.eye(3, dtype=torch.float64)
    for _ in range(10):
        explanation = tenon.explain(model, *arguments)
    first, second = explanation.compiled
    assert (first.ops["tanh"], second.ops["sub"]) == (1, 1)
    (kernel,) = first.kernels
    assert {(line(1), "mul"), (line(1), "tanh"), (line(2), "add")} <= set(kernel.ops)
    assert explanation.fallbacks[0] == f"{line(2)}: Tenon lacks aten.linalg_inv_ex.default"
    assert [str(each) for each in explanation.promotions] == [
        f"{line(1)}: mul promotes i64 to f16",
        f"{line(2)}: add promotes f16 to f32 (widens)",
        f"{line(3)}: sub promotes f32 to f64 (widens)",
    ]
    assert all(str(each) in str(explanation) for each in (kernel, *explanation.promotions))


def test_a_cast_is_no_promotion():
    assert tenon.explain(lambda x: x.float() * 2.0, torch.ones(2).half()).promotions == []


def test_dump(tmp_path, monkeypatch):
    compile_whole(lambda x: x.exp(), dump=str(tmp_path / "option"))(torch.ones(2))
    monkeypatch.setenv("TENON_DUMP", str(tmp_path / "variable"))
    compile_whole(lambda x: x.exp())(torch.ones(2))
    for folder in "option", "variable":
        stages = sorted((tmp_path / folder / "0").iterdir())
        assert stages[0].name == "00-input.mlir" and len(stages) > 10
        assert "tenon.exp" in stages[0].read_text() and "llvm.func" in stages[-1].read_text()
