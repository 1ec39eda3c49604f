"""DynaLSVI as a user meets it."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete
from numpy.testing import assert_allclose, assert_array_equal
from plants import RICCATI, STARTS, A, B, Plant, box, controller_log, cost_over_lqr, integrator
from toys import Counter, Drift, Sampler, assert_same_state, assert_unchanged, snapshot

import rankone
from rankone import DynaLSVI, Transitions
from rankone.kernels.lsvi.state import STEPS


def learned(env, steps, **keywords):
    agent = DynaLSVI(env, **keywords)
    agent.learn(steps=steps, threads=1)
    return agent


@pytest.mark.parametrize(
    ("task", "steps", "passing"),
    [
        (rankone.make("pole", noise=30.0), 400, 2940),
        (rankone.make("pendulum"), 600, -4571),
        (rankone.make("maze"), 2000, -50),
        (rankone.make("robot"), 2500, 20),
        ("CartPole-v1", 400, 475),
        ("Pendulum-v1", 200, -250),
        ("MountainCar-v0", 1000, -115),
    ],
)
def test_it_learns_in_few_steps(task, steps, passing):
    # About one robot run in ten is still short at this point, and rounding decides which.
    runs = 3 if getattr(task, "name", None) == "robot" else 1
    assert np.median(learned(task, steps, runs=runs).evaluate(8).returns.mean(axis=1)) >= passing


@pytest.mark.parametrize(
    "change",
    [{}, {"scale": 1e6}, {"scale": 1e-6}, {"offset": 1000.0}, {"unit": 1e4}, {"unit": 1e-4}],
)
def test_it_matches_lqr_in_any_units(change):
    assert cost_over_lqr(learned(integrator(**change), 400), change.get("unit", 1.0)) < 1.02


def test_its_values_are_those_of_lqr():
    agent = learned(integrator(), 500, gamma=1.0, horizon=2000)
    assert_allclose(
        agent.value(STARTS)[0], -np.diag(STARTS @ RICCATI @ STARTS.T), rtol=0.02, atol=0.02
    )


def test_a_constant_added_to_the_rewards_does_not_stop_the_swing_up():
    agent = learned(rankone.make("pendulum", reward_offset=1000.0), 600)
    assert agent.evaluate(1, env=rankone.make("pendulum")).returns[0, 0] > -4571


def test_it_goes_the_long_way_round_a_bounded_joint():
    def rule(x, u, rng):
        return np.clip(x + 0.3 * u, -np.pi, np.pi), -((x[0] - 2.8) ** 2), False

    agent = learned(Plant(rule, lambda rng: rng.uniform(-3, 3, 1), box(np.pi), box(1), 30), 300)
    assert (agent.predict([-3.1, -2.5]) > 0.9).all()


def test_staying_put_by_chance_is_no_obstacle():
    """Demand takes 0 to 4 items a day. Each costs 1 and sells for 3, so the most is 4 a day."""

    def rule(x, order, rng):
        sold = min(stock := min(x[0] + order, 12), rng.integers(5))
        return [stock - sold], 3 * sold - order, False

    shop = Plant(rule, lambda rng: [0], Box(0.0, 12.0, (1,), np.float64), Discrete(6))
    agent = DynaLSVI(shop)
    for steps in 1500, 3 * STEPS:
        agent.learn(steps=steps)
        assert agent.evaluate(10).returns.mean() > 350


def test_what_an_ending_pays_may_depend_on_another_axis():
    def rule(x, u, rng):
        x = np.clip(np.add(x, [0.1, 0.15 * u[0]]), -1, 1)
        return x, -1 + (x[0] > 0.9) * (20 if x[1] > 0.5 else -20), x[0] > 0.9

    course = Plant(rule, lambda rng: rng.uniform(-0.5, 0, 2), box(1, 1), box(1))
    assert learned(course, 600).evaluate(10).returns.min() > 0


def test_a_time_limit_is_no_ending():
    constant = Plant(lambda x, u, rng: (x, 1.0, False), lambda rng: [0.0], box(1), Discrete(2), 5)
    assert_allclose(learned(constant, 500, gamma=0.9).value([0.0]), 10, atol=1e-3)
    for terminates, expected in (True, [1.75, 1.5, 1]), (False, [2, 2, 2]):
        agent = learned(Counter(3, terminates), 500, gamma=0.5)
        assert_allclose(agent.value([0, 1, 2])[0], expected, atol=0.01)


def test_ties_are_broken_at_random_only_while_learning():
    agent = DynaLSVI("mountain-car")
    points = np.zeros((50, 2))
    assert len(np.unique(agent.predict(points))) == 1
    assert len(np.unique(agent.predict(points, deterministic=False))) == 3


def test_a_task_that_never_ends_goes_on_in_bounded_memory():
    agent = learned(Drift(), 3 * STEPS)
    assert agent.state.recursion.settled.all()
    assert agent.evaluate(1, max_steps=1000).returns[0, 0] > -95  # The noise alone costs 80.


def test_a_settled_run_resumes_exactly(tmp_path):
    whole, cut = (learned("pole", steps) for steps in (STEPS + 4000, STEPS + 2500))
    assert cut.state.recursion.settled.all()
    cut.save(tmp_path / "agent.npz")
    resumed = rankone.load(tmp_path / "agent.npz")
    resumed.learn(steps=1500)
    assert_same_state(resumed, whole)


@pytest.mark.parametrize(
    ("seen", "taken"),
    [
        (box(1, 1), MultiDiscrete([2, 3], start=[5, -1])),
        (MultiBinary(3), Box(-20, 20, (1,), np.int64)),
        (Box(-np.inf, 3.4e38, (2, 1), np.float32), box(1, 2, 0, 4)),
        (gym.spaces.Tuple((Discrete(2), box(1))), Discrete(1)),
    ],
)
def test_its_actions_are_valid_in_any_space(seen, taken):
    agent = learned(Sampler(seen, taken), 30)
    assert np.isfinite(agent.evaluate(2).returns).all()


def test_it_acts_far_outside_what_it_has_seen():
    agent, far = learned("pendulum", 100), [[1e90, -1e90], [0.0, 1e30]]
    assert (abs(agent.predict(far)) <= 3).all() and np.isfinite(agent.value(far)).all()


@pytest.mark.parametrize(
    ("seen", "taken", "message"),
    [
        (box(*[5] * 7), box(1), "at least 7 dimensions.*at most 6.*DynaLSTDPA"),
        (box(1), box(np.inf), "finite bounds.*DynaLSTDPA"),
        (box(1), box(*[1] * 5), "5 components.*DynaLSTDPA"),
        (box(1), Discrete(500), "500 candidates.*DynaLSTDPA"),
    ],
)
def test_it_refuses_spaces_that_are_too_large(seen, taken, message):
    with pytest.raises(ValueError, match=message):
        DynaLSVI.from_spaces(seen, taken)


def test_it_refuses_states_that_turn_out_too_large_or_to_be_labels():
    with pytest.raises(ValueError, match=r"8 dimensions.*DynaLSTDPA"):
        learned(Sampler(box(*[1] * 8), box(1)), 20)
    with pytest.raises(ValueError, match="DynaQ"):
        learned("FrozenLake-v1", 100)
    with pytest.raises(ValueError, match="its own features"):
        DynaLSVI("pole", features=rankone.Polynomial([0, 0], [1, 1]))


def test_planning_can_wait_for_the_caller():
    agent = DynaLSVI(integrator(), replan="manual")
    with pytest.raises(ValueError, match="nothing to plan from"):
        agent.plan()
    agent.learn(steps=200)
    assert not agent.predict(STARTS).any()
    agent.plan()
    assert cost_over_lqr(agent) < 1.02
    before = agent.predict(STARTS)
    agent.learn(steps=200)
    assert_array_equal(agent.predict(STARTS), before)


def test_the_model_can_be_queried():
    agent = DynaLSVI(integrator(), runs=2)
    with pytest.raises(ValueError, match="no model yet"):
        agent.predict_step(STARTS, np.zeros(10))
    agent.learn(steps=100)
    u = agent.predict(STARTS)
    step = agent.predict_step(STARTS, u)
    assert_allclose(step.next_observations, STARTS @ A.T + u @ B.T, atol=1e-6)
    assert_allclose(step.rewards, -(STARTS**2).sum(axis=1) - u[..., 0] ** 2, atol=1e-4)
    assert_array_equal(step.terminated, np.zeros((2, 10)))
    with pytest.raises(ValueError, match="size 3, but size 2"):
        agent.predict_step(np.zeros((10, 3)), u)
    with pytest.raises(ValueError, match="10 observations, but 4 actions"):
        agent.predict_step(STARTS, np.zeros(4))


@pytest.mark.parametrize("task", ["pendulum", "Pendulum-v1", "mountain-car-continuous"])
def test_the_model_answers_in_the_observations_own_form(task):
    agent = learned(task, 1000)
    log = agent.evaluate(1, record=True).transitions[0]
    step = agent.predict_step(log.observations, log.actions)
    errors = abs(step.next_observations[0] - log.next_observations) / log.observations.std(axis=0)
    assert np.quantile(errors, 0.99) < 0.05
    assert_allclose(step.terminated[0][:-3], 0, atol=0.01)


@pytest.mark.parametrize("noise", [0.0, 0.01])
def test_it_fits_a_log_alone(noise, tmp_path):
    DynaLSVI.from_transitions(controller_log(2000, 0.3, noise)).save(tmp_path / "agent.npz")
    assert cost_over_lqr(rankone.load(tmp_path / "agent.npz")) < 1.05


def test_a_long_log_of_one_trajectory_is_fitted():
    log = controller_log(10 * STEPS, 0.8, length=10 * STEPS)
    assert cost_over_lqr(DynaLSVI.from_transitions(log)) < 1.05


def test_it_fits_a_log_of_random_play_that_ends():
    log = DynaLSVI("cart-pole", replan="manual").learn(steps=1000, record=True).transitions[0]
    agent = DynaLSVI.from_transitions(log)
    assert agent.evaluate(5, env=rankone.make("cart-pole")).returns.min() == 500


def test_a_bad_log_is_refused_and_changes_nothing():
    agent, log = learned(integrator(), 50), controller_log(600, 0.3)
    before, arrays = snapshot(agent), log.arrays()
    wide = {name: np.zeros((600, 3)) for name in ("observations", "next_observations")}
    for bad, message in [
        (controller_log(600, 0.0), "barely vary"),
        (Transitions(**arrays | {"actions": np.ones(600)})[:50], "only one action"),
        (Transitions(**arrays | wide), "size 3, but size 2"),
        (log[:0], "no transitions"),
    ]:
        with pytest.raises(ValueError, match=message):
            agent.fit(bad)
    with pytest.raises(TypeError, match="takes Transitions"):
        agent.fit(arrays)
    assert_unchanged(agent, before)
    with pytest.raises(ValueError, match="in row 0, the action"):
        DynaLSVI.from_transitions(log, action_space=Discrete(2))
