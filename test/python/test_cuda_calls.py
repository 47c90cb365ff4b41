"""Calls whose tensors stay in the GPU's memory."""

import ctypes

import pytest
import tenon
import torch
import torch.nn.functional as F
from checks import ROOT, assert_same
from tenon import _native

SOURCE = b"""
!v = tensor<?xf32>
func.func @up(%x: !v {tenon.device = #tenon.device<cpu>}) -> !v {
  %0 = tenon.to_device %x to <cuda:0> : !v -> !v
  return %0 : !v
}
func.func @negate(%x: !v {tenon.device = #tenon.device<cuda:0>}) -> (!v {tenon.mutates = 0}) {
  %0 = tenon.neg %x : (!v) -> !v
  return %0 : !v
}
func.func @down(%x: !v {tenon.device = #tenon.device<cuda:0>}) -> !v {
  %0 = tenon.to_device %x to <cpu> : !v -> !v
  return %0 : !v
}"""
F32 = 8


class Text(ctypes.Structure):
    _fields_ = (("data", ctypes.c_char_p), ("length", ctypes.c_size_t))

    def __init__(self, text):
        super().__init__(text, len(text))


class Value(ctypes.Structure):
    _fields_ = (
        ("dtype", ctypes.c_int),
        ("rank", ctypes.c_int32),
        ("data", ctypes.c_uint64),
        ("imaginary", ctypes.c_double),
        ("sizes", ctypes.c_int64 * 16),
        ("strides", ctypes.c_int64 * 16),
    )


class Stream(ctypes.Structure):
    _fields_ = (("device", ctypes.c_int32), ("handle", ctypes.c_void_p))


class Handle(ctypes.c_void_p):
    """ctypes would turn a plain pointer into an int."""


@pytest.fixture
def call(monkeypatch):
    """Calls a function of SOURCE on the emulator, through the C API."""
    api = ctypes.CDLL(ROOT / "build/lib/libTenon.so")
    for name in ("ContextCreate", "ModuleParse", "Compile", "ExecutableLookup"):
        getattr(api, f"tenon{name}").restype = Handle
    api.tenonFunctionCallInStream.restype = ctypes.c_char_p
    module = api.tenonModuleParse(api.tenonContextCreate(), Text(SOURCE), Text(b"calls.mlir"))
    option = (Text * 2)(Text(b"target"), Text(b"cuda-emulated"))
    executable = api.tenonCompile(module, option, ctypes.c_size_t(1))
    monkeypatch.setenv("TENON_EMULATOR_TRACE", "1")

    def run(name, address, size, device=0, stride=1):
        function = api.tenonExecutableLookup(executable, Text(name.encode()))
        argument, result = Value(F32, 1, address, 0, (size,), (stride,)), Value()
        error = api.tenonFunctionCallInStream(
            function,
            ctypes.byref(argument),
            ctypes.c_size_t(1),
            ctypes.byref(result),
            None,
            ctypes.byref(Stream(device, 77)),
        )
        if error:
            raise RuntimeError(error.decode())
        return result.data

    return run


@pytest.mark.targets("cuda-emulated")
def test_call_in_a_stream_neither_copies_nor_waits(call, capfd):
    x = torch.arange(9.0)
    on_gpu = call("up", x.data_ptr(), 9)
    call("negate", on_gpu, 9)
    capfd.readouterr()
    call("negate", on_gpu, 9)
    trace = capfd.readouterr().err.splitlines()
    assert trace
    assert all("launch" in line and line.endswith("stream 77") for line in trace)

    # What is not aligned for vectors is worked on in a copy.
    call("negate", on_gpu + 4, 7)
    values = (ctypes.c_float * 9).from_address(call("down", on_gpu, 9))
    assert list(values) == [0, -1, -2, -3, -4, -5, -6, -7, 8]


@pytest.mark.targets("cuda-emulated")
def test_an_argument_with_other_strides_is_copied(call):
    x = torch.arange(9.0)
    on_gpu = call("up", x.data_ptr(), 9)
    call("negate", on_gpu + 4, 4, stride=2)
    values = (ctypes.c_float * 9).from_address(call("down", on_gpu, 9))
    assert list(values) == [0, -1, 2, -3, 4, -5, 6, -7, 8]


@pytest.mark.targets("cuda-emulated")
def test_emulator_keeps_the_memories_apart(call):
    x = torch.zeros(64)
    with pytest.raises(RuntimeError, match="reached outside the GPU's allocations"):
        call("negate", x.data_ptr(), 64)
    with pytest.raises(RuntimeError, match="reached outside the GPU's allocations"):
        call("negate", call("up", x.data_ptr(), 64), 68)
    with pytest.raises(RuntimeError, match="is for cuda:0, but is called on cuda:1"):
        call("up", x.data_ptr(), 64, device=1)


@pytest.mark.targets("cuda-emulated")
def test_absent_gpu_is_named():
    executable = _native.Module(SOURCE.decode().replace("cuda:0", "cuda:3")).compile(
        {"target": "cuda-emulated"}
    )
    with pytest.raises(tenon.ExecutionError, match="no device cuda:3; the driver finds 1"):
        executable["up"]([torch.zeros(2)])


on_a_gpu = pytest.mark.targets("cuda")


def compile_by_default(function):
    return torch.compile(function, backend="tenon", fullgraph=True, options={"fallback": False})


@on_a_gpu
def test_cuda_tensors_choose_the_target():
    def function(x, w, scale):
        return F.linear(x[1:], w).softmax(-1) * scale, x.sum(0).cpu() + scale

    args = torch.randn(65, 33, device="cuda"), torch.randn(40, 33, device="cuda"), torch.tensor(2.0)
    assert_same(compile_by_default(function)(*args), function(*args))


@on_a_gpu
def test_work_is_queued_in_the_current_stream():
    compiled, x = compile_by_default(lambda x: x + 1), torch.zeros(1 << 20, device="cuda")
    compiled(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**8)
        x.fill_(5)
        assert compiled(x).eq(6).all()


@on_a_gpu
def test_pytorch_works_after_a_bad_index():
    x = torch.arange(4.0, device="cuda")
    with pytest.raises(tenon.ExecutionError, match="out of range"):
        compile_by_default(lambda x, index: x[index])(x, torch.tensor([4], device="cuda"))
    assert x.sum().item() == 6
