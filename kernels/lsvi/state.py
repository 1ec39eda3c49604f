"""DynaLSVI's state. Arrays have room for the largest case, and a `count` says how much is in use.

A state has one number for each axis. An axis is a column of the observation, or an angle in
[-pi, pi]. The model's outputs are the change along each axis, the reward, and the chance of a
stall: a step that changes nothing.
"""

from typing import NamedTuple

import numpy as np

from rankone.kernels import inverse, tiled
from rankone.kernels.batch import mapped, take
from rankone.kernels.inverse import Inverse
from rankone.kernels.jit import Array, Matrix, Vector

MAX_AXES, MAX_COMPONENTS, MAX_VALUES = 6, 4, 64  # The last is of one choice in an action.
MAX_TERMS, FACTORS, MAX_NODES = 432, 5, 14**4
AXIS_NODES = 49
EXPLORING, DEPLOYED, CANDIDATE = range(3)  # A run's plans.
IDLE, WAITING, PLAYING, OVER = range(4)  # An audition's status.
STEPS, ENDINGS, STARTS = 4096, 256, 16  # What the memory holds of each.


class Settings(NamedTuple):
    gamma: float
    horizon: int


class Memory(NamedTuple):
    """`STEPS` rows for steps that did not terminate, then `ENDINGS` for those that did."""

    observations: Matrix
    actions: Matrix
    rewards: Vector
    next_observations: Matrix
    starts: Matrix  # The first observations of the latest episodes.
    steps: Array  # (1,) How many of each kind there have been.
    endings: Array  # (1,)
    episodes: Array  # (1,)


class Axes(NamedTuple):
    count: Array  # type: ignore[assignment]  # (1,) Zero until the first plan.
    columns: Array  # (axes, 2) A column and -1, or those of an angle's cosine and sine.
    turn: Vector  # Radians in a unit of the column. Zero unless the axis is an angle.
    floor: Vector  # The observation space's bounds.
    ceiling: Vector


class Terms(NamedTuple):
    """Features of a state and an action. Each is a product of inputs, and perhaps a bump."""

    count: Array  # type: ignore[assignment]  # (1,)
    middle: Vector  # An axis's input is (x - middle) * gain.
    gain: Vector
    factors: Array  # (terms, FACTORS) Rows of the inputs; see `model.embed`.
    local: Array  # (terms,) Whether there is a bump.
    centres: Matrix  # (terms, axes)
    sharpness: Matrix  # (terms, axes) One over the bump's radius.


class Model(NamedTuple):
    terms: Terms
    early: Array  # (1,) Terms from here on see the state after the earlier ones' changes.
    weights: Matrix  # (terms, axes + 2)
    reward_range: Vector  # (3,) The least reward to predict, the most, and the most for a stall.
    noise: Matrix  # (axes, axes) The covariance of the changes about their prediction.


class Recursion(NamedTuple):
    """Recursive least squares on the model's terms, once they have settled."""

    settled: Array  # (1,)
    inverse: Inverse
    weights: Matrix  # The next plan's.


class Grid(NamedTuple):
    """Evenly spaced nodes, with the last axis varying fastest."""

    low: Vector
    spacing: Vector
    counts: Array
    hold: Array  # (1,) Steps for which a backup keeps its action.
    discount: Vector  # (1,) For one step.
    ends: Array  # (1,) Whether an episode has ever terminated.
    ending: Vector  # (nodes,) The chance that it does so on arriving at each node.
    prize: Vector  # (nodes,) What that pays, beyond the model's reward.
    values: Vector  # (nodes,)


class Rest(NamedTuple):
    """Linear feedback about a resting point. With d = x - centre, the action is action + gain d.

    It is worth peak - d . curvature d, where that last term is less than `level`.
    """

    centre: Vector
    action: Vector
    gain: Matrix
    curvature: Matrix
    peak: Vector  # (1,)
    level: Vector  # (1,)


class Plan(NamedTuple):
    """All that the policy reads. It changes only when the learner plans."""

    axes: Axes
    model: Model
    grid: Grid
    rest: Rest
    candidates: Matrix  # (candidates, action size)
    gaps: Vector  # Between candidates, in each component that can be refined.


class Curiosity(NamedTuple):
    """What steers exploration between plans."""

    novelty: Vector  # (nodes,) From 0 to 1, on the exploring plan's grid.
    news: Vector  # (1,) Its sum over the steps since that plan, with their surprises.
    planned_at: Array  # (1,) How many steps there had been.
    randomness: Vector  # (nodes,) The chance of a random action.
    stalled: Array  # (1,) Whether the last step changed nothing.


class Audition(NamedTuple):
    """One real episode under a plan, without exploring. Fields without a shape here are (1,)."""

    status: Array
    allowed: Vector  # It is stopped after this many steps.
    result: Vector  # (3,) Its return, a checksum of its observations, and its length.
    terminated: Array
    record: Vector  # (3,) The best result.
    replaying: Array  # Whether the plan set the record, and is to repeat it.
    held: Array  # Auditions since the record first repeated, that one included.
    closed: Array  # Whether the task has been seen not to repeat.


class DynaLSVIState(NamedTuple):
    memory: Memory
    recursion: Recursion
    curiosity: Curiosity
    audition: Audition
    plans: Plan  # A batch of three. Compiled code opens it with `take`.

    @property
    def exploring(self) -> Plan:
        """One run's plan for learning. It always has the latest model."""
        return take(self.plans, EXPLORING)

    @property
    def deployed(self) -> Plan:
        return take(self.plans, DEPLOYED)

    @property
    def candidate(self) -> Plan:
        """The plan that is auditioned."""
        return take(self.plans, CANDIDATE)


def initial(observation: int, candidates: Matrix, gaps: Vector) -> DynaLSVIState:
    """One run's state, for observations of this size."""
    axes, action, rows = min(observation, MAX_AXES), len(gaps), STEPS + ENDINGS
    count, cell, flag = np.zeros(1, np.int64), np.zeros(1), np.zeros(1, np.bool_)
    vector, square = np.zeros(axes), np.zeros((axes, axes))
    table = np.zeros(min(MAX_NODES, AXIS_NODES**axes))
    seen, weights = np.zeros((rows, observation)), np.zeros((MAX_TERMS, axes + 2))
    steps = seen, np.zeros((rows, action)), np.zeros(rows), seen
    points = np.zeros((MAX_TERMS, axes))
    bumps = np.zeros(MAX_TERMS, np.bool_), points, points
    terms = Terms(count, vector, vector, np.zeros((MAX_TERMS, FACTORS), np.int64), *bumps)
    plan = Plan(
        Axes(count, np.zeros((axes, 2), np.int64), vector, vector, vector),
        Model(terms, count, weights, np.zeros(3), square),
        Grid(vector, vector, np.zeros(axes, np.int64), count, cell, flag, *[table] * 3),
        Rest(vector, np.zeros(action), np.zeros((action, axes)), square, cell, cell),
        candidates,
        gaps,
    )
    gram = inverse.holding(tiled.identity(MAX_TERMS, 0.0, symmetric=True))
    memory = Memory(*steps, seen[:STARTS], count, count, count)
    result = np.zeros(3)
    audition = Audition(count, cell, result, flag, result, flag, count, flag)
    curiosity = Curiosity(table, cell, count, table, flag)
    plans = mapped(lambda array: np.broadcast_to(array, (3, *array.shape)), plan)
    return DynaLSVIState(memory, Recursion(flag, gram, weights), curiosity, audition, plans)
