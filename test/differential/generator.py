"""Seeded programs of mixed dtypes, numbers, views, reductions, control flow and special values."""

import math
import random

import torch
from eager import EXACT, MATH, Unspecified, is_float, reals
from program import NAME, Program, evaluate, suits

DTYPES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float32 float32 float64"
DTYPES = [getattr(torch, name) for name in [*DTYPES.split(), "complex64"]]
SIZES = [0, 1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 7, 8, 9, 16, 17, 33, 70]
NUMBERS = [0, 0, 1, 1, 0.0, -0.0, 1.0, True, False, 2, -1, 3, 200, 300, 0.5, -0.5, -2.5, 0.1, 1e5]
NUMBERS += [math.inf, -math.inf, math.nan, 1j]
MAX_ELEMENTS = 3000
UNARY = "neg abs sign floor ceil trunc round reciprocal isnan isinf logical_not bitwise_not"
REDUCTIONS = "sum sum amax amin any all mean var prod argmax argmin"
#: With the sides that may be numbers.
BINARY = {
    "add add sub mul mul div": (0, 1),
    "eq ne lt le gt ge bitwise_and bitwise_or bitwise_xor shift_left shift_right": (1,),
    "pow copysign floor_div trunc_div remainder fmod": (1,),
    "maximum minimum atan2 logical_and logical_or logical_xor": (),
}
#: Which zero these give for floats is not promised, so 0.0 is added to make it positive.
EITHER_ZERO = "maximum minimum clamp amax amin sum cumsum matmul addmm convolution max_pool scatter"
EITHER_ZERO = [*EITHER_ZERO.split(), "remainder", "real", "imag"]


def special_values(dtype):
    if dtype.is_floating_point:
        info = torch.finfo(dtype)
        sizes = [0.0, 1.0, math.inf, info.max, info.tiny, info.tiny * info.eps, 1 + info.eps, 0.5]
        return [*sizes, *(-size for size in sizes), math.nan]
    # The least i32 or i64 over -1 would trap in eager.
    info = torch.iinfo(dtype)
    return [0, 1, info.max, info.max - 1, info.min + (info.bits > 16), info.max // 2 + 1]


class Generator:
    """Each step runs in eager as it is written, and is dropped if eager refuses it."""

    def __init__(self, seed, target):
        self.random, self.target = random.Random(seed), target
        self.data = torch.Generator().manual_seed(seed)
        self.share_dynamic = self.random.choice([0, 0, 0.3, 1])
        self.inputs, self.dynamic, self.steps = {}, {}, {}
        self.values, self.inexact = {}, set()
        self.tensors = [self.new_tensor(self.shape(self.random.choice([0, 1, 2, 2, 3, 3, 4])))]

    def program(self):
        kinds = [getattr(self, name) for name in dir(self) if name.startswith(("step_", "move_"))]
        kinds += [self.step_binary] * 7 + [self.step_unary, self.step_cast, self.step_reduce] * 2
        kinds += [self.step_window] * 4 + [self.step_product, self.step_attention, self.step_along]
        length = self.random.randint(2, 12)
        for _ in range(8 * length):
            x, kind = self.pick(), self.random.choice(kinds)
            if len(self.steps) < length and (x not in self.inexact or "move_" in kind.__name__):
                self.attempt(kind, x)
        used = set(NAME.findall(" ".join(self.steps.values())))
        outputs = [name for name in self.tensors[1:] if name not in used][-4:]
        outputs = list(dict.fromkeys([*outputs, self.pick()]))
        inputs = {name: value for name, value in self.inputs.items() if name in {*used, *outputs}}
        tunes = ["", "", "x86-64", "x86-64-v4"] if self.target == "cpu" else [""]
        options = {"tune": self.random.choice(tunes)}
        # Vulkan refuses a tensor of dynamic size that is empty.
        if self.target == "iree-vulkan" and not all(reals(x).numel() for x in self.values.values()):
            self.dynamic = {}
        return Program(self.target, inputs, self.dynamic, self.steps, outputs, options)

    def attempt(self, kind, x):
        try:
            expression = kind(x, list(self.values[x].shape))
            value, tolerance = evaluate(expression, self.values, self.target)
        except (Unspecified, RuntimeError, TypeError, IndexError, ValueError, OverflowError):
            return
        if value.dim() > 5 or value.numel() > MAX_ELEMENTS:
            return
        # Eager has few ops for complex numbers of 16-bit parts.
        if value.is_complex() and value.element_size() < 8:
            return
        name = f"v{len(self.steps)}"
        self.steps[name], self.values[name] = expression, value
        self.tensors.append(name)
        if tolerance != EXACT or self.inexact & set(NAME.findall(expression)):
            self.inexact.add(name)

    def chance(self, share):
        return self.random.random() < share

    def pick(self):
        return self.tensors[-1] if self.chance(0.7) else self.random.choice(self.tensors)

    def shape(self, rank):
        while math.prod(filter(None, shape := self.random.choices(SIZES, k=rank))) > 1500:
            pass
        return shape

    def fill(self, shape, dtype):
        if dtype.is_complex:
            return torch.complex(*(self.fill(shape, dtype.to_real()) for _ in range(2)))
        small = torch.randint(-8, 9, shape, generator=self.data)
        if dtype == torch.bool:
            return small > 0
        if dtype.is_floating_point:
            small = torch.randn(shape, generator=self.data) * 3 if self.chance(0.25) else small / 4
        value = (small.abs() if dtype == torch.uint8 else small).to(dtype)
        if self.chance(0.3):
            pool = special_values(dtype)
            pool = torch.tensor(self.random.sample(pool, self.random.randint(1, 5)), dtype=dtype)
            special = pool[torch.randint(len(pool), shape, generator=self.data)]
            value = special.where(torch.rand(shape, generator=self.data) < 0.3, value)
        return value

    def new_input(self, value, may_vary=True):
        name = f"a{len(self.inputs)}"
        self.inputs[name] = self.values[name] = value
        if torch.is_tensor(value) and may_vary:
            self.dynamic[name] = {
                dim for dim in range(value.dim()) if self.chance(self.share_dynamic)
            }
        return name

    def new_tensor(self, shape, dtype=None, may_vary=True):
        for _ in range(20):
            if suits(value := self.fill(shape, dtype or self.random.choice(DTYPES)), self.target):
                return self.new_input(value, may_vary)
        raise Unspecified

    def new_index(self, shape, low, high):
        return self.new_input(torch.randint(low, high, shape, generator=self.data))

    def number(self, choices=NUMBERS):
        """Known to the compiler, or only to the call."""
        value = self.random.choice([each for each in choices if suits(each, self.target)])
        return self.new_input(value) if self.chance(0.3) else f"({value!r})"

    def partner(self, x, shape, may_be_number=True):
        """An operand that broadcasts with `x`."""
        if may_be_number and self.chance(0.4):
            return self.number()
        if self.chance(0.35) and (other := self.random.choice(self.tensors)) not in self.inexact:
            return other
        sizes = [
            1 if self.chance(0.25) else self.random.choice(SIZES) if n == 1 else n for n in shape
        ]
        dtype = self.values[x].dtype if self.chance(0.4) else None
        return self.new_tensor(
            sizes[self.random.randint(0, len(sizes)) * self.chance(0.5) :], dtype
        )

    def like(self, x, shape, may_vary=True):
        return self.new_tensor(shape, self.values[x].dtype, may_vary)

    def dim(self, shape):
        return self.random.randrange(len(shape))

    def call(self, name, *operands, result=""):
        text = f"b.{name}({', '.join(map(str, operands))}){result}"
        from_complex = name == "cast" and self.values[operands[0]].is_complex()
        if name in EITHER_ZERO or from_complex:
            value, _ = evaluate(text, self.values, self.target)
            return f"b.add({text}, 0.0)" if is_float(value) else text
        return text

    def step_unary(self, x, shape):
        return self.call(self.random.choice([*UNARY.split(), "real", "imag"]), x)

    def step_math(self, x, shape):
        return self.call(self.random.choice([*MATH, "gelu"]), x)

    def step_binary(self, x, shape):
        names, sides = self.random.choices(list(BINARY.items()), [4, 2, 2, 1])[0]
        name, side = self.random.choice(names.split()), int(self.chance(0.75))
        operands = [x, self.partner(x, shape, side in sides)][:: 1 if side else -1]
        if name in ("add", "sub") and self.chance(0.3):
            operands.append(self.number([1, 2, -1, 0, 3, 0.5, 1.0, -2.5]))
        return self.call(name, *operands)

    def step_item(self, x, shape):
        source = self.new_tensor([])
        return self.call(self.random.choice(["add", "mul", "lt"]), x, f"b.item({source})")

    def step_where(self, x, shape):
        sides = [x if self.chance(0.8) else self.number(), self.partner(x, shape)]
        self.random.shuffle(sides)
        return self.call("where", f"b.gt({self.partner(x, shape, False)}, 0)", *sides)

    def step_clamp(self, x, shape):
        bounds = [self.number([0, 1, -1, 0.5, 6.0, 300]) for _ in range(2)]
        bounds[self.random.randrange(2)] = bounds[0] if self.chance(0.1) else None
        return self.call("clamp", x, *bounds)

    def step_addcmul(self, x, shape):
        others = (self.partner(x, shape, False) for _ in range(2))
        return self.call("addcmul", x, *others, self.number([1, 2, -1, 0.5, 0]))

    def step_cast(self, x, shape):
        return self.call("cast", x, repr(str(self.random.choice(DTYPES)).removeprefix("torch.")))

    def step_factory(self, x, shape):
        made = f"b.iota({shape})" if self.chance(0.5) else f"b.full_like({x}, {self.number()})"
        return self.call(self.random.choice(["add", "mul"]), x, made)

    def move_permute(self, x, shape):
        return self.call("permute", x, self.random.sample(range(len(shape)), len(shape)))

    def move_reshape(self, x, shape):
        dim = self.random.randint(0, len(shape))
        count = math.prod(shape[dim : dim + 2])
        factor = self.random.choice([n for n in range(1, count + 2) if count % n == 0])
        middle = self.random.choice([[count], [factor, count // factor]])
        return self.call("reshape", x, [*shape[:dim], *middle, *shape[dim + 2 :]])

    def move_expand(self, x, shape):
        sizes = [self.random.choice(SIZES) if size == 1 else size for size in shape]
        return self.call("expand", x, [*self.shape(self.chance(0.3)), *sizes])

    def move_flip(self, x, shape):
        return self.call("flip", x, [self.dim(shape)])

    def move_slice(self, x, shape):
        dim = self.dim(shape)
        start = self.random.randint(-shape[dim] - 1, shape[dim] // 2)
        bounds = dim, start, self.random.choice([None, None, -1, 2, 99]), self.random.randint(1, 3)
        if self.chance(0.7):
            return self.call("slice", x, *bounds)
        part = torch.ops.aten.slice(self.values[x], *bounds)
        return self.call("slice_scatter", x, self.like(x, list(part.shape)), *bounds)

    def move_pad(self, x, shape):
        low, high = ([self.random.choice([0, 0, 1, 2, -1]) for _ in shape] for _ in range(2))
        return self.call("pad", x, low, high, self.number([0, 1, 2.0]))

    def move_index(self, x, shape):
        dim = self.dim(shape)
        if self.chance(0.3):
            return self.call("index_select", x, dim, self.new_index(self.shape(1), 0, shape[dim]))
        if self.chance(0.5):
            sizes = [*shape[:dim], *self.shape(1), *shape[dim + 1 :]]
            return self.call("gather", x, dim, self.new_index(sizes, 0, shape[dim]))
        sizes = self.shape(self.random.randint(1, 2))
        indices = [
            self.new_index(sizes, -size, size) if own == dim or self.chance(0.3) else "None"
            for own, size in enumerate(shape)
        ]
        return self.call("index", x, f"[{', '.join(indices)}]")

    def step_concat(self, x, shape):
        dim = self.dim(shape)
        other = self.new_tensor([*shape[:dim], *self.shape(1), *shape[dim + 1 :]])
        return self.call("concat", f"[{', '.join(self.random.choices([x, other], k=2))}, {x}]", dim)

    def step_scatter(self, x, shape):
        dim = self.dim(shape)
        sizes = [*shape[:dim], *self.shape(1), *shape[dim + 1 :]]
        operands = self.new_index(sizes, 0, shape[dim]), self.like(x, sizes)
        return self.call("scatter", x, dim, *operands, repr(self.random.choice(["sum", "amax"])))

    def step_reduce(self, x, shape):
        name = self.random.choice(REDUCTIONS.split())
        dims = sorted(self.random.sample(range(len(shape)), self.random.randint(1, len(shape))))
        takes_one = name in ("prod", "argmax", "argmin")
        return self.call(name, x, dims[-1] if takes_one else dims, self.chance(0.5))

    def step_along(self, x, shape):
        name = self.random.choice(["cumsum", "softmax", "log_softmax", "argsort", "layer_norm"])
        if name == "layer_norm":
            return self.call(name, x, "eps=0.5")
        return self.call(name, x, self.dim(shape), *[self.chance(0.5)] * (name == "argsort"))

    def step_product(self, x, shape):
        batch = shape[:-2] if self.chance(0.5) else []
        columns = self.shape(int(bool(batch) or self.chance(0.9)))
        other = self.like(x, [*batch, shape[-1], *columns])
        if len(shape) != 2 or self.chance(0.5):
            return self.call("matmul", x, other)
        factors = self.number([0, 0.0, 1, 2]), self.number([1, 2, -1])
        return self.call("addmm", self.like(x, columns), x, other, *factors)

    def step_window(self, x, shape):
        if len(shape) not in (3, 4) or 0 in shape[1:]:
            raise Unspecified
        taps, stride = self.random.randint(1, 3), self.random.randint(1, 2)
        geometry = [taps, taps], stride, self.random.randint(0, taps // 2)
        if self.chance(0.2):
            return self.call("avg_pool", x, *geometry)
        if self.chance(0.4):
            return self.call("max_pool", x, *geometry, result=f"[{self.random.randrange(2)}]")
        groups = self.random.choice([1, shape[1]])
        sizes = [
            groups * self.random.choice([1, 3]),
            shape[1] // groups,
            *[taps] * (len(shape) - 2),
        ]
        options = f"stride={stride}, padding={geometry[2]}, groups={groups}"
        return self.call("convolution", x, self.like(x, sizes, may_vary=False), options)

    def step_attention(self, x, shape):
        if len(shape) < 2 or 0 in shape:
            raise Unspecified
        sizes = [*shape[:-2], self.random.choice(SIZES[1:]), shape[-1]]
        options = f"causal={self.chance(0.5)}, scale=0.125"
        return self.call("attention", x, self.like(x, sizes), self.like(x, sizes), options)

    def step_cond(self, x, shape):
        kinds = [self.step_binary, self.step_unary, self.move_slice, self.move_permute]
        holds = f"b.any({self.new_tensor([])})" if self.chance(0.5) else self.number([True, False])
        then, otherwise = (self.random.choice(kinds)(x, shape) for _ in range(2))
        return f"b.cond({holds}, lambda: {then}, lambda: {x if self.chance(0.3) else otherwise})"

    def step_loop(self, x, shape):
        kind = self.random.choice([self.step_binary, self.step_where, self.move_flip])
        body = kind(x, shape)
        if self.chance(0.5):
            return f"b.for_loop(0, {self.number([0, 1, 2, 3])}, lambda i, {x}: {body}, {x})"
        steps = f"lambda n, {x}: b.gt(n, 0), lambda n, {x}: (b.sub(n, 1), {body})"
        return f"b.while_loop({steps}, {self.new_index([], 0, 4)}, {x})[1]"
