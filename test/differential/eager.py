"""The methods of `tenon.Builder`, computed by eager PyTorch.

A step raises `Unspecified` where its bits depend on an order or a code path that nothing promises.
So whatever remains must agree exactly, unless it sets a tolerance.
"""

import functools

import torch
import torch.nn.functional as F

MATH = "sqrt rsqrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh"
MATH = [*MATH.split(), "sigmoid", "erf"]
RENAMED = {"shift_left": "bitwise_left_shift", "shift_right": "bitwise_right_shift"}
#: The error that is allowed is relative to each element, or to 1 too where terms may cancel.
EXACT, RELATIVE, ABSOLUTE = range(3)


class Unspecified(Exception):
    pass


def require(holds):
    if not holds:
        raise Unspecified


def is_float(x):
    return x.is_floating_point() if torch.is_tensor(x) else isinstance(x, float)


def reals(x):
    """All parts of a tensor or a number, in f64."""
    x = x if torch.is_tensor(x) else torch.tensor(x, dtype=torch.complex128).reshape(1)
    return (torch.view_as_real(x.cdouble()) if x.is_complex() else x.double()).flatten()


def is_moderate(*values):
    return all((reals(x).abs() <= 64).all() for x in values)


def is_coarse(*values):
    """Whether f32 holds any product of two elements, and any sum of a few hundred of those."""
    parts = torch.cat([reals(x) for x in values])
    parts = parts[parts.isfinite()]
    return (parts.abs() <= 32).all() and (parts * 4 % 1 == 0).all()


def widen(x):
    """Eager rounds some partial results to 16 bits, and Tenon takes the more precise answer."""
    return x.float() if x.dtype in (torch.float16, torch.bfloat16) else x


class Eager:
    """With `is_loose`, it also keeps clear of what IREE computes differently."""

    def __init__(self, is_loose=False):
        self.is_loose, self.tolerance = is_loose, EXACT

    def __getattr__(self, name):
        function = getattr(torch, RENAMED.get(name, name))
        return functools.partial(self._math, function) if name in MATH else function

    def _math(self, function, *operands):
        is_complex = any(torch.as_tensor(x).is_complex() for x in operands)
        if is_complex or self.is_loose:
            # Off the axes, where the cuts and the poles are.
            require(is_moderate(*operands) and all(reals(x).all() for x in operands))
        self.tolerance = ABSOLUTE if is_complex or self.is_loose else RELATIVE
        return function(*operands)

    def _layer(self, function, *tensors):
        require(all(x.is_floating_point() for x in tensors) and is_moderate(*tensors))
        require(all(x.dtype == tensors[0].dtype for x in tensors))
        self.tolerance = ABSOLUTE
        return function(*map(widen, tensors)).to(tensors[0].dtype)

    def _sums(self, function, *tensors):
        require(all(x.dtype == tensors[0].dtype for x in tensors))
        if not tensors[0].is_floating_point() and not tensors[0].is_complex():
            return function(*tensors)
        require(is_coarse(*tensors) and (not tensors[0].is_complex() or is_moderate(*tensors)))
        return function(*map(widen, tensors)).to(tensors[0].dtype)

    def _arithmetic(self, function, *operands, multiplies=False):
        result = function(*operands)
        if result.is_complex():
            require(is_moderate(*operands) and is_coarse(*operands))
        elif result.is_floating_point() and multiplies:
            require(is_coarse(*operands))
        return result

    def add(self, x, y, alpha=None):
        return self._scaled(torch.add, x, y, alpha)

    def sub(self, x, y, alpha=None):
        return self._scaled(torch.sub, x, y, alpha)

    def _scaled(self, function, x, y, alpha):
        if alpha is None:
            return self._arithmetic(function, x, y)
        result = self._arithmetic(
            lambda *each: function(x, y, alpha=alpha), x, y, alpha, multiplies=True
        )
        # The scalar path rounds the product.
        require(result.element_size() > 2 or not is_float(result) or abs(alpha) in (0, 1, 2, 0.5))
        return result

    def mul(self, x, y):
        return self._arithmetic(torch.mul, x, y, multiplies=self.is_loose)

    def div(self, x, y):
        result = torch.div(x, y)
        return self._math(torch.div, x, y) if result.is_complex() or self.is_loose else result

    def reciprocal(self, x):
        inexact = x.is_complex() or self.is_loose
        return self._math(torch.reciprocal, x) if inexact else x.reciprocal()

    def abs(self, x):
        return self._math(torch.abs, x) if x.is_complex() else x.abs()

    def _divide(self, function, x, y):
        result = function(x, y)
        require(not result.is_floating_point() or is_coarse(x, y))
        return result

    def floor_div(self, x, y):
        return self._divide(functools.partial(torch.div, rounding_mode="floor"), x, y)

    def trunc_div(self, x, y):
        return self._divide(functools.partial(torch.div, rounding_mode="trunc"), x, y)

    def remainder(self, x, y):
        return self._divide(torch.remainder, x, y)

    def fmod(self, x, y):
        return self._divide(torch.fmod, x, y)

    def pow(self, x, y):
        result = torch.pow(x, y)
        require(not result.is_complex())
        return self._math(torch.pow, x, y) if result.is_floating_point() else result

    def atan2(self, x, y):
        return self._math(torch.atan2, x, y)

    def copysign(self, x, y):
        require(not reals(y).isnan().any() and (not self.is_loose or reals(y).all()))
        return torch.copysign(x, y)

    def addcmul(self, x, y, z, value=1):
        def function(*each):
            return torch.addcmul(x, y, z, value=value)

        return self._arithmetic(function, x, y, z, value, multiplies=True)

    def imag(self, x):
        return x.imag if x.is_complex() else torch.zeros_like(x)

    def cast(self, x, dtype):
        dtype = getattr(torch, dtype)
        if (x.is_floating_point() or x.is_complex()) and dtype != torch.bool:
            limits = None if dtype.is_floating_point or dtype.is_complex else torch.iinfo(dtype)
            require(not limits or ((reals(x) >= limits.min) & (reals(x) < limits.max)).all())
        return (
            x.real if x.is_complex() and dtype != torch.bool and not dtype.is_complex else x
        ).to(dtype)

    def item(self, x):
        return x.item()

    def full_like(self, x, value):
        # Eager checks the number's range only for more elements than one.
        torch.full([2], value, dtype=x.dtype)
        return torch.full_like(x, value)

    def iota(self, shape):
        return torch.arange(torch.Size(shape).numel()).reshape(shape)

    def expand(self, x, shape):
        return x.expand(shape).contiguous()

    def slice(self, x, dim, start, end, step):
        return torch.ops.aten.slice(x, dim, start, end, step)

    def pad(self, x, low, high, value):
        amounts = [n for pair in zip(low[::-1], high[::-1], strict=True) for n in pair]
        return F.pad(x, amounts, value=value)

    def scatter(self, x, dim, index, source, reduce):
        require(reduce != "sum" or x.element_size() != 2 or not is_float(x))
        if reduce == "sum":
            return self._sums(lambda *each: x.scatter_add(dim, index, source), x, source)
        require(not x.is_complex())
        return x.scatter_reduce(dim, index, source, reduce)

    def index(self, x, indices):
        return x[tuple(slice(None) if index is None else index for index in indices)]

    def sum(self, x, dims, keepdim):
        return self._sums(lambda x: x.sum(dims, keepdim), x)

    def cumsum(self, x, dim):
        return self._sums(lambda x: x.cumsum(dim), x)

    def prod(self, x, dim, keepdim):
        require(not x.is_floating_point() and not x.is_complex())
        return x.prod(dim, keepdim)

    def _extreme(self, function, x, *options):
        # Eager refuses complex numbers too, unless there are none.
        require(not x.is_complex())
        return function(x, *options)

    amax = functools.partialmethod(_extreme, torch.amax)
    amin = functools.partialmethod(_extreme, torch.amin)

    def any(self, x, dims=None, keepdim=False):
        return x.bool().any(dims, keepdim)

    def all(self, x, dims=None, keepdim=False):
        return x.bool().all(dims, keepdim)

    def argsort(self, x, dim, descending):
        return x.argsort(stable=True, dim=dim, descending=descending)

    def matmul(self, x, y):
        # Eager refuses bools too, unless there are none.
        require(x.dtype != torch.bool)
        return self._sums(torch.matmul, x, y)

    def addmm(self, x, lhs, rhs, beta, alpha):
        require(x.dtype != torch.bool)
        return self._sums(lambda *each: torch.addmm(*each, beta=beta, alpha=alpha), x, lhs, rhs)

    def convolution(self, x, weight, **options):
        # Eager may or may not multiply the padding.
        require(x.is_floating_point() and is_moderate(weight))
        convolve = F.conv1d if x.dim() == 3 else F.conv2d
        return self._sums(lambda *each: convolve(*each, **options), x, weight)

    def max_pool(self, x, window, stride, padding):
        return F.max_pool2d_with_indices(x, window, stride, padding)

    def avg_pool(self, x, window, stride, padding):
        return self._layer(lambda x: F.avg_pool2d(x, window, stride, padding), x)

    def mean(self, x, dims, keepdim):
        return self._layer(lambda x: x.mean(dims, keepdim), x)

    def var(self, x, dims, keepdim):
        return self._layer(lambda x: x.var(dims, keepdim=keepdim), x)

    def softmax(self, x, dim):
        return self._layer(lambda x: x.softmax(dim), x)

    def log_softmax(self, x, dim):
        return self._layer(lambda x: x.log_softmax(dim), x)

    def gelu(self, x):
        return self._layer(F.gelu, x)

    def layer_norm(self, x, eps):
        return self._layer(lambda x: F.layer_norm(x, x.shape[-1:], eps=eps), x)

    def attention(self, *tensors, causal, scale):
        def attend(*each):
            return F.scaled_dot_product_attention(*each, is_causal=causal, scale=scale)

        require(is_coarse(*tensors))
        return self._layer(attend, *tensors)

    def cond(self, holds, then, otherwise):
        one, other = then(), otherwise()
        require((one.dtype, one.dim()) == (other.dtype, other.dim()))
        return one if holds else other

    def _carry(self, old, new):
        require((old.dtype, old.shape) == (new.dtype, new.shape) and self.tolerance == EXACT)
        return new

    def for_loop(self, start, stop, body, x):
        # A builder runs the body whatever the count.
        self._carry(x, body(0, x))
        for counter in range(start, stop):
            x = self._carry(x, body(counter, x))
        return x

    def while_loop(self, test, body, count, x):
        self._carry(x, body(count, x)[1])
        while test(count, x):
            count, new = body(count, x)
            x = self._carry(x, new)
        return count, x
