"""`onnx.backend`'s interface."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy
import onnx
from onnx.backend import base

from tenon import _native
from tenon.errors import UnsupportedError
from tenon.onnx.files import Source
from tenon.onnx.model import load


class Prepared(base.BackendRep):
    def __init__(self, model: Source, target: str, options: Mapping[str, Any]) -> None:
        module = load(model)
        self._compiled = module.compile(target, **options)
        self._outputs = base.namedtupledict("Outputs", list(module.signature.outputs))

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """`inputs` is a list of arrays, a dictionary of them, or one array."""
        if isinstance(inputs, Mapping):
            results = self._compiled(**{name: numpy.asarray(x) for name, x in inputs.items()})
        else:
            listed = inputs if isinstance(inputs, Sequence) else [inputs]
            results = self._compiled(*map(numpy.asarray, listed))
        return self._outputs(*results if isinstance(results, tuple) else [results])


def supports_device(device: str) -> bool:
    """Whether Tenon can run a model there now: on "CPU", or on "CUDA" if there is a GPU."""
    if device.lower() not in ("cuda", "cuda:0"):
        return device.lower() in ("cpu", "cpu:0")
    try:
        run_node(onnx.helper.make_node("Neg", ["x"], ["y"]), [numpy.ones(1, "float32")], device)
    except (_native.CompileError, _native.ExecutionError, _native.LoadError):
        return False
    return True


def prepare(model: Source, device: str = "CPU", **options: Any) -> Prepared:
    """The options are those of `Module.compile`. A `target` among them overrides `device`."""
    if (target := device.lower().removesuffix(":0")) not in ("cpu", "cuda"):
        raise UnsupportedError(f"Tenon lacks the device {device!r}; it has 'CPU' and 'CUDA'")
    # ONNX's test runner passes its tolerances on.
    options = {name: value for name, value in options.items() if name not in ("atol", "rtol")}
    return Prepared(model, options.pop("target", target), options)


def is_compatible(model: Source, device: str = "CPU", **options: Any) -> bool:
    try:
        load(model)
    except UnsupportedError:
        return False
    return supports_device(device)


def run_model(model: Source, inputs: Any, device: str = "CPU", **options: Any) -> tuple[Any, ...]:
    return prepare(model, device, **options).run(inputs)


def run_node(
    node: onnx.NodeProto,
    inputs: Sequence[Any],
    device: str = "CPU",
    outputs_info: Any = None,
    opset_version: int | None = None,
    **options: Any,
) -> tuple[Any, ...]:
    """`inputs` has an array for each input that the node names."""
    helper = onnx.helper
    feed = dict(zip(filter(None, node.input), map(numpy.asarray, inputs), strict=True))
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in feed.items()
    ]
    outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
    opsets = {node.domain: 1, "": opset_version or onnx.defs.onnx_opset_version()}
    model = helper.make_model(
        helper.make_graph([node], node.op_type, declared, outputs),
        opset_imports=[helper.make_opsetid(*each) for each in opsets.items()],
    )
    return run_model(model, feed, device, **options)
