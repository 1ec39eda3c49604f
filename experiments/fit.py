"""The `fit` command: a policy from a log, with a report on how far to trust it."""

import dataclasses
import json
import pkgutil
import runpy
from pathlib import Path
from typing import Any

import numpy as np

from rankone.algorithms import coverage
from rankone.algorithms.dyna_lsvi import DynaLSVI
from rankone.algorithms.logs.reading import read_transitions
from rankone.algorithms.lspi.agent import LSPI
from rankone.algorithms.storage import atomically
from rankone.algorithms.transitions import Transitions
from rankone.environments import checks
from rankone.experiments.folders import output_folder
from rankone.kernels.jit import Array

_STRETCH = 200  # Steps. A longer episode is held out in parts.


def fit(
    file: Path,
    *,
    algorithm: str = "lspi",
    gamma: float | None = None,
    evaluator: str | None = None,
    lam: float | None = None,
    ridge: float | None = None,
    pooling: float | None = None,
    levels: int | None = None,
    max_iterations: int | None = None,
    holdout: float = 0.2,
    check_actions: bool = True,
    observations: str | None = None,
    actions: str | None = None,
    reward: str | None = None,
    reward_function: str | None = None,
    next_observations: str | None = None,
    terminated: str | None = None,
    truncated: str | None = None,
    episode: str | None = None,
    time: str | None = None,
    time_format: str | None = None,
    max_gap: float | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
    out: Path | None = None,
    overwrite: bool = False,
) -> None:
    """Learn a policy from logged transitions.

    Parameters
    ----------
    file
        CSV, Parquet, JSON Lines, .npz with D4RL's names, or a Minari data set's folder or id.
    algorithm
        lspi, or dyna-lsvi, which plans through a model. Of the next seven options it takes gamma.
    gamma
        The discount. By default 0.95 for lspi.
    evaluator
        lstd (the default), lspe or brm.
    lam
        The decay of the trace, for lstd and lspe.
    ridge
        What the system's diagonal starts at. More is more cautious where the log is thin.
    pooling
        How strongly the actions' weights are pulled toward one another.
    levels
        How many levels each continuous action is cut into.
    max_iterations
        The most rounds of policy iteration. By default 50.
    holdout
        The share of the log that a trial fit is tested on. The saved policy uses all of it.
    check_actions
        Refuse a log whose actions barely vary given the state.
    observations
        The observation's columns, separated by commas. By default obs_*.
    actions
        The action's columns, separated by commas. By default action or action_*.
    reward
        The reward's column.
    reward_function
        FILE.py:NAME or MODULE:NAME, a function of (observations, actions, next_observations).
    next_observations
        The next observation's columns. Without any, they come from the following row.
    terminated
        The column that marks terminal steps.
    truncated
        The column that marks where a record stops for another reason.
    episode
        The column that names each episode.
    time
        The column whose gaps cut the trajectory.
    time_format
        How its times are written, for strptime, if they are neither numbers nor ISO 8601.
    max_gap
        The longest step in time that is no gap. By default 1.5 usual steps.
    decimal
        The decimal mark of a CSV file.
    encoding
        The encoding of a CSV file.
    out
        The folder for agent.npz and summary.json. By default a new one under results/.
    overwrite
        Allow a folder that is not empty.
    """
    folder = output_folder(out, f"fit-{file.stem}", overwrite)
    share = checks.number("holdout", holdout, 0.0, 0.9)
    if reward and reward_function:
        raise ValueError("give --reward or --reward-function, not both")
    given = {
        "evaluator": evaluator,
        "lam": lam,
        "ridge": ridge,
        "pooling": pooling,
        "actions": levels,
        "max_iterations": max_iterations,
    }
    settings: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    if checks.known("algorithm", algorithm, ("lspi", DynaLSVI.name)) != "lspi" and settings:
        names = ", ".join("levels" if name == "actions" else name for name in settings)
        raise ValueError(f"only lspi takes these settings: {names}")
    agent = LSPI(0.95 if gamma is None else gamma, check_actions=check_actions, **settings)
    data = read_transitions(
        file,
        observations=_split(observations),
        actions=_split(actions),
        reward=_function(reward_function) if reward_function else reward,
        next_observations=_split(next_observations),
        terminated=terminated,
        truncated=truncated,
        episode=episode,
        time=time,
        time_format=time_format,
        max_gap=max_gap,
        decimal=decimal,
        encoding=encoding,
    )
    summary = _describe(data)
    fitted: LSPI | DynaLSVI = agent
    if algorithm == DynaLSVI.name:
        fitted = DynaLSVI.from_transitions(data, gamma=gamma, check_actions=check_actions)
        summary |= _assess_model(fitted, data, share)
    else:
        agent.fit(data)
        if check_actions and len(agent.actions) == 1:
            raise ValueError(coverage.ONE_ACTION)
        summary |= _assess(agent, data, share)
    folder.mkdir(parents=True, exist_ok=True)
    fitted.save(folder / "agent.npz")
    with atomically(folder / "summary.json") as temporary:
        temporary.write_text(json.dumps({"file": str(file), **summary}, indent=2), "utf-8")
    print(f"Wrote agent.npz and summary.json in {folder}")


def _split(names: str | None) -> list[str] | None:
    return None if names is None else names.split(",")


def _function(name: str) -> Any:
    source, _, attribute = name.rpartition(":")
    try:
        found = (
            runpy.run_path(source)[attribute]
            if source.endswith(".py")
            else pkgutil.resolve_name(name)
        )
    except (ImportError, AttributeError, KeyError, SyntaxError) as error:
        raise ValueError(f"cannot load the reward function {name}: {error!r}") from None
    if not callable(found):
        raise ValueError(f"{name} is not a function. Give FILE.py:NAME or MODULE:NAME")
    return found


def _describe(data: Transitions) -> dict[str, Any]:
    trajectories, terminal = int(data.ends().sum()), int(data.terminated.sum())
    print(f"Read {len(data):,} transitions in {trajectories:,} trajectories, {terminal:,} terminal")
    actions = data.actions.reshape(len(data), -1).T
    labels = [f"action {i}" for i in range(len(actions))] if len(actions) > 1 else ["action"]
    names = [
        *(f"observation {i}: {name!r}" for i, name in enumerate(data.names)),
        *labels,
        "reward",
    ]
    for name, column in zip(names, [*data.observations.T, *actions, data.rewards], strict=True):
        print(f"  {name:{max(map(len, names))}}  from {column.min():.4g} to {column.max():.4g}")
    return {
        "transitions": len(data),
        "trajectories": trajectories,
        "terminated": terminal,
        "observations": data.names,
    }


def _assess(agent: LSPI, data: Transitions, share: float) -> dict[str, Any]:
    report, variation = agent.convergence, coverage.action_variation(data)
    print(f"The state leaves {min(variation, 1):.1%} of the actions' variance unexplained")
    print(f"Choosing among {np.array2string(agent.actions, precision=4, threshold=40)}")
    print(f"Features: {agent.features}")
    print(f"Policy iteration: {report}")
    print("  actions changed:", ", ".join(f"{100 * change:.3g}%" for change in report.changes))
    errors = _held_out(agent, data, share)
    if errors:
        print(
            "TD error (RMS) of a trial fit: {held_out:.4g} on held-out steps, {training:.4g} on "
            "its own, for rewards that spread by {rewards:.4g}".format(**errors)
        )
    else:
        print("No held-out error: too few steps were held out")
    unsupported = agent.unsupported(data)
    print(
        f"The policy leaves the data in {unsupported:.1%} of states (no step nearby took its action)"
    )
    return {
        "gamma": agent.gamma,
        "actions": agent.actions.tolist(),
        "action_variation": variation,
        "convergence": dataclasses.asdict(report),
        "td_error": errors,
        "unsupported": unsupported,
    }


def _assess_model(agent: DynaLSVI, data: Transitions, share: float) -> dict[str, Any]:
    variation, held, errors = coverage.action_variation(data), _held(data, share), None
    print(f"The state leaves {min(variation, 1):.1%} of the actions' variance unexplained")
    if held.any():
        test, trial = data[held], DynaLSVI(agent.problem).fit(data[~held], check_actions=False)
        step = trial.predict_step(test.observations, test.actions)
        actual = np.column_stack([test.next_observations - test.observations, test.rewards])
        expected = np.column_stack([step.next_observations[0] - test.observations, step.rewards[0]])
        spread = actual.std(axis=0)
        shares = np.sqrt(np.mean((expected - actual) ** 2, axis=0)) / np.where(spread, spread, 1)
        errors = dict(zip([*data.names, "reward"], shares.tolist(), strict=True))
        print(
            "Error (RMS) of a trial model on held-out steps, over the spread of what it predicts:"
        )
        print("  " + ", ".join(f"{name} {error:.1%}" for name, error in errors.items()))
    else:
        print("No held-out error: too few steps were held out")
    return {"gamma": agent.settings["gamma"], "action_variation": variation, "model_error": errors}


def _held(data: Transitions, share: float) -> Array:
    """Which steps to hold out: whole stretches of the log, because single steps would leak."""
    ends = data.ends()
    if ends.sum() < 20 or len(data) > _STRETCH * ends.sum():
        length = max(1, min(_STRETCH, len(data) // 20))
        ends[length - 1 :: length] = True
    stretches = np.cumsum(ends) - ends
    count = stretches[-1] + 1
    return np.asarray((np.random.default_rng(0).permutation(count) < int(share * count))[stretches])


def _held_out(agent: LSPI, data: Transitions, share: float) -> dict[str, float] | None:
    """Errors of a fit without some of the log."""
    held = _held(data, share)
    if not held.any() or (agent.gamma == 1 and not data.terminated[~held].any()):
        return None
    training, test = data[~held], data[held]
    trial = agent.alike().fit(training)
    errors = {
        "held_out": trial.td_errors(test),
        "training": trial.td_errors(training),
        "rewards": test.rewards - test.rewards.mean(),
    }
    return {name: float(np.sqrt(np.mean(values**2))) for name, values in errors.items()}
