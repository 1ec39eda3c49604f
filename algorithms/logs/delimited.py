"""CSV and its relatives, as people and spreadsheets save them."""

import csv
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rankone.algorithms.logs import columns
from rankone.algorithms.logs.cells import COMMA_NUMBER, Converter, Spelling, Table
from rankone.algorithms.logs.columns import LogError, Names

_SEPARATORS = ",;\t| "
_HEAD_LINES, _STRETCH = 200, 1 << 12
_MAY_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


def read(path: Path, given: dict[str, Names], spelling: Spelling, encoding: str) -> Table:
    """The table in a text file. Titles above the header, and blank rows, are passed over."""
    try:
        with path.open(encoding=encoding, newline="") as file:
            head = list(itertools.islice(file, _HEAD_LINES))
            start, separator = _find_header(head, given)
            lines = itertools.chain(head[start:], file)
            reader = _reader(
                (line.strip() for line in lines) if separator == " " else lines, separator
            )
            header = next(reader)
            while not header[-1].strip():
                header.pop()
            roles = columns.resolve(header, given)
            rows = _rows(reader, header, start)
            stretch = list(itertools.islice(rows, _STRETCH))
            numeric = [*roles.observations, *roles.actions, *roles.reward]
            cells = [row[i].strip() for _, row in stretch for i in numeric]
            mark = spelling.decimal or _decimal_mark(cells)
            converter = Converter(header, roles, spelling._replace(decimal=mark))
            while stretch:
                _convert(converter, stretch)
                stretch = list(itertools.islice(rows, _STRETCH))
            return converter.table()
    except UnicodeError:
        raise LogError(
            f"it is not {encoding.removesuffix('-sig')} text. Save it as CSV in UTF-8, or give "
            "its encoding with the option `encoding`"
        ) from None
    except csv.Error as error:
        raise LogError(f"it is not a well-formed table: {error}") from None


def _reader(lines: Any, separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _cells(line: str, separator: str) -> list[str]:
    return next(_reader([line.strip("\r\n")], separator), [])


def _find_header(head: list[str], given: dict[str, Names]) -> tuple[int, str]:
    """The line and the separator that give the most known names."""
    if not any(line.strip() for line in head):
        raise LogError("it is empty")
    scores = {
        (at, separator): (columns.recognised(cells, given), separator != " " and len(cells) > 1)
        for separator in _SEPARATORS
        for at, line in enumerate(head)
        if any(map(str.strip, cells := _cells(line, separator)))
    }
    if not scores:
        raise LogError("it has no header")
    return max(scores, key=scores.__getitem__)


def _rows(reader: Any, header: list[str], start: int) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with its line number."""
    size, last = len(header), reader.line_num
    for row in reader:
        line, last = start + last + 1, reader.line_num
        if not (row and (row[0].strip() or "".join(row).strip())):
            continue
        if len(row) < size:
            raise LogError(f"row {line} ends before the column {header[len(row)]}")
        if len(row) > size and "".join(row[size:]).strip():
            raise LogError(f"row {line} has {len(row)} cells, but the header has {size}")
        if last > line and any(cell.count(reader.dialect.delimiter) >= size - 1 for cell in row):
            raise LogError(f"row {line} opens a quote that takes in the rows after it")
        yield line, row


def _decimal_mark(cells: list[str]) -> str:
    """A comma, if some cell cannot be read another way."""
    commas = (cell for cell in cells if "," in cell and COMMA_NUMBER.fullmatch(cell))
    return "," if any(not _MAY_BE_THOUSANDS.fullmatch(cell) for cell in commas) else "."


def _convert(converter: Converter, stretch: list[tuple[int, list[str]]]) -> None:
    for index in converter.needed:
        converter.add(index, [row[index] for _, row in stretch], lambda i: f"row {stretch[i][0]}")
