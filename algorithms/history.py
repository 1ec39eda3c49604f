"""What happened during one call of `learn` or `evaluate`."""

import dataclasses

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rankone.algorithms.transitions import Transitions
from rankone.kernels.jit import Array


@dataclasses.dataclass(frozen=True, eq=False)
class Evaluations:
    """The frozen policy's mean return and episode length, (runs, checkpoints), at each of `samples`.

    They are NaN where a run stopped before the checkpoint.
    """

    samples: Array
    returns: Array
    lengths: Array

    @classmethod
    def of(cls, scores: list[tuple[int, Array, Array]], runs: int) -> "Evaluations":
        """From (samples, each run's return, each run's length) at each checkpoint."""
        returns, lengths = (np.reshape([row[i] for row in scores], (-1, runs)).T for i in (1, 2))
        return cls(np.array([row[0] for row in scores], np.int64), returns, lengths)


@dataclasses.dataclass(frozen=True, eq=False)
class History:
    """The episodes that ended during the call.

    `returns`, `discounted_returns` and `lengths` are (runs, episodes). Where runs finished
    different numbers of episodes, returns are padded with NaN and lengths with 0.
    """

    returns: Array
    discounted_returns: Array
    lengths: Array
    episodes: Array  # (runs,) How many each run finished.
    steps: Array  # (runs,) How many real steps each run took.
    diverged: Array  # (runs,) Whether each run has stopped for good.
    evaluations: Evaluations | None = None
    transitions: list[Transitions] | None = None  # Each run's, if they were recorded.

    def __repr__(self) -> str:
        runs, episodes = self.returns.shape
        return f"<History: {runs} runs, up to {episodes} episodes, {self.steps.sum():,} steps>"

    def samples_to(self, passing: Array, streak: int = 5) -> Array:
        """Each run's steps before the first of `streak` passing episodes in a row, or infinity.

        `passing` is boolean, (runs, episodes), such as `history.returns >= 15`.
        """
        passed = np.pad(passing & (self.lengths > 0), ((0, 0), (0, streak)))
        begins = sliding_window_view(passed, streak, axis=1).all(axis=2)
        before = np.pad(self.lengths.cumsum(axis=1), ((0, 0), (1, 0)))
        return np.asarray(np.where(begins, before, np.inf).min(axis=1))
