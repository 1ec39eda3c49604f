"""Saved files: `.npz` archives with a JSON header, written atomically and read without pickle."""

import contextlib
import json
import os
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rankone.kernels.jit import Array

FORMAT = 1
PathLike = str | os.PathLike[str]


class LoadError(ValueError):
    """A saved file cannot be used."""


@contextlib.contextmanager
def atomically(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path to write, which replaces `path` if the block ends without error."""
    target = Path(path)
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {target}: there is no folder {target.parent}")
    temporary = target.with_name(f".{uuid.uuid4().hex}.part{target.suffix}")
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def write_archive(
    path: PathLike, kind: str, header: Mapping[str, Any], arrays: Mapping[str, Array]
) -> None:
    """Save `arrays` and a plain-data `header` at exactly `path`. `kind` names the class."""
    text = json.dumps({"format": FORMAT, "kind": kind, **header})
    with atomically(path) as temporary, temporary.open("wb") as file:
        np.savez(file, allow_pickle=False, header=np.frombuffer(text.encode(), np.uint8), **arrays)


def read_archive(path: PathLike) -> tuple[dict[str, Any], dict[str, Array]]:
    """The header, with its "kind", and the arrays that `write_archive` saved."""
    with Path(path).open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                arrays = dict(archive)
            header = json.loads(arrays.pop("header").tobytes())
            version = int(header["format"])
        except Exception as error:  # zipfile, zlib, json and NumPy each have their own.
            raise LoadError(f"{path} is damaged, or is not a rankone file ({error!r})") from None
    if version > FORMAT:
        raise LoadError(
            f"{path} was saved by a newer rankone (format {version}; this one reads up to "
            f"{FORMAT}). Upgrade rankone to open it"
        )
    return header, arrays
