"""IREE's runtime in this process, for the compiled modules of the `iree-*` targets."""

import ctypes
import importlib.util
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy

from tenon._native import CompileError

#: The address of a row-major tensor, its bytes, its element type such as "f32", and its shape.
Argument = tuple[int, int, str, list[int]]
#: IREE reads the host's memory in place only if it is aligned so.
_ALIGNMENT = 64


def find_tools() -> str:
    """The folder of `iree-compile`."""
    packages = ("iree", "iree.runtime", "iree.compiler")
    for name in packages:
        if not (found := importlib.util.find_spec(name)):
            raise CompileError("the iree-* targets need IREE: pip install 'tenon-mlir[iree]'")
    assert found and found.submodule_search_locations
    return str(Path(found.submodule_search_locations[0]) / "_mlir_libs")


class _Device:
    """It closes with its last session: on Mesa's software device, an open one keeps cores busy."""

    def __init__(self, uri: str) -> None:
        from iree import runtime

        try:
            self.handle = runtime.get_device(uri, cache=False)
        except Exception as error:
            raise RuntimeError(f"{error}; creating device") from None


#: By name, and by number among a session's devices of that name.
_OPEN: weakref.WeakValueDictionary[tuple[str, int], _Device] = weakref.WeakValueDictionary()


class Session:
    """What `iree-run-module` would load with the same `flags`."""

    def __init__(self, flags: Sequence[str]) -> None:
        from iree import runtime

        self._runtime = runtime
        # IREE reports as leaked whatever outlives the interpreter.
        weakref.finalize(self, vars(self).clear)
        given: dict[str, list[str]] = {"--device": [], "--module": [], "--parameters": []}
        for name, _, value in (flag.partition("=") for flag in flags):
            given[name].append(value)
        uris = given["--device"]
        keys = [(uri, uris[:number].count(uri)) for number, uri in enumerate(uris)]
        self._held = [_OPEN.get(key) or _OPEN.setdefault(key, _Device(key[0])) for key in keys]
        self._devices = [device.handle for device in self._held]
        self._is_local = uris[0].startswith("local")

        instance = runtime.VmInstance()
        providers = []
        for scope, _, path in (each.partition("=") for each in given["--parameters"]):
            index = runtime.ParameterIndex()
            index.load(path)
            providers.append(index.create_provider(scope=scope))
        self._module = runtime.VmModule.mmap(instance, given["--module"][0])
        modules = [
            runtime.create_io_parameters_module(instance, *providers),
            runtime.create_hal_module(instance, devices=self._devices),
            self._module,
        ]
        self._context = runtime.VmContext(instance, modules)

    def _import(self, argument: Argument) -> Any:
        address, size, element, shape = argument
        runtime, device = self._runtime, self._devices[0]
        kind = {"i": "INT", "f": "FLOAT", "bf": "BFLOAT"}[element.rstrip("0123456789")]
        element_type = getattr(runtime.HalElementType, f"{kind}_{element.lstrip('ibf')}")
        usage = runtime.BufferUsage.DEFAULT
        # IREE has no buffers without a byte.
        data = (ctypes.c_char * size).from_address(address) if size else bytes(8)
        if self._is_local and size and address % _ALIGNMENT == 0:
            memory = runtime.MemoryType.HOST_LOCAL | runtime.MemoryType.DEVICE_VISIBLE
            buffer = device.allocator.import_host_allocation(data, memory, usage)
        else:
            memory = runtime.MemoryType.DEVICE_LOCAL
            buffer = device.allocator.allocate_buffer_copy(memory, usage, device, data)
        return runtime.HalBufferView(buffer, shape, element_type)

    def _export(self, view: Any) -> tuple[Any, list[int]]:
        runtime = self._runtime
        if 0 in view.shape:
            return b"", view.shape
        buffer, device = view.get_buffer(), self._devices[0]
        if not self._is_local:
            memory = runtime.MemoryType.HOST_LOCAL | runtime.MemoryType.DEVICE_VISIBLE
            usage = runtime.BufferUsage.TRANSFER_TARGET | runtime.BufferUsage.MAPPING_SCOPED
            source, buffer = (
                buffer,
                device.allocator.allocate_buffer(memory, usage, buffer.byte_length()),
            )
            semaphore = device.create_semaphore(0)
            device.queue_copy(source, buffer, [(semaphore, 0)], [(semaphore, 1)])
            runtime.HalFence.create_at(semaphore, 1).wait()
        return buffer.map().asarray([view.byte_length], numpy.dtype("uint8")), view.shape

    def call(self, name: str, arguments: Sequence[Argument]) -> list[tuple[Any, list[int]]]:
        """Returns the bytes and the shape of each result."""
        runtime = self._runtime
        inputs, outputs = runtime.VmVariantList(len(arguments)), runtime.VmVariantList(1)
        for argument in arguments:
            inputs.push_ref(self._import(argument))
        function = self._module.lookup_function(name)
        assert function is not None
        self._context.invoke(function, inputs, outputs)
        views = (outputs.get_as_object(n, runtime.HalBufferView) for n in range(len(outputs)))
        return list(map(self._export, views))
