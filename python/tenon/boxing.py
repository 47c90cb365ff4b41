"""AOTAutograd's boxed calling convention, in which a graph takes one list of arguments."""

from collections.abc import Callable
from typing import Any

Call = Callable[[list[Any]], list[Any]]


def boxed(call: Call) -> Call:
    """Tells AOTAutograd that `call` follows the convention already."""
    call._boxed_call = True  # type: ignore[attr-defined]
    return call
