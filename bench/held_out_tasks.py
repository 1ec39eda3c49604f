"""Tasks that were written after DynaLSVI's rules were fixed.

    python -m bench.held_out_tasks

prints what a textbook controller earns on each, with its parameters tuned on the true dynamics.
The first three led to changes in the rules. Do not tune on the last three.
"""

import math

import numba
import numpy as np
from gymnasium.spaces import Box, Discrete
from scipy.optimize import differential_evolution

import rankone
from rankone.kernels import clip, integer, normal, streams, uniform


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


def _stock_lake(state, params, rng):
    state[0] = uniform(rng, 200.0, 900.0)


def _fish(state, action, params, rng):
    catch = action[0] * state[0]
    left = state[0] - catch
    state[0] = left * math.exp(0.5 * (1 - left / 1000) + 0.1 * normal(rng))
    return catch, state[0] < 50


def fishery():
    """Catch a share of a stock that regrows at random, and collapses below 50."""
    return _task("fishery", _stock_lake, _fish, [0], [np.inf], Box(0.0, 0.8, (1,), np.float64), 50)


def _spare(state, p):
    return clip(1 - p[0] / state[0], 0.0, 0.8)


def _wake(state, params, rng):
    state[0], state[1] = uniform(rng, 16.0, 22.0), uniform(rng, 0.0, 24.0)


def _heat(state, action, params, rng):
    outside, price = 5 - 5 * math.cos(math.pi * state[1] / 12), 3.0 if 16 < state[1] < 21 else 1.0
    state[0] += 0.03 * (outside - state[0]) + 0.9 * action[0] + 0.05 * normal(rng)
    state[1] = (state[1] + 0.5) % 24
    return -price * action[0] - 0.5 * max(0.0, abs(state[0] - 20) - 1) ** 2, False


def thermostat():
    """Keep a room within a degree of 20 with an on-off heater, whose price triples each evening."""
    return _task("thermostat", _wake, _heat, [-np.inf, 0], [np.inf, 24], Discrete(2), 96)


def _switch(state, p):
    return 1.0 * (
        state[0] < (p[0] if 16 < state[1] < 21 else p[1] if p[3] < state[1] < 21 else p[2])
    )


def _let_go(state, params, rng):
    state[0], state[1] = uniform(rng, 0.007, 0.013), 0.0


def _lift(state, action, params, rng):
    for _ in range(5):
        state[1] += 0.001 * 9.8 * (1 - (0.01 * action[0] / max(state[0], 0.001)) ** 2)
        state[0] += 0.001 * state[1]
    lost = not 0.003 < state[0] < 0.02
    return (0.0 if lost else math.exp(-(((state[0] - 0.01) / 0.001) ** 2))), lost


def magnet():
    """Float a ball 10 mm under an electromagnet, whose pull goes as (current / gap) squared."""
    current = Box(0.0, 2.5, (1,), np.float64)
    return _task("magnet", _let_go, _lift, [-np.inf] * 2, [np.inf] * 2, current, 200)


def _hold(state, p):
    return clip(1 + p[0] * (state[0] - 0.01) + p[1] * state[1], 0.0, 2.5)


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
    print("fishery, fixed escapement:", tuned_return(fishery(), _spare, [(100, 900)]))
    print("thermostat, timer:", tuned_return(thermostat(), _switch, [*[(15, 23)] * 3, (10, 16)]))
    print("magnet, linear feedback:", tuned_return(magnet(), _hold, [(0, 2000), (0, 30)]))
