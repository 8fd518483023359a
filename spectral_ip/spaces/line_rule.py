"""Quadrature of many integrands f(sᵢ, ·) along a line, which may be unbounded at an end or have a pole at sᵢ.

Each such place gets a window with a rule of its own. Smooth panels cover the rest.
"""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from spectral_ip.linalg.arrays import Array, as_array
from spectral_ip.linalg.polynomials import gauss_legendre
from spectral_ip.spaces.panels import Panels, UnsettledIntegral, smooth_panels

Integrands = Callable[[Array, Array], Array]
"""f for a column s, and t with a row for each s."""
_WINDOW_NODES, _CHECK_NODES = 16, 10
_BLOCK_ENTRIES = 2**17


@dataclass(frozen=True)
class _Windows:
    """An interval for each of some rows, with nodes and weights."""

    row: Array
    start: Array
    stop: Array
    t: Array
    weights: Array


class LineRule:
    """A rule for each row that integrates f(s, ·) times any polynomial of degree n in a reference variable.

    Parameters
    ----------
    cuts : array
        For each row, sorted places where f need not be smooth. They include both ends, and s if it lies between.
    alpha : float
        f is |s − t|^(−alpha) times a smooth function on each side of s.
    envelope : callable, optional
        A factor that the polynomials will have too. Errors are judged with it, so a tail that it damps hides none.

    Attributes
    ----------
    principal : bool
        Whether the integrals are principal values.
    """

    def __init__(
        self, f: Integrands, s: Array, cuts: Array, alpha: float, n: int, envelope: Callable[[Array], Any] | None = None
    ) -> None:
        def damped(s: Array, t: Array) -> Array:
            return f(s, t) if envelope is None else f(s, t) * envelope(t)

        poles = _at_poles(f, s, cuts, n)
        self._f, self._s, self.principal = f, s, poles is not None
        found = [_at_end(f, s, cuts, n, 1), _at_end(f, s, cuts[:, ::-1], n, -1), poles]
        self._windows = [windows for windows in found if windows is not None]
        holes = np.tile(cuts[:, :1], (2, 1, len(self._windows)))
        for i, windows in enumerate(self._windows):
            holes[:, windows.row, i] = windows.start, windows.stop
        self._panels = smooth_panels(damped, s, np.sort(np.hstack([cuts, *holes]), axis=1), alpha, holes)

    def terms(self, counts: Callable[[Panels], Array | int], cost: float = 1) -> Iterator[tuple[Array, Array, Array]]:
        """Yield rows, and for each some nodes t and the weighted values of f there. A row comes many times.

        `counts` gives each panel's number of nodes. Blocks are smaller by the `cost` of a node.
        """
        for windows in self._windows:
            yield windows.row, windows.t, windows.weights * self._f(self._s[windows.row, None], windows.t)
        needed = np.broadcast_to(counts(self._panels), self._panels.row.shape)
        for count in np.unique(needed).tolist():
            which = np.flatnonzero(needed == count)
            for chunk in np.array_split(which, min(len(which), int(len(which) * count * cost) // _BLOCK_ENTRIES + 1)):
                panels = self._panels[chunk]
                t, weights = panels.rule(count)
                yield panels.row, t, weights * self._f(panels.s[:, None], t)


def end_exponent(f: Callable[[Array], Array], end: float, reach: float) -> float:
    """Return γ if f behaves as |t − end|^γ between `end` and `end + reach`, and γ > −1 is no integer. Otherwise 0."""
    step = max(2.0 ** (math.floor(math.log2(abs(reach))) - 26), 4 * float(np.spacing(abs(end))))
    t = end + math.copysign(step, reach) * np.array([1, 2, 16, 32, 64])
    if 64 * step >= abs(reach):
        return 0.0
    with np.errstate(all="ignore"):
        near, _, first, second = np.diff(np.log(np.abs(f(t)))) / np.diff(np.log(np.abs(t - end)))
        # The smooth factor's share of each slope is proportional to the distance.
        exponent = 2 * first - second
        if not (-0.999 < exponent < 2 and abs(near - exponent) < 0.05 and abs(near - round(near)) > 5e-3):
            return 0.0
    simple = float(Fraction(exponent).limit_denominator(100))
    return simple if abs(simple - exponent) < 1e-7 else float(exponent)


def _at_end(f: Integrands, s: Array, cuts: Array, n: int, inwards: int) -> _Windows | None:
    """Return Gauss–Jacobi windows at the first of the cuts, if f is unbounded there."""
    end, room = cuts[0, 0], np.abs(cuts - cuts[0, 0])
    room = np.where(room > 0, room, np.inf).min(axis=1)
    row, farthest = np.flatnonzero(s != end), s[[np.abs(s - end).argmax()], None]
    if not len(row) or (alpha := -end_exponent(lambda t: f(farthest, t[None])[0], end, inwards * room.max())) <= 0:
        return None

    def windows(row: Array, width: Array, count: int) -> _Windows:
        anchor = np.full(len(row), end)
        start, stop = np.sort([anchor, end + inwards * width], axis=0)
        return _Windows(row, start, stop, *Panels(row, anchor, start, stop, np.full(len(row), alpha)).rule(count))

    return _narrowed(f, s, windows, row, np.minimum(room[row] / 4, 16 * room.max() / n**2))


def find_poles(f: Integrands, s: Array, cuts: Array) -> tuple[Array, Array] | None:
    """Return the rows whose s lies inside, and how far it is from the other cuts, if f has a simple pole at s."""
    row = np.flatnonzero((cuts[:, 0] < s) & (s < cuts[:, -1]))
    room = np.abs(cuts[row] - s[row, None])
    room = np.where(room > 0, room, np.inf).min(axis=1)
    wide = room > 64 * np.spacing(np.abs(s[row]))
    row, room = row[wide], room[wide]
    if not len(row):
        return None
    centre = s[row, None]
    t = centre + np.maximum(1e-8 * room[:, None], 2 * np.spacing(np.abs(centre))) * np.array([1, -1, 16, -16])
    residues = f(centre, t) * (t - centre)
    if not (np.abs(residues - residues[:, :1]).max(axis=1) < 1e-3 * np.abs(residues[:, 0])).any():
        return None
    return row, room


def _at_poles(f: Integrands, s: Array, cuts: Array, n: int) -> _Windows | None:
    """Return windows that are symmetric about s, if f has a simple pole there. Its two sides cancel in them."""
    if (found := find_poles(f, s, cuts)) is None:
        return None
    row, room = found

    def windows(row: Array, width: Array, count: int) -> _Windows:
        nodes, weights = gauss_legendre(count)
        centre = s[row, None]
        # Rounded on the side away from 0, an offset is exact on both.
        offsets = np.abs(centre) + width[:, None] * np.append(np.abs(nodes), 1) - np.abs(centre)
        width, t = offsets[:, -1], centre + np.sign(nodes) * offsets[:, :-1]
        return _Windows(row, s[row] - width, s[row] + width, t, width[:, None] * weights)

    return _narrowed(f, s, windows, row, room * min(1 / 2, 8 / n))


def _narrowed(
    f: Integrands, s: Array, windows: Callable[[Array, Array, int], _Windows], row: Array, width: Array
) -> _Windows:
    """Return the windows at the widths where a coarser rule agrees best, allowing for the rounding of t."""
    best, least, size = width.copy(), np.full(len(row), np.inf), np.zeros(len(row))
    open_: Array = np.arange(len(row))
    for level in range(250):
        rules = [windows(row[open_], width[open_] / 4.0**level, count) for count in (_CHECK_NODES, _WINDOW_NODES)]
        coarse, fine = (rule.weights * f(s[rule.row, None], rule.t) for rule in rules)
        mass = np.abs(fine).sum(axis=1)
        grain = np.spacing(np.abs(rules[1].t).max(axis=1)) / (rules[1].stop - rules[1].start)
        error = np.abs(coarse.sum(axis=1) - fine.sum(axis=1)) + grain * mass
        better = error < least[open_]
        best[open_[better]], least[open_[better]] = width[open_[better]] / 4.0**level, error[better]
        size[open_] = np.maximum(size[open_], mass)
        open_ = open_[(least[open_] > 1e-13 * size[open_]) & (grain < 1e-6)]
        if not len(open_):
            break
    return windows(row, best, _WINDOW_NODES)


def discretised(density: Callable[[Array], Array], cuts: Array, n: int, count: int) -> tuple[Array, Array]:
    """Return points and masses that stand for a density, with `count` on each piece on which it is smooth."""
    middle = cuts[[len(cuts) // 2]]
    try:
        rule = LineRule(functools.partial(_regardless_of_s, density), middle, cuts[None], 0.0, 2 * n)
    except UnsettledIntegral as error:
        raise ValueError(f"the density is not resolved: it is divergent or noisy near t = {error.t:.6g}") from None
    _, points, masses = zip(*rule.terms(lambda _: count), strict=True)
    return np.concatenate(points, axis=None), np.concatenate(masses, axis=None)


def _regardless_of_s(density: Callable[[Array], Array], s: Array, t: Array) -> Array:
    return as_array(density(t.ravel()), "the value of the density").reshape(t.shape)
