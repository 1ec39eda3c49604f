"""The actions that a plan chooses among, and the features that a model has of them."""

import itertools
import math

import numpy as np

from rankone.environments.spaces import Actions
from rankone.kernels.actions import CHOICE, HEADING, REAL, WHOLE
from rankone.kernels.jit import Matrix, Vector
from rankone.kernels.lsvi.state import MAX_COMPONENTS, MAX_VALUES

MAX_CANDIDATES = 128


def candidates(actions: Actions) -> tuple[Matrix, Vector]:
    """A lattice of actions, mildest first, and its spacing where there are actions in between."""
    instead = "Use DynaLSTDPA, which has no such limit"
    if not np.isfinite(actions.high - actions.low).all():
        raise ValueError(f"DynaLSVI needs finite bounds on every action component. {instead}")
    ordered = sum(kind != CHOICE for kind in actions.kinds)
    levels = {1: 9, 2: 5}.get(ordered, 3)
    axes, gaps = [], np.zeros(actions.size)
    for j, kind in enumerate(actions.kinds):
        low, high = actions.low[j], actions.high[j]
        if kind == CHOICE or low == high or (kind == WHOLE and high - low < levels):
            axes.append(np.arange(low, high + 0.5))
            continue
        count = 2 * levels - 2 if kind == HEADING else levels
        values, gaps[j] = np.linspace(low, high, count, endpoint=kind != HEADING, retstep=True)
        axes.append(np.rint(values) if kind == WHOLE else values)
    sizes = [len(values) for values in axes]
    if len(axes) > MAX_COMPONENTS or max(sizes) > MAX_VALUES or math.prod(sizes) > MAX_CANDIDATES:
        raise ValueError(
            f"these actions have {len(axes)} components and need {math.prod(sizes):,} candidates. "
            f"DynaLSVI takes up to {MAX_COMPONENTS} components, {MAX_VALUES} values of a choice "
            f"and {MAX_CANDIDATES} candidates. {instead}"
        )
    lattice, parts = np.array(list(itertools.product(*axes))), actions.components
    effort = (((lattice - parts["centre"]) / parts["scale"]) ** 2)[:, np.equal(actions.kinds, REAL)]
    return lattice[np.argsort(effort.sum(axis=1), kind="stable")], gaps


def require_valid(actions: Actions, rows: Matrix) -> None:
    """Raise unless each choice in `rows`, (n, action size), is one of its values."""
    chosen = np.equal(actions.kinds, CHOICE)
    wrong = ((rows != np.clip(np.rint(rows), actions.low, actions.high)) & chosen).any(axis=1)
    if wrong.any():
        try:
            actions.flatten(rows[wrong.argmax()])
        except ValueError as error:
            raise ValueError(f"in row {wrong.argmax()}, {error}") from None


def factors(actions: Actions, first: int) -> list[tuple[int, int]]:
    """Action features, as pairs of input rows. The action's rows start at `first`; row 0 is 1.

    They are 1, each row, the square of each that may be a level, and products across components.
    """
    groups, squares = [], []
    for part in actions.components:
        flags = part["count"] if part["kind"] == CHOICE and part["count"] > 2 else 0
        width = 2 if part["kind"] == HEADING else 1 + flags
        groups.append(range(first, first + width))
        squares += [(first, first)] * int(part["kind"] in (REAL, WHOLE) or flags > 3)
        first += width
    across = [itertools.product(*pair) for pair in itertools.combinations(groups, 2)]
    singles = [(row, 0) for group in groups for row in group]
    return [(0, 0), *singles, *squares, *itertools.chain(*across)]
