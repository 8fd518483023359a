"""An inverse problem whose answer is known."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from spectral_ip.experiments.noise import NoiseLike, as_noise
from spectral_ip.filters.index import Smoothness, as_smoothness
from spectral_ip.linalg.arrays import Array, as_count, as_positive
from spectral_ip.linalg.printing import legible
from spectral_ip.operators import Identity, Operator, asoperator
from spectral_ip.operators.nonlinear.maps import NonlinearOperator
from spectral_ip.regularization.model.noise import white_space
from spectral_ip.spaces import Space, coordinates


@dataclass(frozen=True, eq=False, repr=False)
class TestProblem:
    """Ax = y with the true x, for experiments.

    Parameters
    ----------
    operator : Operator, NonlinearOperator, or anything that `asoperator` takes
    solution : element of the domain
    data : element of the codomain, optional
        The noise-free data; by default `operator @ solution`. Data from a formula or from a finer model keep an
        experiment from profiting by the discretisation that inverts them.
    name : str
    smoothness : float or callable, optional
        μ if the solution is (A*A)^μ w, or φ if it is φ(A*A)w. Rate studies take their theoretical exponent from it.
    options : mapping
        Keywords of `prepare`, such as `penalty` or `method`, with which `compare` solves this problem. With `noise` or
        `covariance`, the draws have that pattern, and their level is measured in the norm that makes them white.
    radius : float
        ‖w‖. It moves the theoretical exponent only if φ is no power.

    Raises
    ------
    ValueError
        If the solution or the data are zero, or not one element of their space.

    Examples
    --------
    >>> import spectral_ip as sip
    >>> p = sip.problems.TestProblem([[1.0, 1.0], [0.0, 0.1]], [3.0, 4.0])
    >>> p.error([3.0, 3.0])
    0.2
    """

    __test__: ClassVar[bool] = False

    operator: Any
    solution: Any
    data: Any = None
    name: str = "problem"
    smoothness: Smoothness | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    radius: float = 1.0

    def __post_init__(self) -> None:
        A = self.operator if self.is_nonlinear else asoperator(self.operator)
        solution = _one_element(A.domain, self.solution, "solution")
        data = _one_element(A.codomain, A @ solution if self.data is None else self.data, "data")
        if self.smoothness is not None:
            as_smoothness(self.smoothness)
        as_positive(self.radius, "radius")
        vars(self).update(operator=A, solution=solution, data=data, name=str(self.name), options=dict(self.options))

    def with_options(self, options: Mapping[str, Any]) -> "TestProblem":
        """Return the problem with further keywords of `prepare`. Its smoothness says nothing of another functional."""
        if not options:
            return self
        other = any(options.get(term) is not None for term in ("penalty", "misfit"))
        return replace(self, options={**self.options, **options}, smoothness=None if other else self.smoothness)

    @property
    def is_nonlinear(self) -> bool:
        """Whether the operator is a `NonlinearOperator`."""
        return isinstance(self.operator, NonlinearOperator)

    @cached_property
    def tangent(self) -> Operator:
        """The operator; if that is nonlinear, its derivative at the solution."""
        tangent: Operator = self.operator.linearize(self.solution) if self.is_nonlinear else self.operator
        return tangent

    @cached_property
    def data_space(self) -> Space:
        """The codomain, with the inner product in which the options' noise is white."""
        return white_space(self.operator.codomain, self.options.get("noise"), self.options.get("covariance"))[0]

    @cached_property
    def weighted(self) -> Operator:
        """The `tangent` into `data_space`."""
        weighted: Operator = Identity(self.operator.codomain, self.data_space) @ self.tangent
        return weighted

    def delta(self, level: float) -> float:
        """Return δ = level·‖data‖, the norm of the noise at this relative level."""
        return as_positive(level, "the noise level", zero=True) * float(self.data_space.norm(self.data))

    def noisy(
        self, level: float = 0.01, draws: int | range | None = None, *, noise: NoiseLike = "exact", seed: int = 0
    ) -> Array:
        """Return the data with noise of norm level·‖data‖. These are the very draws that `compare` solves.

        Parameters
        ----------
        level : float
        draws : int or range, optional
            How many draws, or which, to put along a trailing axis. By default the first alone, with no such axis.
        noise : {"exact", "white", "coloured", "worst"}, Noise or callable
            A callable takes the problem, δ and a random generator, and returns one element of the codomain.
        seed : int

        Returns
        -------
        array
            An element of the codomain, or several along a trailing axis.
        """
        Y, model, delta = coordinates(self.operator.codomain, "adding noise"), as_noise(noise), self.delta(level)
        which = draws if isinstance(draws, range) else range(as_count(1 if draws is None else draws, "draws", least=1))
        # Each draw has its own stream, so it does not depend on which others are made, or where.
        stream = [as_count(seed, "seed"), zlib.crc32(self.name.encode()), zlib.crc32(f"{level:.9e}".encode())]
        errors = (model(self, delta, np.random.default_rng([*stream, j])) for j in which)
        block = np.hstack([Y.block(error, "the noise")[0].copy() for error in errors])
        return Y.element(self.data.reshape(-1, 1) + block, draws is None)

    def error(self, x: Any) -> Any:
        """Return ‖x − solution‖/‖solution‖; with a trailing axis, one value for each column."""
        X = self.operator.domain
        block, single = X.block(x, "x")
        truth = X.block(self.solution, "solution")[0] @ np.ones((1, block.shape[1]))
        errors = X.norms(block - truth) / X.norm(self.solution)
        return float(errors[0]) if single else errors

    @legible
    def __repr__(self) -> str:
        return f"TestProblem({self.name!r}, {self.operator.domain} → {self.operator.codomain})"


def _one_element(space: Space, value: Any, name: str) -> Any:
    block, single = space.block(value, name)
    if not single:
        raise ValueError(f"{name} must be one element of {space}")
    if space.norms(block)[0] == 0:
        raise ValueError(f"{name} is zero, so errors and noise levels relative to it mean nothing")
    return space.element(block * 1, True)
