"""What compiled code keeps of frozen weights between calls."""

import array
import weakref
from collections.abc import Sequence
from typing import Any

from tenon._native import FrozenState, list_addresses


class FrozenStates:
    """One state for each set of weights, since instances of a module may share one graph.

    A state watches the memory of its weights for changes, and lasts until one of them is freed.
    """

    def __init__(self, positions: Sequence[int]) -> None:
        self._positions, self._packed = positions, array.array("q", positions).tobytes()
        self._entries: dict[bytes, tuple[FrozenState, object]] = {}

    def get(self, arguments: list[Any]) -> FrozenState | None:
        if not self._positions:
            return None
        addresses = list_addresses(arguments, self._packed)
        entry = self._entries.get(addresses)
        if entry is None:
            find_self = weakref.ref(self)

            def forget(_: object) -> None:
                if states := find_self():
                    states._entries.pop(addresses, None)

            weights = [arguments[position] for position in self._positions]
            lifelines = [weakref.ref(weight.untyped_storage(), forget) for weight in weights]
            entry = self._entries[addresses] = FrozenState(watches=True), lifelines
        return entry[0]
