import _thread
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from toys import assert_same_state, assert_unchanged, snapshot

import rankone
from rankone import DynaLSTDPA


def test_a_history_is_padded_where_runs_differ():
    history = DynaLSTDPA("maze", runs=6).learn(steps=9000)
    assert history.episodes.min() < history.episodes.max() == history.returns.shape[1] > 64
    missing = np.arange(history.returns.shape[1]) >= history.episodes[:, None]
    assert_array_equal(np.isnan(history.returns), missing)
    assert_array_equal(history.lengths == 0, missing)
    assert_array_equal(history.steps, 9000)
    steps = history.lengths[0, 0]
    assert history.discounted_returns[0, 0] == pytest.approx(
        0.99 ** (steps - 1) - (1 - 0.99 ** (steps - 1)) / 0.01
    )


def test_samples_are_counted_to_the_first_of_a_streak():
    lengths = np.array([[9, 1, 8, 2, 3, 4], [1, 1, 9, 9, 1, 0]])
    history = rankone.History(-lengths, -lengths, lengths, *np.zeros((3, 2)))
    assert_array_equal(history.samples_to(lengths < 5, streak=3), [18, np.inf])
    assert_array_equal(history.samples_to(lengths < 5, streak=2), [18, 0])


def test_each_run_may_have_its_own_settings():
    batch = DynaLSTDPA("maze", runs=[4, 4], lam=[0.0, 0.9], ridge=[1.0, 0.1], planning=[0, 2])
    alone = DynaLSTDPA("maze", runs=[4], lam=0.9, ridge=0.1, planning=2)
    batch.learn(steps=300)
    alone.learn(steps=300)
    assert_same_state(batch.select(1), alone)


def test_evaluations_follow_the_frozen_policy_without_changing_the_run():
    watched, plain = DynaLSTDPA("pole", runs=2), DynaLSTDPA("pole", runs=2)
    scores = watched.learn(steps=70, evaluate_every=30, evaluate_episodes=2).evaluations
    plain.learn(steps=60)
    assert_array_equal(scores.samples, [30, 60])
    assert_array_equal(scores.returns[:, 1], plain.evaluate(2).returns.mean(1))
    plain.learn(steps=10)
    assert_same_state(watched, plain)


def test_evaluate_takes_a_cap_start_states_and_another_environment():
    agent = DynaLSTDPA(rankone.make("pole", noise=0))
    assert_array_equal(agent.evaluate(2, max_steps=7).lengths, [[7, 7]])
    assert_array_equal(agent.evaluate(starts=[[0, 0], [0.78, 2]], max_steps=9).lengths, [[9, 1]])
    assert agent.evaluate(1, env=rankone.make("pole", noise=30)).lengths[0, 0] < 50
    with pytest.raises(ValueError, match="size 4, but the agent's have size 2"):
        agent.evaluate(env="robot")
    with pytest.raises(ValueError, match="size 3, but size 2"):
        agent.evaluate(starts=[[0, 0, 0]])


def test_predict_takes_any_array_and_names_bad_ones():
    agent, points = DynaLSTDPA("maze", runs=2), np.array([[1.0, 2.0], [3.0, 6.0], [5.0, 0.0]])
    agent.learn(2)
    forms = (
        points.astype(np.float32),
        points.astype(int),
        np.asfortranarray(points),
        points.tolist(),
    )
    for form in (*forms, np.broadcast_to(points, (2, 3, 2)), np.repeat(points, 2, axis=1)[:, ::2]):
        assert_array_equal(agent.predict(form), agent.predict(points))
    assert_array_equal(
        agent.value([points, points[::-1]])[1], agent.select(1).value(points[::-1])[0]
    )
    assert agent.predict(np.zeros((0, 2))).shape == (2, 0, 1)
    for bad, message in [
        (np.zeros((4, 3)), "size 3, but size 2"),
        (np.zeros((3, 4, 2)), "one block for each run"),
        ([[0, 0], [np.inf, 0]], "inf in row 1"),
        ([[0, 1e200]], "row 0"),
    ]:
        with pytest.raises(ValueError, match=message):
            agent.predict(bad)


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_keeps_what_was_learned(threads):
    agent = DynaLSTDPA("maze", runs=4)

    def interrupt(fraction):
        if agent.samples.max() > 3000:
            _thread.interrupt_main()

    with pytest.raises(KeyboardInterrupt):
        agent.learn(steps=10**12, threads=threads, progress=interrupt)
    assert_array_equal(agent.history.steps, agent.samples)
    assert agent.history.episodes.max() > 0
    for run, samples in enumerate(agent.samples):
        fresh = DynaLSTDPA("maze", runs=[run])
        fresh.learn(steps=samples)
        assert_same_state(agent.select(run), fresh)


def test_a_run_that_diverges_is_reported_and_leaves_the_others_alone():
    batch = rankone.CACLA("pendulum", runs=3, critic_rate=[0.1, 1e4, 0.1])
    with pytest.warns(RuntimeWarning, match=r"1 of 3 runs diverged.*\(1\)"):
        history = batch.learn(2)
    assert_array_equal(history.diverged, [False, True, False])
    assert_array_equal(history.episodes, [2, 0, 2])
    alone = rankone.CACLA("pendulum", runs=[2], critic_rate=0.1)
    assert_array_equal(alone.learn(2).returns[0], history.returns[2])
    assert np.isfinite(batch.predict([[0, 0]])).all()


def test_bad_calls_change_nothing():
    agent = DynaLSTDPA("pole", runs=2)
    agent.learn(steps=5)
    before, seen = snapshot(agent), np.zeros((2, 2))
    for call, message in [
        (lambda: agent.learn(), "either episodes or steps"),
        (lambda: agent.learn(1, steps=1), "either episodes or steps"),
        (lambda: agent.learn(steps=1e30), "at most"),
        (lambda: agent.learn(-1), "episodes must be"),
        (lambda: agent.learn(1, threads=0), "threads must be"),
        (lambda: agent.learn(1, device="tpu"), "unknown device"),
        (lambda: agent.learn(10**13), "GB"),
        (lambda: agent.select(2), "no run 2"),
        (lambda: agent.act(np.zeros((2, 3))), "size 3, but size 2"),
        (lambda: agent.observe(seen, [0, 0], [0, np.nan], seen), "reward holds nan"),
        (lambda: agent.observe(seen, [0, 0, 0], 0, seen), "2 runs"),
        (lambda: agent.observe(seen, [0, 0], 0, [[0, 0], [0, 1e200]]), "must be finite"),
    ]:
        with pytest.raises((ValueError, MemoryError, IndexError), match=message):
            call()
    assert_unchanged(agent, before)


def test_stepping_by_hand_ends_the_episode_in_the_task():
    agent = DynaLSTDPA(rankone.make("pendulum", limit=10))
    agent.learn(steps=4)
    agent.observe([0.0, 0.0], agent.act([0.0, 0.0]), -1.0, [0.1, 0.1])
    log = agent.learn(1, record=True).transitions[0]
    assert_allclose(log.observations[0], [np.pi, 0])
    assert len(log) == 10


def test_fifty_episodes_and_fifty_more_in_a_new_process_equal_a_hundred(tmp_path):
    path, task = tmp_path / "robot.npz", rankone.make("robot", layout="random", reach=0.12)
    half, whole = DynaLSTDPA(task, runs=2), DynaLSTDPA(task, runs=2)
    half.learn(50)
    half.save(path)
    program = "import rankone, sys; a = rankone.load(sys.argv[1]); a.learn(50); a.save(sys.argv[1])"
    subprocess.run([sys.executable, "-c", program, path], check=True)
    whole.learn(100)
    assert_same_state(rankone.load(path), whole)
