"""A program in Tenon's dialect, and the functions that it compiles to."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tenon import _native
from tenon.options import Options

StrPath = str | os.PathLike[str]


class Compiled:
    """The public functions of a module. Calling it calls `main`.

    A function takes PyTorch's tensors and returns those, or takes any other arrays of DLPack and
    returns NumPy's. It returns one result as it is, and several as a tuple.
    """

    def __init__(self, executable: _native.Executable) -> None:
        self._executable = executable
        #: Each keeps what it derives from its weights, such as packed matrices.
        self._functions: dict[str, Callable[..., Any]] = {}

    def __getitem__(self, name: str) -> Callable[..., Any]:
        if name not in self._functions:
            self._functions[name] = self._executable[name].call_directly
        return self._functions[name]

    @functools.cached_property
    def _main(self) -> Callable[..., Any]:
        return self["main"]

    def __call__(self, *arguments: Any) -> Any:
        return self._main(*arguments)


class Module:
    """What `tenon.export` and `tenon.Builder` make. It prints without the data of its weights."""

    def __init__(self, native: _native.Module) -> None:
        self._native = native

    @staticmethod
    def read(path: StrPath) -> "Module":
        """From text or bytecode."""
        # A missing file raises what Python's own functions do.
        os.stat(path)
        return Module(_native.Module.read(os.fsencode(path)))

    def __str__(self) -> str:
        return str(self._native)

    def save(self, path: StrPath) -> None:
        """As bytecode if the name ends in `.mlirbc`, and else as text."""
        path = Path(path)
        data = (
            self._native.to_bytecode()
            if path.suffix == ".mlirbc"
            else self._native.to_text(True).encode()
        )
        partial = path.with_name(f".{path.name}.{os.getpid()}")
        try:
            partial.write_bytes(data)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    def _compile(self, options: dict[str, Any]) -> _native.Executable:
        return self._native.compile(Options.parse(options).for_compiler())

    def compile(self, target: str = "cpu", **options: Any) -> Compiled:
        """It takes the options of the `torch.compile` backend."""
        return Compiled(self._compile({"target": target, **options}))

    def compile_library(self, path: StrPath, target: str = "cpu", **options: Any) -> None:
        """Writes a .so that stands alone, and its C header, as `tensor-compile` does."""
        parsed = Options.parse({"target": target, **options})
        self._native.write_library(parsed.for_compiler(), os.fsencode(path))


def load(path: StrPath) -> Compiled:
    """Opens a library that `Module.compile_library` or `tensor-compile` wrote."""
    return Compiled(_native.open_library(os.fsencode(path)))
