"""The function that a model becomes, and what the importer knows while it builds that."""

import contextlib
from collections.abc import Iterator, Sequence

from tenon import _native
from tenon.building import Value
from tenon.onnx.sizes import Sizes


class Program(Sizes):
    def __init__(self) -> None:
        super().__init__()
        # ONNX lets a dynamic 1 broadcast. `Tensor.stretch` spells that out where it can happen.
        self._function.set_attribute("tenon.exact_sizes", "unit")
        #: Of the node that is being imported: its domain's version, and which outputs it has.
        self.opset = 0
        self.wanted: Sequence[bool] = ()
        #: What random ops derive their keys from, and how many of them have been imported.
        self.key: Value | None = None
        self.draws = 0
        self.open_loops = 0

    def wants(self, output: int) -> bool:
        return any(self.wanted[output : output + 1])

    @contextlib.contextmanager
    def draft(self, types: Sequence[str]) -> Iterator[list[Value]]:
        """A region with arguments of these types, which is erased afterwards."""
        op: _native.Operation = self._block.append("scf.execute_region", [], [], {}, None, 1)
        try:
            with self._inside(op.add_block(0, types)) as arguments, self.own_facts():
                yield arguments
        finally:
            op.erase()
