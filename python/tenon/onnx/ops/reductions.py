"""Reductions and scans."""

import functools
import math
from collections.abc import Callable, Sequence

from tenon.onnx import dtypes
from tenon.onnx import functions as f
from tenon.onnx.functions import Integers, reduce, where
from tenon.onnx.program import Program
from tenon.onnx.regions import apply_if, switch
from tenon.onnx.sizes import is_static
from tenon.onnx.table import imports
from tenon.onnx.tensor import Tensor, apply, constant

#: Reduces a tensor along static axes, which it keeps.
Reducer = Callable[[Tensor, Sequence[int]], Tensor]


def _sum(x: Tensor, dims: Sequence[int]) -> Tensor:
    return reduce("sum", x, dims, keep=True)


def _mean(x: Tensor, dims: Sequence[int]) -> Tensor:
    return reduce("mean", x, dims, keep=True)


def _extreme(name: str, x: Tensor, dims: Sequence[int]) -> Tensor:
    """That of no elements is the dtype's other extreme, where the dialect's op would raise."""
    p, identity = x.program, dtypes.get_range(x.dtype)[name == "amin"]
    after = [p.if_equal(n, 0, 1, 0) if dim in dims else 0 for dim, n in enumerate(x.shape)]
    return reduce(name, f.pad(x, [0] * x.ndim, after, identity), dims, keep=True)


def _log_sum_exp(x: Tensor, dims: Sequence[int]) -> Tensor:
    peak = _extreme("amax", x, dims)
    shift = where(apply("isinf", peak), 0, peak)
    return apply("log", _sum(apply("exp", x - shift), dims)) + shift


def _unchanged(x: Tensor) -> Tensor:
    return x


def _add(
    name: str,
    reducer: Reducer,
    before: Callable[[Tensor], Tensor] = _unchanged,
    after: Callable[[Tensor], Tensor] = _unchanged,
    needs_floats: bool = False,
) -> None:
    @imports(name)
    def row(
        p: Program,
        x: Tensor,
        axes: Integers | None = None,
        *,
        keepdims: int = 1,
        noop_with_empty_axes: int = 0,
    ) -> Tensor:
        listed = [] if axes is None else f.to_sizes(axes)
        listed = listed or list(range(0 if noop_with_empty_axes else x.ndim))
        flags, dtype = f.flag_axes(p, x.ndim, listed), x.dtype
        if needs_floats:
            x = x.cast(dtypes.widen(dtype) if dtypes.is_float(dtype) else "float64")
        is_whole = reducer is _mean and not dtypes.is_float(dtype)
        result, own = before(x), _sum if is_whole else reducer
        if is_static(*flags):
            listed = [dim for dim, flag in enumerate(flags) if flag]
            result = own(result, listed)
        else:
            for dim, flag in enumerate(flags):
                along = functools.partial(lambda dim, y: own(y, [dim]), dim)
                result = apply_if(f.equal(constant(p, flag), 1), along, result)
        if is_whole:
            pairs = zip(flags, x.shape, strict=True)
            result /= math.prod(p.if_equal(flag, 1, size, 1) for flag, size in pairs)
        result = after(result).cast(dtype)
        return result if keepdims else f.drop_axes(result, listed)


_add("ReduceSum", _sum)
_add("ReduceMean", _mean)
_add("ReduceProd", lambda x, dims: reduce("prod", x, dims, keep=True))
_add("ReduceMax", functools.partial(_extreme, "amax"))
_add("ReduceMin", functools.partial(_extreme, "amin"))
_add("ReduceL1", _sum, f.absolute)
_add("ReduceSumSquare", _sum, lambda x: x * x)
_add("ReduceL2", _sum, lambda x: x * x, f.sqrt, needs_floats=True)
_add("ReduceLogSum", _sum, after=functools.partial(apply, "log"), needs_floats=True)
_add("ReduceLogSumExp", _log_sum_exp, needs_floats=True)


def _find_extreme(
    name: str,
    p: Program,
    x: Tensor,
    *,
    axis: int = 0,
    keepdims: int = 1,
    select_last_index: int = 0,
) -> Tensor:
    if not select_last_index:
        return reduce(name, x, [axis], bool(keepdims))
    return (x.shape[axis] - 1) - reduce(name, x.flip(axis), [axis], bool(keepdims))


def _softmax(x: Tensor, dim: int) -> Tensor:
    """In f16, ONNX's body rounds after each step, where the dialect's op rounds once."""
    if x.dtype != "float16" or x.count == 0:
        return x.op("softmax", dim=dim)
    terms = apply("exp", x - reduce("amax", x, [dim], keep=True)).cast("float32")
    total = _sum(terms, [dim])
    rounded = total.cast(x.dtype).cast(total.dtype)
    result = (terms / where(apply("isinf", rounded), total, rounded)).cast(x.dtype)
    result.origin = "softmax", x, dim
    return result


def _log_softmax(x: Tensor, dim: int) -> Tensor:
    """ONNX keeps the digits of a result near 0, which PyTorch's log(1 + rest) rounds away."""
    if x.count == 0:
        return x
    shifted = x - reduce("amax", x, [dim], keep=True)
    is_peak = f.equal(shifted, 0)
    rest = _sum(where(is_peak, 0, apply("exp", shifted)), [dim])
    return shifted - apply("log1p", rest + (_sum(is_peak.cast(x.dtype), [dim]) - 1))


def _normalize(name: str, p: Program, x: Tensor, *, axis: int | None = None) -> Tensor:
    """Before opset 13, all the dimensions from `axis` on count as one."""
    dim = x.dim((-1 if p.opset >= 13 else 1) if axis is None else axis)
    rows = x if p.opset >= 13 else x.reshape([*x.shape[:dim], math.prod(x.shape[dim:])])
    if name == "softmax":
        return _softmax(rows, dim).reshape(x.shape)
    if name == "log_softmax":
        return _log_softmax(rows.cast(dtypes.widen(x.dtype)), dim).cast(x.dtype).reshape(x.shape)
    is_first = f.equal(f.positions(rows, dim), reduce("argmax", rows, [dim], keep=True))
    return is_first.cast(x.dtype).reshape(x.shape)


def _scan(
    name: str, p: Program, x: Tensor, axis: Tensor, *, exclusive: int = 0, reverse: int = 0
) -> Tensor:
    def along(dim: int) -> Tensor:
        terms = x.flip(dim) if reverse else x
        if exclusive:
            terms = f.pad_along(terms, dim, 1, 0, name == "cumprod").narrow(dim, 0, x.shape[dim])
        result = terms.op(name, dim=dim)
        return result.flip(dim) if reverse else result

    return switch(p, f.find_axis(p, axis.to_size(), x.ndim), x.ndim, along)


for _op, _row, _name in (
    ("ArgMax", _find_extreme, "argmax"),
    ("ArgMin", _find_extreme, "argmin"),
    ("Softmax", _normalize, "softmax"),
    ("LogSoftmax", _normalize, "log_softmax"),
    ("Hardmax", _normalize, "hardmax"),
    ("CumSum", _scan, "cumsum"),
    ("CumProd", _scan, "cumprod"),
):
    imports(_op)(functools.partial(_row, _name))


@imports("LogCumSumExp")
def log_cum_sum_exp(p: Program, x: Tensor, *, axis: int = 0) -> Tensor:
    return x.op("logcumsumexp", dim=axis)
