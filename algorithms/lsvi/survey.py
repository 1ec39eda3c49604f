"""What the remembered steps say about each node of the grid."""

import dataclasses
import itertools

import numpy as np

from rankone.algorithms.lsvi.experience import Experience, wrapped
from rankone.algorithms.lsvi.lattice import Lattice
from rankone.kernels.jit import Array, Matrix, Vector

_WIDE, _NARROW = 0.06, 0.03  # Neighbourhoods, as shares of the box.


@dataclasses.dataclass(frozen=True)
class Survey:
    """Each vector has a number for each node."""

    visits: Array  # Arrivals, in the lattice's shape.
    novelty: Vector  # 1 / (1 + the arrivals nearby),
    doubt: Vector  # and the same for a narrower neighbourhood.
    ending: Vector  # The chance that arriving ends the episode,
    prize: Vector  # and what that pays beyond the model's reward.
    untried: Vector  # 1 / (1 + the endings nearby).
    blocked: Vector  # The chance that a step aimed here goes nowhere,
    struck: Vector  # and the same, counted only very near to steps that did.


def ending_axes(data: Experience, ends: Matrix) -> tuple[int, ...]:
    """The axes that these `ends` depend on: those along which the others best predict each."""
    size, scale = len(data.low), 1 / (0.06 * (data.high - data.low))
    others = data.arrivals[~data.ended]
    if len(ends) < 3 or not len(others):
        return tuple(range(size))
    asked, stride = np.arange(0, len(ends), -(-len(ends) // 24)), -(-len(others) // 600)
    points = np.concatenate([ends, others[::stride]])
    offsets = (wrapped(ends[asked, None] - points, data.angles) * scale).astype(np.float32)
    squares = offsets.transpose(2, 0, 1).copy() ** 2
    squares[:, np.arange(len(asked)), asked] = np.inf

    def loss(axes: tuple[int, ...]) -> float:
        near = 1 / (1 + squares[list(axes)].sum(axis=0))
        near *= near * near
        ended, went_on = near[:, : len(ends)].sum(axis=1), stride * near[:, len(ends) :].sum(axis=1)
        return float(-np.log(ended / (ended + went_on) + 1e-3).mean())

    sets = (itertools.combinations(range(size), count) for count in range(1, size + 1))
    return min(itertools.chain(*sets), key=loss)


def _endings(lattice: Lattice, data: Experience, prizes: Vector) -> tuple[Vector, Vector]:
    """`Survey.ending` and `prize`, from the `prizes` of the steps that terminated.

    An episode may end for two reasons, on different axes. Endings that the likeliest axes do not
    explain get axes of their own.
    """
    ends = data.arrivals[data.ended]
    others = lattice.total(lattice.cells(data.arrivals[~data.ended]))

    def explain(rows: Array, axes: tuple[int, ...]) -> tuple[Vector, Vector]:
        cells = lattice.cells(ends[rows])
        counts = lattice.total(cells)
        weighted = data.ending_weight * counts
        prize = lattice.filled(
            lattice.total(cells, prizes[rows]), counts, tuple(range(ends.shape[1]))
        )
        return lattice.filled(weighted, others + weighted, axes), prize

    axes = ending_axes(data, ends)
    chance, prize = explain(np.ones(len(ends), bool), axes)
    own = chance.reshape(lattice.shape)[tuple(lattice.cells(ends))]
    if not (odd := own < 0.2 * np.quantile(own, 0.75)).any():
        return chance, prize
    chance, prize = explain(~odd, axes)
    second, other_prize = explain(odd, ending_axes(data, ends[odd]))
    return np.maximum(chance, second), np.where(second > chance, other_prize, prize)


def survey(lattice: Lattice, data: Experience, residuals: Matrix) -> Survey:
    """`residuals` are those of the model's outputs, at each step."""
    size, arrivals = len(data.low), lattice.cells(data.arrivals)
    visits, (ending, prize, blocked, struck) = lattice.total(arrivals), np.zeros((4, lattice.size))
    if data.ended.any():
        ending, prize = _endings(lattice, data, residuals[data.ended, size])
    # Where the model promised a move and nothing happened, there is an obstacle.
    promised, usual = (
        np.abs(x / lattice.spacing).max(axis=1) for x in (residuals[:, :size], data.changes)
    )
    if (refused := data.stalled & (promised > 0.3 * usual.mean())).any():
        aims = np.clip(data.states[refused] - residuals[refused, :size], data.low, data.high)
        hits = lattice.total(lattice.cells(aims))
        blocked = lattice.filled(hits, hits + (visits > 0), tuple(range(size)))
        blocked, struck = (
            blocked * np.minimum(1, 10 * lattice.nearby(hits, r)) for r in (0.05, 0.015)
        )
    novelty, doubt = (1 / (1 + lattice.nearby(visits, radius)) for radius in (_WIDE, _NARROW))
    untried = 1 / (1 + lattice.nearby(lattice.total(arrivals[:, data.ended]), _NARROW))
    return Survey(visits, novelty, doubt, ending, prize, untried, blocked, struck)
