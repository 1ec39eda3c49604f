"""Small problems whose answers are known."""

from collections.abc import Callable, Sequence

import numpy as np

from rankone.algorithms import memory
from rankone.algorithms.finite.mdp import FiniteMDP
from rankone.algorithms.finite.problem import EvaluationProblem
from rankone.environments import checks


def chain_walk(
    states: int, rewarded: Sequence[int], gamma: float, success: float = 0.9
) -> FiniteMDP:
    """The chain of Lagoudakis and Parr (2003). Action 0 is left and 1 is right.

    A move that fails goes the other way, and the ends are walls. Leaving a `rewarded` state,
    counted from 0, pays 1.
    """
    places = np.arange(checks.whole("states", states))
    if not np.isin(rewarded, places).all():
        raise ValueError(f"rewarded states must be from 0 to {states - 1}, not {rewarded}")
    left, right = (np.eye(states)[np.clip(places + step, 0, states - 1)] for step in (-1, 1))
    chance = checks.number("success", success, 0.0, 1.0)
    moves = [chance * left + (1 - chance) * right, chance * right + (1 - chance) * left]
    return FiniteMDP(np.stack(moves, axis=1), np.isin(places, rewarded), gamma)


def boyan_chain() -> EvaluationProblem:
    """Boyan's (2002) 13 states, with 4 interpolating features. The weights are (-24, -16, -8, 0)."""
    moves = 0.5 * (np.eye(13, k=-1) + np.eye(13, k=-2))
    moves[:, 0] = 0.0  # Reaching state 0 ends the episode.
    mdp = FiniteMDP(moves[:, None], [0, -2] + [-3] * 11, 1.0, start=np.eye(13)[12])
    distances = np.abs(np.arange(13)[:, None] - [12, 8, 4, 0])
    return EvaluationProblem(mdp, np.clip(1 - distances / 4, 0, None))


def baird_star() -> EvaluationProblem:
    """Baird's (1995) counterexample: all values are 0, and off-policy TD diverges."""
    moves = np.zeros((7, 2, 7))
    moves[:, 0, :6], moves[:, 1, 6] = 1 / 6, 1.0
    features = np.column_stack([np.diag([2.0] * 6 + [1.0]), [1.0] * 6 + [2.0]])
    mdp, behaviour = FiniteMDP(moves, np.zeros(7), 0.99), [[6 / 7, 1 / 7]] * 7
    return EvaluationProblem(mdp, features, [1] * 7, behaviour, initial=[1] * 6 + [10, 1])


def random_problem(
    states: int = 30,
    actions: int = 4,
    n_features: int = 8,
    gamma: float = 0.95,
    *,
    off_policy: bool = False,
    action_values: bool = False,
    seed: int = 0,
) -> EvaluationProblem:
    """A random MDP and policy, with a constant and random features. Off-policy, actions are uniform."""
    states, actions = checks.whole("states", states), checks.whole("actions", actions)
    memory.require(32.0 * actions * states**2, f"{states:,} states")
    generator = np.random.default_rng(seed)
    moves = generator.dirichlet(np.full(states, min(1.0, 2 / states)), (states, actions))
    mdp = FiniteMDP(moves, generator.random((states, actions)), gamma)
    policy = generator.dirichlet(np.full(actions, 2.0), states)
    shape = (states, actions) if action_values else (states,)
    features = generator.normal(size=(*shape, checks.whole("n_features", n_features)))
    features[..., 0] = 1.0
    return EvaluationProblem(mdp, features, policy, mdp.policy() if off_policy else None)


def _polynomial_chain(states: int, rewarded: Sequence[int], degree: int) -> EvaluationProblem:
    features = np.vander(np.linspace(-1, 1, states), degree + 1, increasing=True)
    return EvaluationProblem(chain_walk(states, rewarded, 0.9), features)


def _gaussian_chain() -> EvaluationProblem:
    bumps = np.exp(-0.5 * ((np.arange(50)[:, None] - np.linspace(0, 49, 10)) / 4) ** 2)
    return EvaluationProblem(chain_walk(50, [9, 40], 0.8), np.column_stack([np.ones(50), bumps]))


# The three chains have Lagoudakis and Parr's features, and the policy that moves at random.
PROBLEMS: dict[str, Callable[[], EvaluationProblem]] = {
    "boyan": boyan_chain,
    "chain-4": lambda: _polynomial_chain(4, [1, 2], 2),
    "chain-20": lambda: _polynomial_chain(20, [0, 19], 4),
    "chain-50": _gaussian_chain,
    "baird": baird_star,
    "random": random_problem,
    "random-off-policy": lambda: random_problem(off_policy=True),
}


def evaluation_problem(name: str) -> EvaluationProblem:
    """One of `PROBLEMS`, by name."""
    return PROBLEMS[checks.known("problem", name, PROBLEMS)]()
