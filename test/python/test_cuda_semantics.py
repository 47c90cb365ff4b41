"""What eager does on a GPU and not on the CPU, in graphs traced for CUDA, on the emulator."""

import subprocess

import pytest
import torch
import torch.nn.functional as F
from checks import ROOT, assert_same, capture, check, compile_whole
from tenon.backend import read_gpu_flags
from tenon.importer import decompositions, import_graph
from tenon.importer.boundary import Boundary
from tenon.options import Options
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx

pytestmark = pytest.mark.targets("cuda-emulated")


def run_as_traced_for_cuda(function, *args):
    with FakeTensorMode():
        fakes = [torch.empty(x.shape, dtype=x.dtype, device="cuda") for x in args]
        trace = make_fx(lambda *args: (function(*args),), decompositions(), tracing_mode="fake")
        graph = trace(*fakes).graph
    graph.eliminate_dead_code()
    module = import_graph(graph, Boundary(graph, ()))
    return module.compile({"target": "cuda-emulated"})["main"](list(args))[0]


@pytest.mark.parametrize(("queries", "keys"), [(1, 4), (3, 7), (5, 5)])
def test_the_flash_op_aligns_its_causal_mask_lower_right(queries, keys):
    def flash(*args):
        return torch.ops.aten._scaled_dot_product_flash_attention(*args, 0.0, True)[0]

    args = [torch.randn(1, 2, length, 8).half() for length in (queries, keys, keys)]
    mask = torch.ones(queries, keys, dtype=torch.bool).tril(keys - queries)
    assert_same(run_as_traced_for_cuda(flash, *args), F.scaled_dot_product_attention(*args, mask))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize(
    "function",
    [lambda x: x + 70001.0, lambda x: x - 1.0004, lambda x: 1.0004 - x, lambda x: 70001.0 * x],
)
def test_a_number_is_read_in_f32(function, dtype):
    x = torch.tensor([-60000.0, 1.0, 0.01], dtype=dtype)
    assert_same(run_as_traced_for_cuda(function, x), function(x.float()).to(dtype), exact=True)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("rows", [2, 5, 33])
def test_idle_groups_raise_nothing(rows, dynamic):
    """What an idle group reads of a row is a value that it never stored."""

    def function(x, table):
        spread = (x - x.amin(1, keepdim=True)).exp()
        rank = (spread / spread.amax(1, keepdim=True) * 9.5).long()
        return table[rank].sum(1), (100 // (rank + 1)).sum(1)

    check(function, torch.randint(4, (rows, 64)).float(), torch.arange(10.0), dynamic=dynamic)


def test_updates_of_interleaved_views_both_land():
    def update(even, odd):
        even.add_(1)
        odd.mul_(2)

    ours, theirs = torch.arange(12.0), torch.arange(12.0)
    # Tracing would merge views of one storage, so each is given a storage of its own.
    even, odd = (torch.from_numpy(ours.numpy()[start::2]) for start in (0, 1))
    compile_whole(update)(even, odd)
    update(theirs[::2], theirs[1::2])
    assert_same(ours, theirs)


def rounds_to_tf32(function, shapes, flag):
    text = capture(function, *map(torch.empty, shapes))
    passes = ["--tenon-to-linalg", "--tenon-form-kernels=gpu", f"--tenon-cuda-schedule={flag}"]
    command = [ROOT / "build/bin/tensor-opt", *passes]
    return "tf32" in subprocess.check_output(command, input=text, text=True)


@pytest.mark.parametrize("flag", ["tf32_matmuls", "tf32_convolutions"])
def test_each_kind_of_op_has_its_own_tf32_flag(flag):
    assert rounds_to_tf32(torch.mm, [(64, 64)] * 2, flag) == (flag == "tf32_matmuls")
    images = [(2, 16, 8, 8), (32, 16, 3, 3)]
    assert rounds_to_tf32(F.conv2d, images, flag) == (flag == "tf32_convolutions")


def test_the_flags_are_pytorchs():
    assert read_gpu_flags(has_gpu_tensors=True) == ("tf32_convolutions",)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        torch.set_float32_matmul_precision("high")
        try:
            assert read_gpu_flags(has_gpu_tensors=True) == ("tf32_matmuls",)
            assert read_gpu_flags(has_gpu_tensors=False) == ()
        finally:
            torch.set_float32_matmul_precision("highest")


SCATTERS = {
    "index_add": lambda x, i, y: x.index_add(0, i, y),
    "scatter_add": lambda x, i, y: x.scatter_add(0, i[:, None].expand_as(y), y),
    "index_put": lambda x, i, y: x.index_put((i,), y, True),
    "the last write wins": lambda x, i, y: x.index_put((i,), y),
}


@pytest.mark.parametrize("name", SCATTERS)
def test_deterministic_algorithms_fix_the_order_of_updates(name, monkeypatch):
    args = torch.zeros(3, 5), torch.randint(3, (600,)), torch.randn(600, 5)
    compiled = compile_whole(SCATTERS[name])
    monkeypatch.setenv("TENON_EMULATOR_ORDER", "reverse")
    unordered = compiled(*args)
    torch.use_deterministic_algorithms(True)
    try:
        ordered, want = compiled(*args), SCATTERS[name](*args)
    finally:
        torch.use_deterministic_algorithms(False)
    assert ordered.equal(want) and not unordered.equal(want)


def test_a_toolkit_without_libdevice_hides_none(tmp_path, monkeypatch):
    spare = Options(target="cuda").for_compiler()["spare_libdevice"]
    if not spare:
        pytest.skip("needs Triton's libdevice")
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    passes = ["to-linalg", "form-kernels=gpu", "cuda-schedule", "plan-buffers", "cuda-to-nvvm"]
    command = [ROOT / "build/bin/tensor-opt", *(f"--tenon-{name}" for name in passes)]
    command.append(f"--tenon-cuda-embed=spare_libdevice={spare}")
    assert "ex2" in subprocess.check_output(
        command, input=capture(torch.exp, torch.ones(9)), text=True
    )
