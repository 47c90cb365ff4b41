"""Ops on the 8-bit floats and the wide unsigned integers, as ops on their bits or their values."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, where
from torch._ops import OpOverload
from torch.fx.experimental.proxy_tensor import disable_proxy_modes_tracing
from torch.utils._pytree import tree_leaves, tree_map

from tenon.importer.registry import aten, pure_overloads
from tenon.stored_dtypes import HOLDERS, UNSIGNED, is_stored, to_bits

#: With one dtype for all their data, these only move elements.
_MOVING = """
    cat embedding empty empty_like empty_permuted empty_strided flip gather index index_select
    new_empty new_empty_strided repeat roll select_scatter slice_scatter stack where
"""
#: These give the same bits for signed and unsigned integers of one width.
_MODULAR = "bitwise_and bitwise_or bitwise_xor eq mul ne"
#: These compute in a dtype that holds every value, and round once. PyTorch's formula for `eye`
#: counts in uint16.
_COMPUTING = """
    abs any arange bitwise_and bitwise_or bitwise_xor constant_pad_nd eq fill full full_like
    index_put isnan masked_fill mm mul ne new_full new_ones new_zeros ones ones_like scalar_tensor
    sum zeros zeros_like
"""


class Format(NamedTuple):
    fraction_bits: int
    bias: int
    #: The bits of the largest finite number, and of what a larger one becomes.
    largest: int
    overflow: int
    nan: int


_SIGN = 0x80
_FORMATS = {
    torch.float8_e4m3fn: Format(3, 7, 0x7E, 0x7E, 0x7F),
    torch.float8_e5m2: Format(2, 15, 0x7B, 0x7C, 0x7F),
    # These two have their one NaN in the place of -0.
    torch.float8_e4m3fnuz: Format(3, 8, 0x7F, _SIGN, _SIGN),
    torch.float8_e5m2fnuz: Format(2, 16, 0x7F, _SIGN, _SIGN),
}


def _decode_float(bits: Tensor, dtype: torch.dtype) -> Tensor:
    if dtype == torch.float8_e8m0fnu:
        return where(bits == 0xFF, math.nan, (bits << 23).clamp(min=1 << 22).view(torch.float32))
    (digits, bias, largest, overflow, nan), code = _FORMATS[dtype], bits & 0x7F
    normal = ((code << 23 - digits) + (127 - bias << 23)).view(torch.float32)
    size = where(code < 1 << digits, code.float() * 2.0 ** (1 - bias - digits), normal)
    if nan == _SIGN:
        size = where(bits == nan, math.nan, size)
    else:
        size = where(code > overflow, math.nan, where(code > largest, math.inf, size))
    return where(bits >= _SIGN, -size, size)


def _encode_float(x: Tensor, dtype: torch.dtype) -> Tensor:
    bits = x.abs().view(torch.int32)
    if dtype == torch.float8_e8m0fnu:
        # A tie rounds up, except that between the two least powers.
        return where(bits == 1 << 22, 0, (bits.clamp(max=0xFF << 23) + (1 << 22)) >> 23)
    digits, bias, largest, overflow, nan = _FORMATS[dtype]
    dropped = 23 - digits
    rounded = (
        bits - (127 - bias << 23) + (bits >> dropped & 1) + (1 << dropped - 1) - 1
    ) >> dropped
    small = (x.abs().clamp(max=1) * 2.0 ** (bias + digits - 1)).round().int()
    code = where(x.abs() < 2.0 ** (1 - bias), small, rounded)
    code = where(x.isnan(), nan, where(code > largest, overflow, code))
    return where(x.signbit() & ((code != 0) | (nan != _SIGN)), code | _SIGN, code)


def _get_wide(dtype: torch.dtype) -> torch.dtype:
    return torch.int64 if dtype in UNSIGNED else torch.float32


def _decode(x: Any) -> Any:
    """For a tensor or a dtype. A uint64 wraps around."""
    if not is_stored(x):
        return x
    if isinstance(x, torch.dtype):
        return _get_wide(x)
    if x.dtype not in UNSIGNED:
        return _decode_float(to_bits(x).int(), x.dtype)
    return to_bits(x) if x.dtype == torch.uint64 else to_bits(x).long() & 256**x.itemsize - 1


def convert(x: Tensor, dtype: torch.dtype) -> Tensor:
    if x.dtype == dtype:
        return x
    wide: Tensor = _decode(x)
    if x.dtype == torch.uint64 and (dtype.is_floating_point or dtype.is_complex):
        # Half of it fits, and the bit that this drops still decides the rounding.
        real = torch.promote_types(dtype.to_real() if dtype.is_complex else dtype, torch.float32)
        half = (wide >> 1 & 2**63 - 1) | (wide & 1)
        wide = where(wide < 0, half.to(real) * 2, wide.to(real))
    if not is_stored(dtype):
        return wide.to(dtype)
    if dtype not in UNSIGNED:
        return _encode_float(wide.float(), dtype).to(torch.uint8).view(dtype)
    if dtype == torch.uint64 and wide.is_floating_point():
        wide = where(wide >= 2.0**63, wide.double() - 2.0**64, wide.double())
    return wide.long().to(HOLDERS[dtype]).view(dtype)


def _find_dtypes(op: OpOverload, args: Any, kwargs: Any) -> Any:
    with disable_proxy_modes_tracing():
        return tree_map(lambda result: result.dtype, op(*args, **kwargs))


def _decompose(op: OpOverload, args: Any, kwargs: Any) -> Any:
    name, leaves = op._opname, tree_leaves((args, kwargs))
    dtype = _find_dtypes(op, args, kwargs)
    if name == "_to_copy":
        return op(to_bits(convert(args[0], dtype)), **{**kwargs, "dtype": None}).view(dtype)
    if name == "copy":
        return op(to_bits(args[0]), to_bits(convert(args[1], dtype))).view(dtype)
    own = {getattr(each, "dtype", each) for each in leaves if is_stored(each)}
    tensors = [each for each in leaves if isinstance(each, Tensor)]
    is_modular = name in _MODULAR.split() and len(tensors) == 2 and all(map(is_stored, tensors))
    if name in _MOVING.split() or (is_modular and own.issubset(UNSIGNED)):
        if len(own) > 1 or (name in ("cat", "stack") and not all(map(is_stored, tensors))):
            return NotImplemented
        if name == "where" and not (len(tensors) == 3 and all(map(is_stored, tensors[1:]))):
            return NotImplemented
        return op(*tree_map(to_bits, args), **tree_map(to_bits, kwargs)).view(dtype)
    is_exact = all(not isinstance(x, int) or -(2**63) <= x < 2**63 for x in leaves)
    if torch.uint64 in own and not (is_exact and all(map(is_stored, tensors))):
        return NotImplemented
    if torch.uint64 in own and any(isinstance(x, float | complex) for x in leaves):
        return NotImplemented
    # A number is cast to the tensor's dtype before a comparison.
    if name in ("eq", "ne") and is_stored(common := torch.result_type(*args)):
        args = [
            convert(
                x if isinstance(x, Tensor) else torch.full((), x, device=tensors[0].device), common
            )
            for x in args
        ]
        op = getattr(aten, name).Tensor
    return convert(op(*tree_map(_decode, args), **tree_map(_decode, kwargs)), dtype)


def multiply_scaled(
    lhs: Tensor,
    rhs: Tensor,
    lhs_scale: Tensor,
    rhs_scale: Tensor,
    bias: Tensor | None = None,
    result_scale: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    use_fast_accum: bool = False,
) -> Any:
    """With a scale for each tensor, or for each row and column of the result."""
    is_plain = all(
        scale.dtype == torch.float32 and (scale.numel() == 1 or scale.size(dim) == 1)
        for scale, dim in ((lhs_scale, -1), (rhs_scale, 0))
    )
    if not is_plain or result_scale is not None:
        return NotImplemented
    product = (_decode(lhs) * lhs_scale) @ (_decode(rhs) * rhs_scale)
    return convert(product if bias is None else product + bias, out_dtype or lhs.dtype)


def extend(table: dict[Any, Callable[..., Any]]) -> dict[Any, Callable[..., Any]]:
    """`table`, whose decompositions are then left with the other dtypes."""

    def guard(op: OpOverload) -> Callable[..., Any]:
        def decompose(*args: Any, **kwargs: Any) -> Any:
            if any(map(is_stored, tree_leaves((args, kwargs)))):
                return _decompose(op, args, kwargs)
            return table[op](*args, **kwargs) if op in table else NotImplemented

        return decompose

    names = f"_to_copy copy {_MOVING} {_COMPUTING}".split()
    ops = pure_overloads([getattr(aten, name) for name in names])
    # PyTorch expands a composite op only if the table lacks it.
    own = {
        op: guard(op)
        for op in ops
        if op in table or (torch._C._dispatch_has_kernel(op.name()) and not op._can_decompose())
    }
    return table | own | {aten._scaled_mm.default: multiply_scaled}
