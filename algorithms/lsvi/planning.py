"""One round of planning, from the memory to the exploring and the deployed policy."""

import numpy as np

from rankone.algorithms.lsvi import deployment, fitting, resting
from rankone.algorithms.lsvi.buffers import borrow
from rankone.algorithms.lsvi.experience import Experience, recall
from rankone.algorithms.lsvi.incentives import fading, incentives, stake_of
from rankone.algorithms.lsvi.lattice import Lattice
from rankone.algorithms.lsvi.survey import Survey, survey
from rankone.algorithms.problem import Problem
from rankone.kernels.batch import mapped
from rankone.kernels.jit import Array, Vector
from rankone.kernels.lsvi.iteration import Backups, iterate, tabulate
from rankone.kernels.lsvi.state import EXPLORING, MAX_NODES, Curiosity, DynaLSVIState, Plan

FIRST_PLAN = 10  # Steps.
_MAX_HOLD = 16
_FEWER_NODES = 16384  # Where there are ten candidates or more.
_NOISE_MARGIN = 1.3  # Plans allow for this much more noise than was measured.
_TOLERANCE = 0.003  # Of value iteration, in stakes per step.
_RANDOMNESS = 0.1


def is_due(batch: DynaLSVIState, run: int) -> bool:
    """Whether enough has happened in a run since its last plan to pay for another."""
    steps = batch.memory.steps[run, 0] + batch.memory.endings[run, 0]
    then, news = batch.curiosity.planned_at[run, 0], batch.curiosity.news[run, 0]
    patience = 30 if batch.plans.axes.count[run, EXPLORING, 0] <= 2 else 8  # Large grids cost more.
    return bool(not then or steps >= then + max(15, then // 2) or news >= 8 + then / patience)


def _lay_out(plan: Plan, data: Experience, lattice: Lattice, gamma: float, horizon: int) -> None:
    """Set the grid, and hold each action for long enough to cross a cell or two."""
    grid, size = plan.grid, len(data.low)
    grid.low[:size], grid.spacing[:size] = data.low, lattice.spacing
    grid.counts[:size] = lattice.counts
    pace = np.abs(data.changes / lattice.spacing).max(axis=1).mean()
    hold = round((1.5 if size <= 2 else 3.0) / (pace + 1e-9))
    grid.hold[0] = 1 if data.whole.any() else min(max(hold, 1), _MAX_HOLD)
    grid.discount[0] = min(gamma, 1 - 1 / (horizon * grid.hold[0]))


def _tabulated(plan: Plan, parts: Array, lattice: Lattice) -> Backups:
    shape = len(plan.candidates), len(lattice.shape) + 1, lattice.size
    tables = borrow("corners", shape, np.uint16), borrow("weights", shape, np.float32)
    backups = Backups(borrow("rewards", shape[::2]), *tables, np.empty(lattice.size))
    tabulate(plan, parts, lattice.nodes(), backups)
    return backups


def _steer(curiosity: Curiosity, data: Experience, found: Survey) -> None:
    left, nodes = fading(data.total), found.visits.size
    # Each combination of flags may call for an action of its own, so it starts with random ones.
    met = found.visits.sum(tuple(np.flatnonzero(~data.whole)), keepdims=True)
    chance = np.maximum(_RANDOMNESS * left**0.5, left * 10 / (10 + met))
    curiosity.randomness[:nodes] = np.broadcast_to(chance, found.visits.shape).ravel()
    # Until some step stands out there is nothing to do but search, and waiting is wasted.
    searching = not data.ended.any() and np.median(data.rewards) == data.rewards.max()
    curiosity.novelty[:nodes] = left * np.maximum(found.novelty, 0.4 * searching)
    curiosity.news[0], curiosity.planned_at[0] = 0.0, data.total


def replan(state: DynaLSVIState, problem: Problem, gamma: float, horizon: int) -> None:
    """Plan for one run. The work is done on copies, so an error leaves the old plans as they were."""
    plan, parts = mapped(np.copy, state.exploring), problem.actions.components
    data = recall(state.memory, problem.observations, plan.axes)
    recursion, residuals = fitting.update(state, plan, problem.actions, data)
    lattice = Lattice(data, MAX_NODES if len(plan.candidates) < 10 else _FEWER_NODES)
    _lay_out(plan, data, lattice, gamma, horizon)
    found, stake = survey(lattice, data, residuals), stake_of(plan, parts, data)
    grid, size, nodes = plan.grid, len(data.low), lattice.size
    grid.ends[0], grid.ending[:nodes], grid.prize[:nodes] = (
        data.ended.any(),
        found.ending,
        found.prize,
    )
    resting.find(plan, parts, data, stake)

    backups, discount, hold = _tabulated(plan, parts, lattice), grid.discount[0], grid.hold[0]
    blur = lattice.blur(_NOISE_MARGIN * np.sqrt(hold * plan.model.noise.diagonal()[:size]))
    predicted = backups.rewards.max(axis=0) * (1 - discount) / (1 - discount**hold)
    going, prizes = 1 - found.ending, found.ending * found.prize
    start = plan.rest.peak[0] if plan.rest.level[0] else np.median(data.rewards) / (1 - discount)
    extra = incentives(data, found, stake, residuals[:, size], predicted, start)
    limits = horizon + horizon // 5, _TOLERANCE * stake * hold

    def solved(bonus: Vector) -> Plan:
        values = grid.values.copy()
        values[:nodes] = going * start + prizes
        iterate(
            backups, blur, (going, prizes + hold * bonus), discount**hold, limits, values[:nodes]
        )
        return plan._replace(grid=grid._replace(values=values))

    careful, exploring = solved(extra.deployed), solved(extra.exploring + extra.last / hold)
    trial = deployment.Trial(prizes + extra.trial, problem.limit, gamma, 0.01 * stake)
    deployment.consider(state, careful, parts, data, trial)
    deployment.adopt(exploring, state.exploring)
    deployment.adopt(recursion, state.recursion)
    _steer(state.curiosity, data, found)
