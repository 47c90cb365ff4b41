"""Placement against PyTorch's fake tensors, which have devices but need no GPU."""

import random
import re
import subprocess
from pathlib import Path

import pytest
import torch
from tenon.importer import decompositions, import_graph
from tenon.importer.boundary import Boundary
from tenon.importer.types import tensor_type
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx

pytestmark = pytest.mark.targets("cpu")

TOOL = Path(__file__).parents[2] / "build/bin/tensor-opt"
DEVICES = ["cpu", "cuda:0", "cuda:1"]
# The operands are a vector (v), a 0-d tensor (s), either (t), or a vector of indices (i).
STEPS = [
    ("tt", "add {0}, {1}", torch.add),
    ("tt", "mul {0}, {1}", torch.mul),
    ("t", "mul {0}, %one", lambda x: x * 1),
    ("ttt", "clamp {0} min {1} max {2}", torch.clamp),
    ("vv", "matmul {0}, {1}", lambda x, y: (x[None] @ y[:, None]).sum()),
    ("vi", "gather {0}, {1} dim 0", lambda x, i: x.gather(0, i)),
    ("vi", "index_select {0}, {1} dim 0", lambda x, i: x.index_select(0, i)),
    ("vi", "index {0}[{1}] dims [0]", lambda x, i: x[i]),
    ("vti", "index_put {0}, {1}[{2}] dims [0]", lambda x, y, i: x.index_put((i,), y)),
    ("vv", "view_as {0}, {1}", torch.Tensor.view_as),
    ("vi", "reshape_as {0}, {1}", torch.Tensor.reshape_as),
    ("tv", "expand_as {0}, {1}", lambda x, y: x.expand_as(y).clone()),
    ("tt", "type_as {0}, {1}", torch.Tensor.type_as),
    ("t", "full_like {0}, %one", torch.ones_like),
]


def type_of(tensor):
    return tensor_type(tensor.shape, tensor.dtype)


class Program:
    """Grows in both worlds at once, and ends with the first op that PyTorch refuses."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.values, self.lines, self.refused = {}, [], None
        for device in DEVICES:
            for shape, dtype in [([4], torch.float32), ([], torch.float32), ([4], torch.int64)]:
                self.values[f"%a{len(self.values)}"] = torch.zeros(
                    shape, dtype=dtype, device=device
                )
        arguments = ", ".join(
            f"{name}: {type_of(value)} {{tenon.device = #tenon.device<{value.device}>}}"
            for name, value in self.values.items()
        )
        self.home = self.random.choice(DEVICES)
        while len(self.lines) < 12 and not self.refused:
            self.random.choice([self.step] * 6 + [self.move, self.make, self.update])()
        results = {name: value for name, value in self.values.items() if name.startswith("%v")}
        self.devices = [str(value.device) for value in results.values()]
        types = ", ".join(map(type_of, results.values()))
        returned = f"{', '.join(results)} : {types}" if results else ""
        body = ["%one = arith.constant 1 : i64", *self.lines, f"return {returned}"]
        self.source = "\n".join([f"func.func @main({arguments}) -> ({types}) {{", *body, "}"])

    def pick(self, kind):
        def fits(value):
            if kind == "i" or not value.is_floating_point():
                return kind == "i" and not value.is_floating_point()
            return kind == "t" or (kind == "v") == bool(value.dim())

        names = [name for name, value in self.values.items() if fits(value)]
        near = [name for name in names if str(self.values[name].device) == self.home]
        return self.random.choice(near if self.random.random() < 0.75 else names)

    def add(self, text, operands, function):
        tensors = [self.values[name] for name in operands]
        name = f"%v{len(self.lines)}"
        # Shapes do not depend on devices, so the CPU gives the type of a refused op too.
        result = type_of(function(*(tensor.cpu() for tensor in tensors)))
        types = ", ".join([*map(type_of, tensors), *["i64"] * ("%one" in text)])
        signature = f"({types})" if "to_device" not in text else types
        self.lines.append(f"{name} = tenon.{text.format(*operands)} : {signature} -> {result}")
        try:
            self.values[name] = function(*tensors)
        except RuntimeError:
            self.refused = len(self.lines) + 2
        return name

    def step(self):
        kinds, text, function = self.random.choice(STEPS)
        operands = [self.pick(kind) for kind in kinds]
        first, *rest = (self.values[name].device for name in operands)
        # Fake tensors do not check these two, which eager refuses.
        if (
            text.startswith("index")
            and "select" not in text
            and rest[-1] not in (first, torch.device("cpu"))
        ):
            return
        if "index_put" in text and rest[0] not in (first, torch.device("cpu")):
            return
        self.add(text, operands, function)

    def move(self):
        device = self.random.choice(DEVICES)
        self.add(f"to_device {{0}} to <{device}>", [self.pick("t")], lambda x: x.to(device))

    def make(self):
        name, device = f"%v{len(self.lines)}", self.random.choice(DEVICES)
        self.values[name] = torch.ones(self.random.choice([[], [4]]), device=device)
        self.lines.append(
            f"{name} = tenon.constant on <{device}> dense<1.0> : {type_of(self.values[name])}"
        )

    def update(self):
        target, other = self.pick("s"), self.pick("s")
        total = self.add("add {0}, {1}", [target, other], torch.add)
        if not self.refused:
            self.add("inplace {0}, {1}", [target, total], lambda x, y: x.clone().add_(y))


def run(source, *passes):
    return subprocess.run(
        [TOOL, *passes], input=source, capture_output=True, text=True, check=False
    )


def result_devices(text):
    header = next(line for line in text.splitlines() if "func.func @main" in line)
    return re.findall(r"tenon\.device<([\w:]+)>", header.partition("->")[2])


@pytest.mark.parametrize("seed", range(200))
def test_random_program_agrees_with_fake_tensors(seed):
    with FakeTensorMode():
        program = Program(seed)
    checked = run(program.source, "--tenon-verify-devices", "--tenon-annotate-devices")
    if program.refused:
        lines = re.findall(r":(\d+):\d+: error: .* move one with", checked.stderr)
        assert set(lines) == {str(program.refused)}, program.source
        mended = run(program.source, "--tenon-insert-transfers", "--tenon-verify-devices")
        assert mended.returncode == 0, mended.stderr
        return
    assert checked.returncode == 0, checked.stderr
    assert result_devices(checked.stdout) == program.devices, program.source
    for passes in (
        ["--canonicalize", "--tenon-decompose"],
        ["--tenon-partition-devices=target=cuda:1"],
    ):
        rewritten = run(
            program.source, *passes, "--tenon-verify-devices", "--tenon-annotate-devices"
        )
        assert rewritten.returncode == 0, rewritten.stderr
        assert result_devices(rewritten.stdout) == program.devices, program.source


def test_the_importer_carries_devices_in():
    def function(x, scale):
        steps = torch.arange(4, device="cuda:1")
        return x * scale, x.to("cuda:1") + steps, x.cpu() + scale, torch.ones_like(x)

    with FakeTensorMode():
        args = torch.ones(4, device="cuda:0"), torch.ones(())
        graph = make_fx(function, decompositions(), tracing_mode="fake")(*args).graph
    module = import_graph(graph, Boundary(graph, ()))
    annotated = run(str(module), "--tenon-verify-devices", "--tenon-annotate-devices")
    assert result_devices(annotated.stdout) == ["cuda:0", "cuda:1", "cpu", "cuda:0"]
