import numba
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from rankone.kernels import integer, normal, sincos, streams, uniform, wrap
from rankone.kernels.elementary import atan2, exp
from rankone.kernels.lanes import LANES, load, store
from rankone.kernels.random import bits


def test_sincos_matches_libm():
    many = numba.njit(lambda values: [sincos(x) for x in values])
    x = np.concatenate([np.linspace(-7, 7, 20_001), np.linspace(-1e6, 1e6, 20_001)])
    assert_allclose(many(x), np.column_stack([np.sin(x), np.cos(x)]), rtol=0, atol=4e-16)
    assert np.isnan(many(np.array([np.nan]))).all()


def test_atan2_matches_libm():
    many = numba.njit(lambda points: [atan2(y, x) for y, x in points])
    rng, edges = np.random.default_rng(0), [-1.0, 0.0, 1e-300, 1.0]
    points = rng.normal(size=(50_000, 2)) * 10.0 ** rng.integers(-3, 3, (50_000, 2))
    points = np.vstack([points, [(y, x) for y in edges for x in edges]])
    assert_allclose(many(points), np.arctan2(*points.T), rtol=5e-16)


def test_exp_matches_libm():
    @numba.njit
    def exponentiate(x):
        for i in range(0, len(x), LANES):
            store(x, i, exp(load(x, i)))
        return x

    x = np.linspace(-700, 700, 80_000)
    assert_allclose(exponentiate(x.copy()), np.exp(x), rtol=5e-16)
    assert_array_equal(
        exponentiate(np.array([-np.inf, -1e300, -710, np.nan] * 2)), [0, 0, 0, np.nan] * 2
    )


def test_wrap_moves_by_whole_turns():
    assert_allclose(
        [wrap(x) for x in (0.5, 4.0, -4.0, 20.0)],
        [0.5, 4 - 2 * np.pi, 2 * np.pi - 4, 20 - 6 * np.pi],
    )


def test_the_generator_is_xoshiro256_plus_plus():
    """From the state (1, 2, 3, 4), the first word is rotl(1 + 4, 23) + 1; the rest follow by hand."""
    stream = np.array([1, 2, 3, 4], np.uint64)
    assert [int(bits(stream)) for _ in range(3)] == [41943041, 58720359, 3588806011781223]


def test_draws_have_their_distributions_and_are_the_same_in_python():
    @numba.njit
    def draw(stream, count):
        return [
            (normal(stream), uniform(stream, -1.0, 3.0), 1.0 * integer(stream, 5))
            for _ in range(count)
        ]

    normals, uniforms, integers = np.array(draw(streams(0, [0])[0], 1_000_000)).T
    assert stats.kstest(normals, "norm").pvalue > 0.01
    assert (
        stats.binomtest(
            int((abs(normals) > 3.7).sum()), len(normals), 2 * stats.norm.sf(3.7)
        ).pvalue
        > 0.01
    )
    assert stats.kstest(uniforms, "uniform", (-1, 4)).pvalue > 0.01
    assert stats.chisquare(np.bincount(integers.astype(int))).pvalue > 0.01
    assert normal(streams(0, [0])[0]) == normals[0]


def test_a_stream_depends_on_its_seed_index_and_purpose_alone():
    assert_array_equal(streams(3, [5])[0], streams(3, range(9))[5])
    words = np.concatenate(
        [streams(seed, range(500), purpose) for seed in (0, 1) for purpose in (0, 1)]
    )
    assert len(np.unique(words)) == words.size
    first = [uniform(stream, 0, 1) for stream in streams(0, range(2000))]
    assert abs(np.corrcoef(first[:-1], first[1:])[0, 1]) < 0.07
