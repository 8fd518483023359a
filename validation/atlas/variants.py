"""Other ways to pose or to compute the same problem, none of which should change the default rule's error much.

Each takes a sheet and the index of one trial, and returns the solution.
"""

from unittest import mock

import numpy as np

import spectral_ip as sip
from spectral_ip.operators import decompose
from spectral_ip.regularization.families import binning


def plain(sheet, j):
    return sip.solve(sheet.A, sheet.y[:, j], method="svd").x


def projected(sheet, j):
    """Products alone cannot resolve columns that differ by more than rounding, so those are left to the SVD."""
    sizes = np.linalg.norm(sheet.A, axis=0)
    graded = sheet.field == "regression" and sizes.max() > 1e10 * sizes.min()
    return sip.solve(sheet.A, sheet.y[:, j], method="svd" if graded else "golub-kahan").x


def with_rows(rows):
    """Return the variant that adds the equations `rows(m) @ A x = rows(m) @ y`."""

    def variant(sheet, j):
        more = rows(len(sheet.A))
        return sip.solve(np.vstack([sheet.A, more @ sheet.A]), np.r_[sheet.y[:, j], more @ sheet.y[:, j]]).x

    return variant


def beyond(module, **thresholds):
    """Return the variant that puts the problem on the other side of some size thresholds."""

    def variant(sheet, j):
        with mock.patch.multiple(module, **thresholds):
            return sip.solve(sheet.A, sheet.y[:, j]).x

    return variant


VARIANTS = {
    "a zero row": with_rows(lambda m: np.zeros((1, m))),
    "a repeated row": with_rows(lambda m: np.eye(m)[[m // 3]]),
    "a tenth of the rows repeated": with_rows(lambda m: np.eye(m)[::10]),
    "as many zero rows again": with_rows(lambda m: np.zeros((m, m))),
    "in a batch": lambda sheet, j: sip.solve(sheet.A, sheet.y[:, j:]).x[:, 0],
    "complex": lambda sheet, j: sip.solve(sheet.A * 1j, sheet.y[:, j] * 1j, real=True).x,
    "Golub–Kahan": projected,
    "range finder": beyond(decompose, _LOW_RANK_FROM=0),
    "binned": beyond(binning, BIN_FROM=130),
}


def differ(first, second):
    """Return where two errors differ by over 1.5 times, beyond 0.01."""
    return np.maximum(first, second) > 1.5 * np.minimum(first, second) + 0.01
