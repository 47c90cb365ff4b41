"""The `torch.compile` backend."""

import dataclasses
import functools
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.fx import Graph, GraphModule
from torch.utils._pytree import tree_leaves

from tenon._native import CompileError
from tenon.decompositions import decompositions
from tenon.errors import FallbackWarning, UnsupportedError
from tenon.freezing import FrozenStates
from tenon.importer import import_graph
from tenon.importer.boundary import Boundary
from tenon.options import Options
from tenon.partition import Call, Partition

# How the compiler words what is valid, but cannot be lowered or run.
_REFUSALS = ("op has no lowering", "the target lacks the device")


class Observer:
    """Hears what becomes of the graphs of one compilation."""

    wants_remarks = False

    def compiled(self, graph: Graph, remarks: str) -> None:
        """A graph, or a part of one."""

    def fell_back(self, refusals: Mapping[torch.fx.Node, str]) -> None:
        reasons = "\n".join(dict.fromkeys(refusals.values()))
        warnings.warn(
            f"part of a graph runs in eager PyTorch:\n{reasons}", FallbackWarning, stacklevel=1
        )


def _find_gpu(graph: Graph) -> int | None:
    """The index of the first CUDA device that the graph has a tensor on."""
    for traced in tree_leaves([node.meta.get("val") for node in graph.nodes]):
        if isinstance(traced, torch.Tensor) and traced.is_cuda:
            return traced.device.index or 0
    return None


def _adapt(options: Options, gpu: int | None) -> Options:
    """Fills in what PyTorch's tensors and settings decide."""
    if gpu is None:
        return options
    if options.target in ("cuda-emulated", "interpreter") or options.target.startswith("iree-"):
        raise UnsupportedError(
            f"the target lacks the device cuda: {options.target} takes CPU tensors"
        )
    tf32 = options.tf32 or torch.backends.cuda.matmul.fp32_precision == "tf32"
    return dataclasses.replace(options, target=options.target or "cuda", tf32=tf32)


def _weight_positions() -> Sequence[int]:
    context = torch._guards.TracingContext.try_get()
    return context.fw_metadata.static_input_indices if context and context.fw_metadata else ()


def _compile(graph: Graph, weights: Sequence[int], options: Options, observer: Observer) -> Call:
    gpu = _find_gpu(graph)
    settings = _adapt(options, gpu).for_compiler() | {
        "explain": str(observer.wants_remarks).lower()
    }
    boundary = Boundary(graph, weights)
    module = import_graph(graph, boundary)
    try:
        function = module.compile(settings)["main"]
    except CompileError as error:
        if any(refusal in str(error) for refusal in _REFUSALS):
            raise UnsupportedError(str(error)) from None
        raise
    observer.compiled(graph, module.take_diagnostics())
    states = FrozenStates(boundary.frozen)
    finish = boundary.finish

    def run(arguments: list[Any]) -> list[Any]:
        return finish(arguments, function(arguments, states.get(arguments), gpu))

    run._boxed_call = True  # type: ignore[attr-defined]
    return run


def _compile_or_split(module: GraphModule, _: object, options: Options, observer: Observer) -> Any:
    weights = _weight_positions() if options.freezing else ()
    compile = functools.partial(_compile, options=options, observer=observer)
    try:
        return compile(module.graph, weights)
    except UnsupportedError:
        if not options.fallback:
            raise
    partition = Partition(module, weights, compile)
    if partition.refusals:
        observer.fell_back(partition.refusals)
    return make_boxed_func(partition.module.forward)


def make_backend(options: Options, observer: Observer) -> Callable[..., Any]:
    # Weights that get gradients are about to change.
    changing = dataclasses.replace(options, freezing=False)
    training = functools.partial(_compile_or_split, options=changing, observer=observer)
    compiler: Callable[..., Any] = aot_autograd(
        fw_compiler=training,
        bw_compiler=training,
        inference_compiler=functools.partial(_compile_or_split, options=options, observer=observer),
        partition_fn=min_cut_rematerialization_partition,
        decompositions=decompositions(),
        keep_inference_input_mutations=True,
    )
    return compiler


def backend(
    module: GraphModule,
    example_inputs: list[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Any:
    """Compiles a graph that Dynamo captured. Tenon has one `mode`, and ignores that argument."""
    return make_backend(Options.parse(options or {}), Observer())(module, example_inputs)
