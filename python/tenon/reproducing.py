"""Saves what it takes to reproduce a failure to compile."""

import json
import tempfile
import traceback
from pathlib import Path

import torch
from torch.fx import GraphModule


def save_reproducer(error: BaseException, module: GraphModule, options: dict[str, str]) -> str:
    """Returns the folder. Its files have the program's ops and lines, and none of its data.

    An error that came after the import has the IR as its attribute `module`.
    """
    folder = Path(tempfile.mkdtemp(prefix="tenon-bug-"))
    heading = f"PyTorch {torch.__version__}, options {json.dumps(options)}\n\n"
    (folder / "error.txt").write_text(heading + "".join(traceback.format_exception(error)))
    (folder / "graph.py").write_text(module.print_readable(print_output=False, include_stride=True))
    if imported := getattr(error, "module", None):
        (folder / "module.mlir").write_text(imported.to_text(True))
    return str(folder)
