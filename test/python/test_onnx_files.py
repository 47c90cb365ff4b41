"""`tensor-import`, real models, and files that are wrong."""

import os
import subprocess
import sys

import numpy
import onnx
import pytest
import tenon
import tenon.onnx
from checks import ROOT
from huggingface_hub import hf_hub_download
from onnx_checks import check, count_ops, open_peer, parse, randint, randn

pytestmark = pytest.mark.targets("cpu")

WEIGHT = randn(30, 20)


def make_layer():
    graph = '(float[N, 30] "in:0") => (float[N, 20] "out/y") { "out/y" = MatMul("in:0", w) }'
    return parse(graph, w=WEIGHT)


def run_import(*arguments):
    command = [ROOT / "build/bin/tensor-import", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def save_with_external_data(folder):
    folder.mkdir()
    onnx.save(make_layer(), path := folder / "m.onnx", save_as_external_data=True, location="w.bin")
    return path


def test_a_file_becomes_a_library_that_keeps_its_names(tmp_path):
    path, x = save_with_external_data(tmp_path / "with space é"), randn(3, 30)
    assert run_import(path, "-o", tmp_path / "m.mlirbc").returncode == 0
    tenon.Module.read(tmp_path / "m.mlirbc").compile_library(tmp_path / "m.so")
    got = tenon.load(tmp_path / "m.so")(**{"in:0": x})
    numpy.testing.assert_allclose(got, x @ WEIGHT, atol=1e-5)
    header = (tmp_path / "m.h").read_text()
    assert "m_main_arg_in_0" in header and "m_main_result_out_y" in header
    assert "dense_resource<w>" in run_import(path).stdout


def test_importing_needs_no_pytorch(tmp_path):
    script = (
        "import sys, tenon; tenon.onnx.load(sys.argv[1]).compile(); exit('torch' in sys.modules)"
    )
    subprocess.run(
        [sys.executable, "-c", script, save_with_external_data(tmp_path / "m")], check=True
    )


@pytest.mark.parametrize("fault", ["missing", "short", "outside", "absolute", "link"])
def test_external_data_that_cannot_be_read(fault, tmp_path):
    path = save_with_external_data(tmp_path / "model")
    data, moved = path.with_name("w.bin"), tmp_path / "w.bin"
    data.rename(moved)
    if fault == "short":
        data.write_bytes(moved.read_bytes()[:100])
    elif fault == "link":
        data.symlink_to(moved)
    elif fault != "missing":
        model = onnx.load(path, load_external_data=False)
        location = "../w.bin" if fault == "outside" else str(moved)
        model.graph.initializer[0].external_data[0].value = location
        path.write_bytes(model.SerializeToString())
    with pytest.raises(tenon.CompileError, match=r"m\.onnx: error: cannot read the data of 'w'"):
        tenon.onnx.load(path)
    with pytest.raises(tenon.CompileError, match="load it by its path"):
        tenon.onnx.load(path.read_bytes())


@pytest.mark.parametrize("length", [0, 2, 1000])
def test_a_truncated_file_writes_nothing(length, tmp_path):
    (path := tmp_path / "m.onnx").write_bytes(make_layer().SerializeToString()[:length])
    result = run_import(path, "-o", tmp_path / "m.mlirbc")
    assert result.returncode == 1 and result.stderr.startswith(f"{path}: error: it is damaged")
    assert list(tmp_path.iterdir()) == [path]


def test_any_damaged_byte_gives_a_model_or_a_message():
    graph = """(float[N, 1, 4] x) => (float[?, ?, ?] y) {
        c = Conv<pads=[1, 1], auto_pad="NOTSET">(x, w)
        y = Transpose<perm=[0, 2, 1]>(c)
    }"""
    whole, refused = parse(graph, w=randn(1, 1, 2)).SerializeToString(), 0
    for place in range(len(whole)):
        for flipped in 0x01, 0x08, 0x80:
            try:
                tenon.onnx.load(
                    whole[:place] + bytes([whole[place] ^ flipped]) + whole[place + 1 :]
                )
            except (tenon.CompileError, tenon.UnsupportedError):
                refused += 1
    assert refused > len(whole)


def test_one_error_lists_every_missing_op():
    graph = """(float[2] x, bool c) => (float[2] y) {
        [first] a = local.Strange(x)
        [second] b = local.Strange(a)
        y = If<then_branch = t () => (float[2] d) { [inner] d = com.microsoft.Trilu(b) },
               else_branch = e () => (float[2] f) { f = Relu(b) }>(c)
    }"""
    with pytest.raises(tenon.UnsupportedError) as caught:
        tenon.onnx.load(parse(graph))
    assert str(caught.value).splitlines()[1:] == [
        "  local.Strange of opset 1, at 'first', 'second'",
        "  com.microsoft.Trilu of opset 1, at 'inner'",
    ]


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("Add(x, i)", "Add has inputs of float32 and int64, and ONNX does not promote"),
        ("Sqrt(i)", "the input X of Sqrt cannot be int64"),
        ("Add(x, nowhere)", "nothing before this point defines 'nowhere'"),
        ("Concat(x, x)", "Concat needs the attribute 'axis'"),
        ("Softmax<axis=2>(x)", "a tensor of rank 2 has no axis 2"),
        ("MatMul(x, x)", "'tenon.matmul' op"),
    ],
)
def test_an_invalid_node_is_named(node, message):
    with pytest.raises(tenon.CompileError, match=f"^mine: error: {message}"):
        tenon.onnx.load(
            parse(f"(float[2, 3] x, int64[3] i) => (float[2] y) {{ [mine] y = {node} }}")
        )


def test_functions_that_recur_or_multiply_are_refused_at_once():
    def define(number, callee):
        calls = f"b = local.f{callee}(a)\n c = local.f{callee}(b)" if callee >= 0 else "c = Neg(a)"
        header = '<domain: "local", opset_import: ["": 21, "local": 1]>'
        return f"{header} f{number} (a) => (c) {{ {calls} }}"

    graph = "(float[2] x) => (float[2] y) { y = local.f30(x) }"
    with pytest.raises(tenon.UnsupportedError, match="or recur"):
        tenon.onnx.load(parse(graph + define(30, 30)))
    with pytest.raises(tenon.UnsupportedError, match="expands to more than 1,000,000 nodes"):
        tenon.onnx.load(parse(graph + " ".join(define(n, n - 1) for n in range(31))))


def make_tokens(batch, length):
    mask = numpy.ones((batch, length), "int64")
    mask[-1, -2:] = 0
    return [randint(20000, batch, length, low=1000), mask, numpy.zeros_like(mask)]


def test_minilm():
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    assert [count_ops(path, op) for op in ("attention", "gelu", "layer_norm")] == [6, 6, 13]
    check(path, make_tokens(1, 7), make_tokens(3, 40))


def test_quantized_minilm():
    """An activation that rounds to another level changes all that follows, so some calls differ."""
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")
    prepared, peer, errors = tenon.onnx.prepare(path), open_peer(path), []
    for length in range(3, 12):
        feed = {
            x.name: each for x, each in zip(peer.get_inputs(), make_tokens(1, length), strict=True)
        }
        errors.append(abs(prepared.run(feed)[0] - peer.run(None, feed)[0]).max())
    assert numpy.median(errors) < 1e-5 and max(errors) < 0.5


@pytest.mark.skipif("TENON_TEST_LONG" not in os.environ, reason="it compiles for half a minute")
def test_a_piper_voice():
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    quiet = numpy.float32([0, 1, 0])
    calls = [randint(100, 1, 30), [30], quiet], [randint(100, 2, 11), [11, 8], quiet]
    check(hf_hub_download("rhasspy/piper-voices", voice), *calls, error=1e-3)
