"""The `rankone` command."""

import sys
import warnings
from collections.abc import Sequence
from importlib.metadata import version

import cyclopts
import gymnasium

from rankone.algorithms.devices import DeviceError
from rankone.experiments.fit import fit
from rankone.experiments.listing import show
from rankone.experiments.paper.reproduce import reproduce
from rankone.experiments.sweeps.running import command as sweep
from rankone.experiments.train import evaluate, train

app = cyclopts.App(
    name="rankone",
    help="Least-squares reinforcement learning.",
    version=lambda: version("rankone"),
    default_parameter=cyclopts.Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
app.command(train)
app.command(evaluate)
app.command(fit)
app.command(sweep, name="sweep")
app.command(reproduce)
app.command(show, name="list")

# Faults in what the user gave, or in their machine. Anything else keeps its traceback.
_REFUSALS = (
    ValueError,
    TypeError,
    IndexError,
    OSError,
    MemoryError,
    ImportError,
    DeviceError,
    gymnasium.error.Error,
)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    if "" not in sys.path:
        sys.path.append("")  # For module:name, in the working folder.
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(
                f"Warning: {message}", file=sys.stderr
            )
            app(arguments)
    except KeyboardInterrupt:
        return 130
    except _REFUSALS as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    return 0
