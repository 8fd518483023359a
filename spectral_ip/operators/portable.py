"""Pickling of operators that were built from a lambda."""

import pickle
from typing import Any


def without_local_functions(state: dict[str, Any], *names: str) -> dict[str, Any]:
    """Return the state with each named attribute set to None if pickle cannot store it.

    The operator's matrix is already computed, so it acts as before; only new discretisations need the function.
    """
    state = dict(state)
    for name in names:
        try:
            pickle.dumps(state[name])
        except (pickle.PicklingError, AttributeError):
            state[name] = None
    return state
