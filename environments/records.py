"""Parameters for compiled code, as one NumPy record: it is passed by address, read by name."""

from typing import Any

import numpy as np

from rankone.kernels.jit import Array


def record(**fields: Any) -> Array:
    """A record, shape (1,), of numbers and arrays. Its type depends on their kinds and shapes."""
    arrays = {name: np.asarray(value) for name, value in (fields or {"unused": 0}).items()}
    # numba cannot hold an array of booleans in a record.
    kinds = [
        (name, "u1" if a.ndim and a.dtype == bool else a.dtype, a.shape)
        for name, a in arrays.items()
    ]
    out = np.zeros(1, np.dtype(kinds, align=True))
    for name, array in arrays.items():
        out[name] = array
    return out


def extended(base: Array, **fields: Any) -> Array:
    """A record with the fields of `base`, and more."""
    return record(**{name: base[name][0] for name in base.dtype.names or ()}, **fields)
