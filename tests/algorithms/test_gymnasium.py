import threading

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces as s
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from numpy.testing import assert_allclose, assert_array_equal
from toys import Counter, Drift, Sampler, assert_same_state

import rankone
from rankone import DynaLSTDPA

EXACT = {"ridge": 1e-9, "relaxation": 0.0, "planning": 0}
LINE = s.Box(-1.0, 1.0, (1,))


@pytest.mark.parametrize("ending", ["terminated", "truncated"])
def test_no_trace_crosses_an_episodes_end(ending):
    agent = DynaLSTDPA.from_spaces(s.Discrete(3), s.Discrete(1), gamma=1.0, lam=1.0, **EXACT)
    # The first episode ends in the state that the second begins in, unless that would count.
    agent.observe(0, 0, 0.0, 1 if ending == "terminated" else 2, **{ending: True})
    agent.observe(1, 0, 1.0, 2, terminated=True)
    assert_allclose(agent.value([0, 1]), [[0, 1]], atol=1e-6)


def test_a_time_limit_is_not_a_terminal_state():
    env = gym.wrappers.TransformObservation(
        Counter(5, terminates=False), lambda _: 0, s.Discrete(1)
    )
    agent = DynaLSTDPA(env, gamma=0.9, **EXACT)
    agent.learn(8)
    assert agent.value([0])[0, 0] == pytest.approx(10, abs=1e-6)


def test_the_last_step_bootstraps_from_the_final_observation():
    """Nothing follows state 2, so its value stays 0. From the next start, all would be 2."""
    agent = DynaLSTDPA(Counter(2, terminates=False), gamma=0.5, **EXACT)
    agent.learn(8)
    assert_allclose(agent.value([0, 1]), [[1.5, 1]], atol=1e-6)


@pytest.mark.parametrize("terminates", [True, False])
@pytest.mark.parametrize("mode", AutoresetMode)
def test_no_transition_joins_two_episodes_of_a_vector_environment(mode, terminates):
    env = SyncVectorEnv(
        [lambda n=n: Counter(n, terminates) for n in (2, 3, 7)], autoreset_mode=mode
    )
    agent = DynaLSTDPA(env, gamma=0.5, **EXACT)
    for goal in {"steps": 150}, {"episodes": 3}:
        history = agent.learn(**goal, record=True)
        assert_array_equal(history.steps if "steps" in goal else history.episodes, *goal.values())
        for log, length, lengths in zip(
            history.transitions, (2, 3, 7), history.lengths, strict=True
        ):
            assert_array_equal(log.next_observations, log.observations + 1)
            assert_array_equal(
                log.terminated | log.truncated, log.next_observations[:, 0] == length
            )
            assert set(lengths) - {0} == {length}
    assert_allclose(agent.value([1])[:, 0], [1, 1.5, 2 - 0.5**5], atol=1e-6)
    assert_array_equal(agent.evaluate(2).lengths, [[2, 2], [3, 3], [7, 7]])


@pytest.mark.parametrize(
    ("observations", "actions"),
    [
        (s.Discrete(3, start=-1), s.Discrete(4, start=5)),
        (s.Discrete(10**6), s.Discrete(1)),
        (s.Box(-np.inf, np.inf, (2, 2)), s.Box(-np.inf, np.inf, (2,))),
        (s.Box(-3.4e38, 3.4e38, ()), s.Box(0.1, np.inf, ())),
        (s.Box(0, 9, (2,), np.uint8), s.Box(-2, 3, (2, 2), np.int32)),
        (
            s.Box(np.float32([0, 1]), np.float32([np.inf, 1])),
            s.Box(np.float32([0.1, 2]), np.float32([0.7, 2])),
        ),
        (s.Box(-1.0, 1.0, (100,)), s.MultiDiscrete([2, 3], start=[1, -1])),
        (s.MultiBinary(3), s.MultiBinary(2)),
        (s.MultiDiscrete([2, 2]), s.Box(-np.inf, -5.0, (1,), np.float64)),
        (s.Dict(a=s.Discrete(2), b=s.Tuple([LINE, LINE])), LINE),
    ],
    ids=str,
)
def test_every_kind_of_space_trains(observations, actions):
    env = Sampler(observations, actions)
    for source in env, SyncVectorEnv([lambda: Sampler(observations, actions)] * 2):
        agent = DynaLSTDPA(source)
        history = agent.learn(steps=220)
        assert_array_equal(history.episodes, 44)
        assert not history.diverged.any()
        assert agent.features.size <= 256
    assert actions.contains(DynaLSTDPA(env).act(observations.sample()))


@pytest.mark.parametrize(
    ("observations", "actions", "reason"),
    [
        (s.Box(0, 255, (28, 28), np.uint8), LINE, "images"),
        (s.Dict(camera=s.Box(0, 255, (64, 64, 3), np.uint8)), LINE, "12,288 values"),
        (s.Sequence(LINE), LINE, "no fixed size"),
        (LINE, s.Tuple([LINE]), "action space must be"),
        (LINE, s.Discrete(10**6), "the limit is 1,024"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(observations, actions, reason):
    with pytest.raises(ValueError, match=reason):
        DynaLSTDPA(Sampler(observations, actions))


@pytest.mark.parametrize(("name", "passing"), [("CartPole-v1", 475), ("Pendulum-v1", -200)])
def test_it_learns_with_no_settings(name, passing):
    agent = DynaLSTDPA(lambda: gym.make(name), runs=3)
    agent.learn(steps=15_000)
    assert np.median(agent.evaluate(20).returns.mean(1)) >= passing


@pytest.mark.parametrize("unit", [1.0, 1e-6, 1e6])
def test_a_task_that_never_ends_is_learned_in_any_units(unit):
    agent, reports, origin = DynaLSTDPA(Drift(unit)), [], np.zeros((500, 1))
    history = agent.learn(
        steps=60_000, evaluate_every=20_000, evaluate_episodes=1, progress=reports.append
    )
    assert history.returns.shape == (1, 0)
    assert reports[-1] == 1
    assert history.evaluations.returns[0, -1] > -2000  # Doing nothing gives -20,000.
    assert agent.predict(origin, deterministic=False).std() < 0.55  # It starts at 0.8.


def test_a_run_in_gymnasium_is_reproducible_and_resumes_from_a_file(tmp_path):
    whole, half = DynaLSTDPA("CartPole-v1", runs=3), DynaLSTDPA(gym.make("CartPole-v1"), runs=[2])
    whole.learn(20)
    half.learn(12)
    half.evaluate(1)
    half.save(tmp_path / "agent.npz")
    resumed = rankone.load(tmp_path / "agent.npz", env=gym.make("CartPole-v1"))
    resumed.learn(8)
    assert_same_state(whole.select(2), resumed)
    assert resumed.predict(np.zeros((1, 4))).dtype == np.int64


def test_our_own_ids_keep_their_tasks_defaults():
    agent, compiled = DynaLSTDPA(gym.make("rankone/Maze-v0")), DynaLSTDPA("maze")
    assert agent.settings == compiled.settings
    assert_array_equal(agent.learn(3).lengths, compiled.learn(3).lengths)
    assert DynaLSTDPA(gym.make_vec("rankone/Pole-v0", 4)).learn(2).lengths.shape == (4, 2)


@pytest.mark.parametrize(
    ("wrap", "message"),
    [
        (
            lambda env: gym.wrappers.TransformReward(env, lambda _: np.nan),
            "step 1 of run 0, the reward is nan",
        ),
        (
            lambda env: gym.wrappers.TransformObservation(env, lambda x: x * np.inf, None),
            "must be finite",
        ),
        (
            lambda env: gym.wrappers.TransformObservation(env, lambda x: np.r_[x, x], None),
            "size 2, but size 1",
        ),
    ],
)
def test_an_environment_that_misbehaves_teaches_nothing(wrap, message):
    agent = DynaLSTDPA(wrap(Drift()))
    with pytest.raises(ValueError, match=message):
        agent.learn(steps=5)
    assert agent.samples[0] == agent.value([[0.0]])[0, 0] == agent.diverged[0] == 0


def test_an_environment_that_cannot_be_copied_needs_a_factory():
    env = Counter()
    env.lock = threading.Lock()
    agent = DynaLSTDPA(env)
    agent.learn(1)
    with pytest.raises(ValueError, match="function that returns a new one"):
        agent.evaluate()
    assert agent.evaluate(1, env=Counter()).lengths[0, 0] == 3
    with pytest.raises(ValueError, match="new environment each time"):
        DynaLSTDPA(lambda: env, runs=2).learn(1)


def test_a_vector_environment_is_evaluated_apart_and_can_be_capped():
    env = gym.make_vec("CartPole-v1", 2, "async")
    agent = DynaLSTDPA(env)
    agent.learn(steps=5)
    assert_array_equal(agent.evaluate(3, max_steps=4).lengths, 4)
    assert len(np.unique(agent.evaluate(6, deterministic=False).lengths)) > 3
    assert_array_equal(agent.learn(1).episodes, 1)
    env.close()


def test_a_state_out_of_range_is_refused_before_any_run_learns():
    agent = DynaLSTDPA.from_spaces(s.Discrete(2), s.Discrete(2), runs=2)
    with pytest.raises(ValueError, match="5 is not a whole number from 0 to 1"):
        agent.observe([0, 0], [0, 0], 1.0, [1, 5])
    assert_array_equal(agent.samples, 0)


def test_a_time_limit_without_a_spec_is_found():
    assert DynaLSTDPA(gym.wrappers.TimeLimit(Drift(), 12_000)).evaluate(1).lengths[0, 0] == 12_000
    assert DynaLSTDPA(gym.wrappers.TimeLimit(Drift(), 100)).settings["gamma"] == 0.95
