"""What importers emit ops with."""

import ctypes
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

import sympy
import torch

from tenon import syntax
from tenon._native import Block, Value
from tenon.errors import UnsupportedError
from tenon.importer import types
from tenon.importer.sizes import Sizes
from tenon.importer.types import Size

Number = bool | int | float | complex | torch.SymInt | torch.SymFloat | torch.SymBool

_DTYPES: dict[str, torch.dtype] = {name: dtype for dtype, name in types.ELEMENT_TYPES.items()}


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
        return len(self.static_shape)

    @property
    def dtype(self) -> torch.dtype:
        return _DTYPES[self.value.describe()[1]]

    @property
    def static_shape(self) -> tuple[int | None, ...]:
        """That of its type in the IR."""
        return self.value.describe()[0] or ()

    def dim(self, dim: int) -> int:
        """A dimension that may count from the end."""
        return dim % max(self.rank, 1)


Operand = Tensor | Number


class Builder:
    """Appends to a block. Result types are inferred by the dialect unless they are given."""

    def __init__(self, block: Block) -> None:
        self.block = block
        self.line: tuple[str, int] | None = None
        #: The node that is being imported.
        self.node: torch.fx.Node
        #: The state of the CPU's generator, in a graph that draws from it.
        self.generator: Value
        #: Imports that node as the call of a custom op, where the program's caller can run one.
        self.call_custom_op: Callable[[Builder], Any] | None = None
        self.tensors: dict[torch.fx.Node, Any] = {}
        self.sizes = Sizes(self.emit, {})

    @property
    def traced(self) -> Any:
        """What PyTorch traced for that node."""
        return self.node.meta.get("val")

    @property
    def device(self) -> str:
        """Where that node's first result is."""
        return types.device(torch.utils._pytree.tree_leaves(self.traced)[0])

    @property
    def shape_env(self) -> Any:
        traced = torch.utils._pytree.tree_leaves(self.traced)[0]
        return traced.fake_mode.shape_env if hasattr(traced, "fake_mode") else traced.node.shape_env

    def nest(self, block: Block) -> "Builder":
        """A builder for a region, which may use the sizes that are known here."""
        inner = Builder(block)
        inner.line, inner.sizes.known = self.line, dict(self.sizes.known)
        inner.call_custom_op = self.call_custom_op
        return inner

    def bind(self, traced: object, value: Value) -> None:
        """Lets the new symbols in a traced tensor's shape, or in a traced int, stand for it."""
        known = self.sizes.known
        symbolic = (torch.SymInt, torch.SymFloat, torch.SymBool)
        if isinstance(traced, symbolic) and traced.node.expr.free_symbols:
            known.setdefault(traced.node.expr, value)
        for dim, size in enumerate(traced.shape if isinstance(traced, torch.Tensor) else ()):
            if isinstance(size, torch.SymInt) and size.node.expr not in known:
                known[size.node.expr] = self.emit(
                    "tensor.dim", [value, self.index(dim)], ["index"]
                )[0]

    def move(self, tensor: Tensor, source: Tensor) -> Tensor:
        """`tensor`, which is where `source` is, on the device of the node."""
        if source.traced.device == self.traced.device:
            return tensor
        return self.op("to_device", tensor, None, None, segmented=True, device=self.device)

    def condition(self, holds: "Tensor | Value | bool | torch.SymBool") -> Value:
        if isinstance(holds, Tensor):
            return self.op("item", self.cast(self.reshape(holds, []), torch.bool)).value
        return self.operand(holds)

    def require(
        self,
        holds: "Tensor | Value | bool | torch.SymBool",
        message: str,
        kind: str = "value",
        detail: str = "",
        values: Sequence[Value] = (),
    ) -> None:
        """The arguments are those of `tenon.check`."""
        located = f"{self.line[0]}:{self.line[1]}: {message}" if self.line else message
        texts = {"kind": kind, "message": located, "detail": detail}
        attributes = {name: text.encode() for name, text in texts.items() if text}
        self.emit("tenon.check", [self.condition(holds), *values], [], attributes)

    def emit(
        self,
        name: str,
        operands: Sequence[Value] = (),
        types: Sequence[str] | None = None,
        attributes: Mapping[str, Any] | None = None,
    ) -> list[Value]:
        return self.block.append(name, operands, types, attributes or {}, self.line).results

    def ops(
        self,
        name: str,
        *operands: Operand | Sequence[Operand | Value] | None,
        type: str | None = None,
        segmented: bool = False,
        **attributes: syntax.AttributeValue,
    ) -> list[Tensor]:
        """A Tenon op. Operands that are None and attributes that are None or False are left out."""
        groups = [
            [] if group is None else group if isinstance(group, Sequence) else [group]
            for group in operands
        ]
        values = [[self.operand(operand) for operand in group] for group in groups]
        op = syntax.append_op(self.block, name, values, attributes, self.line, type, segmented)
        return [Tensor(result) for result in op.results]

    def op(self, name: str, *operands: Any, **attributes: Any) -> Tensor:
        return self.ops(name, *operands, **attributes)[0]

    def elementwise(self, name: str, *operands: Operand | None, segmented: bool = False) -> Tensor:
        default = torch.get_default_dtype()
        named = None if default == torch.float32 else types.element_type(default)
        return self.op(name, *operands, segmented=segmented, default_dtype=named)

    def operand(self, operand: Operand | Value) -> Value:
        if isinstance(operand, Value):
            return operand
        if isinstance(operand, Tensor):
            return operand.value
        if isinstance(operand, torch.SymInt):
            return self.emit("arith.index_cast", [self.index(operand)], ["i64"])[0]
        if isinstance(operand, torch.SymFloat | torch.SymBool):
            return self.sizes.evaluate(operand.node.expr)
        if not isinstance(operand, int | float | complex):
            raise UnsupportedError(f"an operand of type {operand.__class__.__name__}")
        return syntax.append_number(self.block, operand, self.line)

    def index(self, size: Size) -> Value:
        return self.sizes.evaluate(sympy.Integer(size) if isinstance(size, int) else size.node.expr)

    def passed(self, operand: Operand) -> Value:
        """As a function or a region returns it, where an int is an `index`."""
        is_int = isinstance(operand, int | torch.SymInt) and not isinstance(operand, bool)
        return self.index(cast(Size, operand)) if is_int else self.operand(operand)

    def mixed(self, sizes: Sequence[Size]) -> tuple[list[Value], list[int]]:
        """A list of sizes as an op takes it: the dynamic ones, and the attribute."""
        known = [types.static(size) for size in sizes]
        dynamic = [self.index(size) for size, n in zip(sizes, known, strict=True) if n is None]
        return dynamic, [syntax.DYNAMIC if n is None else n for n in known]

    def cast(self, tensor: Tensor, dtype: torch.dtype | None) -> Tensor:
        if dtype is None or tensor.dtype == dtype:
            return tensor
        type = syntax.tensor_type(tensor.static_shape, types.element_type(dtype))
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
        type = types.tensor_type(shape, dtype)
        return self.op("full", value, dynamic, static_sizes=known, type=type, device=self.device)

    def iota(self, shape: Sequence[Size]) -> Tensor:
        dynamic, known = self.mixed(shape)
        type = types.tensor_type(shape, torch.int64)
        return self.op("iota", dynamic, static_sizes=known, type=type, device=self.device)

    def constant(self, tensor: torch.Tensor, resource: str | None = None) -> Tensor:
        """Its data is in the op, unless it is to be a resource of that name."""
        with torch._subclasses.fake_tensor.unset_fake_temporarily():
            # MLIR packs bools in bits, so they travel as bytes.
            data = tensor.to("cpu", torch.uint8 if tensor.dtype == torch.bool else tensor.dtype)
            data = data.resolve_conj().contiguous()
            raw = bytes((ctypes.c_char * data.nbytes).from_address(data.data_ptr()))
        type = types.tensor_type(data.shape, data.dtype)
        data_attribute = (type, raw, resource) if resource else (type, raw)
        attributes: dict[str, Any] = {"value": data_attribute, "device": types.device(tensor)}
        value = self.emit("tenon.constant", [], [type], attributes)[0]
        return self.cast(Tensor(value), tensor.dtype)
