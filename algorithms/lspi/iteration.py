"""Policy iteration over fixed samples (Lagoudakis and Parr 2003), with a choice of evaluator."""

import dataclasses
import hashlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rankone.algorithms import linear
from rankone.algorithms.evaluation.direct import LSTD
from rankone.algorithms.lspi.sums import Sums
from rankone.kernels.jit import Array, Matrix, Vector


class Problem(NamedTuple):
    """Action values are `baseline` + features . weights, so the ridge pulls toward `baseline`.

    `pooling` is a second ridge, on how far each action's weights are from the mean over actions.
    """

    gamma: float
    lam: float
    ridge: float
    pooling: float
    baseline: float


@dataclasses.dataclass(frozen=True)
class Convergence:
    """How policy iteration went.

    `changes[i]` is the share of steps whose next action changed after evaluation i. `cycle` is
    the length of the cycle of policies that was found, or 0. The weights are those of evaluation
    `kept`: the last, or without convergence the one that changed least.
    """

    converged: bool
    changes: tuple[float, ...]
    cycle: int
    kept: int

    @property
    def iterations(self) -> int:
        return len(self.changes)

    def __str__(self) -> str:
        if self.converged:
            return f"converged after {self.iterations} iteration{'s' * (self.iterations > 1)}"
        cause = f"a cycle of {self.cycle} policies" if self.cycle else "no convergence"
        return (
            f"{cause} after {self.iterations} iterations; kept number {self.kept + 1}, which "
            f"changed {100 * self.changes[self.kept]:.2g}% of the actions"
        )


def _joined(diagonal: Array, blocks: Array, factor: float) -> Matrix:
    """factor * blocks (A, A, d, d), with `diagonal` (A, d, d) added, as one matrix."""
    count, size = diagonal.shape[:2]
    matrix = np.multiply(blocks.swapaxes(1, 2), factor, order="C")
    for action in range(count):
        matrix[action, :, action] += diagonal[action]
    return np.asarray(matrix.reshape(count * size, -1))


def _penalised(matrix: Matrix, count: int, problem: Problem) -> Matrix:
    """Add the ridge and the pooling, in place."""
    size = len(matrix) // count
    penalty = (problem.ridge + problem.pooling) * np.eye(count) - problem.pooling / count
    same_feature = np.einsum("aibi->abi", matrix.reshape(count, size, count, size))
    same_feature += penalty[..., None]
    return matrix


def _targets(sums: Sums, problem: Problem) -> Matrix:
    """The sums of phi * reward, with the baseline's own TD error taken out of the rewards."""
    plain, rewarded, terminal = sums.moments.swapaxes(0, 1)
    return np.asarray(rewarded - problem.baseline * (plain - problem.gamma * (plain - terminal)))


def _system(sums: Sums, problem: Problem) -> tuple[Matrix, Vector]:
    if problem.lam:
        matrix, target = _traced_system(sums, problem)
    else:
        matrix, target = _joined(sums.gram, sums.cross, -problem.gamma), _targets(sums, problem)
    return _penalised(matrix, sums.count, problem), target.ravel()


def _traced_system(sums: Sums, problem: Problem) -> tuple[Matrix, Vector]:
    """LSTD(lambda)-Q. A trace is cut where the log leaves the policy (Watkins 1989)."""
    data, gamma = sums.data, problem.gamma
    cuts = data.ends()
    cuts[:-1] |= sums.policy[:-1] != sums.codes[1:]
    estimator = LSTD(sums.count * sums.size, gamma, problem.lam, ridge=0.0)
    for start in range(0, len(data), sums.block):
        rows = np.arange(start, min(start + sums.block, len(data)))
        terminated = data.terminated[rows]
        live = rows[~terminated]
        now, then = np.zeros((2, len(rows), sums.count, sums.size))
        now[rows - start, sums.codes[rows]] = sums.now(rows)[:, : sums.size]
        then[live - start, sums.policy[live]] = sums.then(live)[:, : sums.size]
        rewards = data.rewards[rows] - problem.baseline * (1 - gamma * ~terminated)
        now, then = now.reshape(len(rows), -1), then.reshape(len(rows), -1)
        estimator.partial_fit(now, rewards, then, terminated, cuts[rows])
    return estimator.system()


def _lstd(sums: Sums, problem: Problem) -> Vector:
    return linear.solve(*_system(sums, problem))


def _lspe(sums: Sums, problem: Problem) -> Vector:
    matrix, target = _system(sums, problem)
    gram = _penalised(_joined(sums.gram, sums.cross, 0.0), sums.count, problem)
    return linear.lspe(gram, matrix, target, np.zeros(len(target)))


def _brm(sums: Sums, problem: Problem) -> Vector:
    gamma, both = problem.gamma, sums.cross + sums.cross.transpose(1, 0, 3, 2)
    matrix = _joined(sums.gram + gamma**2 * sums.next_gram, both, -gamma)
    _penalised(matrix, sums.count, problem)
    plain, rewarded = sums.next_moments.swapaxes(0, 1)
    following = rewarded - problem.baseline * (1 - gamma) * plain
    return linear.solve(matrix, (_targets(sums, problem) - gamma * following).ravel())


EVALUATORS: dict[str, Callable[[Sums, Problem], Vector]] = {
    "lstd": _lstd,
    "lspe": _lspe,
    "brm": _brm,
}


def baseline(sums: Sums, gamma: float) -> float:
    """About the lowest value that the log's rewards allow: what is unknown is assumed to be bad.

    Otherwise the greedy policy is drawn to wherever the log is thin, and a closed-loop log gives
    a policy far worse than its own. It is 0 if the features cannot express a constant.
    """
    if not sums.spans_constant():
        return 0.0
    rewards, terminated = sums.data.rewards, sums.data.terminated
    ongoing, final = rewards[~terminated], rewards[terminated]
    horizon = 1 / (1 - gamma) if gamma < 1 else len(rewards) / max(1, len(final))
    lows = [horizon * _low(ongoing)] if len(ongoing) else []
    return min(lows + ([_low(final)] if len(final) else []))


def _low(values: Vector) -> float:
    """The least of `values`, but for one outlier in 500. It reorders them."""
    rank = len(values) // 500
    values.partition(rank)
    return float(values[rank])


def iterate(
    sums: Sums, problem: Problem, evaluator: str, limit: int, tolerance: float
) -> tuple[Matrix, Convergence]:
    """Evaluate and improve, until at most the share `tolerance` of the actions changes."""
    history: list[Matrix] = []
    changes: list[float] = []
    seen: dict[bytes, int] = {}
    cycle = 0
    while len(changes) < limit and not cycle:
        history.append(EVALUATORS[evaluator](sums, problem).reshape(sums.count, sums.size))
        changes.append(sums.improve(history[-1]) / len(sums.data))
        if changes[-1] <= tolerance:
            return history[-1], Convergence(True, tuple(changes), 0, len(changes) - 1)
        digest = hashlib.sha256(sums.policy.data).digest()
        cycle = len(changes) - seen.setdefault(digest, len(changes))
    kept = min(range(len(changes) - cycle if cycle else 0, len(changes)), key=changes.__getitem__)
    return history[kept], Convergence(False, tuple(changes), cycle, kept)
