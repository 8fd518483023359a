"""The one gate through which users' functions are called."""

import copy
import functools
import inspect
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spectral_ip.linalg.arrays import Array, as_array, as_numbers
from spectral_ip.linalg.portable import Portable

_AGREEMENT = 1e-3
"""A function that solves or integrates adaptively gives values that vary this much with the other points."""
_SPREAD = [k * (math.sqrt(5) - 1) / 2 % 1 for k in range(1, 17)]


def tabulate(
    function: Any,
    name: str,
    shape: tuple[int, ...],
    *points: Array,
    real: bool = False,
    finite: bool = True,
    columns: bool = False,
    pairwise: bool = False,
) -> Array:
    """Return the values of a user's function of points, as a new, checked array.

    The function gets copies: of the points as they are, or failing that of a flat list of them, or failing that of one
    point at a time. One whose value at a point depends on the other points is refused.

    Parameters
    ----------
    shape : tuple of int
        The shape of the result, with one or two axes.
    *points : array
        Its arguments. Each broadcasts to `shape`, but for a last axis of coordinates that it may have.
    real, finite : bool
        What the values must be.
    columns : bool
        Whether it has several values at each point, which make a last axis of the result.
    pairwise : bool
        Whether it takes a column and a row of points as two plain lists.
    """
    function = function.function if isinstance(function, Portable) and function.function else function
    # np.where evaluates both branches, so floating-point flags mean nothing; the result is checked instead.
    with np.errstate(all="ignore"):
        values = _Call(function, name, shape, points, columns, pairwise).values()
    return (as_array if finite else as_numbers)(values, f"the value of {name}", real=real)


class _DependsOnOthers(ValueError):
    pass


@dataclass(slots=True)
class _Call:
    function: Any
    name: str
    shape: tuple[int, ...]
    points: Sequence[Array]
    columns: bool
    pairwise: bool

    def values(self) -> Array:
        if not self._size:
            return np.zeros((*self.shape, 0) if self.columns else self.shape)
        if isinstance(self.function, np.vectorize) and self.function.otypes is None:
            # NumPy would take the type from the first value, and truncate the rest if that is an integer.
            return replace(self, function=self.function.pyfunc)._one_by_one([])
        failures = []
        for attempt in [self._verified, self._listed][: 1 + (len(self.shape) > 1 and not self.pairwise)]:
            try:
                return attempt()
            except (_DependsOnOthers, MemoryError):
                raise
            except Exception as error:
                failures.append(error)
        return self._one_by_one(failures)

    @property
    def _size(self) -> int:
        return math.prod(self.shape)

    def _at_once(self) -> Array:
        arguments = (self.points[0][:, 0], self.points[1][0]) if self.pairwise else self.points
        values = as_numbers(self.function(*(p.copy() for p in arguments)), f"the value of {self.name}", copy=True)
        found = values.shape
        if self.columns:
            if found[:-1] == self.shape:
                return values
        elif found == self.shape or [n for n in found if n != 1] == [n for n in self.shape if n != 1]:
            return values.reshape(self.shape)
        # One number for many points may be a constant, or a sum over them all: only single points can tell.
        elif values.size > 1 and len(found) == len(self.shape):
            return np.broadcast_to(values, self.shape).copy()
        raise ValueError(f"it returned shape {found} for points in shape {self.shape}")

    def _verified(self) -> Array:
        """Return `_at_once`, if a few points give the same values when they are alone."""
        values, size = self._at_once(), self._size
        if size == 1:
            return values
        rows = values.reshape(size, -1)
        peak = int(rows[:, 0].real.argmax())
        probes = [peak, (peak + 1) % size, *(int(fraction * size) for fraction in _SPREAD)]
        # Where the first few values are alike, as an indicator's are, they show little.
        probes = list(dict.fromkeys(probes if rows[probes[1], 0] == rows[probes[2], 0] else probes[:3]))
        try:
            alone = np.array([self._alone(self._point(i)) for i in probes])
        except Exception:
            if all(self._unmoved(rows, i, 0.0) for i in probes[-2:]):
                return values
            raise
        if (alone == rows[probes]).all():
            return values
        gaps, scale = _gaps(alone, rows[probes])
        worst = probes[gaps.argmax()]
        if gaps.max() <= _AGREEMENT * scale or (
            self._scatter(worst) > scale / 100 and self._unmoved(rows, worst, scale)
        ):
            return values
        raise _DependsOnOthers(
            f"the value of {self.name} at a point depends on the other points that it is called with. If it reduces "
            "its whole argument, as np.linalg.norm(x), x.sum() and x.max() do, pass axis=-1 for the coordinates, and "
            "work out any constant beforehand. If it calls np.vectorize, pass otypes=[float]: a first value that is an "
            "integer truncates the rest"
        )

    def _point(self, index: int) -> list[Array]:
        """Return the arguments of one entry, in arrays with as many axes as before."""
        place = divmod(index, self.shape[1]) if len(self.shape) == 2 else (index,)
        return [p[tuple([slice(i % n, i % n + 1) for i, n in zip(place, p.shape, strict=False)])] for p in self.points]

    def _alone(self, point: list[Array]) -> Array:
        return (
            _Call(self.function, self.name, (1,) * len(self.shape), point, self.columns, self.pairwise)
            ._at_once()
            .ravel()
        )

    def _scatter(self, index: int) -> float:
        """Return how much the value varies very near this entry. A difference of equal terms is all such rounding."""
        pairs = list(zip(self._point(index), self._point(0 if index else self._size - 1), strict=True))
        near = np.array([self._alone([p + 1e-6 * step * (q - p) for p, q in pairs]) for step in (0, *_SPREAD)])
        return float(np.abs(near - near[0]).max())

    def _unmoved(self, rows: Array, index: int, scale: float) -> bool:
        """Whether the value of this entry stays as it is when its point takes the place of all the others."""
        copies = [np.broadcast_to(one, p.shape) for one, p in zip(self._point(index), self.points, strict=True)]
        try:
            again = replace(self, points=copies)._at_once().reshape(rows.shape)
        except Exception:
            # It needs distinct points, as a spline fit does, so there is nothing to hold against it.
            return True
        gaps, size = _gaps(again[[index]], rows[[index]])
        return bool(gaps.max() <= _AGREEMENT * max(size, scale))

    def _flat(self) -> list[Array]:
        tails = [p.shape[len(self.shape) :] for p in self.points]
        return [np.broadcast_to(p, self.shape + t).reshape(-1, *t) for p, t in zip(self.points, tails, strict=True)]

    def _listed(self) -> Array:
        flat = self._flat()
        # A few points first: a function that pairs each point with every other could fill the memory.
        replace(self, shape=(min(self._size, 7),), points=[p[:7] for p in flat])._at_once()
        return replace(self, shape=(self._size,), points=flat)._verified().reshape(self.shape)

    def _one_by_one(self, failures: list[Exception]) -> Array:
        flat, values = self._flat(), list[Any]()
        try:
            for point in zip(*(p.copy() for p in flat), strict=True):
                value = self.function(*point)
                if not values and (np.ndim(value) != 1 if self.columns else np.size(value) != 1):
                    raise ValueError(f"it returned shape {np.shape(value)}")
                values.append(value if isinstance(value, (float, int)) else copy.copy(value))
        except (TypeError, ValueError, IndexError, AttributeError, ArithmeticError) as error:
            where = ", ".join(str(p[len(values)]) for p in flat)
            before = "".join(f"on arrays ({failure}), and " for failure in failures[:1])
            raise ValueError(f"{self.name} failed {before}at the single point {where} ({error})") from error
        result = as_numbers(values, f"the value of {self.name}")
        return result.reshape((*self.shape, -1) if self.columns else self.shape)


def _gaps(first: Array, second: Array) -> tuple[Array, float]:
    """Return the largest difference in each row, and the largest finite modulus. All that is not finite is alike."""
    both = np.array([first, second])
    finite = np.isfinite(both)
    both = np.where(finite, both, 0)
    return np.where(finite[0] == finite[1], np.abs(both[0] - both[1]), np.inf).max(axis=1), float(np.abs(both).max())


def guard_methods(cls: type, names: Iterable[str], guard: Callable[..., Any]) -> bool:
    """Send calls of these methods through `guard(self, name, method, *arguments)`, if a user wrote them.

    The method gets copies of its arrays. Return whether there was any such method.
    """
    found = {name: inspect.getattr_static(cls, name) for name in names}
    theirs = {name: method for name, method in found.items() if not is_ours(method)}
    for name, method in theirs.items():
        setattr(cls, name, _guarded(name, method, guard))
    return bool(theirs)


def is_ours(function: Any) -> bool:
    """Whether this package defines the function."""
    return str(getattr(function, "__module__", "")).startswith(f"{__name__.partition('.')[0]}.")


def private(value: Any) -> Any:
    """Return a copy of an array, which a user's function may overwrite, and anything else as it is."""
    return value.copy() if isinstance(value, np.ndarray) else value


def _guarded(name: str, method: Any, guard: Callable[..., Any]) -> Callable[..., Any]:
    # It keeps this module as its own, so that a further subclass does not guard it twice.
    @functools.wraps(method, assigned=("__name__", "__doc__"))
    def guarded(self: Any, *arguments: Any, **options: Any) -> Any:
        bound = method.__get__(self) if hasattr(method, "__get__") else method
        overridden = getattr(type(self), name) is not guarded
        if overridden or options or any(len(getattr(argument, "shape", ())) != 2 for argument in arguments):
            # A guard knows only what the object's own method gives for plain blocks; its parent's may differ in shape.
            return private(bound(*map(private, arguments), **options))
        return guard(self, name, lambda *given: bound(*map(private, given)), *arguments)

    return guarded
