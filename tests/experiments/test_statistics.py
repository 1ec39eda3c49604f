import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from rankone.experiments.statistics import estimate, iqm

samples = st.lists(st.floats(-1e6, 1e6), min_size=2, max_size=40).map(np.array)


@given(samples)
def test_the_iqm_is_the_trimmed_mean_and_its_interval_lies_within_the_data(values):
    value, low, high = estimate(values)
    assert_allclose(value, stats.trim_mean(values, 0.25), atol=1e-6)
    assert values.min() - 1e-6 <= low <= high <= values.max() + 1e-6


@pytest.mark.parametrize(("runs", "trim"), [(10, 0.25), (23, 0.25), (20, 0.0), (3000, 0.25)])
def test_the_interval_is_scipys(runs, trim):
    values = np.random.default_rng(runs).lognormal(size=runs)
    theirs = stats.bootstrap(
        (values,),
        lambda x, axis: stats.trim_mean(x, trim, axis=axis),
        n_resamples=3000,
        method="percentile",
        rng=1,
    ).confidence_interval
    assert_allclose(estimate(values, trim)[1:], theirs, atol=0.08 * (theirs.high - theirs.low))


def test_the_interval_covers_the_truth():
    _, low, high = estimate(np.random.default_rng(0).normal(size=(2000, 30)))
    assert 0.92 < np.mean((low < 0) & (high > 0)) < 0.97


def test_a_row_does_not_depend_on_the_others():
    values = np.random.default_rng(0).normal(size=(300, 9))
    assert_array_equal(np.array(estimate(values))[:, 277], estimate(values[277]))


def test_failed_runs_count():
    assert iqm(np.array([-np.inf, 1.0, 3.0, 100.0])) == 2
    assert iqm(np.array([-np.inf, -np.inf, 3.0, 100.0])) == -np.inf
    value, low, high = estimate(np.array([*range(15), *[np.inf] * 5]))
    assert (value, high) == (9.5, np.inf)
    assert 3 < low < value
    assert tuple(estimate(np.full(5, np.inf))) == (np.inf,) * 3


def test_equal_runs_have_no_spread_and_one_run_has_no_interval():
    assert tuple(estimate(np.full(7, 3000.0))) == (3000,) * 3
    assert_array_equal(estimate(np.array([2.0])), [2, np.nan, np.nan])
