"""A program in Tenon's dialect, and the functions that it compiles to."""

import functools
import mmap
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

from tenon import _native
from tenon.options import Options

StrPath = str | os.PathLike[str]


class _Origin(Protocol):
    """What an executable is made from. Unlike the executable, it can be pickled."""

    def open(self) -> _native.Executable: ...


class Compiled:
    """The public functions of a module. Calling it calls `main`.

    A function takes PyTorch's tensors and returns those, or takes any other arrays of DLPack and
    returns NumPy's. It returns one result as it is, and several as a tuple. Arguments that have
    names may be passed as keywords.
    """

    def __init__(self, executable: _native.Executable, origin: _Origin | None = None) -> None:
        self._executable, self._origin = executable, origin
        #: Each keeps what it derives from its weights, such as packed matrices.
        self._functions: dict[str, Callable[..., Any]] = {}

    def __getitem__(self, name: str) -> Callable[..., Any]:
        if name not in self._functions:
            self._functions[name] = self._executable[name].call_directly
        return self._functions[name]

    @functools.cached_property
    def _main(self) -> Callable[..., Any]:
        return self["main"]

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        return self._main(*arguments, **named)

    def trim(self) -> None:
        """Gives back the memory that waits for the next call."""
        self._executable.trim()

    def __getstate__(self) -> dict[str, Any]:
        if self._origin is None:
            raise TypeError("a Compiled that has no module or library cannot be pickled")
        loaded = ("_executable", "_functions", "_main")
        return {name: value for name, value in vars(self).items() if name not in loaded}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _executable=state["_origin"].open(), _functions={})


class Module:
    """What `tenon.export` and `tenon.Builder` make. It prints without the data of its weights."""

    def __init__(self, native: _native.Module) -> None:
        self._native = native

    @staticmethod
    def read(path: StrPath) -> "Module":
        """From text or bytecode."""
        # A missing file raises what Python's own functions do.
        os.stat(path)
        native = _native.Module.read(os.fsencode(path))
        if diagnostics := native.take_diagnostics():
            warnings.warn(diagnostics, stacklevel=2)
        return Module(native)

    def __str__(self) -> str:
        return str(self._native)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_native": self._native.to_bytecode()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _native=_native.Module(state["_native"]))
        # Its warnings were given when it was first read.
        self._native.take_diagnostics()

    def save(self, path: StrPath) -> None:
        """As bytecode if the name ends in `.mlirbc`, and else as text."""
        path = Path(path)
        partial = path.with_name(f".{path.name}.{os.getpid()}")
        try:
            with partial.open("wb") as file:
                if path.suffix == ".mlirbc":
                    self._native.write_bytecode(file)
                else:
                    file.write(self._native.to_text(True).encode())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    def _compile(self, options: dict[str, Any]) -> tuple[_native.Executable, _Origin]:
        origin = _Compilation(Module(self._native), Options.parse(options))
        return origin.open(), origin

    def compile(self, target: str = "cpu", **options: Any) -> Compiled:
        """It takes the options of the `torch.compile` backend."""
        return Compiled(*self._compile({"target": target, **options}))

    def compile_library(
        self,
        path: StrPath,
        target: str = "cpu",
        *,
        prefix: str = "",
        header: StrPath = "",
        **options: Any,
    ) -> None:
        """Writes a .so that stands alone, and its C header, as `tensor-compile` does."""
        settings = Options.parse({"target": target, **options}).for_compiler()
        settings |= {"prefix": prefix, "header": os.fspath(header)}
        self._native.write_library(settings, os.fsencode(path))


class _Compilation:
    def __init__(self, module: Module, options: Options) -> None:
        self._module, self._options = module, options

    def open(self) -> _native.Executable:
        return self._module._native.compile(self._options.for_compiler())


class _Library:
    """The bytes of a library's file, which stay the same if the file is replaced."""

    def __init__(self, data: mmap.mmap | bytes) -> None:
        self._data = data

    def __reduce__(self) -> tuple[Any, ...]:
        return _Library, (bytes(self._data),)

    def open(self) -> _native.Executable:
        with os.fdopen(os.memfd_create("tenon-library"), "wb") as file:
            file.write(self._data)
            file.flush()
            return _native.open_library(f"/proc/self/fd/{file.fileno()}".encode())


def load(path: StrPath) -> Compiled:
    """Opens a library that `Module.compile_library` or `tensor-compile` wrote."""
    executable = _native.open_library(os.fsencode(path))
    with open(path, "rb") as file:
        return Compiled(executable, _Library(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)))
