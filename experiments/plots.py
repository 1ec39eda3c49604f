"""Pictures of learning. Each function returns a Matplotlib figure, and draws in `axes` if given."""

from typing import TYPE_CHECKING, Any

import numpy as np

from rankone.algorithms.agent import Agent
from rankone.algorithms.history import History
from rankone.kernels.actions import CHOICE, HEADING
from rankone.kernels.jit import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PANEL = 4.6, 3.7  # Inches.
_GRID, _ARROWS, _MOST_POINTS = 81, 5, 400
COLOUR = "#2a6fbb"


def panels(count: int, columns: int | None = None) -> tuple["Figure", list[Any]]:
    """A figure of `count` equal panels. It needs no screen, and pyplot does not keep it."""
    from matplotlib.figure import Figure

    columns = min(count, columns or count)
    rows = -(-count // columns)
    figure = Figure(figsize=(_PANEL[0] * columns, _PANEL[1] * rows), dpi=110, layout="constrained")
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def plain(text: str) -> str:
    """`text`, safe from being read as a formula."""
    return text.replace("$", r"\$")


def band(
    axes: Any, x: Array, values: Array, label: str, colour: str = COLOUR, full: bool = True
) -> None:
    """The median over runs of `values` (runs, len(x)), with the middle half and the full range."""
    kept = np.flatnonzero(~np.isnan(values).all(axis=0))
    kept = kept[:: len(kept) // _MOST_POINTS + 1]
    if not len(kept):
        return
    least, low, middle, high, most = np.nanpercentile(values[:, kept], [0, 25, 50, 75, 100], axis=0)
    axes.plot(
        x[kept], middle, color=colour, label=plain(label), marker="." if len(kept) < 3 else ""
    )
    if len(values) > 1:
        shade = {"color": colour, "linewidth": 0}
        axes.fill_between(x[kept], low, high, alpha=0.3, label="middle half" * full, **shade)
        if full:
            axes.fill_between(x[kept], least, most, alpha=0.1, label="all runs", **shade)


def plot_curve(history: History, axes: Any = None) -> "Figure":
    """The return of each episode, with its spread over runs; or the evaluations, if there are any."""
    axes = axes or panels(1)[1][0]
    if (scores := history.evaluations) and len(scores.samples):
        x, values, labels = scores.samples, scores.returns, ("samples", "noise-free return")
    else:
        x, values = np.arange(1, history.returns.shape[1] + 1), history.returns
        labels = "episode", "return"
    axes.set(title="Learning curve", xlabel=labels[0], ylabel=labels[1])
    if np.isnan(values).all():
        axes.text(0.5, 0.5, "No episode ended", ha="center", transform=axes.transAxes)
    else:
        band(axes, x, values, f"median of {len(values)} runs" if len(values) > 1 else "one run")
        # A few bad episodes would flatten the rest.
        known = values[:, ~np.isnan(values).all(axis=0)]
        low, high = np.nanpercentile(known, 25, axis=0).min(), np.nanmax(known)
        if low < high:
            axes.set_ylim(low - 0.1 * (high - low), high + 0.05 * (high - low))
        axes.legend(loc="lower right", frameon=False)
    return axes.figure  # type: ignore[no-any-return]


class _Slice:
    """A grid over one or two observation axes, with the others in the middle of their ranges."""

    def __init__(self, agent: Agent, run: int, over: tuple[int, ...] | None) -> None:
        if run not in range(agent.runs):
            raise ValueError(f"there is no run {run}: the agent has runs 0 to {agent.runs - 1}")
        problem, (low, high) = agent.problem, agent.problem.view
        centre, spread = agent.scaling.mean[run], 1.5 * agent.scaling.width[run]
        low = np.where(np.isfinite(low), low, np.minimum(centre, high) - spread)
        high = np.where(np.isfinite(high), high, np.maximum(centre, low) + spread)
        self.agent = agent.select(run) if agent.runs > 1 else agent
        self.over = self._telling_axes(low, high) if over is None else over
        whole = problem.observations.discrete
        self.ticks = [
            np.unique(np.linspace(low[i], high[i], 1000).round())
            if whole
            else np.linspace(low[i], high[i], _GRID)
            for i in self.over
        ]
        grids = np.meshgrid(*self.ticks)
        self.shape, self.points = grids[0].shape, np.tile((low + high) / 2, (grids[0].size, 1))
        self.points[:, self.over] = np.column_stack([grid.ravel() for grid in grids])
        names = [f"observation {i}" for i in range(len(low))]
        names += [f"action {i}" for i in range(problem.actions.size)]
        given = problem.described_by.labels if problem.described_by else ()
        self.labels = [plain(name) for name in (*given, *names[len(given) :])]

    def _telling_axes(self, low: Array, high: Array) -> tuple[int, ...]:
        """The two axes along which the value changes most."""
        if len(low) <= 2:
            return tuple(range(len(low)))
        lines = (low + high) / 2 + np.linspace(-0.5, 0.5, 9)[:, None, None] * np.diag(high - low)
        values = self.agent.value(lines.reshape(-1, len(low))).reshape(9, -1)
        return tuple(sorted(np.argsort(-np.ptp(values, axis=0), kind="stable")[:2].tolist()))

    def draw(self, axes: Any, values: Array, title: str, label: str, **style: Any) -> Any:
        axes.set(title=title, xlabel=self.labels[self.over[0]])
        if len(self.over) == 1:
            axes.plot(self.ticks[0], values, color=COLOUR, drawstyle="steps-mid")
            axes.set_ylabel(label)
            return None
        axes.set_ylabel(self.labels[self.over[1]])
        mesh = axes.pcolormesh(*self.ticks, values.reshape(self.shape), **style)
        return axes.figure.colorbar(mesh, ax=axes, label=label)


def plot_value(
    agent: Agent, run: int = 0, over: tuple[int, ...] | None = None, axes: Any = None
) -> "Figure":
    """One run's values, over two observation axes (by default those that it changes most along)."""
    axes, grid = axes or panels(1)[1][0], _Slice(agent, run, over)
    grid.draw(axes, grid.agent.value(grid.points)[0], f"Value, run {run}", "value", cmap="viridis")
    return axes.figure  # type: ignore[no-any-return]


def plot_policy(
    agent: Agent, run: int = 0, over: tuple[int, ...] | None = None, axes: Any = None
) -> "Figure":
    """One run's noise-free actions: a heading as arrows, or else the first component in colour."""
    axes, grid = axes or panels(1)[1][0], _Slice(agent, run, over)
    space, actions = agent.problem.actions, grid.agent.predict(grid.points)[0]
    shown = space.kinds.index(HEADING) if HEADING in space.kinds else 0
    kind, label = space.kinds[shown], grid.labels[agent.problem.observations.size + shown]
    low, high = (b[shown] if np.isfinite(b[shown]) else None for b in (space.low, space.high))
    colours = {"cmap": "twilight" if kind == HEADING else "coolwarm", "vmin": low, "vmax": high}
    bar = grid.draw(axes, actions[:, shown], f"Policy, run {run}", label, **colours)
    if bar and kind == CHOICE:
        bar.locator.set_params(integer=True, steps=[1, 2, 5, 10])
    if bar and kind == HEADING:
        every = slice(_ARROWS // 2, None, _ARROWS)
        headings = actions[:, shown].reshape(grid.shape)[every, every]
        places = (ticks[every] for ticks in grid.ticks)
        axes.quiver(
            *places, np.cos(headings), np.sin(headings), color="white", pivot="mid", ec="k", lw=0.4
        )
    return axes.figure  # type: ignore[no-any-return]


def plot_training(agent: Agent, history: History, run: int = 0) -> "Figure":
    """The learning curve beside one run's policy and values, as `rankone train` draws them."""
    figure, (curve, policy, value) = panels(3)
    plot_curve(history, curve)
    plot_policy(agent, run, axes=policy)
    plot_value(agent, run, axes=value)
    figure.suptitle(plain(f"{agent.name} on {agent.problem.name}"))
    return figure
