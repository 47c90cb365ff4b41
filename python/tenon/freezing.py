"""What compiled code keeps of frozen weights between calls."""

import weakref
from collections.abc import Sequence
from typing import Any

import torch

from tenon._native import FrozenState

_data_ptr = torch.Tensor.data_ptr


class FrozenStates:
    """One state for each set of weights, since instances of a module may share one graph.

    A state watches the memory of its weights for changes, and lasts until one of them is freed.
    """

    def __init__(self, positions: Sequence[int]) -> None:
        self._positions = positions
        self._entries: dict[tuple[int, ...], tuple[FrozenState, object]] = {}

    def get(self, arguments: list[Any]) -> FrozenState | None:
        if not self._positions:
            return None
        weights = [arguments[position] for position in self._positions]
        addresses = tuple(map(_data_ptr, weights))
        entry = self._entries.get(addresses)
        if entry is None:
            find_self = weakref.ref(self)

            def forget(_: object) -> None:
                if states := find_self():
                    states._entries.pop(addresses, None)

            lifelines = [weakref.ref(weight.untyped_storage(), forget) for weight in weights]
            entry = self._entries[addresses] = FrozenState(watches=True), lifelines
        return entry[0]
