"""`tenon.explain`: what becomes of a model."""

import dataclasses
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch.fx import Graph, Node

from tenon.backend import Observer, make_backend
from tenon.options import Options

_DIAGNOSTIC = re.compile(r"^(?:(.*): )?(remark|note): (.*)$", re.MULTILINE)
_PROMOTION = re.compile(r"tenon\.(\w+) promotes (\S+) to (\S+)")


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

    def __str__(self) -> str:
        lines: dict[str, list[str]] = {}
        for line, op in self.ops:
            lines.setdefault(line, []).append(op)
        parts = "; ".join(f"{', '.join(ops)} at {line}" for line, ops in lines.items())
        return f"{self.name}: {parts or 'a copy'}"


@dataclasses.dataclass
class Part:
    """A graph, or the piece of one between ops that run in eager."""

    #: How often each ATen op occurs.
    ops: Counter[str]
    kernels: list[Kernel]


@dataclasses.dataclass
class Explanation:
    compiled: list[Part] = dataclasses.field(default_factory=list)
    #: Why each op runs in eager, with its line.
    fallbacks: list[str] = dataclasses.field(default_factory=list)
    promotions: list[Promotion] = dataclasses.field(default_factory=list)

    def _lines(self) -> Iterator[str]:
        for number, part in enumerate(self.compiled, 1):
            yield f"Compiled part {number}: {', '.join(f'{n} {op}' for op, n in part.ops.items())}"
            yield from (f"  {kernel}" for kernel in part.kernels)
        for title, entries in (("In eager", self.fallbacks), ("Promotions", self.promotions)):
            yield f"{title}:{'' if entries else ' none'}"
            yield from (f"  {entry}" for entry in entries)

    def __str__(self) -> str:
        return "\n".join(self._lines())

    __repr__ = __str__


class _Recorder(Observer):
    wants_remarks = True

    def __init__(self) -> None:
        self.explanation = Explanation()

    def compiled(self, graph: Graph, remarks: str) -> None:
        names = (getattr(node.target, "_opname", None) for node in graph.nodes)
        part = Part(Counter(filter(None, names)), [])
        self.explanation.compiled.append(part)
        for line, severity, text in _DIAGNOSTIC.findall(remarks):
            line = line or "an unknown line"
            if severity == "note":
                part.kernels[-1].ops.append((line, text.removeprefix("tenon.")))
            elif not (match := _PROMOTION.fullmatch(text)):
                part.kernels.append(Kernel(text.removeprefix("launches "), []))
            elif (promotion := Promotion(line, *match.groups())) not in self.explanation.promotions:
                self.explanation.promotions.append(promotion)

    def fell_back(self, refusals: Mapping[Node, str]) -> None:
        self.explanation.fallbacks += dict.fromkeys(refusals.values())


def explain(
    model: Callable[..., Any],
    /,
    *args: Any,
    options: Mapping[str, Any] | None = None,
    **kwargs: Any,
) -> Explanation:
    """Compiles the model with the backend's `options`, and calls it once. Print the result."""
    recorder = _Recorder()
    backend = make_backend(Options.parse(options or {}), recorder)
    # Each explanation is one more compilation of the model's code.
    with torch._dynamo.config.patch(
        recompile_limit=torch._dynamo.config.accumulated_recompile_limit
    ):
        torch.compile(model, backend=backend, dynamic=False)(*args, **kwargs)
    return recorder.explanation
