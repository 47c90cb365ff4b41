"""The lines of the user's program that a graph's nodes came from."""

import os
import re
import traceback

import torch
from torch.fx import Node

Line = tuple[str, int]

_FRAME = re.compile(r'File "(.*)", line (\d+)')
_TENON_FOLDER = os.path.dirname(os.path.dirname(__file__))
#: Frames of PyTorch, of Tenon, of Python's own library and of generated code.
_NOT_USERS = (
    os.path.dirname(torch.__file__) + os.sep,
    _TENON_FOLDER + os.sep,
    os.path.join(os.path.dirname(os.__file__), "contextlib.py"),
    "<eval_with_key>",
    "<frozen ",
)


def _traced_lines(node: Node) -> list[Line]:
    return [(path, int(line)) for path, line in _FRAME.findall(node.stack_trace or "")]


def innermost_own(lines: list[Line]) -> Line | None:
    return next((line for line in reversed(lines) if not line[0].startswith(_NOT_USERS)), None)


def source_line(node: Node) -> Line | None:
    """The innermost line that is the user's, or else PyTorch's."""
    lines = _traced_lines(node)
    return innermost_own(lines) or (lines[-1] if lines else None)


def users_line(node: Node | None = None) -> Line:
    """The node's line if that is the user's, or else the one that called the compiled function."""
    if line := node and innermost_own(_traced_lines(node)):
        return line
    frames = traceback.walk_stack(None)
    calling = [(frame.f_code.co_filename, line) for frame, line in frames][::-1]
    return innermost_own(calling) or calling[0]


def spell(line: Line) -> str:
    return f"{line[0]}:{line[1]}"
