"""The error bounds of Zhong, Liu, Zhang and Fu (2018), Theorems 1 and 2, as they are printed.

Theorem 1 falls as 1 / n, faster than any sampled estimate can, so it fails for large n.
"""

import math
from typing import NamedTuple

import numpy as np

from rankone.algorithms.finite.problem import EvaluationProblem
from rankone.environments import checks


class BoundTerms(NamedTuple):
    """What the bounds need to know of a problem."""

    n_features: int  # d
    feature_bound: float  # L
    reward_bound: float  # R_max
    smallest_eigenvalue: float  # nu, of the Gram matrix
    gamma: float
    approximation_error: float = 0.0  # |V - Pi V|

    @classmethod
    def of(cls, problem: EvaluationProblem) -> "BoundTerms":
        """The terms of a finite problem."""
        return cls(
            problem.n_features,
            float(np.abs(problem.features).max()),
            float(np.abs(problem.mdp.rewards).max()),
            float(np.linalg.eigvalsh(problem.gram)[0]),
            problem.gamma,
            float(problem.value_error(problem.best_fit())),
        )


def model_error_bound(terms: BoundTerms, samples: int, lam: float = 0.0) -> float:
    """Theorem 1 (Eq. 48): how far the model's values may be from LSTD's limit."""
    for name, value in terms._asdict().items():
        checks.number(name, value, 0.0, above=name == "smallest_eigenvalue")
    size, features, rewards, eigenvalue, gamma, _ = terms
    if gamma >= 1:
        raise ValueError(f"the bounds need gamma below 1, not {gamma}")
    steps, decay = checks.whole("samples", samples, 2) - 1, gamma * checks.number("lam", lam, 0, 1)
    numerator = math.sqrt(size) * features * (4 * rewards / (1 - gamma) + rewards + 1)
    return numerator / (math.sqrt(eigenvalue) * (1 - gamma) * steps * (1 - decay))


def global_error_bound(
    terms: BoundTerms,
    samples: int,
    lam: float = 0.0,
    *,
    delta: float = 0.05,
    beta: float,
    b: float,
    kappa: float,
    remainder: float = 0.0,
) -> float:
    """Theorem 2 (Eq. 49): the distance from the true values, with probability 1 - delta.

    The chain's mixing coefficients must be at most beta * exp(-b * i^kappa) at lag i.
    `remainder` is h(n, delta), which the paper gives only as an order.
    """
    model = model_error_bound(terms, samples, lam)
    size, features, rewards, eigenvalue, gamma, approximation = terms
    steps, decay = samples - 1, gamma * lam
    confidence = math.log(8 * steps**2 / checks.number("delta", delta, 0.0, 1.0, above=True))
    logarithm = confidence + math.log(max(4 * math.e**2, steps * checks.positive("beta", beta)))
    slowness = max(logarithm / checks.positive("b", b), 1) ** (1 / checks.positive("kappa", kappa))
    memory = math.ceil(math.log(steps) / -math.log(decay)) if decay else 0
    root = (1 + memory) * 32 * logarithm * slowness + checks.number("remainder", remainder, 0.0)
    scale = 4 * rewards * size * features**2 / ((1 - gamma) ** 2 * eigenvalue)
    return (1 - decay) / (1 - gamma) * approximation + model + scale * math.sqrt(root / steps)
