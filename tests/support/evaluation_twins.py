"""Short, obviously right NumPy forms of the estimators, and samples to try them on."""

import numpy as np


def samples(steps, size, seed=0):
    """(features, rewards, next features, terminated, truncated) of one trajectory."""
    generator = np.random.default_rng(seed)
    features = generator.normal(size=(steps + 1, size))
    terminated, truncated = generator.random((2, steps)) < 0.05
    return features[:-1], generator.normal(size=steps), features[1:], terminated, truncated


def steps(given, gamma, lam, ratios=None, action_values=False):
    """(trace, difference, reward) for each row."""
    trace = 0.0
    for t, (now, reward, then, terminated, truncated) in enumerate(zip(*given, strict=True)):
        ratio = 1.0 if ratios is None else ratios[t]
        trace = gamma * lam * ratio * trace + (now if action_values else ratio * now)
        yield trace, now - (0.0 if terminated else gamma) * then, reward
        if terminated or truncated:
            trace = 0.0


def lstd(given, gamma, lam, ridge, forgetting=1.0, **options):
    size = given[0].shape[1]
    matrix, vector = ridge * np.eye(size), np.zeros(size)
    for trace, difference, reward in steps(given, gamma, lam, **options):
        matrix = forgetting * matrix + np.outer(trace, difference)
        vector = forgetting * vector + reward * trace
    return np.linalg.solve(matrix, vector)
