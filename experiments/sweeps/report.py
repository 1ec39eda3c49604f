"""A sweep's report.html: the ranking, learning curves, and the effect of each setting."""

import textwrap
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from rankone.algorithms.history import History
from rankone.experiments.pages import COLOURS, png, write_page
from rankone.experiments.plots import panels, plain
from rankone.experiments.statistics import estimate
from rankone.experiments.sweeps.spec import SCORES
from rankone.experiments.sweeps.summary import SweepResults
from rankone.kernels.jit import Array

_MOST_ROWS, _MOST_CURVES, _MOST_POINTS, _MOST_RUNS = 200, 6, 200, 1000
_MOST_LEVELS, _BINS = 12, 6  # With more values than that, a number's effect is shown in bins.


def draw_curve(
    axes: Any, history: History, label: str, colour: str, steps: int | None = None
) -> None:
    """The IQM of the return and its interval, by episode; or given `steps`, by sample.

    By sample, a run shows the episode that it is in, or else the last that it finished. One with
    no return to show, because it has diverged or never ends an episode, counts as the worst.
    """
    returns = np.pad(history.returns[:_MOST_RUNS], ((0, 0), (1, 0)), constant_values=np.nan)
    x = np.unique(np.linspace(1, steps or max(1, returns.shape[1] - 1), _MOST_POINTS).round())
    if steps:
        ends = history.lengths[:_MOST_RUNS].cumsum(axis=1)
        latest = np.array([np.searchsorted(row, x) + 1 for row in ends])
        latest = np.minimum(latest, history.episodes[:_MOST_RUNS, None])
        values = np.take_along_axis(returns, latest * (x <= history.steps[:_MOST_RUNS, None]), 1)
    else:
        values = returns.take(x.astype(int), axis=1, mode="clip")
    middle, low, high = estimate(np.where(np.isnan(values), -np.inf, values).T)
    low = low.clip(np.nanmin(returns, initial=np.inf))  # The band stays in sight.
    axes.plot(x, middle, color=colour, label=plain(label), marker="." * (len(x) < 3))
    axes.fill_between(x, low, high, color=colour, alpha=0.18, linewidth=0)
    axes.set(xlabel="samples" if steps else "episode", ylabel="return")


def describe(results: SweepResults, setting: int) -> str:
    """A setting, by what sets it apart from the others."""
    point = results.plan.points[setting]
    words = [f"{key} = {value}" for key, value in point.chosen.items()]
    named = "algorithm" in results.plan.spec.varied or not words
    return ", ".join([point.algorithm] * named + words)


def _curves(results: SweepResults) -> bytes:
    figure, (axes,) = panels(1)
    figure.set_size_inches(9.2, 4.6)
    rows = results.summary
    shown = rows if len(rows) <= _MOST_CURVES else [*rows[: _MOST_CURVES - 1], rows[-1]]
    for row, colour in zip(shown, COLOURS, strict=False):
        label = textwrap.shorten(f"{row['rank']}. {describe(results, row['setting'])}", 65)
        draw_curve(axes, results.history(row["setting"]), label, colour, results.plan.spec.steps)
    if not len(results.outcome.returns):
        axes.text(0.5, 0.5, "No episode ended", ha="center", transform=axes.transAxes)
    figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize="small")
    return png(figure)


def _positions(axes: Any, values: list[Any]) -> tuple[Array, Array]:
    """Where each value goes on the x axis, and the group that it is averaged in."""
    numeric = all(type(value) in (int, float) for value in values)
    if numeric and len(set(values)) > _MOST_LEVELS:
        x = np.array(values, float)
        if x.min() > 0 and x.max() > 10 * np.median(x):
            axes.set_xscale("log")
        return x, np.searchsorted(np.quantile(x, np.arange(1, _BINS) / _BINS), x)
    levels = list(dict.fromkeys(map(str, sorted(values) if numeric else values)))
    labels = [plain(level[:24]) for level in levels[:: len(levels) // (_MOST_LEVELS + 1) + 1]]
    slant = {"rotation": 30, "ha": "right"} if sum(map(len, labels)) > 40 else {}
    axes.set_xticks(range(0, len(levels), len(levels) // (_MOST_LEVELS + 1) + 1), labels, **slant)
    axes.set_xlim(-0.5, len(levels) - 0.5)
    places = {level: place for place, level in enumerate(levels)}
    x = np.array([places[str(value)] for value in values])
    return x, x


def _effect(axes: Any, key: str, rows: list[dict[str, Any]], colours: dict[str, str]) -> None:
    x, groups = _positions(axes, [row[key] for row in rows])
    y, names = (np.array([row[name] for row in rows]) for name in ("iqm", "algorithm"))
    for name in dict.fromkeys(names):
        ours, colour = names == name, colours[name]
        axes.plot(x[ours], y[ours], ".", color=colour, alpha=0.4)
        members = [ours & (groups == group) for group in np.unique(groups[ours])]
        middles = ([np.median(values[each]) for each in members] for values in (x, y))
        axes.plot(*middles, "o-", color=colour, label=name)
    failed = np.isinf(y)
    edge = axes.get_xaxis_transform()
    axes.plot(x[failed], np.where(y[failed] > 0, 0.98, 0.02), "kx", transform=edge)
    axes.set_xlabel(plain(key))


def _effects(results: SweepResults) -> bytes | None:
    rows = sorted(results.summary, key=lambda row: row["setting"])
    having = defaultdict(list)
    for row in rows:
        for key in results.plan.spec.varied:
            if row[key] is not None:
                having[key].append(row)
    if not having:
        return None
    colours = dict(zip(dict.fromkeys(row["algorithm"] for row in rows), COLOURS * 4, strict=False))
    figure, every = panels(len(having), 2)
    for axes, (key, chosen) in zip(every, having.items(), strict=True):
        _effect(axes, key, chosen, colours)
        axes.set_ylabel(SCORES[results.plan.spec.score])
        if len(colours) > 1 and key != "algorithm":
            axes.legend(frameon=False, fontsize="small")
    return png(figure)


def rivals(results: SweepResults) -> set[int]:
    """The other settings whose interval overlaps the best one's."""
    best = results.best
    return {
        row["setting"]
        for row in results.summary[1:]
        if not (row["iqm_high"] < best["iqm_low"] or row["iqm_low"] > best["iqm_high"])
    }


def write_report(path: Path, results: SweepResults) -> None:
    spec = results.plan.spec
    write_page(
        path,
        "sweep.html",
        results=results,
        spec=spec,
        score=SCORES[spec.score],
        best=describe(results, results.best["setting"]),
        rivals=rivals(results),
        rows=results.summary[:_MOST_ROWS],
        diverged=int(results.outcome.diverged.sum()),
        curves=_curves(results),
        effects=_effects(results),
    )
