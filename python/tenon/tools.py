"""The commands that a wheel installs. All but `tensor-import` become native programs."""

import argparse
import os
import sys
import sysconfig
from pathlib import Path
from typing import NoReturn

from tenon._native import CompileError
from tenon.errors import UnsupportedError

_PACKAGE = Path(__file__).parent
#: A wheel's, and a checkout's.
_FOLDERS = (_PACKAGE / "bin", _PACKAGE.parents[1] / "build/bin")


def _become(name: str) -> NoReturn:
    # IREE's tools are beside these commands, in an environment that may not be active.
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    program = next((folder for folder in _FOLDERS if folder.is_dir()), _FOLDERS[0]) / name
    os.execv(program, [str(program), *sys.argv[1:]])


def tensor_opt() -> NoReturn:
    _become("tensor-opt")


def tensor_run() -> NoReturn:
    _become("tensor-run")


def tensor_compile() -> NoReturn:
    _become("tensor-compile")


def tensor_import() -> None:
    parser = argparse.ArgumentParser(description="Converts an ONNX model to Tenon's dialect.")
    parser.add_argument("model", help="a .onnx file, with any external data beside it")
    parser.add_argument(
        "-o",
        "--output",
        help="bytecode if it ends in .mlirbc, and else text; by default the IR is printed, "
        "without the data of its weights",
    )
    settings = parser.parse_args()
    try:
        from tenon.onnx import load
    except ModuleNotFoundError as error:
        sys.exit(f"tensor-import: {error}; install tenon-mlir[onnx]")
    try:
        module = load(settings.model)
        if settings.output in (None, "-"):
            print(module)
        else:
            module.save(settings.output)
    except (CompileError, UnsupportedError) as error:
        sys.exit(str(error))
    except OSError as error:
        sys.exit(f"tensor-import: {error}")
