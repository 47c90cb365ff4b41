"""Installs Tenon as users would, outside the checkout. They change the build, and run alone."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")
SAMPLE = ROOT / "test/Compatibility/Inputs/sample.mlir"
INPUTS = ["--input=2x4xf16=1,2,3,4,5,6,7,8", "--input=2x1xi64=3,0", "--input=f64=0.5"]
#: Each of the two others uses its own LLVM before and after Tenon does.
BESIDE_OTHER_COPIES_OF_LLVM = """
import torch
from iree.compiler import ir
from triton._C import libtriton

def use_the_others():
    assert "@f" in str(ir.Module.parse("func.func private @f()", ir.Context()))
    libtriton.llvm.init_targets()
    libtriton.ir.load_dialects(libtriton.ir.context())

use_the_others()
x = torch.randn(64, 64)
for target in ("cpu", "iree-cpu"):
    options = {"target": target, "fallback": False}
    compiled = torch.compile(lambda x: (x @ x).relu(), backend="tenon", options=options)
    torch.testing.assert_close(compiled(x), (x @ x).relu(), atol=1e-4, rtol=1e-4)
    use_the_others()
import tenon
print(tenon.__file__)
"""
WRITE_ONNX = """
import onnx
onnx.save(onnx.parser.parse_model('''<ir_version: 10, opset_import: ["": 21]>
    g (float[N, 2] x) => (float[N, 2] y) <float[2, 2] w = {1, -1, 4, -4}> {
        product = MatMul(x, w)
        y = Relu(product)
    }'''), "layer.onnx")
"""
CALL_FROM_C = r"""
#include "layer.h"
#include <stdio.h>

int main(void) {
  float x[] = {1, 0, 1, 2};
  TenonValue arguments[1], results[1];
  arguments[layer_main_arg_x] = tenonTensor(TenonFloat32, 2, (int64_t[]){2, 2}, x);
  if (layer_main(arguments, results))
    return 1;
  float *y = results[layer_main_result_y].data;
  printf("%g %g %g %g\n", y[0], y[1], y[2], y[3]);
}
"""


def run(*command, **options):
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, **options).stdout


def check_install(requirement, folder):
    scripts = folder / "env/bin"
    run(UV, "venv", "--quiet", "--seed", "--python", sys.executable, scripts.parent)

    def install(*packages):
        """uv brings them from its cache, where pip would download them again."""
        run(UV, "pip", "install", "--quiet", "--python", scripts / "python", *packages)

    def use(program, *arguments):
        """With no compiler or linker in reach."""
        bare = {"PATH": "/nowhere", "HOME": str(folder)}
        return run(scripts / program, *arguments, cwd=folder, env=bare)

    install("numpy", "onnx", "iree-base-compiler<3.15", "iree-base-runtime<3.15")
    run(scripts / "pip", "install", "--quiet", requirement, cwd=folder)
    assert not list(scripts.parent.glob("lib/*/site-packages/torch"))
    use("python", "-c", WRITE_ONNX)
    use("tensor-import", "layer.onnx", "-o", "layer.mlirbc")
    use("tensor-compile", "layer.mlirbc", "-o", "layer.so")
    (folder / "call.c").write_text(CALL_FROM_C)
    run("gcc", "call.c", "layer.so", "-Wl,-rpath,.", "-o", "call", cwd=folder)
    assert run("./call", cwd=folder) == "1 0 9 0\n"

    install("torch==2.14.1")
    assert use("python", "-c", BESIDE_OTHER_COPIES_OF_LLVM).startswith(str(folder))
    assert "linalg.generic" in use("tensor-opt", SAMPLE, "--tenon-to-linalg")
    use("tensor-compile", SAMPLE, "-o", "model.so")
    for source in ([SAMPLE], ["model.so"], [SAMPLE, "--target=iree-cpu"]):
        assert use("tensor-run", *source, *INPUTS).startswith("2x3xf16=5.5,7,8.5,")
    (package,) = scripts.parent.glob("lib/*/site-packages/tenon")
    libraries = run("ldd", *package.glob("*.so"), *package.glob("bin/*"))
    assert not re.search(f"LLVM|MLIR|not found|{re.escape(str(ROOT))}", libraries)


def test_wheel(tmp_path):
    wheel = ROOT / run(ROOT / "dev", "wheel").split()[-1]
    assert wheel.stat().st_size < 60_000_000
    assert {"tenon/py.typed", "tenon/_native.pyi"} <= set(zipfile.ZipFile(wheel).namelist())
    check_install(f"{wheel}[iree,onnx]", tmp_path)


@pytest.mark.skipif("TENON_TEST_LONG" not in os.environ, reason="it builds everything again")
def test_git_url(tmp_path):
    check_install(f"git+file://{ROOT}", tmp_path)


def build_example(name, folder):
    """Against an installed Tenon."""
    run("cmake", "--install", ROOT / "build", "--prefix", folder / "tenon")
    options = f"-DCMAKE_PREFIX_PATH={folder}/tenon", f"--toolchain={ROOT}/cmake/Toolchain.cmake"
    run("cmake", "-S", ROOT / "examples" / name, "-B", folder, "-G", "Ninja", *options)
    run("cmake", "--build", folder)


def test_project_outside_the_tree(tmp_path):
    build_example("calculator", tmp_path)
    assert run(tmp_path / "calculator", "(x + 1) / 2 - sum(x)") == "tensor<4xf32> -9 -8.5 -8 -7.5\n"
    assert run(tmp_path / "calculator", "x * 2") == "tensor<4xi32> 2 4 6 8\n"
    printed = run(tmp_path / "square", stderr=subprocess.STDOUT)
    assert "linalg.generic" in printed and printed.endswith("1 4 9\n")
    assert "--tenon-to-llvm" in run(tmp_path / "tenon/bin/tensor-opt", "--help")


def test_plugin_with_a_pass_and_a_target(tmp_path):
    build_example("plugin", tmp_path)
    plugin, program = tmp_path / "plugin", ROOT / "examples/dense_layer.mlir"
    passes = "--tenon-to-linalg", "--tenon-form-kernels", "--plugin-stages-to-loops"
    scheduled = run(plugin, "opt", program, *passes)
    assert "scf.for" in scheduled and "kernel.stage" not in scheduled

    inputs = "--input=2x4xf32=1,2,3,4,-1,-2,-3,-4", "--input=4x8xf32=0.5", "--input=8xf32=1"
    for source, given in (program, inputs), (SAMPLE, INPUTS):
        dump = tmp_path / source.stem
        printed = run(plugin, "run", source, "--target=scalar", f"--dump={dump}", *given)
        assert printed == run(plugin, "run", source, "--target=interpreter", *given)
        (stage,) = dump.glob("*/*-tenon-cpu-schedule.mlir")
        assert "vector" not in stage.read_text()
