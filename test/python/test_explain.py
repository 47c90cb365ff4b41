"""`tenon.explain`, and the dump of every stage."""

import pytest
import tenon
import torch
from checks import compile_whole

pytestmark = pytest.mark.targets("cpu")


def model(x, counts, wide):
    y = (x * counts).tanh()
    z = torch.linalg.pinv(y + wide.float())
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
    assert explanation.fallbacks[0] == f"{line(2)}: Tenon lacks aten.linalg_pinv.atol_rtol_tensor"
    assert [str(each) for each in explanation.promotions] == [
        f"{line(1)}: mul promotes i64 to f16",
        f"{line(2)}: add promotes f16 to f32 (widens)",
        f"{line(3)}: sub promotes f32 to f64 (widens)",
    ]
    assert (first.inputs, kernel.result) == (["3x3xf16", "3xi64", "3x3xf64"], "3x3xf32")
    assert "test_explain.py" in str(explanation) and __file__ not in str(explanation)


def test_it_fits_the_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    layer = torch.nn.TransformerEncoderLayer(16, 2, 32, dropout=0.0)
    lines = str(tenon.explain(layer, torch.randn(5, 2, 16))).splitlines()
    assert len(lines) > 10 and max(map(len, lines)) <= 60


def test_graph_breaks_and_times():
    def branch(x):
        y = x.exp()
        return y @ y if y.sum() > 0 else y

    plain = tenon.explain(branch, torch.ones(64, 64))
    (reason,) = plain.graph_breaks
    assert reason.startswith(f"{__file__}:{branch.__code__.co_firstlineno + 2}: ")
    assert len(plain.compiled) == 2 and " ms" not in str(plain)
    timed = tenon.explain(branch, torch.ones(64, 64), options={"times": True})
    assert all(kernel.milliseconds > 0 for part in timed.compiled for kernel in part.kernels)
    assert timed.graph_breaks == plain.graph_breaks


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


def test_remarks_give_reasons_at_the_users_lines():
    def function(x):
        y = x.tanh()
        z = y @ x
        return z, x.T.reshape(-1)

    told, first = tenon.explain(function, torch.randn(64, 64)), function.__code__.co_firstlineno
    found = {
        remark.category: (int(remark.line.rpartition(":")[2]) - first, remark.reason)
        for remark in told.remarks
    }
    assert found["fusion"] == (2, "a matmul or a convolution reads its operands from memory")
    assert found["copy"][0] == 3 and "not fused: a matmul" in str(told)
