"""A known distribution of examples: its samples and its risks."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from spectral_ip.learning.losses import Function, Loss, Square, as_listed, as_loss, empirical_risk, values_at
from spectral_ip.linalg.arrays import Array, as_count, as_positive
from spectral_ip.linalg.printing import legible
from spectral_ip.regularization.errors import ConvergenceError
from spectral_ip.spaces import L2
from spectral_ip.spaces.measures import as_measure

SUMS = (2**10, 2**20)
"""The least and most nodes for a figure that is a plain integral."""


def rows_of(X: L2) -> Array:
    """Return the nodes, one per row."""
    return X.node_list.reshape(X.dim, -1)


class Distribution:
    """ρ(x, y) = ν(x)·ρ(y|x), given by ν, the regression function g(x) = E[y|x] and the noise.

    Parameters
    ----------
    measure
        ν, a probability measure in any form that `Inclusion` takes.
    regression : callable
        g.
    noise : scipy.stats distribution, float, "labels" or None
        The law of y − g(x), with mean 0; the standard deviation of normal noise; or labels y = ±1 with mean g(x).
    rtol : float
        Quadrature is refined until doubling the nodes changes a figure by less than this fraction of it.

    Raises
    ------
    ValueError
        If ν does not have total mass 1, or the noise does not have mean 0.

    Examples
    --------
    >>> rho = sip.learning.Distribution(sip.L2((0, 1)), lambda x: x, noise=0.5)
    >>> round(rho.expected_risk(lambda x: 0 * x), 4)  # 1/3 + 1/4
    0.5833
    """

    def __init__(self, measure: Any, regression: Function, noise: Any = None, rtol: float = 1e-3) -> None:
        if not callable(regression):
            raise TypeError(f"regression must be a function, not {regression!r}")
        self.measure, self.regression, self.rtol = as_measure(measure), regression, as_positive(rtol, "rtol")
        self._spaces: dict[int, L2] = {}
        mass = self.space(SUMS[0]).weights.sum()
        if abs(mass - 1) > 1e-4:
            raise ValueError(f"ν must be a probability measure, but its total mass is {mass:.6g}")
        self.noise = noise if noise is None or isinstance(noise, str) else _centred_law(noise)
        if isinstance(noise, str) and (noise != "labels" or self.supremum(regression) > 1):
            raise ValueError("the only noise with a name is 'labels', and it needs |g| ≤ 1")

    def space(self, n: int) -> L2:
        """Return L²(ν) on about n nodes."""
        if n not in self._spaces:
            self._spaces[n] = self.measure.space(n)
        return self._spaces[n]

    def refine(self, figure: Callable[[int], Any], nodes: tuple[int, int], what: str, floor: Any = 0.0) -> Any:
        """Return `figure(n)` once it is stable, or changes by less than `floor`, as n doubles through `nodes`."""
        dimension = len(self.measure.ends())
        n = min(max(nodes[0], 4**dimension), nodes[1])
        X, value, change = self.space(n), figure(n), np.inf
        if self.measure.atomic:
            return value
        while 2 * n <= nodes[1]:
            n *= 2
            if self.space(n).dim > X.dim:
                X, earlier, value = self.space(n), value, figure(n)
                change = np.abs(value - earlier)
                if np.all(change <= self.rtol * np.abs(value) + floor):
                    return value
        raise ConvergenceError(
            f"{what} is not stable on {X.dim:,} nodes: it is {value} and last changed by {change}; "
            "raise the distribution's rtol, or give ν as a sample",
            value,
        )

    def sample(self, size: int, seed: Any = 0) -> tuple[Array, Array]:
        """Return x and y for `size` independent examples.

        Parameters
        ----------
        size : int
            The number ℓ of examples.
        seed : int or Generator

        Returns
        -------
        x, y : arrays
        """
        rng = np.random.default_rng(seed)
        points = self.measure.draw(as_count(size, "size", least=1), rng)
        y = self.g(points)
        if isinstance(self.noise, str):
            y = np.where(rng.uniform(-1, 1, len(y)) < y, 1.0, -1.0)
        elif self.noise is not None:
            y = y + as_measure(self.noise).draw(len(y), rng)[:, 0]
        return as_listed(points), y

    def g(self, points: Array, finite: bool = True) -> Array:
        """Return the regression function at rows of points."""
        return values_at(self.regression, points, "the regression function", finite)

    def variance(self, points: Array) -> Array:
        """Return Var(y|x) at rows of points."""
        if isinstance(self.noise, str):
            return np.asarray(1 - self.g(points) ** 2)
        return np.full(len(points), 0.0 if self.noise is None else self.noise.var())

    def supremum(self, f: Function, n: int = 2**13) -> float:
        """Return sup |f| on the support of ν, from n nodes and the corners; ∞ if f grows without bound."""
        return self.largest(lambda points, finite: values_at(f, points, finite=finite), n)

    def largest(self, values: Callable[[Array, bool], Array], n: int = 2**13) -> float:
        """Return the same for `values(rows of points, whether they must be finite)`."""
        ends, points = self.measure.ends(), rows_of(self.space(n))
        largest = np.abs(values(points, True)).max()
        if self.measure.atomic or len(ends) > 12:
            return float(largest)
        far = np.where(np.isinf(ends), 1e6 * np.sign(ends) * np.abs(points).max(axis=0)[:, None], ends)
        corners = np.stack(np.meshgrid(*far), axis=-1).reshape(-1, len(ends))
        # A function may be undefined or overflow at a corner, which carries no mass.
        with np.errstate(all="ignore"):
            outer = np.nan_to_num(np.abs(values(corners, False)), posinf=np.inf).max()
        return np.inf if np.isinf(ends).any() and outer > 2 * largest else float(max(largest, outer))

    def largest_error(self, f: Function) -> float:
        """Return the supremum of |y − f(x)|."""
        if isinstance(self.noise, str):
            return 1 + self.supremum(f)
        low, high = (0.0, 0.0) if self.noise is None else self.noise.support()
        if np.isinf(high - low):
            return np.inf

        def error(points: Array, finite: bool) -> Array:
            gap = self.g(points, finite) - values_at(f, points, finite=finite)
            return np.asarray(np.maximum(np.abs(gap + low), np.abs(gap + high)))

        return self.largest(error)

    @cached_property
    def M(self) -> float:
        """The bound on |y|."""
        return self.largest_error(lambda x: np.zeros(len(x)))

    def expected_risk(self, f: Function, loss: Loss | str = "square") -> float:
        """Return I[f] = ∫V(f(x), y) dρ. For the square loss it is ‖f − g‖² + I[g], equation (11).

        Parameters
        ----------
        f : callable
            A function of points.
        loss : Loss or str
            "square", "absolute", "hinge", "zero_one", or an instance.

        Returns
        -------
        float

        Raises
        ------
        ConvergenceError
            If the figure does not settle as the nodes are doubled.
        """
        V = as_loss(loss)

        def risk(n: int) -> float:
            X = self.space(n)
            points = rows_of(X)
            values, g = values_at(f, points), self.g(points)
            if isinstance(V, Square):
                losses = V(values, g) + self.variance(points)
            elif isinstance(self.noise, str):
                losses = (V(values, 1) * (1 + g) + V(values, -1) * (1 - g)) / 2
            elif self.noise is None:
                losses = V(values, g)
            else:
                E = as_measure(self.noise).space(int(16 * np.sqrt(n)))
                losses = sum(weight * V(values, g + e) for e, weight in zip(E.nodes, E.weights, strict=True))
            return float(X.weights.ravel() @ losses)

        return float(self.refine(risk, SUMS, "the expected risk", 1e-20 * self.mean_square * isinstance(V, Square)))

    @cached_property
    def mean_square(self) -> float:
        """E[y²]."""

        def moment(n: int) -> float:
            X = self.space(n)
            return float(X.weights.ravel() @ (self.g(rows_of(X)) ** 2 + self.variance(rows_of(X))))

        return float(self.refine(moment, SUMS, "E[y²]"))

    def generalization_gap(self, f: Function, x: Any, y: Any, loss: Loss | str = "square") -> float:
        """Return I[f] − I_S[f], the expected risk less the empirical risk on a sample.

        Parameters
        ----------
        f : callable
            A function of points.
        x : array of shape (ℓ, d), or (ℓ,) on the line
        y : array of shape (ℓ,)
        loss : Loss or str
            "square", "absolute", "hinge", "zero_one", or an instance.

        Returns
        -------
        float
        """
        return self.expected_risk(f, loss) - empirical_risk(f, x, y, loss)

    @legible
    def __repr__(self) -> str:
        noise = getattr(getattr(self.noise, "dist", None), "name", self.noise)
        return f"Distribution(ν on {self.measure.ends().tolist()}, noise={noise!r})"


def _centred_law(noise: Any) -> Any:
    if not hasattr(noise, "var") or isinstance(noise, np.generic | np.ndarray):
        from scipy import stats

        deviation = as_positive(noise, "noise", zero=True)
        return stats.norm(0, deviation) if deviation else None
    if not abs(noise.mean()) <= 1e-9 * noise.std() < np.inf:
        raise ValueError(
            f"the noise must have mean 0 and finite variance, not {noise.mean():g} and {noise.var():g}; "
            "uniform noise on ±a is scipy.stats.uniform(-a, 2 * a)"
        )
    return noise
