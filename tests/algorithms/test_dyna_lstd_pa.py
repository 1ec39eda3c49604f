from types import SimpleNamespace

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from numpy.testing import assert_allclose

import rankone
from rankone import DynaLSTDPA
from rankone.experiments.goals import GOALS


def twin(log, features, settings, scale):
    """The equations of docs/dyna-lstd-pa.md, for one real action. Returns (values, policy) weights."""
    s, d = SimpleNamespace(**settings), features.size
    inverses = {"C": np.eye(d) / s.ridge, "S": np.eye(d) / s.ridge, "E": np.eye(d) / s.actor_ridge}

    def gain(name, u, v, weight, ridge, q):
        p = inverses[name]
        denominator = 1 + weight * v @ p @ u
        g = weight * p @ u / denominator if denominator > 0.1 else 0 * u
        inverses[name] = (1 - q) * (p - np.outer(g, v @ p)) + q * np.eye(d) / ridge
        return g

    z, learned, planned, blended, a, beta, averaged = np.zeros((7, d))
    model, squares = np.zeros((d, d)), 0.0
    rows = (
        features(log.observations),
        log.actions / scale,
        log.rewards,
        features(log.next_observations),
    )
    for t, (phi, u, r, following) in enumerate(zip(*rows, strict=True)):
        following = following * (not log.terminated[t])
        z, change = s.gamma * s.lam * z + phi, phi - s.gamma * following
        learned = learned + gain("C", z, change, 1, s.ridge, s.relaxation) * (r - change @ learned)
        g = gain("S", phi, phi, 1, s.ridge, s.relaxation)
        model, a = model + np.outer(following - model @ phi, g), a + g * (r - a @ phi)
        for _ in range(s.planning):
            planned = a + s.gamma * model.T @ planned
        if planned @ planned > 100 * learned @ learned:
            planned = learned
        left = (1 - s.blend_rate) ** t
        b = left * s.learned_weight + (1 - left) * s.final_learned_weight
        c = left * s.planned_weight + (1 - left) * s.final_planned_weight
        blended = (1 - b - c) * blended + b * learned + c * planned
        error = r - change @ blended
        squares += error**2
        g = gain(
            "E",
            phi,
            phi,
            abs(error) / np.sqrt(squares / (t + 1)),
            s.actor_ridge,
            s.actor_relaxation,
        )
        mean = np.clip(beta @ phi, -s.overshoot, s.overshoot)
        noise = 0 if u == np.clip(mean, -1, 1) else u - mean
        target = np.clip(mean + np.sign(error) * noise, -s.overshoot, s.overshoot)
        beta = beta + g * (target - beta @ phi)
        averaged = averaged + (beta - averaged) / (1 + s.averaging * (t + 1))
        z = z * (not (log.terminated[t] or log.truncated[t]))
    return blended, averaged


@pytest.mark.parametrize(
    "settings", [{}, {"planning": 3, "blend_rate": 0.01, "relaxation": 0.2, "averaging": 0}]
)
def test_the_step_agrees_with_its_numpy_twin(settings):
    log = (
        DynaLSTDPA(rankone.make("pole", noise=30, limit=60))
        .learn(steps=1000, record=True)
        .transitions[0]
    )
    assert log.terminated.any()
    assert log.truncated.any()
    agent = DynaLSTDPA("pole", **settings)
    for row in zip(*log.arrays().values(), strict=True):
        agent.observe(*row)
    values, policy = twin(log, agent.features, agent.settings, 50.0)
    phi = agent.features(log.observations)
    assert_allclose(agent.value(log.observations)[0], phi @ values, rtol=0, atol=1e-9)
    assert_allclose(
        agent.predict(log.observations)[0, :, 0] / 50,
        np.clip(phi @ policy, -1, 1),
        rtol=0,
        atol=1e-9,
    )


@pytest.mark.parametrize("planner", ["sweeps", "rollouts"])
def test_both_planners_reach_the_lstd_solution(planner):
    """Sutton et al. (2008): the fixed point of a least-squares linear model is LSTD(0)'s."""
    rng, features = np.random.default_rng(0), rankone.RBFGrid.over([0], [1], 4)
    model_only = {"learned_weight": 0, "planned_weight": 1, "blend_rate": 0, "relaxation": 0}
    agent = DynaLSTDPA.from_spaces(
        Box(0.0, 1.0, (1,)),
        Discrete(1),
        features=features,
        planner=planner,
        planning=200,
        gamma=0.8,
        ridge=1e-4,
        **model_only,
    )
    x, ends = rng.random(301), rng.random(300) < 0.1
    for t in range(300):
        agent.observe(x[t], 0, x[t] ** 2, x[t + 1], ends[t])
    phi = features(x)
    system = phi[:-1].T @ (phi[:-1] - 0.8 * phi[1:] * ~ends[:, None]) + 1e-4 * np.eye(4)
    assert_allclose(
        agent.value(x)[0], phi @ np.linalg.solve(system, phi[:-1].T @ x[:-1] ** 2), atol=1e-4
    )


def test_the_baseline_gives_the_values_of_a_task_that_never_terminates():
    """A cycle of three states, with rewards far from zero."""
    rewards, cycle = np.array([1000.0, 1003.0, 1007.0]), np.roll(np.eye(3), 1, axis=1)
    agent = DynaLSTDPA.from_spaces(Discrete(3), Discrete(1), gamma=0.9, ridge=1e-6, relaxation=0)
    for t in range(600):
        agent.observe(t % 3, 0, rewards[t % 3], (t + 1) % 3)
    assert_allclose(
        agent.value([0, 1, 2])[0], np.linalg.solve(np.eye(3) - 0.9 * cycle, rewards), atol=1e-3
    )


@pytest.mark.parametrize(
    ("name", "episodes", "samples", "final"),
    [
        ("pole", 20, 500, 3000),
        ("maze", 100, 2000, 2 - 60),
        ("pendulum", 25, 3200, -6000),
        ("robot", 100, 2000, 22),
        ("robot-random", 100, 2000, 21),
    ],
)
def test_it_learns_the_papers_tasks(name, episodes, samples, final):
    agent = DynaLSTDPA(GOALS[name].make(), runs=20)
    assert np.median(GOALS[name].samples(agent.learn(episodes))) <= samples
    assert np.median(agent.evaluate().returns.mean(1)) >= final


@pytest.mark.parametrize("name", ["maze", "robot", "robot-random"])
def test_the_noise_free_policy_rarely_gets_stuck(name):
    agent = DynaLSTDPA(GOALS[name].make(), runs=200)
    agent.learn(100)
    assert (agent.evaluate(5, max_steps=200).lengths == 200).mean() <= 0.02


@pytest.mark.parametrize(("scale", "offset"), [(1e6, 0.0), (1e-6, 0.0), (1.0, 1000.0)])
def test_rewards_in_other_units_are_learned_as_well(scale, offset):
    agent = DynaLSTDPA(rankone.make("pendulum", reward_scale=scale, reward_offset=offset), runs=12)
    agent.learn(12)
    assert np.median(agent.evaluate(1, env="pendulum").returns) > -7000  # Hanging gives -39,478.


def test_a_million_steps_on_the_papers_collinear_features_stay_finite():
    features = rankone.RBFGrid(
        [np.linspace(-np.pi / 4, np.pi / 4, 5), range(-2, 3)], 2.0, normalise=False
    )
    agent = DynaLSTDPA("pole", features=features, relaxation=1e-3)
    assert not agent.learn(steps=1_000_000).diverged[0]
    assert abs(agent.value([[0, 0]])[0, 0]) < 20


def test_blend_weights_must_stay_a_convex_mix():
    with pytest.raises(ValueError, match=r"final_learned_weight \+ final_planned_weight"):
        DynaLSTDPA("pole", final_planned_weight=0.9)
