"""`tenon.export`: a PyTorch model as a Tenon module that holds its weights."""

import copy
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import ConstantArgument, InputKind, OutputKind
from torch.fx import Node
from torch.utils import _pytree as pytree

from tenon import _native
from tenon.corrections import correct
from tenon.decompositions import decompositions
from tenon.decompositions.functionalization import writes_keep_strides
from tenon.errors import UnsupportedError
from tenon.importer import import_graph
from tenon.importer.boundary import Boundary
from tenon.importer.registry import IMPORTERS, aten
from tenon.module import Compiled, Module
from tenon.random_bits import draw_seed
from tenon.stored_dtypes import is_stored


@dataclasses.dataclass
class _Convention:
    """How a call of the model becomes one of `main`, which takes and returns flat lists."""

    inputs: pytree.TreeSpec
    outputs: pytree.TreeSpec
    #: By position among the leaves: what the program is specialized for, and always returns.
    fixed_inputs: dict[int, Any]
    fixed_outputs: dict[int, Any]
    #: The buffers that the model updates, as they were at the export.
    state: list[torch.Tensor]
    takes_seed: bool

    def flatten(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        leaves = self.inputs.flatten_up_to((args, kwargs))
        for position, value in self.fixed_inputs.items():
            if type(leaves[position]) is not type(value) or leaves[position] != value:
                raise ValueError(f"the model was exported for {value!r}, not {leaves[position]!r}")
        return [leaf for position, leaf in enumerate(leaves) if position not in self.fixed_inputs]

    def unflatten(self, results: list[Any]) -> Any:
        for position, value in self.fixed_outputs.items():
            results.insert(position, value)
        return pytree.tree_unflatten(results, self.outputs)


class _CompiledModel(Compiled):
    def __init__(
        self, executable: _native.Executable, origin: Any, convention: _Convention
    ) -> None:
        super().__init__(executable, origin)
        self._convention = convention
        self._state = [buffer.clone() for buffer in convention.state]

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        arguments = self._convention.flatten(args, kwargs)
        seeds = [draw_seed(torch.device("cpu"))] if self._convention.takes_seed else []
        results = self._main(*arguments, *self._state, *seeds)
        return self._convention.unflatten(
            list(results) if isinstance(results, tuple) else [results]
        )


class _ExportedModel(Module):
    def __init__(self, native: _native.Module, convention: _Convention) -> None:
        super().__init__(native)
        self._convention = convention

    def compile(self, target: str = "cpu", **options: Any) -> Compiled:
        return _CompiledModel(*self._compile({"target": target, **options}), self._convention)


def _merge_duplicate_buffers(program: ExportedProgram) -> None:
    """A model may reach a buffer by another way too, as through a cache object that holds it.

    Export then has two inputs for one tensor, which PyTorch cannot trace if that is updated.
    """
    program._state_dict, program._constants = dict(program.state_dict), dict(program.constants)
    inputs = zip(program.graph.nodes, program.graph_signature.input_specs, strict=False)
    first: dict[int, Node] = {}
    for node, spec in inputs:
        if spec.kind not in (InputKind.BUFFER, InputKind.CONSTANT_TENSOR):
            continue
        table: Any = program.constants if spec.target in program.constants else program.state_dict
        if (kept := first.setdefault(id(table[spec.target]), node)) is not node:
            node.replace_all_uses_with(kept)
            table[spec.target] = torch.empty_like(table[spec.target])


def _decompose(program: ExportedProgram) -> ExportedProgram:
    """Export keeps whole the composite ops that its table lacks, where `torch.compile` does not."""
    # The corrections must not reach the caller's program.
    program = copy.copy(program)
    program._graph_module = copy.copy(program.graph_module)
    program._graph_module.graph = copy.deepcopy(program.graph)
    _merge_duplicate_buffers(program)
    correct(program.graph_module)
    composite = torch.export.default_decompositions().materialize()
    kept = {op: function for op, function in composite.items() if op not in IMPORTERS}
    with writes_keep_strides():
        decomposed: ExportedProgram = program.run_decompositions(kept | decompositions())
    return decomposed


def _fixed(specs: Sequence[Any]) -> dict[int, Any]:
    return {
        n: spec.arg.value for n, spec in enumerate(specs) if isinstance(spec.arg, ConstantArgument)
    }


def _write_back(program: ExportedProgram, inputs: Mapping[object, Node]) -> set[Node]:
    """Turns the outputs that are updates into copies, and returns the inputs that they go to."""
    graph, output = program.graph, program.graph.output_node()
    kept, updated = [], set()
    for spec, value in zip(program.graph_signature.output_specs, output.args[0], strict=True):
        if spec.kind == OutputKind.USER_OUTPUT:
            kept.append(value)
            continue
        if spec.target not in inputs:
            raise UnsupportedError(f"Tenon lacks outputs of the kind {spec.kind.name}")
        updated.add(target := inputs[spec.target])
        with graph.inserting_before(output):
            graph.call_function(aten.copy_.default, (target, value)).meta = dict(target.meta)
    output.args = (kept,)
    return updated


def _name_leaves(structure: pytree.TreeSpec) -> list[list[str]]:
    """The keys that lead to each leaf of nested containers."""
    tree = pytree.tree_unflatten(range(structure.num_leaves), structure)

    def spell(key: Any) -> str:
        return str(
            next(getattr(key, name) for name in ("key", "name", "idx") if hasattr(key, name))
        )

    return [list(map(spell, path)) for path, _ in pytree.tree_leaves_with_path(tree)]


def _choose_names(program: ExportedProgram, specs: Mapping[Node, Any]) -> dict[Node | int, str]:
    """Inputs are named as in `forward`, state as in the model, and results by their keys."""
    call = program.module_call_graph[0].signature
    positional = (call and call.forward_arg_names) or []
    given = [node for node, spec in specs.items() if spec.kind == InputKind.USER_INPUT]
    names: dict[Node | int, str] = {}
    for node, (side, first, *rest) in zip(
        given, _name_leaves(program.call_spec.in_spec), strict=True
    ):
        if side == "0":
            first = positional[int(first)] if int(first) < len(positional) else f"arg_{first}"
        names[node] = "_".join([first, *rest])
    names |= {node: spec.target for node, spec in specs.items() if spec.target}
    # Flattening may give two the same name.
    taken = set()
    for key, name in names.items():
        while name in taken:
            name += "_"
        taken.add(name)
        names[key] = name

    outputs = program.graph.output_node().args[0]
    paths = zip(outputs, _name_leaves(program.call_spec.out_spec), strict=True)
    for position, path in enumerate(path for value, path in paths if isinstance(value, Node)):
        names[position] = "_".join(path if path and not path[0].isdigit() else ["output", *path])
    return names


def export(
    model: torch.nn.Module | ExportedProgram,
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
) -> Module:
    """The arguments are those of `torch.export.export`, which an `ExportedProgram` does not need.

    The module's `main` takes the tensors of the call in order, then the buffers that the model
    updates, and then a seed if it draws random numbers. What `compile` returns is called like the
    model. It has its own copy of those buffers, and takes each seed from PyTorch's generator.
    """
    if not isinstance(model, ExportedProgram):
        model = torch.export.export(
            model, tuple(args), dict(kwargs or {}), dynamic_shapes=dynamic_shapes
        )
    elif args or kwargs or dynamic_shapes:
        raise TypeError("an ExportedProgram has its arguments and its dynamic shapes already")
    program = _decompose(model)
    graph, signature = program.graph, program.graph_signature
    specs = dict(zip(graph.find_nodes(op="placeholder"), signature.input_specs, strict=True))
    updated = _write_back(program, {spec.target or node.name: node for node, spec in specs.items()})

    names = _choose_names(program, specs)

    stored: dict[Any, Any] = {**program.state_dict, **program.constants}
    weights, state = {}, []
    for node, spec in specs.items():
        if spec.kind == InputKind.USER_INPUT:
            if isinstance(spec.arg, ConstantArgument):
                graph.erase_node(node)
        elif not isinstance(stored.get(spec.target), torch.Tensor):
            raise UnsupportedError(f"Tenon lacks inputs of the kind {spec.kind.name}")
        elif node in updated:
            state.append(stored[spec.target].detach().clone())
            graph.find_nodes(op="placeholder")[-1].append(node)
        elif node.users:
            weights[node] = stored[spec.target].detach()
        else:
            graph.erase_node(node)

    boundary, seed_name = Boundary(graph, (), keeps_strides=False), "seed"
    for node in (*boundary.inputs, *boundary.results):
        if node not in weights and is_stored(traced := node.meta["val"]):
            raise UnsupportedError(f"Tenon lacks {traced.dtype} as an exported input or output")
    while seed_name in names.values():
        seed_name += "_"
    native = import_graph(graph, boundary, weights, program.range_constraints, names, seed_name)
    convention = _Convention(
        program.call_spec.in_spec,
        program.call_spec.out_spec,
        _fixed([spec for spec in specs.values() if spec.kind == InputKind.USER_INPUT]),
        _fixed([spec for spec in signature.output_specs if spec.kind == OutputKind.USER_OUTPUT]),
        state,
        bool(boundary.draws),
    )
    return _ExportedModel(native, convention)
