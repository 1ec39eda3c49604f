from typing import NamedTuple

import numba
import numpy as np
from numpy.testing import assert_array_equal

from rankone.kernels.batch import footprint, replicate, take


class Inner(NamedTuple):
    matrix: np.ndarray
    counter: np.ndarray


class Outer(NamedTuple):
    inner: Inner
    vector: np.ndarray


ONE = Outer(Inner(np.arange(16.0).reshape(2, 8), np.ones(1, np.int64)), np.zeros(8))


def test_each_run_has_its_own_cache_lines():
    batch = replicate(ONE, 3)
    assert footprint(ONE) == 4 * 64 == batch.vector.strides[0]
    assert batch.vector.ctypes.data % 64 == batch.inner.matrix.ctypes.data % 64 == 0
    assert_array_equal(batch.inner.matrix, [ONE.inner.matrix] * 3)


def test_a_store_through_take_reaches_the_batch():
    """Even where nothing reads it back, and numba could mistake it for dead code."""

    @numba.njit
    def write(batch, run):
        state = take(batch, run)
        inner = state.inner
        inner.counter[0], state.vector[2] = 7, 5.0

    batch = replicate(ONE, 3)
    write(batch, 1)
    assert_array_equal(batch.inner.counter[:, 0], [1, 7, 1])
    assert_array_equal(batch.vector[:, 2], [0, 5, 0])
