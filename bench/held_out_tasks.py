"""Three tasks that were written after DynaLSVI's rules were fixed. Do not tune on them.

    python -m bench.held_out_tasks

prints what a textbook controller earns on each, with its parameters tuned on the true dynamics.
"""

import math

import numba
import numpy as np
from gymnasium.spaces import Box, Discrete
from scipy.optimize import differential_evolution

import rankone
from rankone.kernels import clip, integer, streams, uniform


def _task(name, reset, step, low, high, action_space, limit):
    seen = Box(np.array(low, float), np.array(high, float), dtype=np.float64)
    spaces = {"observation_space": seen, "action_space": action_space}
    return rankone.Task(name=name, reset=reset, step=step, limit=limit, **spaces)


def _open_shop(state, params, rng):
    state[0] = integer(rng, 11)


def _trade(state, action, params, rng):
    stock = min(state[0] + action[0], 25.0)
    sold = min(stock, integer(rng, 9))
    state[0] = stock - sold
    return 3.0 * sold - action[0] - 4.0 * (action[0] > 0) - 0.2 * state[0], False


def inventory():
    """Order up to 15 items a day, at a fixed charge, against a random demand of up to 8."""
    return _task("inventory", _open_shop, _trade, [0], [25], Discrete(16), 100)


def _reorder(state, p):
    return min(15.0, max(0.0, np.rint(p[1]) - state[0])) if state[0] < p[0] else 0.0


def _start_cold(state, params, rng):
    state[0], state[1] = uniform(rng, 0.8, 0.9), uniform(rng, 320.0, 328.0)


def _react(state, action, params, rng):
    for _ in range(20):
        burnt = state[0] * (1 - math.exp(-0.0025 * 7.2e10 * math.exp(-8750 / state[1])))
        cooling = 350 - state[1] + 2.09 * (action[0] - state[1])
        state[0] += 0.0025 * (1 - state[0]) - burnt
        state[1] += 0.0025 * cooling + 209 * burnt
    runaway = state[1] > 400
    return -100.0 if runaway else -10 * (state[0] - 0.5) ** 2, runaway


def reactor():
    """Hold an exothermic stirred tank at its unstable half conversion, by the coolant's heat."""
    coolant = Box(270.0, 330.0, (1,), np.float64)
    return _task("reactor", _start_cold, _react, [0, 0], [1, np.inf], coolant, 100)


def _cool(state, p):
    return clip(300 + p[0] * (state[0] - 0.5) - p[1] * (state[1] - 350), 270.0, 330.0)


def _release(state, params, rng):
    state[0], state[1] = uniform(rng, 15.0, 25.0), uniform(rng, -3.0, 0.0)


def _descend(state, action, params, rng):
    state[1] += 0.2 * (4.0 * action[0] - 1.62)
    state[0] += 0.2 * state[1]
    if state[0] <= 0:
        return (100.0 if state[1] > -1.5 else -100.0), True
    return -100.0 if state[0] > 40 else -action[0], state[0] > 40


def lander():
    """Touch down under 1.5 m/s for 100, paying for fuel. A crash or flying off costs 100."""
    throttle = Box(0.0, 1.0, (1,), np.float64)
    return _task("lander", _release, _descend, [-np.inf] * 2, [np.inf] * 2, throttle, 150)


def _brake(state, p):
    return clip(p[2] * (-state[1] - p[1] - math.sqrt(p[0] * state[0])), 0.0, 1.0)


def tuned_return(task, controller, bounds):
    """The mean return of `controller(state, parameters)`, tuned on other episodes."""
    reset, step, limit = task.parts["reset"], task.parts["step"], task.limit
    size, controller, params = task.size, numba.njit(controller), task.record[0]

    @numba.njit
    def cost(p, params, rngs):
        total, state, action = 0.0, np.zeros(size), np.zeros(1)
        for episode in range(len(rngs)):
            rng = rngs[episode].copy()
            reset(state, params, rng)
            for _ in range(limit):
                action[0] = controller(state, p)
                reward, terminated = step(state, action, params, rng)
                total -= reward
                if terminated:
                    break
        return total / len(rngs)

    tuning = params, streams(0, range(50))
    best = differential_evolution(cost, bounds, tuning, maxiter=20, rng=0, polish=False)
    return -cost(best.x, params, streams(1, range(2000)))


if __name__ == "__main__":
    print("inventory, (s, S):", tuned_return(inventory(), _reorder, [(0, 15), (0, 25)]))
    print("reactor, linear feedback:", tuned_return(reactor(), _cool, [(-500, 1500), (0, 30)]))
    print("lander, braking curve:", tuned_return(lander(), _brake, [(0, 6), (-2, 2), (0, 10)]))
