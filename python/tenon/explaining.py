"""`tenon.explain`: what becomes of a model."""

import dataclasses
import re
import shutil
import statistics
import textwrap
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import torch
from torch.fx import Graph, Node
from torch.utils._pytree import tree_leaves

from tenon.backend import Facts, KernelObserver, Observer, locate, make_backend
from tenon.importer import lines, types
from tenon.options import Options
from tenon.profiling import Stopwatch

#: The folders of a path, before a file's name and a line.
_FOLDERS = re.compile(r"(?<!\S)/\S*/(?=[^/\s]+:\d+)")
_TIMED_CALLS = 10
_REMARKS = {"fusion": "not fused", "copy": "copied", "in-place": "not updated in place"}


@dataclasses.dataclass(frozen=True)
class Promotion:
    """An op converts a tensor that the program did not cast."""

    line: str
    op: str
    source: str
    result: str

    @property
    def widens(self) -> bool:
        """Whether it makes a tensor f64, or takes a float from 16 bits to 32."""
        return "f64" in self.result or ("f16" in self.source and "f32" in self.result)

    def __str__(self) -> str:
        flag = " (widens)" if self.widens else ""
        return f"{self.line}: {self.op} promotes {self.source} to {self.result}{flag}"


@dataclasses.dataclass
class Kernel:
    """One launch. Launches of the same code have the same name."""

    name: str
    #: The source line and the name of each op that has a part in it.
    ops: list[tuple[str, str]]
    #: The shape and the dtype that the last of them gives, as in "4x8xf32".
    result: str = ""
    #: The median of its launches, if they were timed.
    milliseconds: float | None = None

    def __str__(self) -> str:
        by_line: dict[str, dict[str, None]] = {}
        for line, op in self.ops:
            by_line.setdefault(line, {})[op] = None
        parts = "; ".join(f"{', '.join(ops)} at {line}" for line, ops in by_line.items())
        result = f" -> {self.result}" if self.result else ""
        time = "" if self.milliseconds is None else f", {self.milliseconds:.3f} ms"
        return f"{self.name}{result}{time}: {parts or 'a copy'}"


@dataclasses.dataclass(frozen=True)
class Remark:
    """Something that the compiler did not optimize, and why."""

    line: str
    #: "fusion", "copy" or "in-place".
    category: str
    reason: str

    def __str__(self) -> str:
        return f"{self.line}: {_REMARKS[self.category]}: {self.reason}"


@dataclasses.dataclass
class Part:
    """A graph, or the piece of one between ops that run in eager."""

    #: How often each ATen op occurs.
    ops: Counter[str]
    kernels: list[Kernel]
    #: The shape and the dtype of each tensor that it takes, and that it gives.
    inputs: list[str] = dataclasses.field(default_factory=list)
    outputs: list[str] = dataclasses.field(default_factory=list)


def _counted(entries: Iterable[object]) -> list[str]:
    """Each once, with its count."""
    counts = Counter(map(str, entries))
    return [entry if count == 1 else f"{entry} ({count} times)" for entry, count in counts.items()]


@dataclasses.dataclass
class Explanation:
    compiled: list[Part] = dataclasses.field(default_factory=list)
    #: Why each op runs in eager, with its line.
    fallbacks: list[str] = dataclasses.field(default_factory=list)
    promotions: list[Promotion] = dataclasses.field(default_factory=list)
    #: Where Dynamo ended a graph early, and why.
    graph_breaks: list[str] = dataclasses.field(default_factory=list)
    remarks: list[Remark] = dataclasses.field(default_factory=list)

    def _lines(self) -> Iterator[str]:
        for number, part in enumerate(self.compiled, 1):
            yield f"Compiled part {number}: {', '.join(f'{n} {op}' for op, n in part.ops.items())}"
            for verb, tensors in ("takes", part.inputs), ("gives", part.outputs):
                yield f"  {verb} {', '.join(_counted(tensors)) or 'nothing'}"
            yield from (f"  {kernel}" for kernel in _counted(part.kernels))
        lists: dict[str, list[Any]] = {
            "Graph breaks": self.graph_breaks,
            "In eager": self.fallbacks,
            "Promotions": self.promotions,
            "Remarks": _counted(self.remarks),
        }
        for title, entries in lists.items():
            yield f"{title}:{'' if entries else ' none'}"
            yield from (f"  {entry}" for entry in entries)

    def __str__(self) -> str:
        """As wide as the terminal, and with no folders in the names of files."""
        width = shutil.get_terminal_size().columns
        return "\n".join(
            textwrap.fill(
                _FOLDERS.sub("", line), width, subsequent_indent="      ", break_on_hyphens=False
            )
            for line in self._lines()
        )

    __repr__ = __str__


def _describe_tensors(nodes: Iterable[Any]) -> list[str]:
    traced = (node.meta.get("val") for node in nodes if isinstance(node, Node))
    return [
        "x".join([*map(types.spell, x.shape), types.element_type(x.dtype)])
        for x in traced
        if isinstance(x, torch.Tensor)
    ]


class _Recorder(Observer):
    wants_remarks = True

    def __init__(self) -> None:
        self.explanation = Explanation()
        self.stopwatches: list[Stopwatch] = []

    def compiled(self, graph: Graph, facts: Facts) -> KernelObserver:
        names = (getattr(node.target, "_opname", None) for node in graph.nodes)
        inputs = _describe_tensors(graph.find_nodes(op="placeholder"))
        outputs = _describe_tensors(tree_leaves(graph.output_node().args))
        part = Part(Counter(filter(None, names)), [], inputs, outputs)
        self.explanation.compiled.append(part)
        for fact in facts:
            line, kind = fact["line"] or "an unknown line", fact["kind"]
            if kind == "launch":
                part.kernels.append(Kernel(fact["kernel"], []))
            elif kind == "fused-op":
                part.kernels[-1].ops.append((line, fact["op"]))
                part.kernels[-1].result = fact["result"]
            elif kind == "promotion":
                promotion = Promotion(line, fact["op"], fact["source"], fact["result"])
                if promotion not in self.explanation.promotions:
                    self.explanation.promotions.append(promotion)
            else:
                self.explanation.remarks.append(Remark(line, kind, fact["reason"]))
        self.stopwatches.append(Stopwatch())
        return self.stopwatches[-1]

    def fell_back(self, refusals: Mapping[Node, str]) -> None:
        self.explanation.fallbacks += locate(refusals)

    def time(self, call: Callable[[], object]) -> None:
        for stopwatch in self.stopwatches:
            stopwatch.seconds.clear()
        for _ in range(_TIMED_CALLS):
            call()
        for part, stopwatch in zip(self.explanation.compiled, self.stopwatches, strict=True):
            by_name: dict[str, list[float]] = {}
            for label, seconds in stopwatch.seconds.items():
                by_name.setdefault(label.partition(":")[0], []).extend(seconds)
            for kernel in part.kernels:
                # A kernel on frozen weights alone does not run again.
                own, packing = (by_name.get(kernel.name + end, [0.0]) for end in ("", "_pack"))
                kernel.milliseconds = 1000 * (statistics.median(own) + statistics.median(packing))


def _describe_break(reason: Any) -> str:
    line = lines.innermost_own([(frame.filename, frame.lineno) for frame in reason.user_stack])
    cause = reason.reason.strip().partition("\n")[0]
    return f"{lines.spell(line or lines.users_line())}: {cause}"


def explain(
    model: Callable[..., Any],
    /,
    *args: Any,
    options: Mapping[str, Any] | None = None,
    **kwargs: Any,
) -> Explanation:
    """Compiles the model with the backend's `options`, and calls it once. Print the result.

    With the further option `"times": True`, it makes ten more calls, and times each kernel.
    """
    recorder, chosen = _Recorder(), dict(options or {})
    wants_times = chosen.pop("times", False)
    compiled = torch.compile(
        model, backend=make_backend(Options.parse(chosen), recorder), dynamic=False
    )
    breaks = torch._dynamo.utils.graph_break_reasons
    earlier = len(breaks)
    # Each explanation is one more compilation of the model's code.
    with torch._dynamo.config.patch(
        recompile_limit=torch._dynamo.config.accumulated_recompile_limit
    ):
        compiled(*args, **kwargs)
        recorder.explanation.graph_breaks += dict.fromkeys(map(_describe_break, breaks[earlier:]))
        if wants_times:
            recorder.time(lambda: compiled(*args, **kwargs))
    return recorder.explanation
