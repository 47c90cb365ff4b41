"""A whole model as a module: its inputs, its outputs, and how Python calls it."""

import dataclasses
import secrets
from collections.abc import Container
from typing import Any

import numpy
import onnx

from tenon import _native
from tenon.building import Value
from tenon.building.emitter import fail
from tenon.errors import UnsupportedError
from tenon.module import Compiled, Module
from tenon.onnx import dtypes, ops
from tenon.onnx.files import ModelFile, Source, get_opsets
from tenon.onnx.graph import Scope
from tenon.onnx.program import Program
from tenon.onnx.sizes import Size
from tenon.onnx.survey import Survey
from tenon.onnx.tensor import Tensor

__all__ = ["ImportedModel", "load", "ops"]

#: Exporters write these for sizes that have no name.
_UNNAMED = ("", "?", "*", "None", "-1")


@dataclasses.dataclass
class Signature:
    #: The dtype of each, by name and in order.
    inputs: dict[str, str]
    outputs: dict[str, str]
    seed_name: str | None


class _CompiledModel(Compiled):
    """Takes and returns wide unsigned integers as such, and draws a seed unless it is given one."""

    def __init__(self, executable: _native.Executable, origin: Any, signature: Signature) -> None:
        super().__init__(executable, origin)
        self._signature = signature

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        inputs, outputs, seed_name = vars(self._signature).values()
        if seed_name and len(arguments) <= len(inputs):
            named.setdefault(seed_name, numpy.array(secrets.randbits(63)))
        given = dict(zip(inputs, arguments, strict=False)) | named
        for name, x in given.items():
            if inputs.get(name) in dtypes.WIDE_UNSIGNED and x.dtype == inputs[name]:
                given[name] = x.view(dtypes.get_holder(inputs[name]))
        positional = [*map(given.get, list(inputs)[: len(arguments)]), *arguments[len(inputs) :]]
        results = self._main(*positional, **{name: given[name] for name in named})
        listed = zip(results if len(outputs) > 1 else [results], outputs.values(), strict=True)
        viewed = [x.view(dtype) if dtype in dtypes.WIDE_UNSIGNED else x for x, dtype in listed]
        return tuple(viewed) if len(outputs) > 1 else viewed[0]


class ImportedModel(Module):
    def __init__(self, native: _native.Module, signature: Signature) -> None:
        super().__init__(native)
        self.signature = signature

    def compile(self, target: str = "cpu", **options: Any) -> Compiled:
        return _CompiledModel(*self._compile({"target": target, **options}), self.signature)


def _check_passable(name: str, dtype: str) -> str:
    if dtype in dtypes.NARROW:
        raise UnsupportedError(f"{name}: Tenon lacks {dtype} as an input or an output")
    return dtype


def _declare(p: Program, input: onnx.ValueInfoProto, named: dict[str, Size]) -> Tensor:
    """Sizes with one name must agree. An optional tensor must be given."""
    is_optional = input.type.HasField("optional_type")
    type = (input.type.optional_type.elem_type if is_optional else input.type).tensor_type
    if not type.HasField("shape"):
        raise UnsupportedError(f"{input.name}: Tenon lacks inputs other than tensors of known rank")
    try:
        dtype = dtypes.from_onnx(type.elem_type)
    except UnsupportedError as error:
        raise UnsupportedError(f"{input.name}: Tenon lacks {error}") from None
    except KeyError:
        fail(f"there is no element type {type.elem_type}")
    dims = type.shape.dim
    known = [x.dim_value if x.HasField("dim_value") and x.dim_value >= 0 else None for x in dims]
    value = p.tensor(known, dtypes.get_holder(_check_passable(input.name, dtype)), name=input.name)
    shape = [p.new_size(size) if isinstance(size, Value) else size for size in p.sizes(value)]
    for dim, name in enumerate(each.dim_param for each in dims):
        if name not in _UNNAMED:
            message = f"size {dim} does not agree with the other sizes named {name}"
            p.require_equal(named.setdefault(name, shape[dim]), shape[dim], message)
            shape[dim] = named[name]
    return Tensor(p, value, dtype, shape)


def _find_free_name(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "_"
    return name


def load(source: Source) -> ImportedModel:
    """From the path of a .onnx file, its bytes, or a `ModelProto`.

    `main` takes the graph's inputs, less those that have an initializer, and returns its outputs.
    If the model draws random numbers, `main` takes a last argument `seed`.
    """
    file = ModelFile(source)
    graph, draws = file.model.graph, Survey(file).draws
    weights = {each.name for each in graph.initializer}
    with Program.located(file.name):
        p, inputs, named = Program(), {}, dict[str, Size]()
        for input in graph.input:
            if input.name not in weights:
                with p.located(input.name):
                    inputs[input.name] = _declare(p, input, named)
        seed_name = _find_free_name("seed", inputs) if draws else None
        p.key = p.tensor([], "int64", name=seed_name) if seed_name else None

        results = Scope(p, file, get_opsets(file.model)).run_graph(graph, inputs)
        outputs: dict[str, str] = {}
        for output, x in zip(graph.output, results, strict=True):
            if not isinstance(x, Tensor):
                raise UnsupportedError(f"{output.name}: Tenon lacks outputs other than tensors")
            outputs[_find_free_name(output.name, outputs)] = _check_passable(output.name, x.dtype)
        native = p.finish(*(x.value for x in results), names=list(outputs))._native
    # A layer that was recognized leaves its spelled-out form behind, unused.
    native.run_passes("canonicalize,cse")
    taken = {name: x.dtype for name, x in inputs.items()}
    return ImportedModel(native, Signature(taken, outputs, seed_name))
