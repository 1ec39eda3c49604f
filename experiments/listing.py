"""The `list` command."""

import inspect
from collections.abc import Iterable

from rankone.algorithms.registry import LEARNERS
from rankone.environments import checks
from rankone.environments.registry import TASKS, defaults
from rankone.experiments.options import FEATURES


def _table(title: str, rows: Iterable[tuple[str, ...]]) -> None:
    import rich
    import rich.table
    import rich.text

    table = rich.table.Table(
        title=title, title_justify="left", show_header=False, box=None, expand=True
    )
    for row in rows:
        table.add_row(*map(rich.text.Text, row))
    rich.print(table, "")


def _headline(thing: object) -> str:
    return (inspect.getdoc(thing) or "").partition("\n")[0].replace("`", "")


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def show(name: str | None = None, /) -> None:
    """Show the tasks and the learners, or the settings of one.

    Parameters
    ----------
    name
        A task or a learner.
    """
    if name is None:
        _table("Tasks", ((key, _headline(task)) for key, task in TASKS.items()))
        _table("Algorithms", ((key, _headline(learner)) for key, learner in LEARNERS.items()))
        print(f"Features, as in --features fourier:3: {', '.join(FEATURES)}")
        print("A Gymnasium id or module:name is a task too. `rankone list NAME` shows settings.")
    elif checks.known("task or algorithm", name, [*TASKS, *LEARNERS]) in TASKS:
        _table(
            _headline(TASKS[name]),
            ((_flag(f"task.{k}"), str(v)) for k, v in defaults(name).items()),
        )
    else:
        settings = LEARNERS[name].SETTINGS.items()
        rows = (
            (_flag(key), f"{s.default:.4g}" if not s.choices else " | ".join(s.choices), s.help)
            for key, s in settings
        )
        _table(
            f"Settings of {name}. A task, and the size of its features, may change the defaults.",
            rows,
        )
