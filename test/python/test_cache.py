"""The cache of machine code on disk. A hit keeps its entry's inode; a miss writes a new one."""

import os
import resource
import shutil
import subprocess

import numpy as np
import pytest
import tenon
from checks import ROOT

pytestmark = pytest.mark.targets("cpu")

COMMAND = [
    ROOT / "build/bin/tensor-run",
    ROOT / "examples/scaled_add.mlir",
    "--input=3xi32=1",
    "--input=3xf16=1",
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TENON_CACHE_DIR", str(tmp_path))
    return tmp_path / f"user-{os.geteuid()}"


def entries(folder):
    return {path: path.stat().st_ino for path in folder.glob("llvmcache-*")}


def run(*flags):
    assert subprocess.check_output([*COMMAND, *flags], text=True) == "3xf16=1.5,1.5,1.5\n"


def add_constant(constant):
    b = tenon.Builder()
    function = b.finish(b.tensor(constant.shape) + constant).compile()
    assert np.array_equal(function(constant), 2 * constant)


@pytest.mark.parametrize("target", ["cpu", "cuda-emulated"])
def test_another_process_finds_the_code(folder, target):
    run(f"--target={target}")
    first = entries(folder)
    run(f"--target={target}")
    assert len(first) == 1 and entries(folder) == first


def test_the_key_has_the_program_and_the_options(folder):
    for flags in (
        [],
        ["--fast-math"],
        ["--cpu=x86-64"],
        ["--tune=x86-64-v4"],
        ["--target=cuda-emulated"],
    ):
        run(*flags)
    for value in 1, 2, 1:
        add_constant(np.float32([0, value]))
    assert len(entries(folder)) == 7


@pytest.mark.parametrize(
    "damage",
    [
        lambda _: b"",
        lambda x: x[:20],
        lambda x: x[:-1],
        lambda x: x + b"\0",
        lambda x: x[:-900] + bytes(900),
    ],
)
def test_a_damaged_entry_is_compiled_again(folder, damage):
    run()
    (path,) = entries(folder)
    whole = path.read_bytes()
    path.write_bytes(damage(whole))
    run()
    assert path.read_bytes() == whole


def test_an_entry_under_another_key_is_not_used(folder):
    run()
    (path,) = entries(folder)
    add_constant(np.float32([1, 2]))
    (other,) = entries(folder).keys() - {path}
    other.replace(path)
    run()


def test_processes_compile_at_once(folder):
    processes = [subprocess.Popen(COMMAND, stdout=subprocess.PIPE) for _ in range(8)]
    assert {process.communicate()[0] for process in processes} == {b"3xf16=1.5,1.5,1.5\n"}
    assert len(entries(folder)) == 1


def test_a_write_that_is_cut_off_leaves_no_entry(folder):
    subprocess.run(
        COMMAND,
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)),
    )
    assert folder.exists() and not [path for path in entries(folder) if not path.suffix]
    run()


def test_the_size_is_capped(folder, monkeypatch):
    monkeypatch.setenv("TENON_CACHE_MB", "1")
    for first in range(8):
        add_constant(np.arange(first, first + 60000, dtype="float32"))
    assert 2**19 < sum(path.stat().st_size for path in entries(folder)) <= 2**20


def test_it_is_private(folder):
    run()
    assert [path.stat().st_mode & 0o77 for path in (folder, *entries(folder))] == [0, 0]
    (path,) = entries(folder)
    path.unlink()
    folder.chmod(0o777)
    run()
    assert not entries(folder)


def test_it_may_be_off_or_out_of_reach(folder, monkeypatch):
    monkeypatch.setenv("TENON_CACHE_MB", "0")
    run()
    assert not folder.exists()
    monkeypatch.setenv("TENON_CACHE_MB", "1G")
    with pytest.raises(tenon.CompileError, match="TENON_CACHE_MB is '1G'"):
        add_constant(np.float32([1]))
    monkeypatch.delenv("TENON_CACHE_MB")
    monkeypatch.setenv("TENON_CACHE_DIR", "/dev/null/cache")
    run()


def test_a_copy_of_the_folder_carries_the_code(folder, tmp_path, monkeypatch):
    run()
    copied = shutil.copytree(folder, tmp_path / "elsewhere" / folder.name)
    monkeypatch.setenv("TENON_CACHE_DIR", str(copied.parent))
    first = entries(copied)
    run()
    assert len(first) == 1 and entries(copied) == first
