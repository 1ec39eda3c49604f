"""The interquartile mean and its bootstrap interval (Agarwal et al. 2021).

A run that failed has an infinite value. It is sorted with the others, so the mean is finite
as long as at most a quarter failed.
"""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rankone.kernels.jit import Array

RESAMPLES, _FEWEST_RESAMPLES, _MOST_DRAWS = 2000, 200, 20_000_000
_CHUNK = 1 << 19  # Numbers in a temporary array.


class Estimate(NamedTuple):
    """An interquartile mean, and its 95% interval."""

    value: Array
    low: Array
    high: Array


def iqm(values: Array, trim: float = 0.25) -> Array:
    """The mean along the last axis, without the share `trim` at each end."""
    count = values.shape[-1]
    cut = int(trim * count)
    return np.asarray(np.sort(values)[..., cut : count - cut].mean(axis=-1))


def _resample_weights(count: int, trim: float) -> Iterator[Array]:
    """Blocks of rows, each the weights that one resample's IQM gives to the sorted values."""
    generator, cut = np.random.default_rng(0), int(trim * count)
    resamples = int(np.clip(_MOST_DRAWS // count, _FEWEST_RESAMPLES, RESAMPLES))
    for first in range(0, resamples, block := max(1, _CHUNK // count)):
        rows = min(block, resamples - first)
        draws = generator.integers(count, size=(rows, count)) + count * np.arange(rows)[:, None]
        ranks = np.bincount(draws.ravel(), minlength=rows * count).reshape(rows, -1).cumsum(axis=1)
        yield np.diff(ranks.clip(cut, count - cut), prepend=cut) / (count - 2 * cut)


def estimate(values: Array, trim: float = 0.25) -> Estimate:
    """For each row of `values` (..., runs), by the percentile bootstrap. One run has no interval.

    All rows share the resamples, so a row's interval does not depend on the others.
    """
    count, value = values.shape[-1], iqm(values, trim)
    bounds = np.full((2, value.size), np.nan)
    rows = np.sort(values).reshape(-1, count)
    weights = functools.partial(_resample_weights, count, trim)
    kept = list(weights()) if count * RESAMPLES <= 8 * _CHUNK else None
    for first in range(0, len(rows) * (count > 1), block := _CHUNK // RESAMPLES):
        part = rows[first : first + block]
        means = np.hstack([_weighted(part, each) for each in kept or weights()])
        means.sort()
        tail = means.shape[1] // 40
        bounds[:, first : first + block] = means[:, [tail, -1 - tail]].T
    return Estimate(value, *bounds.reshape(2, *value.shape))


def _weighted(rows: Array, weights: Array) -> Array:
    """rows @ weights.T, in which a weight of 0 hides an infinity, and equal values stay exact."""
    finite = np.isfinite(rows)
    middle = np.nan_to_num(rows[:, [rows.shape[1] // 2]], posinf=0.0, neginf=0.0)
    # einsum adds in one order, whatever the number of rows or of BLAS threads.
    means = middle + np.einsum("rn,bn->rb", np.where(finite, rows - middle, 0.0), weights)
    for infinity in -np.inf, np.inf:
        if (failed := rows == infinity).any():
            means[failed @ weights.T > 0] = infinity
    return np.asarray(means)
