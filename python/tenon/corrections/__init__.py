"""Corrects a captured graph where AOTAutograd would trace something other than eager computes.

AOTAutograd expands composite ops and removes writes before any decomposition of Tenon's runs. So
these corrections work on the graph before it: Dynamo's, or that of `torch.export`.
"""

import math
import operator
from collections.abc import Callable

import torch
from torch import Tensor
from torch.fx import GraphModule, Node
from torch.fx.experimental.symbolic_shapes import guard_or_false
from torch.utils._sympy.numbers import int_oo
from torch.utils._sympy.value_ranges import ValueRanges

from tenon.corrections.flex_attention import correct_flex_attention
from tenon.corrections.nodes import argument, call_before, example, name_of, with_gradient_in
from tenon.corrections.recurrence import CELLS, correct_recurrence
from tenon.corrections.resizing import correct_resizing
from tenon.corrections.writes import check_writes
from tenon.decompositions.value_checks import require

aten = torch.ops.aten


def _check_quantiles(q: Tensor) -> Tensor:
    require((q >= 0) & (q <= 1), "quantile() q values must be in the range [0, 1]")
    return q


def _correct_quantile(node: Node) -> None:
    """Eager checks a tensor of quantiles, but not a traced one."""
    if isinstance(example(q := argument(node, 1, "q")), Tensor):
        node.replace_input_with(q, call_before(node, _check_quantiles, q))


def _correct_masked_select(node: Node) -> None:
    """Tracing bounds the result's size by the input's, though the mask may broadcast the input."""
    source, mask = argument(node, 0, "input"), argument(node, 1, "mask")
    x, count = example(source), example(node).size(0)
    most = math.prod(torch.broadcast_shapes(x.shape, example(mask).shape))
    if not isinstance(count, torch.SymInt) or guard_or_false(most == x.numel()):
        return
    both = call_before(node, torch.broadcast_tensors, source, mask)
    node.replace_input_with(source, call_before(node, operator.getitem, both, 0))
    assert count.node.shape_env
    symbol, ranges = count.node.expr, count.node.shape_env.var_to_range
    for check in node.graph.find_nodes(op="call_function", target=aten._assert_scalar.default):
        if f"expression {symbol} <= {ranges[symbol].upper} " in check.args[1]:
            node.graph.erase_node(check)
    ranges[symbol] = ValueRanges(0, most if isinstance(most, int) else int_oo)


def _correct_multi_margin_loss(node: Node) -> None:
    """Tracing differentiates a formula, and eager has a kernel that gives a row-major gradient."""
    if example(x := argument(node, 0, "input")).dim() == 2:
        node.replace_input_with(x, call_before(node, with_gradient_in, x, torch.contiguous_format))


def _correct_polygamma(node: Node) -> None:
    """Tracing knows no op that gives this one's result without the write."""
    x, n = argument(node, 0, "input", "self"), argument(node, 1, "n")
    # The gradient needs the old value, which the write would overwrite.
    result = call_before(node, torch.polygamma, n, call_before(node, torch.clone, x))
    # Adding to -0.0 is exact. The gradient of a `copy_` would always be row-major.
    cleared = call_before(node, torch.fill_, x, -0.0)
    node.op, node.target, node.args, node.kwargs = "call_method", "add_", (cleared, result), {}


def _correct_fma(node: Node) -> None:
    """Dynamo turns `addcmul_` into this op and a `copy_`, whose gradient is always row-major."""
    product, scale, addend = node.args
    if not (isinstance(scale, int | float) and getattr(example(addend), "requires_grad", False)):
        return
    for user in list(node.users):
        if name_of(user) == "copy_" and user.op == "call_method" and user.args == (addend, node):
            user.target, user.args, user.kwargs = "add_", (addend, product), {"alpha": scale}


_CORRECTIONS = {
    **dict.fromkeys(CELLS, correct_recurrence),
    "interpolate": correct_resizing,
    "masked_select": _correct_masked_select,
    "multi_margin_loss": _correct_multi_margin_loss,
    "nanquantile": _correct_quantile,
    "polygamma_": _correct_polygamma,
    "quantile": _correct_quantile,
}


def _find_correction(node: Node) -> Callable[[Node], None] | None:
    if isinstance(node.target, torch._ops.OpOverload) and node.target.name() == "prims::fma":
        return _correct_fma
    if node.target is torch.ops.higher_order.flex_attention:
        return correct_flex_attention
    name = name_of(node)
    return correct_resizing if name.startswith("upsample") else _CORRECTIONS.get(name)


def correct(module: GraphModule) -> None:
    """Rewrites `module`. It raises if the graph is better left to eager."""
    modules = [each for each in module.modules() if isinstance(each, GraphModule)]
    for node in (node for each in modules for node in each.graph.nodes):
        check_writes(node)
    for each in modules:
        corrections = [(node, _find_correction(node)) for node in each.graph.nodes]
        for node, correction in corrections:
            if correction:
                correction(node)
        if any(correction for _, correction in corrections):
            each.recompile()
