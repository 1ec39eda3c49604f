"""LSTD and LSPI from observations, as one would write them without rankone.

All use normalised RBFs on a grid over two axes, computed as the outer product of each axis's own.
"""

import functools
from typing import NamedTuple

import numba
import numpy as np

GAMMA, RIDGE = 0.95, 0.1
BLOCK = 2048


class Grid(NamedTuple):
    centres: np.ndarray  # (2, count)
    widths: np.ndarray  # (2,)


def encode(grid, points, xp=np):
    """Features (d, n), which NumPy makes faster than (n, d)."""
    bumps = xp.exp(
        -0.5 * ((points.T[:, None] - grid.centres[..., None]) / grid.widths[:, None, None]) ** 2
    )
    bumps = bumps * (1 / bumps.sum(axis=1, keepdims=True))
    return (bumps[0][:, None] * bumps[1]).reshape(-1, len(points))


def _own_rows(data):
    """The rows whose next observation is needed, and is not the following row's observation."""
    return data.ends() & ~data.terminated


def lstd_numpy(grid, data):
    """Blocks that fit the cache, each observation encoded once, and one product a block."""
    size, own = grid.centres.shape[1] ** 2, _own_rows(data)
    matrix, vector = RIDGE * np.eye(size), np.zeros(size)
    discounts, points = -GAMMA * ~data.terminated, np.vstack([data.observations, [0, 0]])
    length = min(BLOCK, 40_000 // size)
    for start in range(0, len(data), length):
        rows, both = slice(start, start + length), encode(grid, points[start : start + length + 1])
        now, difference = both[:, :-1], both[:, 1:] * discounts[rows]
        if len(cut := np.flatnonzero(own[rows])):
            difference[:, cut] = -GAMMA * encode(grid, data.next_observations[start + cut])
        difference += now
        matrix += now @ difference.T
        vector += now @ data.rewards[rows]
    return np.linalg.solve(matrix, vector)


@numba.njit(fastmath=True, error_model="numpy", inline="always")
def _encode_one(centres, widths, point, bumps, out):
    count = centres.shape[1]
    scale = 1.0
    for axis in range(2):
        total = 0.0
        for c in range(count):
            bumps[axis, c] = np.exp(-0.5 * ((point[axis] - centres[axis, c]) / widths[axis]) ** 2)
            total += bumps[axis, c]
        scale /= total
    for i in range(count):
        for j in range(count):
            out[i * count + j] = scale * bumps[0, i] * bumps[1, j]


@numba.njit(fastmath=True, error_model="numpy")
def _lstd_loops(centres, widths, points, rewards, following, terminated, ends):
    size = centres.shape[1] ** 2
    matrix, vector, bumps = RIDGE * np.eye(size), np.zeros(size), np.empty_like(centres)
    now, difference, then = np.empty((256, size)), np.empty((256, size)), np.empty(size)
    for start in range(0, len(points), 256):
        count = min(256, len(points) - start)
        for row in range(count):
            t = start + row
            if t == 0 or ends[t - 1]:
                _encode_one(centres, widths, points[t], bumps, then)
            for i in range(size):
                now[row, i] = then[i]
            if not terminated[t]:
                _encode_one(centres, widths, following[t], bumps, then)
            discount = 0.0 if terminated[t] else GAMMA
            for i in range(size):
                difference[row, i] = now[row, i] - discount * then[i]
                vector[i] += rewards[t] * now[row, i]
        matrix += now[:count].T @ difference[:count]
    return np.linalg.solve(matrix, vector)


def lstd_numba(grid, data):
    """Plain loops for the features, each observation encoded once, and BLAS for the products."""
    arrays = data.observations, data.rewards, data.next_observations, data.terminated
    return _lstd_loops(*grid, *arrays, data.ends())


@functools.cache
def lstd_jax():
    """A `scan` over blocks. It takes a grid, and four of JAX's arrays that are cut into blocks."""
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)

    def run(grid, *blocks):
        def add(sums, block):
            points, rewards, following, terminated = block
            now, then = encode(grid, points, jnp), encode(grid, following, jnp)
            difference = now - GAMMA * ~terminated * then
            return (sums[0] + now @ difference.T, sums[1] + now @ rewards), None

        size = grid.centres.shape[1] ** 2
        return jnp.linalg.solve(
            *jax.lax.scan(add, (RIDGE * jnp.eye(size), jnp.zeros(size)), blocks)[0]
        )

    return jax.jit(run)


def lspi_numpy(grid, data, baseline, incremental):
    """Weights (actions, d). Features are made once, and products are made block by block.

    If `incremental`, only the steps whose greedy action changed are summed again.
    """
    choices, codes = np.unique(data.actions, return_inverse=True)
    count, size = len(choices), grid.centres.shape[1] ** 2
    rewards = data.rewards - baseline * (1 - GAMMA * ~data.terminated)
    gram, vector = (
        RIDGE * np.eye(count * size).reshape(count, size, count, size),
        np.zeros((count, size)),
    )
    cross, blocks = np.zeros_like(gram), []
    for action in range(count):
        for ended in False, True:
            taken = np.flatnonzero((codes == action) & (data.terminated == ended))
            for start in range(0, len(taken), BLOCK):
                rows = taken[start : start + BLOCK]
                now = encode(grid, data.observations[rows])
                gram[action, :, action] += now @ now.T
                vector[action] += now @ rewards[rows]
                if not ended:
                    then = encode(grid, data.next_observations[rows])
                    cross[action, :, action] += now @ then.T
                    blocks.append((action, now.T.copy(), then.T.copy(), np.full(len(rows), action)))
    while True:
        matrix = (gram - GAMMA * cross).reshape(count * size, -1)
        weights, changes = np.linalg.solve(matrix, vector.ravel()).reshape(count, size), 0
        cross *= incremental
        for action, now, then, policy in blocks:
            greedy = (then @ weights.T).argmax(axis=1)
            moved = greedy != policy
            changes += np.count_nonzero(moved)
            keys = np.where(moved, policy * count + greedy, -1) if incremental else greedy
            for key in np.flatnonzero(np.bincount(keys + 1)[1:]):
                rows = np.flatnonzero(keys == key)
                product = now.take(rows, axis=0).T @ then.take(rows, axis=0)
                cross[action, :, key % count] += product
                if incremental:
                    cross[action, :, key // count] -= product
            policy[:] = greedy
        if changes <= 1e-4 * len(data):
            return weights


def lspi_dense(grid, data, baseline):
    """The usual vectorised form: state-action features, and one product in each iteration."""
    choices, codes = np.unique(data.actions, return_inverse=True)
    rows, live = np.arange(len(data)), ~data.terminated
    then = np.ascontiguousarray((encode(grid, data.next_observations) * live).T)
    now, chosen = np.zeros((2, len(data), len(choices), then.shape[1]))
    now[rows, codes] = encode(grid, data.observations).T
    now, policy = now.reshape(len(data), -1), codes
    gram = now.T @ now + RIDGE * np.eye(now.shape[1])
    vector = now.T @ (data.rewards - baseline * (1 - GAMMA * live))
    while True:
        chosen[rows, policy] = then
        matrix = gram - GAMMA * (now.T @ chosen.reshape(len(data), -1))
        chosen[rows, policy] = 0.0
        weights = np.linalg.solve(matrix, vector).reshape(len(choices), -1)
        policy, before = (then @ weights.T).argmax(axis=1), policy
        if np.count_nonzero((policy != before) & live) <= 1e-4 * len(data):
            return weights
