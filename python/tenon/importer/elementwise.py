"""Elementwise ops and conversions."""

from typing import Any

import torch
from torch._inductor import inductor_prims

from tenon._native import CompileError
from tenon.errors import InvalidProgramError, UnsupportedError
from tenon.importer.builder import Builder, Number, Operand, Tensor
from tenon.importer.registry import Importer, aten, imports
from tenon.importer.types import traced_type
from tenon.random_bits import PHILOX

_SAME_NAME = """
    abs acos asin atan atan2 bitwise_and bitwise_not bitwise_or bitwise_xor ceil copysign cos cosh
    eq erf exp exp2 expm1 floor fmod ge gt isinf isnan le log log10 log1p log2 logical_and
    logical_not logical_or logical_xor lt maximum minimum ne neg pow reciprocal remainder rsqrt
    sigmoid sign sin sinh sqrt tan tanh trunc
"""
_RENAMED: dict[Any, str] = {
    aten.bitwise_left_shift: "shift_left",
    aten.bitwise_right_shift: "shift_right",
    aten.__lshift__: "shift_left",
    aten.__rshift__: "shift_right",
    aten.round.default: "round",
    aten.where.self: "where",
    PHILOX: "philox",
}
_DIVISIONS = {None: "div", "floor": "floor_div", "trunc": "trunc_div"}


def _direct(name: str) -> Importer:
    return lambda b, *operands: b.elementwise(name, *operands)


for _op, _name in ({getattr(aten, name): name for name in _SAME_NAME.split()} | _RENAMED).items():
    imports(_op)(_direct(_name))


def _unless_one(factor: Number) -> Number | None:
    return None if type(factor) is int and factor == 1 else factor


def _arithmetic(
    b: Builder, name: str, lhs: Operand, rhs: Operand, alpha: Number | None = None
) -> Tensor:
    """On a GPU, these ops read a number, or a 0-d tensor of the host's, in f32.

    On the CPU, which the dialect follows, most round it to the 16-bit float of the result first.
    """

    def is_on_gpu(x: Operand) -> bool:
        return isinstance(x, Tensor) and x.traced.is_cuda

    dtype = b.traced.dtype
    has_scalar = alpha is not None or not (is_on_gpu(lhs) and is_on_gpu(rhs))
    if not (b.traced.is_cuda and dtype in (torch.float16, torch.bfloat16) and has_scalar):
        return b.elementwise(name, lhs, rhs, alpha)
    wide = (
        b.cast(b.cast(x, dtype) if is_on_gpu(x) else x, torch.float32)
        if isinstance(x, Tensor)
        else x
        for x in (lhs, rhs)
    )
    return b.cast(b.op(name, *wide, alpha), dtype)


@imports(aten.mul)
def mul(b: Builder, lhs: Operand, rhs: Operand) -> Tensor:
    return _arithmetic(b, "mul", lhs, rhs)


@imports(aten.floor_divide)
def floor_divide(b: Builder, lhs: Operand, rhs: Operand) -> Tensor:
    return div(b, lhs, rhs, "floor")


@imports(aten.add)
def add(b: Builder, lhs: Operand, rhs: Operand, alpha: Number = 1) -> Tensor:
    return _arithmetic(b, "add", lhs, rhs, _unless_one(alpha))


@imports(aten.sub)
def sub(b: Builder, lhs: Operand, rhs: Operand, alpha: Number = 1) -> Tensor:
    return _arithmetic(b, "sub", lhs, rhs, _unless_one(alpha))


@imports(aten.rsub)
def rsub(b: Builder, lhs: Operand, rhs: Operand, alpha: Number = 1) -> Tensor:
    return sub(b, rhs, lhs, alpha)


@imports(aten.div, aten.true_divide)
def div(b: Builder, lhs: Operand, rhs: Operand, rounding_mode: str | None = None) -> Tensor:
    return _arithmetic(b, _DIVISIONS[rounding_mode], lhs, rhs)


@imports(aten.addcmul)
def addcmul(b: Builder, *tensors: Tensor, value: Number = 1) -> Tensor:
    return b.elementwise("addcmul", *tensors, _unless_one(value))


@imports(aten.addcdiv)
def addcdiv(b: Builder, *tensors: Tensor, value: Number = 1) -> Tensor:
    return b.elementwise("addcdiv", *tensors, _unless_one(value))


@imports(inductor_prims.fma)
def fma(b: Builder, lhs: Operand, rhs: Operand, addend: Operand) -> Tensor:
    """Dynamo writes an optimizer's `addcmul_` with this op."""
    fused = "#arith.fastmath<contract>"
    return b.op("add", b.op("mul", lhs, rhs, fastmath=fused), addend, fastmath=fused)


@imports(aten.clamp, aten.clamp_min)
def clamp(b: Builder, x: Tensor, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    return b.elementwise("clamp", x, min, max, segmented=True)


@imports(aten.clamp_max)
def clamp_max(b: Builder, x: Tensor, max: Operand) -> Tensor:
    return clamp(b, x, max=max)


@imports(aten.relu)
def relu(b: Builder, x: Tensor) -> Tensor:
    return clamp(b, x, min=0)


@imports(aten.hardtanh)
def hardtanh(b: Builder, x: Tensor, min_val: float = -1, max_val: float = 1) -> Tensor:
    kind = float if x.dtype.is_floating_point else int
    return clamp(b, x, kind(min_val), kind(max_val))


@imports(aten.leaky_relu)
def leaky_relu(b: Builder, x: Tensor, negative_slope: float = 0.01) -> Tensor:
    return b.op("where", b.op("gt", x, 0), x, b.op("mul", x, negative_slope))


@imports(aten.gelu)
def gelu(b: Builder, x: Tensor, approximate: str = "none") -> Tensor:
    return b.op("gelu", x, tanh=approximate == "tanh")


def _ends_in_place_op(cast: torch.fx.Node, value: torch.fx.Node | None) -> bool:
    """Tracing writes `x.mul_(y)` and `x *= y` as a `mul` and a cast, and may not check the cast."""
    sources = cast.meta.get("source_fn_stack")
    if not sources or value is None or value.meta.get("source_fn_stack") != sources:
        return False
    called = getattr(sources[-1][1], "__name__", sources[-1][1])
    name = getattr(value.target, "_opname", None)
    return called in (f"{name}_", f"i{name}")


@imports(aten._to_copy, torch.ops.prims.convert_element_type)
def convert(b: Builder, x: Operand, *_: Any, **__: Any) -> Tensor:
    if not isinstance(x, Tensor):
        # `vmap` converts numbers too.
        return b.op("cast", x, type=traced_type(b.traced))
    result = b.move(b.cast(x, b.traced.dtype), x)
    if not _ends_in_place_op(b.node, x.node):
        return result
    try:
        return b.op("inplace", result, x)
    except CompileError as error:
        raise InvalidProgramError(*error.args) from None


@imports(aten.copy.default, aten.copy_.default)
def copy(b: Builder, target: Tensor, source: Tensor, non_blocking: bool = False) -> Tensor:
    if source.rank > target.rank:
        raise UnsupportedError("a source of higher rank than its target")
    return b.expand(b.move(b.cast(source, target.dtype), source), target.shape)


@imports(aten._assert_tensor_metadata)
def assert_metadata(b: Builder, *_: Any, **__: Any) -> None:
    """Tracing has checked it, and guards keep it true."""


@imports(aten.complex.default)
def from_parts(b: Builder, real: Tensor, imag: Tensor) -> Tensor:
    return b.op("complex", real, imag)


@imports(aten._conj.default, aten._conj_physical.default, aten.conj_physical.default)
def conjugate(b: Builder, x: Tensor) -> Tensor:
    return from_parts(b, b.op("real", x), b.op("neg", b.op("imag", x))) if x.dtype.is_complex else x


imports(aten._neg_view.default)(_direct("neg"))
