"""The windows of a convolution or a pooling, from the node's attributes."""

from collections.abc import Sequence
from typing import NamedTuple

from tenon.building.emitter import fail
from tenon.onnx import functions as f
from tenon.onnx.program import Program
from tenon.onnx.sizes import Size
from tenon.onnx.tensor import Shape, Tensor


class Window(NamedTuple):
    """Along one dimension."""

    taps: Size
    stride: int
    dilation: int
    before: Size
    after: Size
    #: Of the input, and the number of windows on it.
    size: Size
    count: Size

    @property
    def span(self) -> Size:
        return (self.taps - 1) * self.dilation + 1

    def locate(self, p: Program) -> Tensor:
        """The place in the input of each tap of each window, as a matrix."""
        starts = f.iota(p, self.count) * self.stride - self.before
        return starts.unsqueeze(1) + f.iota(p, self.taps) * self.dilation


def find_windows(
    p: Program,
    sizes: Shape,
    kernel_shape: Shape,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Sequence[int] = (),
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> list[Window]:
    rank, windows = len(sizes), []
    pads = pads if pads and auto_pad == "NOTSET" else [0] * 2 * rank
    if auto_pad not in ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"):
        fail(f"there is no auto_pad {auto_pad!r}")
    if min([*strides, *dilations], default=1) < 1:
        fail("a stride or a dilation is not positive")
    lists = kernel_shape, strides or [1] * rank, dilations or [1] * rank, pads[:rank], pads[rank:]
    for window in map(Window._make, zip(*lists, sizes, [0] * rank, strict=True)):
        _, stride, _, before, after, size, _ = window
        if auto_pad.startswith("SAME"):
            count = p.count_steps(size, stride)
            total = p.greater((count - 1) * stride + window.span - size, 0)
            before = p.quotient(total + int(auto_pad == "SAME_LOWER"), 2)
            after = total - before
        else:
            slack = size + before + after - window.span
            count = p.quotient(slack + (stride - 1) * ceil_mode, stride) + 1
            if ceil_mode:
                # No window starts in the padding after the input.
                count = p.if_less((count - 1) * stride, size + before, count, count - 1)
        windows.append(window._replace(before=before, after=after, count=count))
    return windows


def get_padding(windows: Sequence[Window]) -> list[int] | None:
    """As the dialect's ops take it, if it is static and the same on both sides."""
    is_even = all(isinstance(x.before, int) and x.before == x.after >= 0 for x in windows)
    return [x.before for x in windows] if is_even else None
