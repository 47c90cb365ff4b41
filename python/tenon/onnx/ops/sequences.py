"""Sequences and optionals, which exist only while importing: as lists of tensors, and as None."""

from collections.abc import Callable
from typing import Any

from tenon.building.emitter import fail
from tenon.errors import UnsupportedError
from tenon.onnx import functions as f
from tenon.onnx.program import Program
from tenon.onnx.regions import Tensors
from tenon.onnx.sizes import Size, is_static
from tenon.onnx.table import imports
from tenon.onnx.tensor import Tensor, constant


def _get_static(size: Size) -> int:
    if not is_static(size):
        raise UnsupportedError("a sequence whose length, or a position in which, is dynamic")
    return int(size)


def _find(sequence: Tensors, position: Tensor, spare: int = 0) -> int:
    if not -len(sequence) <= (place := _get_static(position.to_size())) < len(sequence) + spare:
        fail(f"a sequence of {len(sequence)} has no position {place}")
    return place + len(sequence) * (place < 0)


@imports("SequenceConstruct", "SequenceEmpty")
def sequence_construct(p: Program, *tensors: Tensor, dtype: int = 0) -> Tensors:
    return list(tensors)


@imports("SequenceLength")
def sequence_length(p: Program, sequence: Tensors) -> Tensor:
    return constant(p, len(sequence))


@imports("SequenceAt")
def sequence_at(p: Program, sequence: Tensors, position: Tensor) -> Tensor:
    return sequence[_find(sequence, position)]


@imports("SequenceInsert")
def sequence_insert(
    p: Program, sequence: Tensors, x: Tensor, position: Tensor | None = None
) -> Tensors:
    place = _find(sequence, position, spare=1) if position else len(sequence)
    return [*sequence[:place], x, *sequence[place:]]


@imports("SequenceErase")
def sequence_erase(p: Program, sequence: Tensors, position: Tensor | None = None) -> Tensors:
    place = _find(sequence, position or constant(p, -1))
    return sequence[:place] + sequence[place + 1 :]


@imports("SequenceMap")
def sequence_map(p: Program, *inputs: Any, body: Callable[..., Tensors]) -> tuple[Tensors, ...]:
    columns = [x if isinstance(x, list) else [x] * len(inputs[0]) for x in inputs]
    outputs = range(len(p.wanted))
    results = [body(*row) for row in zip(*columns, strict=True)]
    return tuple([row[output] for row in results] for output in outputs)


@imports("SplitToSequence")
def split_to_sequence(
    p: Program, x: Tensor, split: Tensor | None = None, *, axis: int = 0, keepdims: int = 1
) -> Tensors:
    if split and split.ndim:
        return f.split(x, axis, split.to_sizes())
    size, each = _get_static(x.shape[axis]), _get_static(split.to_size()) if split else 1
    parts = f.split(x, axis, [min(each, size - start) for start in range(0, size, each)])
    return parts if split or keepdims else [part.at(axis, 0) for part in parts]


@imports("ConcatFromSequence")
def concat_from_sequence(p: Program, sequence: Tensors, *, axis: int, new_axis: int = 0) -> Tensor:
    return (f.stack if new_axis else f.concat)(sequence, axis)


@imports("Optional")
def optional(p: Program, content: Any = None, *, type: Any = None) -> Any:
    return content


@imports("OptionalHasElement")
def optional_has_element(p: Program, content: Any = None) -> Tensor:
    return constant(p, content is not None, "bool")


@imports("OptionalGetElement")
def optional_get_element(p: Program, content: Any = None) -> Any:
    return fail("the optional is empty") if content is None else content
