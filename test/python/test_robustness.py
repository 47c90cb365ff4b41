"""Threads, forks, long runs, large tensors, no memory, guard pages, and the stated limits."""

import concurrent.futures
import os
import resource
import signal
import struct
import subprocess
import sys
from pathlib import Path

import numpy
import pytest
import tenon
import torch
from checks import ROOT, assert_same, compile_whole
from tenon import _native

pytestmark = pytest.mark.targets("cpu")


def build(function, *shapes, dtype="float32"):
    b = tenon.Builder()
    return b.finish(function(*(b.tensor(shape, dtype) for shape in shapes)))


def layer(x, factor):
    return ((x @ x) * factor).softmax(1)


def test_eight_threads_call_and_compile(tmp_path):
    shared = build(lambda x: layer(x, 1), [None, None])
    compiled, traced = shared.compile(), compile_whole(layer, dynamic=True)

    def work(number):
        module = build(lambda x: layer(x, number), [None, None])
        module.compile_library(tmp_path / f"{number}.so")
        own = module.compile(), tenon.load(tmp_path / f"{number}.so")
        common = compiled, shared.compile(), lambda x: traced(x, 1)
        for size in range(100 + number, 200, 8):
            x = torch.rand(size, size) * 0.1
            assert_same([each(x) for each in own], [layer(x, number)] * 2)
            assert_same([each(x) for each in common], [layer(x, 1)] * 3)

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        # Dynamo would trace it once for each thread that finds no trace, up to a limit.
        pool.submit(traced, torch.ones(3, 3), 1).result()
        list(pool.map(work, range(8)))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_data_loader_workers_call_and_compile():
    inputs = [torch.rand(200, 200) * 0.1 for _ in range(4)]
    compiled = compile_whole(layer)
    compiled(inputs[0], 1)

    def transform(x):
        return compiled(x, 1), build(lambda x: layer(x, 2), x.shape).compile()(x)

    loader = torch.utils.data.DataLoader(
        inputs,
        None,
        num_workers=2,
        collate_fn=transform,
        multiprocessing_context="fork",
        timeout=120,
    )
    assert_same(list(loader), [(layer(x, 1), layer(x, 2)) for x in inputs])


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


@pytest.mark.parametrize("convert", [torch.tensor, numpy.array])
def test_many_calls_leave_memory_flat(convert):
    function = build(lambda x, y: (x // y).cumsum(), [None], [None], dtype="int64").compile()
    x, zero = convert([1, 2, 3]), convert([0])

    def call(count):
        for _ in range(count):
            function(x, x)
        for _ in range(count // 10):
            with pytest.raises(tenon.ExecutionError):
                function(x, zero)

    call(5000)
    own, resident = _native.bytes_in_use(), resident_bytes()
    call(100_000)
    assert _native.bytes_in_use() <= own and resident_bytes() - resident < 1 << 20


@pytest.mark.parametrize("target", ["cpu", "interpreter"])
def test_failed_allocation_is_an_exception(target):
    b = tenon.Builder()
    size = b.number(int)
    function = b.finish(b.full([size, size], 1.0)).compile(target)
    with pytest.raises(tenon.ExecutionError, match="out of memory"):
        function(1 << 23)
    assert function(2).sum() == 4


@pytest.mark.parametrize("is_dynamic", [False, True])
def test_over_two_to_the_31_elements(is_dynamic):
    """The pages of zeros that are only read take no memory, so this needs one result's 2 GiB."""
    rows, columns = (1 << 16) + 3, 1 << 15
    x = numpy.zeros((rows, columns), numpy.uint8)
    x[-1, -2], x[5, 7] = 9, 1
    b = tenon.Builder()
    value = b.tensor([None, None] if is_dynamic else x.shape, "uint8")
    flat = value.reshape([-1])
    module = b.finish(flat.argmax(), value.amax(0), flat[flat.argmax()], value + 1)
    position, peaks, found, more = module.compile()(x)
    assert (position, found, peaks[-2], peaks.sum()) == (x.size - 2, 9, 9, 10)
    assert more[-1, -3:].tolist() == [1, 10, 1] and more[::4099].min() == 1


def run_guarded(side, *arguments):
    environment = {**os.environ, "TENON_GUARD_PAGES": side}
    return subprocess.run([sys.executable, *arguments], env=environment, cwd=ROOT).returncode


@pytest.mark.parametrize(("side", "offset"), [("after", 12), ("before", -1)])
def test_guard_page_catches_one_byte(side, offset):
    program = f"""if True:
        import ctypes, numpy, tenon
        b = tenon.Builder()
        result = b.finish(-b.tensor([3])).compile()(numpy.ones(3, "f"))
        ctypes.string_at(result.ctypes.data + {offset}, 1)"""
    assert run_guarded(side, "-c", program) == -signal.SIGSEGV


@pytest.mark.parametrize(("side", "first"), [("after", 1000), ("before", 2000)])
def test_kernels_stay_inside_guard_pages(side, first):
    assert run_guarded(side, "test/differential/sweep.py", str(first), str(first + 100)) == 0


def npy(shape):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}".encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + bytes(4)


def taking(type):
    return (
        f"func.func @main(%x: {type}) {{ %0 = tenon.neg %x : ({type}) -> {type} return }}".encode()
    )


PAST_THE_LIMITS = {
    "rank": (taking(f"tensor<{'1x' * 17}f32>"), None, "rank 16 or less"),
    "elements": (taking("tensor<16777217x16777216xf32>"), None, "tensor of a PyTorch dtype"),
    "nesting": (b"module {" * 1_000_000, None, "nest more than 256 deep"),
    "file": (1 << 39, None, "larger than 256 GiB"),
    "stream": (Path("/dev/zero"), None, "stream of more than 512 MiB"),
    "npy rank": (taking("tensor<f32>"), npy((1,) * 17), "rank is above 16"),
    "npy elements": (taking("tensor<f32>"), npy((1 << 40, 1 << 40)), "its shape needs"),
    "npy file": (taking("tensor<f32>"), 1 << 39, "larger than 256 GiB"),
    "literal": (taking("tensor<f32>"), "16777217x16777216xf32=1", "more than 2^48 elements"),
}


def as_argument(given, path):
    if isinstance(given, bytes):
        path.write_bytes(given)
    elif isinstance(given, int):
        path.touch()
        os.truncate(path, given)
    return given if isinstance(given, str | Path) else path


@pytest.mark.parametrize("case", PAST_THE_LIMITS)
def test_input_past_a_limit_is_refused_under_a_cap_on_memory(case, tmp_path):
    source, argument, message = PAST_THE_LIMITS[case]
    command = ["prlimit", "--as=2000000000", ROOT / "build/bin/tensor-run"]
    command.append(as_argument(source, tmp_path / "f.mlir"))
    command += ["--input", as_argument(argument, tmp_path / "x.npy")] if argument else []
    outcome = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert outcome.returncode == 1 and message in outcome.stderr
