"""Code for AArch64, under QEMU and in llvm-mca's models, and libraries for several processors."""

import os
import platform
import re
import subprocess
from pathlib import Path

import numpy
import pytest
import tenon
import torch
import transformers
from checks import assert_same
from sweep import check_seed
from torchao import quantization as ao

pytestmark = [
    pytest.mark.targets("cpu"),
    pytest.mark.skipif(platform.machine() != "x86_64", reason="it tests cross compilation"),
]

TRIPLE = "aarch64-linux-gnu"
LLVM = Path("/usr/lib/llvm-22/bin")
emulated = pytest.mark.parametrize(
    "target", ["qemu-cortex-a53", "qemu-neoverse-n1", "qemu-neoverse-v1"]
)
CALL_FROM_C = r"""
#include "model.h"
#include <stdio.h>

int main(void) {
  static float x[5 * 64];
  x[0] = 2;
  TenonValue argument = tenonTensor(TenonFloat32, 2, (int64_t[]){5, 64}, x), result;
  const char *error = model_main(&argument, &result);
  return error ? puts(error), 1 : !printf("%g\n", ((float *)result.data)[3]);
}
"""


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, **options)


def make_matmul(lhs, rhs, shape=(None, None, None)):
    """Bytes are multiplied in i32."""
    b, (m, k, n) = tenon.Builder(), shape
    x, y = b.tensor([m, k], lhs), b.tensor([k, n], rhs)
    return b.finish(x.cast("int32") @ y.cast("int32") if "int" in lhs else x @ y)


def make_layer():
    b, weight = tenon.Builder(), numpy.arange(64 * 48, dtype="float32").reshape(64, 48)
    return b.finish(b.tensor([None, 64]) @ b.constant(weight, name="weight"))


def build_caller(folder, compiler, **options):
    make_layer().compile_library(folder / "model.so", **options)
    (folder / "call.c").write_text(CALL_FROM_C)
    run(compiler, "call.c", "model.so", "-Wl,-rpath,$ORIGIN", "-o", "call", cwd=folder, check=True)
    return folder / "call"


def emulate(model, *command):
    return run("qemu-aarch64", "-L", f"/usr/{TRIPLE}", "-cpu", model, *command)


def test_a_library_checks_the_processor(tmp_path):
    caller = build_caller(tmp_path, f"{TRIPLE}-gcc", triple=TRIPLE, cpu="cortex-a76")
    assert emulate("cortex-a76", caller).stdout == "6\n"
    refusal = "the model is compiled for 'cortex-a76', and this processor lacks dotprod\n"
    assert emulate("cortex-a53", caller).stdout == refusal
    with pytest.raises(tenon.LoadError, match="it is compiled for aarch64, and cannot run here"):
        tenon.load(tmp_path / "model.so")


def test_a_library_picks_the_best_of_its_processors(tmp_path):
    caller = build_caller(tmp_path, "gcc", cpu="x86-64-v2,x86-64-v4,x86-64-v3")
    assert run(caller).stdout == "6\n"
    assert tenon.load(tmp_path / "model.so")(numpy.eye(2, 64, dtype="float32"))[1, 3] == 51
    # The log has the helper of each instruction that ran.
    uses_fma = {}
    for model in "Nehalem", "Haswell":
        log = tmp_path / f"{model}.log"
        result = run("qemu-x86_64", "-cpu", model, "-d", "op", "-D", log, caller)
        assert result.stdout == "6\n"
        uses_fma[model] = "fma4ps_ymm" in log.read_text()
    assert uses_fma == {"Nehalem": False, "Haswell": True}
    assert "compiled for 'x86-64-v2'" in run("qemu-x86_64", "-cpu", "core2duo", caller).stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"triple": "riscv64-linux-gnu"}, "not for 'riscv64-linux-gnu'"),
        ({"triple": "aarch64-apple-darwin"}, "not for 'aarch64-apple-darwin'"),
        (
            {"triple": TRIPLE, "cpu": "znver3"},
            "'znver3' is no processor that LLVM knows for aarch64",
        ),
        ({"cpu": "x86-64,"}, "'' is no processor"),
        ({"cpu": "x86-64,x86-64-v3", "target": "cuda"}, "only a library for the target 'cpu'"),
    ],
)
def test_a_library_that_cannot_be_made(options, message, tmp_path):
    with pytest.raises(tenon.CompileError, match=message):
        make_layer().compile_library(tmp_path / "model.so", **options)
    assert not list(tmp_path.iterdir())


def test_only_a_library_is_for_other_processors():
    with pytest.raises(tenon.CompileError, match="cannot run here; write a library"):
        make_layer().compile(triple=TRIPLE)
    with pytest.raises(tenon.CompileError, match="only a library holds code for several"):
        make_layer().compile(cpu="x86-64,x86-64-v2")


@emulated
@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16", "float16"])
def test_float_matmuls(target, dtype):
    matmul = make_matmul(dtype, dtype).compile(target)
    for m, k, n in (29, 39, 21), (32, 300, 16), (1, 3, 5):
        x, y = (torch.randn(shape).to(getattr(torch, dtype)) for shape in ((m, k), (k, n)))
        assert_same(matmul(x, y), (x.double() @ y.double()).to(x.dtype))


@emulated
@pytest.mark.parametrize("lhs", ["uint8", "int8"])
@pytest.mark.parametrize("rhs", ["uint8", "int8"])
def test_integer_matmuls_are_exact(target, lhs, rhs):
    random = numpy.random.default_rng(0)
    for shape in (None, None, None), (None, 44, 37):
        matmul = make_matmul(lhs, rhs, shape).compile(target)
        for m in 1, 29:
            x, y = random.integers(256, size=(m, 44)), random.integers(256, size=(44, 37))
            x, y = x.astype(lhs), y.astype(rhs)
            numpy.testing.assert_array_equal(matmul(x, y), x.astype("int32") @ y)


def test_casts_saturate_as_in_eager_on_arm():
    b = tenon.Builder()
    x = b.tensor([5])
    cast = b.finish(*(x.cast(dtype) for dtype in ("int32", "int64", "int8", "uint8")))
    results = cast.compile("qemu-cortex-a53")(numpy.float32([numpy.nan, 2**32, -1e30, 300, -1.5]))
    assert [each.tolist() for each in results] == [
        [0, 2**31 - 1, -(2**31), 300, -1],
        [0, 2**32, -(2**63), 300, -1],
        [0, -1, 0, 44, -1],
        [0, 0, 0, 44, 255],
    ]


def find_main_loop(library, instruction):
    """The loop with no other branch that has the most of `instruction`, as assembly."""
    listing = run(LLVM / "llvm-objdump", "-d", "--no-show-raw-insn", library, check=True).stdout
    block, loops = [], []
    for address, text in re.findall(r"(?m)^ *([0-9a-f]+):\s+([^/\n]*)", listing):
        block.append((int(address, 16), text))
        if branch := re.match(r"(b\.\w+|b|cbn?z|tbn?z)\s.*?0x([0-9a-f]+) <", text):
            if (start := int(branch[2], 16)) in dict(block):
                body = [line for at, line in block if at >= start]
                loops.append("\n".join(["loop:", *body[:-1], re.sub(r"0x\w+ <.*", "loop", text)]))
            block = []
    return max(loops, key=lambda loop: loop.count(instruction))


@pytest.mark.parametrize(
    ("cpu", "lhs", "rhs", "instruction", "each_cycle"),
    [
        ("neoverse-n1", "float32", "float32", "fmla", 2),
        ("neoverse-n1", "uint8", "int8", "udot", 2),
        ("neoverse-n1", "int8", "int8", "sdot", 2),
        ("neoverse-v2", "float32", "float32", "fmla", 4),
        ("neoverse-v2", "uint8", "int8", "usmmla", 4),
        ("neoverse-v2", "int8", "int8", "smmla", 4),
        ("neoverse-v2", "bfloat16", "bfloat16", "bfdot", 4),
    ],
)
def test_microkernels_reach_the_modelled_peak(cpu, lhs, rhs, instruction, each_cycle, tmp_path):
    library = tmp_path / "model.so"
    make_matmul(lhs, rhs, (256, 256, 256)).compile_library(library, triple=TRIPLE, cpu=cpu)
    loop = find_main_loop(library, instruction)
    assert not re.search(r"\bsp\b|\tst", loop), "it spills"
    model = f"-mtriple={TRIPLE}", f"-mcpu={cpu}", "-iterations=1000"
    report = run(LLVM / "llvm-mca", *model, input=loop, check=True).stdout
    cycles = int(re.search(r"Total Cycles: +(\d+)", report)[1]) / 1000
    share = loop.count(instruction) / each_cycle / cycles
    print(f"{cpu} {instruction}: {share:.1%}")
    assert 0.9 <= share <= 1


class Logits(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model.eval()

    def forward(self, tokens):
        return self.model(tokens, use_cache=False)[0]


@pytest.mark.parametrize(
    ("target", "bits"),
    [
        ("qemu-cortex-a53", torch.int4),
        ("qemu-neoverse-n1", torch.int8),
        ("qemu-neoverse-v1", torch.int4),
        ("qemu-neoverse-v1", torch.int8),
    ],
    ids=str,
)
def test_a_quantized_decoder(target, bits):
    sizes = {"hidden_size": 64, "intermediate_size": 96, "num_attention_heads": 4}
    config = transformers.LlamaConfig(vocab_size=203, num_hidden_layers=1, **sizes)
    model, tokens = Logits(transformers.LlamaForCausalLM(config)), torch.randint(203, (1, 7))
    ao.quantize_(model, ao.Int8DynamicActivationIntxWeightConfig(bits, ao.PerGroup(32)))
    got, want = tenon.export(model, (tokens,)).compile(target)(tokens), model(tokens)
    # An activation on the edge between two levels may round either way.
    assert (got - want).norm() < 0.01 * want.norm()


@pytest.mark.parametrize(
    "target", ["qemu-neoverse-v1", *["qemu-cortex-a53"] * ("TENON_TEST_LONG" in os.environ)]
)
def test_minilm(target):
    model = Logits(transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2"))
    tokens = torch.randint(1000, 20000, (1, 11))
    assert_same(tenon.export(model, (tokens,)).compile(target)(tokens), model(tokens))


@emulated
def test_generated_programs(target):
    failures = [
        failure for seed in range(20) if (failure := check_seed(seed, target, shrinks=False))
    ]
    assert not failures, failures[0]
