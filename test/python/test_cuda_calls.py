"""Calls whose tensors stay in the GPU's memory."""

import ctypes
import sys

import pytest
import tenon
import torch
import torch.nn.functional as F
from checks import ROOT, assert_same
from tenon import _native, gpu_resources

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
}
func.func @pick(%x: !v {tenon.device = #tenon.device<cuda:0>}) -> !v {
  %index = tenon.cast %x : !v -> tensor<?xi64>
  %0 = tenon.index %x[%index] dims [0] : (!v, tensor<?xi64>) -> !v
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


class Resources(ctypes.Structure):
    _fields_ = (
        ("context", ctypes.c_void_p),
        ("get_stream", ctypes.c_void_p),
        (
            "allocate",
            ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_void_p, ctypes.c_int32, ctypes.c_int64),
        ),
        ("release", ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_uint64)),
    )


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

    run.api = api
    return run


@pytest.fixture
def blocks(call):
    """Blocks of 256 bytes of the GPU's memory."""
    zeros = torch.zeros(1024)
    arena = call("up", zeros.data_ptr(), len(zeros))
    return [arena + offset for offset in range(256, zeros.nbytes, 256)]


@pytest.fixture
def lent(call, blocks):
    """Lends `blocks` to this thread's calls, and gives the set of those that are in use."""
    in_use = set()

    def allocate(_, device, size):
        if device or size > 256:
            return 0
        in_use.add(blocks[-1])
        return blocks.pop()

    kinds = dict(Resources._fields_)
    release = kinds["release"](lambda _, block: in_use.remove(block))
    resources = Resources(None, None, kinds["allocate"](allocate), release)
    call.api.tenonUseGpuResources(ctypes.byref(resources))
    yield in_use
    call.api.tenonUseGpuResources(None)


@pytest.mark.targets("cuda-emulated")
def test_the_callers_allocator_has_all_memory(call, lent, capfd):
    x = torch.tensor([2.0, 0, 1])
    capfd.readouterr()
    on_gpu = call("up", x.data_ptr(), 3)
    picked = call("pick", on_gpu, 3)
    assert "allocate" not in capfd.readouterr().err
    assert lent == {on_gpu, picked}
    assert list((ctypes.c_float * 3).from_address(call("down", picked, 3))) == [1, 2, 0]
    for result in (on_gpu, picked):
        call.api.tenonFree(ctypes.c_void_p(result))
    assert not lent
    with pytest.raises(RuntimeError, match="cannot allocate 400 bytes on the GPU"):
        call("up", torch.zeros(100).data_ptr(), 100)


@pytest.mark.targets("cuda-emulated")
def test_a_captured_call_neither_waits_nor_allocates(call, lent, monkeypatch):
    x = torch.tensor([2.0, 0, 1])
    on_gpu = call("up", x.data_ptr(), 3)
    with monkeypatch.context() as capturing:
        capturing.setenv("TENON_EMULATOR_CAPTURE", "1")
        picked = call("pick", on_gpu, 3)
        # No one waits for a check in a graph, so a failed one is an assertion.
        with pytest.raises(RuntimeError, match="failed an assertion"):
            call("pick", on_gpu, 2)
        with pytest.raises(RuntimeError, match="cannot capture a call that copies from the GPU"):
            call("down", picked, 3)
        with pytest.raises(RuntimeError, match="cannot capture a call that copies from the host"):
            call("up", x.data_ptr(), 3)
    assert list((ctypes.c_float * 3).from_address(call("down", picked, 3))) == [1, 2, 0]


@pytest.mark.targets("cuda-emulated")
def test_a_capture_needs_the_callers_allocator(call, blocks, monkeypatch):
    monkeypatch.setenv("TENON_EMULATOR_CAPTURE", "1")
    with pytest.raises(RuntimeError, match="cannot capture a call that has no allocator"):
        call("pick", blocks[0], 3)


@pytest.mark.targets("cuda-emulated")
def test_python_takes_results_from_pytorchs_allocator(blocks, monkeypatch, capfd):
    """Stand-ins take the place of the three calls of PyTorch that need a GPU."""

    class Storage:
        def __init__(self, device, size):
            if size > 256:
                raise torch.OutOfMemoryError("none is left")
            self.data_ptr = blocks.pop().__int__

    monkeypatch.setattr(gpu_resources, "current_stream", lambda device: 55)
    monkeypatch.setattr(gpu_resources, "allocate", Storage)
    monkeypatch.setattr(gpu_resources, "make_tensor", lambda *described: described)
    up = _native.Module(SOURCE.decode()).compile({"target": "cuda-emulated"})["up"]
    ((storage, *described),) = up([torch.zeros(9)], None, 0)
    assert isinstance(storage, Storage) and described == [F32, [9], [1]]
    assert sys.getrefcount(storage) == 2
    with pytest.raises(torch.OutOfMemoryError, match="none is left"):
        up([torch.zeros(99)], None, 0)


@pytest.mark.targets("cuda-emulated")
def test_a_result_shares_its_storage():
    storage = torch.arange(6.0).untyped_storage()
    tensor = gpu_resources.make_tensor(storage, F32, [3, 2], [1, 3])
    assert tensor.untyped_storage() is storage and tensor.tolist() == [[0, 3], [1, 4], [2, 5]]
    assert gpu_resources.make_tensor(storage, 12, [3], [1]).dtype == torch.complex64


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
    module = _native.Module(SOURCE.decode().replace("cuda:0", "cuda:4"))
    with pytest.raises(tenon.CompileError, match="no device cuda:4; the driver finds 4"):
        module.compile({"target": "cuda-emulated"})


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
def test_results_count_in_pytorchs_statistics():
    compiled, x = compile_by_default(lambda x: x.sum(0) + x), torch.ones(512, 512, device="cuda")
    compiled(x)
    before = torch.cuda.memory_allocated()
    result = compiled(x)
    assert torch.cuda.memory_allocated() == before + result.nbytes
    del result
    assert torch.cuda.memory_allocated() == before


@on_a_gpu
def test_record_stream_keeps_a_result():
    compiled, x = compile_by_default(lambda x: x + 1), torch.zeros(1 << 20, device="cuda")
    result, other = compiled(x), torch.cuda.Stream()
    other.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(other):
        torch.cuda._sleep(10**8)
        late = result.clone()
    result.record_stream(other)
    del result
    compiled(x + 5)
    torch.cuda.synchronize()
    assert late.eq(1).all()


@on_a_gpu
def test_a_call_in_a_users_cuda_graph():
    compiled = compile_by_default(lambda x, index: x[index].softmax(0))
    x, index = torch.randn(9, device="cuda"), torch.tensor([3, 1], device="cuda")
    compiled(x, index)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        result = compiled(x, index)
    x.normal_()
    graph.replay()
    assert_same(result, x[index].softmax(0))


@on_a_gpu
@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_two_gpus():
    def function(x, y):
        return (x * 2).to(y.device) + y, -x

    args = torch.randn(99, device="cuda:1"), torch.randn(99, device="cuda:0")
    assert_same(compile_by_default(function)(*args), function(*args))


@on_a_gpu
def test_pytorch_works_after_a_bad_index():
    x = torch.arange(4.0, device="cuda")
    with pytest.raises(tenon.ExecutionError, match="out of range"):
        compile_by_default(lambda x, index: x[index])(x, torch.tensor([4], device="cuda"))
    assert x.sum().item() == 6
