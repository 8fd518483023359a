"""The ν-method's polynomials: exact for a given k, and bounded for all k."""

from __future__ import annotations

import sympy as sp

MAX_ITERATIONS = 400

ARGUMENT = (
    "For all k at once the ν-method is bounded by a classical argument, which is not checked by machine. "
    "r is a Gegenbauer polynomial of degree 2k in sqrt(1 - s), so |r| <= 1, s*|g| <= 2 and, by Markov's "
    "inequality, |g| <= 2*k**2. With s = sin(x)**2, u = s**nu*r solves u'' + Q*u = 0, where "
    "Q = 4*(k + nu)**2 - 2*nu*(2*nu - 1)/s, and u' = 0 at s = 1. For nu <= 1/2, u**2 + u'**2/Q increases "
    "with s, so |u| <= |r(1)|. Otherwise Q*u**2 + u'**2 does, so |u| <= sqrt(2)*|r(1)| where "
    "s >= nu*(2*nu - 1)/(k + nu)**2, and |u| <= s**nu below. Last, |r(1)| <= gamma(2*nu + 1/2)/sqrt(pi)/k**(2*nu), "
    "with equality as k grows, so no higher power of s decays faster."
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
