"""Parquet and JSON Lines, through DuckDB."""

import contextlib
import glob
import importlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from rankone.algorithms.logs import columns
from rankone.algorithms.logs.cells import Converter, Spelling, Table
from rankone.algorithms.logs.columns import LogError, Names
from rankone.kernels.jit import Array

_READERS = {
    "parquet": "read_parquet(?, hive_partitioning = false)",
    "json": "read_json(?, sample_size = -1, hive_partitioning = false, map_inference_threshold = -1)",
}


def optional(module: str) -> Any:
    """A module of the `data` extra."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise LogError(f'this format needs {module}: pip install "rankone[data]"') from None


@contextlib.contextmanager
def _connection() -> Iterator[Any]:
    duckdb = optional("duckdb")
    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
            yield connection
    except duckdb.Error as error:
        raise LogError(str(error).splitlines()[0]) from None


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def read(path: Path, kind: str, given: dict[str, Names], spelling: Spelling) -> Table:
    """The table in a "parquet" or "json" file. A column of lists counts as several columns."""
    source, file = _READERS[kind], [glob.escape(str(path.resolve()))]
    with _connection() as connection:
        expressions: dict[str, str] = {}
        for name, form, *_ in connection.execute(f"DESCRIBE FROM {source}", file).fetchall():
            column = _quoted(name)
            if form.endswith("]"):
                query = f"SELECT max(len({column})) FROM {source}"
                length = connection.execute(query, file).fetchone()[0] or 0
                expressions |= {f"{name}_{i}": f"{column}[{i + 1}]" for i in range(length)}
            else:
                expressions[name] = f"{column} ->> '$'" if form == "JSON" else column
        header = list(expressions)
        converter = Converter(header, columns.resolve(header, given), spelling)
        chosen = ", ".join(f"{expressions[header[i]]} AS c{i}" for i in converter.needed)
        found = connection.execute(f"SELECT {chosen} FROM {source}", file).fetchnumpy()
    for index in converter.needed:
        cells = found.pop(f"c{index}")
        cells = cells.tolist() if np.ma.is_masked(cells) else np.asarray(cells)
        converter.add(index, cells, lambda row: f"row {row + 1}")
    return converter.table()


def write(path: Path, kind: str, table: dict[str, Array]) -> None:
    """Write named columns as a "parquet" or "json" file."""
    with _connection() as connection:
        connection.register("log", {name: np.array(column) for name, column in table.items()})
        connection.execute(f"COPY log TO ? (FORMAT {kind})", [str(path.resolve())])
