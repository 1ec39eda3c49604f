"""Dyna-LSTD-PA's policies and values on the pole (Fig. 4) and in the maze (Fig. 7)."""

import dataclasses
import math

import numpy as np

from rankone.algorithms.dyna_lstd_pa import DynaLSTDPA
from rankone.experiments.goals import GOALS
from rankone.experiments.pages import png
from rankone.experiments.paper.findings import (
    APART,
    FAILS,
    OPEN,
    Claim,
    Findings,
    Row,
    Table,
    verdict,
)
from rankone.experiments.paper.trials import Lab
from rankone.experiments.plots import panels, plot_policy, plot_value

# The states that the paper quotes, with its action and value at each.
_QUOTED = {
    "pole": {
        "(pi/4, 2)": ((math.pi / 4, 2.0), 48.12, 9.97),
        "(-pi/4, -2)": ((-math.pi / 4, -2.0), -48.189, 9.869),
        "(-0.03, 0.08)": ((-0.03, 0.08), -0.06, 10.003),
    },
    "maze": {
        "the goal, (8, 8)": ((8.0, 8.0), 0.181, 1.127),
        "a wall, (5, 1.5)": ((5.0, 1.5), -1.0, -10.0),
        "a wall, (6, 4.5)": ((6.0, 4.5), 0.7, -7.0),
    },
}


def _table(quantity: str, rows: list[Row]) -> Table:
    """No run is the worst here."""
    return Table(quantity, [dataclasses.replace(row, worst=math.nan) for row in rows])


def surfaces(lab: Lab) -> Findings:
    tables, (figure, axes), episodes = [], panels(4, 2), lab.size(200, 30)
    for place, (name, quoted) in enumerate(_QUOTED.items()):
        agent = DynaLSTDPA(GOALS[name].make(), runs=lab.runs, seed=lab.seed)
        history = agent.learn(episodes, threads=lab.threads)
        states, *theirs = zip(*quoted.values(), strict=True)
        ours = agent.predict(states)[..., 0], agent.value(states)
        what = (
            "force (N)" if name == "pole" else "heading (rad)",
            f"value, gamma = {agent.settings['gamma']}",
        )
        for quantity, paper, values in zip(what, theirs, ours, strict=True):
            rows = list(map(Row.of, quoted, paper, values.T))
            tables.append(_table(f"{name.title()}: {quantity}", rows))
        median = int(np.argsort(np.nanmean(history.returns, axis=1))[lab.runs // 2])
        plot_policy(agent, median, axes=axes[2 * place])
        plot_value(agent, median, axes=axes[2 * place + 1])
        for panel, kind in zip(axes[2 * place :], ("policy", "value"), strict=False):
            panel.set_title(f"{name.title()}: {kind}")
    (right, left, _), (*edges, centre) = tables[0].rows, tables[1].rows
    nothing = Row.of("no force", None, np.zeros(2))
    order = [verdict(right, [nothing], True), verdict(left, [nothing])]
    return Findings(
        "Policies and values (Figs. 4 and 7)",
        f"Dyna-LSTD-PA after {episodes} episodes. The pictures are of the run with the median "
        "return. The tables are at the states that the paper quotes, which runs seldom or never visit.",
        tables,
        [
            Claim(
                "Pole: at the extreme states, the force is toward the fall",
                *min(order, key=lambda v: not v[1]),
            ),
            Claim(
                "Pole: the extreme states are worth almost 10",
                FAILS if any(row.high < 9 for row in edges) else OPEN,
                "The pole falls from them in one step, whatever the force.",
            ),
            Claim("Pole: the value is highest near upright", *verdict(centre, edges, True)),
            Claim(
                "Maze: the surfaces",
                APART,
                "The paper's layout is not given, and its discount is 0.9.",
            ),
        ],
        png(figure),
    )
