"""tensor-run against NumPy's own .npy files."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.targets("cpu")

TOOL = Path(__file__).parents[2] / "build/bin/tensor-run"
ELEMENTS = {
    "bool": "i1",
    "uint8": "ui8",
    "int16": "i16",
    "int64": "i64",
    "float16": "f16",
    "float32": "f32",
    "complex128": "complex<f64>",
}


def transpose(folder, element="f32"):
    type = f"tensor<?x?x{element}>"
    source = f"""func.func @main(%x: {type}) -> {type} {{
      %r = tenon.permute %x [1, 0] : {type} -> {type}
      return %r : {type}
    }}"""
    command = [TOOL, "--input", folder / "x.npy", "--output", folder / "y.npy"]
    return subprocess.run(command, input=source, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("dtype", ELEMENTS)
@pytest.mark.parametrize(
    "form", ["plain", "fortran", "big-endian", "version 2", "version 3", "empty"]
)
def test_round_trip(tmp_path, dtype, form):
    x = (np.arange(15).reshape(3, 5) % 7 * (1 + 2j if "complex" in dtype else 1)).astype(dtype)
    saved = {
        "fortran": np.asfortranarray(x),
        "big-endian": x.astype(x.dtype.newbyteorder(">")),
        "empty": x[:0],
    }.get(form, x)
    with (tmp_path / "x.npy").open("wb") as file:
        np.lib.format.write_array(file, saved, (int(form[-1]), 0) if "version" in form else None)
    assert transpose(tmp_path, ELEMENTS[dtype]).returncode == 0
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), saved.T.astype(dtype), strict=True)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-3], "needs 24 bytes, but it has 21"),
        (lambda data: data[:40], "header is damaged"),
        (lambda data: b"PK" + data, "no .npy file"),
        (lambda data: data.replace(b"<f4", b"<U1"), "dtype '<U1' is none of Tenon's"),
        (lambda data: data.replace(b"(2, 3)", b"(2,-3)"), "shape (2,-3) is damaged"),
        (lambda data: data.replace(b"<f4", b"<i4"), "but got a tensor<2x3xi32>"),
    ],
)
def test_bad_file(tmp_path, damage, message):
    path = tmp_path / "x.npy"
    np.save(path, np.ones((2, 3), np.float32))
    path.write_bytes(damage(path.read_bytes()))
    run = transpose(tmp_path)
    assert run.returncode == 1
    assert message in run.stderr
    assert not (tmp_path / "y.npy").exists()
