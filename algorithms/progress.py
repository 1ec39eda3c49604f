"""A progress bar that appears only when the work turns out to be long."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

Progress = bool | Callable[[float], None] | None
_DELAY, _INTERVAL = 0.5, 0.1


@contextlib.contextmanager
def reporting(
    progress: Progress, label: str, fraction: Callable[[], float]
) -> Iterator[Callable[[], None]]:
    """Yield a cheap function to call often, which passes `fraction()` on now and then.

    `progress` is a function to pass it to, or whether to draw a bar; None draws one in a
    terminal or a notebook.
    """
    if progress is None:
        progress = (sys.stderr is not None and sys.stderr.isatty()) or "ipykernel" in sys.modules
    if not progress:
        yield lambda: None
        return
    with contextlib.ExitStack() as stack:
        report = progress if callable(progress) else None
        due = time.monotonic() + (0.0 if report else _DELAY)

        def tick() -> None:
            nonlocal due, report
            if time.monotonic() >= due:
                report = report or _bar(stack, label)
                report(fraction())
                due = time.monotonic() + _INTERVAL

        yield tick
        if report:
            report(fraction())


def _bar(stack: contextlib.ExitStack, label: str) -> Callable[[float], Any]:
    import rich.console
    import rich.markup
    import rich.progress

    bar = rich.progress.Progress(
        console=rich.console.Console(stderr=True), transient=True, auto_refresh=False
    )
    task = stack.enter_context(bar).add_task(rich.markup.escape(label), total=1.0)
    return lambda done: bar.update(task, completed=done, refresh=True)
