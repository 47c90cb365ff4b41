"""What ONNX's schemas say of a node: whether it is valid, and its function body."""

import functools
from collections.abc import Sequence
from typing import Any

import onnx

from tenon.building.emitter import fail
from tenon.onnx import dtypes
from tenon.onnx.sizes import is_static
from tenon.onnx.tensor import Tensor

#: An `onnx.defs.OpSchema`, whose annotations lack its function bodies.
Schema = Any


@functools.cache
def find_schema(domain: str, name: str, opset: int) -> Schema | None:
    is_known = onnx.defs.has(name, opset, domain)
    return onnx.defs.get_schema(name, opset, domain) if is_known else None


def has_body(schema: Schema | None) -> bool:
    return schema is not None and (schema.has_function or schema.has_context_dependent_function)


def get_defaults(schema: Schema) -> dict[str, onnx.AttributeProto]:
    given = {name: attribute.default_value for name, attribute in schema.attributes.items()}
    return {name: default for name, default in given.items() if default.type}


def verify(
    schema: Schema, inputs: Sequence[Any], attributes: dict[str, onnx.AttributeProto]
) -> None:
    """ONNX does not promote, so inputs with one type parameter must agree."""
    if not schema.min_input <= len(inputs) <= schema.max_input:
        fail(f"{schema.name} does not take {len(inputs)} inputs")
    for name, formal in schema.attributes.items():
        if name not in attributes and formal.required:
            fail(f"{schema.name} needs the attribute {name!r}")
        if name in attributes and attributes[name].type != formal.type.value:
            fail(f"the attribute {name!r} of {schema.name} is not of the type {formal.type.name}")
    bound: dict[str, str] = {}
    for position, x in enumerate(inputs):
        input = schema.inputs[min(position, len(schema.inputs) - 1)]
        if not isinstance(x, Tensor) or not input.is_homogeneous:
            continue
        spelled = onnx.TensorProto.DataType.Name(dtypes.to_onnx(x.dtype)).lower()
        if not {f"tensor({spelled})", f"optional(tensor({spelled}))"} & input.types:
            fail(f"the input {input.name} of {schema.name} cannot be {x.dtype}")
        if (other := bound.setdefault(input.type_str, x.dtype)) != x.dtype:
            fail(f"{schema.name} has inputs of {other} and {x.dtype}, and ONNX does not promote")


def _describe(x: Any) -> bytes:
    if not isinstance(x, Tensor):
        return b""
    shape = [size if is_static(size) else None for size in x.shape]
    return onnx.helper.make_tensor_type_proto(dtypes.to_onnx(x.dtype), shape).SerializeToString()


def make_body(
    schema: Schema, opset: int, node: onnx.NodeProto, inputs: Sequence[Any]
) -> onnx.FunctionProto:
    """A body names the opset that it is written in, which may be later than the model's."""
    fixed, varying = (
        schema.function_opset_versions,
        schema.context_dependent_function_opset_versions,
    )
    versions = varying or fixed
    version = max((each for each in versions if each <= opset), default=min(versions))
    if varying:
        types = list(map(_describe, inputs))
        body = schema.get_context_dependent_function_with_opset_version(
            version, node.SerializeToString(), types
        )
    else:
        body = schema.get_function_with_opset_version(version)
    if not body:
        fail(f"ONNX has no function body for {schema.name} with these inputs and attributes")
    return onnx.FunctionProto.FromString(body)
