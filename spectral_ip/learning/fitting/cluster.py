"""Examples in Dask arrays. Only a sample of them, and sums over the rest, ever leave the cluster."""

from dataclasses import dataclass
from typing import Any

import dask
import dask.array as da
import numpy as np

from spectral_ip.learning.fitting.examples import Examples
from spectral_ip.linalg.arrays import Array
from spectral_ip.linalg.containers import is_deferred, require_bare, unwrapped

_FAN_IN = 8


@dataclass(frozen=True, eq=False)
class ClusterExamples(Examples):
    """`Examples` whose arrays are cut into the same blocks of whole rows."""

    @classmethod
    def of(cls, x: Any, y: Any, weights: Any) -> "ClusterExamples":
        x = by_rows(x)
        return cls(x, _beside(x, y, "y"), None if weights is None else _beside(x, weights, "sample_weight"))

    def gathered(self, rows: Any = slice(None)) -> Examples:
        arrays = dask.compute(*(None if a is None else _taken(a, rows) for a in (self.x, self.y, self.weights)))
        return Examples(arrays[0], arrays[1], arrays[2], self.classes, self.class_weights)

    def weights_at(self, rows: Array) -> Array:
        return np.asarray(_taken(self.weights, rows).compute())

    def total(self, summarise: Any) -> Any:
        blocks = [a.to_delayed().ravel() for a in (self.x, self.y, self.weights) if a is not None]
        # As a task of its own, the basis inside `summarise` travels to each worker once.
        shared = _once(summarise)
        parts = [
            dask.delayed(_summary)(shared, self.classes, self.class_weights, *arrays)
            for size, *arrays in zip(self.x.chunks[0], *blocks, strict=True)
            if size
        ]
        while len(parts) > 1:
            groups = (parts[i : i + _FAN_IN] for i in range(0, len(parts), _FAN_IN))
            parts = [dask.delayed(sum)(group[1:], group[0]) for group in groups]
        return parts[0].compute()


def labels(y: Any) -> Array:
    """Return the distinct values of y."""
    return np.asarray(da.unique(y).compute())


def by_rows(x: Any) -> Any:
    """Return a two-dimensional array with known chunks of whole rows."""
    x = _sized(x, "X")
    if x.ndim != 2 or 0 in x.shape:
        raise ValueError(f"X must have one row for each example and not be empty, but has shape {x.shape}")
    return x.rechunk({1: -1})


def mapped(function: Any, x: Any, columns: tuple[int, ...], dtype: Any) -> Any:
    """Return the lazy array of `function` on each block of rows."""
    shape = {"chunks": (x.chunks[0], *columns)} if columns else {"drop_axis": 1}
    return da.map_blocks(_called, x, _once(function), meta=np.empty((0,) * (1 + len(columns)), dtype), **shape)


def _taken(array: Any, rows: Array | slice) -> Any:
    """Return these increasing rows, picked chunk by chunk, with no index of all the rows on the client."""
    if isinstance(rows, slice):
        return array[rows]
    starts = np.cumsum([0, *array.chunks[0]])
    groups = zip(array.to_delayed().ravel(), starts, np.split(rows, np.searchsorted(rows, starts[1:-1])), strict=False)
    return dask.delayed(np.concatenate)([chunk[picks - start] for chunk, start, picks in groups if len(picks)])


def _once(function: Any) -> Any:
    # Wrapped in a tuple it is data; Dask would take a bare callable for a task.
    return dask.delayed((None, function), traverse=False)


def _called(x: Array, wrapped: Any) -> Any:
    return wrapped[1](x)


def _summary(wrapped: Any, classes: Any, class_weights: Any, x: Array, y: Array, weights: Any = None) -> Any:
    return wrapped[1](Examples(x, y, weights, classes, class_weights), False)


def _sized(values: Any, name: str) -> Any:
    """Return a Dask array with known chunks, each of which passes the gate when it is computed."""
    require_bare(values, name)
    if not is_deferred(values):
        values = unwrapped(values, name)
        values = da.from_array(values, -1) if values.dtype == object else values
    array = da.asarray(values)
    array = array.map_blocks(unwrapped, name, meta=np.empty((0,) * array.ndim, array.dtype))
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape).any() else array


def _beside(x: Any, values: Any, name: str) -> Any:
    array = _sized(values, name)
    if array.ndim == 0 and name != "y":
        array = da.broadcast_to(array, x.shape[:1], x.chunks[:1])
    if array.shape[:1] != x.shape[:1] or array.ndim > 1 + (name == "y"):
        raise ValueError(f"X has {len(x)} rows, but {name} has shape {array.shape}")
    return array.rechunk((x.chunks[0], *array.shape[1:]))
