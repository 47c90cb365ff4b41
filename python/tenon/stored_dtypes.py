"""The dtypes that PyTorch does little with but store. The dialect holds their bits as integers."""

from typing import Any

import torch

UNSIGNED = {torch.uint16: torch.int16, torch.uint32: torch.int32, torch.uint64: torch.int64}
FLOATS = dict.fromkeys(
    (
        torch.float8_e4m3fn,
        torch.float8_e4m3fnuz,
        torch.float8_e5m2,
        torch.float8_e5m2fnuz,
        torch.float8_e8m0fnu,
    ),
    torch.uint8,
)
#: The integer that holds each.
HOLDERS = UNSIGNED | FLOATS


def get_holder(dtype: torch.dtype) -> torch.dtype:
    return HOLDERS.get(dtype, dtype)


def is_stored(x: Any) -> bool:
    """For a tensor or a dtype."""
    dtype = x.dtype if isinstance(x, torch.Tensor) else x
    return isinstance(dtype, torch.dtype) and dtype in HOLDERS


def to_bits(x: Any) -> Any:
    """For a tensor or a dtype. Anything else stays as it is."""
    if not is_stored(x):
        return x
    return x.view(HOLDERS[x.dtype]) if isinstance(x, torch.Tensor) else HOLDERS[x]
