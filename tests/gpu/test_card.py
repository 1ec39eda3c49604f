"""What only a card is fast enough for."""

import numpy as np
import pytest
from gpus import SERVED, TASKS, assert_agree, own_features, own_task
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from toys import assert_same_state

import rankone

pytestmark = pytest.mark.card
LOW, HIGH = [-0.8, -2.0], [0.8, 2.0]


def assert_agree_for_200_steps(learner, task, **keywords):
    gpu, cpu = (learner(task, runs=3, seed=1000, **keywords) for _ in "ab")
    ours, theirs = (
        gpu.learn(steps=200, device="cuda", record=True),
        cpu.learn(steps=200, record=True),
    )
    for first, second in zip(ours.transitions, theirs.transitions, strict=True):
        assert_allclose(first.next_observations, second.next_observations, rtol=0, atol=1e-9)
    assert_agree(gpu, cpu)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("learner", SERVED)
def test_it_agrees_with_the_cpu(learner, task):
    assert_agree_for_200_steps(learner, task)


@pytest.mark.parametrize("task", TASKS)
def test_the_same_actions_give_the_same_bits(task):
    gpu, cpu = (rankone.OnlineLSPI(task, runs=3, epsilon_floor=1.0) for _ in "ab")
    gpu.learn(steps=200, device="cuda")
    cpu.learn(steps=200)
    assert_array_equal(gpu.world.state, cpu.world.state)


@pytest.mark.parametrize(
    "features",
    [
        rankone.RBFGrid.over(LOW, HIGH, [30, 21]),
        rankone.RBF(np.random.default_rng(0).uniform(LOW, HIGH, (70, 2)), [0.3, 0.8]),
        rankone.Fourier(LOW, HIGH, 7),
        rankone.Polynomial(LOW, HIGH, 9),
        rankone.TileCoding(LOW, HIGH, 5, 4),
        own_features(70),
    ],
    ids=lambda features: features.kind,
)
def test_every_feature_map_agrees_in_a_team(features):
    assert_agree_for_200_steps(rankone.CACLA, rankone.make("pole", limit=20), features=features)


def test_the_other_planner_and_evaluator_agree():
    assert_agree_for_200_steps(rankone.DynaLSTDPA, "maze", planner="rollouts", horizon=3)
    assert_agree_for_200_steps(rankone.OnlineLSPI, "pole", evaluator="lspe", action_features="rbf")


def test_a_users_task_agrees_in_a_team():
    features = rankone.RBFGrid.over([-1.0], [1.0], 21)
    assert_agree_for_200_steps(rankone.DynaLSTDPA, own_task(), features=features)


def test_a_teams_run_is_the_same_bit_for_bit_in_any_batch():
    batch, alone = (rankone.DynaLSTDPA("robot", runs=runs) for runs in (5, [3]))
    batch.learn(steps=60, device="cuda")
    for steps in 1, 40, 19:
        alone.learn(steps=steps, device="cuda")
    assert_same_state(batch.select(3), alone)


@pytest.mark.parametrize("learner", SERVED)
def test_it_learns_as_the_cpu_does_over_many_seeds(learner):
    """The two have different runs, so that this compares distributions and not one run's copies."""
    task, scores = rankone.make("maze", limit=300), []
    for device, runs in ("cuda", range(200)), ("cpu", range(200, 400)):
        history = learner(task, runs=list(runs), seed=1000).learn(episodes=15, device=device)
        scores.append(history.lengths[:, -5:].mean(axis=1))
    assert np.ptp(scores[1]) > 0
    assert stats.mannwhitneyu(*scores).pvalue > 0.001
