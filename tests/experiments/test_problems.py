import pickle

import numpy as np
import pytest
import scipy.integrate
from enrolled import normal, relative_error, skewed

import spectral_ip as sip
from spectral_ip import problems

CLASSICAL = list(problems.PROBLEMS)[:11]
# Where the solution has a kink or a jump, its values at 96 nodes pin it down only so far.
ROUGH = {"phillips": 1e-4, "heat": 2e-3, "wing": 5e-2}


@pytest.mark.parametrize("name", CLASSICAL)
def test_data_agree_with_the_operator(name):
    p = pickle.loads(pickle.dumps(problems.named(name, 96)))
    Y = p.operator.codomain
    assert Y.norm(p.operator @ p.solution - p.data) <= ROUGH.get(name, 1e-10) * Y.norm(p.data)


def test_data_do_not_come_from_the_discretisation():
    p = problems.gravity(6)

    def integrand(t, s):
        return (np.sin(np.pi * t) + np.sin(2 * np.pi * t) / 2) / 4 / (1 / 16 + (s - t) ** 2) ** 1.5

    exact = [scipy.integrate.quad(integrand, 0, 1, args=s, epsabs=1e-13)[0] for s in p.operator.codomain.nodes]
    assert relative_error(p.data, exact) < 1e-12 < 1e-5 < relative_error(p.operator @ p.solution, exact)


def test_known_spectra():
    i = np.arange(1, 11)
    assert problems.deriv2().operator.svd().s[:10] == pytest.approx((i * np.pi) ** -2, rel=1e-10)
    assert problems.volterra().operator.svd().s[:10] == pytest.approx(1 / (np.pi * (i - 0.5)), rel=1e-10)
    assert problems.diagonal(10, lambda i: np.exp(-i)).operator.svd().s == pytest.approx(np.exp(-i))


def test_laplace_on_many_nodes():
    p = problems.i_laplace(600)
    assert p.operator.domain.norm(p.solution) == pytest.approx(1, rel=1e-9)
    assert relative_error(p.operator @ p.solution, p.data) < 1e-9


@pytest.mark.parametrize("name", CLASSICAL[:9])
def test_regularization_tools(data_folder, name):
    """The toolbox's rules are of second order on 64 cells; its Laplace matrix is ours, in plain Euclidean norms."""
    stored, A = np.load(data_folder / f"reference/regtools/{name}.npz"), problems.named(name).operator
    sigma = np.linalg.svdvals(A.to_matrix()) if name == "i_laplace" else A.svd().s
    assert sigma[:4] == pytest.approx(stored["singular_values"][:4], rel=0.012 if name == "heat" else 0.006)
    if name != "i_laplace":
        p, n = problems.PROBLEMS[name](64, "uniform"), 64
        x = np.interp(np.arange(n) + 0.5, np.arange(n), p.solution) if name == "heat" else p.solution
        assert relative_error(x / np.linalg.norm(x), stored["x_true"] / np.linalg.norm(stored["x_true"])) < 0.06


@pytest.mark.parametrize("mu", [0, 0.3, 2])
def test_source(mu):
    A = sip.asoperator(normal(0, 7, 5, complex=True), skewed(5), skewed(7))
    w = normal(1, 5)
    values, vectors = np.linalg.eig((A.H @ A).to_matrix())
    power = vectors * values**mu @ np.linalg.inv(vectors)
    assert relative_error(problems.source(A, mu, w).solution, power @ w) < 1e-10
    assert A.domain.norm(np.linalg.solve(power, problems.source(A, mu).solution)) == pytest.approx(1)


@pytest.mark.parametrize("noise", ["exact", "coloured", "worst"])
def test_noise_has_the_exact_norm(noise):
    p = problems.baart(20)
    errors = p.noisy(0.03, 4, noise=noise) - p.data[:, None]
    assert p.operator.codomain.norm(errors) == pytest.approx(np.full(4, p.delta(0.03)))


@pytest.mark.parametrize("c", [0, 0.7, -0.5])
def test_noise_has_its_covariance(c):
    X = sip.Euclidean((3, 2), weights=[[1, 2], [3, 4], [5, 9]])
    p = problems.TestProblem(sip.Identity(X), np.full((3, 2), 1j))
    e = X.factor((p.noisy(1, 3000, noise=problems.Noise(c, exact=False)) - 1j).reshape(6, -1))
    expected = np.kron(*(c ** abs(np.arange(n)[:, None] - np.arange(n)) for n in (3, 2)))
    assert np.abs(e @ e.conj().T / 3000 * 6 / p.delta(1) ** 2 - expected).max() < 0.07


def test_draws_are_seeded_and_independent_of_each_other():
    p = problems.shaw(16)
    assert np.array_equal(p.noisy(0.1, 5)[:, 3:], p.noisy(0.1, range(3, 5)))
    assert np.array_equal(p.noisy(0.1), p.noisy(0.1, 2)[:, 0])
    assert not np.array_equal(p.noisy(0.1), p.noisy(0.1, seed=1))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: problems.named("shaww"), "choose from shaw"),
        (lambda: problems.shaw(1), "n must be"),
        (lambda: problems.TestProblem(np.eye(3), np.ones(4)), "solution has shape"),
        (lambda: problems.TestProblem(np.eye(3), np.zeros(3)), "solution is zero"),
        (lambda: problems.shaw(8).noisy(-1), "noise level"),
        (lambda: problems.shaw(8).noisy(noise="pink"), "unknown noise"),
        (lambda: problems.Noise(1), "correlation"),
        (lambda: problems.source(np.eye(2), -1), "smoothness"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_too_large():
    with pytest.raises(MemoryError):
        problems.shaw(10**7)
