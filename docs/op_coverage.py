"""The page that says what the backend does with each ATen op, from its own tables."""

import textwrap

import torch
from tenon.decompositions import decompositions
from tenon.importer.registry import IMPORTERS

INTRODUCTION = """\
# Op coverage

An op is *imported* if it becomes ops of the dialect, and *decomposed* if it is first rewritten as
other ATen ops. One that PyTorch itself defines by others, such as `linear`, is not listed, and
compiles if its parts do. Any other op [runs in eager](../pytorch.md#fallback). So do some cases of
the ops here, which [the same section](../pytorch.md#fallback) lists.
"""
#: No graph has these: tracing removes writes, and turns questions about sizes into formulas.
TRACED_AWAY = "traced away"


def _status(op: torch._ops.OpOverload) -> str:
    if op in IMPORTERS:
        return "imported"
    if op in decompositions():
        return "decomposed"
    return TRACED_AWAY if op._schema.is_mutable or op._opname.startswith("sym_") else "eager"


def page() -> str:
    names = {name.partition(".")[0] for name in torch._C._dispatch_get_all_op_names()}
    packets = [
        getattr(torch.ops.aten, name[6:]) for name in sorted(names) if name.startswith("aten::")
    ]
    ops = [
        op
        for packet in packets
        for op in packet.op_overloads()
        if torch._C._dispatch_has_kernel(op.name())
    ]
    core = {op: _status(op) for op in ops if torch.Tag.core in op.tags}
    lines = [INTRODUCTION, "## Core ATen\n", "| status | count | ops |", "|---|---|---|"]
    for status in "imported", "decomposed", TRACED_AWAY, "eager":
        listed = sorted(op.__name__.removesuffix(".default") for op in core if core[op] == status)
        lines.append(f"| {status} | {len(listed)} | {' '.join(f'`{name}`' for name in listed)} |")
    known = {op._opname for op in core}
    for status in "imported", "decomposed":
        pure = (op for op in ops if not op._schema.is_mutable and _status(op) == status)
        listed = sorted({op._opname for op in pure} - known)
        known.update(listed)
        text = textwrap.fill(" ".join(f"`{name}`" for name in listed), 100)
        lines.append(f"\n## Other ops that are {status}\n\n{text}")
    return "\n".join(lines) + "\n"
