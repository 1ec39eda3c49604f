"""Least-squares reinforcement learning on numba kernels."""

from rankone import kernels
from rankone.algorithms.agent import Agent
from rankone.algorithms.baselines import CACLA, DynaLFAPS, DynaQ
from rankone.algorithms.devices import DeviceError
from rankone.algorithms.dyna_lstd_pa import DynaLSTDPA
from rankone.algorithms.dyna_lsvi import DynaLSVI
from rankone.algorithms.history import Evaluations, History
from rankone.algorithms.offline import (
    BRM,
    ILSTD,
    LSPE,
    LSPI,
    LSTD,
    TD,
    BoundTerms,
    CustomEstimator,
    DivergenceError,
    EvaluationProblem,
    FiniteMDP,
    LogError,
    RecursiveLSTD,
    RecursiveLSTDBatch,
    Transitions,
    action_variation,
    chain_walk,
    evaluation_problem,
    global_error_bound,
    model_error_bound,
    random_problem,
    read_transitions,
    write_transitions,
)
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
from rankone.experiments.evaluators import compare_evaluators
from rankone.experiments.plots import plot_curve, plot_policy, plot_training, plot_value
from rankone.experiments.sweeps.running import sweep
from rankone.experiments.sweeps.summary import SweepResults

__all__ = [
    "BRM",
    "CACLA",
    "ILSTD",
    "LSPE",
    "LSPI",
    "LSTD",
    "RBF",
    "TD",
    "Agent",
    "Bearings",
    "BoundTerms",
    "CompileError",
    "CustomEstimator",
    "CustomFeatures",
    "DeviceError",
    "DivergenceError",
    "DynaLFAPS",
    "DynaLSTDPA",
    "DynaLSVI",
    "DynaQ",
    "EvaluationProblem",
    "Evaluations",
    "FeatureMap",
    "FiniteMDP",
    "Fourier",
    "History",
    "LoadError",
    "LogError",
    "OneHot",
    "OnlineLSPI",
    "Polynomial",
    "RBFGrid",
    "RandomFourier",
    "RecursiveLSTD",
    "RecursiveLSTDBatch",
    "SweepResults",
    "Task",
    "TaskEnv",
    "TaskVectorEnv",
    "TileCoding",
    "Transitions",
    "action_variation",
    "chain_walk",
    "compare_evaluators",
    "evaluation_problem",
    "global_error_bound",
    "kernels",
    "load",
    "make",
    "model_error_bound",
    "plot_curve",
    "plot_policy",
    "plot_training",
    "plot_value",
    "random_problem",
    "read_transitions",
    "save_gif",
    "sweep",
    "write_transitions",
]

register_with_gymnasium()
