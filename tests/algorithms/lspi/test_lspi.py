import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from bench import logs
from rankone.algorithms.lspi import sums
from rankone.algorithms.offline import LSPI, Transitions, chain_walk, evaluation_problem
from rankone.algorithms.storage import LoadError, read_archive
from rankone.environments.features import OneHot, Polynomial, RBFGrid

POLE = logs.lagoudakis_pole()
SMALL = RBFGrid.over([-1.5, -6], [1.5, 6], 4)


@pytest.fixture(scope="module")
def pole():
    return logs.random_episodes(POLE, 1000, seed=100)


def changed(data, **arrays):
    return Transitions(**data.arrays() | arrays)


@pytest.mark.parametrize(
    ("evaluator", "lam"), [("lstd", 0), ("lstd", 0.6), ("lspe", 0), ("lspe", 0.6), ("brm", 0)]
)
def test_each_evaluation_solves_the_last_policys_equations(pole, evaluator, lam, monkeypatch):
    monkeypatch.setattr(sums, "SPAN", 1000)
    data = pole[:2500]
    options = {"evaluator": evaluator, "lam": lam, "ridge": 0.3, "pooling": 0.2}
    earlier, agent = (LSPI(0.9, SMALL, max_iterations=n, **options).fit(data) for n in (1, 2))
    assert agent.convergence.kept == 1

    def pairs(points, actions):
        taken = actions[:, None] == logs.FORCES
        return (taken[..., None] * SMALL(points)[:, None]).reshape(len(points), -1)

    greedy, live = earlier.predict(data.next_observations), ~data.terminated
    left = pairs(data.observations, data.actions)
    differences = left - 0.9 * live[:, None] * pairs(data.next_observations, greedy)
    for t in range(1, len(data)):
        left[t] += 0.9 * lam * (live[t - 1] and greedy[t - 1] == data.actions[t]) * left[t - 1]
    left = differences if evaluator == "brm" else left
    penalty = np.kron(0.3 * np.eye(3) + 0.2 * (np.eye(3) - 1 / 3), np.eye(16))
    rewards = data.rewards - agent.baseline * (1 - 0.9 * live)
    expected = np.linalg.solve(left.T @ differences + penalty, left.T @ rewards)
    np.testing.assert_allclose(agent.weights.ravel(), expected, atol=1e-8)


@pytest.mark.parametrize("features", [None, Polynomial(0, 3, 2)])
@pytest.mark.parametrize("options", [{}, {"lam": 0.5}, {"evaluator": "lspe"}])
def test_the_4_state_chain(features, options):
    agent = LSPI(0.9, features, **options).fit(chain_walk(4, [1, 2], 0.9).sample(30_000))
    assert agent.predict(np.arange(4)).tolist() == [1, 1, 0, 0]
    if features is None:  # Three features cannot hold the four values of an action.
        np.testing.assert_allclose(agent.value(np.arange(4)), [8.1, 9.1, 9.1, 8.1], atol=0.1)


def test_the_20_state_chain():
    mdp, exact = chain_walk(20, [0, 19], 0.9), 0
    for seed in range(10):
        agent = LSPI(0.9, lambda s: (s + 1) ** np.arange(5)).fit(mdp.sample(5000, seed=seed))
        wrong = np.flatnonzero(agent.predict(np.arange(20)) != [0] * 10 + [1] * 10)
        assert set(wrong) <= {8, 9, 10, 11}
        exact += not len(wrong)
    assert exact >= 5


def test_the_50_state_chain():
    problem = evaluation_problem("chain-50")
    mdp, best = problem.mdp, problem.mdp.optimal_policy()
    agent = LSPI(0.8, lambda s: problem.features[s[:, 0].astype(int)]).fit(mdp.sample(100_000))
    assert mdp.values(agent.predict(np.arange(50))).mean() > 0.9 * mdp.values(best).mean()
    tabular = LSPI(0.8).fit(mdp.sample(100_000)).predict(np.arange(50))
    assert set(np.flatnonzero(tabular != best) + 1) <= {10, 25, 26, 41}


def test_the_pole_with_the_published_features():
    lengths = []
    for seed in range(10):
        agent = LSPI(0.95, logs.lagoudakis_features).fit(logs.random_episodes(POLE, 1000, seed))
        lengths.append(logs.score(POLE, agent.predict, 5, seed)[0].mean())
    assert np.mean(lengths) > 2500


@pytest.mark.parametrize("seed", range(100, 103))
def test_the_pole_with_default_features(seed):
    agent = LSPI().fit(logs.random_episodes(POLE, 1000, seed))
    assert logs.score(POLE, agent.predict, 20, seed)[0].mean() >= 0.95 * 3000


def test_a_dithered_controller_is_improved():
    data = logs.regulator_log(logs.sluggish, 0.3, seed=10)
    agent = LSPI().fit(data)
    assert len(agent.actions) == 5
    assert logs.regulator_cost(agent.predict) < 0.8 * logs.regulator_cost(logs.sluggish)
    assert agent.unsupported(data) < 0.2


def test_units_and_offsets_change_no_action(pole):
    points = pole.observations
    expected = LSPI().fit(pole).predict(points)
    for factor in 1e-6, 1e6:
        other = LSPI().fit(changed(pole, rewards=factor * pole.rewards))
        np.testing.assert_array_equal(other.predict(points), expected)
    units = np.array([1e4, 1e-3])
    other = changed(
        pole, observations=points * units + 5, next_observations=pole.next_observations * units + 5
    )
    np.testing.assert_array_equal(LSPI().fit(other).predict(other.observations), expected)
    endless = logs.regulator_log(logs.sluggish, 1.0, seed=0)
    values = [
        LSPI().fit(changed(endless, rewards=endless.rewards + c)).action_values(points)
        for c in (0, 1000)
    ]
    np.testing.assert_allclose(values[1] - 20_000, values[0], atol=1e-5)


def test_nothing_is_bootstrapped_through_a_terminal_step():
    data = Transitions(
        [0, 0, 1, 1], [0, 1, 0, 1], [1, 0, 10, 9], [99, 1, 1, 1], [1, 0, 1, 1], [0, 1, 0, 0]
    )
    agent = LSPI(0.5, OneHot(2), ridge=1e-9).fit(data)
    np.testing.assert_allclose(agent.action_values([0, 1]), [[1, 5], [10, 9]], atol=1e-6)
    np.testing.assert_allclose(agent.td_errors(data), 0, atol=1e-6)


def test_spare_actions_and_columns_change_no_value(pole):
    expected = LSPI(0.9, SMALL, ridge=1e-9).fit(pole).value(pole.observations)
    spare = LSPI(0.9, SMALL, ridge=1e-9, actions=[-50, 0, 20, 50]).fit(pole)
    doubled = LSPI(0.9, lambda x: SMALL(x)[:, [*range(16), 5]], ridge=1e-9).fit(pole)
    assert spare.actions.tolist() == [-50, 0, 50]
    for agent in spare, doubled:
        np.testing.assert_allclose(agent.value(pole.observations), expected, atol=1e-6)


def test_equal_actions_converge_and_the_first_wins(pole):
    agent = LSPI().fit(changed(pole, rewards=np.zeros(len(pole))))
    assert agent.convergence.converged
    assert set(agent.predict(pole.observations)) == {-50} == {agent.predict(pole.observations[0])}


def test_a_cycle_is_found_and_reported():
    # Each action looks best under the other's policy: the feature 2 makes values overshoot.
    data = Transitions([1, 1], [0, 1], [1.0, 0.9], [2, 0], None)
    report = LSPI(0.9, lambda s: s).fit(data).convergence
    assert (report.converged, report.cycle) == (False, 2)
    assert "cycle of 2" in str(report)
    report = LSPI(0.9, lambda s: s, max_iterations=1).fit(data).convergence
    assert (report.converged, report.cycle, report.iterations) == (False, 0, 1)


def test_continuous_and_vector_actions():
    generator = np.random.default_rng(0)
    states = generator.uniform(-1, 1, 20_000)
    actions = np.column_stack(
        [generator.uniform(-1, 1, 20_000), generator.integers(2, size=20_000)]
    )
    data = Transitions(
        states, actions, actions[:, 1] - (actions[:, 0] - states) ** 2, states, np.ones(20_000)
    )
    agent = LSPI(actions=5).fit(data)
    np.testing.assert_allclose(
        agent.predict([-0.8, 0, 0.4]), [[-0.8, 1], [0, 1], [0.4, 1]], atol=0.03
    )
    listed = LSPI(actions=[[-1, 1], [1, 1], [0, 0]]).fit(data)
    assert listed.predict([[0.9]]).tolist() == [[1, 1]]


def test_a_few_distinct_vectors_are_the_choices():
    codes = np.arange(1200) % 12
    data = Transitions(np.zeros(1200), np.eye(12)[codes], codes == 7, np.zeros(1200), None)
    assert LSPI().fit(data).predict([0]).tolist() == np.eye(12)[[7]].tolist()


def test_a_wild_reading_does_not_stretch_the_features(pole):
    observations = pole.observations.copy()
    observations[500, 1] = -9999
    agent = LSPI().fit(changed(pole, observations=observations))
    assert logs.score(POLE, agent.predict, 5, 0, 500)[0].min() == 500


@pytest.mark.parametrize(("steps", "kind"), [(500, RBFGrid), (10_000, OneHot)])
def test_whole_numbers_are_states_only_if_each_is_seen_often(steps, kind):
    assert type(LSPI().fit(chain_walk(100, [3], 0.9).sample(steps)).features) is kind


def test_a_warm_start_ends_at_the_same_policy(pole, monkeypatch):
    cold = LSPI(tolerance=0).fit(pole)
    monkeypatch.setattr("rankone.algorithms.lspi.agent._WARM_START", 10)
    warm = LSPI(tolerance=0).fit(pole)
    assert warm.convergence.changes[0] < cold.convergence.changes[0] / 2
    assert np.mean(warm.predict(pole.observations) == cold.predict(pole.observations)) > 0.999


def test_one_observation_gives_what_many_do(pole):
    agent, points = LSPI().fit(pole), pole.observations[:50]
    expected = agent.predict(points)
    assert [agent.predict(point) for point in points] == expected.tolist()
    assert agent.predict(points[:1]).shape == (1,)
    assert (
        agent.predict(np.asfortranarray(points)[7])
        == agent.predict(points[7].tolist())
        == expected[7]
    )
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(agent)).predict(points), expected)
    with pytest.raises(ValueError, match="size 3, but size 2"):
        agent.predict(np.ones((1, 3)))
    with pytest.raises(ValueError, match="nan"):
        agent.predict(np.array([0, np.nan]))


def test_memory_stays_far_below_the_features_size():
    data = logs.random_steps(POLE, 400_000, seed=0)
    LSPI().fit(data[:1000])
    tracemalloc.start()
    agent = LSPI().fit(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(data) * 81 * 8 / 8
    assert logs.score(POLE, agent.predict, 5, 0, 500)[0].min() == 500


def test_saving_and_loading(pole, tmp_path):
    path = tmp_path / "agent.npz"
    for features in None, logs.lagoudakis_features:
        agent = LSPI(0.9, features).fit(pole)
        agent.save(path)
        loaded = LSPI.restore(*read_archive(path), features)
        np.testing.assert_array_equal(
            loaded.action_values(pole.observations), agent.action_values(pole.observations)
        )
        assert loaded.convergence == agent.convergence
        np.testing.assert_array_equal(loaded.fit(pole).weights, agent.weights)
    header, arrays = read_archive(path)
    with pytest.raises(LoadError, match="pass it as `features`"):
        LSPI.restore(header, arrays)
    with pytest.raises(LoadError, match="2 features, but 10"):
        LSPI.restore(header, arrays, lambda x: x)
    with pytest.raises(LoadError, match="damaged"):
        LSPI.restore(header, arrays | {"weights": np.ones(3)}, logs.lagoudakis_features)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": lambda x: x[:, 0]}, r"into \(1, d\)"),
        ({"features": lambda x: np.where(x > 1, np.nan, x)}, "not all finite"),
        ({"features": RBFGrid.over([0] * 3, [1] * 3, 2)}, "size 2, but size 3"),
        ({"features": RBFGrid.over([0, 0], [1, 1], 100)}, "limit is 10,000"),
        ({"actions": np.arange(300)}, "from 1 to 256"),
        ({"evaluator": "brm", "lam": 0.5}, "lam"),
    ],
)
def test_bad_input_is_named(pole, options, message):
    with pytest.raises(ValueError, match=message):
        LSPI(**options).fit(pole)


def test_a_failed_fit_keeps_the_policy(pole):
    agent = LSPI().fit(pole)
    before = agent.weights
    with pytest.raises(ValueError, match="barely vary"):
        agent.fit(logs.regulator_log(logs.sluggish, 0.0, seed=0))
    np.testing.assert_array_equal(agent.weights, before)
    with pytest.raises(ValueError, match="call fit first"):
        LSPI().predict([[0, 0]])


def test_importing_loads_nothing_heavy():
    code = "import sys, rankone.algorithms.offline; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"scipy.linalg", "duckdb", "minari", "matplotlib"} & set(loaded.stdout.split())
