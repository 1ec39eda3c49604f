"""Recursive LSTD(lambda) as one would write it without rankone.

Each takes features and next features (runs, n, d) and rewards (runs, n), and returns weights.
"""

import functools

import numba
import numpy as np

GAMMA, LAM, RIDGE = 0.9, 0.5, 1.0
DECAY = GAMMA * LAM


def blas(features, rewards, next_features):
    """One run at a time, with level-2 BLAS in place."""
    from scipy.linalg.blas import dgemv, dger

    size, out = features.shape[2], []
    for rows, paid, differences in zip(
        features, rewards, features - GAMMA * next_features, strict=True
    ):
        inverse, weights, trace = np.eye(size, order="F") / RIDGE, np.zeros(size), np.zeros(size)
        for row, reward, difference in zip(rows, paid, differences, strict=True):
            trace *= DECAY
            trace += row
            column, mixed = dgemv(1.0, inverse, trace), dgemv(1.0, inverse, difference, trans=1)
            factor = 1 / (1 + difference.dot(column))
            weights += factor * (reward - difference.dot(weights)) * column
            dger(-factor, column, mixed, a=inverse, overwrite_a=True)
        out.append(weights)
    return np.array(out)


def numpy_across_runs(features, rewards, next_features):
    """All runs at once, with runs innermost."""
    runs, _, size = features.shape
    rows = features.transpose(1, 2, 0).copy()
    differences = rows - GAMMA * next_features.transpose(1, 2, 0)
    inverse = np.repeat(np.eye(size)[..., None] / RIDGE, runs, axis=2)
    weights, trace = np.zeros((2, size, runs))
    for row, reward, difference in zip(rows, rewards.T, differences, strict=True):
        trace = DECAY * trace + row
        gain = np.einsum("ijr,jr->ir", inverse, trace)
        gain /= 1 + np.einsum("ir,ir->r", difference, gain)
        weights += gain * (reward - np.einsum("ir,ir->r", difference, weights))
        inverse -= gain[:, None] * np.einsum("ir,ijr->jr", difference, inverse)
    return weights.T


@numba.njit(fastmath=True, error_model="numpy")
def loops(features, rewards, next_features):
    """One run at a time: one pass for both products, and one for the correction."""
    runs, steps, size = features.shape
    out = np.zeros((runs, size))
    difference, column, mixed = np.zeros(size), np.zeros(size), np.zeros(size)
    for run in range(runs):
        inverse, weights, trace = np.eye(size) / RIDGE, out[run], np.zeros(size)
        for t in range(steps):
            error, denominator = rewards[run, t], 1.0
            for i in range(size):
                trace[i] = DECAY * trace[i] + features[run, t, i]
                difference[i] = features[run, t, i] - GAMMA * next_features[run, t, i]
                error -= difference[i] * weights[i]
                mixed[i] = 0.0
            for i in range(size):
                product, factor = 0.0, difference[i]
                for j in range(size):
                    product += inverse[i, j] * trace[j]
                    mixed[j] += factor * inverse[i, j]
                column[i] = product
                denominator += factor * product
            for i in range(size):
                gain = column[i] / denominator
                weights[i] += gain * error
                for j in range(size):
                    inverse[i, j] -= gain * mixed[j]
    return out


@numba.njit(fastmath=True, error_model="numpy")
def loops_across_runs(features, rewards, next_features):
    """64 runs at a time, innermost, for the compiler to vectorise. `runs` is a multiple of 64."""
    runs, steps, size = features.shape
    out, width = np.zeros((runs, size)), min(runs, 64)
    difference, column = np.zeros((size, width)), np.zeros((size, width))
    mixed, error, denominator = np.zeros((size, width)), np.zeros(width), np.zeros(width)
    for first in range(0, runs, width):
        inverse = np.zeros((size, size, width))
        weights, trace = np.zeros((size, width)), np.zeros((size, width))
        for i in range(size):
            inverse[i, i] = 1 / RIDGE
        for t in range(steps):
            for r in range(width):
                error[r], denominator[r] = rewards[first + r, t], 1.0
                for i in range(size):
                    now = features[first + r, t, i]
                    trace[i, r] = DECAY * trace[i, r] + now
                    difference[i, r] = now - GAMMA * next_features[first + r, t, i]
            column[:], mixed[:] = 0.0, 0.0
            for i in range(size):
                for j in range(size):
                    for r in range(width):
                        column[i, r] += inverse[i, j, r] * trace[j, r]
                        mixed[j, r] += difference[i, r] * inverse[i, j, r]
                for r in range(width):
                    denominator[r] += difference[i, r] * column[i, r]
                    error[r] -= difference[i, r] * weights[i, r]
            for i in range(size):
                for r in range(width):
                    column[i, r] /= denominator[r]
                    weights[i, r] += column[i, r] * error[r]
                for j in range(size):
                    for r in range(width):
                        inverse[i, j, r] -= column[i, r] * mixed[j, r]
        out[first : first + width] = weights.T
    return out


@functools.cache
def jax_scan(across_runs):
    """`scan` over the steps, under `vmap` if `across_runs`. It takes JAX's own arrays."""
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)

    def step(state, sample):
        (inverse, weights, trace), (row, reward, following) = state, sample
        trace, difference = DECAY * trace + row, row - GAMMA * following
        column = inverse @ trace
        gain = column / (1 + difference @ column)
        weights += gain * (reward - difference @ weights)
        return (inverse - jnp.outer(gain, difference @ inverse), weights, trace), None

    def run(*samples):
        size = samples[0].shape[1]
        start = jnp.eye(size) / RIDGE, jnp.zeros(size), jnp.zeros(size)
        return jax.lax.scan(step, start, samples)[0][1]

    return jax.jit(jax.vmap(run) if across_runs else lambda *x: run(*(a[0] for a in x))[None])
