"""Pole balancing (Zhong et al. 2018, section 6.1).

The observation is (angle, rate) and the action a force on the cart, in newtons. The dynamics
are Eq. 50, with the pole's length restored in the denominator.
"""

import math
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from rankone.environments import checks, hints
from rankone.environments.canvas import BLUE, GREY, Canvas
from rankone.environments.features import RBFGrid
from rankone.environments.task import Task
from rankone.kernels.elementary import clip, sincos
from rankone.kernels.integrate import runge_kutta
from rankone.kernels.jit import Vector, kernel
from rankone.kernels.random import Stream, uniform


@kernel
def _acceleration(angle: float, rate: float, force: float, pole: Any) -> float:
    sine, cosine = sincos(angle)
    torque = (
        pole.gravity * sine - (pole.moment * rate * rate * sine + pole.lightness * force) * cosine
    )
    return float(torque / (4 / 3 * pole.length - pole.moment * cosine * cosine))


@kernel
def _reset(state: Vector, pole: Any, rng: Stream) -> None:
    state[0] = uniform(rng, -pole.start_spread, pole.start_spread)
    state[1] = uniform(rng, -pole.start_spread, pole.start_spread)


@kernel
def _step(state: Vector, action: Vector, pole: Any, rng: Stream) -> tuple[float, bool]:
    force = clip(action[0], -pole.max_force, pole.max_force) + uniform(rng, -pole.noise, pole.noise)
    angle, rate = runge_kutta(_acceleration, state[0], state[1], force, pole)
    state[0] = clip(angle, -2 * pole.fall_angle, 2 * pole.fall_angle)
    state[1] = clip(rate, -pole.max_rate, pole.max_rate)
    fell = abs(angle) > pole.fall_angle
    return (-1.0 if fell else pole.step_reward), fell


def _draw(canvas: Canvas, state: Vector, pole: Any) -> None:
    canvas.frame((0.0, 0.4), 2.4)
    canvas.line([(-1.2, -0.2), (1.2, -0.2)], 0.02, GREY)
    canvas.box(-0.3, 0.3, -0.2, 0.0, BLUE)
    canvas.rod((0.0, 0.0), state[0], 1.0)


def pole(
    *,
    noise: float = 15.0,
    max_force: float = 50.0,
    fall_angle: float = math.pi / 4,
    max_rate: float = 2.0,
    pole_mass: float = 2.0,
    cart_mass: float = 8.0,
    length: float = 0.5,
    gravity: float = 9.8,
    dt: float = 0.1,
    step_reward: float = 1.0,
    start_spread: float = 0.0,
    limit: int | None = 3000,
) -> Task:
    """Balance a pole on a cart, against a force of up to `noise` newtons."""
    lightness = 1 / (
        checks.positive("pole_mass", pole_mass) + checks.positive("cart_mass", cart_mass)
    )
    params = {
        "noise": checks.number("noise", noise, 0.0),
        "max_force": checks.positive("max_force", max_force),
        "fall_angle": checks.positive("fall_angle", fall_angle),
        "max_rate": checks.positive("max_rate", max_rate),
        "length": checks.positive("length", length),
        "gravity": checks.number("gravity", gravity),
        "dt": checks.positive("dt", dt),
        "step_reward": checks.number("step_reward", step_reward),
        "start_spread": checks.number("start_spread", start_spread, 0.0, min(fall_angle, max_rate)),
        "lightness": lightness,
        "moment": lightness * pole_mass * length,
    }
    edge, bound = [fall_angle, max_rate], np.array([2 * fall_angle, max_rate])
    view = [-fall_angle, -max_rate], edge
    return Task(
        name="pole",
        reset=_reset,
        step=_step,
        observation_space=Box(-bound, bound, dtype=np.float64),
        action_space=Box(-max_force, max_force, (1,), np.float64),
        params=params,
        limit=limit,
        gamma=0.9,
        features=RBFGrid.over(*view, 5),
        hints=hints.POLE,
        labels=("angle (rad)", "rate (rad/s)", "force (N)"),
        view=view,
        draw=_draw,
    )
