"""asv benchmarks of the public kernels and the feature maps."""

import numba
import numpy as np

import rankone
from rankone import kernels

CALLS = 1000


def _case(name, size):
    """A kernel, and arguments for it."""
    x, out = np.random.default_rng(0).random(size) / size, np.zeros(size)
    return getattr(kernels, name.removesuffix("32")), {
        "sherman_morrison": lambda: (np.eye(size), x, x),
        "update_inverse": lambda: (kernels.track_inverse(np.eye(size)), x, x, out),
        "update_symmetric": lambda: (
            kernels.track_inverse(np.eye(size), symmetric=True),
            x,
            1.0,
            out,
        ),
        "update_root": lambda: (np.eye(size), x, out),
        "update_root32": lambda: (np.eye(size, dtype=np.float32), x.astype(np.float32), out),
        "update_trace": lambda: (out, x, 0.5),
        "rbf": lambda: (x[:2], np.column_stack([x, x[::-1]]), np.ones(2), out),
    }[name]()


class Kernel:
    """1,000 calls."""

    params = (
        [
            "sherman_morrison",
            "update_inverse",
            "update_symmetric",
            "update_root",
            "update_root32",
            "update_trace",
            "rbf",
        ],
        [9, 25, 143, 429],
    )
    param_names = ("kernel", "size")

    def setup(self, name, size):
        kernel, self.arguments = _case(name, size)

        @numba.njit
        def loop(*arguments):
            for _ in range(CALLS):
                kernel(*arguments)

        self.kernel, self.loop = kernel, loop
        loop(*self.arguments)
        kernel(*self.arguments)

    def time_from_njit(self, name, size):
        self.loop(*self.arguments)

    def time_from_python(self, name, size):
        for _ in range(CALLS):
            self.kernel(*self.arguments)


class BatchKernel:
    """One update of each inverse."""

    params = ([1, 10_000], [9, 36])
    param_names = ("runs", "size")

    def setup(self, runs, size):
        self.general = kernels.track_inverse(np.eye(size), runs=runs)
        self.symmetric = kernels.track_inverse(np.eye(size), symmetric=True, runs=runs)
        self.x, self.gains = np.random.default_rng(0).random((2, runs, size))
        self.weights = np.ones(runs)
        self.time_general(runs, size)
        self.time_symmetric(runs, size)

    def time_general(self, runs, size):
        kernels.update_inverse_batch(self.general, self.x, self.x, self.gains)

    def time_symmetric(self, runs, size):
        kernels.update_symmetric_batch(self.symmetric, self.x, self.weights, self.gains)


class Random:
    """100,000 draws."""

    def setup(self):
        self.stream = kernels.streams(0, [0])[0]
        self.normal = numba.njit(lambda s: sum([kernels.normal(s) for _ in range(100_000)]))
        self.time_normal()

    def time_normal(self):
        self.normal(self.stream)


BOX = [0, 0], [1, 1]
MAPS = {
    "rbf-grid-25": lambda: rankone.RBFGrid.over(*BOX, 5),
    "rbf-grid-143": lambda: rankone.RBFGrid.over(*BOX, [13, 11]),
    "rbf-100": lambda: rankone.RBF(np.random.default_rng(0).random((100, 2)), 0.1),
    "fourier-64": lambda: rankone.Fourier(*BOX, 7),
    "random-fourier-64": lambda: rankone.RandomFourier(2, 64),
    "polynomial-21": lambda: rankone.Polynomial(*BOX, 5),
    "tiles-128": lambda: rankone.TileCoding(*BOX, 4, 8),
}


class Features:
    params = (list(MAPS), [1, 10_000])
    param_names = ("map", "rows")

    def setup(self, name, rows):
        self.features, self.points = MAPS[name](), np.random.default_rng(0).random((rows, 2))
        self.time_call(name, rows)

    def time_call(self, name, rows):
        self.features(self.points)
