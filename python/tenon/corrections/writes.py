"""Writes that tracing would get wrong, or let pass where eager raises."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node
from torch.utils._pytree import tree_leaves

from tenon import probing
from tenon.corrections.nodes import argument, example, name_of
from tenon.errors import UnsupportedError
from tenon.importer.lines import spell, users_line

_IN_PLACE_OPERATORS = (
    "setitem iadd isub imul itruediv ifloordiv imod ipow iand ior ixor ilshift irshift"
)


def _written(node: Node) -> list[Node]:
    """The operands that a call writes to."""
    name, result = name_of(node), example(node)
    if name and node.kwargs.get("out") is not None:
        targets = node.kwargs["out"]
    elif name in _IN_PLACE_OPERATORS.split() or (name.endswith("_") and not name.endswith("__")):
        targets = node.args[:1]
    else:
        # As `relu(x, inplace=True)` does, it returns its operand, which something has written.
        was_written = name and isinstance(result, Tensor) and result._version > 0
        targets = [x for x in node.all_input_nodes if was_written and example(x) is result]
    return [
        x for x in tree_leaves(targets) if isinstance(x, Node) and isinstance(example(x), Tensor)
    ]


def _shares_memory(x: Any, other: Tensor) -> bool:
    return any(
        isinstance(each, Tensor)
        and each.layout == torch.strided
        and torch._C._is_alias_of(each, other)  # type: ignore[attr-defined]
        for each in tree_leaves(x)
    )


def _views_behind(node: Node) -> Iterator[Node]:
    """`node`, and those that it is a view of."""
    whole = example(node)
    behind: Node | None = node
    while behind:
        yield behind
        sources = (x for x in behind.all_input_nodes if _shares_memory(example(x), whole))
        behind = next(sources, None)


def _repeats_elements(x: Tensor) -> bool:
    pairs = zip(map(probing.hint, x.shape), map(probing.hint, x.stride()), strict=True)
    return x.layout == torch.strided and any(
        step == 0 and size not in (0, 1) for size, step in pairs
    )


def _check_memory(node: Node, targets: Sequence[Tensor]) -> None:
    """Without its writes, a graph has lost eager's checks on the memory that they go to."""
    operands = example((node.args, node.kwargs))
    tensors = [x for x in tree_leaves(operands) if isinstance(x, Tensor)]
    is_doubtful = "out" in node.kwargs or any(
        _repeats_elements(x) or sum(_shares_memory(y, x) for y in tensors) > 1 for x in targets
    )
    if is_doubtful and probing.can_probe(operands):
        target: Any = node.target
        probing.probe(getattr(Tensor, target) if node.op == "call_method" else target, *operands)


def _is_undone_wrongly(view: Node) -> bool:
    """Tracing undoes these by their gradients, which zero the gaps and add up the overlaps."""
    if name_of(view) != "unfold":
        whole = example(view)
        is_call = view.op != "placeholder" and isinstance(whole, Tensor)
        return is_call and name_of(view) != "as_strided" and _repeats_elements(whole)
    x, windows, step = example((argument(view, 0, "input"), view, argument(view, 3, "step")))
    return not (step == windows.size(-1) and windows.numel() == x.numel())


def check_writes(node: Node) -> None:
    """Raises if the graph must be left to eager for what `node` writes."""
    targets = [x for x in _written(node) if example(x).layout == torch.strided]
    if not targets:
        return
    _check_memory(node, example(targets))
    if any(_is_undone_wrongly(view) for target in targets for view in _views_behind(target)):
        cause = (
            "a write through an expand, or through an unfold whose windows overlap or leave gaps"
        )
        raise UnsupportedError(f"{spell(users_line(node))}: Tenon lacks {cause}", nodes=[node])
