"""Draws from a Gaussian posterior, moved into the bounds by the change that it makes likeliest."""

import numpy as np

from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.boxed import boxed_least_squares
from spectral_ip.linalg.progress import with_progress
from spectral_ip.linalg.svd import dense_svd
from spectral_ip.regularization.model.model import Model
from spectral_ip.regularization.uncertainty.spread import Source

_MOST_UNKNOWNS = 300
_DRAWS = 48
_FLOOR = 1e-7


def within_bounds(model: Model, means: Array, sources: list[Source], seed: int) -> Array | None:
    """Return draws of x in the model's box, or None if it has none or too many unknowns.

    Clipping a draw would spoil its fit to the data. Each goes instead to the nearest point of the box in the metric of
    the posterior's precision, which moves it along the directions that the data leave open.
    """
    if model.box is None or len(means) > _MOST_UNKNOWNS:
        return None
    centre = means.mean(axis=1, keepdims=True)
    root = np.hstack([(means - centre) / np.sqrt(means.shape[1]), *(source.white_matrix() for source in sources)])
    axes, lengths, _ = dense_svd(root)
    if lengths[0] == 0:
        return None
    whitening = (axes / (lengths + _FLOOR * lengths[0])).T
    half = np.random.default_rng(seed).standard_normal((_DRAWS // 2, len(lengths)))
    targets = (whitening @ centre).T + np.vstack([half, -half])
    return np.column_stack(
        [boxed_least_squares(whitening, b, *model.box) for b in with_progress(targets, "error bars")]
    )
