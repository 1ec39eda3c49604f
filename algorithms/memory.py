"""Refusing work that cannot fit in memory, before any is taken."""

from pathlib import Path

import psutil

_CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"
_ALWAYS_FITS = 1 << 24


def require(size: float, what: str) -> None:
    """Raise MemoryError unless `size` bytes are free for `what`."""
    if size < _ALWAYS_FITS:
        return
    free = psutil.virtual_memory().available
    for path in map(Path, _CONTAINER_LIMITS):
        if path.exists() and (limit := path.read_text().strip()).isdigit():
            free = min(free, int(limit) - psutil.Process().memory_info().rss)
    if size > free:
        raise MemoryError(
            f"{what} would take {size / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB is free"
        )
