"""The paper's tasks and their features on arrays, for NumPy or JAX as `xp`.

step(xp, state, action, noise) -> (state, reward, terminated). Each is laid out as in `plain_tasks`,
with any further axes last: so JAX maps it over runs, and NumPy gives it whole rows.
"""

import math

import numpy as np

from bench.peers.plain_tasks import BLOCKS, PLACES, grid_of


def _integrate(acceleration, a, w, dt):
    k1 = acceleration(a, w)
    k2 = acceleration(a + dt / 2 * w, w + dt / 2 * k1)
    k3 = acceleration(a + dt / 2 * (w + dt / 2 * k1), w + dt / 2 * k2)
    k4 = acceleration(a + dt * (w + dt / 2 * k2), w + dt * k3)
    return a + dt * w + dt * dt / 6 * (k1 + k2 + k3), w + dt / 6 * (k1 + 2 * (k2 + k3) + k4)


def pole(xp, x, action, noise):
    force = xp.clip(action[0], -50, 50) + noise

    def acceleration(a, w):
        s, c = xp.sin(a), xp.cos(a)
        return (9.8 * s - 0.1 * (w * w * s + force) * c) / (2 / 3 - 0.1 * c * c)

    angle, rate = _integrate(acceleration, x[0], x[1], 0.1)
    fell = abs(angle) > math.pi / 4
    return xp.stack([angle, xp.clip(rate, -2, 2)]), 1.0 - 2.0 * fell, fell


def pendulum(xp, x, action, noise):
    volts = xp.clip(action[0], -3, 3)
    weight, friction, drive = (
        np.array([0.055 * 9.81 * 0.042, 3e-6 + 0.0536**2 / 9.5, 0.0536 / 9.5]) / 1.91e-4
    )
    angle, rate = _integrate(
        lambda a, w: weight * xp.sin(a) - friction * w + drive * volts, x[0], x[1], 0.005
    )
    angle, rate = (
        angle - 2 * math.pi * xp.rint(angle / (2 * math.pi)),
        xp.clip(rate, -8 * math.pi, 8 * math.pi),
    )
    return (
        xp.stack([angle, rate]),
        -5 * x[0] ** 2 - 0.1 * x[1] ** 2 - volts**2,
        xp.zeros_like(angle, bool),
    )


def maze(xp, x, action, noise):
    a, b = x[0] + 0.2 * xp.cos(action[0]), x[1] + 0.2 * xp.sin(action[0])
    free = (a >= 0) & (a <= 8) & (b >= 0) & (b <= 8)
    for left, right, bottom, top in BLOCKS:
        free &= (a <= left) | (a >= right) | (b <= bottom) | (b >= top)
    x = xp.where(free, xp.stack([a, b]), x)
    arrived = (x[0] >= 7) & (x[1] >= 7)
    return x, 2.0 * arrived - 1.0, arrived


def robot(xp, x, action, noise):
    mode, column = action[0], (-1,) + (1,) * (x.ndim - 1)
    places, order = [p.reshape(column) for p in PLACES.T], np.arange(9).reshape(column)
    a = xp.clip(x[4] + 0.1 * xp.cos(action[1]) * (mode == 0), 0, 1)
    b = xp.clip(x[5] + 0.1 * xp.sin(action[1]) * (mode == 0), 0, 1)
    squares = xp.where(x[6:] > 0, (places[0] - a) ** 2 + (places[1] - b) ** 2, 9.0)
    eligible = xp.where(1 + (order == 8) == mode, squares, 9.0)
    paid = eligible.min(0) <= 0.1**2
    taken = paid & (order == eligible.argmin(0))
    squares = xp.where(taken, 9.0, squares)
    k, least = squares.argmin(0), squares.min(0)
    seen = xp.asarray(PLACES[:, 0])[k] - a, xp.asarray(PLACES[:, 1])[k] - b, k == 8, least <= 0.1**2
    state = xp.concatenate([xp.stack([*seen, a, b]), x[6:] * ~taken])
    return state, xp.where(paid, xp.where(mode == 1, 5.0, 1.0), -1.0), least == 9.0


STEPS = {"pole": pole, "maze": maze, "pendulum": pendulum, "robot": robot}


def encoder(xp, features):
    """encode(state) -> features. Here further axes come first."""
    axes, widths, periods = grid_of(features)

    def bumps(value, axis):
        gap = value[..., None] - axes[axis]
        gap = gap - periods[axis] * xp.rint(gap / periods[axis]) if periods[axis] else gap
        heights = xp.exp(-0.5 * (gap / widths[axis]) ** 2)
        return heights / heights.sum(-1, keepdims=True)

    def grid(a, b):
        return (bumps(a, 0)[..., None] * bumps(b, 1)[..., None, :]).reshape(*a.shape, -1)

    def bearings(x):
        length, kinds = xp.hypot(x[0], x[1]) + 0.1, xp.stack([1 - x[2], x[2]])
        return xp.concatenate(
            [xp.kron(kinds * (1 - x[3]), grid(x[0] / length, x[1] / length)), kinds * x[3]]
        )

    return bearings if features.kind == "bearings" else lambda x: grid(x[..., 0], x[..., 1])
