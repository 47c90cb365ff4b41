"""Keeps eager's strides where tracing replaces a write by an op that makes a new tensor."""

import contextlib
import ctypes
import functools
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch._prims_common import is_contiguous_or_false
from torch._subclasses.functional_tensor import FunctionalTensor, FunctionalTensorMode
from torch.utils._pytree import tree_leaves

from tenon.decompositions.fidelity import lay_out, layouts_of
from tenon.decompositions.random_numbers import find_memory_order
from tenon.probing import hint


def _row_major(node: Any, _: Tensor) -> list[Tensor]:
    return [node._saved_self.contiguous()]


def _as_first_operand(node: Any, incoming: Tensor) -> list[Tensor]:
    """The gradient of an operand that was broadcast is a sum, which is traced as it is."""
    is_whole = list(map(hint, node._saved_self.shape)) == list(map(hint, incoming.shape))
    return [node._saved_self] * len(node.next_functions) if is_whole else []


def _as_quotient(node: Any, incoming: Tensor) -> list[Tensor]:
    """Eager's formula for a product none of whose factors is 0."""
    x, result = node._saved_self, node._saved_result
    if x.dim() and not getattr(node, "_saved_keepdim", True):
        # Autograd gives a negative dimension as an unsigned integer.
        dim = ctypes.c_int64(node._saved_dim).value
        incoming, result = incoming.unsqueeze(dim), result.unsqueeze(dim)
    return [incoming * (result / x)]


#: These derivatives have a second formula for traced tensors, with no writes or branches on values.
#: Each function gives tensors that are laid out as eager's gradients are.
_MODELS: dict[str, Callable[[Any, Tensor], list[Tensor]]] = {
    **dict.fromkeys(["MaxBackward1", "MinBackward1"], _row_major),
    **dict.fromkeys(["MedianBackward0", "NanmedianBackward0"], _row_major),
    **dict.fromkeys(["MaximumBackward0", "MinimumBackward0"], _as_first_operand),
    **dict.fromkeys(["FmaxBackward0", "FminBackward0", "ClampBackward0"], _as_first_operand),
    **dict.fromkeys(["ClampMinBackward1", "ClampMaxBackward1"], _as_first_operand),
    **dict.fromkeys(["ProdBackward0", "ProdBackward1"], _as_quotient),
    "OrmqrBackward0": lambda node, _: [node._saved_self, node._saved_input2],
    "LinalgHouseholderProductBackward0": lambda node, _: [node._saved_input, node._saved_tau],
}


def _lay_out_gradients(gradients: tuple[Any, ...], incoming: tuple[Any, ...]) -> Any:
    node = torch._C._current_autograd_node()
    if incoming[0] is None:
        return gradients
    return lay_out(gradients, layouts_of(_MODELS[node.name()](node, incoming[0])))


def _correct_running_derivative() -> None:
    # PyTorch's stub has `metadata` as a method, but it is a dict.
    node: Any = torch._C._current_autograd_node()
    if node and node.name() in _MODELS and __name__ not in node.metadata:
        node.metadata[__name__] = node.register_hook(_lay_out_gradients)


def _written(op: Any, args: Any, kwargs: Any) -> list[Any]:
    """The operands whose elements an op writes."""
    if not isinstance(op, OpOverload) or not op._schema.is_mutable:
        return []
    formals = op._schema.arguments * (torch.Tag.inplace_view not in op.tags)
    given = dict(zip((formal.name for formal in formals), args, strict=False)) | (kwargs or {})
    return tree_leaves([given.get(formal.name) for formal in formals if formal.is_write])


@contextlib.contextmanager
def writes_keep_strides() -> Iterator[None]:
    """Tracing turns `x.f_()` into `x = x.f()`, whose result may have other strides than `x`.

    AOTAutograd makes its own instances of the mode that does so, which leaves the class to patch.
    """
    dispatch = FunctionalTensorMode.__torch_dispatch__

    @functools.wraps(dispatch)
    def dispatch_keeping(mode: Any, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        _correct_running_derivative()
        if op is torch.ops.aten._linalg_check_errors.default:
            # The mode would order it by a token, which is an input of the graph but no tensor.
            torch._functionalize_sync(args[0].elem)
            return op(torch._from_functional_tensor(args[0].elem), *args[1:], **kwargs)
        if op is torch.ops.aten.bernoulli_.float and not is_contiguous_or_false(args[0]):
            # The op that takes its place draws in row-major order.
            with mode:
                view = args[0].permute(find_memory_order(args[0]))
            dispatch(mode, op, types, (view, *args[1:]), kwargs)
            return args[0]
        targets = [x.elem for x in _written(op, args, kwargs) if isinstance(x, FunctionalTensor)]
        layouts = layouts_of([torch._from_functional_tensor(x) for x in targets])
        results = dispatch(mode, op, types, args, kwargs)
        for target, layout in zip(targets, layouts, strict=True):
            value = torch._from_functional_tensor(target)
            if (kept := lay_out(value, [layout])) is not value:
                torch._functionalize_replace(target, kept)
                torch._functionalize_commit_update(target)
                torch._functionalize_sync(target)
        return results

    with mock.patch.object(FunctionalTensorMode, "__torch_dispatch__", dispatch_keeping):
        yield
