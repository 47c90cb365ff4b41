"""Corrects a captured graph where AOTAutograd would trace something other than eager computes.

AOTAutograd expands composite ops and removes writes before any decomposition of Tenon's runs. So
these corrections work on the graph before it: Dynamo's, or that of `torch.export`.
"""

import inspect
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule, Node, map_arg
from torch.fx.experimental.symbolic_shapes import guard_or_false
from torch.utils._pytree import tree_leaves
from torch.utils._sympy.numbers import int_oo
from torch.utils._sympy.value_ranges import ValueRanges

from tenon import probing
from tenon.errors import UnsupportedError
from tenon.importer.lines import spell, users_line

aten = torch.ops.aten
_IN_PLACE_OPERATORS = (
    "setitem iadd isub imul itruediv ifloordiv imod ipow iand ior ixor ilshift irshift"
)


def _example(argument: Any) -> Any:
    return map_arg(argument, lambda node: node.meta.get("example_value", node.meta.get("val")))


def _name(node: Node) -> str:
    """That of a method, a function or an op of PyTorch's, or else nothing."""
    target: Any = node.target
    if node.op == "call_method":
        return str(target)
    if isinstance(target, torch._ops.OpOverload):
        return target._opname if target.namespace == "aten" else ""
    if isinstance(target, torch._ops.OpOverloadPacket):
        return target.__name__ if target._qualified_op_name.startswith("aten::") else ""
    module = getattr(target, "__module__", None) or ""
    is_own = node.op == "call_function" and module.partition(".")[0] in ("torch", "_operator")
    return getattr(target, "__name__", "") if is_own else ""


def _argument(node: Node, position: int, *names: str) -> Any:
    if position < len(node.args):
        return node.args[position]
    return next((node.kwargs[name] for name in names if name in node.kwargs), None)


def _exact_scales(x: Tensor, scales: Sequence[Any], mode: str) -> list[Any]:
    """Eager ignores a scale that keeps a size, and for "nearest" one that doubles it."""
    sizes = x.shape[2:]
    if mode == "nearest":
        # Only two of its kernels do: this is how UpSampleKernel.cpp picks them.
        last = {2: torch.channels_last, 3: torch.channels_last_3d}.get(len(sizes))
        is_last = last is not None and x.size(1) > 3 and x.is_contiguous(memory_format=last)
        resized = sum(torch.sym_int(n * scale) for n, scale in zip(sizes, scales, strict=True))
        factors = (1, 2) if is_last or (len(sizes) == 2 and resized <= 128) else ()
    else:
        factors = (1,) if "linear" in mode else ()

    def choose(size: int, scale: Any) -> Any:
        kept = (float(n) for n in factors if torch.sym_int(size * scale) == n * size)
        return next(kept, scale)

    return [choose(size, scale) for size, scale in zip(sizes, scales, strict=True)]


def _correct_resizing(node: Node) -> None:
    def corrected(x: Any, given: Any, mode: str) -> Any:
        scales = given if isinstance(given, Sequence) else [given] * (_example(x).dim() - 2)
        values = _example(list(scales))
        if not any(1 < scale < 3 and scale != 2 for scale in values):
            return given
        pairs = zip(scales, values, _exact_scales(_example(x), values, mode), strict=True)
        return [scale if exact is value else exact for scale, value, exact in pairs]

    if not inspect.isfunction(node.target):
        # `upsample_bilinear2d(x, sizes, align_corners, scales)` and its kin.
        if isinstance(scales := node.args[-1], Sequence) and node.args[1:2] == (None,):
            mode = _name(node).removeprefix("upsample_")[:-2]
            node.update_arg(len(node.args) - 1, corrected(node.args[0], scales, mode))
        return
    call = inspect.signature(node.target).bind(*node.args, **node.kwargs)
    given = call.arguments
    if given.get("scale_factor") and not (
        given.get("recompute_scale_factor") or given.get("antialias")
    ):
        mode = given.get("mode", "bilinear" if "bilinear" in _name(node) else "nearest")
        given["scale_factor"] = corrected(given["input"], given["scale_factor"], mode)
        node.args, node.kwargs = call.args, call.kwargs


def _check_quantiles(node: Node) -> None:
    """Eager checks a tensor of quantiles only if it is no traced one."""
    q = _argument(node, 1, "q")
    if not isinstance(_example(q), Tensor):
        return
    with node.graph.inserting_before(node):

        def call(op: Any, *args: Any) -> Node:
            made = node.graph.call_function(op, args)
            made.stack_trace = node.stack_trace
            return made

        inside = call(aten.eq.Tensor, call(aten.clamp.default, q, 0, 1), q)
        message = "quantile() q values must be in the range [0, 1]"
        call(aten._assert_async.msg, call(aten.all.default, inside), message)


def _correct_masked_select(node: Node) -> None:
    """Tracing bounds the result's size by the input's, though the mask may broadcast it."""
    source, mask = _argument(node, 0, "input"), _argument(node, 1, "mask")
    x, count = _example(source), _example(node).size(0)
    most = math.prod(torch.broadcast_shapes(x.shape, _example(mask).shape))
    if not isinstance(count, torch.SymInt) or guard_or_false(most == x.numel()):
        return
    with node.graph.inserting_before(node):
        both = node.graph.call_function(aten.broadcast_tensors.default, ([source, mask],))
        node.replace_input_with(source, node.graph.call_function(operator.getitem, (both, 0)))
    symbol, shape_env = count.node.expr, count.node.shape_env
    wrong = shape_env.var_to_range[symbol].upper
    shape_env.var_to_range[symbol] = ValueRanges(0, most if isinstance(most, int) else int_oo)
    for check in node.graph.find_nodes(op="call_function", target=aten._assert_scalar.default):
        if f"expression {symbol} <= {wrong} " in check.args[1]:
            node.graph.erase_node(check)


def _written(node: Node) -> list[Node]:
    """The operands that a call writes to."""
    name, result = _name(node), _example(node)
    if name and node.kwargs.get("out") is not None:
        targets = node.kwargs["out"]
    elif name in _IN_PLACE_OPERATORS.split() or (name.endswith("_") and not name.endswith("__")):
        targets = node.args[:1]
    else:
        # As `relu(x, inplace=True)` does, it returns its operand, which something has written.
        was_written = name and isinstance(result, Tensor) and result._version > 0
        targets = [x for x in node.all_input_nodes if was_written and _example(x) is result]
    return [
        x for x in tree_leaves(targets) if isinstance(x, Node) and isinstance(_example(x), Tensor)
    ]


def _shares_memory(x: Any, other: Tensor) -> bool:
    return any(
        isinstance(each, Tensor)
        and each.layout == torch.strided
        and torch._C._is_alias_of(each, other)
        for each in tree_leaves(x)
    )


def _views_behind(node: Node) -> Iterator[Node]:
    """`node`, and those that it is a view of."""
    whole = _example(node)
    behind: Node | None = node
    while behind:
        yield behind
        sources = (x for x in behind.all_input_nodes if _shares_memory(_example(x), whole))
        behind = next(sources, None)


def _tiles_exactly(unfold: Node) -> bool:
    x, windows = _example((_argument(unfold, 0, "input"), unfold))
    size, step = windows.size(-1), _example(_argument(unfold, 3, "step"))
    return bool(step == size and windows.numel() == x.numel())


def _check_write(node: Node, targets: Sequence[Node]) -> None:
    for view in (view for target in targets for view in _views_behind(target)):
        # Tracing would zero what the windows skip, and add up where they overlap.
        if _name(view) == "unfold" and not _tiles_exactly(view):
            raise UnsupportedError(
                f"{spell(users_line(node))}: Tenon lacks a write through unfold whose windows "
                "overlap or leave gaps",
                nodes=[node],
            )
    # Without its writes, a graph has lost eager's checks on the memory that they go to.
    operands = _example((node.args, node.kwargs))
    tensors = [x for x in tree_leaves(operands) if isinstance(x, Tensor)]
    is_doubtful = "out" in node.kwargs or any(
        0 in map(probing.hint, x.stride()) or sum(_shares_memory(y, x) for y in tensors) > 1
        for x in _example(list(targets))
        if x.layout == torch.strided
    )
    if is_doubtful and probing.can_probe(operands):
        target: Any = node.target
        probing.probe(getattr(Tensor, target) if node.op == "call_method" else target, *operands)


def _find_correction(name: str) -> Callable[[Node], None] | None:
    if name == "interpolate" or name.startswith("upsample"):
        return _correct_resizing
    if name in ("quantile", "nanquantile"):
        return _check_quantiles
    return _correct_masked_select if name == "masked_select" else None


def correct(module: GraphModule) -> None:
    """Rewrites `module`. It raises if the graph is better left to eager."""
    for each in module.modules():
        if not isinstance(each, GraphModule):
            continue
        has_changed = False
        for node in list(each.graph.nodes):
            if targets := _written(node):
                _check_write(node, targets)
            if correction := _find_correction(_name(node)):
                correction(node)
                has_changed = True
        if has_changed:
            each.recompile()
