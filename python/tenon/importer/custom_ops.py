"""Ops of `torch.library`, as `tenon.external` functions that call back into Python."""

import dataclasses
from collections.abc import Callable
from typing import Any

import torch
from torch._ops import OpOverload
from torch.fx import Node, map_arg
from torch.utils import _pytree as pytree

from tenon import syntax
from tenon._native import Block
from tenon.errors import UnsupportedError
from tenon.importer import types
from tenon.importer.boundary import Boundary, base_of, viewed
from tenon.importer.builder import Builder, Tensor
from tenon.importer.layout import dim_order, same

#: The ops in these are PyTorch's own kernels, or Tenon's, and running one is a fallback.
_BUILT_IN = """
    aten c10d c10d_functional fsdp inductor mkl mkldnn onednn prim prims profiler quantized
    quantized_decomposed rngprims sparse symm_mem tenon
"""
_hops = torch.ops.higher_order
#: These run an op that updates its operands on copies of them, and return those too.
_UPDATING = (_hops.auto_functionalized, _hops.auto_functionalized_v2)
_NUMBERS = {torch.SymInt: torch.int64, torch.SymFloat: torch.float64, torch.SymBool: torch.bool}


def find_custom_op(node: Node) -> OpOverload | None:
    op = node.args[0] if node.target in _UPDATING else node.target
    if not isinstance(op, OpOverload):
        return None
    return None if op.namespace.startswith("_") or op.namespace in _BUILT_IN.split() else op


@dataclasses.dataclass
class _Call:
    node: Node
    #: What the external function takes, each with its dimensions in the order of its memory.
    passed: dict[Node, list[int]]
    #: It then takes and returns the generator's state too, since the op may draw.
    has_generator: bool

    def run(self, given: list[torch.Tensor], find_argument: Callable[[Node], Any]) -> list[Any]:
        values: dict[Node, Any] = {}
        for (operand, order), x in zip(self.passed.items(), given, strict=False):
            # The op may keep an operand, whose buffer Tenon is about to reuse.
            own = x.clone().permute(_invert(order))
            values[operand] = own if isinstance(operand.meta["val"], torch.Tensor) else own.item()

        def read(operand: Node) -> Any:
            return values[operand] if operand in values else find_argument(operand)

        if self.has_generator:
            torch.set_rng_state(given[-1].view(torch.uint8))
        op: Any = self.node.target
        args, kwargs = map_arg((self.node.args, self.node.kwargs), read)
        pairs = zip(_tensors(op(*args, **kwargs)), _tensors(self.node.meta["val"]), strict=True)
        results = [x.resolve_conj().resolve_neg().permute(_order(traced)) for x, traced in pairs]
        return (
            [*results, torch.get_rng_state().view(torch.int64)] if self.has_generator else results
        )


def _tensors(tree: Any) -> list[torch.Tensor]:
    return [leaf for leaf in pytree.tree_leaves(tree) if leaf is not None]


def _order(traced: torch.Tensor) -> list[int]:
    return dim_order(traced) or list(range(traced.dim()))


def _invert(order: list[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


class CustomOps:
    """The calls of one graph. An op gets the caller's own tensor where it takes an argument."""

    def __init__(self, boundary: Boundary) -> None:
        self._has_draws = bool(boundary.draws)
        self._positions = {node: position for position, node in enumerate(boundary.inputs)}
        self.calls: dict[str, _Call] = {}

    def _is_argument(self, node: Node) -> bool:
        """Or a view of one, which takes no other value."""
        if source := viewed(node):
            return node.all_input_nodes == [source] and self._is_argument(source)
        return node in self._positions

    def _pass(self, b: Builder, operand: Node, is_updated: bool) -> tuple[Tensor, list[int]]:
        traced = operand.meta["val"]
        if type(traced) in _NUMBERS:
            return b.full([], traced, _NUMBERS[type(traced)]), []
        if not isinstance(traced, torch.Tensor):
            raise UnsupportedError(f"an operand of type {type(traced).__name__}")
        # The updating ops find their views by strides and offsets.
        if is_updated and (dim_order(traced) is None or not same(traced.storage_offset(), 0)):
            raise UnsupportedError("an update of a tensor that does not fill its memory")
        order = _order(traced)
        return b.op("permute", b.tensors[operand], dims=order), order

    def import_call(self, module: Block, b: Builder) -> Any:
        node = b.node
        everything = [each.meta["val"] for each in (node, *node.all_input_nodes)]
        if not all(x.is_cpu for x in _tensors(everything) if isinstance(x, torch.Tensor)):
            raise UnsupportedError("a custom op on a GPU")
        results = _tensors(b.traced)
        if not results or not all(isinstance(x, torch.Tensor) for x in results):
            raise UnsupportedError("a custom op that returns other than tensors")
        if self._has_draws and not hasattr(b, "generator"):
            raise UnsupportedError("a custom op in control flow, between random draws")
        passed = {
            operand: self._pass(b, operand, node.target in _UPDATING)
            for operand in node.all_input_nodes
            if not self._is_argument(operand)
        }
        state = [b.generator] if self._has_draws else []
        operands = [*(x.value for x, _ in passed.values()), *state]
        result_types = [
            types.tensor_type([x.size(dim) for dim in _order(x)], x.dtype) for x in results
        ]
        result_types += [each.type for each in state]

        name = f"{find_custom_op(node)}.{len(self.calls)}"
        orders = {operand: order for operand, (_, order) in passed.items()}
        self.calls[name] = _Call(node, orders, self._has_draws)
        signature = f"({', '.join(x.type for x in operands)}) -> ({', '.join(result_types)})"
        attributes = {
            "sym_name": syntax.string(name),
            "sym_visibility": '"private"',
            "function_type": signature,
            "tenon.external": "unit",
        }
        module.append("func.func", [], [], attributes, b.line, regions=1)
        made = b.emit("func.call", operands, result_types, {"callee": f"@{syntax.string(name)}"})
        if state:
            b.generator = made[-1]

        def restore(traced: Any) -> Any:
            if not isinstance(traced, torch.Tensor):
                return traced and list(map(restore, traced))
            result = b.op("permute", Tensor(made.pop(0)), dims=_invert(_order(traced)))
            b.bind(traced, result.value)
            return result

        return restore(b.traced)

    def bind(self, arguments: list[Any]) -> Callable[[str, list[Any]], list[Any]]:
        """What runs the ops in a call with these arguments."""

        def find_argument(node: Node) -> Any:
            if node is base_of(node):
                return arguments[self._positions[node]]
            view: Any = node.target
            args, kwargs = map_arg((node.args, node.kwargs), find_argument)
            return view(*args, **kwargs)

        return lambda name, given: self.calls[name].run(given, find_argument)
