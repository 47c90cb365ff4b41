"""Factorizations and solves, on both sides of the sizes at which their schedules change."""

import pytest
import tenon
import torch
from checks import TARGET, assert_same, check, compile_whole
from torch import linalg

on_host = pytest.mark.targets("cpu", "interpreter")
on_cpu = pytest.mark.targets("cpu")

#: The batch, the rows and the columns.
SHAPES = [(1, 1, 1), (19, 8, 8), (3, 16, 5), (2, 4, 13), (1, 17, 17), (5, 33, 70), (2, 100, 65)]
SHAPES += [(0, 3, 3), (2, 0, 4), (2, 4, 0), (2, 3, 40)]
variants = pytest.mark.parametrize(("dtype", "cpu"), [("float64", "host"), ("float32", "x86-64")])


def build(name, dtype, cpu, count=1, **flags):
    """Every size is dynamic, so one function has all the schedules."""
    b = tenon.Builder()
    results = getattr(b, name)(*(b.tensor([None] * 3, dtype) for _ in range(count)), **flags)
    results = results if isinstance(results, tuple) else [results]
    return b.finish(*results).compile(TARGET, cpu=cpu)


def make_definite(*shape, dtype=torch.float32):
    x = torch.randn(*shape, shape[-1], dtype=dtype)
    return x @ x.mT / max(shape[-1], 1) + torch.eye(shape[-1])


@on_host
@variants
@pytest.mark.parametrize(("name", "eager"), [("lu", linalg.lu_factor_ex), ("qr", torch.geqrf)])
def test_lu_and_qr(name, eager, dtype, cpu):
    function = build(name, dtype, cpu)
    for shape in SHAPES:
        x = torch.randn(shape, dtype=getattr(torch, dtype))
        assert_same(function(x), tuple(eager(x)), strides=False)
        # A column of zeros has no pivot, and no reflection.
        x[..., 2:3] = 0
        assert_same(function(x), tuple(eager(x)), strides=False)


@on_host
@variants
def test_cholesky(dtype, cpu):
    function = build("cholesky", dtype, cpu)
    for count, rows, _ in SHAPES:
        x = make_definite(count, rows, dtype=getattr(torch, dtype))
        unread = torch.full_like(x, torch.nan).triu(1)
        assert_same(function(x + unread), tuple(linalg.cholesky_ex(x)), strides=False)
        x[:1, rows // 2 :, rows // 2 :] *= -1
        assert function(x)[1].equal(linalg.cholesky_ex(x).info)


@on_host
@variants
@pytest.mark.parametrize("upper", [False, True])
def test_triangular_solve(upper, dtype, cpu):
    unit = upper == (cpu == "host")
    function = build("triangular_solve", dtype, cpu, 2, upper=upper, unit=unit)
    for count, rows, columns in SHAPES:
        x = make_definite(count, rows, dtype=getattr(torch, dtype))
        rhs, unread = x.new_empty(count, rows, columns).normal_(), torch.full_like(x, torch.nan)
        x += unread.tril(unit - 1) if upper else unread.triu(1 - unit)
        want = linalg.solve_triangular(x, rhs, upper=upper, unitriangular=unit)
        assert_same(function(x, rhs), want, strides=False)


@on_cpu
def test_qr_of_huge_and_tiny_numbers():
    x = torch.randn(2, 20, 6) * torch.tensor([1e30, 1e-30])[:, None, None]
    got, want = compile_whole(torch.geqrf)(x), torch.geqrf(x)
    for number in range(2):
        assert_same(got[0][number].triu(), want[0][number].triu(), strides=False)
    assert_same(got[1], want[1])


@on_host
def test_bad_operands():
    with pytest.raises(tenon.ExecutionError, match="not square"):
        build("cholesky", "float32", "host")(torch.ones(1, 2, 3))
    b = tenon.Builder()
    swap = b.finish(b.swap_rows(b.tensor([3, 1]), b.tensor([2], "int32"))).compile(TARGET)
    rows = torch.arange(3.0)[:, None]
    assert swap(rows, torch.tensor([3, 3]).int()).flatten().tolist() == [2, 0, 1]
    for pivot in 0, 4:
        with pytest.raises(tenon.BadIndexError, match="pivot that is out of range"):
            swap(rows, torch.tensor([1, pivot]).int())


FORMULAS = {
    "solves": lambda x, y: (linalg.solve(x, y), linalg.solve(x, y[0].mT, left=False), x.inverse()),
    "determinants": lambda x, y: (x.det(), *linalg.slogdet(x.mT), *linalg.lu(y)),
    "definite": lambda x, y: torch.cholesky_solve(y, linalg.cholesky(x @ x.mT, upper=True), True),
    "orthogonal": lambda x, y: (*linalg.qr(y), torch.matrix_exp(x / 2)),
}


@on_cpu
@pytest.mark.parametrize("name", FORMULAS)
def test_formulas_and_their_gradients(name):
    x, y = torch.randn(2, 5, 5).double() + 3 * torch.eye(5), torch.randn(2, 5, 3).double()
    inputs, outcomes = (x.requires_grad_(), y.requires_grad_()), []
    with torch.enable_grad():
        for function in compile_whole(FORMULAS[name]), FORMULAS[name]:
            results = function(*inputs)
            total = sum(each.sin().sum() for each in results)
            outcomes.append((results, torch.autograd.grad(total, inputs)))
    assert_same(*outcomes)


@on_cpu
@pytest.mark.parametrize("function", [linalg.inv, linalg.cholesky])
def test_a_singular_matrix_raises_eagers_error(function):
    compiled = compile_whole(lambda x: function(x) + 1)
    assert_same(compiled(torch.eye(3)), function(torch.eye(3)) + 1)
    with pytest.raises(linalg.LinAlgError, match=r"test_matrices.py:\d+: linalg.\w+: a matrix is"):
        compiled(torch.ones(3, 3))


@pytest.mark.targets("iree-cpu")
def test_eager_factorizes_where_a_target_refuses():
    with pytest.warns(tenon.FallbackWarning, match="'tenon.lu' op has no lowering"):
        check(lambda x: linalg.inv(x + 1) * 2, torch.randn(4, 4).double(), fallback=True)


@on_cpu
@pytest.mark.parametrize("size", [1, 2, 9])
def test_ldl_of_indefinite_matrices(size):
    def factor_and_solve(x, rhs):
        factors, pivots, info = linalg.ldl_factor_ex(x)
        return factors, pivots, info, linalg.ldl_solve(factors[1:], pivots[1:], rhs)

    x = torch.randn(12, size, size, dtype=torch.float64)
    x[0] = 0
    assert size == 1 or (linalg.ldl_factor_ex(x).pivots < 0).any()
    check(factor_and_solve, x, torch.randn(size, 3, dtype=torch.float64))


COMPLEX = {
    "cholesky": lambda x, y: torch.cholesky_solve(y, linalg.cholesky(x @ x.mH, upper=True), True),
    "solve": lambda x, y: (linalg.solve(x, y), linalg.solve(x, y.mT, left=False), linalg.inv(x)),
    "lu": lambda x, y: (linalg.lu_factor_ex(y), linalg.lu(y.mT), linalg.slogdet(x)),
    "qr": lambda x, y: (
        torch.geqrf(y),
        linalg.qr(y.mT),
        torch.ormqr(*torch.geqrf(x), y, True, True),
    ),
}


@on_cpu
@pytest.mark.parametrize("name", COMPLEX)
def test_complex_matrices(name):
    check(COMPLEX[name], *(torch.randn(3, 5, n, dtype=torch.complex128) for n in (5, 2)))
