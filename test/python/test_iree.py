import gc
import subprocess
import sys
from pathlib import Path

import pytest
import tenon
import torch
import workloads
from checks import assert_same, capture, check, compile_whole
from tenon import _native, iree

pytestmark = pytest.mark.targets("iree-cpu")


@pytest.fixture(scope="module")
def minilm():
    model, args = workloads.model_minilm()
    with torch.no_grad():
        return capture(model.eval(), *args)


@pytest.mark.parametrize("target", ["iree-vulkan", "iree-cuda", "iree-hip", "iree-metal"])
def test_minilm_compiles(target, minilm, tmp_path):
    _native.Module(minilm).compile({"target": target, "keep": str(tmp_path)})
    dump = [Path(sys.executable).with_name("iree-dump-module"), tmp_path / "module.vmfb"]
    assert "main(" in subprocess.check_output(dump, text=True)


def test_vulkan_runs():
    def function(x, w, index):
        return (x @ w).softmax(-1), x.sum(0), x[index].relu(), x.half() + 1, (x > 0) * 2**40

    check(
        function,
        torch.randn(8, 32),
        torch.randn(32, 16),
        torch.tensor([7, 0]),
        target="iree-vulkan",
    )


@pytest.mark.parametrize("target", ["iree-cpu", "iree-vulkan"])
def test_number_of_a_call_rounds_to_f32(target):
    b = tenon.Builder()
    number = b.number()
    function = b.finish(b.full([2], number), b.tensor([2]) * number).compile(target)
    ties = [1 + 2**-24, 1 + 3 * 2**-24, 2 - 2**-24, 2**-150, 3 * 2**-150, 2**-126 - 2**-151]
    for value in [0.1, -0.0, -1e30, 1e-40, 1e-300, torch.inf, torch.nan, *ties]:
        assert_same(function(value, torch.ones(2))[0], torch.full([2], value), exact=True)
    assert_same(function(0.1, torch.ones(2))[1], torch.full([2], 0.1), exact=True)


@pytest.mark.parametrize("function", [torch.log1p, torch.expm1])
def test_f64_keeps_the_digits_of_a_small_argument(function):
    sizes = [0, 4e-18, 3e-16, 1e-9, 0.3, 1, 40, 800, 1e300, torch.inf, torch.nan]
    x = torch.tensor([sizes, [-size for size in sizes]], dtype=torch.float64)
    result = compile_whole(function, target="iree-cpu")(x)
    torch.testing.assert_close(result, function(x), rtol=1e-14, atol=0, equal_nan=True)


def test_vulkan_refuses_an_empty_tensor_of_dynamic_size():
    b = tenon.Builder()
    function = b.finish(b.tensor([None]).sum()).compile("iree-vulkan")
    with pytest.raises(tenon.ExecutionError, match="dynamic size that has no elements"):
        function(torch.ones(0))
    assert function(torch.ones(3)) == 3


def test_device_closes_with_its_last_function():
    b = tenon.Builder()
    function = b.finish(-b.tensor([2])).compile("iree-vulkan")
    function(torch.ones(2))
    assert ("vulkan", 0) in iree._OPEN
    del function
    gc.collect()
    assert ("vulkan", 0) not in iree._OPEN


def test_frozen_weights_are_parameters(tmp_path):
    layer, x = torch.nn.Linear(64, 32), torch.randn(5, 64)
    compiled = compile_whole(layer, freezing=True, keep=str(tmp_path))
    assert_same(compiled(x), layer(x))
    assert "@main(%arg0: tensor<5x64xf32>)" in (tmp_path / "module.mlir").read_text()
    assert (tmp_path / "module.frozen.safetensors").stat().st_size > layer.weight.nbytes


def test_absent_device_says_so():
    with pytest.raises(tenon.ExecutionError, match="'iree-metal' finds no device here"):
        compile_whole(torch.neg, target="iree-metal")(torch.ones(2))


def test_missing_iree_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "iree", None)
    with pytest.raises(tenon.CompileError, match=r"pip install 'tenon-mlir\[iree\]'"):
        _native.Module().compile({"target": "iree-cpu"})
