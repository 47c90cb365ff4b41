"""`If`, `Loop` and `Scan`."""

from collections.abc import Callable, Sequence

from tenon.onnx.program import Program
from tenon.onnx.regions import Tensors, branch, loop
from tenon.onnx.sizes import Size
from tenon.onnx.table import imports
from tenon.onnx.tensor import Tensor, constant

#: Imports a subgraph, with these inputs.
Body = Callable[..., Tensors]


@imports("If")
def if_(p: Program, holds: Tensor, *, then_branch: Body, else_branch: Body) -> tuple[Tensor, ...]:
    return tuple(branch(holds, then_branch, else_branch))


@imports("Loop")
def loop_(
    p: Program,
    limit: Tensor | None = None,
    holds: Tensor | None = None,
    *initial: Tensor,
    body: Body,
) -> tuple[Tensor, ...]:
    def step(number: Size, going: Tensor, carried: Tensors) -> tuple[Tensor, Tensors, Tensors]:
        goes_on, *results = body(constant(p, number), going, *carried)
        # With a limit and no first condition, ONNX ignores the body's.
        is_ignored = limit and not holds
        return going if is_ignored else goes_on, results[: len(initial)], results[len(initial) :]

    return tuple(loop(p, limit and limit.to_size(), step, list(initial), holds))


@imports("Scan")
def scan(
    p: Program,
    *inputs: Tensor,
    body: Body,
    num_scan_inputs: int,
    scan_input_axes: Sequence[int] = (),
    scan_input_directions: Sequence[int] = (),
    scan_output_axes: Sequence[int] = (),
    scan_output_directions: Sequence[int] = (),
) -> tuple[Tensor, ...]:
    kept = len(inputs) - num_scan_inputs
    zeros = [0] * (len(inputs) + len(p.wanted))
    rows = [
        x.move(axis, 0) for x, axis in zip(inputs[kept:], scan_input_axes or zeros, strict=False)
    ]
    length = rows[0].shape[0]
    for x in rows:
        p.require_equal(length, x.shape[0], "the scanned inputs differ in length")

    def step(number: Size, going: Tensor, carried: Tensors) -> tuple[Tensor, Tensors, Tensors]:
        ways = zip(rows, scan_input_directions or zeros, strict=False)
        results = body(
            *carried, *(x.at(0, length - 1 - number if way else number) for x, way in ways)
        )
        return going, results[:kept], results[kept:]

    results = loop(p, length, step, list(inputs[:kept]))
    stacks = zip(
        results[kept:], scan_output_directions or zeros, scan_output_axes or zeros, strict=False
    )
    return *results[:kept], *((x.flip(0) if way else x).move(0, axis) for x, way, axis in stacks)
