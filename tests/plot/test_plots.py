"""The plots draw the right numbers, on the axes given, with labels."""

import itertools
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pytest
from enrolled import POINTS, gravity, normal

import spectral_ip as sip
from spectral_ip import plot

A, X, Y = gravity(24)
PROBLEM, (U, S, VH) = sip.problems.TestProblem(A, X), np.linalg.svd(A)


@pytest.fixture
def ax():
    figure, ax = plt.subplots()
    yield ax
    assert ax.get_xticklabels()
    assert plt.get_fignums() == [figure.number]
    plt.close(figure)


@pytest.fixture(autouse=True)
def _no_figures_from_other_tests():
    plt.close("all")


def test_picard_and_singular_values(ax):
    assert plot.singular_values(A, 5, plot.picard(A, Y, 10, ax)) is ax
    for line, expected in zip(ax.lines, [S[:10], abs(U.T @ Y)[:10], abs(U.T @ Y / S)[:10], S[:5]], strict=True):
        assert line.get_ydata() == pytest.approx(expected)


def test_singular_functions(ax):
    plot.singular_functions(sip.problems.deriv2().operator, 3, ax=ax)
    t, v = ax.lines[2].get_data()
    assert abs(v) == pytest.approx(abs(np.sqrt(2) * np.sin(3 * np.pi * t)), abs=1e-9)


def test_filter_factors(ax):
    sigma, f = plot.filter_factors(sip.solve(A, Y, sip.Tikhonov(0.1)), ax).lines[0].get_data()
    assert f == pytest.approx(sigma**2 / (sigma**2 + 0.1))


@pytest.mark.parametrize("name", ["tikhonov", "tsvd", "cgls"])
def test_lcurve(ax, name):
    solution, path = sip.solve(A, Y, name, "lcurve"), sip.path(A, Y, name)
    curve, point = plot.lcurve(solution, ax).lines
    assert np.ravel(point.get_data()) == pytest.approx([np.linalg.norm(A @ solution.x - Y), np.linalg.norm(solution.x)])
    assert all(np.isclose(curve.get_ydata(), norm).any() for norm in path.solution_norms[:8])


@pytest.mark.parametrize("rule", ["auto", "gcv", "lcurve", "discrepancy", "lepskii"])
@pytest.mark.parametrize("name", ["tikhonov", "cgls"])
def test_criterion(ax, name, rule):
    solution = sip.solve(A, Y, name, rule, noise=0.06)
    plot.criterion(solution, ax)
    assert np.isin(ax.lines[0].get_ydata(), solution.curve.values).all()
    assert ax.lines[-1].get_xdata() == pytest.approx(solution.parameter)
    assert ax.get_xlim()[0] < solution.parameter < ax.get_xlim()[1]


def test_semiconvergence(ax):
    k, errors = plot.semiconvergence(PROBLEM, Y, "landweber", ax).lines[0].get_data()
    assert errors == pytest.approx(PROBLEM.error(sip.path(A, Y, "landweber", k).x))
    assert errors[0] > 3 * errors.min() < errors[-1]


def test_bias_and_variance(ax):
    total, bias, noise = (line.get_ydata()[20] for line in plot.bias_variance(PROBLEM, 0.01, ax=ax).lines[:3])
    G = np.linalg.solve(A.T @ A + ax.lines[0].get_xdata()[20] * np.eye(24), A.T)
    expected = [np.linalg.norm(G @ A @ X - X), np.linalg.norm(G) * PROBLEM.delta(0.01) / np.sqrt(24)]
    assert np.array([bias, noise, total]) * np.linalg.norm(X) == pytest.approx([*expected, np.hypot(*expected)])


def test_studies_keep_names_as_text(ax):
    names = {r"_$\nonsense$": "tsvd"}
    study = sip.compare(replace(PROBLEM, smoothness=1), names, {"$^$": "gcv", "ml": "ml"}, [0.1, 0.01, 0.001], 3)
    assert plot.rates(study, ax).lines[0].get_ydata()[::-1] == pytest.approx(study.table()["error_median"][:3])
    ax.figure.canvas.draw()
    ax.clear()
    assert study.plot(ax).lines[0].get_ydata() == pytest.approx(study.table("rule")["ratio_median"][0])
    ax.figure.canvas.draw()
    assert "nonsense" in ax.get_legend().get_texts()[0].get_text()


def test_formulas_in_labels_are_typeset_and_prices_are_not(ax):
    names = [r"$\alpha = 1$", "$5 or $6", r"$\nu$ at 5$"]
    plot.reconstruction(dict.fromkeys(names, sip.solve(A, Y)), ax=ax).figure.canvas.draw()
    assert [line.get_label() for line in ax.lines] == [names[0], r"\$5 or \$6", r"$\nu$ at 5\$"]


def test_many_rates_get_panels_and_no_labels_collide():
    rules = ["oracle", "gcv", sip.Discrepancy(tau=1.25), sip.RausGfrerer(tau=1.25), sip.MonotoneError(tau=1.25)]
    study = sip.compare(PROBLEM, ["tikhonov", "tsvd", "showalter"], rules, [0.03, 0.01, 0.003], 2)
    figure = plot.rates(study).figure
    assert [ax.get_title() for ax in figure.axes] == study.values("rule")
    assert figure.axes[1].lines[0].get_ydata()[::-1] == pytest.approx(study.table()["error_median"][3:6])
    assert len(plot.rates(study, by="filter").figure.axes) == 3
    for ax in [*figure.axes, study.plot()]:
        ax.figure.canvas.draw()
        texts = [*ax.get_xticklabels(), *ax.get_xticklabels(minor=True)]
        level = [text for text in texts if text.get_text() and not text.get_rotation()]
        boxes = [item.get_window_extent() for item in (*level, ax.xaxis.label, ax.get_legend())]
        assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))
    with pytest.raises(ValueError, match="5 panels, but ax holds 2"):
        plot.rates(study, plt.subplots(2)[1], by="rule")


def test_a_function_of_two_variables_is_drawn_at_its_points(ax):
    points = normal(0, 12, 2)
    solution = sip.solve(sip.SamplingOperator(sip.RKHS(sip.kernels.Gaussian(1.0)), points), points[:, 0])
    drawn = plot.reconstruction(solution, ax=ax).collections[0]
    assert np.asarray(drawn.get_array()) == pytest.approx(solution(np.asarray(drawn.get_offsets())))


def test_images(ax):
    p = sip.problems.deblur(16)
    solution = sip.solve(p.operator, p.noisy())
    shown = plot.reconstruction(solution, p.solution, ax).images[0].get_array()
    assert np.array_equal(shown[:, :16], p.solution)
    assert np.array_equal(shown[:, -16:], solution.x)


@pytest.mark.parametrize(
    "space",
    [
        sip.L2([(0, 1), (0, 2)], 5),
        sip.L2.from_quadrature(normal(0, 9, 2), 1.0),
        sip.Euclidean((4, 4, 3)),
        sip.RKHS(sip.kernels.Gaussian(sigma=0.2)),
    ],
    ids=repr,
)
def test_other_spaces(ax, space):
    rkhs = isinstance(space, sip.RKHS)
    B = sip.SamplingOperator(space, POINTS) if rkhs else sip.asoperator(normal(1, 5, space.dim, complex=True), space)
    for draw, what in ((plot.reconstruction, sip.solve(B, POINTS)), (plot.singular_functions, B)):
        ax.clear()
        assert draw(what, ax=ax).has_data()


def test_bad_input():
    with pytest.raises(ValueError, match="no criterion"):
        plot.criterion(sip.solve(A, Y, sip.Tikhonov(1)))
    with pytest.raises(ValueError, match="one right-hand side"):
        plot.reconstruction(sip.solve(A, np.column_stack([Y, Y])))
    with pytest.raises(ValueError, match="linear in the data"):
        plot.bias_variance(PROBLEM, filter="cgls")
    with pytest.raises(TypeError, match="what solve returns"):
        plot.lcurve(A)


def test_a_pair_without_any_answer_is_marked():
    ax = sip.compare(sip.problems.shaw(16), "tsvd", "ml", draws=2).plot()
    assert [text.get_text() for text in ax.texts] == ["none"]


@pytest.mark.parametrize(
    ("space", "ratio"),
    [
        (sip.L2([(0, 6), (0, 2)], 5), 1 / 3),
        (sip.L2([(0, 40), (0, 100)], (120, 4), "uniform"), 2.5),
        (sip.L2([(0, 1), (0, 2), (0, 9)], 3), 2),
        (sip.L2([(0, 1e-3), (0, 1e3)], 4), 6),
        (sip.L2([(1, 1e4), (0, np.inf)], 4, ["log", "gauss"]), 1),
    ],
    ids=repr,
)
def test_a_box_keeps_its_proportions(ax, space, ratio):
    solution = sip.solve(sip.Identity(space), space.nodes[..., 0] / (1 + space.nodes[..., 1]), sip.Tikhonov(1.0))
    for axes in (plot.reconstruction(solution, ax=ax), solution.plot()[2]):
        left, right, bottom, top = axes.images[0].get_extent()
        assert abs(top - bottom) / (right - left) * axes.get_aspect() == pytest.approx(ratio)
        shown = axes.images[0].get_array()
        assert shown[-1, -1] > max(shown[0, -1], shown[-1, 0])
    plt.close(axes.figure)
