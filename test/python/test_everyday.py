"""What a PyTorch user expects of a compiled model, besides its answer."""

import copy
import pickle
import re
import subprocess
import warnings
from pathlib import Path

import pytest
import tenon
import torch
from checks import ROOT, TARGET, assert_same, compile_whole
from tenon import backend
from tenon.decompositions import table
from tenon.decompositions.fidelity import as_in_eager

on_the_cpu = pytest.mark.targets("cpu")


@on_the_cpu
@pytest.mark.parametrize(
    ("mode", "freezes"), [(None, False), ("reduce-overhead", True), ("max-autotune", True)]
)
def test_a_mode_freezes_where_no_gradient_is_needed(mode, freezes, tmp_path, monkeypatch):
    monkeypatch.setenv("TENON_DUMP", str(tmp_path))
    model, x = torch.nn.Linear(8, 4), torch.randn(3, 8)
    compiled = torch.compile(model, backend="tenon", mode=mode)
    for trains in False, True:
        with torch.set_grad_enabled(trains):
            assert_same(compiled(x), model(x))
    inputs = sorted(tmp_path.glob("*/00-input.mlir"))
    assert ["tenon.frozen" in path.read_text() for path in inputs] == [freezes, False]


@on_the_cpu
def test_an_unknown_mode_is_an_error():
    with pytest.raises(Exception, match="no mode 'lite'; it has default, reduce-overhead"):
        torch.compile(lambda x: x + 1, backend="tenon", mode="lite")(torch.ones(2))


def test_a_result_can_be_resized():
    result = compile_whole(lambda x: x + 1)(torch.arange(3.0))
    view = result[1:]
    assert result.resize_(100_000)[:3].tolist() == [1, 2, 3]
    result.fill_(7)
    assert view.tolist() == [7, 7]
    assert result.untyped_storage().resize_(0).nbytes() == 0


@on_the_cpu
def test_a_storage_is_laid_out_as_pytorchs_header_says():
    flags = "-std=c++20 -fsyntax-only -fno-access-control -Wno-invalid-offsetof -DNEEDS_PYTORCH"
    source, headers = ROOT / "test/python/Inputs/storage-layout.cpp", Path(torch.__file__).parent
    subprocess.run(["c++", *flags.split(), f"-I{headers}/include", source], check=True)


class Counter(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(4, 2)
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, x):
        return self.linear(x) + self.calls.add_(1)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_have_their_own_state(duplicate, tmp_path):
    model, x = Counter(), torch.randn(3, 4)
    module = tenon.export(model, (x,))
    original = duplicate(module).compile(TARGET)
    assert_same(original(x), model(x))
    twin, want = duplicate(original), model(x)
    assert_same((twin(x), original(x)), (want, want))

    compiled = compile_whole(model)
    compiled(x)
    assert_same(duplicate(compiled)(x), compiled(x))

    b = tenon.Builder()
    duplicate(b.finish(b.tensor([3, 4]) * 2)).compile_library(tmp_path / "twice.so")
    loaded = tenon.load(tmp_path / "twice.so")
    (tmp_path / "twice.so").unlink()
    assert_same(duplicate(loaded)(x), x * 2)


@pytest.mark.targets("cpu", "cuda-emulated")
@pytest.mark.parametrize("bad", [37, -38, 2**40])
def test_a_bad_index_has_its_value_and_its_bound(bad):
    with pytest.raises(IndexError, match=f"range: {bad}, for a dimension of size 37") as caught:
        compile_whole(lambda x, i: x[:, i], dynamic=True)(torch.ones(5, 37), torch.tensor([3, bad]))
    assert isinstance(caught.value, tenon.ExecutionError)


@on_the_cpu
def test_the_profiler_shows_each_kernel():
    compiled, x = compile_whole(lambda x: (x.tanh().softmax(1), x.cumsum(0))), torch.ones(9, 9)
    compiled(x)
    with torch.profiler.profile() as profile:
        compiled(x)
    names = [event.name for event in profile.events() if event.name.startswith("tenon::")]
    assert sorted(name.partition(": ")[2] for name in names) == ["cumsum", "tanh, softmax"]


def leak_at_random(x):
    return torch.nn.RReLU()(x)


def invert(x):
    return torch.linalg.pinv(x)


def differentiate(x):
    return torch.nn.functional.embedding_bag(torch.tensor([[0, 1]]), x, scale_grad_by_freq=True)


def write_through_windows(x):
    return x.clone().unfold(0, 1, 2).zero_()


@on_the_cpu
@pytest.mark.parametrize("function", [leak_at_random, invert, differentiate, write_through_windows])
def test_a_fallback_warning_has_the_users_line(function):
    with torch.enable_grad(), pytest.warns(tenon.FallbackWarning) as caught:
        torch.compile(function, backend="tenon")(torch.eye(3).requires_grad_()).sum().backward()
    line = function.__code__.co_firstlineno + 1
    for warning in (each for each in caught if each.category is tenon.FallbackWarning):
        assert (warning.filename, warning.lineno) == (__file__, line)
        assert f"{__file__}:{line}: " in str(warning.message)


def fail(*_, **__):
    raise AssertionError("a made-up fault")


def break_decomposition(monkeypatch):
    op = torch.ops.aten.lerp.Scalar
    monkeypatch.setitem(table._for_aten(), op, as_in_eager(op, fail))


FAULTS = {
    "correction": lambda monkeypatch: monkeypatch.setattr(backend, "correct", fail),
    "decomposition": break_decomposition,
    "importer": lambda monkeypatch: monkeypatch.setattr(backend, "import_graph", fail),
    "compiler": lambda monkeypatch: monkeypatch.setattr(backend, "_compile_module", fail),
}


@on_the_cpu
@pytest.mark.parametrize("stage", FAULTS)
def test_a_bug_runs_in_eager_and_leaves_a_reproducer(stage, monkeypatch, tmp_path):
    def function(x):
        return x.lerp(x * 3, 0.5)

    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    FAULTS[stage](monkeypatch)
    x = torch.randn(4)
    with pytest.warns(tenon.FallbackWarning, match="which is a bug") as caught:
        assert_same(compile_whole(function, fallback=True)(x), x * 2)
    folder = Path(re.search(r"reproducer in (\S+)\. ", str(caught[-1].message))[1])
    assert "a made-up fault" in (folder / "error.txt").read_text()
    assert "mul" in (folder / "graph.py").read_text()

    torch._dynamo.reset()
    with pytest.raises(Exception, match="a made-up fault"):
        compile_whole(function)(x)


@on_the_cpu
def test_a_mistake_of_the_users_is_no_bug():
    with (
        warnings.catch_warnings(action="error", category=tenon.FallbackWarning),
        pytest.raises(Exception, match="'abacus' is no processor"),
    ):
        compile_whole(lambda x: x + 1, fallback=True, cpu="abacus")(torch.ones(2))
