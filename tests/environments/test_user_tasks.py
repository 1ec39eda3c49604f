import numba
import numpy as np
import pytest
from gymnasium.spaces import Box
from numpy.testing import assert_array_equal
from toys import assert_same_state

import rankone
from rankone.kernels import normal, uniform


@numba.njit
def reset(state, params, rng):
    state[0] = uniform(rng, -1.0, 1.0)


def step(state, action, params, rng):
    state[0] = min(1.0, max(-1.0, state[0] + params.gain * action[0] + 0.01 * normal(rng)))
    return -abs(state[0]), False


def task(**changes):
    line = Box(-1.0, 1.0, (1,))
    parts = {"reset": reset, "step": step, "observation_space": line, "action_space": line}
    return rankone.Task(**parts | {"params": {"gain": 0.2}, "limit": 20} | changes)


def test_a_users_task_is_learned_saved_and_resumed(tmp_path):
    agent, whole = rankone.DynaLSTDPA(task(), runs=3), rankone.DynaLSTDPA(task(), runs=3)
    agent.learn(steps=2010)
    agent.save(tmp_path / "agent.npz")
    alone = rankone.load(tmp_path / "agent.npz")
    assert_array_equal(alone.predict([[0.5]]), agent.predict([[0.5]]))
    with pytest.raises(ValueError, match="pass env="):
        alone.learn(1)
    alone.save(tmp_path / "again.npz")
    resumed = rankone.load(tmp_path / "again.npz", env=task())
    resumed.learn(steps=990)
    whole.learn(steps=3000)
    assert_same_state(resumed, whole)
    assert (whole.evaluate().returns.mean(1) > -3).all()  # Doing nothing gives -10.


def test_parameters_can_be_changed():
    assert task().with_params(gain=1, limit=5).record["gain"].dtype == np.float64
    with pytest.raises(ValueError, match="Did you mean 'gain'"):
        task().with_params(gian=1)


def misspelt(state, action, params, rng):
    return params.gian, False


def calls_nothing(state, action, params, rng):
    return undefined(state), False  # noqa: F821


def overruns(state, action, params, rng):
    state[1] = 0.0
    return 0.0, False


def draws_globally(state, action, params, rng):
    return np.random.random(), False


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"step": misspelt}, "params has no 'gian'"),
        ({"step": calls_nothing}, r"(?s)undefined.*line \d+: return undefined"),
        ({"step": overruns}, "step indexes past the end.*size 1"),
        ({"step": draws_globally}, "Draw random numbers from `rng`"),
        ({"step": lambda state, action: 0}, r"step\(state, action, params, rng\)"),
        ({"step": lambda state, action, params, rng: 1.0}, r"must return \(reward, terminated\)"),
        ({"step": lambda state, action, params, rng: (action, False)}, "a number and a bool"),
        ({"reset": lambda state, params, rng: np.zeros(1)}, "in place"),
        ({"reset": None}, "must be a function"),
    ],
)
def test_a_mistake_gets_a_short_message(changes, message):
    with pytest.raises(rankone.CompileError, match=message) as caught:
        task(**changes)
    assert len(str(caught.value).splitlines()) <= 2


def fails_late(state, action, params, rng):
    state[0] += 0.01
    if state[0] > 1.5:
        raise RuntimeError("too far")
    return 0.0, False


def test_an_error_in_a_step_reaches_the_caller_from_any_thread():
    with pytest.raises(RuntimeError, match="too far"):
        rankone.DynaLSTDPA(task(step=fails_late, limit=None), runs=4).learn(steps=1000, threads=2)


def sometimes_nan(state, action, params, rng):
    return (np.nan if uniform(rng, 0.0, 1.0) < 0.005 else state[0]), False


def test_a_run_that_meets_a_nan_stops_alone_and_stays_finite():
    agent = rankone.DynaLSTDPA(task(step=sometimes_nan), runs=12)
    with pytest.warns(RuntimeWarning, match="not finite"):
        history = agent.learn(steps=150)
    assert 0 < history.diverged.sum() < 12
    assert_array_equal(history.diverged, history.steps < 150)
    assert np.isfinite(agent.value([[0.0]])).all()
