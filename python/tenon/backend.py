"""The `torch.compile` backend."""

import dataclasses
import functools
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.exc import TorchDynamoException
from torch._functorch.aot_autograd import make_boxed_func
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch._guards import detect_fake_mode
from torch.fx import Graph, GraphModule, Node
from torch.fx._lazy_graph_module import _LazyGraphModule
from torch.utils._pytree import tree_leaves

from tenon import _native, value_ranges
from tenon._native import CompileError
from tenon.boxing import Call, boxed
from tenon.capturing import Capture, Role
from tenon.corrections import correct
from tenon.decompositions import decompositions
from tenon.decompositions.fidelity import eager_strides_in
from tenon.decompositions.functionalization import writes_keep_strides
from tenon.errors import (
    DecompositionError,
    FallbackWarning,
    InvalidProgramError,
    RejectedByEagerError,
    UnsupportedError,
)
from tenon.freezing import FrozenStates
from tenon.importer import import_graph, lines
from tenon.importer.boundary import Boundary
from tenon.importer.custom_ops import CustomOps
from tenon.importer.registry import HOST_ONLY
from tenon.options import HOST_TARGET, Options, spell
from tenon.partition import Partition
from tenon.random_bits import hoist_seeds, keep_seeds, trace_checkpoints, with_generator
from tenon.reproducing import save_reproducer

#: Tenon has no search to run for longer, so each of Inductor's modes asks for its fastest setting.
_MODES = {
    "default": {},
    "reduce-overhead": {"freezing": True, "cuda_graphs": True},
    "max-autotune": {"freezing": True, "cuda_graphs": True},
    "max-autotune-no-cudagraphs": {"freezing": True},
}
#: It compiles with any options that are valid on this machine.
_SMALLEST_PROGRAM = """func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %y = tenon.exp %x : (tensor<2xf32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}"""

KernelObserver = Callable[[str | None], None]
#: What each of the compiler's remarks is about.
Facts = Sequence[Mapping[str, str]]


class Observer:
    """Hears what becomes of the graphs of one compilation."""

    wants_remarks = False

    def compiled(self, graph: Graph, facts: Facts) -> KernelObserver | None:
        """A graph, or a part of one. It may return what is to observe its kernels."""
        return None

    def fell_back(self, refusals: Mapping[Node, str]) -> None:
        reasons = "\n".join(locate(refusals))
        path, line = lines.users_line(next(iter(refusals)))
        message = f"part of a graph runs in eager PyTorch:\n{reasons}"
        warnings.warn_explicit(message, FallbackWarning, path, line, module=__name__)


def locate(refusals: Mapping[Node, str]) -> list[str]:
    """Each reason once, with the user's line before it."""
    nodes: dict[str, Node] = {}
    for node, reason in refusals.items():
        nodes.setdefault(reason, node)
    located = []
    for reason, node in nodes.items():
        line = lines.users_line(node)
        located.append(reason if f"{line[0]}:" in reason else f"{lines.spell(line)}: {reason}")
    return located


def _find_gpu(graph: Graph) -> int | None:
    """The index of the first CUDA device that the graph has a tensor on."""
    for traced in tree_leaves([node.meta.get("val") for node in graph.nodes]):
        if isinstance(traced, torch.Tensor) and traced.is_cuda:
            return traced.device.index or 0
    return None


def _adapt(options: Options, gpu: int | None) -> Options:
    """Fills in the target that PyTorch's tensors decide."""
    if gpu is None:
        return options
    target = options.target or next(filter(_native.takes_cuda_tensors, _native.targets()))
    # The compiler reports a name that is no target's.
    if target in _native.targets() and not _native.takes_cuda_tensors(target):
        raise UnsupportedError(f"the target lacks the device cuda: {target} takes CPU tensors")
    return dataclasses.replace(options, target=target)


def read_gpu_flags(has_gpu_tensors: bool) -> tuple[str, ...]:
    """The compiler's options that PyTorch's global settings turn on now."""
    backends: Any = torch.backends
    convolving = backends.cudnn.conv if backends.cudnn.enabled else backends.cuda.matmul
    flags = {
        "deterministic": torch.are_deterministic_algorithms_enabled(),
        "tf32_matmuls": has_gpu_tensors and backends.cuda.matmul.fp32_precision == "tf32",
        "tf32_convolutions": has_gpu_tensors and convolving.fp32_precision == "tf32",
    }
    return tuple(name for name, is_on in flags.items() if is_on)


def _weight_positions() -> Sequence[int]:
    context = torch._guards.TracingContext.try_get()
    return context.fw_metadata.static_input_indices if context and context.fw_metadata else ()


def _compile_module(
    module: _native.Module, settings: dict[str, str], suspects: Sequence[Node]
) -> _native.Function:
    """A refusal names no node. The `suspects` are left to eager first, and the rest tried again."""
    try:
        return module.compile(settings)["main"]
    except _native.RefusalError as error:
        raise UnsupportedError(str(error), nodes=suspects) from None
    except CompileError as error:
        error.module = module  # type: ignore[attr-defined]
        raise


def _compile_within(graph: Graph, boundary: Boundary, options: Options, observer: Observer) -> Call:
    gpu = _find_gpu(graph)
    options = _adapt(options, gpu)
    settings = options.for_compiler() | spell({"explain": observer.wants_remarks})
    custom_ops = CustomOps(boundary)
    module = import_graph(graph, boundary, custom_ops=custom_ops)
    prepare, finish = boundary.prepare, boundary.finish
    calls = {call.node for call in custom_ops.calls.values()}
    suspects = [*boundary.draws, *(x for x in graph.nodes if x.target in HOST_ONLY or x in calls)]

    def build(flags: tuple[str, ...]) -> Call:
        chosen = settings | spell(dict.fromkeys(flags, True))
        function = _compile_module(module, chosen, suspects)
        watcher = observer.compiled(graph, module.take_facts())
        states = FrozenStates(boundary.frozen)

        def run(arguments: list[Any]) -> list[Any]:
            given, external = prepare(arguments), custom_ops.bind(arguments) if calls else None
            try:
                return finish(
                    arguments, function(given, states.get(arguments), gpu, watcher, external)
                )
            except _native.MatrixError as error:
                raise torch.linalg.LinAlgError(str(error)) from None

        return with_generator(run) if boundary.draws else run

    if _native.reads_option(options.target, "deterministic"):
        # Dynamo does not trace again for all of these settings, so each call reads them.
        variants = functools.cache(build)
        variants(read_gpu_flags(gpu is not None))

        def call(arguments: list[Any]) -> list[Any]:
            return variants(read_gpu_flags(gpu is not None))(arguments)

        return call
    return build(())


def _compile(graph: Graph, weights: Sequence[int], options: Options, observer: Observer) -> Call:
    boundary = Boundary(graph, weights)
    compile = functools.partial(_compile_within, graph, boundary, options, observer)
    call = compile()
    if ranges := boundary.value_ranges:
        boundary.value_ranges = {}
        call = value_ranges.guard(call, ranges, compile)
    return boxed(call)


def _first_op(module: GraphModule) -> Node:
    nodes = list(module.graph.nodes)
    first: Node = next((node for node in nodes if node.op.startswith("call_")), nodes[0])
    return first


def _run_in_eager(
    module: GraphModule, report: Callable[[], None] = lambda: None
) -> Callable[..., Any]:
    """Eager may show that the program is at fault, so `report` waits for a call that succeeds."""
    report = functools.cache(report)
    # Until then its `forward` prints a traceback of generated code with each error.
    _LazyGraphModule.force_recompile(module)

    def run(*arguments: Any) -> Any:
        results = module.forward(*arguments)
        report()
        return results

    return run


def _survive_bug(
    error: Exception, module: GraphModule, options: Options, observer: Observer
) -> Callable[..., Any]:
    def report() -> None:
        folder = save_reproducer(error, module, options.for_compiler())
        cause = str(error).partition("\n")[0]
        reason = (
            f"Tenon failed to compile this graph, which is a bug. Please report it with the "
            f"reproducer in {folder}. The error was: {cause}"
        )
        observer.fell_back({_first_op(module): reason})

    return _run_in_eager(module, report)


def _split(module: GraphModule, options: Options, observer: Observer) -> Any:
    weights = _weight_positions() if options.freezing else ()
    compile = functools.partial(_compile, options=options, observer=observer)
    try:
        return compile(module.graph, weights), {}
    except UnsupportedError:
        if not options.fallback:
            raise
    partition = Partition(module, weights, compile)
    return make_boxed_func(partition.module.forward), partition.refusals


def _compile_or_fall_back(
    module: GraphModule, options: Options, observer: Observer
) -> tuple[Any, bool]:
    """The call, and whether none of it is left to eager."""
    try:
        call, refusals = _split(module, options, observer)
    except (InvalidProgramError, TorchDynamoException):
        raise
    except Exception as error:
        if not options.fallback:
            raise
        # A bad option, or a missing tool or driver, is no bug. It fails this compilation too.
        settings = _adapt(options, _find_gpu(module.graph)).for_compiler()
        _native.Module(_SMALLEST_PROGRAM).compile(settings | {"keep": ""})
        return make_boxed_func(_survive_bug(error, module, options, observer)), False
    if refusals:
        observer.fell_back(refusals)
    return call, not refusals


def _compile_traced(
    module: GraphModule,
    _: object,
    role: Role,
    options: Options,
    observer: Observer,
    capture: Capture,
    annotate: Callable[[Graph], None],
) -> Any:
    """Compiles a graph of ATen ops from AOTAutograd."""
    if role != "inference":
        # Weights that get gradients are about to change.
        options = dataclasses.replace(options, freezing=False)
    annotate(module.graph)
    seeded, supply_seeds = hoist_seeds(module)
    call, is_whole = _compile_or_fall_back(seeded, options, observer)
    call = supply_seeds(call)
    if options.cuda_graphs:
        return capture.wrap(call, module.graph, role, _weight_positions(), is_whole)
    return call


def _partition(joint: GraphModule, *args: Any, **kwargs: Any) -> Any:
    keep_seeds(joint)
    passes = min_cut_rematerialization_partition(joint, *args, **kwargs)
    for module in passes:
        trace_checkpoints(module.graph)
    return passes


def _correct(module: GraphModule) -> None:
    try:
        correct(module)
    except (UnsupportedError, RejectedByEagerError, TorchDynamoException):
        raise
    except Exception as error:
        raise DecompositionError(f"cannot correct the captured graph: {error}") from error


def make_backend(options: Options, observer: Observer) -> Callable[..., Any]:
    def trace(module: GraphModule, example_inputs: list[Any]) -> Any:
        capture = Capture(lambda: read_gpu_flags(has_gpu_tensors=True))
        uses_ranges = options.freezing and options.target in ("", HOST_TARGET)
        compile = functools.partial(
            _compile_traced,
            options=options,
            observer=observer,
            capture=capture,
            annotate=value_ranges.survey(example_inputs if uses_ranges else ()),
        )
        return aot_autograd(
            fw_compiler=functools.partial(compile, role="forward"),
            bw_compiler=functools.partial(compile, role="backward"),
            inference_compiler=functools.partial(compile, role="inference"),
            partition_fn=_partition,
            decompositions=decompositions(),
            keep_inference_input_mutations=True,
        )(module, example_inputs)

    def refuse(error: UnsupportedError, module: GraphModule) -> None:
        if not options.fallback:
            raise error
        observer.fell_back(dict.fromkeys(error.nodes or [_first_op(module)], str(error)))

    def compile_captured(module: GraphModule, example_inputs: list[Any]) -> Any:
        try:
            _correct(module)
            with eager_strides_in(detect_fake_mode(example_inputs)), writes_keep_strides():
                return trace(module, example_inputs)
        except UnsupportedError as error:
            refuse(error, module)
            return _run_in_eager(module)
        except RejectedByEagerError as error:
            # The call is about to raise eager's own error, unless the stand-ins were to blame.
            refusal = UnsupportedError(
                f"Tenon lacks an op whose operands eager may refuse: {error}"
            )
            return _run_in_eager(module, lambda: refuse(refusal, module))
        except DecompositionError as error:
            if not options.fallback:
                raise
            return _survive_bug(error, module, options, observer)

    return compile_captured


def backend(
    module: GraphModule,
    example_inputs: list[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Any:
    """Compiles a graph that Dynamo captured."""
    if (mode or "default") not in _MODES:
        raise ValueError(f"Tenon has no mode {mode!r}; it has {', '.join(_MODES)}")
    chosen = Options.parse({**_MODES[mode or "default"], **(options or {})})
    return make_backend(chosen, Observer())(module, example_inputs)
