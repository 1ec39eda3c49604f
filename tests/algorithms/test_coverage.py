import numpy as np
import pytest

from bench import logs
from rankone.algorithms.coverage import action_variation, require_varied_actions, unsupported
from rankone.algorithms.transitions import Transitions

RANDOM = np.random.default_rng(0)
POINTS, MANY = RANDOM.normal(size=(5000, 2)), RANDOM.normal(size=(5000, 12))
STATES, COINS = RANDOM.integers(10, size=5000), RANDOM.random(5000)
DRIFT = np.cumsum(0.05 * POINTS, axis=0)


def log(observations, actions):
    return Transitions(observations, actions, np.zeros(len(actions)), observations, None)


@pytest.mark.parametrize(
    "data",
    [
        log(POINTS, np.ones(5000)),
        log(POINTS, np.tanh(3 * POINTS[:, 0]) * np.cos(POINTS[:, 1])),
        log(POINTS, POINTS.sum(axis=1) > 0),
        log(MANY[:, :4], MANY[:, :4].sum(axis=1) > 0),
        log(MANY, np.digitize(MANY.sum(axis=1), [-1, 2])),
        log(MANY, MANY[:, :2] - MANY[:, 5:7]),
        log(MANY, np.clip(MANY.sum(axis=1), -4, 4)),
        log(STATES, STATES % 3),
        logs.regulator_log(logs.sluggish, 0.0, seed=0),
        logs.regulator_log(lambda x: np.sign(logs.sluggish(x)), 0.0, seed=0),
    ],
)
def test_a_fixed_controller_is_refused(data):
    with pytest.raises(ValueError, match="barely vary given the state"):
        require_varied_actions(data)


@pytest.mark.parametrize(
    "data",
    [
        log(POINTS, COINS),
        log(MANY, (MANY.sum(axis=1) > 0) ^ (COINS < 0.025)),
        log(np.ones(5000), COINS),
        log(STATES, (STATES % 2 == 0) ^ (COINS < 0.025)),
        log(POINTS, (POINTS.sum(axis=1) > 0) ^ (COINS < 0.05)),
        log(DRIFT, np.repeat(STATES[:250] % 2, 20)),
        log(np.repeat([0, 1], 2500), np.tile(np.repeat([0, 1], 1250), 2)),
        logs.regulator_log(logs.sluggish, 0.1, seed=0),
        log(POINTS[:20], np.ones(20)),
    ],
)
def test_exploration_is_accepted(data):
    require_varied_actions(data)
    assert len(data) < 100 or action_variation(data) > 0.03


def test_variation_is_the_dithers_share():
    assert action_variation(log(POINTS, POINTS[:, 0] + MANY[:, 0])) == pytest.approx(0.5, abs=0.06)


def test_unsupported_counts_actions_that_were_not_taken_nearby():
    codes = (POINTS[:, 0] > 0).astype(np.uint8)
    assert unsupported(POINTS, codes, codes) == 0
    assert unsupported(POINTS, codes, 0 * codes) == pytest.approx(0.46, abs=0.04)
