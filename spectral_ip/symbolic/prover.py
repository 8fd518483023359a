"""The public calls: they check their arguments and hand the work to a process with a time limit."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from typing import Any, TypeVar

import sympy as sp
from sympy.core.function import AppliedUndef

from .arithmetic.printing import say, show
from .arithmetic.special import NormalBessel
from .audit import audited_supremum, audited_verdict
from .deadline import Stuck
from .results import Supremum, Verdict, supremum_tex, tex
from .statement import Kind, Landmarks, Statement
from .suprema.asymptotics import decide_limit
from .suprema.claims import decide
from .suprema.objective import Objective
from .suprema.totals.decision import decide_with_totals
from .suprema.zero_parameters import supremum_with_zeros, verdict_with_zeros
from .worker import call

T = TypeVar("T")
Ranges = Mapping[sp.Symbol, sp.Interval]
POSITIVE = sp.Interval.open(0, sp.oo)
TIMEOUT = 10.0


def as_expression(value: Any, name: str) -> sp.Expr:
    """A number or a sympy expression. Text is refused, because sympy would run it as code."""
    if isinstance(value, bool) or not (isinstance(value, sp.Expr | Real) or hasattr(value, "_mpf_")):
        raise TypeError(
            f"{name} must be a number or a sympy expression, not {type(value).__name__}; text is never evaluated"
        )
    e = sp.sympify(value, strict=True)
    if e.has(sp.nan, sp.zoo, sp.I):
        raise ValueError(f"{name} must be real, but is {show(e)}")
    if unknown := e.atoms(AppliedUndef):
        raise TypeError(f"{name} contains the undefined function {unknown.pop()}")
    if e.is_Matrix or not all(s.is_Symbol and s.is_commutative for s in e.free_symbols):
        raise TypeError(f"{name} must be a scalar expression in ordinary symbols")
    return e


def check_timeout(timeout: float) -> None:
    """Refuse a time limit that is not a positive number."""
    if not (isinstance(timeout, Real) and timeout > 0):
        raise ValueError(f"timeout must be a positive number of seconds, not {timeout!r}")


def _statement(
    kind: Kind, f: sp.Expr, claimed: sp.Expr, variable: sp.Symbol, domain: sp.Interval, where: Ranges | None
) -> Statement:
    """Check the form of the arguments. Whatever compares numbers is left to the worker."""
    if not isinstance(variable, sp.Symbol):
        raise TypeError(f"variable must be a sympy Symbol, not {type(variable).__name__}")
    if not isinstance(domain, sp.Interval):
        raise TypeError(f"domain must be a sympy Interval with more than one point, not {domain!r}")
    if variable in domain.free_symbols:
        raise ValueError(f"the domain depends on the variable {variable}")
    parameters = sorted(set().union(*(e.free_symbols for e in (f, claimed, domain))) - {variable}, key=str)
    names = [symbol.name for symbol in (variable, *parameters)]
    if twice := {name for name in names if names.count(name) > 1}:
        raise ValueError(f"two different symbols are named {twice.pop()}; give them the same assumptions")
    if variable.is_integer:
        raise ValueError(f"the variable ranges over an interval, but {variable} is declared an integer")
    for p in parameters:
        if p.is_positive is False:
            raise ValueError(f"parameters are taken to be positive, but {p} is declared not to be")
    ranges = dict.fromkeys(parameters, POSITIVE)
    for p, interval in (where or {}).items():
        if p not in ranges:
            raise ValueError(f"where names {p!r}, which is not a parameter of the claim")
        if not isinstance(interval, sp.Interval) or interval.free_symbols:
            raise ValueError(f"the range of {p} must be an Interval of positive numbers, not {interval!r}")
        ranges[p] = interval
    if kind not in ("bound", "identity") and variable in claimed.free_symbols:
        raise ValueError(f"the claimed value cannot depend on the variable {variable}")
    return Statement(kind, f, claimed, variable, domain, ranges)


def _counting(statement: Statement) -> tuple[Statement, dict[sp.Symbol, sp.Symbol]]:
    """Declare each parameter that is a limit of a sum an integer. Also return the caller's symbol for each."""
    sums = sp.Tuple(statement.f, statement.claimed).atoms(sp.Sum)
    parts = [end.as_coeff_Add() for total in sums for limits in total.limits for end in limits[1:]]
    counts = {p for n, p in parts if n.is_Integer and p in statement.where and p.is_integer is None}
    if not (new := {p: sp.Symbol(p.name, integer=True, **p.assumptions0) for p in counts}):
        return statement, {}
    f, claimed, domain = (e.xreplace(new) for e in (statement.f, statement.claimed, statement.domain))
    where = {new.get(p, p): interval for p, interval in statement.where.items()}
    return replace(statement, f=f, claimed=claimed, domain=domain, where=where), {own: p for p, own in new.items()}


def _run(job: Callable[[Objective], T], statement: Statement) -> T:
    return job(Objective.of(statement, Landmarks()))


def ask(
    job: Callable[[Objective], T], f: sp.Expr, t: sp.Symbol, domain: sp.Interval, where: Ranges, timeout: float
) -> T:
    """Run a job on a function in the worker; raises `Stuck` if it fails."""
    result: T = call(_run, job, _statement("limit", f, sp.S.Zero, t, domain, where), timeout=timeout)
    return result


def _conventions(statement: Statement) -> tuple[str, ...]:
    """The steps that say how the claim is read."""
    whole, (nu, x) = sp.Tuple(statement.f, statement.claimed, statement.domain), sp.symbols("nu x")
    steps = ["Each float is read as the decimal that it prints as."] if whole.has(sp.Float) else []
    if whole.has(sp.besselj, NormalBessel):
        steps.append(say("Write ${} = {}$.", NormalBessel(nu, x), sp.gamma(nu + 1) * (2 / x) ** nu * sp.besselj(nu, x)))
    return tuple(steps)


def _supremum(statement: Statement, digits: int) -> dict[str, Any]:
    landmarks = Landmarks()
    fields = audited_supremum(statement, supremum_with_zeros(statement, landmarks, digits), landmarks)
    return fields | {"steps": _conventions(statement) + fields["steps"]} if fields.get("steps") else fields


def _decide(statement: Statement) -> Verdict:
    kind, f, claimed, t, domain = statement.kind, statement.f, statement.claimed, statement.t, statement.domain
    plainly, landmarks = decide_limit if kind == "limit" else partial(decide, kind=kind), Landmarks()
    method = partial(decide_with_totals, decide=plainly, is_bound=kind == "bound")
    try:
        verdict = audited_verdict(statement, verdict_with_zeros(statement, landmarks, method), landmarks)
    except Stuck as error:
        verdict = Verdict("undecided", reason=str(error))
    if kind == "limit":
        text = f"{show(f)} tends to {show(claimed)} as {t} rises to {domain.end}"
        latex = rf"\lim_{{{tex(t)} \to {tex(domain.end)}}} \left({tex(f)}\right) = {tex(claimed)}"
    elif kind in ("bound", "identity"):
        plain, typeset = ("<=", r"\le") if kind == "bound" else ("=", "=")
        text = f"{show(f)} {plain} {show(claimed)} for {t} in {domain}"
        latex = rf"{tex(f)} {typeset} {tex(claimed)} \quad \text{{for }} {tex(t)} \in {tex(domain)}"
    else:
        text = f"{kind} of {show(f)} for {t} in {domain} is {show(claimed)}"
        latex = f"{supremum_tex(f, t, domain, kind)} = {tex(claimed)}"
    for p, interval in statement.where.items():
        text += f", {p} > 0" if interval == POSITIVE else f", {p} in {interval}"
        latex += rf",\ {tex(p)} > 0" if interval == POSITIVE else rf",\ {tex(p)} \in {tex(interval)}"
        if p.is_integer:
            text, latex = f"{text} an integer", rf"{latex} \text{{ an integer}}"
    return replace(verdict, claim=text, claim_latex=latex, steps=_conventions(statement) + verdict.steps)


def _verify(
    expr: Any,
    claimed: sp.Expr,
    t: sp.Symbol,
    domain: sp.Interval,
    where: Ranges | None,
    kind: Kind,
    timeout: float,
) -> Verdict:
    statement, names = _counting(_statement(kind, as_expression(expr, "expr"), claimed, t, domain, where))
    check_timeout(timeout)
    try:
        verdict = call(_decide, statement, timeout=timeout)
    except Stuck as error:
        # Even printing an expression can take sympy a long time, so the claim is not spelt out.
        return Verdict("undecided", "the claim", r"\text{the claim}", reason=str(error))
    if verdict.witness and names:
        parameters = {names.get(p, p): value for p, value in verdict.witness.parameters.items()}
        return replace(verdict, witness=replace(verdict.witness, parameters=parameters))
    return verdict


def supremum(
    expr: Any,
    variable: sp.Symbol,
    domain: sp.Interval,
    *,
    where: Ranges | None = None,
    digits: int = 30,
    timeout: float = TIMEOUT,
) -> Supremum:
    """Find sup f(t) over an interval, for all positive values of the other symbols.

    Parameters
    ----------
    expr : sympy.Expr
        The function f. Isolated points where it has no value, such as poles, 0/0 and a divergent sum, are left out,
        even where they would cancel; 0⁰ is 1. A float is read as the decimal that it prints as.
    variable : sympy.Symbol
        The variable t. Every other symbol is a positive parameter.
    domain : sympy.Interval
        The values of t. It may be open or unbounded, and its ends may hold parameters.
    where : dict, optional
        A narrower interval for any parameter, such as ``{p: Interval.open(0, 1)}``. It may include 0.
    digits : int
        The ends of the enclosure agree to this many significant digits.
    timeout : float
        The time limit in seconds.

    Returns
    -------
    Supremum
        Its `value` is None if no exact value was found in time; `enclosure` is rigorous in either case.

    Raises
    ------
    TypeError
        If an argument is text, or otherwise not of the type above.
    ValueError
        If the function is not real on part of the domain, or a symbol's assumptions contradict its range.

    Notes
    -----
    The work runs in a child process, which is ended at the time limit. So any thread may call this, and a script
    needs no ``__main__`` guard. A parameter that is declared an integer, or is a limit of a sum, takes whole values.

    Examples
    --------
    >>> import sympy as sp
    >>> t, lam = sp.symbols("t lam")
    >>> sip.symbolic.supremum(t / (t**2 + lam), t, sp.Interval(0, sp.oo))
    Supremum(value=1/(2*sqrt(lam)), attained=True, at=sqrt(lam))
    """
    f = as_expression(expr, "expr")
    statement = _statement("sup", f, sp.S.Zero, variable, domain, where)
    if not isinstance(digits, Integral) or digits < 1:
        raise ValueError(f"digits must be a positive integer, not {digits!r}")
    check_timeout(timeout)
    try:
        fields = call(_supremum, statement, int(digits), timeout=timeout)
    except Stuck as error:
        fields = {"reason": str(error)}
    return Supremum(f, variable, domain, **fields)


def verify_supremum(
    expr: Any,
    value: Any,
    variable: sp.Symbol,
    domain: sp.Interval,
    *,
    attained: bool = False,
    where: Ranges | None = None,
    timeout: float = TIMEOUT,
) -> Verdict:
    """Decide whether sup f(t) = value, for all positive values of the other symbols.

    Parameters
    ----------
    expr : sympy.Expr
        The function f, read as by `supremum`.
    value : sympy.Expr or number
        The claimed supremum. It may hold parameters, cases and `sympy.oo`, but not t.
    variable : sympy.Symbol
        The variable t. Every other symbol is a positive parameter.
    domain : sympy.Interval
        The values of t. It may be open or unbounded, and its ends may hold parameters.
    attained : bool
        Whether the claim is also that the supremum is a maximum.
    where : dict, optional
        A narrower interval for any parameter, such as ``{p: Interval.open(0, 1)}``. It may include 0.
    timeout : float
        The time limit in seconds.

    Returns
    -------
    Verdict
        It is true only if the claim is proved for all values of the parameters.

    Raises
    ------
    TypeError
        If an argument is text, or otherwise not of the type above.
    ValueError
        If a function is not real on part of the domain, or a symbol's assumptions contradict its range.

    Examples
    --------
    >>> import sympy as sp
    >>> t, lam = sp.symbols("t lam")
    >>> sip.symbolic.verify_supremum(t / (t + lam), 1, t, sp.Interval(0, sp.oo)).verdict
    'proved'
    >>> sip.symbolic.verify_supremum(t / (t + lam), 1, t, sp.Interval(0, sp.oo), attained=True).verdict
    'refuted'
    """
    return _verify(expr, as_expression(value, "value"), variable, domain, where, "max" if attained else "sup", timeout)


def verify_bound(
    expr: Any,
    bound: Any,
    variable: sp.Symbol,
    domain: sp.Interval,
    *,
    where: Ranges | None = None,
    timeout: float = TIMEOUT,
) -> Verdict:
    """Decide whether f(t) ≤ bound on a whole interval, for all positive values of the other symbols.

    Parameters
    ----------
    expr : sympy.Expr
        The function f, read as by `supremum`.
    bound : sympy.Expr or number
        The claimed bound. It may depend on t.
    variable : sympy.Symbol
        The variable t. Every other symbol is a positive parameter.
    domain : sympy.Interval
        The values of t. It may be open or unbounded, and its ends may hold parameters.
    where : dict, optional
        A narrower interval for any parameter, such as ``{p: Interval.open(0, 1)}``. It may include 0.
    timeout : float
        The time limit in seconds.

    Returns
    -------
    Verdict
        It is true only if the claim is proved for all values of the parameters.

    Raises
    ------
    TypeError
        If an argument is text, or otherwise not of the type above.
    ValueError
        If a function is not real on part of the domain, or a symbol's assumptions contradict its range.

    Examples
    --------
    >>> import sympy as sp
    >>> t, lam = sp.symbols("t lam")
    >>> result = sip.symbolic.verify_bound(t / (t**2 + lam), 1 / (2 * lam), t, sp.Interval(0, sp.oo))
    >>> result.verdict, result.witness.parameters
    ('refuted', {lam: 2})
    """
    return _verify(expr, as_expression(bound, "bound"), variable, domain, where, "bound", timeout)


def verify_identity(
    expr: Any,
    other: Any,
    variable: sp.Symbol,
    domain: sp.Interval,
    *,
    where: Ranges | None = None,
    timeout: float = TIMEOUT,
) -> Verdict:
    """Decide whether f(t) = g(t) wherever both have a value, for all positive values of the other symbols.

    Parameters
    ----------
    expr : sympy.Expr
        The function f, read as by `supremum`.
    other : sympy.Expr or number
        The function g.
    variable : sympy.Symbol
        The variable t. Every other symbol is a positive parameter.
    domain : sympy.Interval
        The values of t. It may be open or unbounded, and its ends may hold parameters.
    where : dict, optional
        A narrower interval for any parameter, such as ``{p: Interval.open(0, 1)}``. It may include 0.
    timeout : float
        The time limit in seconds.

    Returns
    -------
    Verdict
        It is true only if the claim is proved for all values of the parameters.

    Raises
    ------
    TypeError
        If an argument is text, or otherwise not of the type above.
    ValueError
        If a function is not real on part of the domain, or a symbol's assumptions contradict its range.

    Examples
    --------
    >>> import sympy as sp
    >>> t, lam = sp.symbols("t lam")
    >>> sip.symbolic.verify_identity(1 - t / (t + lam), lam / (t + lam), t, sp.Interval(0, sp.oo)).verdict
    'proved'
    """
    return _verify(expr, as_expression(other, "other"), variable, domain, where, "identity", timeout)


def verify_limit(
    expr: Any,
    value: Any,
    variable: sp.Symbol,
    domain: sp.Interval,
    *,
    where: Ranges | None = None,
    timeout: float = TIMEOUT,
) -> Verdict:
    """Decide whether f(t) → value at the right end of an interval, for all positive values of the other symbols.

    Parameters
    ----------
    expr : sympy.Expr
        The function f, read as by `supremum`.
    value : sympy.Expr or number
        The claimed limit. It may hold parameters, cases and `sympy.oo`, but not t.
    variable : sympy.Symbol
        The variable t. Every other symbol is a positive parameter.
    domain : sympy.Interval
        The values of t. It may be open or unbounded, and its ends may hold parameters.
    where : dict, optional
        A narrower interval for any parameter, such as ``{p: Interval.open(0, 1)}``. It may include 0.
    timeout : float
        The time limit in seconds.

    Returns
    -------
    Verdict
        It is true only if the claim is proved for all values of the parameters.

    Raises
    ------
    TypeError
        If an argument is text, or otherwise not of the type above.
    ValueError
        If a function is not real on part of the domain, or a symbol's assumptions contradict its range.

    Examples
    --------
    >>> import sympy as sp
    >>> t, lam = sp.symbols("t lam")
    >>> sip.symbolic.verify_limit((1 + lam / t) ** t, sp.exp(lam), t, sp.Interval(1, sp.oo)).verdict
    'proved'
    """
    return _verify(expr, as_expression(value, "value"), variable, domain, where, "limit", timeout)
