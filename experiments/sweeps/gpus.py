"""One GPU for each worker of a cluster."""

import functools
import getpass
import os
import tempfile
from pathlib import Path
from typing import Any

import filelock

from rankone.algorithms import devices


def claim(names: list[str], folder: Path) -> tuple[int, Any]:
    """The first of these GPUs that no process has claimed, and the lock that holds it.

    If workers outnumber GPUs, the rest share them.
    """
    for index, name in enumerate(names):
        lock = filelock.FileLock(
            folder / f"rankone-{getpass.getuser()}-{name}.lock", thread_local=False
        )
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            continue
        return index, lock
    return os.getpid() % len(names), None


@functools.cache
def _ours() -> tuple[int, Any]:
    from rankone.kernels.cuda import card

    return claim(card.names(), Path(tempfile.gettempdir()))


def use_own_gpu() -> None:
    """Make this thread use the process's GPU, which the process keeps until it ends."""
    devices.check_gpu()
    from rankone.kernels.cuda import card

    card.select(_ours()[0])
