"""Filters that are given by one step of an iteration, with no closed form."""

import functools
from collections import deque
from dataclasses import dataclass
from fractions import Fraction
from numbers import Rational
from typing import Any, ClassVar

import numpy as np

from spectral_ip.filters.base import IterativeFilter
from spectral_ip.filters.namespace import ARRAYS, Namespace
from spectral_ip.linalg.arrays import Array

_KEPT_ENTRIES = 2**22
_MOST_EXACT_STEPS = 400


@dataclass(frozen=True)
class RecurrenceFilter(IterativeFilter):
    """A linear iteration from x₀ = 0, of which a subclass writes one step: `update`, or else `momentum`.

    The step is run on vectors by `iterate`, on the spectrum by `solve` and the rules, and on exact polynomials by
    `symbolic.theory`. A search takes more steps only until its choice has settled, and at most `most_steps`.

    Parameters
    ----------
    iterations : int, optional
        k. If it is left out, a rule chooses it.
    step : float, optional
        The step size τ; by default 1/‖A‖².

    Raises
    ------
    ValueError
        In a solve, if the step is not linear, or diverges.
    ParameterChoiceError
        In a solve, if the rule needs more than `most_steps`.

    Examples
    --------
    >>> import spectral_ip as sip
    >>> class HeavyBall(sip.RecurrenceFilter):
    ...     def update(self, k, descent, x, previous):
    ...         return x + descent(x) + (k - 1) / (k + 3) * (x - previous)
    >>> p = sip.problems.gravity()
    >>> p.error(sip.solve(p.operator, p.noisy(0.01), HeavyBall()).x) < 0.1
    True
    """

    closed_form: ClassVar[bool] = False
    most_steps: ClassVar[int] = 2**16
    """The greatest number of iterations, since each has to be taken."""

    def g(self, s: Any, m: Namespace = ARRAYS) -> Any:
        return self._after(s, m, 0)

    def r(self, s: Any, m: Namespace = ARRAYS) -> Any:
        return self._after(s, m, 1)

    def _after(self, s: Any, m: Namespace, which: int) -> Any:
        """Return g or r, for whatever kind of number s is."""
        if self.iterations is None:
            raise ValueError(f"{type(self).__name__} is a function of s only with its iterations set")
        if m is ARRAYS:
            counts, s = np.asarray(self.iterations), np.asarray(s, float)
            distinct, rows = np.unique(counts, return_inverse=True)
            table = Run(self, s.ravel()).at(distinct)[which]
            return table[rows.reshape(counts.shape), np.arange(s.size).reshape(s.shape)]
        if hasattr(self.iterations, "free_symbols"):
            # On symbols the nested formula would double in length with each step.
            coefficients = self._coefficients()
            powers = coefficients if which == 0 else [Fraction(1), *(-c for c in coefficients)]
            return sum(s**n * c for n, c in enumerate(powers))
        g = self._last(lambda z: 1 - s * z, 0 * s)
        return g if which == 0 else 1 - s * g

    def _last(self, descent: Any, zero: Any) -> Any:
        iterates = self.iterates(descent, zero)
        return functools.reduce(lambda _, k: next(iterates), range(int(self.iterations)), zero)

    def _coefficients(self) -> list[Fraction]:
        if self.iterations.free_symbols or self.iterations > _MOST_EXACT_STEPS:
            raise ValueError(
                f"{type(self).__name__} has no formula in k, so it has no proved qualification or rate. Its constants "
                f"are proved for a given number of steps: set iterations, to at most {_MOST_EXACT_STEPS}"
            )
        one = _Polynomial([Fraction(1)])
        return list(self._last(lambda z: one - _Polynomial([Fraction(0), *z.terms]), 0 * one).terms)


class Run:
    """A recurrence on a list of s in [0, 1], taken only as far as it is asked for.

    The states of all steps are kept or, once they outgrow their memory, of every second, fourth and so on.
    """

    def __init__(self, filter: RecurrenceFilter, s: Array) -> None:
        filter.require_linear_steps()
        self._filter, self._s = filter, s
        # With the data 1 from the start 0 the iterates are g. With the data 0 from the start 1 they are r.
        self._data = np.array([[1.0], [0.0]])
        self._kept = {0: (np.repeat(1 - self._data, len(s), axis=1),) * filter.memory}
        self._stride, self._latest = 1, (0, self._kept[0])

    def at(self, counts: Array) -> tuple[Array, Array]:
        """Return g and r, each with a row for each of these increasing counts."""
        name, most = type(self._filter).__name__, self._filter.most_steps
        if counts.max(initial=0) > most:
            raise ValueError(
                f"{name} takes each of its iterations, and {counts.max():,.0f} are more than its most_steps, "
                f"{most:,}; raise that, or write g and r in closed form"
            )
        states = np.empty((2, len(counts), len(self._s)))
        with np.errstate(all="ignore"):
            for row, count in enumerate(counts.tolist()):
                states[:, row] = self._state(int(count))
        if not (np.abs(states[1]) < 1e6).all():
            raise ValueError(f"{name} diverges within {counts.max():,.0f} steps; damp it, or take a smaller step")
        g, plain = states[0], 1 - self._s * states[0]
        # The second row has no cancellation, but is r only if the step leaves an exact solution where it is.
        return g, np.where(np.abs(states[1] - plain) < 1e-9, states[1], plain)

    def _state(self, count: int) -> Array:
        start = min(count - count % self._stride, next(reversed(self._kept)))
        start, state = self._latest if start < self._latest[0] <= count else (start, self._kept[start])
        recent, update = deque(state, len(state)), self._filter.stepper()
        for k in range(start + 1, count + 1):
            recent.appendleft(update(k, self._descent, *recent))
            if k % self._stride == 0 and k not in self._kept:
                self._keep(k, tuple(recent))
        self._latest = count, tuple(recent)
        return recent[0]

    def _descent(self, z: Array) -> Array:
        descent: Array = self._data - self._s * z
        return descent

    def _keep(self, k: int, state: tuple[Array, ...]) -> None:
        self._kept[k] = state
        if len(self._kept) > 2 and len(self._kept) * len(state) * (state[0].size + 32) > _KEPT_ENTRIES:
            self._stride *= 2
            self._kept = {j: kept for j, kept in self._kept.items() if j % self._stride == 0}


@dataclass(frozen=True)
class _Polynomial:
    """Exact coefficients, lowest first, with the arithmetic of a vector."""

    terms: list[Fraction]
    __array_ufunc__ = None

    def __add__(self, other: "_Polynomial") -> "_Polynomial":
        short, long = sorted((self.terms, other.terms), key=len)
        return _Polynomial([a + b for a, b in zip(short, long, strict=False)] + long[len(short) :])

    def __sub__(self, other: "_Polynomial") -> "_Polynomial":
        return self + -other

    def __neg__(self) -> "_Polynomial":
        return self * -1

    def __mul__(self, scalar: Any) -> "_Polynomial":
        factor = _exact(scalar)
        return _Polynomial([factor * term for term in self.terms])

    __rmul__ = __mul__

    def __truediv__(self, scalar: Any) -> "_Polynomial":
        return self * (1 / _exact(scalar))


def _exact(number: Any) -> Fraction:
    """Return a coefficient exactly. A float within rounding of a short fraction, as (k − 1)/(k + 2) is, is that."""
    if isinstance(number, Rational):
        return Fraction(int(number.numerator), int(number.denominator))
    exact = Fraction(float(number))
    short = exact.limit_denominator(10**7)
    return short if abs(short - exact) <= abs(exact) / 2**50 else exact
