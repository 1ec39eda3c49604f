"""The learners on the maze (Figs. 8 and 9), the pendulum (Fig. 11) and the robot (Figs. 13 and 14)."""

import dataclasses

import numpy as np

from rankone.experiments.goals import GOALS
from rankone.experiments.pages import COLOURS, number, png
from rankone.experiments.paper import optima, trials
from rankone.experiments.paper.findings import APART, FAILS, OPEN, Claim, Findings, Table
from rankone.experiments.paper.trials import NAMES, THEIRS, Lab, Runs
from rankone.experiments.plots import panels
from rankone.kernels.jit import Array


def _lengths_table(found: list[Runs], paper: list[float | None], best: float) -> Table:
    """A maze episode of n steps returns 2 - n, so `best` is turned into steps."""
    values = {runs.label: _late_lengths(runs, 10).mean(axis=1) for runs in found}
    return trials.tabulate("Steps to the goal, last 10 episodes", values, paper, 2 - best)


def _late_lengths(runs: Runs, count: int) -> Array:
    history = runs.history
    return np.where(history.diverged[:, None], np.inf, history.lengths[:, -count:])


def maze(lab: Lab) -> Findings:
    found = lab.compare("maze", episodes := lab.size(200, 30), lab.size(30, 6))
    converged = trials.episodes_table(found, [40, 88, 75])
    needed = trials.samples_table(found, [4891, 25_984, 21_582])
    best = optima.search(GOALS["maze"].make(), 0.04)
    lengths = _lengths_table(found, [None, 85, 81], best)
    with np.errstate(invalid="ignore"):
        spreads = {r.label: _late_lengths(r, r.history.lengths.shape[1] // 2).std(1) for r in found}
    spreads = {label: np.where(np.isnan(each), np.inf, each) for label, each in spreads.items()}
    steady = trials.tabulate("Standard deviation of a run's steps, second half", spreads)
    slowest = [
        dataclasses.replace(row, paper=paper, ours=row.worst, low=np.nan, high=np.nan)
        for row, paper in zip(converged.rows, (39, 75, 88, None, None), strict=False)
    ]
    figure, (curves, samples, *ranges) = panels(6, 3)
    curves.set_yscale("symlog")
    trials.draw_curves(curves, found, "Maze")
    trials.draw_samples(samples, needed, "Maze")
    for axes, runs, colour in zip(ranges, found, COLOURS, strict=False):
        steps = np.where(runs.history.lengths > 0, runs.history.lengths, np.nan)
        x = np.arange(steps.shape[1]) + 1
        axes.vlines(x, np.nanmin(steps, axis=0), np.nanmax(steps, axis=0), colour, alpha=0.4)
        axes.plot(x, np.nanmedian(steps, axis=0), color=colour)
        axes.set(title=f"{runs.label}: all runs", xlabel="episode", ylabel="steps")
        axes.set(yscale="log", ylim=(40, 12_000))
    return Findings(
        "The maze (Figs. 8 and 9)",
        f"{episodes} episodes. The paper's text gives two walls, and the third is ours.",
        [
            converged,
            needed,
            lengths,
            Table("Episode by which all runs converged", slowest),
            steady,
            lab.early("maze", best),
        ],
        [
            trials.leads("Maze: Dyna-LSTD-PA converges soonest", converged),
            trials.leads("Maze: Dyna-LSTD-PA needs the fewest samples", needed),
            trials.leads("Maze: Dyna-LSTD-PA finds the shortest way", lengths),
            trials.leads("Maze: Dyna-LSTD-PA is the most stable", steady),
            Claim(
                "Maze: the counts of steps and samples", APART, "The paper's layout is not given."
            ),
        ],
        png(figure),
    )


def grid_maze(lab: Lab) -> Findings:
    episodes = lab.size(100, 30)
    found = lab.compare("grid-maze", episodes, 0, [*THEIRS, "online-lspi", "dyna-q"])
    figure, (curves, samples) = panels(2)
    curves.set_yscale("symlog")
    trials.draw_curves(curves, found, "Discrete maze")
    trials.draw_samples(samples, needed := trials.samples_table(found), "Discrete maze")
    return Findings(
        "The discrete maze (Fig. 6a)",
        f"{episodes} episodes. The paper draws this maze, but gives no results on it. Dyna-Q is tabular. "
        "Dyna-LSVI is left out: it needs observations that are quantities.",
        [needed, _lengths_table(found, [], optima.search(GOALS["grid-maze"].make(), 1.0))],
        [],
        png(figure),
    )


def pendulum(lab: Lab) -> Findings:
    found = lab.compare("pendulum", episodes := lab.size(200, 15), lab.size(15, 5))
    task, grid, short = GOALS["pendulum"].make(), lab.size(360, 120), lab.size(30, 10)
    needed = trials.samples_table(found, [76_000, 233_600, 400_000])
    returns = trials.returns_table(found, [], best := optima.pendulum(task, 1.0, grid))
    myopic = lab.sweep(
        "pendulum/gamma-0.9", "pendulum", algorithm=THEIRS, episodes=short, settings={"gamma": 0.9}
    )
    values = {}
    for setting, name in enumerate(THEIRS):
        history = myopic.history(setting)
        late = history.discounted_returns[:, -10:].mean(axis=1)
        values[NAMES[name]] = np.where(history.diverged, -np.inf, late)
    discounted = trials.tabulate(
        f"Discounted return with gamma = 0.9, last 10 of {short} episodes",
        values,
        [-320, -320, -2300],
        optima.pendulum(task, 0.9, grid),
        more_is_better=True,
    )
    bound = optima.pendulum_bound(task, 0.9)
    figure, (curves, samples) = panels(2)
    trials.draw_curves(curves, found, "Pendulum")
    trials.draw_samples(samples, needed, "Pendulum")
    return Findings(
        "The pendulum (Fig. 11)",
        f"{episodes} episodes, where the paper has 810. Returns are undiscounted, but for the last "
        "table, in which the learners have the paper's discount. Its text gives -2,300 for "
        "Dyna-LSTD-PA as well as -320; we read the first as Dyna-LFA-PS's.",
        [needed, returns, lab.early("pendulum", best), discounted],
        [
            trials.leads("Pendulum: Dyna-LSTD-PA needs the fewest samples", needed),
            Claim(
                "Pendulum: the discounted return reaches -320",
                FAILS if bound < -320 else OPEN,
                f"The motor's limit bounds it at {number(bound)}.",
            ),
        ],
        png(figure),
    )


# The paper's episodes, samples and returns.
_ROBOT = {
    "fixed": ("robot", [28, 136, 75], [6899, 41_762, 28_018], [25, -4, -23]),
    "random": ("robot-random", [22, 59, 83], [2809, 14_965, 94_783], [10, -114, -165]),
}


def robot(lab: Lab) -> Findings:
    tables, claims, (figure, axes), length = [], [], panels(4, 2), lab.size(200, 30)
    for place, (case, (goal, episodes, samples, returns)) in enumerate(_ROBOT.items()):
        found = lab.compare(goal, length, lab.size(15, 1))
        best = optima.search(GOALS[goal].make(), 0.01) if case == "fixed" else None
        needed = trials.samples_table(found, samples)
        final = trials.returns_table(found, returns, best)
        for table in trials.episodes_table(found, episodes), needed, final, lab.early(goal, best):
            tables.append(dataclasses.replace(table, quantity=f"{table.quantity}, {case} layout"))
        claims += [
            trials.leads(f"Robot, {case}: Dyna-LSTD-PA needs the fewest samples", needed),
            trials.leads(f"Robot, {case}: Dyna-LSTD-PA ends with the best return", final, True),
        ]
        axes[2 * place].set_yscale("symlog", linthresh=30)
        trials.draw_curves(axes[2 * place], found, f"Robot, {case}")
        trials.draw_samples(axes[2 * place + 1], needed, f"Robot, {case}")
    reason = "The paper's layout is not given, and its robot sees only its position."
    return Findings(
        "The cleaning robot (Figs. 13 and 14)",
        f"{length} episodes. The layout is ours. So is the observation, the offset to the nearest "
        "can or station: a position does not say which cans are left. Returns are undiscounted. "
        "For Dyna-LSTD-PA in the random case, the paper gives both 29 and 10.",
        tables,
        [*claims, Claim("Robot: the returns and the counts of samples", APART, reason)],
        png(figure),
    )
