"""Convergence rates: the balance of a bias and a noise term that are powers of the parameter."""

from __future__ import annotations

from dataclasses import dataclass

import sympy as sp

from spectral_ip.linalg.arrays import as_positive

from ..results import Displayed, tex

DELTA, RHO, NORM = sp.symbols("delta rho norm", positive=True)


def rounded(e: sp.Expr) -> sp.Expr:
    """An expression for display, with six digits in place of each long constant."""
    if e.is_number:
        return e if sp.count_ops(e) <= 6 and len(str(e)) <= 30 else e.evalf(6)
    if e.is_Mul:
        number, rest = e.as_independent(*e.free_symbols)
        return rounded(number) * sp.Mul(*map(rounded, sp.Mul.make_args(rest)))
    return e.func(*map(rounded, e.args)) if e.is_Add or e.is_Pow or isinstance(e, sp.ceiling | sp.log | sp.Min) else e


@dataclass(frozen=True, repr=False)
class Rate(Displayed):
    """The error for x† = (A*A)ᵖw, or φ(A*A)w, with ‖w‖ ≤ `rho`, from data whose error has norm at most `delta`.

    The formulas are in positive symbols named `delta`, `rho` and, beyond the qualification, `norm` = ‖A‖.

    Attributes
    ----------
    p
        The power, or the index function as a formula in `s`.
    error_bound
        A bound on ‖x − x†‖ for every `lam`, or every number of iterations `k`.
    parameter
        The a-priori choice λ(δ) that minimises the bound, or k(δ), which is then rounded up. For an index
        function it is an explicit choice that minimises the bound as δ → 0.
    error
        The bound at that choice.
    exponent
        The error is O(δ^exponent), up to logarithms for an index function. For a logarithmic φ it is 0.
    saturated
        Whether p is beyond the qualification, so that more smoothness brings no better rate.
    unit_norm
        Whether the formulas are in units where ‖A‖ = 1, as for an iteration with the default step.
    norm
        For an index function, the bound on ‖A‖ under which all this holds. It replaces the 1 in `unit_norm`.
    steps
        The proof.
    """

    p: sp.Expr
    error_bound: sp.Expr
    parameter: sp.Expr
    error: sp.Expr
    exponent: sp.Expr
    saturated: bool
    unit_norm: bool
    steps: tuple[str, ...]
    norm: sp.Expr | None = None

    def __repr__(self) -> str:
        return (
            f"Rate(error_bound={rounded(self.error_bound)}, parameter={rounded(self.parameter)}, "
            f"exponent={self.exponent}, saturated={self.saturated})"
        )

    def formula(self) -> str:
        name = "k" if isinstance(self.parameter, sp.ceiling) else r"\lambda"
        bound = rf"\|x - x^\dagger\| \le {tex(rounded(self.error_bound))}"
        choice = f"{name} = {tex(rounded(self.parameter))}"
        if self.norm is not None:
            bound += rf" \quad \text{{if }} \|A\| \le {tex(self.norm)}"
            return rf"\begin{{gathered}} {bound} \\ {choice} \end{{gathered}}"
        return rf"{bound} = O\left(\delta^{{{tex(self.exponent)}}}\right) \quad \text{{at }} {choice}"

    def at(self, delta: float, rho: float = 1.0, norm: float | None = None) -> tuple[float, float]:
        """The a-priori parameter and the error that it guarantees, as numbers in the problem's own units.

        Parameters
        ----------
        delta : float
            A bound on the norm of the data's error.
        rho : float
            A bound on ‖w‖.
        norm : float, optional
            ‖A‖. It is needed beyond the qualification, and for an iteration with the default step.

        Returns
        -------
        parameter : float or int
            λ, or the number of iterations.
        error : float
            A bound on ‖x − x†‖ at that parameter.

        Raises
        ------
        ValueError
            If the smoothness is a symbol, or `norm` is missing or above the one that the rate was proved for.
        """
        if self.norm is None and not self.p.is_number:
            raise ValueError(f"the smoothness {self.p} is a symbol; ask for the rate at a number")
        if norm is None and (self.unit_norm or self.error.has(NORM)):
            raise ValueError("this rate depends on ‖A‖: give norm")
        given = {"delta": delta, "rho": rho, "norm": 1 if norm is None else norm}
        noise, radius, size = (sp.Float(as_positive(value, name), 30) for name, value in given.items())
        if self.norm is not None and norm is not None and size > self.norm * (1 + 1e-12):
            raise ValueError(f"this rate was proved for ‖A‖ ≤ {float(self.norm):.6g}; ask for it with norm={norm}")
        if self.unit_norm and self.norm is not None:
            noise = noise * self.norm / size
        elif self.unit_norm:
            noise, radius = noise / size, radius * size ** (2 * self.p)
        values = {DELTA: noise, RHO: radius, NORM: size}
        best = self.parameter.xreplace(values)
        return int(best) if best.is_Integer else float(best), float(self.error.xreplace(values))


def balance(
    bias: tuple[sp.Expr, sp.Expr], noise: tuple[sp.Expr, sp.Expr], x: sp.Symbol
) -> tuple[sp.Expr, sp.Expr, sp.Expr, sp.Expr]:
    """Minimise b·xᵐ + c·δ·xⁿ, given (b, m) and (c, n) with m·n < 0.

    Returns the sum, its minimiser (rounded up if x is an integer), its value there and the power of δ in that.
    """
    (b, m), (c, n) = bias, noise
    bound = b * x**m + c * DELTA * x**n
    best = (-n * c * DELTA / (m * b)) ** sp.cancel(1 / (m - n))
    exponent = sp.cancel(m / (m - n))
    if x.is_integer:
        best = sp.ceiling(best, evaluate=False)
        return bound, best, bound.xreplace({x: best}), exponent
    return (
        bound,
        best,
        (1 - m / n) * b ** sp.cancel(1 - exponent) * (-n * c * DELTA / m) ** exponent,
        exponent,
    )
