"""Handing out batches to threads or to a cluster, sized so that each takes about a second."""

import concurrent.futures
import contextlib
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import NamedTuple

import numpy as np

from rankone.algorithms import devices
from rankone.algorithms.progress import Progress, reporting
from rankone.experiments.sweeps.batches import Batch, Outcome, work
from rankone.experiments.sweeps.plan import Plan
from rankone.experiments.sweeps.store import Store
from rankone.kernels.jit import Array

_SECONDS = 1.0  # For a batch: long beside the cost of starting one, and little to lose.
_LAST_SECONDS = 0.05  # Toward the end they shrink to this, so that all workers finish together.
_GROWTH, _FIRST = 16, 32
Report = Callable[[float], None]


class Workers(NamedTuple):
    """`submit` starts a batch, which may report its progress. `slots` is how many run at once."""

    submit: Callable[[Batch, Report], Future[tuple[Outcome, float]]]
    slots: Callable[[], int]


@contextlib.contextmanager
def local(plan: Plan, threads: int) -> Iterator[Workers]:
    """Threads of this process. On leaving, those still at work stop within a moment."""
    if any(point.record is None for point in plan.points):
        threads = 1  # Python environments hold the GIL, and need not be thread-safe.
    if plan.on_gpu:
        devices.check_gpu()
        threads = 1
    leaving = threading.Event()

    def run(batch: Batch, report: Report) -> tuple[Outcome, float]:
        def watch(done: float) -> None:
            if leaving.is_set():
                raise concurrent.futures.CancelledError
            report(done)

        return work(plan.shapes, batch, watch)

    with concurrent.futures.ThreadPoolExecutor(threads) as pool:
        try:
            yield Workers(lambda *job: pool.submit(run, *job), lambda: threads)
        finally:
            leaving.set()


class _Queue:
    """The rows to run. Those of a shape are shuffled, so that each batch costs about the same."""

    def __init__(self, plan: Plan, rows: Array) -> None:
        rows = np.random.default_rng(0).permutation(rows)
        shapes = np.array([point.shape for point in plan.points])[rows // plan.spec.runs]
        order = np.argsort(shapes, kind="stable")
        parts = np.split(rows[order], np.flatnonzero(np.diff(shapes[order])) + 1)
        self._parts = dict(zip(np.unique(shapes).tolist(), parts, strict=False))
        self._plan, self._all, self.left = plan, len(rows), len(rows)
        self._timed: dict[int, tuple[int, float]] = {}  # Each shape's runs and seconds so far.
        self._latest: dict[type, float] = {}  # Each learner's runs per second.

    def note(self, shape: int, runs: int, seconds: float) -> None:
        before = self._timed.get(shape, (0, 1e-9))
        runs, seconds = self._timed[shape] = before[0] + runs, before[1] + seconds
        self._latest[self._plan.shapes[shape].learner] = runs / seconds

    def _size(self, shape: int, workers: int) -> float:
        if self._plan.on_gpu:  # As many as there are for each GPU, which has two batches in hand.
            return -(-2 * self._all // workers)
        if shape in self._timed:
            runs, seconds = self._timed[shape]
            rate, trusted = runs / seconds, _GROWTH * runs
        else:
            rate, trusted = self._latest.get(self._plan.shapes[shape].learner, 0.0), _FIRST
        share = max(self.left / (2 * workers), rate * _LAST_SECONDS)
        return min(rate * _SECONDS, trusted, share)

    def take(self, workers: int) -> tuple[Array, Batch]:
        shape, rows = next(iter(self._parts.items()))
        size = max(1, int(min(self._size(shape, workers), self._plan.shapes[shape].most)))
        rows, self._parts[shape] = rows[:size], rows[size:]
        if not len(self._parts[shape]):
            del self._parts[shape]
        self.left -= len(rows)
        return rows, self._batch(shape, rows)

    def _batch(self, shape: int, rows: Array) -> Batch:
        spec = self._plan.spec
        numbers, runs = np.divmod(rows, spec.runs)
        distinct, which = np.unique(numbers, return_inverse=True)
        points, settings = [self._plan.points[number] for number in distinct], {}
        for name, first in points[0].settings.items():
            values = [point.settings[name] for point in points]
            same = values.count(first) == len(values)
            settings[name] = first if same else np.array(values)[which].tolist()
        records = None
        if (record := points[0].record) is not None:
            data = b"".join(point.record.tobytes() for point in points)  # type: ignore[union-attr]
            records = np.frombuffer(data, record.dtype)[which]
        lengths = spec.episodes, spec.steps, spec.evaluate_episodes
        return Batch(
            shape, runs.tolist(), settings, records, spec.seed, *lengths, self._plan.device
        )


def complete(plan: Plan, rows: Array, store: Store, workers: Workers, progress: Progress) -> None:
    """Run `rows`, and put each in `store` as it ends, whatever becomes of the others."""
    queue, finished = _Queue(plan, rows), 0
    running: dict[Future[tuple[Outcome, float]], tuple[int, Array, list[float]]] = {}

    def fraction() -> float:
        partly = sum(len(part) * done[0] for _, part, done in running.values())
        return (finished + partly) / len(rows)

    def start(count: int) -> None:
        (part, batch), done = queue.take(count), [0.0]
        running[workers.submit(batch, lambda x: done.__setitem__(0, x))] = batch.shape, part, done

    def refill() -> None:
        count = 2 * workers.slots()  # With a batch in hand, no worker waits for the disk.
        while queue.left and len(running) < count:
            start(count)

    try:
        with reporting(progress, f"{plan.task}: {len(rows):,} runs", fraction) as tick:
            refill()
            while running:
                ended = concurrent.futures.wait(running, 0.1, concurrent.futures.FIRST_COMPLETED)
                for future in sorted(
                    ended.done, key=lambda f: f.cancelled() or bool(f.exception())
                ):
                    (outcome, seconds), (shape, part, _) = future.result(), running.pop(future)
                    store.add(part, outcome)
                    queue.note(shape, len(part), seconds)
                    finished += len(part)
                refill()
                store.save()
                tick()
    finally:
        for future in running:
            future.cancel()
        store.save(now=True)
