"""`hardware`, for numba's CUDA simulator, which has blocks of Python threads but no warps."""

from types import SimpleNamespace
from typing import Any

import numpy as np
from numba import cuda

from rankone.kernels import lanes, views
from rankone.kernels.cuda import hardware

TEAM = 1  # `porting` supplies it.
_SLOTS = np.zeros(1024)  # The simulator runs one block at a time.


def sync() -> None:
    if TEAM > 1:
        cuda.syncthreads()


def exchange(value: float, distance: int) -> Any:
    _SLOTS[cuda.threadIdx.x] = value
    cuda.syncthreads()
    theirs = _SLOTS[cuda.threadIdx.x ^ distance]
    cuda.syncthreads()
    return theirs


def view(array: Any, offset: int, shape: tuple[int, ...], dtype: Any) -> Any:
    return np.ndarray(shape, dtype, getattr(array, "_ary", array), offset)


def record_at(array: Any, dtype: Any) -> Any:
    record = view(array, 0, (1,), dtype)[0]
    return SimpleNamespace(**{name: record[name] for name in dtype.names})


FORMS = {
    hardware.sync: sync,
    hardware.exchange: exchange,
    hardware.add: np.add,
    hardware.view: view,
    hardware.record_at: record_at,
    lanes.element: lambda array, index: array.flat[index],
    views.stretch: lambda array, start, length: array.reshape(-1)[start : start + length],
}
