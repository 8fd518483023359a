"""What every spectral filter is."""

import copy
import functools
import inspect
import itertools
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import FrozenInstanceError, dataclass
from typing import Any, ClassVar, Self

import numpy as np

from spectral_ip.filters.namespace import ARRAYS, Namespace
from spectral_ip.linalg.arrays import as_count, as_positive, widen_fields
from spectral_ip.linalg.functions import is_ours, private


def _with_optional_namespace(formula: Any) -> Any:
    """Let a formula be called with or without `m`, whether or not its author named it."""
    takes_namespace, ours = len(inspect.signature(formula).parameters) > 2, is_ours(formula)

    @functools.wraps(formula)
    def method(self: Any, s: Any, m: Namespace = ARRAYS) -> Any:
        s = s if ours else private(s)
        return formula(self, s, m) if takes_namespace else formula(self, s)

    return method


@functools.cache
def _memory(update: Callable[..., Any]) -> int:
    parameters = inspect.signature(update).parameters.values()
    count = sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters) - 3
    if count < 1:
        raise TypeError("write the step as update(self, k, descent, x, previous), with one or more earlier iterates")
    return count


class Filter(ABC):
    """A spectral filter: x = g(A*A)A*y.

    A subclass writes `g`, reading its parameter from `self.lam`, where a larger λ regularises more. It should also
    write `r` if that has a form without cancellation. Both take s = σ² and, if they need more than
    arithmetic, a math namespace `m`.

    Parameters
    ----------
    lam : float, optional
        λ ≥ 0. If it is left out, a rule chooses it.

    Examples
    --------
    >>> import spectral_ip as sip
    >>> class Quartic(sip.Filter):
    ...     def g(self, s, m):
    ...         return s / (s**2 + self.lam**2)
    ...     def r(self, s, m):
    ...         return self.lam**2 / (s**2 + self.lam**2)
    """

    parameter_name: ClassVar[str] = "lam"
    truncates: ClassVar[bool] = False
    """Whether it keeps each singular component whole or not at all, so that its parameter may be a rank."""
    depends_on_data: ClassVar[bool] = False
    """Whether its factors are those of conjugate gradients, and no function of s alone."""
    closed_form: ClassVar[bool] = True
    """Whether g costs the same at every parameter. If not, it comes from taking each step."""
    self_adjoint: ClassVar[bool] = False
    """Whether it is a function of A itself, which must then be self-adjoint and positive."""
    lam: Any = None

    def __init__(self, lam: float | None = None) -> None:
        object.__setattr__(self, "lam", lam)
        self.__post_init__()

    def __init_subclass__(cls) -> None:
        for name in {"g", "r"} & set(vars(cls)):
            setattr(cls, name, _with_optional_namespace(vars(cls)[name]))

    def __post_init__(self) -> None:
        widen_fields(self)
        if self.lam is not None and not (isinstance(self.lam, float) and self.lam == float("inf")):
            as_positive(self.lam, "lam", zero=True)

    @abstractmethod
    def g(self, s: Any, m: Namespace = ARRAYS) -> Any:
        """Return g(s), which approximates 1/s."""

    def r(self, s: Any, m: Namespace = ARRAYS) -> Any:
        """Return the residual r(s) = 1 − s·g(s)."""
        return 1 - s * self.g(s, m)

    @property
    def qualification(self) -> Any:
        """The largest μ with sup s^μ·|r(s)| = O(λ^μ), past which smoothness no longer helps, or None if unstated."""
        return None

    def bias_order(self, mu: Any, qualification: float) -> Any:
        """Return n with sup s^μ·|r(s)| = O(λⁿ), for an array of μ. One that saturates only in part overrides it."""
        return np.minimum(mu, qualification)

    @property
    def passes(self) -> int | None:
        """How often it minimises Tikhonov's functional, each time with the last result as the prior, if it does."""
        return None

    def log_derivatives(self, z: Any, f: Any, r: Any) -> tuple[Any, Any] | None:
        """Return the first two derivatives of the factors f in log z, for z = s/λ, if they have a closed form."""
        return None

    @property
    def parameter(self) -> Any:
        """The regularization parameter, or None if a rule is to choose it."""
        return getattr(self, self.parameter_name)

    def at(self, parameter: Any) -> Self:
        """Return this filter at another parameter, unchecked, so that it may be an array or a symbol."""
        return self._with(**{self.parameter_name: parameter})

    def reporting(self, parameter: Any) -> Self:
        """Return this filter at a number that `Solution.parameter` reports."""
        whole = self.parameter_name == "iterations" and parameter % 1 == 0
        fixed = self.at(int(parameter) if whole else float(parameter))
        fixed.__post_init__()
        return fixed

    def _with(self, **changes: Any) -> Self:
        changed = copy.copy(self)
        vars(changed).update(changes)
        return changed

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self):
            raise FrozenInstanceError(f"a filter cannot be changed; make a new one with another {name}")
        object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{key}={value!r}' for key, value in vars(self).items())})"


@dataclass(frozen=True)
class IterativeFilter(Filter):
    """A filter whose parameter is a number of iterations.

    A subclass writes `g` for step 1 and s in [0, 1], reading `self.iterations`; with a step τ it is applied as
    τ·g(τs). The default step is 1/‖A‖². Writing `update` or `momentum` lets `iterate` run it as a real iteration.

    Parameters
    ----------
    iterations : int, optional
        k. If it is left out, a rule chooses it.
    step : float, optional
        The step size τ.
    """

    parameter_name: ClassVar[str] = "iterations"
    step_limit: ClassVar[float] = 1.0
    """The largest step·‖A‖² for which the iteration converges."""

    iterations: Any = None
    step: float | None = None

    def __post_init__(self) -> None:
        widen_fields(self)
        if self.iterations is not None:
            as_count(self.iterations, "iterations")
        if self.step is not None:
            as_positive(self.step, "step")

    def momentum(self, k: int) -> tuple[float, float]:
        """Return μ and ω with x_k = x_{k−1} + μ(x_{k−1} − x_{k−2}) + ω·step·A*(y − Ax_{k−1})."""
        raise TypeError(f"{type(self).__name__} cannot be stepped: it defines neither update nor momentum(k)")

    def update(self, k: int, descent: Callable[[Any], Any], x: Any, previous: Any) -> Any:
        """Return x_k for k = 1, 2, …, given x = x_{k−1} and previous = x_{k−2}, which are 0 at the start.

        `descent(z)` is step·A*(y − Az). The result must be a linear combination of the iterates and their descents,
        with coefficients that depend on k alone. A subclass may name fewer or more of the earlier iterates.
        """
        mu, omega = self.momentum(k)
        return x + (x - previous) * mu + descent(x) * omega

    @property
    def memory(self) -> int:
        """The number of iterates that `update` takes."""
        return _memory(type(self).update)

    def stepper(self) -> Callable[..., Any]:
        """Return `update`, in a form that cannot overwrite the iterates that it is given."""
        if is_ours(type(self).update):
            return self.update
        return lambda k, descent, *iterates: self.update(k, descent, *map(private, iterates))

    def iterates(self, descent: Callable[[Any], Any], zero: Any) -> Iterator[Any]:
        """Yield x₁, x₂, … without end, in any vector space."""
        recent, update = deque([zero] * self.memory, self.memory), self.stepper()
        for k in itertools.count(1):
            recent.appendleft(update(k, descent, *recent))
            yield recent[0]

    def require_linear_steps(self) -> None:
        """Refuse an iteration that has no step, or whose step is not that of a spectral filter."""
        s, data = np.array([0.03, 0.9]), np.array([[1.0, 0.0], [0.0, -3.0], [1e3, 3e3]])
        with np.errstate(all="ignore"):
            x = next(itertools.islice(self.iterates(lambda z: data - s * z, 0 * data), 5, None))
        if np.shape(x) != data.shape or not np.allclose(x, data * (x[0] - x[1] / 3), rtol=1e-9, atol=1e-12):
            raise ValueError(
                f"the update of {type(self).__name__} must return a linear combination of the iterates and their "
                "descents, with coefficients that depend on k alone; for constraints, give solve bounds="
            )

    def relative_step(self, norm: float) -> float:
        """Return step·‖A‖², given ‖A‖; a step with which the iteration diverges is refused."""
        if self.step is None:
            return 1.0
        relative = self.step * norm * norm
        # At Landweber's limit 2 the error oscillates for ever, while a limit of 1 is itself a valid step.
        if relative > self.step_limit * (1 + 1e-12) or relative >= 2:
            raise ValueError(
                f"step {self.step:g} is too large: {type(self).__name__} converges only up to "
                f"{self.step_limit:g}/‖A‖² = {self.step_limit / norm / norm:.4g}"
            )
        return min(relative, self.step_limit)
