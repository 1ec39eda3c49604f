"""The pole: blend weights, planning counts, learners (Fig. 5), and Table 1."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from rankone.algorithms.registry import LEARNERS
from rankone.experiments.pages import COLOURS, png
from rankone.experiments.paper import trials
from rankone.experiments.paper.findings import FAILS, HOLDS, OPEN, Claim, Findings, Table, verdict
from rankone.experiments.paper.trials import NAMES, THEIRS, Lab, Runs
from rankone.experiments.plots import panels

_LIMIT, _FORCE = 3000, 50.0
_WEIGHTS = {
    (0.5, 0.3): 86,
    (0.4, 0.4): 119,
    (0.6, 0.2): 129,
    (0.3, 0.5): 167,
}  # The paper's episodes.
_PLANNING = {80: 83, 50: 86, 20: 126}
NOISES, SIGMAS = (0.0, 15.0, 30.0), (2, 4, 6)
FLOORS = {
    "sigma_floor": [sigma / _FORCE for sigma in SIGMAS],
    # Two independent draws from (-50, 0, 50) differ by a mean square of 4/3 * 50^2.
    "epsilon_floor": [round(0.75 * (sigma / _FORCE) ** 2, 9) for sigma in SIGMAS],
}
# The defaults suit short runs at 15 N. These are from bench/tune_table.py; for Dyna-LSTD-PA, whose
# drift is too slow for that search to see, from a few trials of longer runs on the same seeds.
_LONG_RUNS = {
    "dyna-lstd-pa": {
        "relaxation": 0.0,
        "gamma": 0.85,
        "lam": 0.7,
        "ridge": 0.01,
        "actor_ridge": 0.05,
    },
    "cacla": {
        "gamma": 0.982,
        "lam": 0.155,
        "critic_rate": 1.11,
        "actor_rate": 0.377,
        "sigma": 1.2,
        "sigma_steps": 376.0,
        "overshoot": 2.4,
    },
    "dyna-lfa-ps": {
        "gamma": 0.933,
        "value_rate": 1.22,
        "model_rate": 1.56,
        "planning_rate": 0.00253,
        "epsilon": 1.0,
        "epsilon_steps": 77.5,
    },
}
# Table 1's average steps, for each noise and then each sigma.
_TABLE = {
    "dyna-lstd-pa": (2987, 2874, 2895, 2945, 2943, 2893, 2937, 2876, 2875),
    "cacla": (2678, 2543, 2023, 2376, 2237, 1962, 2378, 1763, 2123),
    "dyna-lfa-ps": (2567, 2298, 2434, 2456, 2023, 2045, 2663, 2456, 2145),
}


def _blended(lab: Lab, label: str, weights: tuple[float, float], planning: int) -> Runs:
    settings = dict(zip(("learned_weight", "planned_weight"), weights, strict=True))
    settings |= {"blend_rate": 0.0, "planning": planning}
    name = f"blend/{weights[0]}-{weights[1]}-{planning}"
    return Runs(
        label, "pole", lab.sweep(name, "pole", episodes=lab.size(200, 15), settings=settings)
    )


def blend(lab: Lab) -> Findings:
    pairs = [_blended(lab, f"b = {b}, c = {c}", (b, c), 50) for b, c in _WEIGHTS]
    counts = [_blended(lab, f"K = {k}", (0.5, 0.3), k) for k in (*_PLANNING, 1, 0)]
    by_pair = trials.episodes_table(pairs, list(_WEIGHTS.values()))
    by_count = trials.episodes_table(counts, list(_PLANNING.values()))
    figure, (left, right) = panels(2)
    trials.draw_curves(left, pairs, "Blend weights, K = 50")
    trials.draw_curves(right, counts, "Planning counts")
    most, usual, fewest, _, none = by_count.rows
    return Findings(
        "Blend weights and planning counts (Fig. 5a, b)",
        f"Dyna-LSTD-PA on the pole with 15 N of noise, for {lab.size(200, 15)} episodes. The "
        'planner is "sweeps": K sweeps of the model at each step, which have the fixed point of '
        "the paper's Algorithm 2. The weights b (the critic's) and c (the model's) are held "
        "constant. K = 1 is our default, and K = 0 has no model.",
        [
            Table(f"{by_pair.quantity}, by weights", by_pair.rows),
            Table(f"{by_count.quantity}, by planning count", by_count.rows),
        ],
        [
            Claim(
                "Weights of 0.5 and 0.3 converge soonest",
                *verdict(by_pair.rows[0], by_pair.rows[1:]),
            ),
            Claim("K = 80 converges sooner than K = 20", *verdict(most, [fewest])),
            Claim("Planning (K = 50) speeds up learning", *verdict(usual, [none])),
        ],
        png(figure),
    )


def learners(lab: Lab) -> Findings:
    found = lab.compare("pole", episodes := lab.size(200, 30), lab.size(40, 8))
    converged = trials.episodes_table(found, [86, 150, 175])
    figure, (curves, samples) = panels(2)
    trials.draw_curves(curves, found, "Pole")
    trials.draw_samples(samples, needed := trials.samples_table(found), "Pole")
    return Findings(
        "The pole (Fig. 5c)",
        f"{episodes} episodes with 15 N of noise. The paper does not give the noise for this figure.",
        [converged, needed, trials.returns_table(found, [], _LIMIT), lab.early("pole", _LIMIT)],
        [
            trials.leads("Pole: Dyna-LSTD-PA converges soonest", converged),
            Claim(
                "Pole: CACLA converges before Dyna-LFA-PS",
                *verdict(converged.rows[1], converged.rows[2:3]),
            ),
        ],
        png(figure),
    )


def _rates(lab: Lab, folder: str, name: str, noises: Sequence[float], **spec: Any) -> Table:
    """A learner's success rate at each noise and each sigma."""
    floors = {key: values for key, values in FLOORS.items() if key in LEARNERS[name].SETTINGS}
    grid = {"task.noise": noises, **floors}
    results = lab.sweep(f"table/{folder}", "pole", algorithm=name, grid=grid, **spec)
    rates, paper = {}, []
    for setting, (noise, sigma) in enumerate(itertools.product(noises, SIGMAS)):
        # The episodes that a diverged run did not play count as no steps.
        steps = results.history(setting).steps / spec["episodes"]
        rates[f"±{noise:g} N, sigma {sigma}"] = steps / _LIMIT
        paper.append(round(_TABLE[name][3 * NOISES.index(noise) + SIGMAS.index(sigma)] / _LIMIT, 3))
    title = f"Success rate of {NAMES[name]}" + " with its defaults" * ("settings" not in spec)
    return trials.tabulate(title, rates, paper, 1.0, more_is_better=True, trim=0.0)


def table(lab: Lab) -> Findings:
    episodes, (figure, (axes,)) = lab.size(1000, 20), panels(1)
    tables = [
        _rates(lab, name, name, NOISES, episodes=episodes, settings=_LONG_RUNS[name])
        for name in THEIRS
    ]
    defaults = _rates(lab, "defaults", THEIRS[0], [15.0], episodes=episodes)
    for place, (name, each) in enumerate(zip(THEIRS, tables, strict=True)):
        paper, ours, low, high = np.array([(r.paper, r.ours, r.low, r.high) for r in each.rows]).T
        x = np.arange(len(ours)) + 0.2 * (place - 1)
        axes.vlines(x, low, high, COLOURS[place])
        axes.plot(x, ours, "o", color=COLOURS[place], label=NAMES[name])
        axes.plot(x, paper, "x", color=COLOURS[place])
    cells = [row.label.replace(", ", "\n") for row in tables[0].rows]
    axes.set_xticks(range(len(cells)), cells)
    axes.set(ylabel="success rate", title="Table 1: ours (dots) and the paper's (crosses)")
    axes.legend(frameon=False, loc="lower left")
    figure.set_size_inches(9.2, 3.7)
    return Findings(
        "Success rates on the pole (Table 1)",
        f"The mean episode length over {episodes:,} episodes, as a share of 3,000; here a plain "
        "mean over runs, as in the paper. The paper's sigma, in newtons, is the floor that "
        "exploration decays to. Dyna-LFA-PS has three forces, so it takes a random one as often as "
        "gives the same mean squared change of force. Each learner has its default K, and one set "
        "of settings for all nine cells, tuned for long runs on other seeds. In Dyna-LSTD-PA's, the "
        "critic forgets nothing; the last table shows what happens with its defaults.",
        [*tables, defaults],
        _table_claims(tables, lab.quick),
        png(figure),
    )


def _overall(text: str, verdicts: list[str], unit: str) -> Claim:
    """A claim about every one of several cases."""
    ahead, behind = verdicts.count(HOLDS), verdicts.count(FAILS)
    whole = FAILS if behind else HOLDS if ahead == len(verdicts) else OPEN
    return Claim(
        text, whole, f"Ahead in {ahead} of {len(verdicts)} {unit}, and behind in {behind}."
    )


def _table_claims(tables: list[Table], quick: bool) -> list[Claim]:
    ours = tables[0].rows
    against = [
        _overall(
            f"Table 1: Dyna-LSTD-PA succeeds more than {NAMES[name]} in every cell",
            [verdict(a, [b], True)[0] for a, b in zip(ours, other.rows, strict=True)],
            "cells",
        )
        for name, other in zip(THEIRS[1:], tables[1:], strict=True)
    ]
    triples = [each.rows[i : i + 3] for each in tables for i in range(0, len(ours), 3)]
    reached = sum(row.high >= row.paper for row in ours if row.paper)
    return [
        *against,
        Claim(
            "Table 1: Dyna-LSTD-PA reaches the success rates given",
            OPEN if quick else HOLDS if reached == len(ours) else FAILS,
            f"Our interval reaches or passes the paper's rate in {reached} of {len(ours)} cells.",
        ),
        _overall(
            "Table 1: sigma = 2 is best at every noise, for every learner",
            [verdict(rows[0], rows[1:], True)[0] for rows in triples],
            "cases",
        ),
    ]
