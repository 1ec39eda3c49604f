"""asv benchmarks of the policy-evaluation estimators."""

import numpy as np

from rankone.algorithms import offline


def _samples(*shape):
    generator = np.random.default_rng(0)
    now, then = generator.random((2, *shape)) / np.sqrt(shape[-1])
    return now, generator.normal(size=shape[:-1]), then


class Fit:
    """2,000 samples, and the weights."""

    params = (["LSTD", "RecursiveLSTD", "ILSTD", "LSPE", "BRM", "TD"], [25, 143, 429])
    param_names = ("method", "features")

    def setup(self, method, size):
        self.samples, self.estimator = (
            _samples(2000, size),
            getattr(offline, method)(size, 0.9, 0.5),
        )
        self.time_fit(method, size)

    def time_fit(self, method, size):
        return self.estimator.fit(*self.samples).weights


class Runs:
    """256 runs of 200 samples."""

    params = (4, 16, 35)
    param_names = ("features",)

    def setup(self, size):
        self.samples, self.batch = _samples(256, 200, size), offline.RecursiveLSTDBatch(256, size)
        self.time_fit(size)

    def time_fit(self, size):
        self.batch.fit(*self.samples)


class Call:
    """One step from Python."""

    def setup(self):
        self.sample, self.estimator = [x[0] for x in _samples(1, 25)], offline.RecursiveLSTD(25)
        self.time_update()

    def time_update(self):
        self.estimator.update(*self.sample)
