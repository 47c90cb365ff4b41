import random
import threading
from pathlib import Path

import pytest
import torch
from checks import TARGET, assert_same, check, compile_whole, load
from tenon import _native

SOURCE = (Path(__file__).parents[1] / "Execution/control-flow.mlir").read_text()


@pytest.mark.targets("cpu", "cuda", "cuda-emulated")  # IREE has memory of its own.
@pytest.mark.parametrize("name", ["for_loop", "while_loop", "block_loop"])
def test_a_loop_frees_its_buffers_as_it_goes(name):
    function, x = load(SOURCE)[name], torch.ones(1 << 20, dtype=torch.uint8)
    function([1, x])
    before, samples = _native.bytes_in_use(), []
    caller = threading.Thread(target=function, args=([500 if TARGET == "cpu" else 50, x],))
    caller.start()
    while caller.is_alive():
        samples.append(_native.bytes_in_use() - before)
    assert x.nbytes < max(samples) < 8 * x.nbytes
    assert _native.bytes_in_use() == before


@pytest.mark.parametrize("dynamic", [False, True])
def test_cond(dynamic):
    def function(x, y):
        inner = lambda: torch.cond(y.sum() > 0, lambda: x * 2, lambda: x - y)  # noqa: E731
        return torch.cond(x.sum() > 0, lambda: (x @ x.T @ x, y + 1), lambda: (inner(), y.cos()))

    compiled = compile_whole(function, dynamic=dynamic)
    for signs in [(1, 1), (-1, 1), (-1, -1)]:
        args = torch.rand(5, 7) * signs[0], torch.rand(7) * signs[1]
        assert_same(compiled(*args), function(*args))


def test_cond_on_a_size_with_branches_of_other_shapes():
    def function(x):
        return torch.cond(x.shape[0] > 4, lambda: x[:3] + 1, lambda: torch.cat([x, x])) * 2

    compiled = compile_whole(function, dynamic=True)
    for size in (3, 6):
        x = torch.randn(size)
        assert_same(compiled(x), function(x))


@pytest.mark.parametrize("dynamic", [False, True])
def test_while_loop(dynamic):
    def function(x, w):
        def body(count, y):
            return count + 1, (y @ w).tanh() + y

        return torch.while_loop(lambda count, y: y.abs().sum() < 200, body, (torch.tensor(0), x))

    check(function, torch.rand(3, 8), torch.rand(8, 8), dynamic=dynamic)


def test_while_loop_with_an_int():
    def function(x):
        return torch.while_loop(lambda n, y: n < 5, lambda n, y: (n + 2, y * 2 + n), (0, x))[1]

    check(function, torch.randn(9))


class Branching:
    """A random nest of branches, loops and calls, in MLIR and in Python."""

    TYPE = "tensor<?xi32>"

    def __init__(self, seed):
        self.random, self.count = random.Random(seed), 0
        self.mlir, self.python = [], ["def main(yes, no, trips, x, y):"]
        results = self.block(["x", "y"], 1)
        self.python.append(f" return [{', '.join(results)}]")
        t = self.TYPE
        self.source = f"""
          func.func private @swap(%a: {t}, %b: {t}) -> ({t}, {t}) {{ return %b, %a : {t}, {t} }}
          func.func @main(%yes: i1, %no: i1, %trips: index, %x: {t}, %y: {t}) -> ({t}, {t}) {{
            %c0 = arith.constant 0 : index
            %c1 = arith.constant 1 : index
            %three = arith.constant 3 : i64
            {chr(10).join(self.mlir)}
            return %{results[0]}, %{results[1]} : {t}, {t}
          }}"""

    def names(self, count):
        self.count += count
        return [f"v{n}" for n in range(self.count - count, self.count)]

    def write(self, depth, mlir, *python):
        self.mlir.append(mlir)
        self.python += [" " * depth + line for line in python]

    def region(self, visible, depth, targets):
        p, q = self.block(visible, depth)
        self.write(
            depth, f"scf.yield %{p}, %{q} : {self.TYPE}, {self.TYPE}", f"{targets} = {p}, {q}"
        )

    def block(self, visible, depth):
        t, visible = self.TYPE, list(visible)
        for _ in range(self.random.randint(1, 4)):
            (a, b), (r, s) = self.random.choices(visible, k=2), self.names(2)
            flag = self.random.choice(["yes", "no"])
            kind = self.random.choice(
                ["sub", "sub", "select", "call", *["if", "for"] * (depth < 4)]
            )
            if kind == "sub":
                self.write(
                    depth,
                    f"%{r} = tenon.sub %{a}, %{b} alpha %three : ({t}, {t}, i64) -> {t}",
                    f"{r} = {a} - 3 * {b}",
                )
            elif kind == "select":
                self.write(
                    depth,
                    f"%{r} = arith.select %{flag}, %{a}, %{b} : {t}",
                    f"{r} = {a} if {flag} else {b}",
                )
            elif kind == "call":
                self.write(
                    depth,
                    f"%{r}, %{s} = func.call @swap(%{a}, %{b}) : ({t}, {t}) -> ({t}, {t})",
                    f"{r}, {s} = {b}, {a}",
                )
            elif kind == "if":
                self.write(depth, f"%{r}, %{s} = scf.if %{flag} -> ({t}, {t}) {{", f"if {flag}:")
                self.region(visible, depth + 1, f"{r}, {s}")
                self.write(depth, "} else {", "else:")
                self.region(visible, depth + 1, f"{r}, {s}")
                self.write(depth, "}")
            else:
                i, p, q = self.names(3)
                loop = f"scf.for %{i} = %c0 to %trips step %c1 iter_args(%{p} = %{a}, %{q} = %{b})"
                self.write(
                    depth,
                    f"%{r}, %{s} = {loop} -> ({t}, {t}) {{",
                    f"{p}, {q} = {a}, {b}",
                    "for _ in range(trips):",
                )
                self.region([*visible, p, q, p, q], depth + 1, f"{p}, {q}")
                self.write(depth, "}", f"{r}, {s} = {p}, {q}")
            visible += [r, r] if kind in ("sub", "select") else [r, s]
        return [visible[-1], self.random.choice(visible)]


@pytest.mark.parametrize("seed", range(60))
def test_random_control_flow_frees_nothing_too_early(seed):
    program, scope = Branching(seed), {}
    exec("\n".join(program.python), scope)
    function = load(program.source)["main"]
    x, y = torch.randint(1000, (2, 37), dtype=torch.int32)
    for args in ([True, False, 3, x, y], [False, True, 0, x, y], [False, True, 2, x, y]):
        assert_same(function(args), scope["main"](*args))
