"""Which column of a table holds what."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from rankone.environments import checks

# For each role that is one column, the names that it is found by.
_SINGLE = {
    "reward": ("reward", "rewards"),
    "terminated": ("terminated", "terminal", "terminals", "terminations"),
    "truncated": ("truncated", "timeout", "timeouts", "truncations"),
    "episode": ("episode", "episode_id", "episode_index", "trajectory", "trajectory_id"),
    "time": ("time", "timestamp"),
}
# For each role that may be several, their stems.
_SEVERAL = {
    "observations": ("obs", "observation", "observations"),
    "actions": ("action", "actions"),
    "next_observations": ("next_obs", "next_observation", "next_observations"),
}
Names = str | Sequence[str] | None


class LogError(ValueError):
    """A log cannot be read."""


class Columns(NamedTuple):
    """The indices of each role's columns. An absent role has none."""

    observations: list[int]
    actions: list[int]
    next_observations: list[int]
    reward: list[int]
    terminated: list[int]
    truncated: list[int]
    episode: list[int]
    time: list[int]


def plain(name: str) -> str:
    """A name without the differences of case, spacing and punctuation that mean nothing."""
    return re.sub(r"[\s_.\-\[\]]+", "_", name.strip().lstrip("#").casefold()).strip("_")


def _natural(name: str) -> list[Any]:
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def _stemmed(names: list[str], stems: Sequence[str]) -> dict[str, str]:
    """The names that start with the first of `stems` to occur, by what follows it, in order."""
    for stem in stems:
        found = (re.fullmatch(rf"{stem}(?:_(.+)|(\d*))", name) for name in names)
        if suffixes := {match[1] or match[2]: match[0] for match in found if match}:
            return {suffix: suffixes[suffix] for suffix in sorted(suffixes, key=_natural)}
    return {}


def _listed(given: Names) -> list[str]:
    return [plain(name) for name in ([given] if isinstance(given, str) else given or ()) if name]


def recognised(header: Sequence[str], given: dict[str, Names]) -> int:
    """How many of these names have a role. The header is the row where most do."""
    names = [plain(name) for name in header]
    known = {name for role in given.values() for name in _listed(role)}.union(*_SINGLE.values())
    known.update(*(_stemmed(names, stems).values() for stems in _SEVERAL.values()))
    return len(known.intersection(names))


def resolve(header: Sequence[str], given: dict[str, Names]) -> Columns:
    """Find each role's columns. `given` names them for some roles, with "" for none."""
    names = [plain(name) for name in header]
    roles = {role: _listed(wanted) for role, wanted in given.items() if wanted is not None}
    for role, wanted in roles.items():
        roles[role] = [part for name in wanted for part in _named(name, names, role)]
    free = [name for name in names if not any(name in taken for taken in roles.values())]
    found = {role: _stemmed(free, stems) for role, stems in _SEVERAL.items()}
    if "" in found["actions"]:  # Beside `action`, the likes of `action_prob` are not its parts.
        found["actions"] = {"": found["actions"][""]}
    if "next_observations" not in roles and (following := found["next_observations"]):
        suffixes = {
            name: suffix for suffix, name in _stemmed(names, _SEVERAL["observations"]).items()
        }
        observations = roles.get("observations", found["observations"].values())
        roles["next_observations"] = _paired(list(observations), suffixes, following)
    for role, parts in found.items():
        roles.setdefault(role, list(parts.values()))
    for role, aliases in _SINGLE.items():
        roles.setdefault(role, [name for name in aliases if name in free][:1])
    if roles["next_observations"] and given.get("time") is None:
        roles["time"] = []
    _check(roles, header, free, given)
    for name in (name for taken in roles.values() for name in taken):
        if names.count(name) > 1:
            raise LogError(f"there are {names.count(name)} columns called {name}")
    return Columns(**{role: list(map(names.index, taken)) for role, taken in roles.items()})


def _named(name: str, names: list[str], role: str) -> list[str]:
    """The column `name`, or those that a list in it, or a name that ends in *, stands for."""
    if name not in names and (parts := _stemmed(names, [re.escape(name.rstrip("*_"))])):
        return list(parts.values())
    try:
        return [checks.known(f"{role} column", name, filter(None, names))]
    except ValueError as error:
        raise LogError(str(error)) from None


def _paired(
    observations: list[str], suffixes: dict[str, str], following: dict[str, str]
) -> list[str]:
    """The next observation's columns, in the order of the observation's."""
    wanted = [suffixes.get(name, name) for name in observations]
    for name, suffix in zip(observations, wanted, strict=True):
        if suffix not in following:
            raise LogError(
                f"the column next_obs_{suffix} is missing: {name} has no next value, though other "
                "columns do. Name them with the option `next_observations`"
            )
    if spare := [suffix for suffix in following if suffix not in {*wanted, *suffixes.values()}]:
        raise LogError(
            f"the column obs_{spare[0]} is missing, though {following[spare[0]]} is there"
        )
    return [following[suffix] for suffix in wanted]


def _check(
    roles: dict[str, list[str]], header: Sequence[str], free: list[str], given: dict[str, Names]
) -> None:
    for role, usual in ("observations", "obs_*"), ("actions", "action"), ("reward", "reward"):
        if not roles[role] and (role != "reward" or given.get(role) is None):
            raise LogError(
                f"the column {usual} is missing from the header: {', '.join(header)[:300]}. If it "
                f"has another name, give that with the option `{role}`"
            )
    for role in _SINGLE:
        if len(roles[role]) > 1:
            raise LogError(f"{role} must be one column, not {', '.join(roles[role])}")
    if len(roles["next_observations"]) not in (0, len(roles["observations"])):
        raise LogError(
            f"there are {len(roles['observations'])} observation columns, but "
            f"{len(roles['next_observations'])} for the next observation"
        )
    if given.get("terminated") is None and not roles["terminated"]:
        for name in {"done", "dones", "is_done", "is_terminal", "end", "ended"}.intersection(free):
            raise LogError(
                f"the column {name} may mark terminal states, or only where the record stops. "
                "Say which, with the option `terminated` or `truncated`"
            )
