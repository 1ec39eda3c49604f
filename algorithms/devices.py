"""Where a call is to run, and why it cannot."""

import importlib.util

from rankone.algorithms.drivers import Driver
from rankone.algorithms.problem import Problem
from rankone.algorithms.runs import Runs
from rankone.environments import checks

DEVICES = "cpu", "cuda"


class DeviceError(RuntimeError):
    """The device that was asked for is not there, or a run failed on it."""


def is_gpu(device: str) -> bool:
    """Whether `device`, one of `DEVICES`, is the GPU."""
    checks.known("device", device, DEVICES)
    return device == "cuda"


def check_served(learner: type[Runs], compiled: bool, name: str) -> None:
    """Raise unless a GPU can run `learner` in the environment `name`, which may be `compiled`."""
    if not learner.ON_GPU:
        raise ValueError(
            f'device="cuda" serves DynaLSTDPA, CACLA and OnlineLSPI. {learner.__name__} has no '
            "GPU form, because its planning is a search that threads cannot share"
        )
    if not compiled:
        raise ValueError(
            f'device="cuda" needs a compiled task, and {name} is not one: a GPU cannot call '
            "Python. Use a built-in task, or write yours as a rankone.Task"
        )


def check_gpu() -> None:
    """Raise unless this process can use a GPU."""
    if importlib.util.find_spec("numba_cuda") is None:
        raise DeviceError(
            'device="cuda" needs numba-cuda, which is not installed: pip install "rankone[cuda]"'
        )
    from rankone.kernels.cuda import card

    if cause := card.trouble():
        raise DeviceError(
            f'device="cuda" found no NVIDIA GPU. rankone[cuda] is installed, but needs a card and '
            f"its driver too: {cause}"
        )


def gpu_driver(runs: Runs, problem: Problem) -> Driver:
    """The driver for these runs in `problem`, on a GPU."""
    check_served(type(runs), problem.task is not None, problem.name)
    check_gpu()
    from rankone.algorithms.gpu import GPUDriver

    assert problem.task is not None
    return GPUDriver(problem.task, runs.features)
