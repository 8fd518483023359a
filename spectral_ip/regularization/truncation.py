"""The truncated SVD of an operator that is known only by its action."""

from dataclasses import replace

import numpy as np

from spectral_ip.filters import TSVD
from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.bidiagonal import BASIS_BYTES
from spectral_ip.operators.decompose import lanczos_system
from spectral_ip.regularization.expansion import Expansion, Fit
from spectral_ip.regularization.rules import Rule
from spectral_ip.regularization.standard_form import Reduced, StandardForm

SOFT_CUT = "golub-kahan, soft cut"
_MOST_TRIPLETS = 512


def most_triplets(form: StandardForm) -> int:
    """Return how many leading triplets it is reasonable to compute."""
    return min(_MOST_TRIPLETS, BASIS_BYTES // (8 * sum(form.operator.shape)))


def by_triplets(form: StandardForm, data: Reduced, filter: TSVD, rule: Rule | None, guess: float) -> Fit | None:
    """Return the exact fit from enough leading triplets, starting at `guess`, or None if it takes too many.

    A rule sees twice as many as it keeps, and counts the rest of the data as lying outside the range.
    """
    most, full, margin = most_triplets(form), min(form.operator.shape), 2 if rule else 1
    if guess >= most:
        return None
    count = int(margin * guess) + 16
    while True:
        count = min(count, margin * most + 16, full)
        system = form.trusted(lanczos_system(form.operator, count))
        fit = Expansion.exact(form, system, data).fit(filter, rule)
        whole = count == full or len(system.sigma) < count
        if whole or (not fit.choice.failures and margin * (fit.chosen.dof.max() - form.free) < count):
            return fit
        if count > margin * most:
            return None
        count *= 2


def soft_cut(expansion: Expansion) -> Expansion:
    """Return a projection's expansion with its trace moved onto the Ritz values, so that a cut divides both alike.

    Each Ritz vector blends the singular vectors near its value, so the cut is as soft as their spacing.
    """
    spectrum, count = expansion.spectrum, len(expansion.system.sigma)
    s, order = spectrum.s[:count], np.argsort(-spectrum.s)
    order = order[spectrum.trace[order] > 0]
    weights = spectrum.trace[order]
    # The distribution function passes through the middle of each step of a Gauss rule.
    above = np.interp(-_between(s), -np.sqrt(spectrum.s[order]), np.cumsum(weights) - weights / 2)
    trace = np.diff(above, prepend=0, append=weights.sum())
    moved = replace(spectrum, s=s, data=spectrum.data[:count], trace=trace)
    return replace(expansion, system=replace(expansion.system, method=SOFT_CUT), spectrum=moved)


def _between(s: Array) -> Array:
    middles: Array = (np.sqrt(s[1:]) + np.sqrt(s[:-1])) / 2
    return middles
