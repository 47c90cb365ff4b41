"""The builder's reductions, matrix products and layers."""

from collections.abc import Callable, Sequence
from typing import Any

from tenon.building.emitter import Emitter, Operand
from tenon.building.value import Value

#: One value for all spatial dimensions, or one for each.
Spatial = int | Sequence[int]
#: None stands for all.
Dims = int | Sequence[int] | None


def _each(count: int, **lists: Spatial) -> dict[str, list[int]]:
    return {
        name: [each] * count if isinstance(each, int) else list(each)
        for name, each in lists.items()
    }


def _reduction(name: str) -> Callable[..., Value]:
    def op(self: "Layers", x: Operand, dims: Dims = None, keepdim: bool = False) -> Value:
        return self._reduce(name, x, dims, keepdim)[0]

    return op


def _along(name: str) -> Callable[..., Value]:
    def op(self: Emitter, x: Operand, dim: int = -1) -> Value:
        return self._op(name, x, dim=self._dim(x, dim))

    return op


def _add_product(name: str) -> Callable[..., Value]:
    def op(
        self: Emitter,
        x: Operand,
        lhs: Operand,
        rhs: Operand,
        beta: Operand | None = None,
        alpha: Operand | None = None,
    ) -> Value:
        return self._op(name, *map(self._tensor, (x, lhs, rhs)), beta, alpha, segmented=True)

    return op


def _factorization(name: str) -> Callable[..., tuple[Value, ...]]:
    def op(self: Emitter, x: Operand) -> tuple[Value, ...]:
        return tuple(self._ops(name, self._tensor(x)))

    return op


class Layers(Emitter):
    sum, prod, mean, any, all = map(_reduction, ("sum", "prod", "mean", "any", "all"))
    amax, amin, argmax, argmin = map(_reduction, ("amax", "amin", "argmax", "argmin"))
    cumsum, cumprod, softmax, log_softmax = map(
        _along, ("cumsum", "cumprod", "softmax", "log_softmax")
    )
    cummax, cummin, logcumsumexp = map(_along, ("cummax", "cummin", "logcumsumexp"))
    addmm, baddbmm = map(_add_product, ("addmm", "baddbmm"))
    cholesky, lu, qr = map(_factorization, ("cholesky", "lu", "qr"))

    def _reduce(
        self, name: str, x: Operand, dims: Dims, keepdim: bool, **options: Any
    ) -> list[Value]:
        x = self._tensor(x)
        listed = range(x.ndim) if dims is None else [dims] if isinstance(dims, int) else dims
        return self._ops(
            name,
            x,
            dims=sorted(self._dim(x, dim) for dim in listed),
            keepdim=bool(keepdim),
            **options,
        )

    def var(
        self, x: Operand, dims: Dims = None, keepdim: bool = False, correction: float = 1
    ) -> Value:
        return self._reduce("var", x, dims, keepdim, correction=float(correction))[0]

    def moments(
        self, x: Operand, dims: Dims = None, keepdim: bool = False, correction: float = 1
    ) -> tuple[Value, ...]:
        """The mean, the variance and the standard deviation."""
        return tuple(self._reduce("moments", x, dims, keepdim, correction=float(correction)))

    def argsort(self, x: Operand, dim: int = -1, descending: bool = False) -> Value:
        return self._op("argsort", x, dim=self._dim(x, dim), descending=bool(descending))

    def triangular_solve(
        self, matrix: Operand, rhs: Operand, upper: bool = False, unit: bool = False
    ) -> Value:
        operands = map(self._tensor, (matrix, rhs))
        return self._op("triangular_solve", *operands, upper=bool(upper), unit=bool(unit))

    def swap_rows(self, x: Operand, pivots: Operand) -> Value:
        return self._op("swap_rows", self._tensor(x), self._tensor(pivots))

    def fft(self, x: Operand, dim: int = -1, inverse: bool = False, scale: float = 1) -> Value:
        return self._op("fft", x, dim=self._dim(x, dim), inverse=bool(inverse), scale=float(scale))

    def rfft(self, x: Operand, dim: int = -1, scale: float = 1) -> Value:
        return self._op("rfft", x, dim=self._dim(x, dim), scale=float(scale))

    def irfft(self, x: Operand, length: int, dim: int = -1, scale: float = 1) -> Value:
        return self._op("irfft", x, dim=self._dim(x, dim), length=int(length), scale=float(scale))

    def matmul(self, lhs: Operand, rhs: Operand, accumulator: bool = False) -> Value:
        return self._op(
            "matmul", self._tensor(lhs), self._tensor(rhs), accumulator=bool(accumulator)
        )

    def quantized_matmul(
        self,
        x: Operand,
        weight: Operand,
        scale: Operand,
        zero_point: Operand | None = None,
        input_zero_point: Operand | None = None,
        nibbles: bool = False,
    ) -> Value:
        operands = *map(self._tensor, (x, weight, scale)), zero_point, input_zero_point
        return self._op("quantized_matmul", *operands, segmented=True, nibbles=bool(nibbles))

    def convolution(
        self,
        x: Operand,
        weight: Operand,
        bias: Operand | None = None,
        stride: Spatial = 1,
        padding: Spatial = 0,
        dilation: Spatial = 1,
        groups: int = 1,
    ) -> Value:
        x = self._tensor(x)
        lists = _each(x.ndim - 2, stride=stride, padding=padding, dilation=dilation)
        return self._op("convolution", x, self._tensor(weight), bias, groups=int(groups), **lists)

    def max_pool(
        self,
        x: Operand,
        window: Sequence[int],
        stride: Spatial | None = None,
        padding: Spatial = 0,
        dilation: Spatial = 1,
        ceil_mode: bool = False,
    ) -> tuple[Value, Value]:
        """The maxima, and their positions."""
        steps = window if stride is None else stride
        lists = _each(len(window), window=window, stride=steps, padding=padding, dilation=dilation)
        result, indices = self._ops(
            "max_pool",
            self._tensor(x),
            type=None,
            segmented=False,
            ceil_mode=bool(ceil_mode),
            **lists,
        )
        return result, indices

    def avg_pool(
        self,
        x: Operand,
        window: Sequence[int],
        stride: Spatial | None = None,
        padding: Spatial = 0,
        ceil_mode: bool = False,
        exclude_padding: bool = False,
    ) -> Value:
        lists = _each(
            len(window), window=window, stride=window if stride is None else stride, padding=padding
        )
        flags = {"ceil_mode": bool(ceil_mode), "exclude_padding": bool(exclude_padding)}
        return self._op("avg_pool", self._tensor(x), **flags, **lists)

    def layer_norm(
        self,
        x: Operand,
        weight: Operand | None = None,
        bias: Operand | None = None,
        dim: int = -1,
        eps: float = 1e-5,
    ) -> Value:
        return self._op(
            "layer_norm", x, weight, bias, segmented=True, dim=self._dim(x, dim), eps=float(eps)
        )

    def attention_grad(
        self,
        grad: Operand,
        query: Operand,
        key: Operand,
        value: Operand,
        mask: Operand | None = None,
        causal: bool = False,
        scale: float | None = None,
    ) -> tuple[Value, ...]:
        """The gradients of the query, the key and the value."""
        tensors = map(self._tensor, (grad, query, key, value))
        factor = None if scale is None else float(scale)
        return tuple(
            self._ops(
                "attention_grad",
                *tensors,
                mask,
                type=None,
                segmented=False,
                causal=bool(causal),
                scale=factor,
            )
        )

    def attention(
        self,
        query: Operand,
        key: Operand,
        value: Operand,
        mask: Operand | None = None,
        causal: bool = False,
        scale: float | None = None,
    ) -> Value:
        factor = None if scale is None else float(scale)
        return self._op(
            "attention",
            *map(self._tensor, (query, key, value)),
            mask,
            causal=bool(causal),
            scale=factor,
        )
