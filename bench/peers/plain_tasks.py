"""The paper's tasks and their features in plain numba, as a careful user would write them.

step(state, action, noise) -> (reward, terminated). The state starts with the observation.
"""

import math

import numba
import numpy as np

from rankone.environments.maze import WALLS
from rankone.environments.robot import CANS

jit = numba.njit(fastmath=True, error_model="numpy")
BLOCKS, PLACES = np.array(WALLS), np.array([*CANS, (0.5, 0.9)])


def _integrator(acceleration, dt):
    @jit
    def advance(a, w, u):
        k1 = acceleration(a, w, u)
        k2 = acceleration(a + dt / 2 * w, w + dt / 2 * k1, u)
        k3 = acceleration(a + dt / 2 * (w + dt / 2 * k1), w + dt / 2 * k2, u)
        k4 = acceleration(a + dt * (w + dt / 2 * k2), w + dt * k3, u)
        return a + dt * w + dt * dt / 6 * (k1 + k2 + k3), w + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)

    return advance


@jit
def _falling(a, w, force):
    s, c = math.sin(a), math.cos(a)
    return (9.8 * s - 0.1 * (w * w * s + force) * c) / (2 / 3 - 0.1 * c * c)


@jit
def _swinging(a, w, volts):
    return (
        0.055 * 9.81 * 0.042 * math.sin(a) - (3e-6 + 0.0536**2 / 9.5) * w + 0.0536 / 9.5 * volts
    ) / 1.91e-4


_fall, _swing = _integrator(_falling, 0.1), _integrator(_swinging, 0.005)


@jit
def pole(x, action, noise):
    x[0], rate = _fall(x[0], x[1], min(50.0, max(-50.0, action[0])) + noise)
    x[1], fell = min(2.0, max(-2.0, rate)), abs(x[0]) > math.pi / 4
    return 1.0 - 2.0 * fell, fell


@jit
def pendulum(x, action, noise):
    volts = min(3.0, max(-3.0, action[0]))
    reward = -5 * x[0] ** 2 - 0.1 * x[1] ** 2 - volts**2
    angle, rate = _swing(x[0], x[1], volts)
    x[0], x[1] = (
        angle - 2 * math.pi * np.rint(angle / (2 * math.pi)),
        min(8 * math.pi, max(-8 * math.pi, rate)),
    )
    return reward, False


@jit
def maze(x, action, noise):
    a, b = x[0] + 0.2 * math.cos(action[0]), x[1] + 0.2 * math.sin(action[0])
    free = 0 <= a <= 8 and 0 <= b <= 8
    for i in range(len(BLOCKS)):
        free &= not (BLOCKS[i, 0] < a < BLOCKS[i, 1] and BLOCKS[i, 2] < b < BLOCKS[i, 3])
    if free:
        x[0], x[1] = a, b
    arrived = x[0] >= 7 and x[1] >= 7
    return 2.0 * arrived - 1.0, arrived


@jit
def _nearest(x, first, end):
    best, least = first, 9.0
    for k in range(first, end):
        square = (PLACES[k, 0] - x[4]) ** 2 + (PLACES[k, 1] - x[5]) ** 2
        if x[6 + k] and square < least:
            best, least = k, square
    return best, least


@jit
def robot(x, action, noise):
    """After the observation come the position, and a flag for each place."""
    reward = -1.0
    if action[0] == 0:
        x[4] = min(1.0, max(0.0, x[4] + 0.1 * math.cos(action[1])))
        x[5] = min(1.0, max(0.0, x[5] + 0.1 * math.sin(action[1])))
    else:
        k, square = _nearest(x, 0, 8) if action[0] == 1 else _nearest(x, 8, 9)
        if square <= 0.1**2:
            x[6 + k], reward = 0.0, 5.0 if k < 8 else 1.0
    k, square = _nearest(x, 0, 9)
    x[0], x[1], x[2], x[3] = PLACES[k, 0] - x[4], PLACES[k, 1] - x[5], k == 8, square <= 0.1**2
    return reward, square == 9.0


STEPS = {"pole": pole, "maze": maze, "pendulum": pendulum, "robot": robot}
STARTS = {
    "pole": np.zeros(2),
    "maze": np.full(2, 0.5),
    "pendulum": np.array([math.pi, 0.0]),
    "robot": np.array([0.3 - 0.1, 0, 0, 0, 0.1, 0.1] + [1] * 9),
}


def grid_of(features):
    """(centres of each axis, widths, periods) of a grid, or of the grids inside `Bearings`."""
    told = features.describe()
    if told["kind"] == "bearings":
        axis = np.linspace(-0.8, 0.8, told["count"])
        return (axis, axis), np.full(2, 0.72 * (axis[1] - axis[0])), np.zeros(2)
    return (
        tuple(map(np.array, told["centres"])),
        np.array(told["widths"]),
        np.broadcast_to(told["periods"], 2),
    )


def encoder(features):
    """encode(state, work, out), with normalised RBFs as an outer product. `work` is (2, 32)."""
    (first, second), (width_a, width_b), (period, _) = grid_of(features)
    bearings, rows, columns = features.kind == "bearings", len(first), len(second)

    @jit
    def encode(x, work, out):
        a, b, start = x[0], x[1], 0
        if bearings:
            out[:] = 0.0
            if x[3]:
                out[2 * rows * columns + int(x[2])] = 1.0
                return
            length = math.sqrt(a * a + b * b) + 0.1
            a, b, start = a / length, b / length, int(x[2]) * rows * columns
        sum_a = sum_b = 0.0
        for i in range(rows):
            gap = a - first[i] - (period * np.rint((a - first[i]) / period) if period else 0.0)
            work[0, i] = math.exp(-0.5 * (gap / width_a) ** 2)
            sum_a += work[0, i]
        for j in range(columns):
            work[1, j] = math.exp(-0.5 * ((b - second[j]) / width_b) ** 2)
            sum_b += work[1, j]
        for i in range(rows):
            for j in range(columns):
                out[start + i * columns + j] = work[0, i] * work[1, j] / (sum_a * sum_b)

    return encode
