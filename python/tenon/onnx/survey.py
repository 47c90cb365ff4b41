"""Looks at all of a model's nodes before any is imported, to refuse it whole and at once."""

import collections
from collections.abc import Iterator, Sequence

import onnx

from tenon.errors import UnsupportedError
from tenon.onnx.files import ModelFile, get_domain, get_opsets
from tenon.onnx.schemas import find_schema, has_body
from tenon.onnx.table import NEWEST_OPSET, ROWS

#: With each call of a local function expanded.
MAX_NODES = 1_000_000
#: Of subgraphs and calls of local functions.
MAX_DEPTH = 48
_LISTED_NODES = 3
_DRAWING = ("Bernoulli", "Multinomial", "Random")

FunctionKey = tuple[str, str, str]


def get_functions(model: onnx.ModelProto) -> dict[FunctionKey, onnx.FunctionProto]:
    return {(get_domain(each), each.name, each.overload): each for each in model.functions}


def get_key(node: onnx.NodeProto) -> FunctionKey:
    return get_domain(node), node.op_type, node.overload


def get_name(node: onnx.NodeProto) -> str:
    return node.name or f"{node.op_type} for {next(filter(None, node.output), 'nothing')}"


def get_subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    return (each.g for each in node.attribute if each.HasField("g"))


class Survey:
    def __init__(self, file: ModelFile) -> None:
        self._file, self._functions = file, get_functions(file.model)
        self._counts: dict[FunctionKey, int] = {}
        #: The nodes of each op that Tenon lacks.
        self._missing: dict[str, list[str]] = collections.defaultdict(list)
        #: Whether a node needs a seed.
        self.draws = False
        if self._visit(file.model.graph.node, get_opsets(file.model), 0) > MAX_NODES:
            raise UnsupportedError(f"{file.name}: it expands to more than {MAX_NODES:,} nodes")
        if self._missing:
            lines = map(self._describe, self._missing)
            raise UnsupportedError("\n  ".join([f"{file.name}: Tenon lacks these ops:", *lines]))

    def _describe(self, op: str) -> str:
        nodes = self._missing[op]
        rest = f", and {len(nodes) - _LISTED_NODES} more" if len(nodes) > _LISTED_NODES else ""
        return f"{op}, at {', '.join(map(repr, nodes[:_LISTED_NODES]))}{rest}"

    def _visit(self, nodes: Sequence[onnx.NodeProto], opsets: dict[str, int], depth: int) -> int:
        """Returns how many nodes they expand to."""
        if depth > MAX_DEPTH:
            cause = f"its subgraphs and functions nest more than {MAX_DEPTH} deep, or recur"
            raise UnsupportedError(f"{self._file.name}: {cause}")
        count = len(nodes)
        for node in nodes:
            count += sum(self._visit(each.node, opsets, depth + 1) for each in get_subgraphs(node))
            if function := self._functions.get(key := get_key(node)):
                if key not in self._counts:
                    own = opsets | get_opsets(function)
                    self._counts[key] = self._visit(function.node, own, depth + 1)
                count += self._counts[key]
            else:
                self._check(node, opsets.get(get_domain(node), 0))
        return count

    def _check(self, node: onnx.NodeProto, opset: int) -> None:
        domain = get_domain(node)
        schema = find_schema(domain, node.op_type, opset)
        is_too_new = not domain and opset > NEWEST_OPSET
        if is_too_new or not ((domain, node.op_type) in ROWS or has_body(schema)):
            op = f"{domain or 'ai.onnx'}.{node.op_type} of opset {opset}"
            self._missing[op].append(get_name(node))
        has_seed = any(each.name == "seed" for each in node.attribute)
        self.draws |= node.op_type.startswith(_DRAWING) and not has_seed
