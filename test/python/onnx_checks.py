"""Holds imported ONNX models against ONNX Runtime."""

import numpy
import onnx
import onnxruntime
import tenon.onnx
from checks import TARGET


def randn(*shape, dtype="float32"):
    return numpy.random.default_rng(shape).standard_normal(shape).astype(dtype)


def randint(high, *shape, dtype="int64", low=0):
    return numpy.random.default_rng(shape).integers(low, high, shape).astype(dtype)


def parse(graph, opset=21, **weights):
    """A model from a graph in ONNX's text, less its name."""
    opsets = f'"": {opset}, "com.microsoft": 1, "local": 1'
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{opsets}]> g {graph}")
    for name, data in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(numpy.asarray(data), name))
    return model


def open_peer(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return onnxruntime.InferenceSession(source, options)


def check(model, *calls, error=2e-5):
    """Compiles once. Each call is a list of arrays."""
    prepared, peer = tenon.onnx.prepare(model, target=TARGET), open_peer(model)
    for arrays in calls:
        names = (each.name for each in peer.get_inputs())
        feed = dict(zip(names, map(numpy.asarray, arrays), strict=True))
        for got, want in zip(prepared.run(feed), peer.run(None, feed), strict=True):
            allowed = error if want.dtype.kind == "f" else 0
            scale = abs(want[numpy.isfinite(want)]).max(initial=0) if allowed else 0
            numpy.testing.assert_allclose(got, want, allowed, allowed * scale, strict=True)


def count_ops(model, name):
    return str(tenon.onnx.load(model)).count(f"tenon.{name} ")
