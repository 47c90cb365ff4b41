"""PyTorch's streams and allocator, which compiled functions use as its own kernels do."""

import torch

from tenon.errors import UnsupportedError
from tenon.syntax import ELEMENT_TYPES

#: By `TenonDtype`. PyTorch has no complex bf16.
_DTYPES = [getattr(torch, name) for name in ELEMENT_TYPES]
_DTYPES.insert(_DTYPES.index(torch.complex64), None)


def current_stream(device: int) -> int:
    stream: int = torch._C._cuda_getCurrentRawStream(device)
    return stream


def allocate(device: int, size: int) -> torch.UntypedStorage:
    return torch.UntypedStorage(size, device=torch.device("cuda", device))


def make_tensor(
    storage: torch.UntypedStorage, dtype: int, sizes: list[int], strides: list[int]
) -> torch.Tensor:
    """A tensor on the allocator's own storage, for which alone `record_stream` has an effect."""
    if _DTYPES[dtype] is None:
        raise UnsupportedError("PyTorch has no dtype for a result of complex<bf16>")
    empty = torch.empty(0, dtype=_DTYPES[dtype], device=storage.device)
    return empty.set_(storage, 0, sizes, strides)
