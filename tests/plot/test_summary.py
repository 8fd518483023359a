import matplotlib.pyplot as plt
import numpy as np
import pytest
from enrolled import GAUSS, normal

import spectral_ip as sip


@pytest.fixture(autouse=True)
def close():
    yield
    plt.close("all")


@pytest.mark.parametrize("band", ["noise", "posterior"])
@pytest.mark.parametrize("space", [sip.L2((0, 1), 12), GAUSS], ids=repr)
def test_draws_the_data_the_residual_and_the_band(space, band):
    s = np.linspace(0, 1, 30)
    solution = sip.solve(sip.SamplingOperator(space, s), np.sin(4 * s) + 0.1 * normal(0, 30), noise=0.1)
    left, middle, right = solution.plot(band=band)
    assert left.lines[0].get_xydata() == pytest.approx(np.c_[s, solution.y])
    assert middle.lines[0].get_ydata() == pytest.approx(solution.residual / 0.1)
    spread = solution.posterior() if band == "posterior" else solution.spread()
    edge = right.collections[0].get_paths()[0].vertices[:, 1].max()
    assert edge == pytest.approx(spread.band(t=right.lines[0].get_xdata()).upper.max())
    assert ("included" if band == "posterior" else "left out") in right.get_legend().get_texts()[0].get_text()


def test_draws_images_and_exact_fits():
    image = sip.solve(sip.Convolution(np.ones((3, 3)), (8, 9)), normal(0, 8, 9), sip.Tikhonov(1.0))
    assert np.array_equal(image.plot()[2].images[0].get_array(), image.x)
    assert sip.solve(np.eye(3), [1, 2j, 3]).plot()[2].lines[1].get_ydata() == pytest.approx([0, 2, 0])


def test_scattered_nodes_in_the_plane_are_not_joined_by_a_line():
    points = np.random.default_rng(0).random((40, 2))
    for X in (sip.L2.from_quadrature(points, np.full(40, 1 / 40)), sip.RKHS(sip.kernels.Gaussian(0.5))):
        A = sip.SamplingOperator(X, points) if isinstance(X, sip.RKHS) else sip.Identity(X)
        right = sip.solve(A, points.sum(axis=1), sip.Tikhonov(1e-3)).plot()[2]
        assert not right.lines
        assert len(right.collections[0].get_offsets()) == 40
