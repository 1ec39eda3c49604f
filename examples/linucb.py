"""LinUCB (Li et al. 2010) on rankone's kernels, inside your own njit loop."""

import numpy as np
from numba import njit

from rankone import kernels


@njit
def linucb(inverses, truth, rounds, rng):
    """Each arm has a ridge regression. Returns the regret of each round."""
    arms, size = truth.shape
    weights, gain, regret = np.zeros((arms, size)), np.empty(size), np.empty(rounds)
    context, scores = np.empty(size), np.empty(arms)
    for t in range(rounds):
        for i in range(size):
            context[i] = kernels.normal(rng)
        for arm in range(arms):
            # With a weight of 0, the update changes nothing and still gives x^T P x.
            variance = kernels.update_symmetric(inverses[arm], context, 0.0, gain).quadratic
            scores[arm] = weights[arm] @ context + np.sqrt(variance)
        arm, means = scores.argmax(), truth @ context
        kernels.update_symmetric(inverses[arm], context, 1.0, gain)
        weights[arm] += gain * (means[arm] + 0.5 * kernels.normal(rng) - weights[arm] @ context)
        regret[t] = means.max() - means[arm]
    return regret


truth = np.random.default_rng(0).normal(size=(5, 12))
inverses = kernels.track_inverse(np.eye(12), symmetric=True, runs=5)
regret = linucb(inverses, truth, 10_000, kernels.streams(seed=0, runs=[0])[0])
print(
    f"Regret per round: {regret[:100].mean():.3f} at first, {regret[-1000:].mean():.5f} in the end"
)
