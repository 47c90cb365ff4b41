"""What importers emit ops with."""

import ctypes
import dataclasses
import functools
import re
from collections.abc import Mapping, Sequence
from typing import Any

import sympy
import torch
from torch.utils._sympy import functions

from tenon._native import Block, Value
from tenon.errors import UnsupportedError
from tenon.importer import syntax
from tenon.importer.syntax import Size

Number = bool | int | float | complex | torch.SymInt

_DTYPES = {name: dtype for dtype, name in syntax.ELEMENT_TYPES.items()}
_TENSOR_TYPE = re.compile(r"tensor<((?:[\d?]+x)*)(.*)>")
_SIZE_OPS = {
    sympy.Add: "arith.addi",
    sympy.Mul: "arith.muli",
    functions.CleanDiv: "arith.divui",
    functions.FloorDiv: "arith.floordivsi",
    functions.CeilDiv: "arith.ceildivsi",
    functions.Mod: "arith.remui",
    functions.Max: "arith.maxsi",
    functions.Min: "arith.minsi",
    sympy.Max: "arith.maxsi",
    sympy.Min: "arith.minsi",
    sympy.And: "arith.andi",
    sympy.Or: "arith.ori",
}
# In the order of arith.cmpi's signed predicates.
_PREDICATES = ("==", "!=", "<", "<=", ">", ">=")


@dataclasses.dataclass(eq=False)
class Tensor:
    value: Value
    #: The graph node that it stands for, unless it is an importer's intermediate.
    node: torch.fx.Node | None = None

    @property
    def traced(self) -> torch.Tensor:
        assert self.node is not None
        traced: torch.Tensor = self.node.meta["val"]
        return traced

    @property
    def shape(self) -> list[Size]:
        return list(self.traced.shape)

    @property
    def rank(self) -> int:
        return self._parse()[1].count("x")

    @property
    def dtype(self) -> torch.dtype:
        return _DTYPES[self._parse()[2]]

    def _parse(self) -> re.Match[str]:
        match = _TENSOR_TYPE.fullmatch(self.value.type)
        assert match is not None
        return match

    def dim(self, dim: int) -> int:
        """A dimension that may count from the end."""
        return dim % max(self.rank, 1)


Operand = Tensor | Number
AttributeValue = bool | int | float | str | Sequence[int] | None


class Builder:
    """Appends to a block. Result types are inferred by the dialect unless they are given."""

    def __init__(self, block: Block) -> None:
        self.block = block
        self.line: tuple[str, int] | None = None
        #: The node that is being imported.
        self.node: torch.fx.Node
        self.tensors: dict[torch.fx.Node, Any] = {}
        self.symbols: dict[sympy.Expr, Value] = {}

    @property
    def traced(self) -> Any:
        """What PyTorch traced for that node."""
        return self.node.meta.get("val")

    @property
    def device(self) -> str:
        """Where that node's first result is."""
        return syntax.device(torch.utils._pytree.tree_leaves(self.traced)[0])

    def nest(self, block: Block) -> "Builder":
        """A builder for a region, which may use the sizes that are known here."""
        inner = Builder(block)
        inner.line, inner.symbols = self.line, dict(self.symbols)
        return inner

    def bind(self, traced: object, value: Value) -> None:
        """Lets the new symbols in a traced tensor's shape, or in a traced int, stand for it."""
        if isinstance(traced, torch.SymInt) and syntax.static(traced) is None:
            self.symbols.setdefault(traced.node.expr, value)
        for dim, size in enumerate(traced.shape if isinstance(traced, torch.Tensor) else ()):
            if isinstance(size, torch.SymInt) and size.node.expr not in self.symbols:
                operands = [value, self.index(dim)]
                self.symbols[size.node.expr] = self.emit("tensor.dim", operands, ["index"])[0]

    def move(self, tensor: Tensor, source: Tensor) -> Tensor:
        """`tensor`, which is where `source` is, on the device of the node."""
        if source.traced.device == self.traced.device:
            return tensor
        return self.op("to_device", tensor, None, None, segmented=True, device=self.device)

    def condition(self, holds: "Tensor | bool | torch.SymBool") -> Value:
        if isinstance(holds, Tensor):
            return self.op("item", self.cast(self.reshape(holds, []), torch.bool)).value
        return self.operand(holds) if isinstance(holds, bool) else self._evaluate(holds.node.expr)

    def emit(
        self,
        name: str,
        operands: Sequence[Value] = (),
        types: Sequence[str] | None = None,
        attributes: Mapping[str, str | bytes | tuple[str, bytes]] | None = None,
    ) -> list[Value]:
        return self.block.append(name, operands, types, attributes or {}, self.line).results

    def ops(
        self,
        name: str,
        *operands: Operand | Sequence[Operand | Value] | None,
        type: str | None = None,
        segmented: bool = False,
        **attributes: AttributeValue,
    ) -> list[Tensor]:
        """A Tenon op. Operands that are None and attributes that are None or False are left out."""
        groups = [
            [] if group is None else group if isinstance(group, Sequence) else [group]
            for group in operands
        ]
        spelled: dict[str, Any] = {}
        for key, value in attributes.items():
            if value is True:
                spelled[key] = "unit"
            elif isinstance(value, str):
                spelled[key] = value
            elif value is not None and value is not False:
                spelled[key] = syntax.attribute(value)
        if segmented:
            spelled["operandSegmentSizes"] = syntax.array(map(len, groups), "i32")
        values = [self.operand(operand) for group in groups for operand in group]
        results = self.emit(f"tenon.{name}", values, [type] if type else None, spelled)
        return [Tensor(result) for result in results]

    def op(self, name: str, *operands: Any, **attributes: Any) -> Tensor:
        return self.ops(name, *operands, **attributes)[0]

    def elementwise(self, name: str, *operands: Operand | None, segmented: bool = False) -> Tensor:
        default = torch.get_default_dtype()
        named = None if default == torch.float32 else syntax.element_type(default)
        return self.op(name, *operands, segmented=segmented, default_dtype=named)

    def operand(self, operand: Operand | Value) -> Value:
        if isinstance(operand, Value):
            return operand
        if isinstance(operand, Tensor):
            return operand.value
        if isinstance(operand, torch.SymInt):
            return self.emit("arith.index_cast", [self.index(operand)], ["i64"])[0]
        if isinstance(operand, complex):
            parts = f"[{syntax.attribute(operand.real)}, {syntax.attribute(operand.imag)}]"
            return self.emit("complex.constant", [], ["complex<f64>"], {"value": parts})[0]
        if not isinstance(operand, int | float):
            raise UnsupportedError(f"an operand of type {operand.__class__.__name__}")
        return self.emit("arith.constant", attributes={"value": syntax.attribute(operand)})[0]

    def index(self, size: Size) -> Value:
        return self._evaluate(sympy.Integer(size) if isinstance(size, int) else size.node.expr)

    def _evaluate(self, expr: sympy.Expr) -> Value:
        """Equal sizes get one value, which tells the compiler that they are equal."""
        if expr in self.symbols:
            return self.symbols[expr]
        if expr.is_Integer:
            value = self.emit("arith.constant", attributes={"value": f"{expr} : index"})[0]
        elif expr.is_Pow and expr.exp.is_Integer and expr.exp > 0:
            value = self._combine("arith.muli", [expr.base] * int(expr.exp))
        elif expr.func is functions.PythonMod:
            dividend, divisor = expr.args
            value = self._evaluate(dividend - divisor * functions.FloorDiv(dividend, divisor))
        elif expr.is_Relational:
            operands = [self._evaluate(side) for side in expr.args]
            predicate = {"predicate": f"{_PREDICATES.index(expr.rel_op)} : i64"}
            value = self.emit("arith.cmpi", operands, ["i1"], predicate)[0]
        elif expr in (sympy.true, sympy.false):
            value = self.operand(bool(expr))
        elif expr.func in _SIZE_OPS:
            value = self._combine(_SIZE_OPS[expr.func], expr.args)
        else:
            raise UnsupportedError(f"the size {expr}")
        self.symbols[expr] = value
        return value

    def _combine(self, name: str, terms: Sequence[sympy.Expr]) -> Value:
        return functools.reduce(
            lambda lhs, rhs: self.emit(name, [lhs, rhs], [lhs.type])[0], map(self._evaluate, terms)
        )

    def mixed(self, sizes: Sequence[Size]) -> tuple[list[Value], list[int]]:
        """A list of sizes as an op takes it: the dynamic ones, and the attribute."""
        known = [syntax.static(size) for size in sizes]
        dynamic = [self.index(size) for size, n in zip(sizes, known, strict=True) if n is None]
        return dynamic, [syntax.DYNAMIC if n is None else n for n in known]

    def cast(self, tensor: Tensor, dtype: torch.dtype | None) -> Tensor:
        if dtype is None or tensor.dtype == dtype:
            return tensor
        type = f"tensor<{tensor._parse()[1]}{syntax.element_type(dtype)}>"
        return self.op("cast", tensor, type=type)

    def widen(self, tensor: Tensor) -> Tensor:
        """In the dtype that it computes in."""
        return self.cast(tensor, torch._prims_common.get_computation_dtype(tensor.dtype))

    def reshape(self, tensor: Tensor, shape: Sequence[Size]) -> Tensor:
        dynamic, known = self.mixed(shape)
        return self.op("reshape", tensor, dynamic, static_sizes=known)

    def expand(self, tensor: Tensor, shape: Sequence[Size]) -> Tensor:
        dynamic, known = self.mixed(shape)
        return self.op("expand", tensor, dynamic, static_sizes=known)

    def full(self, shape: Sequence[Size], value: Number, dtype: torch.dtype) -> Tensor:
        dynamic, known = self.mixed(shape)
        type = syntax.tensor_type(shape, dtype)
        return self.op("full", value, dynamic, static_sizes=known, type=type, device=self.device)

    def constant(self, tensor: torch.Tensor) -> Tensor:
        with torch._subclasses.fake_tensor.unset_fake_temporarily():
            # MLIR packs bools in bits, so they travel as bytes.
            data = tensor.to("cpu", torch.uint8 if tensor.dtype == torch.bool else tensor.dtype)
            data = data.contiguous()
            raw = ctypes.string_at(data.data_ptr(), data.nbytes)
        type = syntax.tensor_type(data.shape, data.dtype)
        attributes: dict[str, Any] = {"value": (type, raw), "device": syntax.device(tensor)}
        value = self.emit("tenon.constant", [], [type], attributes)[0]
        return self.cast(Tensor(value), tensor.dtype)
