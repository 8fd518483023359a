"""What a filter guarantees, proved from the same g and r that `solve` runs."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import sympy as sp

from spectral_ip.filters import CGLS, Filter, IterativeFilter, as_filter
from spectral_ip.linalg.arrays import as_positive

from ..arithmetic.printing import Phrase, phrase, say
from ..arithmetic.reading import as_written
from ..arithmetic.special import JacobiQuotient
from ..deadline import Stuck
from ..prover import POSITIVE, Ranges, as_expression, ask, check_timeout, supremum, verify_bound, verify_identity
from ..results import Displayed, Enclosure, Supremum, Verdict, tex
from ..suprema.asymptotics import decay_in_scale, growth
from . import nu_method
from .index_functions import Cover, IndexFunction, PowerLaw
from .namespaces import traced, with_numbers
from .polynomials import in_digits, weighted_supremum
from .rates import DELTA, NORM, RHO, Rate, balance, rounded

S = sp.Symbol("s", real=True)
TIMEOUT = 30.0
LAM = sp.Symbol("lam", positive=True)
K = sp.Symbol("k", positive=True, integer=True)
_R, _G = (sp.Abs(sp.Symbol(name)) for name in "rg")
# Seconds spent on looking for an exact formula, where a bound is the likely result.
_GLANCE = 3.0


class FilterTheory(Displayed):
    """The constants of a filter x = g(A*A)A*y, with s = σ² and r = 1 − s·g. Each is proved when first asked for.

    Parameters
    ----------
    filter : Filter or str
        If its parameter is unset, results are formulas in `lam` or in the number of iterations `k`.
        An iterative filter lives on 0 ≤ s ≤ 1/step, and without a step in units where ‖A‖ = 1.
    timeout : float
        The time limit of each proof, in seconds.

    Attributes
    ----------
    g, r : sympy.Expr
        The filter's own formulas, in the symbol `s`.
    parameter : sympy.Symbol
        `lam` or `k`.
    """

    s = S

    def __init__(self, filter: Filter | type[Filter] | str, *, timeout: float = TIMEOUT) -> None:
        check_timeout(timeout)
        self.filter, self.timeout = as_filter(filter), timeout
        if isinstance(self.filter, CGLS):
            raise TypeError("CGLS depends on the data, so it is no function of s and has no such constants")
        own = with_numbers(self.filter, lambda number: number)
        self._iterative = isinstance(own, IterativeFilter)
        self.parameter = K if self._iterative else LAM
        self._range = sp.Interval(1, sp.oo) if self._iterative else POSITIVE
        step = own.step if isinstance(own, IterativeFilter) else sp.S.One
        self._step, self._unit_norm = step or sp.S.One, step is None
        self.domain = sp.Interval(0, 1 / self._step if self._iterative else sp.oo)
        # A rank means nothing without a spectrum, so TSVD(rank=...) is treated as a threshold λ.
        if own.parameter is None or getattr(own, "rank", None) is not None:
            own = own.at(self.parameter)
        elif own.parameter in (0, sp.oo) and not self._iterative:
            raise ValueError(f"the constants need a positive, finite lam, not {own.parameter}")
        try:
            g, r = (as_expression(traced(f, self._step * S), "the filter") for f in (own.g, own.r))
        except (TypeError, AttributeError) as error:
            raise TypeError(
                f"{type(own).__name__} does not run on symbols ({error}). Write g and r with the functions "
                "of their namespace m, such as m.exp and m.where, in place of NumPy's or an `if`"
            ) from error
        self.g, self.r = as_written(self._step * g), as_written(r)

    def __repr__(self) -> str:
        return f"FilterTheory({self.filter!r})"

    def formula(self) -> str:
        rows = [rf"g(s) &= {tex(self.g)}", rf"r(s) &= {tex(self.r)}"]
        for name, constant in ((r"\sqrt{s}\,|g|", self.noise), ("|g|", self.gain), (r"s\,|g|", self.factor)):
            rows.append(
                rf"\sup {name} &"
                + (f"= {tex(rounded(constant.value))}" if constant else rf"\le {tex(constant.enclosure.upper)}")
            )
        if self.qualification is not None:
            rows.append(rf"\text{{qualification}} &= {tex(self.qualification)}")
        return r"\begin{aligned}" + r" \\ ".join(rows) + r"\end{aligned}"

    def _ranges(self, e: sp.Expr, where: Ranges | None = None) -> Ranges:
        return _present({self.parameter: self._range, **(where or {})}, e)

    def _supremum(self, power: sp.Expr, e: sp.Expr, where: Ranges | None = None) -> Supremum:
        f = S**power * sp.Abs(e, evaluate=False)
        if f.has(JacobiQuotient):
            return Supremum(f, S, self.domain, reason="there is no formula in k; set iterations for an exact value")
        return weighted_supremum(power, e, S, self.domain, self._ranges(f, where), self.timeout)

    @staticmethod
    def _capped(found: Supremum, upper: Callable[[], sp.Expr | None], step: Phrase) -> Supremum:
        """Give a supremum that has no value and no upper bound one from another argument."""
        if found or found.enclosure.upper is not sp.oo or (bound := upper()) is None:
            return found
        return replace(found, enclosure=Enclosure(sp.S.Zero, bound), steps=(say("{}", step),))

    @cached_property
    def _nu(self) -> sp.Expr | None:
        """ν, if g is the ν-method's polynomial of a symbolic degree."""
        quotient = self.g / self._step
        if isinstance(quotient, JacobiQuotient) and quotient.args[::2] == (K, self._step * S):
            nu = quotient.args[1] / 2 + sp.Rational(1, 4)
            return nu if nu.is_positive and sp.expand(self.r - 1 + S * self.g) == 0 else None
        return None

    @cached_property
    def _family(self) -> FilterTheory:
        """The theory of the same filter with its parameter left free."""
        if self.g.has(self.parameter):
            return self
        return FilterTheory(self.filter.at(None), timeout=self.timeout)

    @cached_property
    def identity(self) -> Verdict:
        """The verdict on r = 1 − s·g. The two are written separately, so they could disagree."""
        where = self._ranges(sp.Tuple(self.r, self.g))
        return verify_identity(self.r, 1 - S * self.g, S, self.domain, where=where, timeout=self.timeout)

    @cached_property
    def gain(self) -> Supremum:
        """sup |g|, which bounds ‖g(A*A)‖."""
        return self._capped(
            self._supremum(sp.S.Zero, self.g), lambda: self._nu and 2 * self._step * K**2, nu_method.ARGUMENT
        )

    @cached_property
    def factor(self) -> Supremum:
        """sup s·|g|, the largest filter factor."""
        return self._capped(self._supremum(sp.S.One, self.g), lambda: self._nu and sp.Integer(2), nu_method.ARGUMENT)

    @cached_property
    def noise(self) -> Supremum:
        """sup √s·|g|: an error δ in the data moves the solution by at most this times δ."""
        return self._capped(
            self._supremum(sp.S.Half, self.g),
            lambda: sp.sqrt(_upper(self.gain) * _upper(self.factor)),
            phrase(
                "{} is the geometric mean of {} and {}, and so at most that of their suprema.",
                sp.sqrt(S) * _G,
                _G,
                S * _G,
            ),
        )

    def bias(self, p: Any, *, norm: float | None = None) -> Supremum:
        """sup φ(s)·|r|: the error from exact data, for x = φ(A*A)w with ‖w‖ ≤ 1.

        Parameters
        ----------
        p : number, sympy.Symbol or callable
            The power in φ(s) = sᵖ, or an index function ``phi(s, m)`` written with the namespace `m`: one that rises
            from φ(0) = 0, such as ``lambda s, m: 1 / m.log(m.e / s)``.
        norm : float, optional
            For an index function, a bound on ‖A‖, so that s ≤ norm². It is 1, or e^(−1/2) if φ is not finite and
            increasing up to s = 1. For an iteration with a step it is 1/√step.

        Returns
        -------
        Supremum
            With the filter's parameter unset, an index function seldom gives an exact `value`. `enclosure.upper` is
            then a proved bound C·φ(λ) or, if φ is smoother than the filter can use, C·λ^q.

        Raises
        ------
        ValueError
            If p is negative, or φ is not proved to be an index function.
        """
        if not self._is_index(p, norm):
            return self._bias(self._smoothness(p, zero=True))
        index = self._index(p, norm)
        f = index.phi * sp.Abs(self.r.xreplace({S: S * self._stretch(index)}), evaluate=False)
        domain, free = sp.Interval.Lopen(0, index.top), f.has(self.parameter)
        found = Supremum(f, S, domain, reason="there is no formula in k; set iterations for an exact value")
        if not f.has(JacobiQuotient):
            timeout = min(self.timeout, _GLANCE) if free else self.timeout
            found = supremum(f, S, domain, where=self._ranges(f), timeout=timeout)
        if free and not found:
            with suppress(Stuck):
                cover = self._cover(index)
                return replace(found, enclosure=Enclosure(sp.S.Zero, cover.bound), steps=cover.steps)
        return in_digits(found)

    @staticmethod
    def _is_index(p: Any, norm: float | None) -> bool:
        is_function = callable(p) and not isinstance(p, sp.Basic)
        if norm is not None and not is_function:
            raise ValueError("norm sets the range of an index function; for a power, give it to Rate.at")
        return is_function

    def _index(self, phi: Callable[..., Any], norm: float | None) -> IndexFunction:
        def formula(s: Any, m: Any) -> Any:
            return phi(s, m) if len(inspect.signature(phi).parameters) > 1 else phi(s)

        try:
            e = as_written(as_expression(traced(formula, S), "the index function"))
        except (TypeError, AttributeError, ValueError) as error:
            raise TypeError(
                f"the index function does not run on symbols ({error}). Write it as phi(s, m), with the functions of "
                "the namespace m, such as m.log, in place of NumPy's"
            ) from error
        top = None if norm is None else as_written(sp.Float(as_positive(norm, "norm"))) ** 2
        if self._iterative and not self._unit_norm:
            if top is not None and self._exceeds(top, self.domain.end):
                raise ValueError(f"the constants hold for step·‖A‖² ≤ 1, which norm={norm} exceeds")
            top = top or self.domain.end
        return IndexFunction.checked(e, S, top, self.timeout)

    def _stretch(self, index: IndexFunction) -> sp.Expr:
        """The default step 1/‖A‖² of an iteration, and otherwise 1."""
        return 1 / index.top if self._unit_norm else sp.S.One

    def _cover(self, index: IndexFunction) -> Cover:
        """The best bound on the bias that the constants for a few powers q give."""
        limit = self.qualification
        if limit is None or limit == 0:
            raise Stuck("the filter has no known qualification above 0")
        height = _upper(self._bias(sp.S.Zero))
        if (height := self._highest(height, {}) if height.free_symbols else height).has(sp.oo):
            raise Stuck("the residual is not known to be bounded")

        def law(q: sp.Expr) -> PowerLaw:
            gamma, n = self._law(self._bias(q), {})
            return PowerLaw(q, gamma * self._step**q, self.parameter ** (n / q) / (self._step * self._stretch(index)))

        powers = dict.fromkeys(sp.Min(limit, n) for n in (1, 2, 4, 8 if limit is sp.oo else limit))
        return index.best_cover(height, map(law, powers))

    def _index_rate(self, index: IndexFunction) -> Rate:
        try:
            cover, (c, n) = self._cover(index), self._law(self.noise, {})
            return index.rate(cover, (c * sp.sqrt(self._stretch(index)), n), self.parameter, self._unit_norm)
        except Stuck as obstacle:
            raise ValueError(f"no rate was proved for {self.filter!r}: {obstacle}") from None

    def _bias(self, p: sp.Expr, where: Ranges | None = None) -> Supremum:
        def classical() -> sp.Expr | None:
            if self._nu is None:
                return None
            if p.is_number:
                capped = self._nu if self._exceeds(p, self._nu) else p
            else:
                capped = p if where else sp.Min(p, self._nu)
            return nu_method.bias_bound(K, self._nu, capped) / self._step**p

        return self._capped(self._supremum(p, self.r, where), classical, nu_method.ARGUMENT)

    def _exceeds(self, a: sp.Expr, b: sp.Expr) -> bool:
        """Whether a > b, for two constants. sympy's own comparison would round them."""
        if a.is_Number and b.is_Number:
            return bool(a > b)
        at_most = verify_bound(a, b, S, self.domain, timeout=self.timeout)
        if at_most.verdict == "undecided":
            raise ValueError(f"it is not known whether {a} exceeds {b}: {at_most.reason}")
        return not at_most

    def _smoothness(self, p: Any, zero: bool) -> sp.Expr:
        p = as_written(as_expression(p, "p"))
        if p.is_Symbol and p.name in {symbol.name for symbol in (S, LAM, K, DELTA, RHO, NORM)}:
            raise ValueError(f"the name {p.name} is taken; call the smoothness p")
        if not (p.is_Symbol or (zero and p == 0) or (p.is_number and p.is_finite and self._exceeds(p, sp.S.Zero))):
            raise ValueError(f"p must be a positive number or a symbol, not {p}")
        return p

    def _power(self, e: sp.Expr, where: Ranges) -> sp.Expr:
        """n with e ~ parameterⁿ."""
        x = sp.Symbol(self.parameter.name, positive=True)
        return ask(growth, e.xreplace({self.parameter: x}), x, self._range, _present(where, e), self.timeout)

    @cached_property
    def qualification(self) -> sp.Expr | None:
        """The supremum of the p for which the bias is O(λᵖ): a number, `sympy.oo`, or None if it was not found.

        For an iteration, λ stands for the power of 1/k that the noise constant sets.
        """
        try:
            family = self._family
        except ValueError:
            # A recurrence has formulas only for a given number of steps.
            return None
        if family is not self:
            return family.qualification
        if self._nu is not None:
            return self._nu
        try:
            if not self._iterative:
                bounded = _upper(self._bias(sp.S.Zero)) is not sp.oo
                decay = ask(decay_in_scale, self.r, S, self.domain, {}, self.timeout)
                return sp.Max(decay, 0) if bounded else None
            p = sp.Symbol("p", positive=True)
            slope = sp.cancel(self._power(_upper(self._bias(p)), {}) / p)
            return sp.oo if slope == -2 * self._power(_upper(self.noise), {}) else None
        except Stuck:
            return None

    @property
    def saturation(self) -> sp.Expr | None:
        """The best exponent of δ that any smoothness gives: 2q/(2q + 1), for the qualification q.

        It is None unless the error bound behind it is proved, which needs r = 1 − s·g and a finite `noise`.
        """
        q = self.qualification
        if q is None or not self._family.identity or _upper(self._family.noise).has(sp.oo):
            return None
        return sp.S.One if q is sp.oo else 2 * q / (2 * q + 1)

    def _highest(self, e: sp.Expr, where: Ranges) -> sp.Expr:
        """A bound on e over the parameter's whole range."""
        x = sp.Symbol(self.parameter.name, positive=True)
        e = e.xreplace({self.parameter: x})
        return _upper(supremum(e, x, self._range, where=_present(where, e), timeout=self.timeout))

    def _law(self, found: Supremum, where: Ranges) -> tuple[sp.Expr, sp.Expr]:
        """c and n, with the supremum at most c·parameterⁿ over the parameter's whole range."""
        bound = _upper(found)
        if bound.has(sp.oo):
            raise Stuck(found.reason or f"the supremum of {found.expression} is infinite")
        c, rest = sp.expand_power_base(sp.expand_power_exp(bound)).as_independent(self.parameter, as_Add=False)
        base, n = sp.powsimp(rest).as_base_exp()
        if base == self.parameter and not n.has(base):
            return c, n
        n = self._power(bound, where)
        c = self._highest(bound * self.parameter**-n, where)
        if c.has(sp.oo):
            raise Stuck(f"{bound} is not bounded by a power of {self.parameter}")
        return c, n

    def rate(self, p: Any, *, norm: float | None = None) -> Rate:
        """The error bound, a-priori parameter and rate under the source condition x = (A*A)ᵖw, or φ(A*A)w.

        Parameters
        ----------
        p : number, sympy.Symbol or callable
            The power, or an index function ``phi(s, m)``. A symbol stands for any power below the qualification.
        norm : float, optional
            For an index function, a bound on ‖A‖, as in `bias`.

        Returns
        -------
        Rate
            It is about the whole family of filters, whatever this one's parameter is.

        Raises
        ------
        ValueError
            If the constants it needs were not proved.

        References
        ----------
        For index functions: Mathé and Pereverzev, *Geometry of linear ill-posed problems in variable Hilbert scales*,
        Inverse Problems 19 (2003).
        """
        if self._family is not self:
            return self._family.rate(p, norm=norm)
        source = self._index(p, norm) if self._is_index(p, norm) else self._smoothness(p, zero=False)
        if self.g.has(JacobiQuotient) and self._nu is None:
            raise ValueError(f"no rate was proved for {self.filter!r}: its constants have no formula in k")
        if not self.identity:
            raise ValueError(f"no rate can be given unless r = 1 − s·g. {self.identity!r}")
        return self._index_rate(source) if isinstance(source, IndexFunction) else self._power_rate(source)

    def _power_rate(self, p: sp.Expr) -> Rate:
        q = self.qualification
        if q == 0:
            raise ValueError("the filter has qualification 0, so it has no rate")
        saturated = p.is_number and q is not None and self._exceeds(p, q)
        used = q if saturated else p
        where = {p: sp.Interval.open(0, q or sp.oo)} if p.is_Symbol else {}
        bias = self._bias(used, where)
        try:
            (b, m), (c, n) = self._law(bias, where), self._law(self.noise, {})
        except Stuck as obstacle:
            raise ValueError(f"no rate was proved for {self.filter!r}: {obstacle}") from None
        pull = (m * n).xreplace(dict.fromkeys(where, sp.Dummy(positive=True)))
        if not (self._exceeds(sp.S.Zero, pull) if pull.is_number else pull.is_negative):
            raise ValueError(f"the bias and the noise of {self.filter!r} do not pull in opposite directions")
        x, radius = self.parameter, RHO * (self.domain.end if self._iterative else NORM**2) ** (p - used)
        bound, best, error, exponent = balance((b * radius, m), (c, n), x)
        opening = "The error is at most the bias, {} times the supremum of {}, plus {} times the supremum of {}."
        steps = (
            say(opening, radius, S**used * _R, DELTA, sp.sqrt(S) * _G),
            *(
                say("The supremum of {} is {}.", found.expression, found.value) if found else found.steps[-1]
                for found in (bias, self.noise)
                if found.steps
            ),
            say("So it is at most {}, which is least where its derivative in {} vanishes.", rounded(bound), x),
        )
        return Rate(p, bound, best, error, exponent, saturated, self._unit_norm, tuple(dict.fromkeys(steps)))


def _present(where: Ranges, e: sp.Basic) -> Ranges:
    return {p: span for p, span in where.items() if e.has(p)}


def _upper(found: Supremum) -> sp.Expr:
    return found.enclosure.upper if found.value is None else found.value


def theory(filter: Filter | type[Filter] | str, *, timeout: float = TIMEOUT) -> FilterTheory:
    """The constants, qualification and rates of a filter x = g(A*A)A*y, built in or your own.

    For x† = (A*A)ᵖw with ‖w‖ ≤ ρ and data that are off by at most δ, ‖x − x†‖ ≤ ρ·sup sᵖ|r| + δ·sup √s|g|.

    Parameters
    ----------
    filter : Filter, a subclass of it, or str
        With its parameter set the constants are numbers, and otherwise formulas in `lam` or `k`.
    timeout : float
        The time limit of each proof, in seconds.

    Returns
    -------
    FilterTheory
        It proves each constant when that is first asked for.

    Raises
    ------
    TypeError
        If the filter depends on the data, as CGLS does, or its formulas do not use the namespace `m`.
    ValueError
        If λ is 0 or infinite, or no filter has that name.

    References
    ----------
    Engl, Hanke and Neubauer, *Regularization of Inverse Problems* (1996), chapter 4.

    Examples
    --------
    >>> known = sip.symbolic.theory("tikhonov")
    >>> known.noise.value, known.qualification, known.rate(1).exponent
    (1/(2*sqrt(lam)), 1, 2/3)
    """
    return FilterTheory(filter, timeout=timeout)
