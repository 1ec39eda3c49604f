"""Logs that are arrays already: `.npz` files with D4RL's names, and Minari data sets."""

import json
import os
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from rankone.algorithms.logs import columns
from rankone.algorithms.logs.cells import Converter, Spelling, Table
from rankone.algorithms.logs.columns import LogError, Names
from rankone.algorithms.logs.typed import optional
from rankone.algorithms.transitions import Transitions
from rankone.environments.spaces import MAX_OBSERVATION_SIZE, Observations
from rankone.kernels.jit import Array


def read_npz(path: Path, given: dict[str, Names], spelling: Spelling) -> Table:
    """The table in an archive of arrays (n,) or (n, k). Those without a role are not loaded."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            keys = [key for key in archive if columns.recognised([key], given) or "done" in key]
            arrays = {key: np.atleast_1d(archive[key]) for key in keys}
            cells = dict.fromkeys((key for key in archive if key not in keys), np.empty(0))
    except MemoryError:
        raise
    except Exception as error:  # zipfile, zlib and NumPy each have their own.
        raise LogError(f"it is damaged, or is not an .npz file of numbers ({error})") from None
    for key, array in arrays.items():
        if array.ndim > 2 or array[:1].size > MAX_OBSERVATION_SIZE:
            raise LogError(
                f"{key} has the shape {array.shape}, but it must be (n,), or (n, k) with k up to "
                f"{MAX_OBSERVATION_SIZE:,}"
            )
        if array.ndim == 1 or array.shape[1] == 1:
            cells[key] = array.ravel()
        else:
            cells |= {f"{key}_{i}": column for i, column in enumerate(array.T)}
    header = list(cells)
    converter = Converter(header, columns.resolve(header, given), spelling)
    first = header[converter.needed[0]]
    for index in converter.needed:
        if len(column := cells[header[index]]) != len(cells[first]):
            raise LogError(
                f"{header[index]} has {len(column)} rows, but {first} has {len(cells[first])}"
            )
        converter.add(index, column, "row {} (from 0)".format)
    return converter.table()


def minari_folder(source: Path) -> Path | None:
    """The data of the Minari data set at this path, or of the downloaded one with this id."""
    root = Path(os.environ.get("MINARI_DATASETS_PATH") or os.path.expanduser("~/.minari/datasets"))
    places = source / "data", source, root / source / "data"
    return next((place for place in places if (place / "metadata.json").is_file()), None)


def read_minari(folder: Path) -> Transitions:
    """All the episodes of a Minari data set."""
    metadata = json.loads((folder / "metadata.json").read_bytes())
    if not {"observation_space", "action_space"} <= set(metadata):
        # Minari would find them by importing the environment that the file names.
        raise LogError("its metadata does not give the observation and action spaces")
    parts = []
    try:
        dataset = optional("minari").MinariDataset(folder)
        for episode in dataset.iterate_episodes():
            seen = _flat(dataset.observation_space, episode.observations)
            truncated = np.array(episode.truncations)
            truncated[-1:] |= ~episode.terminations[-1:]
            taken = _flat(dataset.action_space, episode.actions)
            parts.append(
                (seen[:-1], taken, episode.rewards, seen[1:], episode.terminations, truncated)
            )
    except (ImportError, KeyError, AssertionError) as error:
        raise LogError(f"Minari cannot read it: {error!r}") from None
    if not parts:
        raise LogError("it has no episodes")
    return Transitions(*map(np.concatenate, zip(*parts, strict=True)))


def _flat(space: Any, values: Any) -> Array:
    """A space's values over an episode, as rows."""
    Observations.of(space)
    if isinstance(space, gymnasium.spaces.Dict):
        return np.hstack([_flat(part, values[key]) for key, part in space.items()])
    if isinstance(space, gymnasium.spaces.Tuple):
        return np.hstack([_flat(*pair) for pair in zip(space, values, strict=True)])
    return np.reshape(values, (len(values), -1))
