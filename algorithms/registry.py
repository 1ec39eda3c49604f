"""Learners by name, and loading whichever one a file holds."""

from typing import Any

from rankone.algorithms import saving
from rankone.algorithms.agent import Agent
from rankone.algorithms.baselines import CACLA, DynaLFAPS, DynaQ
from rankone.algorithms.dyna_lstd_pa import DynaLSTDPA
from rankone.algorithms.dyna_lsvi import DynaLSVI
from rankone.algorithms.offline import LSPI
from rankone.algorithms.online_lspi import OnlineLSPI
from rankone.algorithms.storage import LoadError, PathLike, read_archive

LEARNERS: dict[str, type[Agent]] = {
    kind.name: kind for kind in (DynaLSTDPA, DynaLSVI, OnlineLSPI, CACLA, DynaLFAPS, DynaQ)
}


def load(path: PathLike, env: Any = None, features: Any = None) -> Any:
    """The agent that `save` wrote.

    Loading runs no code that the file names. So pass your own task or Gymnasium environment as
    `env`, and your own feature map as `features`. Without its environment, an agent can still
    predict, act and observe.
    """
    header, arrays = read_archive(path)
    try:
        if (kind := header["kind"]) == "LSPI":
            return LSPI.restore(header, arrays, features)
        if kind not in LEARNERS:
            raise LoadError(f"{path} holds a {kind!r}, which this version of rankone does not have")
        return saving.restore(LEARNERS[kind], header, arrays, env, features)
    except (KeyError, IndexError) as error:
        raise LoadError(f"{path} is damaged: it lacks {error}") from None
