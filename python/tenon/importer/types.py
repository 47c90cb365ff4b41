"""The types of what PyTorch has traced."""

from collections.abc import Sequence

import torch

from tenon import syntax
from tenon.errors import UnsupportedError
from tenon.random_bits import GENERATOR_SIZE
from tenon.stored_dtypes import get_holder

Size = int | torch.SymInt

ELEMENT_TYPES = {getattr(torch, name): type for name, type in syntax.ELEMENT_TYPES.items()}
GENERATOR = syntax.tensor_type([GENERATOR_SIZE], "i64")
MAX_RANK = 16
_NUMBER_TYPES = (
    (bool | torch.SymBool, "i1"),
    (int | torch.SymInt, "index"),
    (float | torch.SymFloat, "f64"),
)


def static(size: Size) -> int | None:
    if isinstance(size, int):
        return size
    # PyTorch specializes an input's size of 1, but may broadcast a computed one that is symbolic.
    if size.node.hint == 1 and size == 1:
        return 1
    known: int | None = size.node.maybe_as_int()
    return known


def spell(size: Size) -> str:
    return "?" if static(size) is None else str(static(size))


def element_type(dtype: torch.dtype) -> str:
    if get_holder(dtype) not in ELEMENT_TYPES:
        raise UnsupportedError(f"the dtype {dtype}")
    return ELEMENT_TYPES[get_holder(dtype)]


def tensor_type(shape: Sequence[Size], dtype: torch.dtype) -> str:
    if len(shape) > MAX_RANK:
        raise UnsupportedError(f"a rank above {MAX_RANK}")
    return syntax.tensor_type(map(static, shape), element_type(dtype))


def traced_type(traced: object) -> str:
    """The type of a node's `meta["val"]`."""
    for kind, name in _NUMBER_TYPES:
        if isinstance(traced, kind):
            return name
    if not isinstance(traced, torch.Tensor):
        raise UnsupportedError(f"a value of type {type(traced).__name__}")
    if traced.layout != torch.strided:
        raise UnsupportedError("a sparse tensor")
    return tensor_type(traced.shape, traced.dtype)


def input_type(traced: object) -> str:
    if isinstance(traced, torch.Tensor) and (traced.is_conj() or traced.is_neg()):
        raise UnsupportedError("a lazily conjugated or negated input")
    return traced_type(traced)


def device(of: torch.Tensor) -> str:
    return f"#tenon.device<{of.device}>"
