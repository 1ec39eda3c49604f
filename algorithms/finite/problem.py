"""Linear policy evaluation on a finite MDP, in exact matrix form (Zhang et al., section III)."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rankone.algorithms import linear, memory
from rankone.algorithms.finite.mdp import FiniteMDP, cumulative, discounted_sum, probabilities
from rankone.environments import checks
from rankone.kernels import walks
from rankone.kernels.jit import Array, Matrix, Vector
from rankone.kernels.random import streams


class Samples(NamedTuple):
    """Consecutive steps. The `second_` fields are of an independent draw of each next state."""

    features: Matrix
    rewards: Vector
    next_features: Matrix
    terminated: Array
    ratios: Vector
    second_features: Matrix
    second_terminated: Array


class EvaluationProblem:
    """The value of `policy` in `mdp`, to be approximated with linear `features`.

    Features (S, d) give state values, and (S, A, d) action values. Samples follow `behaviour`,
    by default the policy itself. Errors are weighted by `weighting`, (S,) or (S, A), by default
    how often the behaviour is there. `initial` is the weights that a comparison starts from.

    Below, Phi has a row of features for each state or pair, W is the weighting as a diagonal
    matrix, and P and r are the policy's transition matrix and rewards.
    """

    def __init__(
        self,
        mdp: FiniteMDP,
        features: ArrayLike,
        policy: ArrayLike | None = None,
        behaviour: ArrayLike | None = None,
        *,
        weighting: ArrayLike | None = None,
        initial: ArrayLike | None = None,
    ) -> None:
        self.mdp, self.gamma, self.policy = mdp, mdp.gamma, mdp.policy(policy)
        self.behaviour = self.policy if behaviour is None else mdp.policy(behaviour)
        if ((self.policy > 0) & (self.behaviour == 0)).any():
            raise ValueError("the policy takes an action that the behaviour never does")
        self.action_values = np.ndim(features) == 3
        shape = (mdp.states, mdp.actions) if self.action_values else (mdp.states,)
        table = checks.finite("features", features, (*shape, None))
        self.n_features = checks.whole("the number of features", table.shape[-1])
        self.features = table.reshape(-1, self.n_features)
        memory.require(32.0 * len(self.features) ** 2, "the transition matrix")
        visits = mdp.visits(self.behaviour)
        if self.action_values:
            self.moves = (mdp.transitions[..., None] * self.policy).reshape(len(self.features), -1)
            self.rewards, visits = mdp.rewards.ravel(), visits[:, None] * self.behaviour
            self._expected = np.einsum("sa,sad->sd", self.policy, table)
        else:
            (self.moves, self.rewards), self._expected = mdp.chain(self.policy), table
        shares = visits if weighting is None else checks.finite("weighting", weighting, shape)
        self.weighting = probabilities("weighting", shares.ravel(), (shares.size,))
        initial = np.zeros(self.n_features) if initial is None else initial
        self.initial = checks.finite("initial", initial, (self.n_features,))
        self.values: Vector = discounted_sum(self.moves, self.gamma, self.rewards)
        self._weighted = self.features.T * self.weighting
        self.gram: Matrix = self._weighted @ self.features
        self._differences = self.features - self.gamma * self.moves @ self.features

    def system(self, lam: float = 0.0) -> tuple[Matrix, Vector]:
        """(A, b), where LSTD's sums tend per sample: Phi^T W (I - gamma lam P)^-1 (Phi - gamma P Phi, r)."""
        decay = self.gamma * checks.number("lam", lam, 0.0, 1.0)
        traces = discounted_sum(self.moves.T, decay, self._weighted.T).T
        return traces @ self._differences, traces @ self.rewards

    def fixed_point(self, lam: float = 0.0) -> Vector:
        """The weights that solve the projected Bellman equation, A w = b (Eq. 20)."""
        return linear.solve(*self.system(lam))

    def lspe(self, iterations: int, lam: float = 0.0, step_size: float = 1.0) -> Vector:
        """The weights after this many iterations of idealised LSPE (Eq. 21) from `initial`."""
        steps = checks.positive("step_size", step_size), checks.whole("iterations", iterations)
        return linear.lspe(self.gram, *self.system(lam), self.initial, *steps)

    def residual_minimum(self) -> Vector:
        """The weights with the least `msbe` (Eq. 5)."""
        weighted = self._differences.T * self.weighting
        return linear.solve(weighted @ self._differences, weighted @ self.rewards)

    def best_fit(self) -> Vector:
        """The weights with the least `value_error`: the projection of the true values (Eq. 18)."""
        return linear.solve(self.gram, self._weighted @ self.values)

    def value_error(self, weights: ArrayLike) -> Any:
        """The weighted root mean square error of the values, for weights (..., d)."""
        return np.sqrt((self._rows(weights) @ self.features.T - self.values) ** 2 @ self.weighting)

    def msbe(self, weights: ArrayLike) -> Any:
        """The mean squared Bellman error (Eq. 5), for weights (..., d)."""
        return self._residuals(weights) ** 2 @ self.weighting

    def mspbe(self, weights: ArrayLike) -> Any:
        """The mean squared projected Bellman error (Eq. 15), for weights (..., d)."""
        fitted = self._residuals(weights) @ linear.solve(self.gram, self._weighted).T
        return (fitted @ self.features.T) ** 2 @ self.weighting

    def sample(self, steps: int, seed: int = 0, run: int = 0) -> Samples:
        """One trajectory under the behaviour. It depends on `seed` and `run` alone."""
        mdp = self.mdp
        memory.require(32.0 * checks.whole("steps", steps) * self.n_features, f"{steps:,} steps")
        states, actions, following = mdp.walk(steps, self.behaviour, seed, run)
        rows, moves = states, mdp.chain(self.policy)[0]
        if self.action_values:
            rows, moves = states * mdp.actions + actions, mdp.transitions.reshape(-1, mdp.states)
        second = np.empty_like(states)
        walks.draw_each(cumulative(moves), rows, streams(seed, [run], purpose=1)[0], second)
        expected = np.vstack([self._expected, np.zeros(self.n_features)])
        return Samples(
            self.features[rows],
            mdp.rewards[states, actions],
            expected[following],
            following == mdp.states,
            self.policy[states, actions] / self.behaviour[states, actions],
            expected[second],
            second == mdp.states,
        )

    def _rows(self, weights: ArrayLike) -> Array:
        return checks.rows("weights", weights, self.n_features)

    def _residuals(self, weights: ArrayLike) -> Array:
        return np.asarray(self.rewards - self._rows(weights) @ self._differences.T)
