"""The `train` and `evaluate` commands."""

import time
from pathlib import Path
from typing import Any

import numpy as np

from rankone.algorithms.agent import Agent
from rankone.algorithms.history import History
from rankone.algorithms.problem import Problem
from rankone.algorithms.registry import load
from rankone.algorithms.storage import atomically, read_archive
from rankone.environments import checks
from rankone.environments.registry import TASKS, imported
from rankone.experiments import options, results
from rankone.experiments.animation import save_gif
from rankone.experiments.folders import output_folder
from rankone.experiments.plots import plot_training

_LAST = 10  # Episodes that a final score is the mean of.


def _parsed(settings: dict[str, str], task: dict[str, str] | None) -> dict[str, Any]:
    given = settings | {options.TASK_PREFIX + key: text for key, text in (task or {}).items()}
    return {key.replace("-", "_"): options.literal(text) for key, text in given.items()}


def usual_length(agent: Agent) -> dict[str, int]:
    """How long to learn for, when that is not given."""
    if agent.USUAL_STEPS:
        return {"steps": agent.USUAL_STEPS}
    task = agent.problem.described_by
    return (
        {"episodes": 100} if task and task.features and agent.problem.limit else {"steps": 20_000}
    )


def train(
    name: str,
    /,
    *,
    algorithm: str = "dyna-lstd-pa",
    runs: int | None = None,
    episodes: int | None = None,
    steps: int | None = None,
    seed: int = 0,
    out: Path | None = None,
    overwrite: bool = False,
    evaluate_every: int | None = None,
    threads: int | None = None,
    device: str = "cpu",
    task: dict[str, str] | None = None,
    **settings: str,
) -> None:
    """Learn a task, and write episodes.csv, summary.json, agent.npz and curves.png.

    Parameters
    ----------
    name
        A task (see `rankone list`), a Gymnasium id, or module:name for your own.
    algorithm
        The learner.
    runs
        Independent runs. By default 20, or 4 in a Gymnasium environment.
    episodes
        Episodes in each run. By default 100 on the paper's tasks.
    steps
        Real steps in each run. By default 20,000 on other tasks.
    seed
        With its index, this decides a run.
    out
        The folder to write. By default a new one under results.
    overwrite
        Write into a folder that is not empty.
    evaluate_every
        Score the noise-free policy every so many steps, and plot that.
    threads
        By default, one for each core.
    device
        cpu, or cuda for an NVIDIA GPU.
    task
        A parameter of the task, such as --task.noise 30.
    settings
        Any setting of the learner or of a built-in task, such as --gamma 0.95, --noise 30 or
        --features fourier:3.
    """
    learner, folder = options.learner_named(algorithm), output_folder(out, name, overwrite)
    chosen, params = options.split(name, learner, _parsed(settings, task))
    problem = Problem.named(name, params)
    if runs is None:
        runs = 20 if problem.task else getattr(problem.env, "num_envs", 4)
    agent = options.build(problem, learner, chosen, runs=runs, seed=seed)
    given = episodes is not None or steps is not None
    length: dict[str, Any] = (
        {"episodes": episodes, "steps": steps} if given else usual_length(agent)
    )
    if evaluate_every is None and problem.limit is None and length.get("steps"):
        evaluate_every = max(1, length["steps"] // 20)  # Its episodes may never end.
    how: dict[str, Any] = {"threads": threads, "device": device}
    agent.learn(steps=0, **how)  # The time below leaves out this first compilation.
    began = time.perf_counter()
    try:
        agent.learn(**length, evaluate_every=evaluate_every, **how)
    except KeyboardInterrupt:
        print("Interrupted. Saving what was learned.")
        _report(agent, folder, time.perf_counter() - began, how, interrupted=True)
        raise
    _report(agent, folder, time.perf_counter() - began, how, interrupted=False)


def _last_returns(history: History) -> Any:
    rows = zip(history.returns, history.episodes, strict=True)
    return np.array([row[:count][-_LAST:].mean() if count else np.nan for row, count in rows])


def _report(
    agent: Agent, folder: Path, seconds: float, how: dict[str, Any], interrupted: bool
) -> None:
    history = agent.history
    assert history is not None
    folder.mkdir(parents=True, exist_ok=True)
    agent.save(folder / "agent.npz")
    results.write_episodes(folder / "episodes.csv", history)
    training, total = _last_returns(history), int(history.steps.sum())
    scores = training * np.nan if interrupted else agent.evaluate(_LAST, **how).returns.mean(axis=1)
    summary = {
        "task": agent.problem.name,
        "task_parameters": agent.problem.recipe and agent.problem.recipe[1],
        "algorithm": agent.name,
        "settings": agent.settings,
        "features": repr(agent.features),
        "seed": agent.seed,
        "device": how["device"],
        "runs": agent.runs,
        "episodes": history.episodes.tolist(),
        "steps": total,
        "seconds": seconds,
        "last_training_return": results.spread(training),
        "noise_free_return": results.spread(scores),
        "diverged": np.flatnonzero(history.diverged).tolist(),
        "interrupted": interrupted,
        "versions": results.versions(),
    }
    results.write_json(folder / "summary.json", summary)
    with atomically(folder / "curves.png") as file:
        plot_training(agent, history, _median_run(scores)).savefig(file)
    print(
        f"{agent.name} on {agent.problem.name}: {agent.runs} runs, {total:,} steps in {seconds:.1f} s"
    )
    print(f"  Return, last {_LAST} episodes: {results.describe(training)}")
    if not interrupted:
        print(f"  Return, noise-free policy: {results.describe(scores)}")
    if history.diverged.any():
        print(f"  Diverged: {history.diverged.sum()} of {agent.runs} runs")
    print(f"  Wrote {folder}")


def _median_run(scores: Any) -> int:
    return int(np.argsort(np.nan_to_num(scores, nan=-np.inf), kind="stable")[len(scores) // 2])


def evaluate(
    path: Path,
    /,
    *,
    env: str | None = None,
    features: str | None = None,
    episodes: int = 10,
    max_steps: int | None = None,
    seed: int = 0,
    noisy: bool = False,
    run: int | None = None,
    gif: Path | None = None,
    overwrite: bool = False,
    task: dict[str, str] | None = None,
    **settings: str,
) -> None:
    """Score a saved agent, and film it.

    Parameters
    ----------
    path
        A saved agent, or the folder that `train` wrote.
    env
        The task or Gymnasium id to act in. One of your own (module:name) must be given again.
    features
        module:name, if the agent has features of your own.
    episodes
        Episodes for each run.
    max_steps
        A cap on each episode.
    seed
        The same seed gives the same episodes.
    noisy
        Keep the exploration noise on.
    run
        Score this run alone.
    gif
        Film one episode of the median run to this file.
    overwrite
        Replace that file if it exists.
    task
        Another value for a parameter of the task, such as --task.noise 30.
    settings
        The same for a built-in task, without the prefix: --noise 30.
    """
    if gif and gif.exists() and not overwrite:
        raise FileExistsError(f"{gif} exists. Choose another name, or pass --overwrite")
    path = path / "agent.npz" if path.is_dir() else path
    problem = _problem_for(path, env, _parsed(settings, task))
    agent = load(path, problem, imported(features) if features else None)
    if not isinstance(agent, Agent):
        raise ValueError(f"{path} was fitted to a log. Score it in Python, with its predict method")
    if not (agent.problem.task or agent.problem.env):
        hint = agent.problem.recipe[0] if agent.problem.recipe else "NAME"
        raise ValueError(
            f"a saved file never runs code that it names, so pass the environment: --env {hint}"
        )
    agent = agent if run is None else agent.select(checks.whole("run", run, 0))
    history = agent.evaluate(episodes, deterministic=not noisy, max_steps=max_steps, seed=seed)
    scores = history.returns.mean(axis=1)
    print(f"{agent.name} on {agent.problem.name}: {agent.runs} runs, {episodes} episodes each")
    print(f"  Return: {results.describe(scores)}")
    print(f"  Length: {results.describe(history.lengths.mean(axis=1))}")
    if history.diverged.any():
        print(f"  Diverged: {history.diverged.sum()} of {agent.runs} runs")
    if gif:
        save_gif(agent, gif, run=_median_run(scores), max_steps=max_steps or 1000, seed=seed)
        print(f"  Wrote {gif}")


def _problem_for(path: Path, env: str | None, settings: dict[str, Any]) -> Problem | None:
    """The environment to evaluate in, if it is not the saved one."""
    if env is None and not settings:
        return None
    name, saved = read_archive(path)[0].get("recipe") or (None, {})
    if env is None and name not in TASKS:
        raise ValueError("to change its parameters, name the environment with --env")
    chosen = str(env or name)
    return Problem.named(
        chosen, (saved if chosen == name else {}) | options.split(chosen, None, settings)[1]
    )
