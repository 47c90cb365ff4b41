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
from torch.utils._pytree import tree_leaves

from tenon._native import CompileError
from tenon.errors import FallbackWarning, UnsupportedError
from tenon.freezing import FrozenStates
from tenon.importer import decompositions, import_graph
from tenon.importer.boundary import Boundary
from tenon.options import Options

# How the compiler words what is valid, but cannot be lowered or run.
_REFUSALS = ("op has no lowering", "the target lacks the device")


def _find_gpu(graph: torch.fx.Graph) -> int | None:
    """The index of the first CUDA device that the graph has a tensor on."""
    for traced in tree_leaves([node.meta.get("val") for node in graph.nodes]):
        if isinstance(traced, torch.Tensor) and traced.is_cuda:
            return traced.device.index or 0
    return None


def _adapt(options: Options, gpu: int | None) -> Options:
    """Fills in what PyTorch's tensors and settings decide."""
    if gpu is None:
        return options
    if options.target == "cuda-emulated" or options.target.startswith("iree-"):
        raise UnsupportedError(
            f"the target lacks the device cuda: {options.target} takes CPU tensors"
        )
    tf32 = options.tf32 or torch.backends.cuda.matmul.fp32_precision == "tf32"
    return dataclasses.replace(options, target=options.target or "cuda", tf32=tf32)


def _weight_positions() -> Sequence[int]:
    context = torch._guards.TracingContext.try_get()
    return context.fw_metadata.static_input_indices if context and context.fw_metadata else ()


def _compile(graph: torch.fx.Graph, options: Options) -> Callable[[list[Any]], list[Any]]:
    gpu = _find_gpu(graph)
    options = _adapt(options, gpu)
    boundary = Boundary(graph, _weight_positions() if options.freezing else ())
    module = import_graph(graph, boundary)
    try:
        function = module.compile(options.for_compiler())["main"]
    except CompileError as error:
        if any(refusal in str(error) for refusal in _REFUSALS):
            raise UnsupportedError(str(error)) from None
        raise
    states = FrozenStates(boundary.frozen)
    finish = boundary.finish

    def run(arguments: list[Any]) -> list[Any]:
        return finish(arguments, function(arguments, states.get(arguments), gpu))

    run._boxed_call = True  # type: ignore[attr-defined]
    return run


def _compile_or_fall_back(module: torch.fx.GraphModule, _: object, options: Options) -> Any:
    try:
        return _compile(module.graph, options)
    except UnsupportedError as error:
        if not options.fallback:
            raise
        warnings.warn(f"a graph runs in eager PyTorch:\n{error}", FallbackWarning, stacklevel=1)
        return make_boxed_func(module.forward)


def backend(
    module: torch.fx.GraphModule,
    example_inputs: list[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Any:
    """Compiles a graph that Dynamo captured. Tenon has one `mode`, and ignores that argument."""
    parsed = Options.parse(options or {})
    # Weights that get gradients are about to change.
    training = functools.partial(
        _compile_or_fall_back, options=dataclasses.replace(parsed, freezing=False)
    )
    return aot_autograd(
        fw_compiler=training,
        bw_compiler=training,
        inference_compiler=functools.partial(_compile_or_fall_back, options=parsed),
        partition_fn=min_cut_rematerialization_partition,
        decompositions=decompositions(),
        keep_inference_input_mutations=True,
    )(module, example_inputs)
