"""The fused step of Adam, and the ops of `GradScaler`, as functions of their lists."""

import functools
from collections.abc import Sequence
from typing import Any

from torch import Tensor, where

from tenon.decompositions.table import decomposes, widen
from tenon.importer.registry import aten


def _adam(
    is_decoupled: bool,
    *lists: Sequence[Tensor],
    lr: float | Tensor,
    beta1: float,
    beta2: float,
    weight_decay: float,
    eps: float,
    amsgrad: bool,
    maximize: bool,
    grad_scale: Tensor | None = None,
    found_inf: Tensor | None = None,
) -> tuple[list[Tensor], ...]:
    """The lists have parameters, gradients, two moments, the second's peaks if any, and steps."""
    rate: Any = lr.reshape(()) if isinstance(lr, Tensor) else lr

    def update(
        step: Tensor, parameter: Tensor, given: Tensor, mean: Tensor, square: Tensor, *peak: Tensor
    ) -> list[Tensor]:
        unscaled = given if grad_scale is None else given / grad_scale.reshape(())
        grad = -unscaled if maximize else unscaled
        if weight_decay and is_decoupled:
            parameter = parameter * (1 - rate * weight_decay)
        elif weight_decay:
            grad = grad + weight_decay * parameter
        mean = mean.lerp(grad, 1 - beta1)
        square = beta2 * square + (1 - beta2) * grad * grad
        peaks = [square.maximum(each) if amsgrad else each for each in peak]
        first, second = (
            (1 - beta ** step.reshape(()).double()).to(parameter.dtype) for beta in (beta1, beta2)
        )
        spread = (peaks[0] if amsgrad else square).sqrt() / second.sqrt() + eps
        return [parameter - rate / first * mean / spread, unscaled, mean, square, *peaks]

    results: tuple[list[Tensor], ...] = ([], [], [], [], [])
    for step, *old in zip(lists[5], *filter(None, lists[:5]), strict=True):
        for result, before, after in zip(
            results, old, update(step, *map(widen, old)), strict=False
        ):
            if found_inf is not None:
                after = where(found_inf.reshape(()) == 1, before, after)
            result.append(aten.copy.default(before, after))
    return results


decomposes(aten._fused_adam)(functools.partial(_adam, False))
decomposes(aten._fused_adamw)(functools.partial(_adam, True))


@decomposes(aten._amp_foreach_non_finite_check_and_unscale.default)
def unscale(grads: Sequence[Tensor], found_inf: Tensor, inverse: Tensor) -> tuple[Any, ...]:
    for grad in grads:
        found_inf = where(grad.isfinite().all(), found_inf, 1)
    return [aten.copy.default(x, widen(x) * inverse.reshape(())) for x in grads], found_inf


@decomposes(aten._amp_update_scale.default)
def update_scale(
    scale: Tensor, streak: Tensor, found_inf: Tensor, growth: float, backoff: float, interval: int
) -> tuple[Tensor, Tensor]:
    """It shrinks after an overflow, and grows after `interval` steps without one, if it can."""
    has_overflowed, is_due = found_inf.reshape(()) != 0, streak.reshape(()) + 1 == interval
    grown, shrunk = ((scale.double() * factor).to(scale.dtype) for factor in (growth, backoff))
    updated = where(has_overflowed, shrunk, where(is_due & grown.isfinite(), grown, scale))
    return updated, where(has_overflowed | is_due, 0, streak + 1)
