"""Asking the learned model what a step would do."""

from typing import NamedTuple

import numpy as np

from rankone.algorithms.lsvi.experience import TURN
from rankone.environments.spaces import Observations
from rankone.kernels.jit import Array, Matrix
from rankone.kernels.lsvi.model import predict_rows, states_of
from rankone.kernels.lsvi.state import DynaLSVIState
from rankone.kernels.lsvi.trials import nodes_of


class Prediction(NamedTuple):
    """What the model expects of each step, on average."""

    next_observations: Array  # (runs, n, k)
    rewards: Array  # (runs, n)
    terminated: Array  # (runs, n) The chance that the step ends the episode.


def predict_step(
    state: DynaLSVIState, space: Observations, parts: Array, observations: Matrix, actions: Matrix
) -> Prediction:
    """One run's prediction, so without the run axis."""
    plan, following = state.exploring, observations.copy()
    axes, size = plan.axes, int(plan.axes.count[0])
    states = states_of(axes, observations)
    outputs = predict_rows(axes, plan.model, parts, states, actions)
    states = np.clip(states + outputs[:, :size], axes.floor[:size], axes.ceiling[:size])
    for k, (column, sine) in enumerate(axes.columns[:size]):
        if sine >= 0:
            following[:, column], following[:, sine] = np.cos(states[:, k]), np.sin(states[:, k])
        elif axes.turn[k]:
            period, low = TURN / axes.turn[k], space.low[column]
            if not np.isclose(space.high[column] - low, period):
                low = -period / 2 * (state.memory.observations[:, column].min() < 0)
            following[:, column] = low + (states[:, k] / axes.turn[k] - low) % period
        else:
            following[:, column] = states[:, k]
    nodes = nodes_of(plan, states)
    ending = plan.grid.ending[nodes]
    return Prediction(following, outputs[:, size] + ending * plan.grid.prize[nodes], ending)
