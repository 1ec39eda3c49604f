"""`rankone.sweep`, and the `sweep` command."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rankone.algorithms.progress import Progress
from rankone.algorithms.storage import PathLike
from rankone.algorithms.threads import default_threads
from rankone.environments import checks
from rankone.experiments.pages import interval, number
from rankone.experiments.sweeps import dispatch, tables
from rankone.experiments.sweeps.batches import DIVERGENCE
from rankone.experiments.sweeps.plan import Plan
from rankone.experiments.sweeps.report import describe, write_report
from rankone.experiments.sweeps.spec import SCORES, Spec
from rankone.experiments.sweeps.store import MANIFEST, Store, claimed
from rankone.experiments.sweeps.summary import SweepResults, threshold_of

_WRITTEN = "summary.csv", "episodes.csv", "report.html"
_SHOWN = 5  # Settings that the command prints.


def sweep(
    spec: PathLike | Mapping[str, Any],
    out: PathLike,
    *,
    threads: int | None = None,
    device: str = "cpu",
    scheduler: Any = None,
    overwrite: bool = False,
    report: bool = True,
    progress: Progress = None,
) -> SweepResults:
    """Run what the folder `out` lacks of `spec`, a TOML file or a mapping, and write the results.

    `scheduler` is a Dask `Client`, or a scheduler's address; without one, `threads` threads do
    the work. With `device` "cuda", a GPU does it: this process's, or one for each worker. A
    folder with another sweep's results is refused, unless `overwrite`.
    """
    if scheduler is not None and threads is not None:
        raise ValueError("give either threads or a scheduler: a cluster's workers have their own")
    threads = default_threads() if threads is None else checks.whole("threads", threads)
    plan, folder = Plan(Spec.of(spec), device), Path(out)
    threshold_of(plan)
    if scheduler is None:
        pool = dispatch.local(plan, threads)
    else:
        from rankone.experiments.sweeps.cluster import remote

        pool = remote(plan, scheduler)
    with warnings.catch_warnings(), pool as workers, claimed(folder, MANIFEST, overwrite):
        warnings.filterwarnings("ignore", DIVERGENCE, RuntimeWarning)
        store = Store(folder, plan, overwrite)
        for name in _WRITTEN if overwrite else ():
            (folder / name).unlink(missing_ok=True)
        if len(rows := store.missing()):
            dispatch.complete(plan, rows, store, workers, progress)
        results = SweepResults(plan, store.collect(), folder, len(rows))
        tables.write_rows(folder / "summary.csv", results.summary)
        tables.write_episodes(folder / "episodes.csv", results)
        if report:
            write_report(folder / "report.html", results)
        else:
            (folder / "report.html").unlink(missing_ok=True)  # It would be out of date.
    return results


def command(
    spec: Path,
    /,
    *,
    out: Path | None = None,
    threads: int | None = None,
    device: str = "cpu",
    scheduler: str | None = None,
    overwrite: bool = False,
) -> None:
    """Run many settings and seeds, and write summary.csv, episodes.csv and report.html.

    After an interruption, or with more runs or values in the file, it runs only what is missing.

    Parameters
    ----------
    spec
        A TOML file that says what to run.
    out
        The folder to write. By default results/NAME, for NAME.toml.
    threads
        By default, one for each core.
    device
        cpu, or cuda for an NVIDIA GPU: one here, or one for each worker of a cluster.
    scheduler
        The address of a Dask scheduler, whose workers are to do the runs.
    overwrite
        Replace the results of a different sweep in that folder.
    """
    folder = out or Path("results", spec.stem)
    try:
        results = sweep(
            spec, folder, threads=threads, device=device, scheduler=scheduler, overwrite=overwrite
        )
    except KeyboardInterrupt:
        print("Interrupted. Finished runs are kept: the same command goes on from there.")
        raise
    plan, diverged = results.plan, results.outcome.diverged
    print(
        f"{plan.task}: {len(plan.points):,} settings, {len(diverged):,} runs ({results.ran:,} new)"
    )
    print(f"  Interquartile mean of the {SCORES[plan.spec.score]}, and its 95% interval:")
    for row in results.summary[:_SHOWN]:
        score = (
            f"{number(row['iqm'])} ({interval(row['iqm_low'], row['iqm_high']) or 'no interval'})"
        )
        print(f"  {row['rank']}. {score}  {describe(results, row['setting'])}")
    if diverged.any():
        print(f"  Diverged: {diverged.sum():,} of {len(diverged):,} runs")
    print(f"  Wrote {folder / 'report.html'}")
