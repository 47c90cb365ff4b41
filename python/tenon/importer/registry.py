"""Which ATen op has which importer."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch._decomp import core_aten_decompositions, get_decompositions
from torch._ops import OpOverload, OpOverloadPacket

aten = torch.ops.aten

# An importer takes the builder, then the op's arguments as its schema names them.
Importer = Callable[..., Any]
IMPORTERS: dict[object, Importer] = {}

_Function = TypeVar("_Function", bound=Importer)


def imports(*ops: OpOverload | OpOverloadPacket) -> Callable[[_Function], _Function]:
    """Registers an importer. A packet stands for its overloads that write to no argument."""

    def register(importer: _Function) -> _Function:
        for op in ops:
            if isinstance(op, OpOverload):
                IMPORTERS[op] = importer
            else:
                pure = [each for each in op.op_overloads() if not each._schema.is_mutable]
                IMPORTERS.update(dict.fromkeys(pure, importer))
        return importer

    return register


@functools.cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    """PyTorch's own decompositions, for the ops that have no importer."""
    extra = get_decompositions([aten.native_group_norm, aten.repeat])
    table = {**core_aten_decompositions(), **extra}
    return {op: function for op, function in table.items() if op not in IMPORTERS}
