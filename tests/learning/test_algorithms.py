"""Risk minimisation and the posterior, against scikit-learn and general optimisers."""

import numpy as np
import pytest
from enrolled import normal
from scipy.optimize import minimize
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.kernel_ridge import KernelRidge
from sklearn.svm import SVC, SVR

import spectral_ip as sip
from spectral_ip import kernels as k
from spectral_ip import learning as sl

H = sip.RKHS(k.Gaussian(np.sqrt(2)))
X, NEW = normal(0, 40, 2), normal(1, 10, 2)
Y = np.sin(X[:, 0]) + 0.5 + 0.3 * normal(2, 40)
LABELS = np.sign(Y)
CONVEX = [("hinge", LABELS), ("absolute", Y), (sl.EpsilonInsensitive(0.2), Y)]


@pytest.mark.parametrize(("size", "dimension", "lam"), [(40, 2, 1e-2), (300, 5, 1e-6), (900, 1, 1e-6), (1300, 2, 1e-5)])
def test_kernel_ridge(size, dimension, lam):
    x, new = normal(0, size, dimension), normal(1, 20, dimension)
    y = np.sin(x[:, 0]) + 0.1 * normal(2, size)
    solution = sip.solve(sip.SamplingOperator(H, x), y, sip.Tikhonov(lam))
    peer = KernelRidge(alpha=lam * size, kernel="rbf", gamma=0.5).fit(x, y)
    assert ("low rank" in solution.method) == (size > 600)
    assert solution(new) == pytest.approx(peer.predict(new), abs=1e-9)


def test_time_stamps_and_repeated_points():
    t = np.arange(8.0)
    stamps = sip.solve(sip.SamplingOperator(H, 1.7e9 + t), np.sin(t), sip.Tikhonov(1e-3 / 8))
    repeated = sip.solve(sip.SamplingOperator(H, t // 2), np.sin(t), sip.Tikhonov(1e-15 / 8))
    assert (stamps(1.7e9 + 2.5), repeated(1.5)) == pytest.approx((0.59055536, -0.27732844), abs=1e-8)


def test_losses():
    f, y = np.array([-2, 0, 0.5, 3]), np.array([1, 1, 1, 1])
    losses = sl.Square(), sl.Absolute(), sl.EpsilonInsensitive(1), sl.Hinge(), sl.ZeroOne()
    expected = [[9, 1, 0.25, 4], [3, 1, 0.5, 2], [2, 0, 0, 1], [3, 1, 0.5, 0], [1, 1, 0, 0]]
    assert [loss(f, y).tolist() for loss in losses] == expected
    with pytest.raises(ValueError, match="labels"):
        sl.svm(H, X, LABELS > 0, 0.1)


def test_svm_and_svr_with_an_offset():
    options = {"C": 1 / (2 * 40 * 0.01), "gamma": 0.5, "tol": 1e-9}
    machine = sl.svm(H, X, LABELS, 0.01, offset=True)
    assert machine(NEW) == pytest.approx(SVC(**options).fit(X, LABELS).decision_function(NEW), abs=1e-6)
    assert abs(machine.f.coefficients.sum()) < 1e-12
    tube = sl.minimize_risk(H, X, Y, sl.EpsilonInsensitive(0.2), lam=0.01, offset=True)
    assert tube(NEW) == pytest.approx(SVR(epsilon=0.2, **options).fit(X, Y).predict(NEW), abs=1e-6)
    assert max(machine.duality_gap, tube.duality_gap) < 1e-12


def test_svm_without_an_offset():
    Q = H.kernel(X) * np.outer(LABELS, LABELS)
    dual = minimize(
        lambda a: (a @ Q @ a / 2 - a.sum(), Q @ a - 1), np.zeros(40), jac=True, bounds=[(0, 1.25)] * 40, tol=1e-15
    )
    machine = sl.svm(H, X, LABELS, 0.01)
    assert machine.objective == pytest.approx(-0.02 * dual.fun, rel=1e-9)
    assert machine(NEW) == pytest.approx(H.kernel(NEW, X) @ (LABELS * dual.x), abs=1e-5)
    assert machine.offset == 0 != round(machine.f.coefficients.sum(), 3)


@pytest.mark.parametrize("offset", [False, True])
@pytest.mark.parametrize(("loss", "y"), [("square", Y), *CONVEX])
def test_tikhonov_and_ivanov_are_one_family(loss, y, offset):
    penalised = sl.minimize_risk(H, X, y, loss, lam=0.01, offset=offset)
    confined = sl.minimize_risk(H, X, y, loss, radius=penalised.radius, offset=offset)
    assert penalised.duality_gap < 1e-10
    assert penalised.risk == pytest.approx(sl.empirical_risk(penalised, X, y, loss))
    assert confined(NEW) == pytest.approx(penalised(NEW), abs=1e-6)
    assert confined.lam == pytest.approx(0.01, rel=1e-5)


@pytest.mark.parametrize("offset", [False, True])
@pytest.mark.parametrize(("loss", "y"), CONVEX)
def test_a_tiny_lam(loss, y, offset):
    fit = sl.minimize_risk(sip.RKHS(k.Gaussian(4.0)), X, y, loss, lam=1e-9, offset=offset)
    c, epsilon = fit.f.coefficients, getattr(loss, "epsilon", 0)
    # Weak duality: any feasible c bounds the least objective from below.
    assert np.abs(c).max() <= (1 + 1e-12) / 80e-9
    assert loss != "hinge" or (c * y >= 0).all()
    assert not offset or abs(c.sum()) < 1e-11 * np.abs(c).sum()
    assert fit.objective == pytest.approx(2e-9 * (c @ y - epsilon * np.abs(c).sum() - fit.radius**2 / 2), abs=1e-7)


@pytest.mark.parametrize("offset", [False, True])
def test_units_of_the_absolute_loss(offset):
    plain = sl.minimize_risk(H, X, Y, "absolute", lam=0.01, offset=offset)
    scaled = sl.minimize_risk(sip.RKHS(1e20 * H.kernel), X, 1e-12 * Y, "absolute", lam=1e30, offset=offset)
    assert 1e12 * scaled(NEW) == pytest.approx(plain(NEW), abs=1e-9)


def test_plain_risk_minimisation():
    x, y = np.linspace(-1, 1, 7), np.array([3, 1, 4, 1, 5, 9, 2.0])
    quadratic = sl.minimize_risk(sip.RKHS(k.Polynomial(2)), x, y)
    assert quadratic(x) == pytest.approx(np.polyval(np.polyfit(x, y, 2), x))
    constants = sip.RKHS(k.Constant())
    assert sl.minimize_risk(constants, x, y, "absolute")(0.0) == pytest.approx(3)
    roomy = sl.minimize_risk(constants, x, y, "absolute", radius=100)
    assert (roomy.lam, roomy(0.0)) == pytest.approx((0, 3))
    assert sl.minimize_risk(sip.RKHS(k.Linear()), x, np.sign(x - 0.5), "hinge", offset=True).risk < 1e-9


def test_stability():
    stability = sl.cv_stability(lambda x, y: lambda t: y.mean(), X, Y)
    assert stability.changes == pytest.approx((Y - Y.mean()) ** 2 * ((40 / 39) ** 2 - 1))
    assert stability.beta(0) == stability.changes.max() > stability.beta(0.5)


@pytest.mark.parametrize("noise", [0.3, np.linspace(0.1, 1, 40)])
def test_posterior(noise):
    peer = GaussianProcessRegressor(RBF(1.0), alpha=noise**2, optimizer=None).fit(X, Y)
    (mean, covariance), ours = peer.predict(NEW, return_cov=True), sl.posterior(H, X, Y, noise)
    assert ours(NEW) == pytest.approx(mean, abs=1e-10)
    assert ours.covariance(NEW) == pytest.approx(covariance, abs=1e-10)
    assert ours.std(NEW) == pytest.approx(np.sqrt(covariance.diagonal()), abs=1e-10)
