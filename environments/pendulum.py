"""Swinging up an under-powered pendulum (Zhong et al. 2018, section 6.3, Eq. 53-54).

The observation is (angle from upright, rate) and the action the motor's voltage. It starts
hanging, and never terminates.
"""

import math
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from rankone.environments import checks, hints
from rankone.environments.canvas import Canvas
from rankone.environments.features import RBFGrid
from rankone.environments.task import Task
from rankone.kernels.elementary import clip, sincos, wrap
from rankone.kernels.integrate import runge_kutta
from rankone.kernels.jit import Vector, kernel
from rankone.kernels.random import Stream

_TORQUE_CONSTANT, _RESISTANCE = 5.36e-2, 9.5


@kernel
def _acceleration(angle: float, rate: float, volts: float, motor: Any) -> float:
    return float(motor.weight * sincos(angle)[0] - motor.friction * rate + motor.drive * volts)


@kernel
def _reset(state: Vector, motor: Any, rng: Stream) -> None:
    state[0] = math.pi


@kernel
def _step(state: Vector, action: Vector, motor: Any, rng: Stream) -> tuple[float, bool]:
    volts = clip(action[0], -motor.max_volts, motor.max_volts)
    cost = 5.0 * state[0] * state[0] + 0.1 * state[1] * state[1] + volts * volts
    angle, rate = runge_kutta(_acceleration, state[0], state[1], volts, motor)
    state[0], state[1] = wrap(angle), clip(rate, -motor.max_rate, motor.max_rate)
    return motor.reward_offset - motor.reward_scale * cost, False


def _draw(canvas: Canvas, state: Vector, motor: Any) -> None:
    canvas.frame((0.0, 0.0), 2.4)
    canvas.rod((0.0, 0.0), state[0], 1.0)


def pendulum(
    *,
    max_volts: float = 3.0,
    max_rate: float = 8 * math.pi,
    inertia: float = 1.91e-4,
    mass: float = 5.5e-2,
    length: float = 4.2e-2,
    damping: float = 3e-6,
    gravity: float = 9.81,
    dt: float = 0.005,
    reward_scale: float = 1.0,
    reward_offset: float = 0.0,
    limit: int | None = 800,
) -> Task:
    """Swing a pendulum up with a motor too weak to lift it, and hold it there."""
    inertia = checks.positive("inertia", inertia)
    weight = checks.positive("mass", mass) * checks.positive("length", length)
    friction = checks.number("damping", damping, 0.0) + _TORQUE_CONSTANT**2 / _RESISTANCE
    params = {
        "max_volts": checks.positive("max_volts", max_volts),
        "max_rate": checks.positive("max_rate", max_rate),
        "dt": checks.positive("dt", dt),
        "reward_scale": checks.positive("reward_scale", reward_scale),
        "reward_offset": checks.number("reward_offset", reward_offset),
        "weight": weight * checks.number("gravity", gravity) / inertia,
        "friction": friction / inertia,
        "drive": _TORQUE_CONSTANT / _RESISTANCE / inertia,
    }
    bound = np.array([math.pi, max_rate])
    centres = np.linspace(-3, 3, 13), np.linspace(-25, 25, 11) * (max_rate / (8 * math.pi))
    fewer = RBFGrid.over(
        -bound, bound, [10, 9], periodic=[True, False], width=0.6
    )  # LSPI has them for each action.
    return Task(
        name="pendulum",
        reset=_reset,
        step=_step,
        observation_space=Box(-bound, bound, dtype=np.float64),
        action_space=Box(-max_volts, max_volts, (1,), np.float64),
        params=params,
        limit=limit,
        gamma=0.99,
        features=RBFGrid(centres),
        hints=hints.PENDULUM | {"online-lspi": hints.PENDULUM["online-lspi"] | {"features": fewer}},
        labels=("angle (rad)", "rate (rad/s)", "voltage (V)"),
        draw=_draw,
    )
