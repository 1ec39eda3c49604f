"""What the remembered steps say about each node of the grid."""

import dataclasses

import numpy as np

from rankone.algorithms.lsvi.experience import Experience
from rankone.algorithms.lsvi.lattice import Lattice, ending_axes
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
    blocked: Vector  # The chance that a step aimed here goes nowhere.


def survey(lattice: Lattice, data: Experience, residuals: Matrix) -> Survey:
    """`residuals` are those of the model's outputs, at each step."""
    size, arrivals = len(data.low), lattice.cells(data.arrivals)
    visits, (ending, prize, blocked) = lattice.total(arrivals), np.zeros((3, lattice.size))
    if data.ended.any():
        axes, last = ending_axes(data), arrivals[:, data.ended]
        ends = lattice.total(last)
        weighted = data.ending_weight * ends
        ending = lattice.filled(weighted, visits - ends + weighted, axes)
        prize = lattice.filled(lattice.total(last, residuals[data.ended, size]), ends, axes)
    # Where the model promised a move and nothing happened, there is an obstacle.
    if (refused := data.stalled & (residuals[:, -1] > 0.5)).any():
        aims = np.clip(data.states[refused] - residuals[refused, :size], data.low, data.high)
        hits = lattice.total(lattice.cells(aims))
        blocked = lattice.filled(hits, hits + (visits > 0), tuple(range(size)))
        blocked *= np.minimum(1, 10 * lattice.nearby(hits, 0.05))
    novelty, doubt = (1 / (1 + lattice.nearby(visits, radius)) for radius in (_WIDE, _NARROW))
    return Survey(visits, novelty, doubt, ending, prize, blocked)
