"""Random vectors ξ with E[ξξᵀ] = I, from which traces and diagonals are estimated."""

import numpy as np

from spectral_ip.linalg.arrays import Array


def random_signs(seed: int | np.random.Generator, *shape: int) -> Array:
    """Return independent entries of ±1, which estimate a trace with the least variance."""
    signs: Array = np.random.default_rng(seed).integers(2, size=shape) * 2.0 - 1
    return signs


def trace_probes(length: int, seed: int) -> Array:
    """Return probes for a trace, as columns. One errs by about √(2·trace), so a longer problem needs fewer."""
    return random_signs(seed, length, 1 + (length < 2**14) + 2 * (length < 2**12) + 4 * (length < 2**9))
