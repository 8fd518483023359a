"""Signs and closed forms of real numbers. Intervals prove a sign; only exact algebra proves a zero."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

import sympy as sp

from ..arithmetic.algebra import MAX_DEGREE, cancels, factored, factors, is_algebraic_zero
from ..arithmetic.intervals import attempt, box_sign, exact, tight
from ..arithmetic.printing import show
from ..arithmetic.roots import Root, X
from ..deadline import Late, Stuck, remaining, within
from . import signs, smooth
from .regions import Region

# The seconds that sympy gets to guess at a formula.
_SOLVING = 1.0


def _solves_equation(f: sp.Expr, root: Root) -> bool:
    """Whether the factor f is the one factor of the root's equation that can vanish there."""
    content, parts = factors(smooth.value_at(root.equation, X, root, Region()))
    vanishing = [g for g, _ in parts if not box_sign(attempt(g, 256))]
    return bool(content) and vanishing in ([f], [-f])


def _logarithms_cancel(e: sp.Expr) -> bool:
    """Whether e = Σ cᵢ·log aᵢ, with rational cᵢ and positive algebraic aᵢ, and Π aᵢ^cᵢ = 1."""
    terms = [term.as_coeff_Mul() for term in sp.Add.make_args(e)]
    if not all(c.is_Rational and isinstance(f, sp.log) and box_sign(attempt(f.args[0], 256)) == 1 for c, f in terms):
        return False
    common = math.lcm(*(c.q for c, _ in terms))
    small = all(abs(c * common) <= MAX_DEGREE for c, _ in terms)
    return small and is_algebraic_zero(sp.Mul(*(f.args[0] ** (c * common) for c, f in terms)) - 1)


def _vanishes(e: sp.Expr) -> bool:
    e = smooth.resolve(e, Region())
    if cancels(e) or is_algebraic_zero(e) or _logarithms_cancel(e):
        return True
    roots = e.atoms(Root)
    for f, m in factors(e)[1]:
        suspect = m > 0 and not box_sign(attempt(f, 256))
        if suspect and (
            is_algebraic_zero(f) or _logarithms_cancel(f) or any(_solves_equation(f, root) for root in roots)
        ):
            return True
    explicit = closed_form(e)
    return bool(explicit != e) and _vanishes(explicit)


@lru_cache(maxsize=16384)
def constant_sign(e: sp.Expr) -> int:
    """The sign of a constant; raises `Stuck` if it is tiny and not provably zero."""
    for prec in (64, 256):
        if found := box_sign(attempt(e, prec)):
            return found
    if _vanishes(e):
        return 0
    plain = smooth.resolve(e, Region())
    if plain.is_Mul:
        return math.prod(map(constant_sign, plain.args))
    if isinstance(plain, sp.exp) or (plain.is_Pow and not plain.exp.is_Integer):
        return 1
    if isinstance(plain, sp.log):
        return constant_sign(plain.args[0] - 1)
    for prec in (1024, 8192):
        if found := box_sign(attempt(plain, prec)):
            return found
    raise Stuck(f"{show(e)} could not be told from zero, nor proved to be zero")


def _lambert(equation: sp.Expr, y: sp.Symbol) -> list[sp.Expr]:
    """The zeros of a·y + b + (c·y + d)·exp(k·y) where a or c is 0, on both real branches of W."""
    powers = [e for e in equation.atoms(sp.exp) if e.has(y)]
    z = sp.Dummy()
    form = equation.xreplace(dict.fromkeys(powers, z)).as_poly(y, z)
    if len(powers) != 1 or form is None or form.degree_list() != (1, 1) or (k := powers[0].args[0] / y).has(y):
        return []
    a, b, c, d = (form.coeff_monomial(m) for m in (y, 1, y * z, z))
    if a == 0:
        a, b, c, d, k = c, d, a, b, -k
    if c != 0:
        return []
    return [-b / a - sp.LambertW(k * d / a * sp.exp(-k * b / a), branch) / k for branch in (0, -1)]


def solutions(equation: sp.Expr, x: sp.Symbol, seconds: float = _SOLVING) -> Iterator[sp.Expr]:
    """Guesses at the zeros of a function. They may be wrong or incomplete: the caller checks each.

    It ends by raising `Late` if it was hurried, and might have found more.
    """
    functions = [f for f in equation.atoms(sp.Function) if f.has(x)]
    if not functions and all(power.exp.is_Number for power in equation.atoms(sp.Pow)):
        return
    # The unknown is the logarithm, or the power of x in the exponential, if there is just one of them.
    y = sp.Dummy(positive=True)
    change, changed = x, equation
    if len(functions) == 1:
        offset, rest = functions[0].args[0].as_independent(x, as_Add=True)
        slope, power = rest.as_coeff_exponent(x)
        if power != 0 and isinstance(functions[0], sp.log):
            change, changed = ((sp.exp(y) - offset) / slope) ** (1 / power), equation.xreplace({functions[0]: y})
        elif power != 0:
            change = y ** (1 / power)
    found = [change.xreplace({y: s}) for s in _lambert(sp.expand_mul(changed.xreplace({x: change})), y)]
    yield from (s for s in found if not s.has(sp.I))
    try:
        with within(min(seconds, _SOLVING), "solving an equation"):
            found = [] if found else sp.solve(equation, x, check=False, simplify=False)
    except Exception as error:
        if isinstance(error, Late) and seconds < _SOLVING:
            raise
    other_branch = [s.replace(sp.LambertW, lambda z, *_: sp.LambertW(z, -1)) for s in found]
    yield from (s for s in dict.fromkeys(found + other_branch) if not s.has(sp.I))


@lru_cache(maxsize=1024)
def _explicit(root: Root) -> sp.Expr:
    if root.polynomial is not None:
        return root
    region = Region()

    def is_root(guess: sp.Expr) -> bool:
        with suppress(Stuck):
            return (
                not box_sign(attempt(guess - root, 128))
                and signs.compare(root.lo, guess, region) < 0 < signs.compare(root.hi, guess, region)
                and constant_sign(smooth.value_at(root.equation, X, guess, region)) == 0
            )
        return False

    if not 1e-300 < abs(root.evalf(5)) < 1e300:
        return root
    for unit in (sp.S.One, sp.pi):
        if is_root(guess := exact(tight(root / unit, 100)[0]).limit_denominator(10_000) * unit):
            return guess
    return next((s for s in solutions(root.equation, X) if not s.has(Root) and is_root(s)), root)


def closed_form(e: sp.Expr) -> sp.Expr:
    """Replace each `Root` by a formula, where one is found and proved to be that root."""
    return e.xreplace({root: _explicit(root) for root in e.atoms(Root)})


@lru_cache(maxsize=64)
def _square_modulo(e: sp.Expr, polynomial: sp.Poly) -> sp.Expr:
    """e², reduced by a polynomial in x if it is one over ℚ itself."""
    square = e**2
    small = all(abs(power.exp) <= MAX_DEGREE for power in square.atoms(sp.Pow) if power.exp.is_Number)
    if small and square.is_polynomial(X) and (expanded := sp.poly(square, X)).domain in (sp.ZZ, sp.QQ):
        return expanded.rem(polynomial).as_expr()
    return square


def simplest(e: sp.Expr, region: Region) -> sp.Expr:
    """A short formula for `e`, by steps that keep its value."""
    if e.is_Atom and not isinstance(e, Root):
        return e
    if len(roots := e.atoms(Root)) == 1 and e.is_number and (root := roots.pop()).polynomial is not None:
        # The ν-method's equal ripples have irrational places but a rational square.
        square = _square_modulo(e.xreplace({root: X}), root.polynomial)
        if square.is_Rational:
            return constant_sign(e) * sp.sqrt(square)
    forms = [e]
    with suppress(Stuck), within(remaining() / 3, "simplifying"):
        forms = [smooth.resolve(closed_form(e), region)]
        forms.append(factored(forms[0]))
        if e.free_symbols:
            forms = [sp.powsimp(form, combine="exp") for form in forms]
    return min(forms, key=lambda form: (form.has(Root), sp.count_ops(form)))
