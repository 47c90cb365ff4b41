"""The commands that a wheel installs. Each becomes the native program of its name."""

import os
import sys
import sysconfig
from pathlib import Path
from typing import NoReturn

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
