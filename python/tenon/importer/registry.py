"""Which ATen op has which importer."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import torch
from torch._ops import OpOverload, OpOverloadPacket

aten = torch.ops.aten

# An importer takes the builder, then the op's arguments as its schema names them.
Importer = Callable[..., Any]
IMPORTERS: dict[object, Importer] = {}

_Function = TypeVar("_Function", bound=Importer)


def pure_overloads(ops: Iterable[OpOverload | OpOverloadPacket]) -> Iterator[OpOverload]:
    """A packet stands for its overloads that write to no argument."""
    for op in ops:
        if isinstance(op, OpOverload):
            yield op
        else:
            overloads = (getattr(op, name) for name in op.overloads())
            yield from (each for each in overloads if not each._schema.is_mutable)


def imports(*ops: OpOverload | OpOverloadPacket) -> Callable[[_Function], _Function]:
    def register(importer: _Function) -> _Function:
        IMPORTERS.update(dict.fromkeys(pure_overloads(ops), importer))
        return importer

    return register
