"""Frozen weights never go stale, however they are written."""

import ctypes
import gc
import multiprocessing
import os
import subprocess
import sys

import pytest
import torch
from checks import ROOT, assert_same, compile_whole
from tenon import _native
from torch import nn

#: A weight of 1 MiB has pages that Linux tracks. One of 9 KiB is read whole.
sizes = pytest.mark.parametrize("size", [48, 512])


def step_fused(layer):
    layer.weight.grad = torch.ones_like(layer.weight)
    torch.optim.AdamW([layer.weight], lr=0.1, fused=True).step()


def write_by_address(layer):
    ctypes.c_float.from_address(layer.weight.data_ptr() + layer.weight.nbytes // 2).value += 100


def read_from_a_file(layer):
    with open("/dev/zero", "rb", buffering=0) as zeros:
        zeros.readinto(layer.weight.detach().numpy()[7])


def replace_data(layer):
    layer.weight.data = layer.weight.data * 2


WRITES = {
    "optimizer": step_fused,
    "data": lambda layer: layer.weight.data.lerp_(torch.randn_like(layer.weight), 0.1),
    "first element": lambda layer: layer.weight.data.view(-1)[:1].add_(100),
    "middle element": lambda layer: layer.weight.data[layer.out_features // 2, 3:4].add_(100),
    "last element": lambda layer: layer.weight.data.view(-1)[-1:].add_(100),
    "bias": lambda layer: layer.bias.data.add_(1),
    "address": write_by_address,
    "system call": read_from_a_file,
    "new data": replace_data,
    "state": lambda layer: layer.load_state_dict(nn.Linear(*layer.weight.shape).state_dict()),
}


def frozen(model):
    return compile_whole(model, freezing=True)


@sizes
def test_every_kind_of_write(size):
    layer, x = nn.Linear(size, size), torch.randn(32, size)
    compiled = frozen(layer)
    for write in WRITES.values():
        compiled(x)
        write(layer)
        assert_same([compiled(x)] * 2, [layer(x)] * 2)


def test_an_array_from_before_the_first_call():
    layer, x = nn.Linear(512, 512), torch.randn(32, 512)
    array, compiled = layer.weight.detach().numpy(), frozen(layer)
    for row in 100, 200, 100:
        compiled(x)
        array[row, 5] += 100
        assert_same(compiled(x), layer(x))


def test_running_statistics():
    model, x = nn.Sequential(nn.Conv2d(8, 8, 3), nn.BatchNorm2d(8)).eval(), torch.randn(4, 8, 9, 9)
    compiled = frozen(model)
    compiled(x)
    model.train()(x * 5 + 3)
    model.eval()
    assert_same(compiled(x), model(x))


@torch.inference_mode()
def test_loading_in_inference_mode():
    layer, x = nn.Linear(64, 64), torch.randn(32, 64)
    compiled = frozen(layer)
    compiled(x)
    WRITES["state"](layer)
    assert_same(compiled(x), layer(x))


@pytest.mark.targets("cpu")
def test_weights_that_are_mapped_from_a_file(tmp_path):
    layer, x = nn.Linear(512, 512), torch.randn(32, 512)
    torch.save(layer.state_dict(), tmp_path / "weights.pt")
    layer.load_state_dict(torch.load(tmp_path / "weights.pt", mmap=True), assign=True)
    compiled = frozen(layer)
    for _ in range(2):
        compiled(x)
        WRITES["middle element"](layer)
        assert_same(compiled(x), layer(x))


@pytest.mark.targets("cpu")
def test_graphs_that_share_a_weight_each_notice():
    layer, inputs = nn.Linear(512, 512), [torch.randn(rows, 512) for rows in (30, 40, 50)]
    compiled = frozen(layer)
    for used in inputs, inputs[:1], inputs[::-1], inputs:
        WRITES["middle element"](layer)
        assert_same([compiled(x) for x in used], [layer(x) for x in used])


def in_child(function):
    child = multiprocessing.get_context("fork").Process(target=function)
    child.start()
    child.join()
    assert child.exitcode == 0


@pytest.mark.targets("cpu")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_writes_in_a_forked_child_and_to_shared_memory():
    layer, x = nn.Linear(512, 512), torch.ones(32, 512)
    compiled = frozen(layer)
    before = compiled(x)[0, 256].item()

    def write_and_call():
        write_by_address(layer)
        assert compiled(x)[0, 256].item() == pytest.approx(before + 100)

    in_child(write_and_call)
    layer.share_memory()
    assert_same(compiled(x), layer(x))
    in_child(lambda: write_by_address(layer))
    assert compiled(x)[0, 256].item() == pytest.approx(before + 100)


@pytest.mark.targets("cpu")
def test_where_linux_cannot_track_writes(tmp_path):
    """As under Docker's default profile, which forbids the system call."""
    shim = tmp_path / "shim.so"
    source = ROOT / "test/python/Inputs/no-userfaultfd.c"
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", shim], check=True)
    command = [sys.executable, "-m", "pytest", "-q", f"{__file__}::test_every_kind_of_write[512]"]
    outcome = subprocess.run(
        [*command, "-s"], env={**os.environ, "LD_PRELOAD": shim}, capture_output=True, text=True
    )
    assert outcome.returncode == 0 and "refused userfaultfd" in outcome.stderr, outcome.stdout


@pytest.mark.targets("cpu")
def test_weights_are_packed_again_only_after_a_change():
    layer, x = nn.Linear(512, 512), torch.randn(32, 512)
    compiled = torch.compile(layer, backend="tenon", mode="max-autotune")

    def packs():
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
            compiled(x)
        return any("_pack" in event.name for event in profile.events())

    compiled(x)
    layer.weight.data.mul_(1)
    assert not packs()
    layer.weight.data.mul_(2)
    assert packs() and not packs()


@pytest.mark.parametrize("inductor_flag", [False, True])
def test_freezing_keeps_instances_apart(inductor_flag):
    x = torch.randn(9, 32)
    with torch._inductor.config.patch(freezing=inductor_flag):
        run = compile_whole(lambda layer, x: layer(x), freezing=True)
        layers = [torch.nn.Linear(32, 48) for _ in range(2)]
        for layer in layers * 2:
            assert_same(run(layer, x), layer(x))
            assert_same(compile_whole(layer, freezing=True)(x), layer(x))


@pytest.mark.targets("cpu")  # No other target packs a matrix in memory of Tenon's.
def test_freezing_notices_new_weights_and_frees_old_ones():
    x = torch.randn(9, 256)
    run = compile_whole(lambda layer, x: layer(x), freezing=True)
    gc.collect()
    before = _native.bytes_in_use()
    for _ in range(4):
        layer = torch.nn.Linear(256, 256)
        assert_same(run(layer, x), layer(x))
        layer.load_state_dict(torch.nn.Linear(256, 256).state_dict())
        assert_same(run(layer, x), layer(x))
        # One packed copy for these weights, and at most one that tracing keeps alive.
        assert layer.weight.nbytes < _native.bytes_in_use() - before < 3 * layer.weight.nbytes
