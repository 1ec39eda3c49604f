import os
import subprocess
import sys

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from rankone import kernels as k
from rankone.kernels import tiled


@given(st.integers(1, 45), st.integers(0, 1000))
def test_the_general_update_matches_a_direct_inverse(size, seed):
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(size, size)) + 5 * size * np.eye(size)
    tracked, gain = k.track_inverse(np.linalg.inv(matrix)), np.empty(size)
    for u, v in rng.normal(size=(4, 2, size)):
        before = np.linalg.inv(matrix)
        result = k.update_inverse(tracked, u, v, gain)
        assert_allclose(result, [True, 1 + v @ before @ u, v @ before @ u], atol=1e-12)
        assert_allclose(gain, before @ u / result.denominator, atol=1e-12)
        matrix += np.outer(u, v)
    assert_allclose(k.to_array(tracked), np.linalg.inv(matrix), atol=1e-12)


@given(st.integers(1, 45), st.integers(0, 1000))
def test_the_symmetric_update_matches_a_direct_inverse(size, seed):
    rng = np.random.default_rng(seed)
    matrix = 2 * np.eye(size) + 0.1
    tracked, gain = k.track_inverse(np.linalg.inv(matrix), symmetric=True), np.empty(size)
    for x, weight in zip(rng.normal(size=(4, size)), [1.0, 0.0, 3.0, -0.001], strict=True):
        before = np.linalg.inv(matrix)
        result = k.update_symmetric(tracked, x, weight, gain)
        assert_allclose(result, [True, 1 + weight * x @ before @ x, x @ before @ x])
        assert_allclose(gain, weight * before @ x / result.denominator, atol=1e-12)
        matrix += weight * np.outer(x, x)
    assert_allclose(k.to_array(tracked), np.linalg.inv(matrix), atol=1e-12)


@given(st.integers(48, 90), st.booleans(), st.integers(0, 1000))
def test_stretches_of_zeros_change_nothing_in_the_result(size, symmetric, seed):
    rng, matrix, gain = np.random.default_rng(seed), 4.0 * np.eye(size), np.empty(size)
    tracked = k.track_inverse(np.linalg.inv(matrix), symmetric=symmetric)
    for u, v in 0.3 * rng.normal(size=(8, 2, size)):
        for vector in u, v:
            first, last = np.sort(rng.integers(size + 1, size=2))
            vector[:first] = vector[last:] = 0.0
        if symmetric:
            k.update_symmetric(tracked, u, 1.0, gain)
        else:
            k.update_inverse(tracked, u, v, gain)
        matrix += np.outer(u, u if symmetric else v)
        assert_allclose(gain, np.linalg.solve(matrix, u), atol=1e-12)
    assert_allclose(k.to_array(tracked), np.linalg.inv(matrix), atol=1e-12)


@pytest.mark.parametrize("v", [-1.0, np.nan])
def test_a_refused_update_changes_nothing(v):
    tracked, gain = k.track_inverse(np.eye(1)), np.ones(1)
    assert not k.update_inverse(tracked, [1.0], [v], gain).applied
    assert gain[0] == 0
    assert k.update_inverse(tracked, [1.0], [1.0], gain).denominator == 2


def test_wrong_shapes_and_kinds_are_refused_before_anything_is_written():
    tracked, batch, gain = (
        k.track_inverse(np.eye(3)),
        k.track_inverse(np.eye(3), runs=2),
        np.ones(3),
    )
    with pytest.raises(ValueError, match="size of v is 4, but it must be 3"):
        k.update_inverse(tracked, np.ones(3), np.ones(4), gain)
    with pytest.raises(ValueError, match="symmetric=True"):
        k.update_symmetric(tracked, np.ones(3), 1.0, gain)
    with pytest.raises(ValueError, match="rows of gains is 1, but it must be 2"):
        k.update_inverse_batch(batch, np.ones((2, 3)), np.ones((2, 3)), gain[None])
    with pytest.raises(ValueError, match="tracked has 2 dimensions"):
        k.update_inverse(batch, np.ones(3), np.ones(3), gain)
    with pytest.raises(ValueError, match="track_inverse made"):
        k.update_inverse(tracked[:-8], np.ones(3), np.ones(3), gain)
    with pytest.raises(ValueError, match="not symmetric"):
        k.track_inverse(np.tri(3), symmetric=True)
    assert_array_equal(gain, 1)
    assert_array_equal(k.to_array(tracked), np.eye(3))
    assert_array_equal(k.to_array(batch)[1], np.eye(3))


def test_the_batch_forms_equal_a_users_prange_loop():
    @numba.njit(parallel=True)
    def update_all(batch, samples, gains):
        for run in numba.prange(len(samples)):
            k.update_symmetric(batch[run], samples[run], 1.0, gains[run])

    samples, gains = np.random.default_rng(0).normal(size=(6, 11)), np.empty((3, 6, 11))
    mine, theirs = (k.track_inverse(np.eye(11), symmetric=True, runs=6) for _ in range(2))
    general = k.track_inverse(np.eye(11), runs=6)
    update_all(mine, samples, gains[0])
    result = k.update_symmetric_batch(theirs, samples, np.ones(6), gains[1])
    k.update_inverse_batch(general, samples, samples, gains[2])
    expected = np.linalg.inv(np.eye(11) + samples[:, :, None] * samples[:, None, :])
    for batch, gain in zip((mine, theirs, general), gains, strict=True):
        assert_allclose(k.to_array(batch), expected, atol=1e-13)
        assert_allclose(gain, samples / result.denominator[:, None])


def test_relaxation_stays_exact_when_the_scale_is_folded_in():
    rescale = numba.njit(lambda matrix, factor: tiled.rescale(matrix, factor))
    dense = np.arange(9.0).reshape(3, 3)
    matrix = tiled.from_dense(dense)
    matrix.left[0], matrix.right[1] = 2.0, 5.0
    expected = tiled.to_dense(matrix) * 1e-40
    rescale(matrix, 1e-20)
    rescale(matrix, 1e-20)
    assert matrix.scale[0] == 1
    assert_allclose(tiled.to_dense(matrix), expected)


def test_four_lanes_give_the_same_answers(tmp_path):
    """The form for AVX2 and ARM, forced here by compiling for a processor without extensions."""
    program = """
import numpy as np, rankone
from rankone import kernels as k
assert k.lanes.LANES == 4
x, gain = np.random.default_rng(0).normal(size=(5, 21)), np.empty(21)
general, symmetric = k.track_inverse(np.eye(21)), k.track_inverse(np.eye(21), symmetric=True)
for row in x:
    k.update_inverse(general, row, row, gain)
    k.update_symmetric(symmetric, row, 1.0, gain)
for tracked in general, symmetric:
    np.testing.assert_allclose(k.to_array(tracked), np.linalg.inv(np.eye(21) + x.T @ x), atol=1e-12)
a, b = np.exp(-0.5 * (0.3 - np.arange(5.0)) ** 2), np.exp(-0.5 * (2 - np.arange(9.0)) ** 2)
grid = rankone.RBFGrid([range(5), range(9)], 1.0, normalise=False)
np.testing.assert_allclose(grid([0.3, 2]), np.outer(a, b).ravel())
"""
    settings = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", program], env=os.environ | settings, check=True)
