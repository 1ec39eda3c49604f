"""The public names for policy evaluation, offline LSPI and logged data."""

from rankone.algorithms.coverage import action_variation
from rankone.algorithms.evaluation.custom import CustomEstimator
from rankone.algorithms.evaluation.direct import BRM, LSPE, LSTD
from rankone.algorithms.evaluation.runs import RecursiveLSTDBatch
from rankone.algorithms.evaluation.stepwise import ILSTD, TD, RecursiveLSTD
from rankone.algorithms.finite.bounds import BoundTerms, global_error_bound, model_error_bound
from rankone.algorithms.finite.chains import chain_walk, evaluation_problem, random_problem
from rankone.algorithms.finite.mdp import FiniteMDP
from rankone.algorithms.finite.problem import EvaluationProblem
from rankone.algorithms.linear import DivergenceError
from rankone.algorithms.logs.columns import LogError
from rankone.algorithms.logs.reading import read_transitions
from rankone.algorithms.logs.writing import write_transitions
from rankone.algorithms.lspi.agent import LSPI
from rankone.algorithms.transitions import Transitions

__all__ = [
    "BRM",
    "ILSTD",
    "LSPE",
    "LSPI",
    "LSTD",
    "TD",
    "BoundTerms",
    "CustomEstimator",
    "DivergenceError",
    "EvaluationProblem",
    "FiniteMDP",
    "LogError",
    "RecursiveLSTD",
    "RecursiveLSTDBatch",
    "Transitions",
    "action_variation",
    "chain_walk",
    "evaluation_problem",
    "global_error_bound",
    "model_error_bound",
    "random_problem",
    "read_transitions",
    "write_transitions",
]
