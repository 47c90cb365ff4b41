"""How compiled code gets at PyTorch's generators.

It takes the state of the CPU's as an argument. A GPU's gives it seeds, which are keys for Philox.
"""

import contextlib
import copy
import threading
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._guards import detect_fake_mode
from torch._prims.rng_prims import run_and_save_rng_state, run_with_rng_state
from torch.fx import GraphModule, map_arg
from torch.utils.checkpoint import CheckpointPolicy

from tenon.boxing import Call, boxed

aten = torch.ops.aten

#: A draw of one number in this range is a seed. PyTorch's passes know not to merge or repeat it.
SEED_RANGE = (-(2**63), 2**63 - 1)
_WORD = 2**32 - 1
#: Of the state of the CPU's generator, in int64.
GENERATOR_SIZE = 632

#: A custom op may call compiled code again.
_generator_lock = threading.RLock()


def with_generator(call: Call) -> Call:
    """`call` updates one more argument, the state. Such calls take turns, so no two draw alike."""

    def run(arguments: list[Any]) -> Any:
        with _generator_lock:
            state = torch.get_rng_state()
            results = call([*arguments, state.view(torch.int64)])
            torch.set_rng_state(state)
        return results

    return run


@torch.library.custom_op(
    "tenon::pairwise_normal", mutates_args=(), tags=[torch.Tag.nondeterministic_seeded]
)
def _pairwise_normal(size: Sequence[int], *, device: torch.device) -> Tensor:
    """`tenon.randn pairwise`, which eager uses for a tensor with gaps."""
    gapped = torch.empty(*size, 2, dtype=torch.float64, device=device)[..., 0]
    return gapped.normal_().clone(memory_format=torch.contiguous_format)


_pairwise_normal.register_fake(
    lambda size, *, device: torch.empty(size, dtype=torch.float64, device=device)
)
PAIRWISE_NORMAL = torch.ops.tenon.pairwise_normal.default


def draw_seed(device: torch.device) -> Tensor:
    seed: Tensor = aten.randint.low(*SEED_RANGE, [], device=device)
    return seed


@torch.library.custom_op("tenon::philox", mutates_args=())
def _philox(key: Tensor, counter: Tensor) -> Tensor:
    """`tenon.philox` on int64. Eager runs this only if the rest of its graph falls back too."""
    keys = [key & _WORD, key >> 32 & _WORD]
    words = [counter & _WORD, counter >> 32 & _WORD, *[torch.zeros_like(counter)] * 2]
    for _ in range(10):
        first, second = words[0] * 0xD2511F53, words[2] * 0xCD9E8D57
        mixed = second >> 32 ^ words[1] ^ keys[0], second, first >> 32 ^ words[3] ^ keys[1], first
        words = [word & _WORD for word in mixed]
        keys = [keys[0] + 0x9E3779B9, keys[1] + 0xBB67AE85]
    return words[1] << 32 | words[0]


_philox.register_fake(torch.bitwise_xor)
PHILOX = torch.ops.tenon.philox.default


def draw_bits(seed: Tensor, shape: Sequence[int]) -> Tensor:
    """The same seed gives the same int64."""
    counter = torch.zeros((), dtype=torch.long, device=seed.device)
    for size in shape:
        counter = counter[..., None] * size + torch.arange(size, device=seed.device)
    bits: Tensor = PHILOX(seed, counter)
    return bits


def draw_mask(seed: Tensor, shape: Sequence[int], dropped: float) -> Tensor:
    """Each element is false with the probability `dropped`."""
    return draw_bits(seed, shape) & _WORD >= round(dropped * 2**32)


def keep_seeds(joint: GraphModule) -> None:
    """Makes a checkpoint save its seeds for the backward pass, where it would draw them again."""
    for nodes in _find_seeds(joint.graph).values():
        for node in nodes:
            node.meta["recompute"] = CheckpointPolicy.MUST_SAVE


def trace_checkpoints(graph: torch.fx.Graph) -> None:
    """The partitioner wraps each checkpointed draw in a node that has no traced value."""
    for node in graph.find_nodes(op="call_function", target=run_and_save_rng_state):
        node.meta["val"] = [
            user.meta["val"] for user in sorted(node.users, key=lambda x: x.args[1])
        ]
    for node in graph.find_nodes(op="call_function", target=run_with_rng_state):
        traced: Any = map_arg((node.args, node.kwargs), lambda each: each.meta["val"])
        (state, op, *args), kwargs = traced
        with detect_fake_mode([state]) or contextlib.nullcontext():
            node.meta["val"] = op(*args, **kwargs)


def hoist_seeds(module: GraphModule) -> tuple[GraphModule, Callable[[Call], Call]]:
    """A graph that takes its seeds as a last argument for each GPU, and what wraps a call of it.

    PyTorch's generator lives on the host, so the wrapper draws all seeds of a call at once.
    """
    graph = copy.deepcopy(module.graph) if _find_seeds(module.graph) else None
    if not graph:
        return module, lambda call: call
    counts = {}
    for device, nodes in _find_seeds(graph).items():
        counts[device] = len(nodes)
        others = (node for node in graph.nodes if node.op != "placeholder")
        with graph.inserting_before(next(others)):
            seeds = graph.placeholder(f"seeds_{len(counts)}")
        with nodes[0].meta["val"].fake_mode:
            seeds.meta["val"] = nodes[0].meta["val"].new_empty(len(nodes))
            for position, node in enumerate(nodes):
                node.target, node.args, node.kwargs = aten.select.int, (seeds, 0, position), {}
                node.meta["val"] = seeds.meta["val"][position]

    def wrap(call: Call) -> Call:
        def run(arguments: list[Any]) -> Any:
            for device, count in counts.items():
                arguments.append(torch.randint(*SEED_RANGE, (count,), device=device))
            return call(arguments)

        return boxed(run)

    return GraphModule(module, graph), wrap


def _find_seeds(graph: torch.fx.Graph) -> dict[torch.device, list[torch.fx.Node]]:
    seeds: dict[torch.device, list[torch.fx.Node]] = {}
    for node in graph.find_nodes(op="call_function", target=aten.randint.low):
        traced = node.meta["val"]
        if node.args == (*SEED_RANGE, []) and traced.is_cuda and traced.dtype == torch.long:
            seeds.setdefault(traced.device, []).append(node)
    return seeds
