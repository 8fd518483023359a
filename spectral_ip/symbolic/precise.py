"""A small integral operator in arbitrary precision, for spectra and solutions that doubles cannot resolve."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from numbers import Integral, Real
from typing import Any

import mpmath
import sympy as sp
from mpmath import mp

from spectral_ip.filters import CGLS, TSVD, Filter, IterativeFilter
from spectral_ip.linalg.arrays import as_count

from .arithmetic.reading import as_written
from .filter_theory.namespaces import MPMATH, with_numbers
from .prover import as_expression

_GUARD = 15
_SIZES = (12, 18, 24, 32, 42, 54, 70, 90, 116)


def _number(e: sp.Expr) -> Any:
    return int(e) if e.is_Integer else mpmath.mpf(e.evalf(mp.dps + 5))


def _precise(function: Callable[..., Any], name: str, *args: Any) -> Any:
    """Call the user's function, refusing an answer that has only a double's digits."""
    try:
        value = function(*args)
    except (TypeError, ZeroDivisionError) as error:
        raise ValueError(
            f"the {name} failed on mpmath numbers ({error!r}); write it with mpmath's functions, "
            "such as mpmath.exp, and mpmath.sinc for sin(x)/x"
        ) from error
    if isinstance(value, Real) and not isinstance(value, Integral | mpmath.mpf) and float(value) % 2**-10:
        raise ValueError(f"the {name} returned a float, which has 16 digits; write it with mpmath's functions")
    value = mpmath.mpmathify(value)
    if not (isinstance(value, mpmath.mpf) and mpmath.isfinite(value)):
        raise ValueError(f"the {name} must be real and finite, but is {value} at {mpmath.nstr(args)}")
    return value


def _legendre(t: Any, ends: tuple[Any, Any], n: int) -> list[Any]:
    """The first n Legendre polynomials of an interval at t."""
    x = (2 * t - ends[0] - ends[1]) / (ends[1] - ends[0])
    values = [mpmath.mpf(1), x]
    for j in range(1, n - 1):
        values.append(((2 * j + 1) * x * values[j] - j * values[j - 1]) / (j + 1))
    return values[:n]


def _mapped(rule: tuple[Any, Any], *cuts: Any) -> list[tuple[Any, Any]]:
    """The nodes and weights of a rule on [−1, 1], moved to each interval between the cuts."""
    return [
        ((a + b) / 2 + (b - a) / 2 * x, (b - a) / 2 * w) for a, b in pairwise(cuts) for x, w in zip(*rule, strict=True)
    ]


@dataclass(frozen=True)
class PreciseSolution:
    """A filtered solution; call it at a point of the domain to get an mpmath number.

    Attributes
    ----------
    norm
        Its norm in L².
    digits
        Its error is about 10^−digits times its norm.
    """

    norm: Any
    digits: int
    ends: tuple[Any, Any] = field(repr=False)
    coefficients: tuple[Any, ...] = field(repr=False)

    def __call__(self, t: Any) -> Any:
        with mp.workdps(self.digits + _GUARD):
            point = _number(as_written(as_expression(t, "t")))
            slack = (self.ends[1] - self.ends[0]) * mpmath.mpf(10) ** -self.digits
            if not self.ends[0] - slack <= point <= self.ends[1] + slack:
                raise ValueError(f"t = {t} is outside the domain")
            return mpmath.fdot(self.coefficients, _legendre(point, self.ends, len(self.coefficients)))


class PreciseOperator:
    """(Af)(s) = ∫ K(s, t) f(t) dt between L² spaces of bounded intervals, in mpmath.

    The number of Gauss–Legendre nodes grows until two sizes agree to `digits`, and the working precision
    grows with the decay of the spectrum. That agreement is strong evidence, but no proof.

    Parameters
    ----------
    kernel : callable
        K(s, t) on mpmath numbers: real and analytic, apart from a kink or a jump at s = t
        when the two intervals are the same.
    domain, codomain : pair of numbers
        The intervals of t and of s; by default they are the same. An end may be a sympy number, like `pi`.
    digits : int
        The significant digits wanted.

    Raises
    ------
    TypeError, ValueError
        If the kernel is no function, or an interval is not a pair of finite numbers in ascending order.

    Examples
    --------
    >>> import mpmath
    >>> laplace = sip.symbolic.PreciseOperator(lambda s, t: mpmath.exp(-s * t), (0, 1), digits=12)
    >>> mpmath.nstr(laplace.singular_values(1)[0], 8)
    '0.80957922'
    """

    def __init__(
        self, kernel: Callable[[Any, Any], Any], domain: Any, codomain: Any = None, *, digits: int = 30
    ) -> None:
        if not callable(kernel):
            raise TypeError(f"kernel must be a function of s and t, not {type(kernel).__name__}")
        self.kernel, self.digits = kernel, as_count(digits, "digits", least=1)
        self.domain = self._interval(domain, "domain")
        self.codomain = self.domain if codomain is None else self._interval(codomain, "codomain")

    @staticmethod
    def _interval(ends: Any, name: str) -> tuple[sp.Expr, sp.Expr]:
        exact = [as_written(as_expression(end, name)) for end in ends]
        if len(exact) != 2 or not all(e.is_number and e.is_finite for e in exact) or exact[0] >= exact[1]:
            raise ValueError(f"{name} must be a pair of finite numbers in ascending order, not {ends!r}")
        return exact[0], exact[1]

    def __repr__(self) -> str:
        return f"PreciseOperator(L2{self.domain} -> L2{self.codomain}, digits={self.digits})"

    def _ends(self, interval: tuple[sp.Expr, sp.Expr]) -> tuple[Any, Any]:
        return mpmath.mpf(_number(interval[0])), mpmath.mpf(_number(interval[1]))

    def _is_kinked(self) -> bool:
        """Whether splitting an integral at s = t makes it converge much faster."""
        if self.codomain != self.domain:
            return False
        with mp.workdps(40):
            a, b = self._ends(self.domain)
            s = a + (b - a) / mpmath.e
            fine, coarse = (mp.gauss_quadrature(n, "legendre") for n in (30, 24))
            best, split, whole = (
                mpmath.fsum(w * mpmath.exp((t - a) / (b - a)) * _precise(self.kernel, "kernel", s, t) for t, w in nodes)
                for nodes in (_mapped(fine, a, s, b), _mapped(coarse, a, s, b), _mapped(coarse, a, b))
            )
            return bool(abs(whole - best) > max(1e6 * abs(split - best), 1e-13 * abs(best)))

    def _matrix(self, n: int, kinked: bool) -> tuple[Any, list[tuple[Any, Any]]]:
        """A from orthonormal Legendre coefficients to weighted values, and the nodes and weights of s."""
        rule, (a, b) = mp.gauss_quadrature(n, "legendre"), self._ends(self.domain)
        scales = [mpmath.sqrt((2 * j + 1) / (b - a)) for j in range(n)]
        outputs, rows, basis = _mapped(rule, *self._ends(self.codomain)), [], None
        for s, weight in outputs:
            nodes = _mapped(rule, a, s, b) if kinked else _mapped(rule, a, b)
            if kinked or basis is None:
                basis = list(zip(*(_legendre(t, (a, b), n) for t, _ in nodes), strict=True))
            values = [mpmath.sqrt(weight) * w * _precise(self.kernel, "kernel", s, t) for t, w in nodes]
            rows.append([scale * mpmath.fdot(values, column) for scale, column in zip(scales, basis, strict=True)])
        return mpmath.matrix(rows), outputs

    def _refined(
        self,
        compute: Callable[[int, bool], tuple[list[Any], Any]],
        least: int,
        gap: Callable[[list[Any], list[Any]], Any],
    ) -> list[Any]:
        """Grow n until `gap` between two answers is small. `compute` also says how much rounding is amplified."""
        kinked, lost, previous, history = self._is_kinked(), 0, None, list[float]()
        for before, n in pairwise([0, *(size for size in _SIZES if size > least)]):
            for _ in range(4):
                with mp.workdps(self.digits + _GUARD + lost):
                    answer, amplification = compute(n, kinked)
                    needed = int(mpmath.log10(amplification))
                if needed <= lost + 5:
                    break
                # A value at rounding level says only that more digits than these are lost.
                lost = needed + 10 if needed < self.digits + lost else 2 * needed
            else:
                raise ValueError(f"a singular value that is needed is zero, or under 1e-{needed} times the largest")
            if previous is not None:
                with mp.workdps(self.digits + _GUARD):
                    difference = gap(previous, answer)
                    if difference <= mpmath.mpf(10) ** -self.digits:
                        return answer
                    history.append(float(-mpmath.log10(difference)))
                # Digits grow about in proportion to n; give up once even twice that pace cannot get there.
                pace = (history[-1] - history[-2]) / (n - before) if len(history) > 2 else math.inf
                if history[-1] + 2 * pace * (_SIZES[-1] - n) < self.digits and n >= 42:
                    break
            previous = answer
        reached = f"about {max(history[-1], 0):.0f}" if history else "no"
        raise ValueError(
            f"only {reached} of {self.digits} digits settle within {_SIZES[-1]} nodes: the kernel or the data are not "
            "smooth enough. Ask for fewer digits or fewer values"
        )

    def singular_values(self, count: int) -> list[Any]:
        """The largest singular values, each to `digits` significant digits.

        Parameters
        ----------
        count : int
            How many.

        Returns
        -------
        list of mpmath.mpf
            In descending order.

        Raises
        ------
        ValueError
            If the kernel returns floats, one of the values is zero, or the digits do not settle within 116 nodes.
        """
        count = as_count(count, "count", least=1)

        def compute(n: int, kinked: bool) -> tuple[list[Any], Any]:
            values = sorted(mp.svd_r(self._matrix(n, kinked)[0], compute_uv=False), reverse=True)[:count]
            return values, values[0] / max(values[-1], mp.eps * values[0]) if values[0] else 1

        return self._refined(
            compute,
            count,
            lambda old, new: max(abs(a - b) / (b or a or 1) for a, b in zip(old, new, strict=True)),
        )

    def _gains(self, filter: Filter, sigma: list[Any]) -> Iterator[Any]:
        """σ·g(σ²) for each singular value."""
        own, step = with_numbers(filter, _number), mpmath.mpf(1)
        if isinstance(own, TSVD) and own.rank is not None:
            # The margin keeps equal singular values together.
            own = own.at(sigma[own.rank - 1] ** 2 * (1 - mpmath.mpf(10) ** -self.digits) if own.rank else mpmath.inf)
        if isinstance(own, IterativeFilter) and sigma[0]:
            own.relative_step(float(sigma[0]))
            step = own.step or 1 / sigma[0] ** 2
        return (x * step * own.g(step * x**2, MPMATH) if x else x for x in sigma)

    def solve(self, data: Callable[[Any], Any], filter: Filter) -> PreciseSolution:
        """x = g(A*A)A*y.

        Parameters
        ----------
        data : callable
            y(s) on mpmath numbers.
        filter : Filter
            With its parameter set, such as ``Tikhonov(1e-40)``.

        Returns
        -------
        PreciseSolution
            A function of t.

        Raises
        ------
        ValueError
            If the filter has no parameter or is CGLS, or the digits do not settle within 116 nodes.
        """
        if not callable(data):
            raise TypeError(f"data must be a function of s, not {type(data).__name__}")
        if not isinstance(filter, Filter) or isinstance(filter, CGLS) or filter.parameter is None:
            raise ValueError(
                f"filter must be a function of s with its parameter set, such as Tikhonov(1e-40), not {filter!r}"
            )

        def compute(n: int, kinked: bool) -> tuple[list[Any], Any]:
            matrix, outputs = self._matrix(n, kinked)
            left, sigma, right = mp.svd_r(matrix)
            y = mpmath.matrix([mpmath.sqrt(w) * _precise(data, "data", s) for s, w in outputs])
            gains = list(self._gains(filter, list(sigma)))
            x = right.T * mpmath.matrix([g * beta for g, beta in zip(gains, left.T * y, strict=True)])
            return list(x), (1 + sigma[0] * max(map(abs, gains))) ** 2

        def gap(old: list[Any], new: list[Any]) -> Any:
            return mpmath.norm([b - a for a, b in zip(old + [0] * len(new), new, strict=False)]) / (
                mpmath.norm(new) or 1
            )

        x = self._refined(compute, getattr(filter, "rank", None) or 0, gap)
        with mp.workdps(self.digits + _GUARD):
            a, b = self._ends(self.domain)
            coefficients = tuple(c * mpmath.sqrt((2 * j + 1) / (b - a)) for j, c in enumerate(x))
            return PreciseSolution(mpmath.norm(x), self.digits, (a, b), coefficients)
