"""A program in Tenon's dialect, and the functions that it compiles to."""

import os
import sys
from collections import defaultdict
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
        #: What each function derives from its weights, such as packed matrices.
        self._states = defaultdict[str, _native.FrozenState](_native.FrozenState)

    def _run(self, name: str, arguments: list[Any]) -> list[Any]:
        function = self._executable[name]
        tensor = getattr(sys.modules.get("torch"), "Tensor", ())
        arrays = [each for each in arguments if hasattr(each, "__dlpack__")]
        if not arrays or not all(isinstance(each, tensor) for each in arrays):
            return function.call_with_arrays(arguments, self._states[name])
        gpu = next((each.device.index for each in arrays if each.is_cuda), None)
        resolved = [
            x.resolve_conj().resolve_neg() if isinstance(x, tensor) else x for x in arguments
        ]
        return function(resolved, self._states[name], gpu)

    def __getitem__(self, name: str) -> Callable[..., Any]:
        self._executable[name]

        def call(*arguments: Any) -> Any:
            results = self._run(name, list(arguments))
            return results[0] if len(results) == 1 else tuple(results)

        return call

    def __call__(self, *arguments: Any) -> Any:
        return self["main"](*arguments)


class Module:
    """What `tenon.export` and `tenon.Builder` make. It prints without the data of its weights."""

    def __init__(self, native: _native.Module) -> None:
        self._native = native

    @staticmethod
    def read(path: StrPath) -> "Module":
        """From text or bytecode."""
        return Module(_native.Module(Path(path).read_bytes(), os.fspath(path)))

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
