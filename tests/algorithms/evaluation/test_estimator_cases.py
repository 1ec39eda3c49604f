"""Inputs on which estimators go wrong."""

import evaluation_twins as twins
import numpy as np
import pytest

from bench import logs
from rankone.algorithms.offline import BRM, ILSTD, LSPE, LSTD, TD, RecursiveLSTD, RecursiveLSTDBatch
from rankone.environments.features import RBFGrid
from rankone.environments.registry import make

EXACT = [LSTD, RecursiveLSTD, LSPE, BRM]
ALL = [*EXACT, ILSTD, TD]
POLE_FEATURES = RBFGrid.over([-np.pi / 4, -2], [np.pi / 4, 2], 5)
WIDE_FEATURES = RBFGrid(
    [np.linspace(-np.pi / 4, np.pi / 4, 5), np.linspace(-2, 2, 5)], 2.0, normalise=False
)


@pytest.fixture(scope="module")
def pole():
    return logs.random_steps(make("pole"), 1_000_000, seed=0)


def test_forgetting_survives_a_silence():
    estimator = RecursiveLSTD(4, 0.5, forgetting=0.9).fit(*twins.samples(100, 4))
    before, zeros = estimator.weights, np.zeros((7000, 4))
    np.testing.assert_array_equal(
        estimator.partial_fit(zeros, np.ones(7000), zeros).weights, before
    )
    last = twins.samples(100, 4, seed=1)
    expected = twins.lstd(last, 0.5, 0.0, 0.0, forgetting=0.9)
    np.testing.assert_allclose(estimator.partial_fit(*last).weights, expected, atol=1e-6)


@pytest.mark.parametrize(("units", "ridge"), [(1.0, 1e-3), (1.0, 100.0), (1e-4, 1.0)])
def test_forgetting_is_the_exponentially_weighted_solve(units, ridge):
    now, rewards, then, *ends = twins.samples(20_000, 6)
    rows = units * now, rewards, units * then, *ends
    found = RecursiveLSTD(6, 0.9, 0.3, ridge, forgetting=0.999).fit(*rows).weights
    np.testing.assert_allclose(found, twins.lstd(rows, 0.9, 0.3, ridge, 0.999), rtol=1e-8)


def test_forgetting_stays_sound_on_nearly_collinear_features(pole):
    estimator = RecursiveLSTD(25, 0.9, ridge=1e-3, forgetting=0.999).fit_transitions(
        pole, WIDE_FEATURES
    )
    points = WIDE_FEATURES(pole.observations[-1000:])
    overall = LSTD(25, 0.9, ridge=1e-3).fit_transitions(pole, WIDE_FEATURES).predict(points)
    assert np.sqrt(np.mean((estimator.predict(points) - overall) ** 2)) < 0.2 * overall.std()
    assert estimator.skipped == 0


@pytest.mark.parametrize(
    "features", [POLE_FEATURES, WIDE_FEATURES, RBFGrid.over([-1, -2], [1, 2], 9)]
)
@pytest.mark.parametrize(("steps", "tolerance"), [(1000, 1e-8), (1_000_000, 1e-5)])
def test_the_recursion_stays_near_a_direct_solve(pole, features, steps, tolerance):
    data, points = pole[:steps], features(pole.observations[:1000])
    direct, recursive = (
        kind(features.size, 0.9, ridge=1e-3).fit_transitions(data, features).predict(points)
        for kind in (LSTD, RecursiveLSTD)
    )
    assert np.abs(recursive - direct).max() < tolerance * np.abs(direct).max()


def test_a_negative_denominator_is_used():
    estimator = RecursiveLSTD(1, 0.5, ridge=1.0).fit([[1]], [1], [[8]])
    assert (estimator.weights[0], estimator.skipped) == (-0.5, 0)


@pytest.mark.parametrize(("size", "at"), [(1, 0), (80, 0), (80, 13), (203, 13)])
def test_a_zero_denominator_is_skipped_and_counted(size, at):
    now, then = np.zeros((2, 100, size))
    now[[at, 50], 0], then[at, 0] = 1, 4
    estimator = RecursiveLSTD(size, 0.5, ridge=1.0).fit(now, np.ones(100), then)
    assert (estimator.weights[0], estimator.skipped) == (0.5, 1)


def test_a_zero_denominator_touches_only_its_own_run():
    batch = RecursiveLSTDBatch(2, 1, 0.5, ridge=1.0).fit([[[1]], [[1]]], [[1], [1]], [[[4]], [[0]]])
    assert (batch.weights.tolist(), batch.skipped.tolist()) == ([[0], [0.5]], [1, 0])


def test_a_zero_system_gives_zero_weights():
    assert LSTD(1, 0.5, ridge=1.0).fit([[1]], [1], [[4]]).weights == [0]


@pytest.mark.parametrize("kind", ALL)
@pytest.mark.parametrize("value", [np.nan, -np.inf, 1e200])
@pytest.mark.parametrize("field", range(3))
def test_a_bad_number_names_its_row_and_changes_nothing(kind, value, field):
    rows, bad = twins.samples(600, 3), [x.copy() for x in twins.samples(600, 3)]
    bad[field][500] = value
    estimator, untouched = (kind(3, 0.9, 0.5).fit(*rows) for _ in range(2))
    for learn in estimator.fit, estimator.partial_fit:
        with pytest.raises(ValueError, match="row 500"):
            learn(*bad)
    with pytest.raises(ValueError, match="finite"):
        estimator.update(*(x[500] for x in bad))
    np.testing.assert_array_equal(
        estimator.partial_fit(*rows).weights, untouched.partial_fit(*rows).weights
    )


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e101])
@pytest.mark.parametrize("field", range(3))
@pytest.mark.parametrize("row", [0, 131, 202])
def test_blocks_of_samples_find_a_bad_number(value, field, row):
    bad, estimator = [x.copy() for x in twins.samples(203, 81)], RecursiveLSTD(81, ridge=1.0)
    before = estimator.fit(*bad).weights
    bad[field].reshape(203, -1)[row, -1], bad[3][row] = value, True
    with pytest.raises(ValueError, match=f"row {row};"):
        estimator.partial_fit(*bad)
    np.testing.assert_array_equal(estimator.weights, before)


@pytest.mark.parametrize("size", [3, 40])
@pytest.mark.parametrize("field", range(3))
def test_a_bad_number_changes_no_run(size, field):
    rows = [np.array([x] * 9) for x in twins.samples(60, size)]
    batch = RecursiveLSTDBatch(9, size).fit(*rows)
    before, rows[field][8, 59] = batch.weights, np.nan
    with pytest.raises(ValueError, match="row 8"):
        batch.partial_fit(*rows)
    np.testing.assert_array_equal(batch.weights, before)


@pytest.mark.parametrize(
    ("kind", "ridge"), [*((k, 1e-9) for k in EXACT), (LSTD, 0), (LSPE, 0), (BRM, 0)]
)
@pytest.mark.parametrize("copies", [0, 1])
def test_a_spare_column_changes_no_value(kind, ridge, copies):
    now, rewards, then, *ends = rows = twins.samples(500, 4)
    wide_now, wide_then = (np.column_stack([x, copies * x[:, 0]]) for x in (now, then))
    found = kind(5, 0.9, 0.5, ridge).fit(wide_now, rewards, wide_then, *ends).predict(wide_now)
    np.testing.assert_allclose(found, kind(4, 0.9, 0.5, ridge).fit(*rows).predict(now), atol=1e-6)


@pytest.mark.parametrize("size", [30, 90])
def test_collinear_features_are_restrained_after_a_quiet_start(size):
    now, rewards, then, *ends = twins.samples(3000, size - 1)
    now = now * (np.arange(3000) >= 20)[:, None]
    then = then * (np.arange(3000) >= 20)[:, None]
    wide_now, wide_then = (np.column_stack([x, x[:, 0]]) for x in (now, then))
    found = RecursiveLSTD(size, 0.9, ridge=1e-9).fit(wide_now, rewards, wide_then, *ends)
    expected = now @ twins.lstd((now, rewards, then, *ends), 0.9, 0.0, 1e-9)
    np.testing.assert_allclose(found.predict(wide_now), expected, atol=1e-5)


@pytest.mark.parametrize("kind", ALL)
@pytest.mark.parametrize("first", ["terminated", "truncated"])
def test_no_trace_crosses_an_end(kind, first):
    options = {"step_size": 1.0} if kind is TD else {}
    flags = [first == "terminated", True], [first == "truncated", False]
    estimator = kind(2, 1.0, 1.0, 1e-9, **options).fit(np.eye(2), [0, 1], np.zeros((2, 2)), *flags)
    np.testing.assert_allclose(estimator.weights, [0, 1], atol=1e-6)


@pytest.mark.parametrize("kind", ALL)
def test_a_time_limit_is_not_terminal(kind):
    ones, options = np.ones((1000, 1)), {"step_size": 1.0} if kind is TD else {}
    estimator = kind(1, 0.9, 0.5, 1e-9, **options).fit(
        ones, ones[:, 0], ones, None, np.arange(1000) % 5 == 4
    )
    assert estimator.weights[0] == pytest.approx(10, abs=1e-6)


@pytest.mark.parametrize("kind", EXACT)
def test_a_time_limit_bootstraps_from_the_final_observation(kind):
    states = np.eye(3)
    estimator = kind(3, 0.5, 0.5, 1e-9).fit(
        states, [0, 1, 8], states[[2, 1, 2]], [0, 1, 1], [1, 0, 0]
    )
    np.testing.assert_allclose(estimator.weights, [4, 1, 8], atol=1e-6)


def _read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@pytest.mark.parametrize("kind", ALL)
@pytest.mark.parametrize(
    "form",
    [
        np.float32,
        np.int64,
        np.asfortranarray,
        lambda x: np.repeat(x, 2, -1)[..., ::2],
        _read_only,
        np.ndarray.tolist,
    ],
)
def test_any_array_gives_the_float64_result(kind, form):
    rows = [np.rint(3 * x) for x in twins.samples(50, 3)[:3]]
    expected, other = kind(3).fit(*rows), kind(3).fit(*(form(x[:-1]) for x in rows))
    other.update(form(rows[0][-1]), rows[1][-1], form(rows[2][-1]))
    np.testing.assert_allclose(
        other.predict(form(rows[0][0])), expected.predict(rows[0][0]), rtol=1e-8
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: LSTD(3).fit(np.ones((5, 4)), np.ones(5), np.ones((5, 4))),
            r"\(5, 3\), not \(5, 4\)",
        ),
        (lambda: LSTD(3).fit(np.ones((5, 3)), np.ones(4), np.ones((5, 3))), r"\(5,\), not \(4,\)"),
        (lambda: RecursiveLSTD(3).update(np.ones(4), 0.0, np.ones(4)), r"\(3,\), not \(4,\)"),
        (lambda: TD(3).predict(np.ones(4)), "size 4, but size 3"),
        (lambda: TD(3).predict(np.full(3, np.nan)), "nan"),
        (lambda: TD(1).fit([[1]], [1], [[1]], [0.5]), "0 or 1"),
        (lambda: TD(1).update(np.ones(1), 1.0, np.ones(1), ratio=-1.0), "negative"),
        (lambda: LSTD(3, gamma=1.5), "gamma"),
        (lambda: RecursiveLSTD(3, ridge=0), "ridge"),
        (lambda: LSTD(10**6), "limit is 20,000"),
        (lambda: BRM(1, lam=0.5).fit([[1]], [1], [[1]], ratios=[2]), "lam=0"),
        (lambda: BRM(1).fit_double([[1]], [1], [[1]], [[1]], [True]), "second_terminated"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
