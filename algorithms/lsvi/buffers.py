"""Large scratch arrays, kept for each thread: fresh pages cost more than the work done in them."""

import math
import threading
from typing import Any

import numpy as np

from rankone.kernels.jit import Array

_kept = threading.local()


def borrow(name: str, shape: tuple[int, ...], dtype: Any = np.float64) -> Array:
    """An array with any contents, which is the caller's until this thread asks for `name` again."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if len(getattr(_kept, name, ())) < size + 64:
        setattr(_kept, name, np.empty(2 * size + 64, np.uint8))
    space = getattr(_kept, name)
    return np.ndarray(shape, dtype, space, -space.ctypes.data % 64)
