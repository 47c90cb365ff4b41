"""Seeded random programs that mix views, broadcasts, reductions and products.

`python programs.py FIRST LAST` runs a range of seeds, and prints each program that fails.
"""

import math
import random
import sys

import torch
import torch.nn.functional as F
from checks import assert_same, compile_whole

SIZES = [1, 2, 3, 4, 5, 7, 8, 12, 16, 17, 24, 33, 48, 64, 100, 130, 300]
MAX_ELEMENTS = 200_000


class Program:
    """Source lines over `v0`, `v1` and so on, run in eager while they are written."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.generator = torch.Generator().manual_seed(seed)
        self.scope = {"torch": torch, "F": F}
        self.inputs, self.lines, self.unused = [], [], []
        self.values = [self.new_input(self.shape(self.random.randint(1, 4)))]
        steps = [getattr(self, name) for name in dir(self) if name.startswith("step_")]
        for _ in range(self.random.randint(2, 14)):
            x = self.pick()
            self.add(x, self.random.choice(steps)(x, list(self.scope[x].shape)))
        outputs = sorted({self.values[-1], *self.unused[-2:], self.pick()})
        body = [*self.lines, f"return [{', '.join(outputs)}]"]
        self.source = "\n    ".join([f"def program({', '.join(self.inputs)}):", *body])
        exec(self.source, self.scope)

    def shape(self, rank):
        while math.prod(shape := self.random.choices(SIZES, k=rank)) > MAX_ELEMENTS // 4:
            pass
        return shape

    def new_input(self, shape, below=None):
        name = f"a{len(self.inputs)}"
        if below:
            value = torch.randint(below, shape, generator=self.generator)
        else:
            order = list(range(len(shape)))
            if self.random.random() < 0.3:
                self.random.shuffle(order)
            value = torch.empty_permuted(shape, order).normal_(generator=self.generator)
        self.scope[name] = value
        self.inputs.append(name)
        return name

    def pick(self):
        return self.values[-1] if self.random.random() < 0.75 else self.random.choice(self.values)

    def add(self, operand, expression):
        if expression is None:
            return
        value = eval(expression, self.scope)
        if value.dim() > 5 or not 0 < value.numel() <= MAX_ELEMENTS:
            return
        name = f"v{len(self.lines)}"
        self.scope[name] = value
        self.lines.append(f"{name} = {expression}")
        self.values.append(name)
        self.unused = [each for each in self.unused if each != operand] + [name]

    def dim(self, shape):
        return self.random.randrange(len(shape))

    def step_unary(self, x, shape):
        forms = ["{}.tanh()", "F.gelu({})", "{}.relu()", "F.silu({})", "{} * 0.5 + 1", "-{}"]
        return self.random.choice(forms).format(x)

    def step_binary_with_input(self, x, shape):
        sizes = [size if self.random.random() < 0.7 else 1 for size in shape]
        other = self.new_input(sizes[self.random.randint(0, len(sizes)) :])
        return f"{x} {self.random.choice('+-*')} {other}"

    def step_binary_with_earlier(self, x, shape):
        def fits(name):
            pairs = zip(reversed(shape), reversed(self.scope[name].shape), strict=False)
            return all(other in (1, size) for size, other in pairs)

        other = self.random.choice(list(filter(fits, self.values)))
        return self.random.choice([f"{x} + {other}", f"torch.maximum({x}, {other} * 0.5)"])

    def step_permute(self, x, shape):
        return f"{x}.permute({self.random.sample(range(len(shape)), len(shape))})"

    def step_merge(self, x, shape):
        dim = self.dim(shape) if shape else 0
        return f"{x}.flatten({dim}, {min(dim + 1, len(shape) - 1)})" if shape else None

    def step_split(self, x, shape):
        if not shape:
            return f"{x}[None]"
        dim = self.dim(shape)
        factor = self.random.choice([n for n in range(1, shape[dim] + 1) if shape[dim] % n == 0])
        return f"{x}.unflatten({dim}, (-1, {factor}))"

    def step_along(self, x, shape):
        if not shape:
            return None
        dim = self.dim(shape)
        size, before = shape[dim], ":, " * dim
        forms = [
            lambda: f"{x}[{before}{self.random.randrange(size)}::{self.random.randint(1, 3)}]",
            lambda: f"{x}[{before}{self.random.randrange(-size, size)}]",
            lambda: f"{x}.unsqueeze({dim}).expand(*{x}.shape[:{dim}], 3, *{x}.shape[{dim}:])",
            lambda: f"torch.cat([{x}.tanh(), {x}[{before}:2]], {dim})",
            lambda: f"F.pad({x}, {[0, 0] * (len(shape) - dim - 1) + [2, 1]}, value=0.5)",
            lambda: f"{x}.flip({dim})",
            lambda: f"{x}.cumsum({dim}) * 0.1",
            lambda: f"{x}.index_select({dim}, {self.new_input(self.shape(1), below=size)})",
            lambda: f"{x}.softmax({dim})",
            lambda: f"{x}.log_softmax({dim})",
        ]
        return self.random.choice(forms)()

    step_along_again = step_along

    def step_reduce(self, x, shape):
        if not shape:
            return None
        dims = self.random.sample(range(len(shape)), self.random.randint(1, len(shape)))
        name = self.random.choice(["mean", "amax", "amin"])
        if self.random.random() < 0.5:
            return f"{x} - {x}.{name}({dims}, keepdim=True)"
        return f"{x}.{name}({dims}, keepdim={self.random.random() < 0.5})"

    def step_norm(self, x, shape):
        return f"F.layer_norm({x}, {x}.shape[-1:], eps=0.1)" if shape else None

    def step_product(self, x, shape):
        if not shape or math.prod(shape[:-1]) * max(SIZES) > 20 * MAX_ELEMENTS:
            return None
        if len(shape) >= 2 and shape[-2] <= 300 and self.random.random() < 0.3:
            return f"({x} @ {x}.mT * {1 / shape[-1]}).softmax(-1) @ {x}"
        batch = shape[:-2] if self.random.random() < 0.3 else []
        other = self.new_input([*batch, shape[-1], self.random.choice(SIZES)])
        return f"{x} @ {other} * {shape[-1] ** -0.5}"

    def step_window(self, x, shape):
        if len(shape) != 4 or min(shape[2:]) < 3:
            return None
        if self.random.random() < 0.3:
            return f"F.{self.random.choice(['max', 'avg'])}_pool2d({x}, 3, 2, 1)"
        groups = self.random.choice([n for n in (1, 1, 2, shape[1]) if shape[1] % n == 0])
        features = groups * self.random.choice([1, 4, 20])
        taps = self.random.choice([1, 3])
        weight = self.new_input([features, shape[1] // groups, taps, taps])
        stride, padding = self.random.randint(1, 2), self.random.randint(0, 1)
        return f"F.conv2d({x}, {weight}, None, {stride}, {padding}, 1, {groups}) * 0.1"


def check_seed(seed):
    """Seeds also vary whether sizes are dynamic, and how wide the vectors are."""
    program = Program(seed)
    args = [program.scope[name] for name in program.inputs]
    function = program.scope["program"]
    tune = ["", "x86-64-v4", "", "x86-64", ""][seed % 5]
    try:
        got = compile_whole(function, dynamic=seed % 3 == 0, tune=tune)(*args)
        # Errors are relative to 1, since results may cancel.
        for actual, expected in zip(got, function(*args), strict=True):
            one = torch.ones(1)
            assert actual.shape == expected.shape
            assert_same(torch.cat([actual.flatten(), one]), torch.cat([expected.flatten(), one]))
    except Exception as error:
        error.add_note(f"seed {seed}: {[tuple(arg.shape) for arg in args]}\n{program.source}")
        raise


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    seeds, failures = range(int(sys.argv[1]), int(sys.argv[2])), 0
    for each in seeds:
        torch._dynamo.reset()
        try:
            check_seed(each)
        except Exception as failure:
            print(str(failure)[:400], *getattr(failure, "__notes__", ()), sep="\n", flush=True)
            failures += 1
    print(f"{len(seeds) - failures} passed, {failures} failed")
    sys.exit(bool(failures))
