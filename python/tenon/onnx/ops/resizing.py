"""`Resize`, one axis at a time. Coordinates are computed in f64."""

import dataclasses
import functools
import operator
from collections.abc import Sequence

from tenon.building.emitter import fail
from tenon.onnx import dtypes
from tenon.onnx import functions as f
from tenon.onnx.functions import where
from tenon.onnx.program import Program
from tenon.onnx.regions import apply_if
from tenon.onnx.sizes import Size, is_static
from tenon.onnx.table import imports
from tenon.onnx.tensor import Tensor, apply, constant

#: Up to so many taps are added one by one, which fuses into one stage.
_UNROLLED_TAPS = 4


def weigh_cubic(distance: Tensor, a: float) -> Tensor:
    """Keys' kernel, for a distance that is not negative."""
    near = ((a + 2) * distance - (a + 3)) * distance * distance + 1
    far = ((distance - 5) * distance + 8) * distance * a - 4 * a
    return where(distance <= 1, near, where(distance < 2, far, 0))


@dataclasses.dataclass
class _Axis:
    dim: int
    size: Size
    #: The scale is `grown / shrunk`. A ratio of sizes stays exact that way.
    grown: Tensor
    shrunk: Tensor
    crop: Sequence[Tensor]


@dataclasses.dataclass
class _Method:
    antialias: int = 0
    coordinate_transformation_mode: str = "half_pixel"
    cubic_coeff_a: float = -0.75
    exclude_outside: int = 0
    extrapolation_value: float = 0
    mode: str = "nearest"
    nearest_mode: str = "round_prefer_floor"

    def _locate(self, x: Tensor, axis: _Axis) -> Tensor:
        """Where each element of the result is in the input."""
        p, how = x.program, self.coordinate_transformation_mode
        steps = f.iota(p, axis.size).cast("float64")
        old, new = (constant(p, size, "float64") for size in (x.shape[axis.dim], axis.size))
        centered = (steps + 0.5) * axis.shrunk / axis.grown - 0.5
        aligned = steps * (old - 1) / f.maximum(new - 1, 1)
        if how == "tf_crop_and_resize":
            start, end = axis.crop
            return where(new > 1, aligned, (old - 1) / 2) * (end - start) + start * (old - 1)
        places = {
            "align_corners": lambda: aligned,
            "asymmetric": lambda: steps * axis.shrunk / axis.grown,
            "half_pixel": lambda: centered,
            "half_pixel_symmetric": lambda: centered + (old - new * axis.shrunk / axis.grown) / 2,
            "pytorch_half_pixel": lambda: where(new > 1, centered, 0),
            "tf_half_pixel_for_nn": lambda: centered + 0.5,
        }
        if how not in places:
            fail(f"there is no coordinate_transformation_mode {how!r}")
        return places[how]()

    def _round(self, places: Tensor) -> Tensor:
        if self.nearest_mode in ("floor", "ceil"):
            return apply(self.nearest_mode, places)
        is_up = {"round_prefer_ceil": True, "round_prefer_floor": False}[self.nearest_mode]
        return f.floor(places + 0.5) if is_up else f.ceil(places - 0.5)

    def _interpolate(self, x: Tensor, axis: _Axis, places: Tensor) -> Tensor:
        p, dim, last = x.program, axis.dim, x.shape[axis.dim] - 1
        radius = {"linear": 1, "cubic": 2}[self.mode]
        squeeze = f.minimum(axis.grown / axis.shrunk, 1) if self.antialias else None
        reach = f.ceil(radius / squeeze).to_size() if squeeze else radius
        taps = f.floor(places).unsqueeze(1) + (f.iota(p, 2 * reach) + (1 - reach)).cast("float64")
        distance = f.absolute(taps - places.unsqueeze(1)) * (squeeze or 1)
        is_linear = self.mode == "linear"
        weights = (
            f.maximum(1 - distance, 0) if is_linear else weigh_cubic(distance, self.cubic_coeff_a)
        )
        if self.exclude_outside:
            weights = where((taps >= 0) & (taps <= last), weights, 0)
        if self.exclude_outside or self.antialias:
            weights /= f.reduce("sum", weights, [1], keep=True)
        sources, weights = f.clamp(taps.cast("int64"), 0, last), weights.cast(x.dtype)
        if not is_static(reach) or 2 * reach > _UNROLLED_TAPS:
            weights = weights.reshape([*weights.shape, *[1] * (x.ndim - 1 - dim)])
            return f.reduce("sum", x.take(dim, sources) * weights, [dim + 1])
        terms = (
            x.take(dim, sources.at(1, tap)) * weights.at(1, tap).along(dim, x.ndim)
            for tap in range(2 * reach)
        )
        total: Tensor = functools.reduce(operator.add, terms)
        return total

    def resize(self, axis: _Axis, x: Tensor) -> Tensor:
        places, last = self._locate(x, axis), x.shape[axis.dim] - 1
        if self.mode == "nearest":
            result = x.take(axis.dim, f.clamp(self._round(places).cast("int64"), 0, last))
        else:
            result = self._interpolate(x, axis, places)
        if not axis.crop:
            return result
        is_inside = ((places >= 0) & (places <= last)).along(axis.dim, x.ndim)
        return where(is_inside, result, self.extrapolation_value)


def _find_scales(
    x: Tensor, dims: Sequence[int], scales: Tensor | None, sizes: Tensor | None, policy: str
) -> list[tuple[Size, Tensor, Tensor]]:
    """The new size along each of `dims`, and the two terms of its scale."""
    p, olds = x.program, [x.shape[dim] for dim in dims]
    one = constant(p, 1, "float64")
    if sizes is None or sizes.count == 0:
        if scales is None or scales.count != len(dims):
            fail("Resize needs a scale or a size for each axis")
        factors = [scales.at(0, number) for number in range(len(dims))]
        news = [
            old * int(factor.number)
            if factor.number is not None and factor.number.is_integer()
            else f.floor(factor * old).to_size()
            for old, factor in zip(olds, factors, strict=True)
        ]
        return [(new, each.cast("float64"), one) for new, each in zip(news, factors, strict=True)]
    pairs = list(zip(sizes.to_sizes(), olds, strict=True))
    terms = [(one, one) if new == old else (one * new, one * old) for new, old in pairs]
    if policy == "stretch":
        return [(new, *own) for (new, _), own in zip(pairs, terms, strict=True)]
    choose = {"not_larger": f.minimum, "not_smaller": f.maximum}[policy]
    scale = functools.reduce(choose, (new / old for new, old in terms))
    return [(f.floor(scale * old + 0.5).to_size(), scale, one) for old in olds]


@imports("Resize")
def resize(
    p: Program,
    x: Tensor,
    roi: Tensor | None = None,
    scales: Tensor | None = None,
    sizes: Tensor | None = None,
    *,
    axes: Sequence[int] = (),
    keep_aspect_ratio_policy: str = "stretch",
    **_: object,
) -> Tensor:
    method, dims = _Method(**_), list(map(x.dim, axes or range(x.ndim)))  # type: ignore[arg-type]
    is_rounded = method.mode != "nearest" and not dtypes.is_float(x.dtype)
    result = x.cast("float64" if is_rounded else dtypes.widen(x.dtype))
    for number, scale in enumerate(_find_scales(x, dims, scales, sizes, keep_aspect_ratio_policy)):
        axis = _Axis(dims[number], *scale, crop=())
        changes = ~f.equal(axis.grown, axis.shrunk)
        if roi and method.coordinate_transformation_mode == "tf_crop_and_resize":
            axis.crop = [roi.at(0, number + side).cast("float64") for side in (0, len(dims))]
            changes = changes | ~f.equal(axis.crop[0], 0) | ~f.equal(axis.crop[1], 1)
        shape = result.resized(axis.dim, axis.size)
        result = apply_if(changes, functools.partial(method.resize, axis), result).reshape(shape)
    if is_rounded:
        result = f.clamp(apply("round", result), *dtypes.get_range(x.dtype))
    return result.cast(x.dtype)
