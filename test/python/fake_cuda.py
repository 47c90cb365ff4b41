"""Traces on CUDA tensors that have no memory, and runs the graphs on the emulator."""

import contextlib
import math
from unittest import mock

import torch
import torch.nn.functional as F
from tenon.importer import decompositions, import_graph
from tenon.importer.boundary import Boundary
from tenon.random_bits import hoist_seeds
from torch._functorch.aot_autograd import aot_function, make_boxed_func
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.overrides import TorchFunctionMode

aten = torch.ops.aten


# PyTorch learns these shapes by running the ops on a GPU.
@torch.library.register_fake("aten::_thnn_fused_gru_cell")
def _(of_input, of_hidden, hidden, *biases):
    return torch.empty_like(hidden), hidden.new_empty(hidden.size(0), 5 * hidden.size(1))


@torch.library.register_fake("aten::_thnn_fused_gru_cell_backward")
def _(grad, workspace, has_bias):
    gates = [grad.new_empty(grad.size(0), 3 * grad.size(1)) for _ in range(2)]
    return *gates, torch.empty_like(grad), *(x.sum(0) if has_bias else None for x in gates)


def compile_graph(graph):
    """It takes the CPU's tensors in place of the GPU's, and raises if an op is left to eager."""
    seeded = hoist_seeds(graph.owning_module)[0].graph
    boundary = Boundary(seeded, ())
    function = import_graph(seeded, boundary).compile({"target": "cuda-emulated"})["main"]
    seeds = boundary.inputs[len(graph.find_nodes(op="placeholder")) :]

    def call(args):
        args = [*args, *(torch.randint(2**62, each.meta["val"].shape) for each in seeds)]
        return boundary.finish(args, function(args))

    return call


@contextlib.contextmanager
def faking(args, device):
    """Gives tensors like `args` that need no gradient."""
    with (
        FakeTensorMode(shape_env=ShapeEnv(), static_shapes=True, allow_non_fake_inputs=True),
        mock.patch.object(torch.compiler, "_is_compiling_flag", True),
    ):
        yield [torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device=device) for x in args]


def trace(function, args):
    """The graph that the backend would get."""
    graphs = []

    def record(module, _):
        graphs.append(module.graph)
        return make_boxed_func(module.forward)

    options = {"decompositions": decompositions(), "keep_inference_input_mutations": True}
    with faking(args, "cuda") as fakes:
        aot_function(function, record, **options)(*fakes)
    (graph,) = graphs
    return graph


def run(function, *args):
    """Its results, as a list."""
    return compile_graph(trace(function, args))([x.detach() for x in args])


def move_graph(function, args, source, target):
    """The ops that it runs on one device, as a function of the other's tensors."""
    with faking(args, source) as fakes:
        module = make_fx(function)(*fakes)
    for node in module.graph.nodes:
        if "device" in node.kwargs:
            node.update_kwarg("device", torch.device(target))
    module.recompile()
    return module


def add_gradients(function, args, grad):
    """A function of `grad` and the arguments, which gives the result and the gradients.

    Autograd's engine needs a driver for CUDA tensors, so it differentiates CUDA's ops on the CPU's.
    """
    forward = move_graph(function, args, "cuda", "cpu")

    def step(grad, *given):
        own = [x.detach().requires_grad_(y.requires_grad) for x, y in zip(given, args, strict=True)]
        with torch.enable_grad():
            result = forward(*own)
        leaves = [x for x in own if x.requires_grad]
        gradients = torch.autograd.grad(result, leaves, grad.to(result.dtype), allow_unused=True)
        return result, *(x for x in gradients if x is not None)

    return move_graph(step, [grad, *args], "cpu", "cuda")


def run_with_gradients(function, args, grad):
    result, *gradients = run(add_gradients(function, args, grad), grad, *args)
    return result, gradients


@contextlib.contextmanager
def autocast(dtype):
    """`torch.autocast` turns itself off where there is no GPU."""
    before = torch.get_autocast_dtype("cuda")
    torch.set_autocast_dtype("cuda", dtype)
    torch.set_autocast_enabled("cuda", True)
    try:
        yield
    finally:
        torch.set_autocast_enabled("cuda", False)
        torch.set_autocast_dtype("cuda", before)
        torch.clear_autocast_cache()


def attend(
    kind, query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, scale=None, **_
):
    """All results of the "flash", "efficient" or "cudnn" op."""
    op = getattr(aten, f"_scaled_dot_product_{kind}_attention")
    if torch.is_autocast_enabled("cuda"):
        query, key, value = (x.to(torch.get_autocast_dtype("cuda")) for x in (query, key, value))
    if kind == "flash":
        assert attn_mask is None
        return op(query, key, value, dropout_p, is_causal, scale=scale)
    if attn_mask is not None:
        if attn_mask.dtype == torch.bool:
            attn_mask = torch.where(attn_mask, 0, -math.inf)
        attn_mask = attn_mask.to(query.dtype).expand(*query.shape[:3], key.size(2))
    return op(query, key, value, attn_mask, True, dropout_p, is_causal, scale=scale)


class ChosenKernels(TorchFunctionMode):
    """PyTorch asks the GPU which attention and which batch norm it can run."""

    def __init__(self, attention):
        super().__init__()
        self.attention = attention

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function is F.scaled_dot_product_attention:
            return attend(self.attention, *args, **kwargs or {})[0]
        if function is F.batch_norm:
            return self.normalize(*args, **kwargs)
        return function(*args, **kwargs or {})

    @staticmethod
    def normalize(x, mean, variance, weight, bias, training, momentum, eps):
        return aten.cudnn_batch_norm(x, weight, bias, mean, variance, training, momentum, eps)[0]
