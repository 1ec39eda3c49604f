"""The cart-pole of Barto, Sutton and Anderson (1983), step for step as Gymnasium's CartPole-v1.

The observation is (position, speed, angle, rate). Action 0 pushes left and 1 right. Each step
pays 1, until the pole leans 12 degrees or the cart leaves the track.
"""

import math
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from rankone.environments import checks
from rankone.environments.canvas import BLUE, GREY, Canvas
from rankone.environments.task import Task
from rankone.kernels.elementary import sincos
from rankone.kernels.jit import Vector, kernel
from rankone.kernels.random import Stream, uniform

_TRACK, _LEAN = 2.4, math.radians(12)


@kernel
def _reset(state: Vector, cart: Any, rng: Stream) -> None:
    for i in range(4):
        state[i] = uniform(rng, -0.05, 0.05)


@kernel
def _step(state: Vector, action: Vector, cart: Any, rng: Stream) -> tuple[float, bool]:
    position, speed, angle, rate = state[0], state[1], state[2], state[3]
    sine, cosine = sincos(angle)
    moment = cart.share * cart.length
    push = (cart.push if action[0] else -cart.push) + moment * rate * rate * sine
    swing = (cart.gravity * sine - cosine * push) / (4 / 3 * cart.length - moment * cosine * cosine)
    position, angle = position + cart.dt * speed, angle + cart.dt * rate
    state[0], state[1] = position, speed + cart.dt * (push - moment * swing * cosine)
    state[2], state[3] = angle, rate + cart.dt * swing
    return 1.0, (abs(position) > _TRACK) | (abs(angle) > _LEAN)


def _draw(canvas: Canvas, state: Vector, cart: Any) -> None:
    canvas.frame((0.0, 0.5), 2.2 * _TRACK)
    canvas.line([(-_TRACK, -0.2), (_TRACK, -0.2)], 0.03, GREY)
    canvas.box(state[0] - 0.3, state[0] + 0.3, -0.2, 0.0, BLUE)
    canvas.rod((state[0], 0.0), state[2], 2 * cart.length)


def cart_pole(
    *,
    force: float = 10.0,
    cart_mass: float = 1.0,
    pole_mass: float = 0.1,
    length: float = 0.5,
    gravity: float = 9.8,
    dt: float = 0.02,
    limit: int | None = 500,
) -> Task:
    """Gymnasium's CartPole-v1, compiled."""
    mass = checks.positive("cart_mass", cart_mass) + checks.positive("pole_mass", pole_mass)
    bound = np.array([2 * _TRACK, np.inf, 2 * _LEAN, np.inf])
    return Task(
        name="cart-pole",
        reset=_reset,
        step=_step,
        observation_space=Box(-bound, bound, dtype=np.float64),
        action_space=Discrete(2),
        params={
            "push": checks.positive("force", force) / mass,
            "share": pole_mass / mass,
            "length": checks.positive("length", length),
            "gravity": checks.number("gravity", gravity),
            "dt": checks.positive("dt", dt),
        },
        limit=limit,
        labels=("position (m)", "speed (m/s)", "angle (rad)", "rate (rad/s)", "push"),
        draw=_draw,
    )
