"""The factorizations and the solve that `decompositions.matrices` states the others by."""

from typing import Any

import torch

from tenon.errors import UnsupportedError
from tenon.importer.builder import Builder, Tensor
from tenon.importer.layout import same
from tenon.importer.registry import HOST_ONLY, IMPORTERS, aten, imports


@torch.library.custom_op("tenon::swap_rows", mutates_args=())
def _swap_rows(x: torch.Tensor, pivots: torch.Tensor) -> torch.Tensor:
    """Eager runs this only on a target that lacks `tenon.swap_rows`."""
    shape = *x.shape[:-1], pivots.size(-1)
    permutation = torch.lu_unpack(torch.empty(shape), pivots.contiguous(), unpack_data=False)[0]
    return x.take_along_dim(permutation.argmax(-2)[..., None], -2).contiguous()


_swap_rows.register_fake(lambda x, pivots: x.new_empty(x.shape))
SWAP_ROWS = torch.ops.tenon.swap_rows.default


def is_supported(*matrices: torch.Tensor) -> bool:
    return all(x.is_cpu and x.dtype.to_real() in (torch.float32, torch.float64) for x in matrices)


def _require(is_plain: bool, x: Tensor) -> None:
    if not (is_plain and is_supported(x.traced)):
        raise UnsupportedError("linear algebra in this dtype, on a GPU, or with these options")


def _cholesky(b: Builder, x: Tensor, upper: bool = False, check_errors: bool = False) -> Any:
    _require(not upper and not check_errors, x)
    return b.ops("cholesky", x)


def _lu(b: Builder, x: Tensor, pivot: bool = True, check_errors: bool = False) -> Any:
    _require(pivot and not check_errors, x)
    return b.ops("lu", x)


def _qr(b: Builder, x: Tensor) -> Any:
    _require(True, x)
    return b.ops("qr", x)


def _solve(
    b: Builder, x: Tensor, rhs: Tensor, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    _require(left and x.rank == rhs.rank and all(map(same, x.shape[:-2], rhs.shape)), x)
    return b.op("triangular_solve", x, rhs, upper=upper, unit=unitriangular)


_IMPORTERS: dict[object, Any] = {
    aten.linalg_cholesky_ex.default: _cholesky,
    aten.linalg_lu_factor_ex.default: _lu,
    aten.geqrf.default: _qr,
    aten.linalg_solve_triangular.default: _solve,
    SWAP_ROWS: lambda b, x, pivots: b.op("swap_rows", x, pivots),
}
IMPORTERS.update(_IMPORTERS)
HOST_ONLY.update(_IMPORTERS)


@imports(aten._linalg_check_errors.default)
def check_errors(b: Builder, info: Tensor, api_name: str, is_matrix: bool) -> None:
    if not info.traced.is_cpu:
        raise UnsupportedError("linear algebra on a GPU")
    flaw = "is not positive-definite" if "cholesky" in api_name else "is singular"
    holds = b.op("all", b.op("eq", info, 0), dims=list(range(info.rank)))
    b.require(holds, f"{api_name}: a matrix {flaw}", "matrix")
