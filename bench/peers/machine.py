"""This machine's limits, and rankone beside itself: on two cores, unfitted, and with a user's task."""

import dataclasses
import math
import types
from unittest import mock

import numba
import numpy as np
import psutil

import rankone
from bench.peers.turns import best_times
from rankone.algorithms import loops
from rankone.algorithms.registry import LEARNERS
from rankone.kernels.lanes import LANES, load, store

ALL_CORES = psutil.Process().cpu_affinity() if hasattr(psutil.Process, "cpu_affinity") else None


def pin(cores):
    """Keep this thread, and those that it starts, to so many cores, where the system can."""
    if ALL_CORES:
        psutil.Process().cpu_affinity(ALL_CORES[:cores])


def dgemm_flop(size):
    left, right, out = np.random.default_rng(0).random((3, size, size))
    return best_times({"BLAS": lambda: np.matmul(left, right, out=out)}, 2 * size**3, rounds=20)


@numba.njit
def _rewrite(values, times):
    for _ in range(times):
        for i in range(0, len(values), LANES):
            store(values, i, load(values, i) + 1.0)


def rewrite_byte(kilobytes):
    """Reading a byte and writing it back, in a block of this size."""
    values, times = np.zeros(kilobytes * 128 + 8), 100_000 // kilobytes + 1
    values = values[-values.ctypes.data % 64 // 8 :][: kilobytes * 128]
    return best_times({"memory": lambda: _rewrite(values, times)}, values.nbytes * times)


def two_cores(case):
    task, runs, steps = case.split()
    agent = rankone.DynaLSTDPA(task, runs=int(runs)).compile()
    agent.learn(steps=1)
    pin(2)
    ways = {
        "rankone": lambda: agent.learn(steps=int(steps), threads=2),
        "one core": lambda: agent.learn(steps=int(steps), threads=1),
    }
    times = best_times(ways, int(runs) * int(steps), rounds=3)
    pin(1)
    return times


def general_loop(case):
    """The fitted loop, beside the general one that a short call gets."""
    learner, task = case.split()
    fitted, general = (LEARNERS[learner](task) for _ in range(2))
    agents = {"rankone": fitted.compile(), "general": general}
    with mock.patch.object(loops, "WORTH_LOADING", math.inf):
        ways = {way: lambda a=a: a.learn(steps=10_000) for way, a in agents.items()}
        return best_times(ways, 10_000, rounds=15)


def users_task(name):
    """A built-in task, and the same source given as a user's, which gets bounds checks."""
    built_in = rankone.make(name)
    outside = built_in.step.__globals__ | {"__name__": "user"}
    own = dataclasses.replace(built_in, step=types.FunctionType(built_in.step.__code__, outside))
    agents = {
        "rankone": rankone.CACLA(own).compile(),
        "built in": rankone.CACLA(built_in).compile(),
    }
    return best_times(
        {way: lambda a=a: a.learn(steps=100_000) for way, a in agents.items()}, 100_000
    )


CASES = {
    dgemm_flop: [500],
    rewrite_byte: [32, 512, 8192],
    two_cores: ["pole 2 600000", "pole 1000 1200", "pendulum 20 6000"],
    general_loop: ["dyna-lstd-pa pole", "dyna-lstd-pa pendulum", "online-lspi pole", "cacla pole"],
    users_task: ["pole", "cart-pole"],
}
