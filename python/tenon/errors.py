"""What the Python side raises and warns of."""

from collections.abc import Sequence
from typing import Any

from tenon._native import CompileError


class UnsupportedError(NotImplementedError):
    """The program is valid, but uses something that Tenon lacks."""

    def __init__(self, *args: object, nodes: Sequence[Any] = ()) -> None:
        super().__init__(*args)
        #: The nodes of the graph that are at fault, if they are known.
        self.nodes = nodes


class InvalidProgramError(CompileError):
    """The program breaks a rule of PyTorch's that tracing does not check."""


class RejectedByEagerError(RuntimeError):
    """Eager refuses operands like an op's, though tracing took them. The cause is eager's error."""


class DecompositionError(CompileError):
    """A decomposition failed on operands that eager takes, which is a bug."""


class FallbackWarning(UserWarning):
    """Part of a graph runs in eager PyTorch, since it uses something that Tenon lacks."""
