"""Timing ways to do the same thing, in turns, after checking that they agree."""

import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

Ways = Mapping[str, Callable[[], Any]]


def _pause(seconds: float = 0.02) -> None:
    """Let JAX's threads finish freeing memory. A sleep would leave the core cold for the next way."""
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        pass


def best_times(ways: Ways, units: float, rounds: int = 7) -> dict[str, float]:
    """The best seconds per unit of each way."""
    best = dict.fromkeys(ways, np.inf)
    for _ in range(rounds):
        began = time.perf_counter()
        for name, way in ways.items():
            start = time.perf_counter()
            way()
            best[name] = min(best[name], (time.perf_counter() - start) / units)
        # After a brief round JAX has little to free, and a pause would only cool the caches.
        if time.perf_counter() - began > 0.01 and any("JAX" in name for name in ways):
            _pause()
    return best


def race(ways: Ways, units: float, rounds: int = 7, tolerance: float = 1e-6) -> dict[str, float]:
    """Like `best_times`, but each way must return what the first one does."""
    results = [np.asarray(way()) for way in ways.values()]
    for name, result in zip(ways, results, strict=True):
        limit = tolerance * np.abs(results[0]).max()
        np.testing.assert_allclose(result, results[0], rtol=0, atol=limit, err_msg=name)
    return best_times(ways, units, rounds)
