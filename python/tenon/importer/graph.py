"""Walks a graph, and declares each op's type as PyTorch traced it."""

import operator
import os
import re
from collections.abc import Sequence
from typing import Any

import torch
from torch.fx import Node, map_arg

from tenon._native import Module, Value
from tenon.errors import UnsupportedError
from tenon.importer import syntax
from tenon.importer.boundary import Boundary
from tenon.importer.builder import Builder, Tensor
from tenon.importer.layout import dim_order
from tenon.importer.registry import IMPORTERS

_FRAME = re.compile(r'File "(.*)", line (\d+)')
_TORCH_FOLDER = os.path.dirname(torch.__file__) + os.sep


def source_line(node: Node) -> tuple[str, int] | None:
    """The innermost line that is the user's, or else PyTorch's."""
    frames = [(path, int(line)) for path, line in _FRAME.findall(node.stack_trace or "")]
    own = [frame for frame in frames if not frame[0].startswith(_TORCH_FOLDER)]
    return (own or frames)[-1] if frames else None


def _complaint(node: Node, cause: object) -> str:
    line = source_line(node)
    return f"{f'{line[0]}:{line[1]}: ' if line else ''}Tenon lacks {cause}"


def _layout(traced: object, is_result: bool) -> list[str]:
    if not isinstance(traced, torch.Tensor):
        return []
    order = dim_order(traced, is_new=is_result)
    if order is not None:
        return [] if order == sorted(order) else [f"tenon.dim_order = {syntax.array(order)}"]
    if is_result:
        raise UnsupportedError("a result with gaps between its elements")
    return [f"tenon.strides = strided<[{', '.join(map(syntax.spell, traced.stride()))}]>"]


def _describe_input(traced: object, is_frozen: bool) -> list[str]:
    if not isinstance(traced, torch.Tensor):
        return []
    device = f"tenon.device = {syntax.device(traced)}"
    return [*_layout(traced, is_result=False), device, *["tenon.frozen"] * is_frozen]


def _dictionaries(entries: list[list[str]]) -> str:
    return "[" + ", ".join("{" + ", ".join(entry) + "}" for entry in entries) + "]"


def _bind_inputs(b: Builder, inputs: list[Node], values: Sequence[Value | None]) -> None:
    """A symbol stands for the first tensor size that has it, or else for an int."""
    pairs = [(node, value) for node, value in zip(inputs, values, strict=True) if value]
    for node, value in pairs:
        if isinstance(node.meta["val"], torch.Tensor):
            b.tensors[node] = Tensor(value, node)
            b.bind(node.meta["val"], value)
    for node, value in pairs:
        b.bind(node.meta["val"], value)


def _declare(b: Builder, result: Any, traced: Any, node: Node | None) -> Any:
    """Gives a new value the traced type, for the verifier to check against its own."""
    if isinstance(result, list):
        return [_declare(b, *pair, None) for pair in zip(result, traced, strict=True)]
    if not isinstance(result, Tensor):
        return result
    type = syntax.traced_type(traced)
    if result.node is None:
        result.value.type = type
    elif result.dtype != traced.dtype:
        raise UnsupportedError(f"a {result.value.type} that PyTorch traced as a {type}")
    elif result.value.type != type:
        result = b.op("cast", result, type=type)
    return Tensor(result.value, node)


def _argument(b: Builder, node: Node) -> Any:
    return b.tensors[node] if node in b.tensors else node.meta["val"]


def _import_node(b: Builder, node: Node) -> Any:
    if node.op == "get_attr":
        constant = operator.attrgetter(str(node.target))(node.graph.owning_module)
        if isinstance(constant, torch.fx.GraphModule):
            return constant.graph
        node.meta.setdefault("val", constant)
        syntax.traced_type(constant)
        return b.constant(constant)
    arguments: Any = map_arg((node.args, node.kwargs), lambda each: _argument(b, each))
    args, kwargs = arguments
    if node.target is operator.getitem:
        if args[0][args[1]] is None:
            raise UnsupportedError(f"result {args[1]} of {node.all_input_nodes[0].target}")
        return args[0][args[1]]
    b.node = node
    return IMPORTERS[node.target](b, *args, **kwargs)


def _is_size(node: Node) -> bool:
    """Such a node needs no op, since its traced value is a formula over the inputs' sizes."""
    traced = node.meta.get("val")
    return isinstance(traced, torch.SymInt | torch.SymBool | torch.SymFloat | int) and (
        node.target is not torch.ops.aten._local_scalar_dense.default
    )


def _import_body(b: Builder, graph: torch.fx.Graph) -> None:
    nodes = [n for n in graph.nodes if n.op in ("call_function", "get_attr") and not _is_size(n)]
    missing = {
        node.target: node
        for node in reversed(nodes)
        if node.op == "call_function"
        and node.target is not operator.getitem
        and node.target not in IMPORTERS
    }
    if missing:
        raise UnsupportedError("\n".join(_complaint(n, op) for op, n in reversed(missing.items())))
    for node in nodes:
        b.line = source_line(node)
        try:
            b.tensors[node] = _declare(b, _import_node(b, node), node.meta.get("val"), node)
        except UnsupportedError as error:
            raise UnsupportedError(_complaint(node, f"{error}, in {node.target}")) from None


def import_region(b: Builder, graph: torch.fx.Graph, values: Sequence[Value | None]) -> list[Any]:
    """Imports a subgraph whose inputs are `values`, and returns its outputs."""
    _bind_inputs(b, graph.find_nodes(op="placeholder"), values)
    _import_body(b, graph)
    outputs = torch.utils._pytree.tree_leaves(graph.output_node().args[0])
    return [_argument(b, each) if isinstance(each, Node) else each for each in outputs]


def import_graph(graph: torch.fx.Graph, boundary: Boundary) -> Module:
    """The module has one function, `main`, which takes all of the graph's inputs."""
    module = Module()
    line = next(filter(None, map(source_line, graph.nodes)), None)
    attributes = {"sym_name": '"main"', "function_type": "() -> ()", "tenon.exact_sizes": "unit"}
    function = module.body.append("func.func", [], [], attributes, line, regions=1)
    frozen = set(boundary.frozen)
    try:
        types = [syntax.traced_type(node.meta.get("val")) for node in boundary.inputs]
    except UnsupportedError as error:
        raise UnsupportedError(f"Tenon lacks {error}, as an input") from None
    argument_attributes = [
        _describe_input(node.meta["val"], position in frozen)
        for position, node in enumerate(boundary.inputs)
    ]
    b = Builder(function.add_block(0, types))
    _bind_inputs(b, boundary.inputs, b.block.arguments)
    _import_body(b, graph)

    results: list[Value] = []
    result_attributes = []
    for node in boundary.results:
        try:
            result = _argument(b, node)
            syntax.traced_type(node.meta["val"])
            results.append(result.value if isinstance(result, Tensor) else b.index(result))
            result_attributes.append(_layout(node.meta["val"], is_result=True))
        except UnsupportedError as error:
            raise UnsupportedError(_complaint(node, f"{error}, as an output")) from None
    for position, copy in boundary.mutations.items():
        results.append(b.tensors[copy].value)
        result_attributes.append([f"tenon.mutates = {position}"])
    b.emit("func.return", results, [])

    result_types = ", ".join(result.type for result in results)
    function.set_attribute("function_type", f"({', '.join(types)}) -> ({result_types})")
    function.set_attribute("arg_attrs", _dictionaries(argument_attributes))
    function.set_attribute("res_attrs", _dictionaries(result_attributes))
    return module
