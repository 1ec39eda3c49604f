"""Finite sets of actions, for learners that choose among action values."""

import functools
import itertools
import math

import numpy as np

from rankone.algorithms.agent import Agent
from rankone.environments.features import RBFGrid
from rankone.kernels.actions import CHOICE, HEADING, WHOLE
from rankone.kernels.jit import Array, Matrix, Vector

MOST_CANDIDATES = 4096
_FINER = 4  # Candidates per RBF over actions.


class ChoosingAgent(Agent):
    """A learner with `action_points` and `heading_points` among its settings."""

    def _axes(self, finer: int = 1) -> list[Vector]:
        """The values that each action component may take."""
        axes = []
        for part in self.problem.actions.components:
            low = max(part["low"], part["centre"] - part["scale"])
            high = min(part["high"], part["centre"] + part["scale"])
            if part["kind"] == CHOICE:
                axes.append(part["low"] + np.arange(part["count"]))
            elif part["kind"] == HEADING:
                count = finer * self.settings["heading_points"]
                axes.append(np.linspace(-math.pi, math.pi, count, endpoint=False))
            else:
                values = np.linspace(low, high, finer * (self.settings["action_points"] - 1) + 1)
                axes.append(np.unique(values.round() if part["kind"] == WHOLE else values))
        if (count := math.prod(map(len, axes))) > MOST_CANDIDATES:
            raise ValueError(
                f"{self.name} would choose among {count:,} actions, and the limit is "
                f"{MOST_CANDIDATES:,}. Lower action_points, or use DynaLSTDPA"
            )
        return axes

    def _finer(self) -> int:
        return _FINER if self.settings.get("action_features") == "rbf" else 1

    @functools.cached_property
    def candidates(self) -> Matrix:
        """The actions that it chooses among, (count, action size)."""
        return np.array(list(itertools.product(*self._axes(self._finer()))))

    def _value_count(self) -> int:
        return len(self.candidates)

    def _action_features(self) -> Matrix:
        """A row for each candidate: one-hot, or normalised RBFs over each continuous component."""
        blocks: list[Array] = []
        parts = zip(
            self.problem.actions.kinds, self._axes(), self._axes(self._finer()), strict=True
        )
        for kind, centres, values in parts:
            if len(values) == len(centres):
                blocks.append(np.eye(len(centres)))
            else:
                blocks.append(RBFGrid([centres], periods=2 * math.pi * (kind == HEADING))(values))
        return functools.reduce(lambda left, right: np.kron(left, right), blocks)
