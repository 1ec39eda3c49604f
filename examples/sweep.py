"""Compare two learners on the maze, each over a random search of its trace decay."""

import rankone

spec = {
    "task": "maze",
    "algorithm": ["dyna-lstd-pa", "cacla"],
    "runs": 8,
    "episodes": 20,
    "trials": 4,
    "random": {"lam": {"low": 0.0, "high": 0.9}},
}
results = rankone.sweep(spec, "results/maze-search")
for row in results.summary:
    print(
        f"{row['algorithm']:>12}  lam {row['lam']:.2f}  mean return {row['iqm']:.0f} "
        f"({row['iqm_low']:.0f} to {row['iqm_high']:.0f})"
    )
print(f"See {results.folder / 'report.html'}")
