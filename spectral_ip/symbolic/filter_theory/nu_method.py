"""The ν-method's polynomials: exact for a given k, and bounded for all k."""

from __future__ import annotations

import sympy as sp

from ..arithmetic.printing import listed, phrase

MAX_ITERATIONS = 400

_k, _s, _x, _nu, _u, _r, _g = sp.symbols("k s x nu u r g")
ARGUMENT = listed(
    [
        phrase("For all {} at once the bounds rest on a classical argument, which is not checked by machine.", _k),
        phrase("{} is a Gegenbauer polynomial of degree {} in {},", _r, 2 * _k, sp.sqrt(1 - _s)),
        phrase("so ${} <= 1$, ${} <= 2$ and, by Markov's inequality,", abs(_r), _s * abs(_g)),
        phrase("${} <= {}$. With ${} = {}$, ${} = {}$", abs(_g), 2 * _k**2, _s, sp.sin(_x) ** 2, _u, _s**_nu * _r),
        phrase("solves $u'' + Q * u = 0$, where $Q = {}$,", 4 * (_k + _nu) ** 2 - 2 * _nu * (2 * _nu - 1) / _s),
        phrase("and $u' = 0$ at $s = 1$. For ${} <= 1/2$, $u^2 + u'^2/Q$ increases with $s$, so $|u| <= |r(1)|$.", _nu),
        phrase("Otherwise $Q * u^2 + u'^2$ does, so $|u| <= {} * |r(1)|$ where", sp.sqrt(2)),
        phrase("$s >= {}$, and $|u| <= {}$ below.", _nu * (2 * _nu - 1) / (_k + _nu) ** 2, _s**_nu),
        phrase("Last, $|r(1)| <= {}$,", sp.gamma(2 * _nu + sp.S.Half) / sp.sqrt(sp.pi) / _k ** (2 * _nu)),
        phrase("with equality as $k$ grows, so no higher power of $s$ decays faster."),
    ],
    " ",
)


def quotient_coefficients(k: int, alpha: sp.Expr) -> list[sp.Expr]:
    """The coefficients of `JacobiQuotient`, from P = ₂F₁(−k, k + α + ½; α + 1; s)."""
    if k > MAX_ITERATIONS:
        raise ValueError(
            f"exact constants of the ν-method stop at {MAX_ITERATIONS} iterations; "
            "leave iterations unset for bounds that hold for every number"
        )
    terms = [-sp.S.One]
    for n in range(k):
        terms.append(terms[-1] * (n - k) * (n + k + alpha + sp.S.Half) / ((n + alpha + 1) * (n + 1)))
    return terms[1:]


def bias_bound(k: sp.Expr, nu: sp.Expr, p: sp.Expr) -> sp.Expr:
    """A bound on sᵖ|r| over [0, 1] for p ≤ ν, from the one at p = ν in `ARGUMENT` and |r| ≤ 1."""
    c = sp.gamma(2 * nu + sp.S.Half) / sp.sqrt(sp.pi)
    if nu > sp.S.Half:
        c = sp.Max(sp.sqrt(2) * c, (nu * (2 * nu - 1)) ** nu)
    return c ** (p / nu) * k ** (-2 * p)
