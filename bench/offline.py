"""asv benchmarks of offline LSPI and of reading logs."""

import tempfile
from pathlib import Path

from bench import logs
from rankone.algorithms import offline


class Fit:
    """LSPI with its defaults, on random pole steps."""

    params = (10_000, 1_000_000)
    param_names = ("steps",)

    def setup(self, steps):
        self.data = logs.random_steps(logs.lagoudakis_pole(), steps, seed=0)
        self.agent = offline.LSPI().fit(self.data[:1000])
        self.time_predict_one(steps)

    def time_fit(self, steps):
        offline.LSPI().fit(self.data)

    def peakmem_fit(self, steps):
        offline.LSPI().fit(self.data)

    def time_predict(self, steps):
        self.agent.predict(self.data.observations)

    def time_predict_one(self, steps):
        self.agent.predict(self.data.observations[0])


class Read:
    """100,000 transitions."""

    params = ("csv", "npz")
    param_names = ("format",)

    def setup(self, ending):
        self.folder = tempfile.TemporaryDirectory()
        self.path = Path(self.folder.name, f"log.{ending}")
        offline.write_transitions(
            logs.regulator_log(logs.sluggish, 0.3, 0, episodes=2000), self.path
        )

    def teardown(self, ending):
        self.folder.cleanup()

    def time_read(self, ending):
        offline.read_transitions(self.path)
