"""The pole: blend weights, planning counts, learners (Fig. 5), and Table 1."""

import itertools

import numpy as np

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
    found = lab.compare("pole", episodes := lab.size(200, 30), lab.size(15, 8))
    converged = trials.episodes_table(found, [86, 150, 175])
    figure, (curves, samples) = panels(2)
    trials.draw_curves(curves, found, "Pole")
    trials.draw_samples(samples, needed := trials.samples_table(found), "Pole")
    return Findings(
        "The pole (Fig. 5c)",
        f"{episodes} episodes with 15 N of noise. The paper does not give the noise for this figure.",
        [converged, needed, trials.returns_table(found, [], _LIMIT)],
        [
            trials.leads("Pole: Dyna-LSTD-PA converges soonest", converged),
            Claim(
                "Pole: CACLA converges before Dyna-LFA-PS",
                *verdict(converged.rows[1], converged.rows[2:3]),
            ),
        ],
        png(figure),
    )


def table(lab: Lab) -> Findings:
    grid = {"task.noise": NOISES, **FLOORS}
    episodes = lab.size(1000, 20)
    results = lab.sweep("table", "pole", algorithm=THEIRS, episodes=episodes, grid=grid)
    cells = [f"±{noise:g} N, sigma {sigma}" for noise, sigma in itertools.product(NOISES, SIGMAS)]
    tables, (figure, (axes,)) = [], panels(1)
    for place, name in enumerate(THEIRS):
        points = [
            (i, point) for i, point in enumerate(results.plan.points) if point.algorithm == name
        ]
        points.sort(key=lambda pair: list(pair[1].chosen.values()))
        # The episodes that a diverged run did not play count as no steps.
        rates = [results.history(i).lengths.sum(axis=1) / (episodes * _LIMIT) for i, _ in points]
        paper = [round(steps / _LIMIT, 3) for steps in _TABLE[name]]
        values = dict(zip(cells, rates, strict=True))
        title = f"Success rate of {NAMES[name]}"
        tables.append(trials.tabulate(title, values, paper, 1.0, more_is_better=True, trim=0.0))
        ours, low, high = np.array([(row.ours, row.low, row.high) for row in tables[-1].rows]).T
        x = np.arange(len(cells)) + 0.2 * (place - 1)
        axes.vlines(x, low, high, COLOURS[place])
        axes.plot(x, ours, "o", color=COLOURS[place], label=NAMES[name])
        axes.plot(x, paper, "x", color=COLOURS[place])
    axes.set_xticks(range(len(cells)), [cell.replace(", ", "\n") for cell in cells])
    axes.set(ylabel="success rate", title="Table 1: ours (dots) and the paper's (crosses)")
    axes.legend(frameon=False, loc="lower left")
    figure.set_size_inches(9.2, 3.7)
    return Findings(
        "Success rates on the pole (Table 1)",
        f"The mean episode length over {episodes:,} episodes, as a share of 3,000; here a plain "
        "mean over runs, as in the paper. Each learner has its default K. The paper's sigma, in "
        "newtons, is the floor that exploration decays to. Dyna-LFA-PS has three forces, so it "
        "takes a random one as often as gives the same mean squared change of force.",
        tables,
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
