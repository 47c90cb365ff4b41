"""Walks a graph, and declares each op's type as PyTorch traced it."""

import functools
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.fx import Node, map_arg
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

from tenon import syntax
from tenon._native import Module, Value
from tenon.errors import UnsupportedError
from tenon.importer import types
from tenon.importer.boundary import Boundary, viewed
from tenon.importer.builder import Builder, Tensor
from tenon.importer.custom_ops import CustomOps, find_custom_op
from tenon.importer.guards import check_sizes, describe_ranges
from tenon.importer.layout import dim_order, has_gaps
from tenon.importer.lines import source_line, spell, users_line
from tenon.importer.registry import IMPORTERS, aten
from tenon.stored_dtypes import get_holder, is_stored


def _complaint(node: Node, cause: object) -> str:
    return f"{spell(users_line(node))}: Tenon lacks {cause}"


def _layout(traced: object, is_result: bool) -> list[str]:
    if not isinstance(traced, torch.Tensor):
        return []
    order = dim_order(traced, is_new=is_result)
    if order is not None:
        return [] if order == sorted(order) else [f"tenon.dim_order = {syntax.array(order)}"]
    if is_result and has_gaps(traced):
        return []
    if is_result:
        raise UnsupportedError("a result whose elements overlap, or have gaps of dynamic size")
    return [f"tenon.strides = strided<[{', '.join(map(types.spell, traced.stride()))}]>"]


def _describe_input(traced: object, is_frozen: bool, keeps_strides: bool) -> list[str]:
    if not isinstance(traced, torch.Tensor):
        return []
    device = f"tenon.device = {types.device(traced)}"
    layout = _layout(traced, is_result=False) if keeps_strides else []
    return [*layout, device, *["tenon.frozen"] * is_frozen]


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
    if not isinstance(result, Tensor) or traced is None:
        return result
    type = types.traced_type(traced)
    if result.node is None:
        result.value.type = type
    elif result.dtype != get_holder(traced.dtype):
        raise UnsupportedError(f"a {result.value.type} that PyTorch traced as a {type}")
    elif result.value.type != type:
        result = b.op("cast", result, type=type)
    return Tensor(result.value, node)


def _argument(b: Builder, node: Node) -> Any:
    return b.tensors[node] if node in b.tensors else node.meta["val"]


def _refuse_stored_dtypes(node: Node) -> None:
    """Decompositions have left only views and copies of them, unless an op has none."""
    # Of several results only the used ones count: flash attention has a seed of uint64.
    results = node.users if isinstance(node.meta.get("val"), tuple | list) else [node]
    traced = [each.meta.get("val") for each in (*results, *node.all_input_nodes)]
    stored = next(filter(is_stored, torch.utils._pytree.tree_leaves(traced)), None)
    copies = aten.clone.default, aten.lift_fresh_copy.default
    if stored is not None and not viewed(node) and node.target not in copies:
        raise UnsupportedError(f"the dtype {stored.dtype}")


def _import_node(b: Builder, node: Node) -> Any:
    if node.op == "get_attr":
        constant = operator.attrgetter(str(node.target))(node.graph.owning_module)
        if isinstance(constant, torch.fx.GraphModule):
            return constant.graph
        node.meta.setdefault("val", constant)
        types.traced_type(constant)
        return b.constant(constant)
    arguments: Any = map_arg((node.args, node.kwargs), lambda each: _argument(b, each))
    args, kwargs = arguments
    if node.target is operator.getitem:
        if args[0][args[1]] is None:
            raise UnsupportedError(f"result {args[1]} of {node.all_input_nodes[0].target}")
        return args[0][args[1]]
    b.node = node
    _refuse_stored_dtypes(node)
    if node.target in IMPORTERS:
        return IMPORTERS[node.target](b, *args, **kwargs)
    if not b.call_custom_op:
        raise UnsupportedError("custom ops outside of torch.compile")
    return b.call_custom_op(b)


def is_size(node: Node) -> bool:
    """Whether the node gives a Python number."""
    return isinstance(
        node.meta.get("val"), torch.SymInt | torch.SymBool | torch.SymFloat | int | float
    )


def _needs_op(node: Node) -> bool:
    """A size needs none, since its traced value is a formula over the inputs' sizes."""
    is_formula = is_size(node) and node.target is not torch.ops.aten._local_scalar_dense.default
    return node.op in ("call_function", "get_attr") and not is_formula


def find_missing(graph: torch.fx.Graph) -> dict[Node, str]:
    """The nodes whose ops have no importer, with a complaint at each op's first use."""
    missing: dict[Node, str] = {}
    complaints: dict[object, str] = {}
    for node in filter(_needs_op, graph.nodes):
        if (
            node.op == "call_function"
            and node.target not in IMPORTERS
            and node.target is not operator.getitem
            and not find_custom_op(node)
        ):
            missing[node] = complaints.setdefault(node.target, _complaint(node, node.target))
    return missing


def _import_body(b: Builder, graph: torch.fx.Graph) -> None:
    if missing := find_missing(graph):
        raise UnsupportedError("\n".join(dict.fromkeys(missing.values())), nodes=list(missing))
    for node in filter(_needs_op, graph.nodes):
        b.line = source_line(node)
        try:
            b.tensors[node] = _declare(b, _import_node(b, node), node.meta.get("val"), node)
        except (UnsupportedError, GuardOnDataDependentSymNode) as error:
            cause = error if isinstance(error, UnsupportedError) else "a size that data decides"
            raise UnsupportedError(
                _complaint(node, f"{cause}, in {node.target}"), nodes=[node]
            ) from None


def import_region(b: Builder, graph: torch.fx.Graph, values: Sequence[Value | None]) -> list[Any]:
    """Imports a subgraph whose inputs are `values`, and returns its outputs."""
    _bind_inputs(b, graph.find_nodes(op="placeholder"), values)
    _import_body(b, graph)
    outputs = torch.utils._pytree.tree_leaves(graph.output_node().args[0])
    return [_argument(b, each) if isinstance(each, Node) else each for each in outputs]


def _input_type(node: Node) -> str:
    try:
        return types.input_type(node.meta.get("val"))
    except UnsupportedError as error:
        complaint = _complaint(next(iter(node.users), node), f"{error}, as an input")
        raise UnsupportedError(complaint, nodes=list(node.users)) from None


def import_graph(
    graph: torch.fx.Graph,
    boundary: Boundary,
    weights: Mapping[Node, torch.Tensor] | None = None,
    ranges: Mapping[Any, Any] | None = None,
    names: Mapping[Node | int, str] | None = None,
    seed_name: str | None = None,
    custom_ops: CustomOps | None = None,
) -> Module:
    """The module has one function, `main`, which takes the graph's inputs, less its `weights`.

    With the `ranges` of its symbols it checks the sizes of those, as Dynamo's guards would.
    `names` has those of inputs by their node, and those of results by their position.
    If the graph draws random numbers, a last argument is the generator's state, which is updated,
    or with a `seed_name` a seed. `custom_ops` learns how to run the module's external functions.
    """
    module, weights = Module(), weights or {}
    line = next(filter(None, map(source_line, graph.nodes)), None)
    attributes = {"sym_name": '"main"', "function_type": "() -> ()", "tenon.exact_sizes": "unit"}
    function = module.body.append("func.func", [], [], attributes, line, regions=1)
    inputs = [node for node in boundary.inputs if node not in weights]
    frozen = {boundary.inputs[position] for position in boundary.frozen}
    input_types = list(map(_input_type, inputs))
    if boundary.draws:
        input_types.append("tensor<i64>" if seed_name else types.GENERATOR)
    b = Builder(function.add_block(0, input_types))
    if custom_ops:
        b.call_custom_op = functools.partial(custom_ops.import_call, module.body)
    _bind_inputs(b, inputs, b.block.arguments[: len(inputs)])
    if boundary.draws:
        source = b.block.arguments[-1]
        b.generator = b.op("seed", Tensor(source)).value if seed_name else source
    if ranges is not None:
        b.line = line
        check_sizes(b, inputs, names or {})
    for node, weight in weights.items():
        b.tensors[node] = Tensor(b.constant(weight, node.name).value, node)
    _import_body(b, graph)

    results: list[Value] = []
    result_attributes = []
    for node in boundary.results:
        try:
            types.traced_type(node.meta["val"])
            results.append(b.passed(_argument(b, node)))
            result_attributes.append(
                _layout(node.meta["val"], is_result=True) if boundary.keeps_strides else []
            )
        except UnsupportedError as error:
            raise UnsupportedError(
                _complaint(node, f"{error}, as an output"), nodes=[node]
            ) from None
    for position, copy in boundary.mutations.items():
        results.append(b.tensors[copy].value)
        result_attributes.append([f"tenon.mutates = {inputs.index(boundary.inputs[position])}"])
    if boundary.draws and not seed_name:
        results.append(b.generator)
        result_attributes.append([f"tenon.mutates = {len(inputs)}"])
    b.emit("func.return", results, [])

    argument_attributes = [
        _describe_input(node.meta["val"], node in frozen, boundary.keeps_strides) for node in inputs
    ]
    for position, bounds in boundary.value_ranges.items():
        argument_attributes[position].append(f"tenon.value_range = {syntax.array(bounds)}")
    described = zip(
        [*inputs, *range(len(boundary.results))],
        [*inputs, *boundary.results],
        [*argument_attributes, *result_attributes],
        strict=False,
    )
    for key, node, own in described:
        if names and key in names:
            own.append(f"tenon.name = {syntax.string(names[key])}")
        if ranges is not None:
            own += describe_ranges(node.meta["val"], ranges)
    if boundary.draws:
        name = [f"tenon.name = {syntax.string(seed_name)}"] if seed_name else []
        argument_attributes.append(["tenon.device = #tenon.device<cpu>", *name])
    result_types = ", ".join(result.type for result in results)
    function.set_attribute("function_type", f"({', '.join(input_types)}) -> ({result_types})")
    function.set_attribute("arg_attrs", syntax.dictionaries(argument_attributes))
    function.set_attribute("res_attrs", syntax.dictionaries(result_attributes))
    return module
