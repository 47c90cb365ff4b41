"""Matrix products, convolution, pooling and norms."""

from collections.abc import Sequence

import torch

from tenon.errors import UnsupportedError
from tenon.importer import types
from tenon.importer.builder import Builder, Number, Tensor
from tenon.importer.reductions import along, reduce
from tenon.importer.registry import Importer, aten, imports
from tenon.importer.types import Size


@imports(aten.mm.default, aten.bmm.default, aten.mv.default, aten.dot.default)
def matmul(b: Builder, lhs: Tensor, rhs: Tensor) -> Tensor:
    return b.op("matmul", lhs, rhs)


@imports(aten.mm.dtype, aten.bmm.dtype)
def matmul_to(b: Builder, lhs: Tensor, rhs: Tensor, out_dtype: torch.dtype) -> Tensor:
    """`out_dtype` is the operands', or f32 for 16-bit ones."""
    return b.op("matmul", lhs, rhs, accumulator=out_dtype != lhs.dtype)


@imports(aten._int_mm.default)
def integer_matmul(b: Builder, lhs: Tensor, rhs: Tensor) -> Tensor:
    return b.op("matmul", b.cast(lhs, torch.int32), b.cast(rhs, torch.int32))


def _add_product(name: str) -> Importer:
    def importer(
        b: Builder, *tensors: Tensor, beta: Number | None = None, alpha: Number | None = None
    ) -> Tensor:
        return b.op(name, *tensors, beta, alpha, segmented=True)

    return importer


imports(aten.addmm.default)(_add_product("addmm"))
imports(aten.baddbmm.default)(_add_product("baddbmm"))


def _each(values: Sequence[Size], count: int) -> list[int]:
    """A static value for each spatial dimension, where one may stand for all.

    `int` specializes the graph on a symbolic one.
    """
    return [int(value) for value in values] * (count // len(values))


@imports(aten.convolution.default)
def convolution(
    b: Builder,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sequence[Size],
    padding: Sequence[Size],
    dilation: Sequence[Size],
    transposed: bool,
    output_padding: Sequence[Size],
    groups: Size,
) -> Tensor:
    if x.dtype.is_complex:
        raise UnsupportedError("complex numbers")
    count = len(_each(weight.shape[2:], x.rank - 2))
    weight = b.op("cast", weight, type=types.traced_type(weight.traced))
    return b.op(
        "convolution",
        x,
        weight,
        bias,
        stride=_each(stride, count),
        padding=_each(padding, count),
        dilation=_each(dilation, count),
        groups=_each([groups], 1)[0],
    )


def _window(
    count: int, size: Sequence[Size], stride: Sequence[Size], padding: Sequence[Size]
) -> dict[str, list[int]]:
    lists = {"window": size, "stride": stride or size, "padding": padding}
    return {name: _each(values, count) for name, values in lists.items()}


def _max_pool(count: int) -> Importer:
    def importer(
        b: Builder,
        x: Tensor,
        kernel_size: Sequence[int],
        stride: Sequence[int] = (),
        padding: Sequence[int] = (0,),
        dilation: Sequence[int] = (1,),
        ceil_mode: bool = False,
    ) -> list[Tensor]:
        options = _window(count, kernel_size, stride, padding)
        options["dilation"] = _each(dilation, count)
        return b.ops("max_pool", x, type=None, segmented=False, ceil_mode=ceil_mode, **options)

    return importer


def _avg_pool(count: int) -> Importer:
    def importer(
        b: Builder,
        x: Tensor,
        kernel_size: Sequence[Size],
        stride: Sequence[Size] = (),
        padding: Sequence[Size] = (0,),
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> Tensor:
        window = _window(count, kernel_size, stride, padding)
        return b.op(
            "avg_pool", x, ceil_mode=ceil_mode, exclude_padding=not count_include_pad, **window
        )

    return importer


for _count in (2, 3):
    imports(getattr(aten, f"max_pool{_count}d_with_indices").default)(_max_pool(_count))
    imports(getattr(aten, f"avg_pool{_count}d").default)(_avg_pool(_count))


@imports(aten._adaptive_avg_pool2d.default, aten._adaptive_avg_pool3d.default)
def adaptive_avg_pool(b: Builder, x: Tensor, output_size: Sequence[Size]) -> Tensor:
    count = len(output_size)
    pairs = list(zip(_each(x.shape[-count:], count), _each(output_size, count), strict=True))
    pooled: Tensor = _avg_pool(count)(b, x, [size // output for size, output in pairs])
    return pooled


@imports(aten._softmax.default)
def softmax(b: Builder, x: Tensor, dim: int, half_to_float: bool) -> Tensor:
    return along(b, "softmax", b.widen(x) if half_to_float else x, dim)


@imports(aten._log_softmax.default)
def log_softmax(b: Builder, x: Tensor, dim: int, half_to_float: bool) -> Tensor:
    return along(b, "log_softmax", b.widen(x) if half_to_float else x, dim)


@imports(aten.native_layer_norm.default)
def layer_norm(
    b: Builder,
    x: Tensor,
    normalized_shape: Sequence[Size],
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
) -> list[Tensor]:
    first = x.rank - len(normalized_shape)
    result = b.op("layer_norm", x, weight, bias, segmented=True, dim=first, eps=float(eps))
    # The statistics are for a backward pass, and are dropped if there is none.
    wide, dims = b.widen(x), range(first, x.rank)
    mean = reduce(b, "mean", wide, dims, keepdim=True)
    deviation = b.op("sub", wide, mean)
    variance = reduce(b, "mean", b.op("mul", deviation, deviation), dims, keepdim=True)
    rstd = b.op("rsqrt", b.op("add", variance, eps))
    return [result, b.cast(mean, b.traced[1].dtype), b.cast(rstd, b.traced[2].dtype)]


@imports(aten._native_batch_norm_legit_no_training.default)
def batch_norm(
    b: Builder,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor,
    running_var: Tensor,
    momentum: float,
    eps: float,
) -> list[Tensor]:
    """As in eager, a scale and a shift for each channel."""

    def channels(values: Tensor) -> Tensor:
        """Eager reads each of these as a flat list, whatever its shape."""
        return b.widen(values if values.rank == 1 else b.reshape(values, [x.shape[1]]))

    scale = b.op("rsqrt", b.op("add", channels(running_var), eps))
    if weight:
        scale = b.op("mul", scale, channels(weight))
    shift = b.op("sub", channels(bias) if bias else 0, b.op("mul", channels(running_mean), scale))
    shape = [x.shape[1], *[1] * (x.rank - 2)]
    result = b.op("add", b.op("mul", b.widen(x), b.reshape(scale, shape)), b.reshape(shift, shape))
    unused = [b.full(saved.shape, 0, saved.dtype) for saved in b.traced[1:]]
    return [b.cast(result, x.dtype), *unused]
