"""The containers in which users hold numbers, and what NumPy would drop on taking the numbers out."""

import numbers
from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from spectral_ip.linalg.memory import require_memory

_BARE = (numbers.Number, np.generic, str, type(None))


def unwrapped(value: Any, name: str) -> NDArray[Any]:
    """Return the entries, by position, as a plain NumPy array of any type. Units and masked entries are refused."""
    if type(value) is np.ndarray and value.dtype.kind != "O":
        return value
    if isinstance(value, float | int):
        return np.asarray(value)
    if sparse.issparse(value):
        require_memory(np.prod(value.shape, dtype=float), f"{name} as a dense array", "it cannot be used sparse here")
        dense: NDArray[Any] = sparse_copy(value).toarray()
        return dense
    require_bare(value := computed(value), name)
    try:
        array = np.asanyarray(value)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must be an array of numbers: {error}") from None
    if array is not value:
        require_bare(array, name)
    return np.asarray(array)


def computed(value: Any) -> Any:
    """Return what a Dask collection stands for, and anything else as it is."""
    return value.compute() if is_deferred(value) else value


def is_deferred(value: Any) -> bool:
    """Whether this is a Dask collection. Pint's and xarray's arrays have the method even when they are not."""
    return hasattr(type(value), "__dask_graph__") and value.__dask_graph__() is not None


def require_bare(value: Any, name: str) -> None:
    """Refuse units and masked entries, on the value or on anything in it."""
    for holder in (value, getattr(value, "dtype", None)):
        unit = _field(holder, "unit", _field(holder, "units"))
        if unit is not None and str(unit) not in ("", "dimensionless") and not _is_time(value):
            raise TypeError(
                f"{name} has the unit {unit}, which would be dropped; convert every quantity to units of your choice "
                "and pass the plain numbers"
            )
    if isinstance(mask := _field(value, "mask"), np.ndarray | np.bool_) and mask.dtype == bool and mask.any():
        raise ValueError(f"{name} has masked entries; remove or fill them")
    if isinstance(value, np.ndarray):
        items = value.ravel().tolist() if value.dtype.kind == "O" else []
    elif isinstance(value, list | tuple | deque):
        items = list(value)
    elif hasattr(type(value), "iat") and value.ndim == 1:
        # A pandas Series keeps the quantity that it was made from, and so may xarray's arrays below.
        items = [value.values]
    else:
        items = [value.data] if hasattr(type(value), "dims") else []
    # Looking at the types first spares a long list from being searched number by number.
    if wrappers := {kind for kind in set(map(type, items)) if not issubclass(kind, _BARE)}:
        if wrappers <= {list, tuple}:
            items, wrappers = [[entry for row in items if type(row) in wrappers for entry in row]], {list}
        for item in items:
            if type(item) in wrappers and (type(item) is not np.ndarray or item.dtype.kind == "O"):
                require_bare(computed(item), name)


def sparse_copy(matrix: Any) -> Any:
    """Return a CSR copy in double precision. Repeated entries are added after the conversion, so none overflows."""
    copy = matrix.copy() if matrix.format == "coo" else sparse.csr_array(matrix, copy=True)
    copy.data = copy.data.astype(complex if copy.dtype.kind == "c" else float, copy=False)
    copy = sparse.csr_array(copy)
    copy.sum_duplicates()
    return copy


def _field(holder: Any, name: str, default: Any = None) -> Any:
    """Return a true attribute: pandas and xarray would also offer a column or a label of that name."""
    declared = hasattr(type(holder), name) or name in getattr(holder, "__dict__", ())
    return getattr(holder, name) if declared else default


def _is_time(value: Any) -> bool:
    """Whether these are dates or durations, whose unit is only their resolution. They may be labels."""
    return getattr(getattr(value, "dtype", None), "kind", "") in ("M", "m")
