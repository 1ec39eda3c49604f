"""DynaLSVI's kernels, against plain NumPy and SciPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from plants import controller_log
from scipy.interpolate import RegularGridInterpolator

import rankone
from rankone.algorithms.lsvi.lattice import Lattice
from rankone.algorithms.lsvi.planning import _tabulated
from rankone.kernels.batch import take
from rankone.kernels.lsvi.iteration import Backups, Blur, iterate
from rankone.kernels.lsvi.model import predict_rows
from rankone.kernels.lsvi.selection import Columns, Dictionary, select
from rankone.kernels.lsvi.state import STEPS

SEEDS = st.integers(0, 2**32 - 1)


@pytest.fixture(scope="module")
def swinging():
    """An agent on the pendulum, whose state is an angle and a rate."""
    agent = rankone.DynaLSVI("pendulum")
    agent.learn(steps=600)
    assert take(agent.state, 0).deployed.axes.turn.tolist() == [1, 0]
    return agent


def twin_terms(terms, states, actions, angles):
    """Each term's value, for two axes and one real action that is scaled to [-1, 1]."""
    scaled = (states - terms.middle) * terms.gain
    circles = [f(states[:, k]) for k in np.flatnonzero(angles) for f in (np.cos, np.sin)]
    inputs = np.column_stack([np.ones(len(states)), scaled, *circles, actions])
    count = terms.count[0]
    offsets = scaled[:, None] - terms.centres[:count]
    offsets = np.where(angles, (offsets + 1) % 2 - 1, offsets) * terms.sharpness[:count]
    bumps = np.maximum(1 - (offsets**2).sum(axis=2), 0) ** 3
    return inputs[:, terms.factors[:count]].prod(axis=2) * np.where(terms.local[:count], bumps, 1)


@given(SEEDS, st.integers(1, 70))
def test_the_model_is_a_weighted_sum_of_its_terms(swinging, seed, count):
    rng, plan = np.random.default_rng(seed), take(swinging.select(0).state, 0).exploring
    model, terms = plan.model, plan.model.terms
    terms.count[0] = model.early[0] = 9
    terms.factors[:9], terms.local[:9] = rng.integers(6, size=(9, 5)), rng.random(9) < 0.5
    terms.centres[:9], terms.sharpness[:9] = rng.uniform(-1, 1, (9, 2)), rng.uniform(0, 2, (9, 2))
    model.weights[:9], model.reward_range[:] = rng.normal(size=(9, 4)), (-0.5, 0.7, 0.2)
    states, volts = rng.uniform(-3, 3, (count, 2)), rng.uniform(-3, 3, (count, 1))
    raw = twin_terms(terms, states, volts / 3, [True, False]) @ model.weights[:9]
    moving = np.clip((0.8 - raw[:, 3:]) / 0.6, 0, 1)
    expected = np.hstack(
        [moving * raw[:, :2], np.clip(raw[:, 2:3], -0.5, 0.2 + 0.5 * moving), 1 - moving]
    )
    found = predict_rows(plan.axes, model, swinging.problem.actions.components, states, volts)
    assert_allclose(found, expected, atol=1e-12)


def landings(agent, plan, states, action):
    """Where holding `action` takes the pendulum's model, and the discounted rewards on the way."""
    grid, rewards = plan.grid, 0.0
    low, high = grid.low[1], grid.low[1] + grid.spacing[1] * (grid.counts[1] - 1)
    for step in range(grid.hold[0]):
        actions = np.tile(action, (len(states), 1))
        out = predict_rows(plan.axes, plan.model, agent.problem.actions.components, states, actions)
        states, rewards = states + out[:, :2], rewards + grid.discount[0] ** step * out[:, 2]
        states = np.c_[(states[:, 0] + np.pi) % (2 * np.pi) - np.pi, states[:, 1].clip(low, high)]
    return states, rewards


def test_a_backup_is_shared_among_nodes_whose_mean_is_where_it_lands(swinging):
    plan = take(swinging.state, 0).exploring
    lattice = Lattice.__new__(Lattice)
    lattice.low, lattice.spacing = plan.grid.low, plan.grid.spacing
    lattice.shape, lattice.size = tuple(plan.grid.counts), plan.grid.counts.prod()
    nodes = lattice.nodes()
    backups = _tabulated(plan, swinging.problem.actions.components, lattice)
    for a, action in enumerate(plan.candidates):
        states, rewards = landings(swinging, plan, nodes, action)
        offsets = nodes[backups.corners[a]] - states
        offsets[..., 0] = (offsets[..., 0] + np.pi) % (2 * np.pi) - np.pi
        assert (abs(offsets) <= 1.001 * plan.grid.spacing).all() and (backups.weights[a] >= 0).all()
        assert_allclose(backups.weights[a].sum(axis=0), 1, atol=1e-6)
        assert_allclose((backups.weights[a][..., None] * offsets).sum(axis=0), 0, atol=1e-6)
        assert_allclose(backups.rewards[a], rewards)


def test_a_value_is_the_best_backup_to_a_multilinear_interpolant(swinging):
    agent, rng = swinging.select(0), np.random.default_rng(0)
    plan = take(agent.state, 0).deployed
    grid, (angles, rates) = plan.grid, plan.grid.counts
    plan.rest.level[0], plan.gaps[:], grid.values[:] = 0, 0, rng.normal(0, 100, len(grid.values))
    table = grid.values[: angles * rates].reshape(angles, rates)
    axes = [grid.low[k] + grid.spacing[k] * np.arange(n) for k, n in enumerate([angles + 1, rates])]
    later = RegularGridInterpolator(
        axes, np.vstack([table, table[:1]]), bounds_error=False, fill_value=None
    )
    states = rng.uniform([-3.14, axes[1][0]], [3.14, axes[1][-1]], (200, 2))
    ends = [landings(agent, plan, states, action) for action in plan.candidates]
    worth = np.array([r + grid.discount[0] ** grid.hold[0] * later(x) for x, r in ends])
    assert_allclose(agent.value(states)[0], worth.max(axis=0))
    assert_allclose(agent.predict(states)[0], plan.candidates[worth.argmax(axis=0)])


@given(SEEDS, st.integers(1, 4), st.integers(2, 30))
def test_iteration_reaches_the_fixed_point(seed, actions, nodes):
    rng = np.random.default_rng(seed)
    corners = rng.integers(nodes, size=(actions, 3, nodes), dtype=np.uint16)
    weights = rng.dirichlet(np.ones(3), (actions, nodes)).swapaxes(1, 2).astype(np.float32, "C")
    floor = np.where(rng.random(nodes) < 0.2, 3.0, -np.inf)
    backups = Backups(rng.normal(size=(actions, nodes)), corners, weights, floor)
    blur = Blur(rng.integers(nodes, size=(1, 2, nodes), dtype=np.uint16), np.array([0.2]))
    going, gain, expected = rng.random(nodes), rng.normal(size=nodes), np.zeros(nodes)
    for _ in range(200):
        best = (backups.rewards + 0.8 * (weights * expected[corners]).sum(axis=1)).max(axis=0)
        arrived = gain + going * np.maximum(best, floor)
        expected = 0.6 * arrived + 0.2 * arrived[blur.neighbours[0]].sum(axis=0)
    values = np.zeros(nodes)
    iterate(backups, blur, (going, gain), 0.8, (400, 0.0), values)
    assert_allclose(values, expected, atol=1e-9)


@given(SEEDS)
def test_selection_adds_the_term_that_most_lowers_the_error(seed):
    rng = np.random.default_rng(seed)
    states, actions = rng.normal(size=(8, 64)), rng.normal(size=(3, 64))
    states[0] = actions[0] = 1.0
    features = (states[:, None] * actions).reshape(24, 64)
    target = rng.normal(size=24) @ features
    target = (target - target.mean()) / target.std()

    def error(chosen):
        return np.linalg.lstsq(features[chosen].T, target)[1][0]

    expected = [0]
    for _ in range(5):
        expected.append(min(set(range(24)) - set(expected), key=lambda j: error([*expected, j])))
    book = Dictionary(
        states, actions, (features**2).sum(axis=1), np.full(24, 1e-3), np.zeros(24, bool)
    )
    columns = Columns(np.full(24, -1), np.empty((6, 24)), np.empty((6, 24)))
    assert select(book, columns, target, 64, 6).tolist() == expected


def test_a_settled_model_is_the_least_squares_fit_of_every_step():
    log = controller_log(3 * STEPS, dither=0.3, noise=0.01)
    agent = rankone.DynaLSVI.from_transitions(log)
    state, part = take(agent.state, 0), agent.problem.actions.components[0]
    model, scaled = state.exploring.model, (log.actions - part["centre"]) / part["scale"]
    features = twin_terms(model.terms, log.observations, scaled, [False, False])
    targets = np.c_[log.next_observations - log.observations, log.rewards]
    direct = features @ np.linalg.lstsq(features, targets)[0]
    assert state.recursion.settled[0] and state.memory.steps[0] == len(log)
    assert_allclose(features @ model.weights[: model.terms.count[0], :3], direct, atol=2e-4)
    assert (
        abs(direct - features @ np.linalg.lstsq(features[:STEPS], targets[:STEPS])[0]).max() > 6e-4
    )
