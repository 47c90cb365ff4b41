"""Runs an op in eager on stand-ins for traced tensors, to learn what tracing gets wrong.

A stand-in has its tensor's example sizes, strides and dtype, and shares memory where that does.
"""

import contextlib
import mmap
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch._dispatch.python import no_python_dispatcher
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import _disable_current_modes

from tenon.errors import RejectedByEagerError

#: Eager is not asked about more elements than this, which it may lack the time or memory for.
MAX_ELEMENTS = 1 << 27

_SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)


def hint(value: Any) -> Any:
    """The example of a symbolic number, which is None if the data decides it."""
    return value.node.hint if isinstance(value, _SYMBOLIC) else value


def describe(leaf: Any) -> Any:
    """All that a stand-in keeps of an operand, as a hashable value."""
    if not isinstance(leaf, torch.Tensor):
        return type(leaf), hint(leaf)
    return leaf.dtype, tuple(map(hint, leaf.shape)), tuple(map(hint, leaf.stride()))


def _span(x: torch.Tensor) -> int:
    """How many elements of its storage a tensor needs."""
    reach = sum(
        max(hint(n) - 1, 0) * hint(step) for n, step in zip(x.shape, x.stride(), strict=True)
    )
    return int(hint(x.storage_offset()) + reach + 1)


def can_probe(operands: Any) -> bool:
    def is_known(leaf: Any) -> bool:
        if not isinstance(leaf, torch.Tensor):
            return hint(leaf) is not None or leaf is None
        if not (leaf.is_cpu and leaf.layout == torch.strided) or leaf.is_conj() or leaf.is_neg():
            return False
        numbers = *leaf.shape, *leaf.stride(), leaf.storage_offset()
        return (
            None not in map(hint, numbers) and max(hint(leaf.numel()), _span(leaf)) <= MAX_ELEMENTS
        )

    return all(map(is_known, pytree.tree_leaves(operands)))


@contextlib.contextmanager
def _outside_tracing() -> Iterator[None]:
    with (
        _disable_current_modes(),
        unset_fake_temporarily(),
        no_python_dispatcher(),
        torch._C.DisableTorchFunction(),
        torch.no_grad(),
        torch.random.fork_rng(devices=[]),
        warnings.catch_warnings(action="ignore"),
    ):
        yield


def probe(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Eager's results, or None if it has no kernel for these dtypes.

    The stand-ins hold zeros, or else ones. If eager refuses both, it raises RejectedByEagerError.
    """
    leaves, structure = pytree.tree_flatten((args, kwargs))
    sizes: dict[int, int] = {}
    plans = []
    for leaf in leaves:
        if isinstance(leaf, torch.Tensor):
            storage = torch._C._storage_address(leaf)  # type: ignore[attr-defined]
            sizes[storage] = max(sizes.get(storage, 0), _span(leaf) * leaf.element_size())
            plans.append((storage, hint(leaf.storage_offset()), *describe(leaf)))

    def run(fill: int) -> Any:
        # Fresh pages read as zeros, and take no memory until they are written.
        storages = {
            key: torch.frombuffer(mmap.mmap(-1, size, mmap.MAP_PRIVATE), dtype=torch.uint8)
            for key, size in sizes.items()
        }
        tensors = [
            torch.empty(0, dtype=dtype, device="cpu").set_(
                storages[key].untyped_storage(), offset, shape, strides
            )
            for key, offset, dtype, shape, strides in plans
        ]
        for x in tensors * fill:
            x.fill_(fill)
        rest = iter(tensors)
        given = [next(rest) if isinstance(x, torch.Tensor) else hint(x) for x in leaves]
        own_args, own_kwargs = pytree.tree_unflatten(given, structure)
        return function(*own_args, **own_kwargs)

    with _outside_tracing():
        with contextlib.suppress(Exception):
            return run(0)
        try:
            return run(1)
        except NotImplementedError:
            return None
        except Exception as error:
            raise RejectedByEagerError(str(error)) from error
