"""The gamma function and its kin, and the error function's."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, where

from tenon.decompositions.table import decomposes, decomposes_in_f64, repeat
from tenon.importer.registry import aten

#: B2, B4 and so on.
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)
#: Recurrences move an argument up by so much, to where those series have all digits.
_SHIFT = 10


def polynomial(x: Tensor, coefficients: Sequence[float]) -> Tensor:
    """From the constant term up."""
    total = x * coefficients[-1] + coefficients[-2]
    for coefficient in coefficients[-3::-1]:
        total = total * x + coefficient
    return total


def _is_pole(x: Tensor) -> Tensor:
    return (x <= 0) & (x == x.floor())


@decomposes_in_f64(aten.lgamma.default)
def lgamma(x: Tensor) -> Tensor:
    z = where(x < 0, 1 - x, x)
    rising = math.prod((z + step for step in range(1, _SHIFT)), start=z)
    w = where(z < _SHIFT, z + _SHIFT, z)
    terms = [number / (2 * k * (2 * k - 1)) for k, number in enumerate(_BERNOULLI, 1)]
    stirling = (w - 0.5) * w.log() - w + math.log(2 * math.pi) / 2 + polynomial(w**-2, terms) / w
    direct = where((z == 1) | (z == 2), 0, stirling - where(z < _SHIFT, rising.log(), 0))
    reflected = math.log(math.pi) - (math.pi * (x - x.round())).sin().abs().log() - direct
    return where(_is_pole(x) | x.isinf(), math.inf, where(x < 0, reflected, direct))


@decomposes_in_f64(aten.digamma.default)
def digamma(x: Tensor) -> Tensor:
    z = where(x < 0, 1 - x, x)
    w = z + _SHIFT
    terms = [0, *(number / (2 * k) for k, number in enumerate(_BERNOULLI, 1))]
    direct = w.log() - 0.5 / w - polynomial(w**-2, terms)
    direct = direct - sum((1 / (z + step) for step in range(1, _SHIFT)), start=1 / z)
    reflected = where(_is_pole(x), math.nan, direct - math.pi / (math.pi * (x - x.round())).tan())
    return where(x < 0, reflected, direct)


def _zeta_of_positive(s: Tensor, q: Tensor) -> Tensor:
    """By the formula of Euler and Maclaurin."""
    w = q + _SHIFT
    tail, factor = w / (s - 1) + 0.5, s / w
    for k, number in enumerate(_BERNOULLI, 1):
        tail = tail + factor * (number / math.factorial(2 * k))
        factor = factor * (s + (2 * k - 1)) * (s + 2 * k) / (w * w)
    power = w**-s
    return sum(((q + step) ** -s for step in range(_SHIFT)), where(power == 0, 0, tail * power))


@decomposes_in_f64(aten.special_zeta)
def zeta(s: Tensor, q: Tensor) -> Tensor:
    s, q = torch.broadcast_tensors(s, q)
    # The terms with a negative base are the difference of two more such sums.
    fraction = q - q.floor()
    bases = torch.stack([where(q < 0, fraction, q), 1 - fraction, 1 - q], -1)
    rest, near, far = _zeta_of_positive(s[..., None], bases).unbind(-1)
    reflected = where(s == s.floor(), rest + (1 - 2 * (s % 2)) * (near - far), math.nan)
    result = where(_is_pole(q), math.inf, where(q < 0, reflected, rest))
    # For an infinite exponent, eager's series multiplies 0 by it.
    is_nan = (s < 1) | ((s == math.inf) & (q > 1))
    return where(s == 1, math.inf, where(is_nan, math.nan, result))


@decomposes(aten.polygamma.default)
def polygamma(n: int, x: Tensor) -> Tensor:
    if n == 0:
        return x.digamma()
    if n == 1:
        # Eager reflects this one, and so is finite but huge at the poles.
        x = x if x.is_floating_point() else x.to(torch.get_default_dtype())
        wide = x.to(torch.promote_types(x.dtype, torch.float32))
        direct = zeta(
            x.new_full((), 2, dtype=torch.double), where(wide < 0.5, 1 - wide, wide).double()
        )
        return where(wide < 0.5, (math.pi / (math.pi * wide).sin()) ** 2 - direct, direct).to(
            x.dtype
        )
    total = zeta(x.new_full((), n + 1, dtype=torch.double), x.double())
    dtype = x.dtype if x.is_floating_point() else torch.get_default_dtype()
    return (total * ((-1.0) ** (n + 1) * math.gamma(n + 1))).to(dtype)


@decomposes_in_f64(aten.special_erfcx.default)
def erfcx(x: Tensor) -> Tensor:
    # Laplace's continued fraction, where 1 - erf would lose its digits.
    a = fraction = x.clamp(min=2.5)
    for n in range(36, 0, -1):
        fraction = a + (n / 2) / fraction
    return where(x < 2.5, (x * x).exp() * (1 - x.erf()), 1 / (math.sqrt(math.pi) * fraction))


@decomposes_in_f64(aten.erfc.default)
def erfc(x: Tensor) -> Tensor:
    return where(x < 2.5, 1 - x.erf(), erfcx(x) * (-x * x).exp())


def _inverse_erfc(q: Tensor) -> Tensor:
    """Of 1 or less. Winitzki's estimate, and Halley's steps on the logarithm."""
    log_q, log_product = q.log(), (q * (2 - q)).log()
    middle = 2 / (math.pi * 0.147) + log_product / 2
    x = ((middle * middle - log_product / 0.147).sqrt() - middle).clamp(min=0).sqrt()
    for _ in range(2):
        scaled = erfcx(x)
        error, slope = scaled.log() - x * x - log_q, 2 / (math.sqrt(math.pi) * scaled)
        x = x + error / (slope + error * (slope - 2 * x) / 2)
    return where(q == 0, math.inf, x)


@decomposes_in_f64(aten.erfinv.default)
def erfinv(y: Tensor) -> Tensor:
    x = _inverse_erfc(1 - y.abs()).copysign(y)
    # Near 0, the subtraction has lost what one of Newton's steps brings back.
    return where(y.abs() < 0.5, x - (x.erf() - y) * (math.sqrt(math.pi) / 2) * (x * x).exp(), x)


@decomposes_in_f64(aten.special_ndtri.default)
def ndtri(p: Tensor) -> Tensor:
    return (math.sqrt(2) * _inverse_erfc(2 * p.minimum(1 - p))).copysign(p - 0.5)


#: From here on, the cube root of a gamma variable is normal to within f32's precision.
_LARGE_SHAPE = 1e6


def _incomplete_gamma(a: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
    """The shares of the integral below and above `x`."""
    a, x = torch.broadcast_tensors(a, x)
    is_regular = (a > 0) & (a < _LARGE_SHAPE) & (x > 0) & x.isfinite()

    # The power series below the mean, and Legendre's continued fraction by Steed's method above.
    def goes_on(k: Tensor, total: Tensor, term: Tensor, *_: Tensor) -> Tensor:
        return (term.abs() > total * 1e-16).any()

    def advance(
        k: Tensor, total: Tensor, term: Tensor, ratio: Tensor, a: Tensor, x: Tensor
    ) -> tuple[Tensor, ...]:
        denominator = x - a + 1 + 2 * k
        ratio = 1 / (denominator + k * (a - k) * ratio)
        term = term * where(x < a + 1, x / (a + k), denominator * ratio - 1)
        return k + 1, total + term, term, ratio

    shape, end = where(is_regular, a, 1), where(is_regular, x, 0)
    first = 1 / where(end < shape + 1, shape, end - shape + 1)
    total = repeat(goes_on, advance, (a.new_ones(()), first, first, first), shape, end)[1]
    share = where(is_regular, total * (a * x.log() - x - lgamma(a)).exp(), 0)
    deviation = ((x / a) ** (1 / 3) - 1 + 1 / (9 * a)) * (4.5 * a).sqrt()
    is_large = (a >= _LARGE_SHAPE) & a.isfinite() & (x > 0)
    share = where(is_large, erfc(deviation.abs()) / 2, share)
    is_none = (x == 0) | a.isinf()
    is_lower = is_none | where(is_large, deviation < 0, (x < a + 1) & (a != 0))
    has_no_limit = (a < 0) | (x < 0) | ((a == 0) & ~(x > 0)) | (a.isinf() & x.isinf())
    is_undefined = has_no_limit | ((a.isnan() | x.isnan()) & ~is_none & ~x.isinf())
    share = where(is_undefined, math.nan, share)
    return where(is_lower, share, 1 - share), where(is_lower, 1 - share, share)


decomposes_in_f64(aten.igamma.default)(lambda a, x: _incomplete_gamma(a, x)[0])
decomposes_in_f64(aten.igammac.default)(lambda a, x: _incomplete_gamma(a, x)[1])
