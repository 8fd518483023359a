"""Score other values for the constants of the error bars' priors, one at a time, on the atlas's fitted half.

The loss is the interval score of Gneiting and Raftery (2007), in the geometric mean over the trials: the 95% band's
width, plus 40 times the distance by which it misses.
"""

import sys
from dataclasses import replace
from unittest import mock

import atlas
import numpy as np
from band_coverage import trials
from threadpoolctl import threadpool_limits

import spectral_ip as sip
from spectral_ip.regularization.uncertainty import priors

CANDIDATES = {
    "UNSEEN": [0.0, 0.5, 1.0, 2.0],
    "UNITS": [-6.0, -2.0, 1.0],
    "CONSTANTS": [replace(priors.CONSTANTS, fine=-d, finest=-d - 1) for d in (0, 4, 8)],
}


def loss(chosen):
    scores = []
    for sheet, j in chosen:
        (lower, upper), x, units = sip.solve(sheet.A, sheet.y[:, j]).band(), sheet.x[:, j], np.ravel(sheet.units)
        score = upper - lower + 40 * np.maximum(np.maximum(lower - x, x - upper), 0)
        scores.append(max(np.sum(units * score) / np.sum(units * np.abs(x)), atlas.EXACT_ENOUGH))
    return np.log(scores).mean()


if __name__ == "__main__":
    threadpool_limits(1)
    count = int(sys.argv[1]) if sys.argv[1:] else 200
    chosen = [trial for noise in ("white", "coloured", "model error") for trial in trials(noise, count, atlas.FITTED)]
    present = loss(chosen)
    for name, values in CANDIDATES.items():
        for value in values:
            own = value == getattr(priors, name)
            with mock.patch.object(priors, name, value):
                found = present if own else loss(chosen)
            print(f"{name} = {getattr(value, 'fine', value)}: {found:.3f}{' (in use)' * own}", flush=True)
