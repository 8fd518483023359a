"""The ℓ¹ path meets the optimality conditions by itself, and where it gives up the solver still does."""

import numpy as np
import pytest
from enrolled import normal

import spectral_ip as sip
from spectral_ip.regularization.routes.convex.homotopy import Homotopy


def violation(A, y, x, slopes, box=(-np.inf, np.inf)):
    """Return how far a proximal gradient step moves x, which is 0 only at the minimiser."""
    v = x - A.T @ (A @ x - y)
    return np.abs((v - v.clip(-slopes, slopes)).clip(*box) - x).max()


def path_of(A, y, slopes, box):
    return Homotopy(A.T @ A, A.T @ y, slopes, tuple(np.outer(box, np.ones(len(slopes)))))


@pytest.mark.parametrize("box", [(-np.inf, np.inf), (0, np.inf), (-np.inf, 0)])
def test_the_path_holds_the_minimisers_in_any_order(box):
    A, y, slopes = normal(0, 30, 50).cumsum(axis=1), normal(1, 30), np.linspace(0.5, 2, 50)
    path = path_of(A, y, slopes, box)
    for weight in (3, 1e4, 0.01, 10, 0.3):
        assert violation(A, y, path.at(weight), weight * slopes, box) < 1e-8


def test_the_path_gives_no_point_outside_the_bounds():
    path = path_of(np.eye(2), np.array([3.0, 1.0]), np.ones(2), (0, 1.5))
    assert path.at(2) == pytest.approx([1, 0])
    assert path.at(1) is None


@pytest.mark.parametrize(
    "A",
    [
        normal(0, 200, 200),
        np.tile(normal(0, 200, 15), 3),
        np.eye(200)[:, :40],
        np.pad(normal(0, 200, 9), [(0, 0), (1, 1)]),
    ],
    ids=["long path", "equal columns", "ties", "zero columns"],
)
@pytest.mark.parametrize("bounds", [(-np.inf, np.inf), (0, 0.05), (0.01, np.inf)])
def test_awkward_paths_end_at_the_minimiser(A, bounds):
    y = np.sign(normal(1, 200))
    x = sip.solve(A, y, sip.Tikhonov(0.2), penalty=sip.Sparsity(), bounds=bounds).x
    assert violation(A, y, x, 0.1, bounds) < 1e-7
