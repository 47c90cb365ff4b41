"""Elementwise ops that are short formulas."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from tenon.decompositions.table import decomposes, repeat, widen
from tenon.importer.registry import aten, pure_overloads

_BITS = {2: torch.int16, 4: torch.int32, 8: torch.int64}


def _inexact(x: Tensor) -> Tensor:
    return x if x.is_floating_point() or x.is_complex() else x.to(torch.get_default_dtype())


def _turn(z: Tensor, quarters: int) -> Tensor:
    """Times i or -i, which keeps infinities and the signs of zeros."""
    return torch.complex(-quarters * z.imag, quarters * z.real)


@decomposes(aten.asinh.default)
def asinh(x: Tensor) -> Tensor:
    x = _inexact(x)
    if x.is_complex():
        return _turn(_turn(x, 1).asin(), -1)
    a = widen(x).abs()
    near = (a + a * a / (1 + (1 + a * a).sqrt())).log1p()
    return torch.where(a > 1e9, a.log() + math.log(2), near).copysign(x).to(x.dtype)


@decomposes(aten.acosh.default)
def acosh(x: Tensor) -> Tensor:
    x = _inexact(x)
    if x.is_complex():
        angle = x.acos()
        return torch.complex(angle.imag.abs(), angle.real.copysign(x.imag))
    wide = widen(x)
    above = wide - 1
    near = (above + above.sqrt() * (wide + 1).sqrt()).log1p()
    return torch.where(wide > 1e9, wide.log() + math.log(2), near).to(x.dtype)


@decomposes(aten.atanh.default)
def atanh(x: Tensor) -> Tensor:
    x = _inexact(x)
    if x.is_complex():
        return _turn(_turn(x, 1).atan(), -1)
    a = widen(x).abs()
    return ((a.log1p() - (-a).log1p()) / 2).copysign(x).to(x.dtype)


@decomposes(aten.hypot.default)
def hypot(x: Tensor, y: Tensor) -> Tensor:
    dtype = torch.result_type(x, y)
    return torch.complex(widen(x.to(dtype)), widen(y.to(dtype))).abs().to(dtype)


@decomposes(aten.angle.default)
def angle(x: Tensor) -> Tensor:
    if x.is_complex():
        return x.imag.atan2(x.real)
    x = _inexact(x)
    return torch.where(x.isnan(), x, (x < 0).to(x.dtype) * math.pi)


@decomposes(aten.polar.default)
def polar(magnitude: Tensor, angle: Tensor) -> Tensor:
    return torch.complex(magnitude * angle.cos(), magnitude * angle.sin())


@decomposes(aten.fmax.default)
def fmax(x: Tensor, y: Tensor) -> Tensor:
    return torch.where(x.isnan(), y, torch.where(y.isnan(), x, x.maximum(y)))


@decomposes(aten.fmin.default)
def fmin(x: Tensor, y: Tensor) -> Tensor:
    return torch.where(x.isnan(), y, torch.where(y.isnan(), x, x.minimum(y)))


@decomposes(aten.signbit.default)
def signbit(x: Tensor) -> Tensor:
    return (x.view(_BITS[x.element_size()]) if x.is_floating_point() else x) < 0


@decomposes(aten.nextafter.default)
def nextafter(x: Tensor, y: Tensor) -> Tensor:
    dtype = torch.result_type(x, y)
    x, y = x.to(dtype), y.to(dtype)
    bits = x.view(_BITS[dtype.itemsize])
    stepped = torch.where((y > x) == (x > 0), bits + 1, bits - 1)
    least = torch.where(y < 0, torch.iinfo(bits.dtype).min + 1, torch.ones_like(bits))
    result = torch.where(x == y, y, torch.where(x == 0, least, stepped).view(dtype))
    return torch.where(x.isnan() | y.isnan(), x + y, result)


@decomposes(aten.frexp.Tensor)
def frexp(x: Tensor) -> tuple[Tensor, Tensor]:
    wide = widen(x)
    limits = torch.finfo(wide.dtype)
    digits, bias = -int(math.log2(limits.eps)), 1 - int(math.log2(limits.tiny))
    is_denormal = wide.abs() < limits.tiny
    bits = torch.where(is_denormal, wide * 2.0**digits, wide).view(_BITS[wide.element_size()])
    exponent = ((bits >> digits) & (2 * bias + 1)) - (bias - 1)
    mantissa = (bits - (exponent << digits)).view(wide.dtype).to(x.dtype)
    is_regular = x.isfinite() & (x != 0)
    exponent = (exponent - is_denormal * digits) * is_regular
    return torch.where(is_regular, mantissa, x), exponent.int()


@decomposes(aten.ldexp.Tensor)
def ldexp(x: Tensor, exponent: Tensor) -> Tensor:
    if not x.is_floating_point() or exponent.is_floating_point() or exponent.is_complex():
        return x * torch.pow(2.0, exponent)
    # The power alone may be out of range.
    half = exponent.double() // 2
    return (x.double() * half.exp2() * (exponent - half).exp2()).to(x.dtype)


@decomposes(aten.round.decimals)
def round_to(x: Tensor, *, decimals: int) -> Tensor:
    wide, power = widen(x), 10.0 ** abs(decimals)
    rounded = (wide / power).round() * power if decimals < 0 else (wide * power).round() / power
    return rounded.to(x.dtype)


@decomposes(aten.hardshrink_backward.default, aten.softshrink_backward.default)
def shrink_backward(grad: Tensor, x: Tensor, limit: float) -> Tensor:
    return torch.where(x.abs() <= limit, 0, grad)


@decomposes(aten.gcd.default)
def gcd(x: Tensor, y: Tensor) -> Tensor:
    dtype = torch.result_type(x, y)

    def take_euclids_step(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        is_done = y == 0
        return torch.where(is_done, x, y), x.fmod(torch.where(is_done, 1, y))

    start = torch.broadcast_tensors(x.to(dtype).abs(), y.to(dtype).abs())
    return repeat(lambda _, y: (y != 0).any(), take_euclids_step, start, steps=4)[0]


@decomposes(aten.lcm.default)
def lcm(x: Tensor, y: Tensor) -> Tensor:
    divisor = gcd(x, y)
    return (x.div(torch.where(divisor == 0, 1, divisor), rounding_mode="trunc") * y).abs()


@decomposes(aten.linspace)
def linspace(
    start: Any, end: Any, steps: int, *, dtype: torch.dtype | None = None, **options: Any
) -> Any:
    """PyTorch's kernel steps in f64 from the nearer end; its formula gives other integers."""
    if dtype is None or dtype.is_floating_point or dtype.is_complex or steps < 2:
        return torch._refs.linspace(start, end, steps, dtype=dtype, **options)
    counts = torch.arange(steps, dtype=torch.double, **options)
    first, last = (
        (
            x.to(counts.device, dtype)
            if isinstance(x, Tensor)
            else counts.new_full((), x, dtype=dtype)
        ).double()
        for x in (start, end)
    )
    step = (last - first) / (steps - 1)
    rising, falling = (
        torch.addcmul(first, step, counts),
        torch.addcmul(last, -step, steps - 1 - counts),
    )
    return torch.where(counts < steps // 2, rising, falling).to(dtype)


def _for_each(op: Any, single: Callable[..., Tensor]) -> Callable[..., list[Tensor]]:
    takes_value = op._opname in ("_foreach_addcmul", "_foreach_addcdiv")

    def apply(*args: Any, **kwargs: Any) -> list[Tensor]:
        count = len(next(each for each in args if isinstance(each, list | tuple)))
        rows = zip(*(x if isinstance(x, list | tuple) else [x] * count for x in args), strict=True)
        if takes_value and len(args) == 4:
            return [single(*row[:3], value=row[3]) for row in rows]
        return [single(*row, **kwargs) for row in rows]

    return apply


_SINGLE = {"norm": aten.linalg_vector_norm, "maximum": aten.clamp_min, "minimum": aten.clamp_max}
_FOR_EACH = (
    "abs add addcdiv addcmul clamp_max clamp_min copy div exp lerp log maximum minimum mul neg "
    "norm pow reciprocal rsqrt sigmoid sign sqrt sub tanh"
)
for _name in _FOR_EACH.split():
    for _op in pure_overloads([getattr(aten, f"_foreach_{_name}")]):
        if not (_name[:4] == "addc" and _op._overloadname == "Tensor"):
            decomposes(_op)(_for_each(_op, _SINGLE.get(_name) or getattr(aten, _name)))
