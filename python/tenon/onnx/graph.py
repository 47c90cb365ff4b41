"""Walks the nodes of a graph or a function, and imports each by its row or its body."""

import dataclasses
import functools
import inspect
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import onnx

from tenon.building.emitter import fail
from tenon.errors import UnsupportedError
from tenon.onnx import schemas
from tenon.onnx.files import ModelFile, get_domain, get_opsets
from tenon.onnx.program import Program
from tenon.onnx.survey import get_functions, get_key, get_name, get_subgraphs
from tenon.onnx.table import ROWS, Row
from tenon.onnx.tensor import Tensor, constant

Attributes = dict[str, onnx.AttributeProto]


class _LocatedRefusal(UnsupportedError):
    """It names its node already."""


@functools.cache
def _get_parameters(row: Row) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(row).parameters


def _find_inputs(graph: onnx.GraphProto) -> Iterator[str]:
    yield from (each.name for each in graph.output)
    for node in graph.node:
        yield from node.input
        for subgraph in get_subgraphs(node):
            yield from _find_inputs(subgraph)


@dataclasses.dataclass
class Scope:
    program: Program
    file: ModelFile
    opsets: dict[str, int]
    #: Each is a tensor, a list of them for a sequence, or None for an empty optional.
    values: ChainMap[str, Any] = dataclasses.field(default_factory=ChainMap)
    #: In a function: the call's attributes, and its name.
    attributes: Attributes = dataclasses.field(default_factory=dict)
    caller: str = ""

    @functools.cached_property
    def _functions(self) -> dict[Any, onnx.FunctionProto]:
        return get_functions(self.file.model)

    def _read(self, tensor: onnx.TensorProto | onnx.SparseTensorProto, name: str = "") -> Tensor:
        data = self.file.read(tensor)
        return constant(self.program, data, data.dtype.name, name)

    def _get(self, name: str) -> Any:
        if name not in self.values:
            fail(f"nothing before this point defines {name!r}")
        return self.values[name]

    def run_graph(self, graph: onnx.GraphProto, inputs: Mapping[str, Any]) -> list[Any]:
        inner = dataclasses.replace(self, values=self.values.new_child())
        weights = [(each, each.name) for each in graph.initializer]
        for weight, name in (*weights, *((x, x.values.name) for x in graph.sparse_initializer)):
            try:
                inner.values[name] = self._read(weight, name)
            except UnsupportedError as error:
                raise _LocatedRefusal(f"{name}: Tenon lacks {error}") from None
        inner.values.update(inputs)
        inner._run_nodes(graph.node)
        return [inner._get(each.name) for each in graph.output]

    def _run_nodes(self, nodes: Sequence[onnx.NodeProto]) -> None:
        # Exporters repeat nodes, and two copies of a NonZero would have unrelated sizes.
        earlier: dict[Any, list[Any]] = {}
        for node in nodes:
            name, draws = self.caller or get_name(node), self.program.draws
            with self.program.located(name):
                inputs = [self._get(each) if each else None for each in node.input]
                key = inputs and (
                    get_key(node),
                    *map(id, inputs),
                    tuple(map(bool, node.output)),
                    *(each.SerializeToString() for each in node.attribute),
                )
                outputs = (key and earlier.get(key)) or self._run_located(node, name, inputs)
                if any(node.output[len(outputs) :]):
                    raise _LocatedRefusal(f"{name}: Tenon lacks an output of {node.op_type}")
            if key and draws == self.program.draws:
                earlier[key] = outputs
            self.values.update(zip(node.output, outputs, strict=False))

    def _run_located(self, node: onnx.NodeProto, name: str, inputs: list[Any]) -> list[Any]:
        try:
            return self._run_node(node, name, inputs)
        except _LocatedRefusal:
            raise
        except UnsupportedError as error:
            where = f"{node.op_type} of opset {self.opsets.get(get_domain(node))}"
            raise _LocatedRefusal(f"{name}: Tenon lacks {error}, in {where}") from None
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            shapes = ", ".join(str(list(x.shape)) for x in inputs if isinstance(x, Tensor))
            fail(f"{node.op_type} cannot take its attributes with inputs of {shapes} ({error!r})")

    def _run_node(self, node: onnx.NodeProto, name: str, inputs: list[Any]) -> list[Any]:
        attributes = {
            each.name: self.attributes[each.ref_attr_name] if each.ref_attr_name else each
            for each in node.attribute
            if not each.ref_attr_name or each.ref_attr_name in self.attributes
        }
        if function := self._functions.get(get_key(node)):
            defaults = {each.name: each for each in function.attribute_proto}
            return self._call(function, name, inputs, defaults | attributes)

        domain = get_domain(node)
        opset, defaults = self.opsets.get(domain, 0), {}
        if schema := schemas.find_schema(domain, node.op_type, opset):
            schemas.verify(schema, inputs, attributes)
            defaults = schemas.get_defaults(schema)
        if row := ROWS.get((domain, node.op_type)):
            self.program.opset, self.program.wanted = opset, list(map(bool, node.output))
            outputs = self._run_row(row, inputs, attributes)
            if outputs is not NotImplemented:
                return list(outputs) if isinstance(outputs, tuple) else [outputs]
        if not schema or not schemas.has_body(schema):
            raise UnsupportedError("this form of the op")
        resolved = onnx.helper.make_node(node.op_type, node.input, node.output, domain=domain)
        for key, attribute in attributes.items():
            resolved.attribute.append(attribute)
            resolved.attribute[-1].name = key
        body = schemas.make_body(schema, opset, resolved, inputs)
        return self._call(body, name, inputs, defaults | attributes)

    def _run_row(self, row: Row, inputs: list[Any], attributes: Attributes) -> Any:
        parameters = _get_parameters(row)
        if "_" not in parameters and (unknown := attributes.keys() - parameters.keys()):
            raise UnsupportedError(f"the attribute {min(unknown)!r}")
        while inputs and inputs[-1] is None:
            inputs = inputs[:-1]
        kinds = [each.kind for each in parameters.values()]
        most = kinds.count(inspect.Parameter.POSITIONAL_OR_KEYWORD) - 1
        if inspect.Parameter.VAR_POSITIONAL not in kinds and len(inputs) > most:
            raise UnsupportedError(f"input {len(inputs) - 1}")
        keywords = {name: self._convert(each) for name, each in attributes.items()}
        return row(self.program, *inputs, **keywords)

    def _convert(self, attribute: onnx.AttributeProto) -> Any:
        value = onnx.helper.get_attribute_value(attribute)
        if isinstance(value, onnx.TensorProto | onnx.SparseTensorProto):
            return self._read(value)
        if isinstance(value, onnx.GraphProto):
            # A weight that is first used in a region would be stored again for each other use.
            for x in map(self.values.get, _find_inputs(value)):
                if isinstance(x, Tensor) and x.known is None:
                    _ = x.value
            return functools.partial(self._run_subgraph, value)
        if attribute.type == onnx.AttributeProto.STRINGS:
            return [each.decode() for each in value]
        return value.decode() if isinstance(value, bytes) else value

    def _run_subgraph(self, graph: onnx.GraphProto, *inputs: Any) -> list[Any]:
        names = (each.name for each in graph.input)
        return self.run_graph(graph, dict(zip(names, inputs, strict=True)))

    def _call(
        self, function: onnx.FunctionProto, name: str, inputs: list[Any], attributes: Attributes
    ) -> list[Any]:
        values = dict.fromkeys(function.input) | dict(zip(function.input, inputs, strict=False))
        opsets = self.opsets | get_opsets(function)
        inner = Scope(self.program, self.file, opsets, ChainMap(values), attributes, name)
        inner._run_nodes(function.node)
        return list(map(inner.values.get, function.output))
