"""rankone's estimators and LSPI beside their peers, for `bench.compare`. Times are per unit."""

import functools
import importlib.util

import numpy as np

from bench import logs
from bench.peers import batch_lstd
from bench.peers import recursive_lstd as recursive
from bench.peers.turns import best_times, race
from rankone.algorithms.offline import LSPI, LSTD, RecursiveLSTD, RecursiveLSTDBatch
from rankone.environments.features import RBFGrid

SETTINGS = recursive.GAMMA, recursive.LAM, recursive.RIDGE
_CALLS = 2000


def _with_jax(ways, make, *arrays):
    """`ways`, and JAX's, whose input is on its device before the clock starts."""
    if importlib.util.find_spec("jax"):
        import jax

        function = make()
        given = jax.device_put(arrays)
        ways["JAX"] = lambda: np.asarray(function(*given))
    return ways


def _samples(runs, steps, size):
    generator = np.random.default_rng(size)
    features = generator.random((runs, steps + 1, size)) / np.sqrt(size)
    return features[:, :-1].copy(), generator.normal(size=(runs, steps)), features[:, 1:].copy()


def _one_run(size):
    """Samples, and our way to learn from them."""
    given = _samples(1, int(np.clip(1e8 // size**2, 1000, 10_000)), size)
    estimator = RecursiveLSTD(size, *SETTINGS)
    return given, lambda: estimator.fit(*(x[0] for x in given)).weights[None]


def recursive_lstd(size):
    """One run of recursive LSTD(lambda)."""
    given, ours = _one_run(size)
    ways = {
        "rankone": ours,
        "NumPy": lambda: recursive.blas(*given),
        "numba": lambda: recursive.loops(*given),
    }
    return race(_with_jax(ways, lambda: recursive.jax_scan(False), *given), given[1].size)


def recursive_lstd_flop(size, side=500):
    """The time for an operation beside dgemm's, so the ratio is our share of dgemm's rate.

    A sample counts as 6 size^2: a multiplication and an addition for each entry of the inverse, in
    each of P z, v^T P and the correction. Padding, checks and work on vectors count for nothing.
    """
    (given, ours), (left, right, out) = _one_run(size), np.ones((3, side, side))
    ways = {"rankone": ours, "dgemm": lambda: np.matmul(left, right, out=out)}
    counts = {"rankone": 6 * size**2 * given[1].size, "dgemm": 2 * side**3}
    return {way: seconds / counts[way] for way, seconds in best_times(ways, 1, rounds=15).items()}


def recursive_lstd_runs(size, runs=256, steps=400):
    """A batch of runs of recursive LSTD(lambda)."""
    given = _samples(runs, steps, size)
    estimator = RecursiveLSTDBatch(runs, size, *SETTINGS)
    ways = {
        "rankone": lambda: estimator.fit(*given).weights,
        "NumPy": lambda: recursive.numpy_across_runs(*given),
        "numba": lambda: recursive.loops(*given),
        "numba, runs innermost": lambda: recursive.loops_across_runs(*given),
    }
    return race(_with_jax(ways, lambda: recursive.jax_scan(True), *given), runs * steps, rounds=5)


def _pole(steps, count):
    data = logs.random_steps(logs.lagoudakis_pole(), steps, seed=0)
    features = RBFGrid.over(data.observations.min(axis=0), data.observations.max(axis=0), count)
    description = features.describe()
    return (
        data,
        features,
        batch_lstd.Grid(*(np.array(description[k]) for k in ("centres", "widths"))),
    )


def lstd_from_observations(count, steps=200_000):
    """LSTD(0) on pole steps, with `count` x `count` RBFs."""
    data, features, grid = _pole(steps, count)
    estimator = LSTD(features.size, batch_lstd.GAMMA, ridge=batch_lstd.RIDGE)
    ways = {
        "rankone": lambda: estimator.fit_transitions(data, features).weights,
        "NumPy": lambda: batch_lstd.lstd_numpy(grid, data),
        "numba": lambda: batch_lstd.lstd_numba(grid, data),
    }
    arrays = data.observations, data.rewards, data.next_observations, data.terminated
    blocks = [array.reshape(-1, 1000, *array.shape[1:]) for array in arrays]
    return race(_with_jax(ways, batch_lstd.lstd_jax, grid, *blocks), steps)


def lspi(steps, count=9):
    """Offline LSPI to convergence on pole steps, with `count` x `count` RBFs for 3 actions."""
    data, features, grid = _pole(steps, count)
    agent = LSPI(batch_lstd.GAMMA, features, ridge=batch_lstd.RIDGE).fit(data)
    peer = functools.partial(batch_lstd.lspi_numpy, grid, data, agent.baseline)
    ways = {
        "rankone": lambda: agent.fit(data).weights,
        "NumPy, by blocks": lambda: peer(incremental=False),
        "NumPy, by blocks and changes": lambda: peer(incremental=True),
    }
    if steps <= 100_000:  # Beyond that it needs gigabytes.
        ways["NumPy, dense"] = lambda: batch_lstd.lspi_dense(grid, data, agent.baseline)
    return race(ways, steps, rounds=15 if steps < 100_000 else 3, tolerance=1e-3)


def update_call(size=25):
    """`RecursiveLSTD.update`, called from Python."""
    rows = list(zip(*(x[0] for x in _samples(1, _CALLS, size)), strict=True))

    def ours():
        estimator = RecursiveLSTD(size, *SETTINGS)
        for features, reward, following in rows:
            estimator.update(features, reward, following)
        return estimator.weights

    def lines():
        inverse, weights, trace = np.eye(size) / recursive.RIDGE, np.zeros(size), np.zeros(size)
        for features, reward, following in rows:
            trace, difference = (
                recursive.DECAY * trace + features,
                features - recursive.GAMMA * following,
            )
            gain = inverse.dot(trace)
            gain /= 1 + difference.dot(gain)
            weights += gain * (reward - difference.dot(weights))
            inverse -= gain[:, None] * difference.dot(inverse)
        return weights

    return race({"rankone": ours, "NumPy": lines}, _CALLS)


def predict_call():
    """`LSPI.predict` for one observation, with 25 RBFs, called from Python."""
    data, features, grid = _pole(10_000, 5)
    agent = LSPI(features=features).fit(data)
    points, weights, choices = list(data.observations[:_CALLS]), agent.weights, agent.actions
    centres = np.stack(np.meshgrid(*grid.centres, indexing="ij"), axis=-1).reshape(-1, 2)
    factors = -0.5 / grid.widths**2

    def lines(point):
        gaps = point - centres  # The largest value is the same without normalising.
        return choices[weights.dot(np.exp((gaps * gaps).dot(factors))).argmax()]

    ways = {"rankone": agent.predict, "NumPy": lines}
    return race(
        {name: lambda way=way: list(map(way, points)) for name, way in ways.items()}, _CALLS
    )


def value_call(size=25):
    """An estimator's `predict` for one row of features, called from Python."""
    given = [x[0] for x in _samples(1, _CALLS, size)]
    estimator = RecursiveLSTD(size, *SETTINGS).fit(*given)
    rows, weights, predict = list(given[0]), estimator.weights, estimator.predict
    ways = {
        "rankone": lambda: [predict(row) for row in rows],
        "NumPy": lambda: [weights.dot(row) for row in rows],
    }
    return race(ways, _CALLS)


CASES = {
    recursive_lstd: [36, 81, 143, 256, 429, 1000],
    recursive_lstd_flop: [36, 81, 143, 256, 429, 1000],
    recursive_lstd_runs: [4, 9, 16, 25, 35],
    lstd_from_observations: [5, 9, 12],
    lspi: [10_000, 1_000_000],
    update_call: [25],
    predict_call: [None],
    value_call: [25],
}
