"""Least-squares reinforcement learning on numba kernels."""

from rankone import kernels
from rankone.algorithms.agent import Agent
from rankone.algorithms.baselines import CACLA, DynaLFAPS, DynaQ
from rankone.algorithms.dyna_lstd_pa import DynaLSTDPA
from rankone.algorithms.history import Evaluations, History
from rankone.algorithms.online_lspi import OnlineLSPI
from rankone.algorithms.registry import load
from rankone.algorithms.storage import LoadError
from rankone.environments.as_gymnasium import TaskEnv, TaskVectorEnv
from rankone.environments.features import (
    RBF,
    Bearings,
    CustomFeatures,
    FeatureMap,
    Fourier,
    OneHot,
    Polynomial,
    RandomFourier,
    RBFGrid,
    TileCoding,
)
from rankone.environments.registry import make, register_with_gymnasium
from rankone.environments.task import Task
from rankone.environments.user_code import CompileError
from rankone.experiments.animation import save_gif
from rankone.experiments.plots import plot_curve, plot_policy, plot_training, plot_value

__all__ = [
    "CACLA",
    "RBF",
    "Agent",
    "Bearings",
    "CompileError",
    "CustomFeatures",
    "DynaLFAPS",
    "DynaLSTDPA",
    "DynaQ",
    "Evaluations",
    "FeatureMap",
    "Fourier",
    "History",
    "LoadError",
    "OneHot",
    "OnlineLSPI",
    "Polynomial",
    "RBFGrid",
    "RandomFourier",
    "Task",
    "TaskEnv",
    "TaskVectorEnv",
    "TileCoding",
    "kernels",
    "load",
    "make",
    "plot_curve",
    "plot_policy",
    "plot_training",
    "plot_value",
    "save_gif",
]

register_with_gymnasium()
