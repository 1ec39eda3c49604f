"""A sweep's folder: one writer at a time, one spec, and finished runs in files that never change."""

import contextlib
import dataclasses
import json
import platform
import time
import uuid
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from rankone.algorithms.storage import LoadError, atomically, read_archive, write_archive
from rankone.experiments.folders import output_folder
from rankone.experiments.sweeps.batches import PER_EPISODE, Outcome
from rankone.experiments.sweeps.plan import Plan
from rankone.kernels.jit import Array

MANIFEST, _LOCK = "sweep.json", ".lock"
_SAVE_EVERY = 0.5  # Seconds.


@contextlib.contextmanager
def claimed(folder: Path, marker: str, overwrite: bool) -> Iterator[None]:
    """Hold `folder`, which must be empty or hold the file `marker`, against other writers.

    The system frees the lock when its holder dies, so a killed sweep leaves nothing to clear.
    """
    import filelock

    output_folder(folder, "", overwrite or (folder / marker).exists() or _is_bare(folder))
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / _LOCK).acquire(blocking=False)
    except filelock.Timeout:
        raise BlockingIOError(f"another sweep is writing to {folder}") from None
    with lock:
        for scrap in folder.glob(f".{'[0-9a-f]' * 32}.part*"):
            scrap.unlink()
        yield


def _is_bare(folder: Path) -> bool:
    return folder.is_dir() and all(path.name.startswith(".") for path in folder.iterdir())


class Store:
    """The finished runs of `plan`. A run's row is its setting's number * runs + its index."""

    def __init__(self, folder: Path, plan: Plan, overwrite: bool) -> None:
        self._folder, self._plan, self._runs = folder / "runs", plan, plan.spec.runs
        self._keys = np.array([point.key for point in plan.points], "S")
        self._waiting: list[tuple[Array, Outcome]] = []
        self._saved = time.monotonic()
        if not overwrite and self._files():
            _check_extends(folder, plan)
        _write_manifest(folder / MANIFEST, plan)
        self._folder.mkdir(exist_ok=True)
        for scrap in self._folder.glob(".*.part*"):
            scrap.unlink()

    def missing(self) -> Array:
        """The rows that have yet to be run."""
        missing = np.ones(len(self._keys) * self._runs, bool)
        for rows, _ in self._read():
            missing[rows] = False
        return np.flatnonzero(missing)

    def add(self, rows: Array, outcome: Outcome) -> None:
        self._waiting.append((rows, outcome))

    def save(self, now: bool = False) -> None:
        """Write what has been added as one file, unless one was written a moment ago."""
        if not (self._waiting and (now or time.monotonic() > self._saved + _SAVE_EVERY)):
            return
        rows, outcomes = zip(*self._waiting, strict=True)
        settings, runs = np.divmod(np.concatenate(rows), self._runs)
        columns = map(np.concatenate, zip(*outcomes, strict=True))
        arrays = dict(zip(Outcome._fields, columns, strict=True))
        arrays |= {"keys": self._keys[settings], "runs": runs}
        write_archive(self._folder / f"{uuid.uuid4().hex}.npz", "runs", {}, arrays)
        self._waiting, self._saved = [], time.monotonic()

    def collect(self) -> Outcome:
        """Every run, in the order of rows. The files are read twice, to hold one copy only."""
        whole: dict[str, Array] = {}
        for rows, part in self._read():
            for name in Outcome._fields[: -len(PER_EPISODE)]:
                if name not in whole:
                    whole[name] = np.zeros(len(self._keys) * self._runs, part[name].dtype)
                whole[name][rows] = part[name]
        ends = whole["episodes"].cumsum()
        for rows, part in self._read():
            counts = part["episodes"]
            places = np.repeat(ends[rows] - counts.cumsum(), counts) + np.arange(counts.sum())
            for name in PER_EPISODE:
                if name not in whole:
                    whole[name] = np.zeros(ends[-1], part[name].dtype)
                whole[name][places] = part[name]
        return Outcome(**whole)

    def _files(self) -> list[Path]:
        return sorted(self._folder.glob("[!.]*.npz"))

    def _read(self) -> Iterator[tuple[Array, dict[str, Array]]]:
        """Each file's runs, but for those of other specs."""
        order = np.argsort(self._keys)
        for path in self._files():
            try:
                arrays = read_archive(path)[1]
            except LoadError:
                warnings.warn(f"{path} is damaged; its runs will be repeated", stacklevel=2)
                path.replace(path.with_suffix(".damaged"))
                continue
            found = np.searchsorted(self._keys, arrays["keys"], sorter=order)
            settings = order[found % len(order)]
            ours = (self._keys[settings] == arrays["keys"]) & (arrays["runs"] < self._runs)
            episodes = np.repeat(ours, arrays["episodes"])
            part = {k: arrays[k][episodes if k in PER_EPISODE else ours] for k in Outcome._fields}
            yield (settings * self._runs + arrays["runs"])[ours], part


def _entries(plan: Plan) -> Iterator[dict[str, Any]]:
    for number, point in enumerate(plan.points):
        yield {
            "setting": number,
            "key": point.key,
            "algorithm": point.algorithm,
            "settings": point.settings,
            "task_parameters": point.params,
            "features": point.features,
        }


def _write_manifest(path: Path, plan: Plan) -> None:
    """All that is needed to repeat the sweep, with a line for each setting."""
    head = {
        "protocol": plan.protocol,
        "spec": vars(plan.spec) | {"task": plan.task},
        "machine": f"Python {platform.python_version()}, {platform.system()} {platform.machine()}",
    }
    encoder = json.JSONEncoder(
        default=lambda x: vars(x) if dataclasses.is_dataclass(x) else repr(x)
    )
    lines = [f'"{key}": {encoder.encode(value)}' for key, value in head.items()]
    lines.append('"settings": [\n' + ",\n".join(map(encoder.encode, _entries(plan))) + "\n]")
    with atomically(path) as file:
        file.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def _check_extends(folder: Path, plan: Plan) -> None:
    """Raise unless the folder's sweep is part of this one, so that no result would be lost."""
    try:
        earlier = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
        change = _change(earlier, plan)
    except (ValueError, KeyError, TypeError) as error:
        change = f"its {MANIFEST} is damaged ({error!r})"
    if change:
        raise FileExistsError(
            f"{folder} holds a different sweep: {change}. A sweep may only gain runs and values. "
            "Choose another --out, or pass --overwrite"
        )


def differences(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    """What has changed, in words."""
    return [
        f"{k} was {old.get(k)}, not {new.get(k)}" for k in old | new if old.get(k) != new.get(k)
    ]


def _change(earlier: dict[str, Any], plan: Plan) -> str | None:
    if changes := differences(earlier["protocol"], plan.protocol):
        return "; ".join(changes)
    if (runs := earlier["spec"]["runs"]) > plan.spec.runs:
        return f"it has {runs} runs of each setting, not {plan.spec.runs}"
    keys = {point.key for point in plan.points}
    if not (lost := [entry for entry in earlier["settings"] if entry["key"] not in keys]):
        return None

    def flat(entry: dict[str, Any]) -> Any:
        names = {key: entry[key] for key in ("algorithm", "features")}
        return (
            names
            | {f"task.{k}": v for k, v in entry["task_parameters"].items()}
            | entry["settings"]
        )

    nearest = min((differences(flat(lost[0]), flat(new)) for new in _entries(plan)), key=len)
    return "; ".join(nearest[:3]) or "the task or the features have been edited"
