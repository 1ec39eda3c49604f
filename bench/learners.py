"""asv benchmarks of the online learners, through their classes and the command line."""

import tempfile
from pathlib import Path

import numpy as np

import rankone
from rankone.algorithms.registry import LEARNERS
from rankone.experiments.goals import GOALS

STEPWISE = ["dyna-lstd-pa", "online-lspi", "cacla", "dyna-lfa-ps", "dyna-q"]


class Step:
    """10,000 whole steps on one core."""

    params = (STEPWISE, ["pole", "maze", "pendulum", "robot"])
    param_names = ("learner", "task")

    def setup(self, learner, task):
        self.agent = LEARNERS[learner](task).compile()
        self.agent.learn(steps=1000)

    def time_learn(self, learner, task):
        self.agent.learn(steps=10_000, threads=1)


class Groups:
    """A million steps of CACLA, whose runs are small enough to step in groups."""

    params = (["pole", "pendulum"], [13, 10_000])
    param_names = ("task", "runs")

    def setup(self, task, runs):
        self.agent = rankone.CACLA(task, runs=runs).compile(threads=1)
        self.agent.learn(steps=1)

    def time_learn(self, task, runs):
        self.agent.learn(steps=1_000_000 // runs, threads=1)


class GPU:
    """1,000 steps in each run on a GPU, with the state's way there and back. Skipped without one."""

    params = (STEPWISE[:3], ["pole", "pendulum"], [128, 4096])
    param_names = ("learner", "task", "runs")
    timeout = 300

    def setup(self, learner, task, runs):
        self.agent = LEARNERS[learner](task, runs=runs)
        try:
            self.agent.learn(steps=1, device="cuda")
        except rankone.DeviceError as error:
            raise NotImplementedError from error  # This is how a benchmark asks to be skipped.

    def time_learn(self, learner, task, runs):
        self.agent.learn(steps=1000, device="cuda")


class RolloutPlanner:
    def setup(self):
        self.agent = rankone.DynaLSTDPA("pole", planner="rollouts").compile()
        self.agent.learn(steps=100)

    def time_learn(self):
        self.agent.learn(steps=10_000)


class Batch:
    """A million steps of Dyna-LSTD-PA on the pole, shared among the runs."""

    params = ([2, 100, 10_000], [1, 2])
    param_names = ("runs", "threads")

    def setup(self, runs, threads):
        self.agent = rankone.DynaLSTDPA("pole", runs=runs).compile(threads)
        self.agent.learn(steps=1)

    def time_learn(self, runs, threads):
        self.agent.learn(steps=1_000_000 // runs, threads=threads)

    def peakmem_learn(self, runs, threads):
        self.time_learn(runs, threads)


class Calls:
    """Single calls from Python."""

    def setup(self):
        self.agent, self.point = rankone.DynaLSTDPA("pole"), np.array([[0.1, 0.2]])
        self.points, self.folder = np.zeros((10_000, 2)), tempfile.TemporaryDirectory()
        self.path = Path(self.folder.name, "agent.npz")
        for call in self.time_learn_one_step, self.time_predict_one, self.time_act_and_observe:
            call()

    def teardown(self):
        self.folder.cleanup()

    def time_learn_one_step(self):
        self.agent.learn(steps=1)

    def time_predict_one(self):
        self.agent.predict(self.point)

    def time_predict_many(self):
        self.agent.predict(self.points)

    def time_act_and_observe(self):
        observation = self.point[0]
        self.agent.observe(observation, self.agent.act(observation), 1.0, observation)

    def time_evaluate(self):
        self.agent.evaluate(10)

    def time_save_and_load(self):
        self.agent.save(self.path)
        rankone.load(self.path)


class Gymnasium:
    """2,000 steps of CartPole-v1 in each run."""

    params = (1, 8)
    param_names = ("runs",)

    def setup(self, runs):
        self.agent = rankone.DynaLSTDPA("CartPole-v1", runs=runs)
        self.agent.learn(steps=300)

    def time_learn(self, runs):
        self.agent.learn(steps=2000)


class Samples:
    """The median over 20 runs of the real steps to converge."""

    params = (["pole", "maze", "pendulum", "robot", "robot-random"],)
    param_names = ("task",)
    unit = "samples"

    def track_dyna_lstd_pa(self, task):
        agent = rankone.DynaLSTDPA(GOALS[task].make(), runs=20, seed=1000)
        return float(np.median(GOALS[task].samples(agent.learn(15 if task == "pendulum" else 30))))


FIRST_STEP = "import rankone; rankone.DynaLSTDPA('pole').learn(steps=1)"
EMPTY_CACHE = """
import os, tempfile
cache = tempfile.TemporaryDirectory()
os.environ["NUMBA_CACHE_DIR"] = cache.name
"""


class Start:
    """From a new process."""

    repeat, timeout = 3, 180

    def setup(self):
        rankone.DynaLSTDPA("pole").learn(steps=1)

    def timeraw_import(self):
        return "import rankone"

    def timeraw_warm_first_step(self):
        return FIRST_STEP

    def timeraw_cold_first_step(self):
        return FIRST_STEP, EMPTY_CACHE


class Command:
    """`rankone train`, from a new process to its files."""

    params = (["pole --runs 1 --episodes 5", "pole", "CartPole-v1"],)
    param_names = ("arguments",)
    repeat, timeout = 3, 180

    def timeraw_train(self, arguments):
        return f"""
import tempfile
from rankone.experiments.cli import main
with tempfile.TemporaryDirectory() as out:
    assert main(["train", *{arguments.split()}, "--out", out]) == 0
"""
