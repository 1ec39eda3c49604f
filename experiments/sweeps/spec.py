"""A sweep's specification: reading it, and listing the choices that it spans."""

import dataclasses
import itertools
import math
import tomllib
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

from rankone.algorithms.storage import PathLike
from rankone.environments import checks
from rankone.experiments.goals import STREAK

MOST_SETTINGS, MOST_RUNS = 100_000, 10_000_000
SCORES = {
    "mean": "mean return while learning",
    "final": "mean return of the last 10 episodes",
    "evaluation": "return of the noise-free policy",
    "samples": "samples to the threshold",
}
_TABLES = "settings", "grid", "random"


@dataclasses.dataclass(frozen=True)
class Range:
    """An interval to draw from: evenly, or evenly in the logarithm."""

    low: float
    high: float
    log: bool

    @classmethod
    def of(cls, key: str, table: Mapping[str, Any]) -> Self:
        for name in table:
            checks.known(f"part of the range of {key}", name, ["low", "high", "log"])
        if not isinstance(log := table.get("log", False), bool):
            raise ValueError(f"{key}.log must be true or false, not {log!r}")
        low = (checks.positive if log else checks.number)(f"{key}.low", table.get("low"))
        checks.number(f"{key}.high", table.get("high"), low, above=True)
        return cls(_plain(table["low"]), _plain(table["high"]), log)

    def at(self, share: float, whole: bool) -> float:
        """The value `share` of the way along. Whole numbers include both ends."""
        low, high = self.low, self.high + whole
        value = low * (high / low) ** share if self.log else low + (high - low) * share
        # Few digits are easier to quote, and are the same on every machine.
        digits = 3 - math.floor(math.log10(min(value, high - low) if self.log else high - low))
        value = min(max(value if whole else round(value, digits), self.low), self.high)
        return math.floor(value) if whole else value


@dataclasses.dataclass(frozen=True)
class Spec:
    """What to run. docs/sweeps.md describes each key."""

    task: Any
    runs: int = 20
    episodes: int | None = None
    steps: int | None = None
    seed: int = 0
    evaluate_episodes: int = 0
    score: str = "mean"
    threshold: float | None = None
    streak: int = STREAK
    trials: int | None = None
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)
    grid: dict[str, list[Any]] = dataclasses.field(default_factory=dict)
    random: dict[str, Range | list[Any]] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, source: PathLike | Mapping[str, Any]) -> Self:
        """From a TOML file, or a mapping with the same keys."""
        given = dict(source) if isinstance(source, Mapping) else _read(Path(source))
        keys = [field.name for field in dataclasses.fields(cls)]
        for key in given:
            checks.known("key", key, [*keys, "algorithm"])
        given = {key: value for key, value in given.items() if value is not None}
        if "task" not in given:
            raise ValueError('a sweep needs a task, such as task = "pole"')
        if ("episodes" in given) == ("steps" in given):
            raise ValueError("a sweep needs either episodes or steps, for the length of a run")
        if bool(given.get("random")) != ("trials" in given):
            raise ValueError("a random search needs both [random] and trials, the number of draws")
        if checks.known("score", given.get("score", "mean"), SCORES) == "evaluation":
            checks.whole("evaluate_episodes", given.setdefault("evaluate_episodes", 10))
        least = {"seed": 0, "evaluate_episodes": 0}
        for key in given.keys() & {"runs", "episodes", "steps", "streak", "trials", *least}:
            given[key] = checks.whole(key, given[key], least.get(key, 1))
        if "threshold" in given:
            given["threshold"] = checks.number("threshold", given["threshold"])
        tables = _tables(given)
        given.pop("algorithm", None)
        spec = cls(**given | tables)
        count = (spec.trials or 1) * math.prod(map(len, spec.grid.values()))
        if count > MOST_SETTINGS or count * spec.runs > MOST_RUNS:
            raise ValueError(
                f"this sweep has {count:,} settings and {count * spec.runs:,} runs; the limits are "
                f"{MOST_SETTINGS:,} and {MOST_RUNS:,}"
            )
        return spec

    @property
    def varied(self) -> list[str]:
        return [*self.grid, *self.random]

    def listed(self, key: str) -> list[Any]:
        """The values that the spec spells out for `key`. Of a range, those are its ends."""
        values = (self.grid | self.random).get(key) or [self.settings[key]]
        return [values.low, values.high] if isinstance(values, Range) else values

    def choices(self, is_whole: Callable[[str], bool]) -> Iterator[dict[str, Any]]:
        """Each combination of the grid with each random draw, and the fixed settings."""
        draws = {key: self._draws(key, is_whole(key)) for key in self.random}
        for trial in range(self.trials or 1):
            drawn = {key: values[trial] for key, values in draws.items()}
            for values in itertools.product(*self.grid.values()):
                yield self.settings | dict(zip(self.grid, values, strict=True)) | drawn

    def _draws(self, key: str, whole: bool) -> list[Any]:
        """Each key has its own stream, so more trials leave the earlier ones as they were."""
        generator = np.random.default_rng([self.seed, zlib.crc32(key.encode())])
        shares = generator.random(self.trials or 1)
        if isinstance(values := self.random[key], Range):
            return [values.at(share, whole) for share in shares.tolist()]
        return [values[int(share * len(values))] for share in shares]


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"{path} is not valid TOML: {error}") from None


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return list(map(_plain, value)) if isinstance(value, list | tuple | range) else value


def _flat(table: Mapping[str, Any], ranges: bool, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads task.noise as a table within a table. This restores the dotted key."""
    for name, value in table.items():
        key = f"{prefix}{name}"
        if not isinstance(value, Mapping):
            yield key, _plain(value)
        elif ranges and key != "task" and value.keys() & {"low", "high"}:
            yield key, Range.of(key, value)
        else:
            yield from _flat(value, ranges, f"{key}.")


def _tables(given: Mapping[str, Any]) -> dict[str, Any]:
    """The three tables, flat, with `algorithm` in one of them."""
    entries = []
    if "algorithm" in given:
        names = _plain(given["algorithm"])
        entries.append(("grid" if isinstance(names, list) else "settings", "algorithm", names))
    for name in _TABLES:
        if not isinstance(table := given.get(name, {}), Mapping):
            raise ValueError(f"{name} must be a table, [{name}], not {table!r}")
        entries += [(name, *entry) for entry in _flat(table, name == "random")]
    tables: dict[str, dict[str, Any]] = {name: {} for name in _TABLES}
    for name, key, value in entries:
        if any(key in table for table in tables.values()):
            raise ValueError(f"{key} is given twice")
        if name != "settings" and not (isinstance(value, list | Range) and value):
            wanted = "a list of values" + ", or { low = ..., high = ... }" * (name == "random")
            raise ValueError(f"{key} in [{name}] must be {wanted}, not {value!r}")
        tables[name][key] = value
    if not any("algorithm" in table for table in tables.values()):
        tables["settings"]["algorithm"] = "dyna-lstd-pa"
    return tables
