"""Run rankone from a clone, with nothing installed but Python 3.11 or later.

    python start.py train pole     any rankone command
    python start.py test           the tests, with any pytest options

The first use installs the project and what it needs in .venv, beside this file.
"""

import signal
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if sys.platform == "win32" else "bin")


def install(extras: str) -> None:
    """Install the project, unless this pyproject.toml is installed with these extras already."""
    stamp, wanted = ENVIRONMENT / f"installed{extras}", (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print(f"Installing rankone in {ENVIRONMENT}", file=sys.stderr)
    venv.create(ENVIRONMENT, with_pip=True)
    if subprocess.call(
        [PROGRAMS / "python", "-m", "pip", "install", "-q", "-e", f".{extras}"], cwd=ROOT
    ):
        sys.exit("The installation failed.")
    stamp.write_bytes(wanted)


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("rankone needs Python 3.11 or later.")
    if arguments[:1] == ["test"]:
        install("[dev]")
        return subprocess.call(
            [PROGRAMS / "python", "-m", "pytest", "-n", "auto", *arguments[1:]], cwd=ROOT
        )
    wanted = {
        "data": arguments[:1] == ["fit"],
        "cluster": "--scheduler" in arguments,
        "cuda": not {"cuda", "--device=cuda"}.isdisjoint(arguments),
    }
    extras = ",".join(name for name, needed in wanted.items() if needed)
    install(f"[{extras}]" if extras else "")
    # Ctrl-C reaches the command too, which needs time to save what it has learned.
    signal.signal(signal.SIGINT, lambda *_: None)
    return subprocess.call([PROGRAMS / "rankone", *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
