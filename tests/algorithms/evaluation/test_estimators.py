import pickle

import evaluation_twins as twins
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rankone.algorithms.offline import (
    BRM,
    ILSTD,
    LSPE,
    LSTD,
    TD,
    CustomEstimator,
    DivergenceError,
    RecursiveLSTD,
    RecursiveLSTDBatch,
    Transitions,
    evaluation_problem,
)
from rankone.environments.features import RBFGrid

ALL = [LSTD, RecursiveLSTD, ILSTD, LSPE, BRM, TD]
QUICK = settings(max_examples=25, deadline=None, derandomize=True)


@pytest.mark.parametrize("kind", [LSTD, RecursiveLSTD, LSPE])
@QUICK
@given(st.integers(1, 20), st.floats(0, 1), st.booleans(), st.booleans())
def test_weights_solve_the_summed_equations(kind, size, lam, off_policy, action_values):
    rows = twins.samples(400, size, size)
    ratios = np.random.default_rng(1).uniform(0, 1.5, 400) if off_policy else None
    found = kind(size, 0.8, lam, 0.1, action_values=action_values).fit(*rows, ratios=ratios)
    expected = twins.lstd(rows, 0.8, lam, 0.1, ratios=ratios, action_values=action_values)
    np.testing.assert_allclose(found.weights, expected, atol=1e-8)


@pytest.mark.parametrize("size", [24, 37, 80, 85, 203])
def test_blocks_of_samples_and_single_ones_can_be_mixed(size):
    rows, estimator = twins.samples(700, size), RecursiveLSTD(size, 0.8, 0.6, 0.5)
    for start, stop in (0, 3), (3, 334), (334, 340), (340, 700):
        estimator.partial_fit(*(x[start:stop] for x in rows))
    np.testing.assert_allclose(estimator.weights, twins.lstd(rows, 0.8, 0.6, 0.5), atol=1e-8)


@pytest.mark.parametrize("size", [1, 9, 30])
@pytest.mark.parametrize("action_values", [False, True])
def test_steps_are_summed_in_pairs_only_where_they_join(size, action_values):
    now, rewards, then, *ends = twins.samples(901, size)
    generator, then = np.random.default_rng(1), then.copy()
    then[generator.random(901) < 0.1, -1] += 1.0
    ratios = generator.choice([0.0, 0.7, 1.0], 901, p=[0.1, 0.1, 0.8])
    rows, estimator = (
        (now, rewards, then, *ends),
        LSTD(size, 0.9, 0.0, 0.0, action_values=action_values),
    )
    for part in np.s_[:333], np.s_[333:]:
        estimator.partial_fit(*(x[part] for x in rows), ratios=ratios[part])
    steps = twins.steps(rows, 0.9, 0.0, ratios, action_values)
    traces, differences, _ = map(np.array, zip(*steps, strict=True))
    matrix, vector = estimator.system()
    np.testing.assert_allclose(matrix, traces.T @ differences, rtol=0, atol=1e-11)
    np.testing.assert_allclose(vector, traces.T @ rewards, rtol=0, atol=1e-11)


@pytest.mark.parametrize("size", [1, 8, 29])
def test_one_row_is_predicted_alike_in_any_form(size):
    estimator, row = LSTD(size).fit(*twins.samples(99, size)), np.arange(size) - 3.0
    forms = row.astype(">f8"), row.astype(np.float32), row.astype(np.int64), row.repeat(2)[::2]
    for form in row, row[::-1].copy()[::-1], *forms:
        value = estimator.predict(form)
        assert type(value) is np.float64
        assert value == pytest.approx(row @ estimator.weights, abs=1e-12)
    assert estimator.predict(row[None]).shape == (1,)
    for wrong in None, "text", row + 1j, np.full(size, np.inf), np.ones((2, size + 1)):
        with pytest.raises(ValueError, match="features"):
            estimator.predict(wrong)


def test_td_is_the_textbook_update():
    rows, weights = twins.samples(300, 11), np.zeros(11)
    for trace, difference, reward in twins.steps(rows, 0.9, 0.7):
        weights += 0.01 * (reward - difference @ weights) * trace
    np.testing.assert_allclose(TD(11, 0.9, 0.7, step_size=0.01).fit(*rows).weights, weights)


def test_ilstd_descends_on_the_largest_residual():
    rows, matrix, vector, weights = twins.samples(200, 5), 0.3 * np.eye(5), np.zeros(5), np.zeros(5)
    for trace, difference, reward in twins.steps(rows, 0.9, 0.4):
        matrix, vector = matrix + np.outer(trace, difference), vector + reward * trace
        for _ in range(3):
            residual = vector - matrix @ weights
            j = np.abs(residual).argmax()
            weights[j] += 0.5 * residual[j] / np.abs(matrix[:, j]).sum()
    found = ILSTD(5, 0.9, 0.4, 0.3, descents=3, step_size=0.5).fit(*rows)
    np.testing.assert_allclose(found.weights, weights)


def test_lspe_takes_the_given_iterations_at_each_call():
    rows, estimator, weights = twins.samples(200, 4), LSPE(4, 0.9, iterations=2, step_size=0.5), 0
    for stop in 100, 200:
        now, rewards, then, terminated, _ = (x[:stop] for x in rows)
        for _ in range(2):
            targets = rewards + 0.9 * ~terminated * (then * weights).sum(axis=1)
            weights += 0.5 * (np.linalg.lstsq(now, targets)[0] - weights)
        estimator.partial_fit(*(x[stop - 100 : stop] for x in rows))
        np.testing.assert_allclose(estimator.weights, weights, atol=1e-7)


@pytest.mark.parametrize("lam", [0.0, 0.6, 1.0])
def test_brm_minimises_the_sums_of_errors(lam):
    now, rewards, then, terminated, truncated = rows = twins.samples(300, 5)
    sums = np.column_stack([now - 0.9 * ~terminated[:, None] * then, rewards])
    for t in reversed(range(299)):
        sums[t] += 0.9 * lam * (not terminated[t] and not truncated[t]) * sums[t + 1]
    expected = np.linalg.lstsq(sums[:, :-1], sums[:, -1])[0]
    np.testing.assert_allclose(BRM(5, 0.9, lam, 0.0).fit(*rows).weights, expected, atol=1e-10)


@pytest.mark.parametrize("kind", ALL)
def test_calls_may_be_cut_anywhere(kind):
    rows = twins.samples(250, 9)
    whole, parts, single = (kind(9, 0.9, 0.5, 0.1) for _ in range(3))
    whole.fit(*twins.samples(20, 9, seed=5)).fit(*rows)
    for start, stop in (0, 1), (1, 1), (1, 130), (130, 250):
        parts = pickle.loads(pickle.dumps(parts.partial_fit(*(x[start:stop] for x in rows))))
    for row in zip(*rows, strict=True):
        single.update(*row)
    for other in parts, single:
        np.testing.assert_allclose(other.weights, whole.weights, atol=1e-9)
        assert other.samples == 250
    np.testing.assert_allclose(single.predict(rows[0]), rows[0] @ whole.weights, atol=1e-8)
    assert single.predict(rows[0][3]) == pytest.approx(rows[0][3] @ whole.weights)


@pytest.mark.parametrize("kind", ALL)
def test_observations_give_what_their_features_do(kind):
    generator, features = np.random.default_rng(0), RBFGrid.over([0, 0], [1, 1], 4)
    points, (terminated, truncated, jumps) = (
        generator.random((5001, 2)),
        generator.random((3, 5000)) < 0.03,
    )
    following = np.where(jumps[:, None], 0.5, points[1:])
    data = Transitions(points[:-1], np.zeros(5000), points[1:, 0], following, terminated, truncated)
    rows = features(points[:-1]), data.rewards, features(following), terminated, truncated | jumps
    expected = kind(16, 0.9, 0.5).fit(*rows).weights
    for given_features in features, lambda x: features(x):
        found = kind(16, 0.9, 0.5).fit_transitions(data, given_features).weights
        np.testing.assert_allclose(found, expected, atol=1e-7)


@pytest.mark.parametrize("kind", ALL)
@pytest.mark.parametrize("factor", [1e-6, 1e6])
def test_weights_scale_with_the_rewards(kind, factor):
    now, rewards, *rest = twins.samples(300, 4)
    scaled = kind(4).fit(now, factor * rewards, *rest).weights
    np.testing.assert_allclose(scaled / factor, kind(4).fit(now, rewards, *rest).weights, atol=1e-8)


def test_the_default_step_of_td_suits_features_in_any_units():
    problem = evaluation_problem("boyan")
    now, rewards, then, terminated = problem.sample(20_000)[:4]
    for units in 1e-4, 1e4:
        weights = TD(4, 1.0).fit(units * now, rewards, units * then, terminated).weights
        assert problem.value_error(units * weights) < 1


def test_divergence_is_an_error_that_changes_nothing():
    rows = twins.samples(2000, 4)
    estimator = TD(4, step_size=5.0).fit(*(x[:3] for x in rows))
    before = estimator.weights
    for learn in estimator.partial_fit, estimator.fit:
        with pytest.raises(DivergenceError, match="step size"):
            learn(*rows)
        np.testing.assert_array_equal(estimator.weights, before)
        assert estimator.samples == 3


def test_lspe_says_when_it_cannot_converge():
    with pytest.raises(DivergenceError, match="LSTD"):
        _ = LSPE(1, 0.9).fit([[1.0]], [1.0], [[2.0]]).weights


@pytest.mark.parametrize("size", [1, 4, 7, 26, 35, 36])
@pytest.mark.parametrize("action_values", [False, True])
def test_each_run_of_a_batch_is_its_own_lstd(size, action_values):
    runs = [twins.samples(131, size, run) for run in range(11)]
    rows, ratios = (
        list(map(np.array, zip(*runs, strict=True))),
        np.random.default_rng(0).random((11, 131)),
    )
    batch = RecursiveLSTDBatch(11, size, 0.8, 0.5, 1.0, action_values=action_values)
    batch.fit(*rows).fit(*(x[:, :50] for x in rows), ratios=ratios[:, :50])
    batch.partial_fit(*(x[:, 50:] for x in rows), ratios=ratios[:, 50:])
    for weights, run, own in zip(batch.weights, runs, ratios, strict=True):
        expected = twins.lstd(run, 0.8, 0.5, 1.0, ratios=own, action_values=action_values)
        np.testing.assert_allclose(weights, expected, atol=1e-8)
    alone = RecursiveLSTDBatch(1, size, 0.8, 0.5, 1.0, action_values=action_values)
    np.testing.assert_array_equal(
        alone.fit(*(x[9:10] for x in rows)).weights[0], batch.fit(*rows).weights[9]
    )


def test_a_custom_update_runs_like_a_built_in_one():
    def td(weights, memory, features, reward, next_features, discount, ratio):
        memory[0] += features
        weights += 0.01 * (reward + (discount * next_features - features) @ weights) * memory[0]
        memory[0] *= 0.5 * discount

    rows = twins.samples(200, 3)[:4]
    expected = TD(3, 0.9, 0.5, step_size=0.01).fit(*rows).weights
    np.testing.assert_allclose(CustomEstimator(td, 3, 0.9).fit(*rows).weights, expected)
    with pytest.raises(TypeError, match="takes 1 arguments"):
        CustomEstimator(lambda weights: None, 3)
