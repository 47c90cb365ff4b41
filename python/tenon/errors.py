"""What the Python side raises and warns of."""

from collections.abc import Sequence
from typing import Any


class UnsupportedError(NotImplementedError):
    """The program is valid, but uses something that Tenon lacks."""

    def __init__(self, *args: object, nodes: Sequence[Any] = ()) -> None:
        super().__init__(*args)
        #: The nodes of the graph that are at fault, if they are known.
        self.nodes = nodes


class FallbackWarning(UserWarning):
    """Part of a graph runs in eager PyTorch, since it uses something that Tenon lacks."""
