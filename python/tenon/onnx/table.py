"""The table of ONNX's ops that have an importer of their own. The others have a function body.

A row takes the program and the node's inputs, with None for one that is left out, and then its
attributes as keywords. It returns the outputs, or `NotImplemented` to have the op's body expanded.
An input that was an attribute in an older opset has that attribute's name.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

Row = Callable[..., Any]
_Row = TypeVar("_Row", bound=Row)

#: The newest version of the default domain that the rows are written for.
NEWEST_OPSET = 29
MICROSOFT = "com.microsoft"

ROWS: dict[tuple[str, str], Row] = {}


def fill_inputs(inputs: Sequence[Any], count: int) -> list[Any]:
    """With None for the last ones, which a node may leave out."""
    return [*inputs, *[None] * (count - len(inputs))]


def imports(*names: str, domain: str = "") -> Callable[[_Row], _Row]:
    def register(row: _Row) -> _Row:
        ROWS.update(((domain, name), row) for name in names)
        return row

    return register
