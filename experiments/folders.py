"""Where results go. Nothing overwrites earlier results unasked."""

import itertools
import re
from pathlib import Path


def output_folder(out: Path | None, stem: str, overwrite: bool) -> Path:
    """`out` if it is free to use, or by default a new folder such as results/pole-2.

    The folder is not created here, so that a run that is refused leaves nothing behind.
    """
    if out is None:
        name = re.sub(r"[^\w.-]+", "-", stem)
        numbered = (Path("results", f"{name}-{n}") for n in itertools.count(1))
        return next(path for path in numbered if not path.exists())
    existing = next(path for path in (out.absolute(), *out.absolute().parents) if path.exists())
    if not existing.is_dir():
        raise NotADirectoryError(f"cannot write to {out}: {existing} is a file, not a folder")
    if out.exists() and any(out.iterdir()) and not overwrite:
        raise FileExistsError(f"{out} is not empty. Choose another --out, or pass --overwrite")
    return out
