"""Least-squares reinforcement learning on numba kernels."""

from rankone import kernels
from rankone.algorithms.agent import Agent
from rankone.algorithms.dyna_lstd_pa import DynaLSTDPA
from rankone.algorithms.history import Evaluations, History
from rankone.algorithms.registry import load
from rankone.algorithms.storage import LoadError
from rankone.environments.features import (
    RBF,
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

__all__ = [
    "RBF",
    "Agent",
    "CompileError",
    "CustomFeatures",
    "DynaLSTDPA",
    "Evaluations",
    "FeatureMap",
    "Fourier",
    "History",
    "LoadError",
    "OneHot",
    "Polynomial",
    "RBFGrid",
    "RandomFourier",
    "Task",
    "TileCoding",
    "kernels",
    "load",
    "make",
]

register_with_gymnasium()
