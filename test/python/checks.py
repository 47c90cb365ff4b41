"""Holds compiled programs against eager PyTorch."""

import os
from pathlib import Path

import torch
from tenon import _native
from tenon.importer import decompositions, import_graph
from tenon.importer.boundary import Boundary
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch.utils._pytree import tree_leaves, tree_map_only

ROOT = Path(__file__).parents[2]
TARGET = os.environ.get("TENON_TEST_TARGET", "cpu")
TOLERANCES = {torch.float16: 2e-3, torch.bfloat16: 2e-2, torch.float32: 2e-5, torch.complex64: 2e-5}


def compile_whole(function, dynamic=False, **options):
    options = {"fallback": False, "target": TARGET, **options}
    return torch.compile(
        function, backend="tenon", fullgraph=True, dynamic=dynamic, options=options
    )


def load(source, **options):
    """Compiles the text of a module."""
    return _native.Module(source, "test.mlir").compile({"target": TARGET, **options})


def layout(tensor):
    pairs = zip(tensor.shape, tensor.stride(), strict=True)
    return [stride for size, stride in pairs if size > 1 and tensor.numel()]


def assert_same(got, want, exact=False, strides=True):
    """Allows an error relative to the largest finite element, as sums need."""
    for actual, expected in zip(tree_leaves(got), tree_leaves(want), strict=True):
        if not isinstance(expected, torch.Tensor):
            assert actual == expected
            continue
        inexact = expected.is_floating_point() or expected.is_complex()
        error = TOLERANCES.get(expected.dtype, 1e-12) if inexact and not exact else 0
        finite = expected[expected.isfinite()] if error else torch.zeros(0)
        scale = finite.abs().max().item() if finite.numel() else 0
        torch.testing.assert_close(actual, expected, rtol=error, atol=error * scale, equal_nan=True)
        if exact and expected.is_floating_point():
            zeros = expected == 0
            assert actual[zeros].signbit().equal(expected[zeros].signbit())
        assert not strides or layout(actual) == layout(expected)


def copies(args):
    def copy(tensor):
        return tensor.clone() if tensor.is_contiguous() else tensor

    return tree_map_only(torch.Tensor, copy, args)


def check(function, *args, exact=False, strides=True, **options):
    """Compares the results, and what became of the arguments."""
    ours, theirs = copies(args), copies(args)
    got = compile_whole(function, **options)(*ours)
    assert_same((got, ours), (function(*theirs), theirs), exact, strides)


def capture(function, *args, dynamic=False):
    """The text of the module that the backend would compile. Nothing is computed."""
    texts = []

    def record(module, _):
        texts.append(str(import_graph(module.graph, Boundary(module.graph, ()))))
        outputs = [node.meta["val"] for node in module.graph.output_node().args[0]]
        return make_boxed_func(lambda *_: [torch.empty(0, dtype=each.dtype) for each in outputs])

    torch._dynamo.reset()
    backend = aot_autograd(fw_compiler=record, decompositions=decompositions())
    torch.compile(function, backend=backend, fullgraph=True, dynamic=dynamic)(*args)
    (text,) = texts
    return text
