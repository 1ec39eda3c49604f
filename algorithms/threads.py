"""Spreading runs over threads, in chunks short enough for Ctrl-C and progress bars."""

import collections
import concurrent.futures
import threading
import time
from collections.abc import Callable

import numba

CHUNK_SECONDS = 0.025
_SLICES_PER_THREAD = 16
_LARGEST_BUDGET = 1 << 20


def default_threads() -> int:
    """The cores that this process may use."""
    return int(numba.config.NUMBA_DEFAULT_NUM_THREADS)


def share_out(
    advance: Callable[[int, int, int], int],
    runs: int,
    threads: int,
    between: Callable[[], None],
    grain: int = 1,
) -> None:
    """Call `advance(first, end, budget)` on slices of the runs until each call returns its `end`.

    It returns where to go on from. Unfinished slices go to the back of the queue, so the threads
    finish together. This thread works too, and calls `between` after each of its chunks. On an
    error or Ctrl-C, the chunks under way end first, so every run is left between two steps.
    Slices are multiples of `grain`, if that leaves one for each thread.
    """
    threads = min(threads, runs)
    size = max(1, runs // (threads * _SLICES_PER_THREAD)) if threads > 1 else runs
    size = min(size + -size % grain, -(-runs // threads))
    queue = collections.deque((first, min(first + size, runs)) for first in range(0, runs, size))
    stop = threading.Event()

    def work(after_chunk: Callable[[], None]) -> None:
        budget = 1
        try:
            while not stop.is_set():
                try:
                    first, end = queue.popleft()
                except IndexError:
                    return
                began = time.perf_counter()
                first = advance(first, end, budget)
                seconds = time.perf_counter() - began
                if first < end:
                    queue.append((first, end))
                    budget = next_budget(budget, seconds, CHUNK_SECONDS)
                after_chunk()
        except BaseException:
            stop.set()
            raise

    if threads == 1:
        work(between)
        return
    with concurrent.futures.ThreadPoolExecutor(threads - 1) as pool:
        try:
            others = [pool.submit(work, lambda: None) for _ in range(threads - 1)]
            work(between)
            while concurrent.futures.wait(others, CHUNK_SECONDS).not_done:
                between()
        finally:
            stop.set()
    for other in others:
        other.result()


def next_budget(budget: int, seconds: float, wanted: float) -> int:
    """Grow toward a chunk of `wanted` seconds, from the time that a whole budget took."""
    growth = min(8.0, wanted / max(seconds, 1e-9))
    return max(1, min(int(budget * growth), _LARGEST_BUDGET))
