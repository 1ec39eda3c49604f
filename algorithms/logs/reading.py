"""`read_transitions`: from a file to rows of a table, and from those to transitions."""

import codecs
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from rankone.algorithms import memory
from rankone.algorithms.logs import arrays, delimited, typed
from rankone.algorithms.logs.cells import Spelling, Table
from rankone.algorithms.logs.columns import LogError, Names
from rankone.algorithms.storage import PathLike
from rankone.algorithms.transitions import Transitions
from rankone.environments import checks
from rankone.kernels.jit import Array, Matrix, Vector

RewardFunction = Callable[[Matrix, Array, Matrix], ArrayLike]
FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), "text"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "json"),
    ".npz": "npz",
}


def format_of(path: Path) -> str:
    """The kind of file that the name's ending stands for."""
    if path.suffix.lower() not in FORMATS:
        raise LogError(f"a log's name must end in one of {', '.join(FORMATS)}, not {path.suffix!r}")
    return FORMATS[path.suffix.lower()]


def read_transitions(
    path: PathLike,
    *,
    observations: Names = None,
    actions: Names = None,
    reward: str | RewardFunction | None = None,
    next_observations: Names = None,
    terminated: str | None = None,
    truncated: str | None = None,
    episode: str | None = None,
    time: str | None = None,
    time_format: str | None = None,
    max_gap: float | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
) -> Transitions:
    """Read CSV, Parquet, JSON Lines, `.npz` with D4RL's names, or a Minari data set on disk.

    Columns are obs_*, action or action_*, reward, and optionally next_obs_*, terminated,
    truncated, episode and time, in any order and letter case. Those that are found this way are
    sorted by name. The keywords name other columns, in the order wanted, or "" for none.
    `reward` may be a function of the arrays (observations, actions, next observations).

    Without next observations each row takes the following row's, unless the episode ends there
    or the time moves on by more than `max_gap` (by default 1.5 usual steps). Such a row is left
    out, unless it is terminal. Times are numbers, ISO 8601, or as `time_format` tells
    `strptime`. `decimal` and `encoding` are for CSV.
    """
    source = Path(path)
    given: dict[str, Names] = {
        "observations": observations,
        "actions": actions,
        "reward": "" if callable(reward) else reward,
        "next_observations": next_observations,
        "terminated": terminated,
        "truncated": truncated,
        "episode": episode,
        "time": time,
    }
    if given["reward"] == "" and not callable(reward):
        raise ValueError("reward must be a column's name or a function")
    gap = None if max_gap is None else checks.positive("max_gap", max_gap)
    mark = None if decimal is None else checks.known("decimal mark", decimal, ".,")
    try:
        codecs.lookup(encoding)
    except LookupError as error:
        raise ValueError(str(error)) from None
    try:
        if not source.is_file() and (folder := arrays.minari_folder(source)):
            if named := [role for role, names in given.items() if names]:
                raise LogError(
                    f"a Minari data set has no columns to name, but `{named[0]}` is given"
                )
            data = arrays.read_minari(folder)
        else:
            data = _assemble(_table(source, given, Spelling(mark, time_format), encoding), gap)
    except LogError as error:
        raise LogError(f"{source}: {error}") from None
    if callable(reward):
        rewards = reward(data.observations, data.actions, data.next_observations)
        data.rewards = checks.finite("the reward function's result", rewards, (len(data),))
    return data


def _table(path: Path, given: dict[str, Names], spelling: Spelling, encoding: str) -> Table:
    if path.is_dir():
        raise LogError("it is a folder, and not a Minari data set")
    size, kind = path.stat().st_size, format_of(path)
    memory.require(size * (1.0 if kind in ("text", "json") else 3.0), f"reading {path}")
    if kind == "text":
        return delimited.read(path, given, spelling, encoding)
    spelling = spelling._replace(decimal=None)
    if kind == "npz":
        return arrays.read_npz(path, given, spelling)
    return typed.read(path, kind, given, spelling)


def _gaps(times: Vector, within: Array, max_gap: float | None) -> Array:
    """Whether the time stands still, goes back or jumps between each row and the next."""
    steps = np.diff(times)
    if not within.any():
        return within
    usual = float(np.quantile(steps[within], 0.5, method="lower"))
    if usual <= 0:
        raise LogError(
            "the time does not rise from row to row. Sort the rows oldest first, or give "
            '"" for the option `time` to ignore it'
        )
    return np.asarray((steps <= 0) | (steps > (max_gap or 1.5 * usual)))


def _assemble(table: Table, max_gap: float | None) -> Transitions:
    columns, values = table.columns, table.values
    count = len(values[columns.actions[0]])
    if not count:
        raise LogError("it has no rows of data")
    if max_gap and not columns.time:
        raise LogError("max_gap needs a time column. Name it with the option `time`")

    def gather(role: list[int]) -> Matrix:
        return np.column_stack([values[index] for index in role] or [np.zeros(count)])

    now, actions, rewards = map(gather, (columns.observations, columns.actions, columns.reward))
    if np.abs(actions).max() < 2**53 and (actions == np.rint(actions)).all():
        actions = actions.astype(np.int64)
    terminated, truncated = (
        gather(role)[:, 0] == 1 for role in (columns.terminated, columns.truncated)
    )
    episodes = gather(columns.episode)[:, 0]
    cuts = np.append(episodes[1:] != episodes[:-1], False)
    interleaved = cuts.sum() > max(count / 2, episodes.max())
    if columns.time:
        within = ~(cuts | terminated | truncated)[:-1]
        cuts[:-1] |= _gaps(values[columns.time[0]], within, max_gap)
    names = [table.header[index].strip() for index in columns.observations]
    if columns.next_observations:
        then, truncated = gather(columns.next_observations), truncated | (cuts & ~terminated)
        return Transitions(now, actions, rewards, then, terminated, truncated, names=names)
    if interleaved:
        raise LogError(
            "the rows of different episodes are mixed. Sort them by episode, then by step"
        )
    cuts[-1] = True
    kept = terminated | ~(cuts | truncated)
    if not kept.any():
        raise LogError("no row is followed by another of its episode, so there are no transitions")
    then = np.where(terminated[:, None], now, np.roll(now, -1, axis=0))
    last = ~terminated & ~np.roll(kept, -1)
    return Transitions(now, actions, rewards, then, terminated, last, names=names)[kept]
