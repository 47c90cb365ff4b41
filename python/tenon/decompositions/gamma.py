"""The gamma function and its kin."""

import math

import torch
from numpy.polynomial import Polynomial
from torch import Tensor, where

from tenon.decompositions.approximation import polynomial, tolerance
from tenon.decompositions.error_function import erfc
from tenon.decompositions.table import approximates, decomposes, repeat
from tenon.importer.registry import aten

#: B2, B4 and so on.
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)
#: A polygamma function of a higher order is taken from zeta, since its reflection grows long.
_MAX_REFLECTED_ORDER = 16


def _shift(dtype: torch.dtype, has_zeros: bool = True) -> int:
    """Recurrences move an argument up by so much, to where Bernoulli's series have all digits."""
    return 10 if dtype == torch.float64 else 6 if has_zeros else 4


def _is_pole(x: Tensor) -> Tensor:
    return (x <= 0) & (x == x.floor())


@approximates(aten.lgamma.default)
def lgamma(dtype: torch.dtype, x: Tensor) -> Tensor:
    z, shift = where(x < 0, 1 - x, x), _shift(dtype)
    rising = math.prod((z + step for step in range(1, shift)), start=z)
    w = where(z < shift, z + shift, z)
    terms = [number / (2 * k * (2 * k - 1)) for k, number in enumerate(_BERNOULLI, 1)]
    inverse = 1 / w
    series = polynomial(inverse * inverse, terms) * inverse
    stirling = (w - 0.5) * w.log() - w + math.log(2 * math.pi) / 2 + series
    direct = where((z == 1) | (z == 2), 0, stirling - where(z < shift, rising.log(), 0))
    reflected = math.log(math.pi) - (math.pi * (x - x.round())).sin().abs().log() - direct
    return where(_is_pole(x) | x.isinf(), math.inf, where(x < 0, reflected, direct))


@approximates(aten.digamma.default)
def digamma(dtype: torch.dtype, x: Tensor) -> Tensor:
    z, shift = where(x < 0, 1 - x, x), _shift(dtype)
    w = z + shift
    terms = [0, *(number / (2 * k) for k, number in enumerate(_BERNOULLI, 1))]
    direct = w.log() - 0.5 / w - polynomial(w**-2, terms)
    direct = direct - sum((1 / (z + step) for step in range(1, shift)), start=1 / z)
    reflected = where(_is_pole(x), math.nan, direct - math.pi / (math.pi * (x - x.round())).tan())
    return where(x < 0, reflected, direct)


def _inverse_power(dtype: torch.dtype, base: Tensor, s: Tensor | int) -> Tensor:
    if isinstance(s, Tensor):
        # f32 can spare the digits that the logarithm loses.
        return base**-s if dtype == torch.float64 else where(base == 1, 1, (-s * base.log()).exp())
    if s == 1:
        return 1 / base
    half = _inverse_power(dtype, base, s // 2)
    return half * half * (1 / base) if s % 2 else half * half


def _zeta_of_positive(dtype: torch.dtype, s: Tensor | int, q: Tensor) -> Tensor:
    """By the formula of Euler and Maclaurin."""
    shift = _shift(dtype, has_zeros=False)
    w = q + shift
    inverse = 1 / w
    series: Tensor | float = 0
    for k, number in reversed(list(enumerate(_BERNOULLI, 1))):
        growth = (s + (2 * k - 1)) * (s + 2 * k) * (inverse * inverse)
        series = number / math.factorial(2 * k) + growth * series
    tail, power = w / (s - 1) + 0.5 + s * inverse * series, _inverse_power(dtype, w, s)
    terms = (_inverse_power(dtype, q + step, s) for step in range(shift))
    return sum(terms, where(power == 0, 0, tail * power))


@approximates(aten.special_zeta)
def zeta(dtype: torch.dtype, s: Tensor, q: Tensor) -> Tensor:
    # The terms with a negative base are the difference of two more such sums.
    floor = q.floor()
    rest, near, far = (
        _zeta_of_positive(dtype, s, base)
        for base in (where(q < 0, q - floor, q), floor + 1 - q, 1 + q.abs())
    )
    reflected = where(s == s.floor(), rest + (1 - 2 * (s % 2)) * (near - far), math.nan)
    is_infinite = _is_pole(q) | ((q < 0) & (s == math.inf))
    result = where(is_infinite, math.inf, where(q < 0, reflected, rest))
    # For an infinite exponent, eager's series multiplies 0 by it.
    is_nan = (s < 1) | ((s == math.inf) & (q > 1))
    return where(s == 1, math.inf, where(is_nan, math.nan, result))


def _zeta_of_integer(dtype: torch.dtype, s: int, q: Tensor) -> Tensor:
    """The sum over all integers of (q + k)^-s is a derivative of the cotangent."""
    if s > _MAX_REFLECTED_ORDER + 1:
        return zeta(dtype, q.new_full((), s), q)
    whole = Polynomial([0, math.pi])
    for power in range(1, s):
        whole = whole.deriv() * Polynomial([1, 0, 1]) * (math.pi / power)
    # Beyond an eighth of a turn the cotangent is a tangent, which is exactly 0 at a quarter.
    turn = q - q.round()
    is_steep = turn.abs() < 0.25
    tangent = (math.pi * where(is_steep, turn.abs(), 0.5 - turn.abs())).tan().copysign(turn)
    cotangent = where(is_steep, 1 / tangent, tangent)
    both_sides = polynomial(cotangent * cotangent, [float(c) for c in whole.coef[s % 2 :: 2]])
    direct = _zeta_of_positive(dtype, s, where(q < 0, 1 - q, q))
    reflected = both_sides * cotangent + direct if s % 2 else both_sides - direct
    return where(_is_pole(q), math.inf, where(q < 0, reflected, direct))


@decomposes(aten.polygamma.default)
def polygamma(n: int, x: Tensor) -> Tensor:
    if n == 0:
        return x.digamma()
    dtype = x.dtype if x.is_floating_point() else torch.get_default_dtype()
    if n == 1:
        # Eager reflects this one, and so is finite but huge at the poles.
        wide = x.to(dtype).to(torch.promote_types(dtype, torch.float32))
        direct = _zeta_of_positive(dtype, 2, where(wide < 0.5, 1 - wide, wide).double())
        return where(wide < 0.5, (math.pi / (math.pi * wide).sin()) ** 2 - direct, direct).to(dtype)
    total = _zeta_of_integer(dtype, n + 1, x.double())
    return (total * ((-1.0) ** (n + 1) * math.gamma(n + 1))).to(dtype)


#: From here on, the cube root of a gamma variable is normal to within f32's precision.
_LARGE_SHAPE = 1e6


def _incomplete_gamma(dtype: torch.dtype, a: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
    """The shares of the integral below and above `x`."""
    a, x = torch.broadcast_tensors(a, x)
    is_regular = (a > 0) & (a < _LARGE_SHAPE) & (x > 0) & x.isfinite()

    # The power series below the mean, and Legendre's continued fraction by Steed's method above.
    def goes_on(k: Tensor, total: Tensor, term: Tensor, *_: Tensor) -> Tensor:
        return (term.abs() > total * tolerance(dtype) / 2).any()

    def advance(
        k: Tensor, total: Tensor, term: Tensor, ratio: Tensor, a: Tensor, x: Tensor
    ) -> tuple[Tensor, ...]:
        denominator = x - a + 1 + 2 * k
        is_below = x < a + 1
        ratio = 1 / where(is_below, a + k, denominator + k * (a - k) * ratio)
        term = term * where(is_below, x * ratio, denominator * ratio - 1)
        return k + 1, total + term, term, ratio

    shape, end = where(is_regular, a, 1), where(is_regular, x, 0)
    first = 1 / where(end < shape + 1, shape, end - shape + 1)
    total = repeat(goes_on, advance, (a.new_ones(()), first, first, first), shape, end, steps=8)[1]
    share = where(is_regular, total * (a * x.log() - x - lgamma(torch.float64, a)).exp(), 0)
    deviation = (((x / a).log() / 3).expm1() + 1 / (9 * a)) * (4.5 * a).sqrt()
    is_large = (a >= _LARGE_SHAPE) & a.isfinite() & (x > 0)
    share = where(is_large, erfc(dtype, deviation.abs()) / 2, share)
    is_none = (x == 0) | a.isinf()
    is_lower = is_none | where(is_large, deviation < 0, (x < a + 1) & (a != 0))
    has_no_limit = (a < 0) | (x < 0) | ((a == 0) & ~(x > 0)) | (a.isinf() & x.isinf())
    is_undefined = has_no_limit | ((a.isnan() | x.isnan()) & ~is_none & ~x.isinf())
    share = where(is_undefined, math.nan, share)
    return where(is_lower, share, 1 - share), where(is_lower, 1 - share, share)


approximates(aten.igamma.default)(lambda *operands: _incomplete_gamma(*operands)[0])
approximates(aten.igammac.default)(lambda *operands: _incomplete_gamma(*operands)[1])
