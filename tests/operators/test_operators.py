import numpy as np
import pytest
import scipy.sparse
from enrolled import MIN, gravity, normal, relative_error, sampling, summation

import spectral_ip as sip

A = np.array([[2.0, 1], [1, 3], [0, 1]])


def test_weighted_adjoint():
    B = sip.asoperator(A, sip.Euclidean(2, [1, 4]), sip.Euclidean(3, [2, 1, 0.5]))
    assert pytest.approx([6, 2.5]) == B.H @ [1, 2, 4]


def test_polar_of_rank_one():
    M = np.array([[1, 2], [2, 4]])
    assert sip.asoperator(M).polar()[0].to_matrix() == pytest.approx(M / 5)


def test_condition_number_and_cutoff():
    B = sip.asoperator(np.diag([4, 2, 1e-2, 0]))
    assert (B.cond(), B.cond(0), B.cond(0.1)) == pytest.approx((np.inf, 400, 2))
    assert B.pinv(cutoff=0.1).to_matrix() == pytest.approx(np.diag([0.25, 0.5, 0, 0]))
    with pytest.raises(ValueError, match="includes 0"):
        B.function(lambda s: 1 / s)
    assert sip.asoperator(A).function(lambda s: 1 / s).to_matrix() == pytest.approx(np.linalg.inv(A.T @ A))


@pytest.mark.parametrize(("M", "wrong"), [(A + 1j * A[::-1], (A + 1j * A[::-1]).T), (1e-24 * A, 2e-24 * A.T)])
def test_wrong_adjoint(M, wrong):
    B = sip.FunctionOperator(lambda x: M @ x, lambda y: wrong @ y, sip.Euclidean(2), sip.Euclidean(3))
    for call in (lambda: sip.check_adjoint(B), lambda: sip.solve(2 * B, np.ones(3)), B.svd):
        with pytest.raises(ValueError, match=r"adjoint .* is wrong"):
            call()


def test_composition_compares_spaces():
    with pytest.raises(ValueError, match="different spaces"):
        sip.Identity(sip.L2((0, 1), 8)) @ sip.Identity(sip.L2((0, 2), 8))
    with pytest.raises(ValueError, match="different spaces"):
        sip.Identity(sip.Euclidean(2)) + sip.Identity(sip.Euclidean(2, [1, 2]))


def test_operators_own_their_arrays():
    M, x = A.copy(), np.ones(2)
    B = sip.asoperator(M)
    M[:] = 0
    B.to_matrix()[:] = 0
    (sip.Identity(B.domain) @ x)[:] = 0
    assert B @ x == pytest.approx([3, 4, 1])


@pytest.mark.parametrize(("grid", "n", "tolerance"), [("gauss", 20, 1e-9), ("uniform", 200, 1e-3), ("log", 400, 1e-3)])
@pytest.mark.parametrize("order", [1, 2])
def test_derivative(grid, n, tolerance, order):
    D = sip.Derivative(sip.L2((1, 2), n, grid), order)
    assert D @ np.sin == pytest.approx(np.sin(D.codomain.nodes + order * np.pi / 2), abs=tolerance)
    assert D.svd().rank == n - order


@pytest.mark.parametrize(("grid", "tolerance"), [("gauss", 1e-12), ("uniform", 1e-3)])
@pytest.mark.parametrize("order", [1, 2])
def test_zero_ends_give_the_sine_spectrum(grid, tolerance, order):
    s = sip.Derivative(sip.L2((0, 2), 200, grid), order, "zero").svd().s
    assert s[::-1][:3] == pytest.approx((np.arange(1, 4) * np.pi / 2) ** order, rel=tolerance)


def test_high_derivative_keeps_its_small_singular_values():
    # The free-free beam: the first root of cos(β)cosh(β) = 1.
    assert sip.Derivative(sip.L2((0, 1), 300), 2).svd().nonzero().s[-1] == pytest.approx(
        4.730040744862704**2, rel=1e-11
    )


def test_rkhs_resolvent_by_pinv():
    S, y = sampling(MIN), normal(0, 5)
    f = (S.H @ S + 0.1 * sip.Identity(MIN)).pinv() @ (S.H @ y)
    gram = np.minimum.outer(S.point_list, S.point_list)
    assert S @ f == pytest.approx(gram @ np.linalg.solve(gram + 0.5 * np.eye(5), y))


@pytest.mark.parametrize("c", [1, 1e-100, 1j * 1e100])
def test_range_finder_reaches_rounding_level(c):
    M = gravity(400)[0]
    B, expected = sip.asoperator(c * M), np.linalg.svd(M, compute_uv=False)
    system = B.svd()
    assert system.method == "range finder"
    assert np.pad(system.s / abs(c), (0, 400 - len(system.s))) == pytest.approx(expected, abs=1e-13 * expected[0])
    assert len(B.svd(rank=300).s) == 300


def test_range_finder_gives_up_on_full_rank():
    assert sip.asoperator(summation(400)[0]).svd().method == "svd"


def test_range_finder_keeps_a_small_column():
    M = normal(0, 300, 5) @ normal(1, 5, 300)
    M[:, 7] = 1e-9 * normal(2, 300)
    assert sip.asoperator(M).svd().rank == 6


def test_leading_triplets_of_a_large_sparse_matrix():
    values = 1e-80 * 0.9 ** np.arange(5000.0).clip(max=200)
    B = sip.asoperator(scipy.sparse.diags_array(values))
    assert relative_error(B.svd(4).s, values[:4]) < 1e-12


def test_huge_dense_svd_is_refused():
    with pytest.raises(MemoryError, match=r"GB.*svd\(rank=k\)"):
        sip.asoperator(scipy.sparse.eye_array(10**6)).svd()


def test_zero_ends_lie_one_step_beyond_plain_entries():
    assert sip.Derivative(sip.Euclidean(3), 1, "zero") @ [1, 3, 7] == pytest.approx([1, 2, 4, -7])
