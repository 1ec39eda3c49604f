"""A policy at work, as an animated GIF."""

from typing import Any

import gymnasium

from rankone.algorithms.agent import Agent
from rankone.algorithms.problem import Problem
from rankone.algorithms.storage import PathLike, atomically
from rankone.environments import checks
from rankone.environments.as_gymnasium import TaskEnv
from rankone.environments.task import Task

_MOST_FRAMES, _FRAME_MILLISECONDS = 250, 50


def save_gif(
    agent: Agent,
    path: PathLike,
    *,
    run: int = 0,
    env: Any = None,
    max_steps: int = 1000,
    seed: int = 0,
) -> None:
    """Film one noise-free episode of a run. A long one is shown with frames left out.

    `env` is a task, or a Gymnasium environment made with render_mode="rgb_array".
    """
    env, max_steps = _renderable(agent.problem, env), checks.whole("max_steps", max_steps)
    agent.problem.check_matches(problem := Problem.of(env))
    from PIL import Image

    alone, stride = agent.select(run), 1
    observation = env.reset(seed=seed)[0]
    frames = [Image.fromarray(env.render())]
    for step in range(1, max_steps + 1):
        action = alone.predict(problem.observations.flatten(observation)[None])[0, 0]
        observation, _, terminated, truncated, _ = env.step(problem.actions.converter(action)())
        if step % stride == 0 or terminated or truncated:
            frames.append(Image.fromarray(env.render()))
        if terminated or truncated:
            break
        if len(frames) > _MOST_FRAMES:
            frames, stride = frames[::2], 2 * stride
    with atomically(path) as file:
        frames[0].save(
            file,
            "GIF",
            save_all=True,
            append_images=frames[1:],
            duration=_FRAME_MILLISECONDS,
            loop=0,
        )


def _renderable(problem: Problem, env: Any) -> Any:
    env = problem.task if env is None else env
    if isinstance(env, Task):
        return TaskEnv(env, "rgb_array")
    if env is None and isinstance(problem.env, gymnasium.Env) and problem.env.spec:
        env = gymnasium.make(problem.env.spec, render_mode="rgb_array")
    if getattr(env, "render_mode", None) != "rgb_array":
        raise ValueError('a GIF needs a task, or an environment made with render_mode="rgb_array"')
    return env
