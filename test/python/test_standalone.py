import re
import runpy
import shutil
import struct
import subprocess
from pathlib import Path

import numpy
import pytest
import tenon
import torch
from checks import ROOT, assert_same

pytestmark = pytest.mark.targets("cpu")

FLAGS = Path("/proc/cpuinfo").read_text().split()


def scaling(factor):
    b = tenon.Builder()
    return b.finish(b.tensor([None]) * factor)


@pytest.fixture
def library(tmp_path):
    scaling(2).compile_library(tmp_path / "model.so")
    return tmp_path / "model.so"


def test_exported_model_loads_and_runs(tmp_path):
    model = torch.nn.Sequential(torch.nn.Linear(8, 300), torch.nn.GELU(), torch.nn.LayerNorm(300))
    batch = torch.export.Dim("batch")
    module = tenon.export(model, (torch.randn(4, 8),), dynamic_shapes=({0: batch},))
    module.compile_library(tmp_path / "my model.so", cpu="x86-64")
    loaded = tenon.load(tmp_path / "my model.so")
    for x in (torch.randn(3, 8), torch.randn(8, 500).T):
        assert_same(loaded(x), model(x))
    with pytest.raises(tenon.ExecutionError, match=r"but got a tensor<3x8xf64>"):
        loaded(torch.ones(3, 8).double())


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_oldest_processor_finds_its_helpers(dtype, tmp_path):
    b = tenon.Builder()
    value = b.tensor([5], dtype)
    module = b.finish(value.atan() % 0.5, value.floor(), b.add(value, value, 3).cast("bfloat16"))
    module.compile_library(tmp_path / "old.so", cpu="x86-64")
    x = torch.randn(5).to(dtype)
    want = x.atan() % 0.5, x.floor(), x.add(x, alpha=3).bfloat16()
    assert_same(tenon.load(tmp_path / "old.so")(x), want)


def test_it_is_small_and_needs_only_the_system(library):
    assert library.stat().st_size < 500_000
    needed = re.findall(
        r"NEEDED.*\[(\w+)", subprocess.check_output(["readelf", "-d", library], text=True)
    )
    assert "libc" in needed and set(needed) <= {"libc", "libm", "libgcc_s", "libstdc"}


def test_rewritten_library_gives_the_new_answer(library):
    x, first = numpy.float32([1, 2]), tenon.load(library)
    scaling(3).compile_library(library)
    assert (tenon.load(library)(x).tolist(), first(x).tolist()) == ([3, 6], [2, 4])


def test_results_are_freed(library):
    def resident():
        return int(Path("/proc/self/statm").read_text().split()[1]) * 4096

    loaded, x = tenon.load(library), torch.ones(1 << 20)
    loaded(x)
    before = resident()
    assert all(loaded(x)[-1] == 2 for _ in range(200))
    assert resident() - before < 20 * x.nbytes


class Tally(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(()))

    def forward(self, minuend, subtrahend):
        self.total += minuend.sum()
        return {"difference": minuend - subtrahend}


def test_an_exported_library_has_names_and_ranges(tmp_path):
    size = {0: torch.export.Dim("size", min=3, max=9)}
    example = {"subtrahend": torch.ones(3), "minuend": torch.ones(3)}
    module = tenon.export(Tally(), (), example, dynamic_shapes=dict.fromkeys(example, size))
    module.compile_library(tmp_path / "modèle.so.1", prefix="tally")
    header = (tmp_path / "modèle.h").read_text()
    assert '"minuend", a tensor<?xf32>, size 0 from 3 to 9' in header
    assert '"total", a tensor<f32>, which the call updates' in header
    assert "tally_main_result_difference = 0" in header

    loaded, total, x = tenon.load(tmp_path / "modèle.so.1"), torch.zeros(()), torch.ones(4)
    assert loaded(minuend=x * 5, total=total, subtrahend=x).tolist() == [4] * 4 and total == 20
    with pytest.raises(TypeError, match="minuend"):
        loaded(total=total, subtrahend=x, minus=x)
    with pytest.raises(tenon.ExecutionError, match="size 0 of subtrahend is above 9: it is 10"):
        loaded(torch.ones(10), torch.ones(10), total)


def test_memory_follows_the_largest_call_and_is_given_back(tmp_path):
    def megabytes():
        status = Path("/proc/self/status").read_text()
        return int(re.search(r"RssAnon:\s*(\d+)", status)[1]) / 1024

    b = tenon.Builder()
    wide = b.tensor([None, 4]) @ numpy.ones((4, 2048), "float32")
    b.finish(wide.softmax(0).sum(1)).compile_library(tmp_path / "wide.so")
    loaded = tenon.load(tmp_path / "wide.so")
    loaded(torch.ones(2, 4))
    before = megabytes()
    loaded(torch.ones(4096, 4))
    largest = megabytes() - before
    for rows in torch.randint(2, 4096, (60,)):
        loaded(torch.ones(rows, 4))
    assert largest > 16 and megabytes() - before < 1.5 * largest
    loaded.trim()
    assert megabytes() - before < 0.25 * largest


def test_a_library_is_unloaded_after_its_last_result(library):
    def count_mappings():
        maps = Path("/proc/self/maps").read_text().splitlines()
        return sum(" r-xp " in line and str(library) in line for line in maps)

    loaded = tenon.load(library)
    result = loaded(torch.ones(1 << 16))
    del loaded
    assert count_mappings() == 1 and result.eq(2).all()
    del result
    assert count_mappings() == 0


def test_other_abi_is_refused(library):
    symbols = subprocess.check_output(["readelf", "-Wl", "--dyn-syms", library], text=True)
    address = int(re.search(r"(\w+) +\d+ OBJECT.* tenon_model$", symbols, re.MULTILINE)[1], 16)
    segments = [[int(n, 16) for n in row] for row in re.findall(r"LOAD +(\w+) (\w+)", symbols)]
    offset, start = max(segment for segment in segments if segment[1] <= address)
    data = bytearray(library.read_bytes())
    struct.pack_into("q", data, offset + address - start, 4)
    library.write_bytes(data)
    with pytest.raises(
        tenon.LoadError, match="version 4 of the ABI, and this Tenon opens versions 1 to 3"
    ):
        tenon.load(library)


def test_processor_that_lacks_instructions_is_refused(tmp_path):
    # No processor has both AMD's old XOP and AVX-512.
    cpu = "bdver2" if "xop" not in FLAGS else "x86-64-v4"
    scaling(2).compile_library(tmp_path / "model.so", cpu=cpu)
    with pytest.raises(tenon.LoadError, match=f"compiled for '{cpu}', and this processor lacks"):
        tenon.load(tmp_path / "model.so")
    with pytest.raises(tenon.CompileError, match=f"'{cpu}' cannot run here, since .* lacks"):
        scaling(2).compile(cpu=cpu)


@pytest.mark.skipif("avx2" not in FLAGS, reason="needs AVX2")
def test_instructions_that_no_kernel_uses_may_be_missing():
    # Virtual machines hide instructions such as Zen's MWAITX.
    double = scaling(2).compile(cpu="znver1" if "sse4a" in FLAGS else "haswell")
    assert double(torch.ones(3)).tolist() == [2, 2, 2]


def test_other_files_are_refused(library, tmp_path):
    (tmp_path / "short.so").write_bytes(library.read_bytes()[:20_000])
    (tmp_path / "empty.so").touch()
    for path in [
        tmp_path / "short.so",
        tmp_path / "empty.so",
        tmp_path / "model.h",
        shutil.which("ls"),
    ]:
        with pytest.raises(tenon.LoadError, match="no library of Tenon's, or is cut short"):
            tenon.load(path)
    with pytest.raises(tenon.LoadError, match="No such file"):
        tenon.load(tmp_path / "absent.so")


def test_minilm_runs_from_c(tmp_path, monkeypatch):
    example = ROOT / "examples/minilm"
    monkeypatch.chdir(tmp_path)
    try:
        model = runpy.run_path(str(example / "export.py"), run_name="__main__")["Embedder"]()
    except OSError as error:
        pytest.skip(f"the model could not be downloaded: {error}")
    subprocess.run(
        ["cc", "-I.", example / "embed.c", "minilm.so", "-Wl,-rpath,.", "-o", "embed"], check=True
    )
    tokens = [101, 7592, 2088, 999, 102]
    printed = subprocess.check_output(["./embed", *map(str, tokens)], env={})
    got = torch.tensor([list(map(float, printed.split()))])
    torch.testing.assert_close(got, model(torch.tensor([tokens])), atol=1e-5, rtol=0)
    failed = subprocess.run(["./embed", "101", "999999"], capture_output=True, text=True)
    assert failed.returncode == 1 and "index that is out of range" in failed.stderr


def test_weights_are_stored_once_as_the_kernels_read_them(tmp_path):
    """So the library has none to pack, and its memory is that of the mapped file."""
    model, x = torch.nn.Linear(1024, 1024).bfloat16(), torch.randn(40, 1024).bfloat16()
    module = tenon.export(model, (x,))
    module.compile_library(path := tmp_path / "model.so", cpu="x86-64")
    assert 1 < path.stat().st_size / model.weight.nbytes < 1.2
    assert_same(tenon.load(path)(x), model(x))
    module.save(tmp_path / "model.mlirbc")
    read = tenon.Module.read(tmp_path / "model.mlirbc")
    assert str(tmp_path / "model.mlirbc") in Path("/proc/self/maps").read_text()
    assert_same(read.compile()(x), model(x))


def test_a_check_on_weights_alone_fails_each_call():
    class Lookup(torch.nn.Embedding):
        def forward(self, x):
            return x @ super().forward(self.rows)

    model, x = Lookup(4, 8), torch.ones(3, 2)
    model.register_buffer("rows", torch.tensor([1, 9]))
    compiled = tenon.export(model, (x,)).compile()
    with pytest.raises(tenon.BadIndexError, match="9, for a dimension of size 4"):
        compiled(x)


def test_chat_example(tmp_path):
    """A small model with random weights stands in for SmolLM2, whose tokenizer it has."""
    transformers = pytest.importorskip("transformers")
    folder = ROOT / "examples/chat"
    example = runpy.run_path(str(folder / "export.py"))
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(example["NAME"])
    except OSError as error:
        pytest.skip(f"the tokenizer cannot be downloaded: {error}")
    sizes = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 1}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2}
    config = transformers.LlamaConfig(
        vocab_size=len(tokenizer), initializer_range=1.0, **sizes, **heads
    )
    model = transformers.LlamaForCausalLM(config).eval()
    example["export"](model, 96).compile_library(tmp_path / "decoder.so")
    example["write_tokens"](example["NAME"], tmp_path / "decoder.tokens")
    sources = folder / "chat.c", folder / "tokenizer.c"
    subprocess.check_call(
        ["cc", "-I.", *sources, "decoder.so", "-Wl,-rpath,.", "-o", "chat"], cwd=tmp_path
    )

    def chat(*lines):
        text = "".join(f"{line}\r\n" for line in lines).encode()
        command = ["./chat", "decoder.tokens", "4"]
        return subprocess.run(command, input=text, capture_output=True, cwd=tmp_path)

    lines, tokens, want = ["Isn't  it 2026, naïve friend?!", "Why   (not)"], [], ""
    for line in lines:
        turn = f"<|im_start|>user\n{line}<|im_end|>\n<|im_start|>assistant\n"
        tokens += tokenizer.encode("<|im_end|>\n" * bool(tokens) + turn)
        for _ in range(4):
            tokens.append(model(torch.tensor([tokens])).logits[0, -1].argmax().item())
        want += tokenizer.decode(tokens[-4:]) + "\n"
    assert chat(*lines).stdout.decode(errors="replace") == want
    full = chat(*lines * 3)
    assert full.returncode == 1 and b"outgrown its cache" in full.stderr
