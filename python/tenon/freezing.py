"""What compiled code keeps of frozen weights between calls."""

import weakref
from collections.abc import Sequence
from typing import Any

import torch

from tenon._native import FrozenState

_data_ptr = torch.Tensor.data_ptr


class FrozenStates:
    """One state for each set of weights, since instances of a module may share one graph.

    A state lasts until one of its weights is freed, or is updated in a way that PyTorch counts.
    """

    def __init__(self, positions: Sequence[int]) -> None:
        self._positions = positions
        self._entries: dict[tuple[int, ...], _Entry] = {}

    def get(self, arguments: list[Any]) -> FrozenState | None:
        if not self._positions:
            return None
        weights = [arguments[position] for position in self._positions]
        addresses = tuple(map(_data_ptr, weights))
        entry = self._entries.get(addresses)
        if entry is None or entry.versions != entry.read_versions(weights):
            entry = self._entries[addresses] = _Entry(weights, self, addresses)
        return entry.state


class _Entry:
    def __init__(
        self, weights: list[torch.Tensor], owner: FrozenStates, addresses: tuple[int, ...]
    ) -> None:
        self.state = FrozenState()
        # An inference tensor has no version.
        self._counted = [n for n, weight in enumerate(weights) if not weight.is_inference()]
        self.versions = self.read_versions(weights)
        find_owner = weakref.ref(owner)

        # Other weights may get the same addresses later.
        def forget(_: object) -> None:
            if states := find_owner():
                states._entries.pop(addresses, None)

        self._watchers = [weakref.ref(weight.untyped_storage(), forget) for weight in weights]

    def read_versions(self, weights: list[torch.Tensor]) -> list[int]:
        return [weights[n]._version for n in self._counted]
