"""The `reproduce` command."""

import dataclasses
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rankone.algorithms.storage import atomically
from rankone.environments import checks
from rankone.experiments.goals import GOALS, STREAK
from rankone.experiments.pages import write_page
from rankone.experiments.paper import comparisons, pole
from rankone.experiments.paper.findings import Findings
from rankone.experiments.paper.repairs import repairs
from rankone.experiments.paper.surfaces import surfaces
from rankone.experiments.paper.trials import Lab
from rankone.experiments.results import write_json
from rankone.experiments.sweeps.fingerprint import versions
from rankone.experiments.sweeps.store import claimed, differences
from rankone.experiments.sweeps.tables import write_rows

EXPERIMENTS: dict[str, Callable[[Lab], Findings]] = {
    "printed": repairs,
    "surfaces": surfaces,
    "blend": pole.blend,
    "pole": pole.learners,
    "table": pole.table,
    "maze": comparisons.maze,
    "grid-maze": comparisons.grid_maze,
    "pendulum": comparisons.pendulum,
    "robot": comparisons.robot,
}
_MANIFEST = "reproduce.json"


def reproduce(
    *experiments: str,
    quick: bool = False,
    out: Path | None = None,
    seed: int = 1000,
    threads: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
) -> None:
    """Run the experiments of the Dyna-LSTD-PA paper, and write report.html and results.csv.

    After an interruption, the same command goes on from there.

    Parameters
    ----------
    experiments
        By default all: printed, surfaces, blend, pole, table, maze, grid-maze, pendulum, robot.
    quick
        Few and short runs, to see that it works. They are too few to judge the paper by.
    out
        The folder to write. By default results/reproduction, or results/reproduction-quick.
    seed
        The learners' defaults were tuned on seeds below 1000.
    threads
        By default, one for each core.
    scheduler
        The address of a Dask scheduler, whose workers are to do the sweeps.
    overwrite
        Replace the results of a different reproduction in that folder.
    """
    chosen = [checks.known("experiment", name, EXPERIMENTS) for name in experiments or EXPERIMENTS]
    folder = Path(out or f"results/reproduction{'-quick' * quick}")
    threads = None if threads is None else checks.whole("threads", threads)
    lab = Lab(folder, quick, checks.whole("seed", seed, 0), threads, scheduler, overwrite)
    with claimed(folder, _MANIFEST, overwrite):
        _adopt(lab)
        for name in chosen:
            began = time.perf_counter()
            findings = dataclasses.asdict(EXPERIMENTS[name](lab))
            with atomically(folder / f"{name}.png") as file:
                file.write_bytes(findings.pop("picture"))
            with atomically(folder / f"{name}.json") as file:
                file.write_text(json.dumps(findings), encoding="utf-8")
            _write_report(lab)
            print(f"{findings['title']}: {time.perf_counter() - began:.0f} s", flush=True)
            for claim in findings["claims"]:
                print(f"  {claim['text']}: {claim['verdict']}")
    if quick:
        print("These runs are too few and too short to judge the paper by.")
    print(f"Wrote {folder / 'report.html'}")


def _adopt(lab: Lab) -> None:
    """Make sure that the report will not join the findings of different reproductions."""
    path, protocol = lab.folder / _MANIFEST, {"quick": lab.quick, "seed": lab.seed, **versions()}
    earlier = json.loads(path.read_text(encoding="utf-8")) if path.exists() else protocol
    if changes := differences(earlier, protocol):
        if not lab.overwrite:
            raise FileExistsError(
                f"{lab.folder} holds a different reproduction: {'; '.join(changes)}. "
                "Choose another --out, or pass --overwrite"
            )
        for name in EXPERIMENTS:
            (lab.folder / f"{name}.json").unlink(missing_ok=True)
    write_json(path, protocol)


def _write_report(lab: Lab) -> None:
    """From every experiment that has finished in this folder."""
    sections: dict[str, Any] = {}
    for name in EXPERIMENTS:
        if (path := lab.folder / f"{name}.json").exists():
            picture = path.with_suffix(".png").read_bytes()
            sections[name] = json.loads(path.read_text(encoding="utf-8")) | {"picture": picture}
    rows = [
        {"experiment": name, "quantity": table["quantity"], **row, "optimum": table["optimum"]}
        for name, section in sections.items()
        for table in section["tables"]
        for row in table["rows"]
    ]
    write_rows(lab.folder / "results.csv", rows)
    write_page(
        lab.folder / "report.html",
        "reproduction.html",
        lab=lab,
        sections=sections,
        missing=[name for name in EXPERIMENTS if name not in sections],
        goals=GOALS,
        streak=STREAK,
        versions=versions(),
    )
