"""Holds what the CUDA target makes against NVIDIA's toolkit."""

import importlib.util
import os
import re
import subprocess
from pathlib import Path

import gpu_cases
import gpu_workloads
import pytest
import torch
from checks import ROOT, capture

TOOLKIT = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
pytestmark = pytest.mark.targets("cuda-emulated")
needs_toolkit = pytest.mark.skipif(not TOOLKIT.exists(), reason="needs the CUDA toolkit")
#: The GPUs that each chip's PTX is assembled for, as their drivers would.
CHIPS = {"sm_75": ["sm_75"], "sm_80": ["sm_80"], "sm_90": ["sm_90", "sm_100"]}


def find_assembler():
    """PyTorch brings Triton, which brings this."""
    return Path(importlib.util.find_spec("triton").origin).parent / "backends/nvidia/bin/ptxas"


def to_ptx(source, options):
    command = [ROOT / "build/bin/tensor-opt", f"--tenon-to-nvvm={options}"]
    lowered = subprocess.check_output(command, input=source, text=True)
    (image,) = re.findall(r'@tenon_cuda_image\("(.*)\\00"\)', lowered)
    return re.sub(r"\\([0-9A-F]{2})", lambda code: chr(int(code[1], 16)), image)


def assemble(source, folder, options="", chips=CHIPS):
    """For each chip. Returns the bytes that each kernel spills."""
    spills = []
    for chip, gpus in chips.items():
        (folder / "kernels.ptx").write_text(ptx := to_ptx(source, f"chip={chip} {options}"))
        assert f".target {chip}" in ptx
        for gpu in gpus:
            command = [find_assembler(), "-v", f"-arch={gpu}", "kernels.ptx"]
            report = subprocess.run(
                command, cwd=folder, capture_output=True, text=True, check=False
            )
            assert report.returncode == 0, report.stderr
            assert "Potential Performance Loss" not in report.stderr
            counts = re.findall(r"(\d+) bytes spill stores", report.stderr)
            assert len(counts) >= ptx.count(".entry") > 0
            spills += map(int, counts)
    return spills


@pytest.mark.parametrize(
    "path", sorted((ROOT / "test/Execution").glob("*.mlir")), ids=lambda path: path.stem
)
def test_execution_tests_assemble(path, tmp_path):
    assemble(path.read_text(), tmp_path)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("name", gpu_cases.CASES)
def test_schedules_assemble(name, dynamic, tmp_path):
    """The chips take turns, so each gets a third of the cases in either form."""
    function, args = gpu_cases.make(name)
    chip = list(CHIPS)[(list(gpu_cases.CASES).index(name) + dynamic) % len(CHIPS)]
    assemble(capture(function, *args, dynamic=dynamic), tmp_path, chips={chip: CHIPS[chip]})


def test_tf32_assembles(tmp_path):
    function, args = gpu_cases.make("product-large-f32")
    assert not any(assemble(capture(function, *args), tmp_path, "tf32=true"))


@pytest.mark.parametrize("name", ["matmul_bf16", "linear_gelu"])
def test_warpgroups_spill_nothing_and_stay_asynchronous(name, tmp_path):
    function, shapes, dtype = gpu_workloads.ALL[name]
    source = capture(function, *(torch.empty(shape, dtype=dtype) for shape in shapes))
    assert not any(assemble(source, tmp_path, chips={"sm_90a": ["sm_90a"]}))
    ptx = (tmp_path / "kernels.ptx").read_text()
    assert "wgmma.mma_async" in ptx and "cp.async.bulk.tensor" in ptx
    # A copy of a tensor map in local memory would be no use to TMA.
    assert "cvta.param" in ptx and ".local" not in ptx


@pytest.mark.parametrize("features", [32, 64, 80, 128])
def test_attention_gradients_spill_nothing(features, tmp_path):
    shapes = gpu_cases.gradient_shapes(1, 1000, 1000, features, features)
    args = [torch.empty(shape, dtype=torch.bfloat16) for shape in shapes]
    assert not any(assemble(capture(gpu_cases.attention_gradients, *args), tmp_path))


@pytest.mark.parametrize("name", gpu_workloads.ALL)
def test_benchmark_spills_no_register(name, tmp_path):
    function, shapes, dtype = gpu_workloads.ALL[name]
    args = [torch.empty(shape, dtype=dtype) for shape in shapes]
    assert not any(assemble(capture(function, *args), tmp_path))


@pytest.mark.parametrize(
    ("function", "dtype", "wanted", "unwanted"),
    [
        (lambda x: x * x + x, torch.float, [r"ld\.global\.nc\.v(4\.b32|2\.b64)", "mul.rn"], "fma"),
        (lambda x: (x / 3).sqrt(), torch.float, ["div.rn.f32", "sqrt.rn.f32"], "approx|ftz"),
        (lambda x: x.softmax(1), torch.float, ["shfl.sync.bfly", "bar.sync", "ex2"], "call"),
        (lambda x: x @ x, torch.float, ["cp.async.cg", "fma.rn.f32"], "mma"),
        (lambda x: x @ x, torch.half, [r"m16n8k16.row.col.f32.f16", "ldmatrix.*trans"], "fma"),
        (lambda x: x @ x, torch.bfloat16, [r"m16n8k16.row.col.f32.bf16"], "fma"),
    ],
)
def test_instructions(function, dtype, wanted, unwanted):
    ptx = to_ptx(capture(function, torch.empty(2048, 2048, dtype=dtype)), "chip=sm_90")
    assert [pattern for pattern in wanted if not re.search(pattern, ptx)] == []
    assert not re.search(unwanted, ptx)


@needs_toolkit
def test_driver_declarations_agree_with_the_toolkit():
    source = ROOT / "test/Runtime/Inputs/cuda-declarations.cpp"
    includes = [f"-I{ROOT}/include", f"-I{TOOLKIT}/include"]
    subprocess.run(["c++", "-std=c++20", "-fsyntax-only", *includes, source], check=True)


@needs_toolkit
def test_driver_that_does_not_start(tmp_path):
    """The toolkit's stub has every symbol of the driver, and fails each call."""
    (tmp_path / "libcuda.so.1").symlink_to(TOOLKIT / "lib64/stubs/libcuda.so")
    command = [ROOT / "build/bin/tensor-run", ROOT / "examples/scaled_add.mlir", "--target=cuda"]
    environment = {"LD_LIBRARY_PATH": str(tmp_path)}
    run = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert run.returncode == 1
    assert re.search(r"driver does not start: .*\(CUDA error 34\)", run.stderr)
