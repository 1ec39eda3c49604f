"""What every online learner promises."""

import copy
import pickle

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from numpy.testing import assert_array_equal
from toys import Counter, assert_same_state, assert_unchanged, snapshot

import rankone
from rankone.algorithms.registry import LEARNERS

POINTS = np.array([[0.1, 0.5], [-0.2, 0.0], [0.0, -1.0]])


@pytest.fixture(params=LEARNERS)
def learner(request):
    return LEARNERS[request.param]


def pole():
    return rankone.make("pole", limit=40)


def test_a_run_is_a_function_of_its_seed_and_index(learner):
    batch, alone = learner(pole(), runs=5, seed=7), learner(pole(), runs=[3], seed=7)
    together = batch.learn(steps=240, threads=2)
    parts = [alone.learn(steps=steps, threads=1) for steps in (1, 38, 0, 201)]
    assert_same_state(batch.select(3), alone)
    assert_array_equal(
        np.hstack([part.returns for part in parts])[0], together.returns[3, : together.episodes[3]]
    )
    other = learner(pole(), runs=5, seed=8)
    other.learn(steps=240)
    values = np.vstack([batch.value(POINTS), other.value(POINTS)])
    assert len(np.unique(values, axis=0)) == 10


def test_saving_resumes_exactly_in_the_middle_of_an_episode(learner, tmp_path):
    agent = learner(pole(), runs=2)
    agent.learn(steps=133)
    agent.save(tmp_path / "agent.npz")
    resumed = rankone.load(tmp_path / "agent.npz")
    assert type(resumed) is learner
    assert_array_equal(resumed.learn(4).returns, agent.learn(4).returns)
    assert_same_state(resumed, agent)


@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda agent: pickle.loads(pickle.dumps(agent))]
)
def test_a_copy_goes_on_by_itself(learner, duplicate):
    agent = learner(pole(), runs=2)
    agent.learn(steps=70)
    agent.predict(POINTS)
    twin, before = duplicate(agent), snapshot(agent)
    twin.learn(steps=50)
    assert_unchanged(agent, before)
    agent.learn(steps=50)
    assert_array_equal(twin.value(POINTS), agent.value(POINTS))


def test_asking_changes_nothing(learner):
    agent = learner(pole(), runs=2)
    agent.learn(steps=105)
    before = snapshot(agent)
    assert agent.predict(POINTS).shape == (2, 3, 1)
    assert agent.value(np.stack([POINTS, POINTS])).shape == (2, 3)
    assert_array_equal(agent.predict(POINTS), agent.predict(POINTS))
    assert (abs(agent.predict(POINTS, deterministic=False)) <= 50).all()
    assert agent.evaluate(3, deterministic=False).returns.shape == (2, 3)
    assert_array_equal(agent.evaluate(3).returns, agent.evaluate(3).returns)
    assert_unchanged(agent, before)


def test_act_and_observe_learn_what_learn_does(learner):
    inside = learner(Counter(), seed=1)
    inside.learn(steps=60)
    env = Counter()
    outside = learner.from_spaces(env.observation_space, env.action_space, seed=1)
    observation = env.reset()[0]
    for _ in range(60):
        action = outside.act(observation)
        following, reward, terminated, truncated, _ = env.step(action)
        outside.observe(observation, action, reward, following, terminated, truncated)
        observation = env.reset()[0] if terminated else following
    assert_array_equal(outside.value([0, 1, 2]), inside.value([0, 1, 2]))


def test_observe_learns_from_the_action_that_was_applied(learner):
    """An operator overrides every action at random. Only action 1 pays."""
    agent = learner.from_spaces(Box(0.0, 1.0, (1,)), Discrete(3), gamma=0.5)
    rng, observation = np.random.default_rng(0), np.array([0.5])
    for applied in rng.integers(3, size=1500):
        agent.act(observation)
        following = rng.random(1)
        agent.observe(observation, applied, float(applied == 1), following)
        observation = following
    assert_array_equal(agent.predict([[0.3], [0.7]]), 1)


def test_it_records_its_transitions(learner):
    history = learner(pole(), runs=2).learn(6, record=True)
    for run, log in enumerate(history.transitions):
        ends = np.flatnonzero(log.terminated | log.truncated)
        assert_array_equal(ends + 1, history.lengths[run].cumsum())
        assert_array_equal(np.flatnonzero(log.ends()), ends)
        assert log.rewards.sum() == history.returns[run].sum()


def test_bad_settings_are_named(learner):
    for settings, message in [
        ({"gamma": 1.5}, "gamma must be .* at most 1"),
        ({"gamma": float("nan")}, "gamma must be"),
        ({"gamma": "high"}, "gamma must be"),
        ({"gama": 0.9}, "Did you mean 'gamma'"),
        ({"runs": 0}, "runs must be"),
        ({"seed": -1}, "seed must be"),
        ({"runs": 3, "gamma": [0.9, 0.8]}, "one for each of 3 runs"),
    ]:
        with pytest.raises(ValueError, match=message):
            learner(pole(), **settings)
    with pytest.raises(MemoryError, match="GB"):
        learner(pole(), runs=10**12)
