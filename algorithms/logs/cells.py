"""A column's cells as numbers. A cell that is not one is an error that says where it is."""

import contextlib
import datetime
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from rankone.algorithms.logs.columns import Columns, LogError
from rankone.kernels.jit import Array
from rankone.kernels.vectors import LARGEST

_FLAGS = {"true": 1.0, "t": 1.0, "yes": 1.0, "false": 0.0, "f": 0.0, "no": 0.0}
COMMA_NUMBER = re.compile(r"[-+−]?\d*,\d+([eE][-+]?\d+)?")  # noqa: RUF001
Cells = Sequence[Any] | Array


class Table(NamedTuple):
    """A log's columns that have a role, by index. Episodes are numbered, and times in seconds."""

    header: Sequence[str]
    columns: Columns
    values: dict[int, Array]


class Spelling(NamedTuple):
    """How a file writes its cells. None leaves it to the reader."""

    decimal: str | None = None
    time_format: str | None = None


class Converter:
    """Converts the columns of one table, a stretch of rows at a time."""

    def __init__(self, header: Sequence[str], columns: Columns, spelling: Spelling) -> None:
        self._header, self._columns = header, columns
        self._decimal, self._time_format = spelling.decimal or ".", spelling.time_format
        self._parts: dict[int, list[Array]] = {index: [] for role in columns for index in role}
        self._episodes: dict[Any, int] = {}

    @property
    def needed(self) -> list[int]:
        """The indices of the columns that have a role."""
        return list(self._parts)

    def add(self, index: int, cells: Cells, place: Callable[[int], str]) -> None:
        """Convert more of a column. `place(i)` says where cells[i] is in the file."""
        columns, parse, wanted = self._columns, self._number, "a number"
        flag = index in columns.terminated + columns.truncated
        if index in columns.episode:
            parse, wanted = self._episode, "an episode's name"
        elif index in columns.time:
            parse, wanted = self._seconds, self._time_format or "a time such as 2024-01-31 09:30:00"
        elif flag:
            parse, wanted = self._flag, "true, false, 1 or 0"
        elif isinstance(cells, list) and all(
            str(cell).strip().casefold() in _FLAGS for cell in cells
        ):
            parse = self._flag
        named = index in columns.episode or (index in columns.time and self._time_format)
        values = None if named else self._at_once(cells)
        if values is None:
            values = np.fromiter((_or_nan(parse, cell) for cell in cells), np.float64, len(cells))
        sound = (values == 0) | (values == 1) if flag else np.abs(values) <= LARGEST
        if not sound.all():
            row = int(sound.argmin())
            text = "" if cells[row] is None else str(cells[row]).strip()
            fault = f"{text[:40]!r} is not {wanted}" if text else "the cell is empty"
            if COMMA_NUMBER.fullmatch(text.replace(".", ",")) and np.isnan(values[row]):
                fault += f" with the decimal mark {self._decimal!r}. See the option `decimal`"
            elif index in columns.time:
                fault += '. Give a `time_format` such as "%d/%m/%Y %H:%M:%S", or "" for `time`'
            raise LogError(f"{place(row)}, column {self._header[index].strip()}: {fault}")
        self._parts[index].append(values)

    def table(self) -> Table:
        """All that was added."""
        values = {index: np.concatenate([[], *parts]) for index, parts in self._parts.items()}
        return Table(self._header, self._columns, values)

    def _at_once(self, cells: Cells) -> Array | None:
        if isinstance(cells, np.ndarray) and cells.dtype.kind == "M":
            return np.asarray((cells - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
        try:
            values = np.array(cells, np.float64) if self._decimal == "." else None
        except (TypeError, ValueError):
            return None
        return values if values is not None and values.ndim == 1 else None

    def _number(self, cell: Any) -> float:
        if not isinstance(cell, str):
            return float(cell)
        text = cell.strip().replace("\N{MINUS SIGN}", "-")
        if self._decimal == ",":
            text = "" if "." in text else text.replace(",", ".")
        return float(text)

    def _flag(self, cell: Any) -> float:
        word = str(cell).strip().casefold()
        return _FLAGS[word] if word in _FLAGS else self._number(cell)

    def _episode(self, cell: Any) -> float:
        if cell is None or (name := str(cell).strip()) in ("", "nan"):
            raise ValueError
        return self._episodes.setdefault(name, len(self._episodes))

    def _seconds(self, cell: Any) -> float:
        if self._time_format:
            moment = datetime.datetime.strptime(str(cell).strip(), self._time_format)
        else:
            with contextlib.suppress(TypeError, ValueError):
                return self._number(cell)
            moment = datetime.datetime.fromisoformat(str(cell).strip())
        return moment.replace(tzinfo=moment.tzinfo or datetime.UTC).timestamp()


def _or_nan(parse: Callable[[Any], float], cell: Any) -> float:
    try:
        return parse(cell)
    except (TypeError, ValueError):
        return np.nan
