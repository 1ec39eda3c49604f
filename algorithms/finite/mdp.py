"""A finite Markov decision process, as arrays."""

import numpy as np
from numpy.typing import ArrayLike

from rankone.algorithms import memory
from rankone.algorithms.transitions import Transitions
from rankone.environments import checks
from rankone.kernels import walks
from rankone.kernels.jit import Array, Matrix, Vector
from rankone.kernels.random import streams

_SLACK = 1e-6  # In a sum of probabilities, which may have been float32.


def probabilities(
    name: str, value: ArrayLike, shape: tuple[int, ...], partial: bool = False
) -> Array:
    """`value`, whose last axis must sum to 1, or to at most 1 if it may be `partial`."""
    array = checks.finite(name, value, shape)
    totals = array.sum(axis=-1, keepdims=True)
    whole = np.abs(totals - 1) <= _SLACK
    if (array < 0).any() or not (whole | (partial & (totals < 1))).all():
        limit = "at most 1" if partial else "1"
        raise ValueError(f"{name} must be probabilities that sum to {limit} along the last axis")
    return np.asarray(array / np.where(whole, totals, 1.0))


def cumulative(array: Array) -> Array:
    """Running sums along the last axis, which end at exactly 1 if they should."""
    sums = array.cumsum(axis=-1)
    return np.where(sums > 1 - 1e-12, 1.0, sums)


def discounted_sum(moves: Matrix, discount: float, terms: Array) -> Array:
    """(I - discount * moves)^-1 terms: their expected sum over all later steps."""
    system = np.eye(len(moves)) - discount * moves
    if discount == 1 and np.linalg.matrix_rank(system) < len(system):
        raise ValueError("with gamma=1 the values are not defined: some episodes never end")
    return np.linalg.solve(system, terms)


class FiniteMDP:
    """S states and A actions: `transitions[s, a, s']` is the chance that a leads from s to s'.

    What a row lacks of 1 is the chance that the episode ends. `rewards` is (S,) for the state
    left, (S, A), or (S, A, S), of which the mean is kept. Episodes begin in a state drawn from
    `start`, by default any.
    """

    def __init__(
        self,
        transitions: ArrayLike,
        rewards: ArrayLike,
        gamma: float,
        start: ArrayLike | None = None,
    ) -> None:
        states, actions = checks.finite("transitions", transitions, (None,) * 3).shape[:2]
        self.states = checks.whole("the number of states", states)
        self.actions = checks.whole("the number of actions", actions)
        shape = states, actions, states
        self.transitions = probabilities("transitions", transitions, shape, partial=True)
        given = checks.finite("rewards", rewards, shape[: max(1, np.ndim(rewards))])
        if given.ndim == 3:
            given = (self.transitions * given).sum(axis=2)
        self.rewards: Matrix = given.reshape(states, -1) * np.ones(actions)
        self.gamma = checks.number("gamma", gamma, 0.0, 1.0)
        start = np.full(states, 1 / states) if start is None else start
        self.start = probabilities("start", start, (states,))

    def __repr__(self) -> str:
        return f"<FiniteMDP: {self.states} states, {self.actions} actions, gamma {self.gamma}>"

    def policy(self, policy: ArrayLike | None = None) -> Matrix:
        """Probabilities (S, A), from those, from an action for each state, or uniform for None."""
        if policy is None:
            return np.full((self.states, self.actions), 1 / self.actions)
        if np.ndim(policy) == 1:
            chosen = checks.finite("policy", policy, (self.states,))
            if not np.isin(chosen, range(self.actions)).all():
                raise ValueError(f"a policy's actions must be from 0 to {self.actions - 1}")
            policy = chosen[:, None] == np.arange(self.actions)
        return probabilities("policy", policy, (self.states, self.actions))

    def chain(self, policy: ArrayLike | None = None) -> tuple[Matrix, Vector]:
        """(P, r): the transition matrix (S, S) and the mean rewards (S,) under `policy`."""
        chances = self.policy(policy)
        return np.einsum("sa,sat->st", chances, self.transitions), (chances * self.rewards).sum(1)

    def values(self, policy: ArrayLike | None = None) -> Vector:
        """The exact state values of `policy`, (S,)."""
        moves, rewards = self.chain(policy)
        return discounted_sum(moves, self.gamma, rewards)

    def action_values(self, policy: ArrayLike | None = None) -> Matrix:
        """The exact action values of `policy`, (S, A)."""
        return np.asarray(self.rewards + self.gamma * self.transitions @ self.values(policy))

    def optimal_policy(self) -> Array:
        """An optimal action for each state, by exact policy iteration."""
        policy, states = self.action_values().argmax(axis=1), np.arange(self.states)
        while True:
            values = self.action_values(policy)
            better = values.max(axis=1) > values[states, policy] + 1e-10 * np.abs(values).max()
            if not better.any():
                return np.asarray(policy)
            policy = np.where(better, values.argmax(axis=1), policy)

    def visits(self, policy: ArrayLike | None = None) -> Vector:
        """The long-run share of steps in each state, where a new episode follows each one."""
        moves = self.chain(policy)[0]
        # Standing still half the time changes no share, and leaves no period.
        moves = (
            moves + np.outer(1 - moves.sum(axis=1), self.start).clip(0) + np.eye(self.states)
        ) / 2
        for _ in range(40):
            moves = moves @ moves
            moves /= moves.sum(axis=1, keepdims=True)
        return np.asarray(self.start @ moves)

    def walk(
        self, steps: int, policy: ArrayLike | None = None, seed: int = 0, run: int = 0
    ) -> Array:
        """States, actions and next states, (3, steps). A next state of S ends the episode."""
        memory.require(64.0 * checks.whole("steps", steps), f"{steps:,} steps")
        out = np.empty((3, int(steps)), np.int64)
        tables = map(cumulative, (self.start, self.policy(policy), self.transitions))
        stream = streams(checks.whole("seed", seed, 0), [checks.whole("run", run, 0)])[0]
        walks.walk(*tables, stream, out)  # type: ignore[call-arg]
        return out

    def sample(self, steps: int, policy: ArrayLike | None = None, seed: int = 0) -> Transitions:
        """A log of `steps` steps under `policy`. Observations are state numbers, from 0."""
        states, actions, following = self.walk(steps, policy, seed)
        ended = following == self.states
        rewards = self.rewards[states, actions]
        return Transitions(states, actions, rewards, np.where(ended, states, following), ended)
