"""A compiled task of your own: hold a tank's level at 1 against a noisy drain.

From this folder, `rankone train own_task:tank --task.drain 0.3` learns it too.
"""

from gymnasium.spaces import Box

import rankone
from rankone.kernels import clip, normal, uniform


def reset(state, params, rng):
    state[0] = uniform(rng, 0.0, 2.0)


def step(state, action, params, rng):
    outflow = params.drain * state[0] ** 0.5 + 0.01 * normal(rng)
    state[0] = clip(state[0] + 0.4 * action[0] - outflow, 0.0, 2.0)
    return -abs(state[0] - 1.0), False


tank = rankone.Task(
    name="tank",
    reset=reset,
    step=step,
    observation_space=Box(0.0, 2.0, (1,)),
    action_space=Box(0.0, 1.0, (1,)),
    params={"drain": 0.2},
    limit=50,
)

if __name__ == "__main__":
    agent = rankone.DynaLSTDPA(tank, runs=8)
    agent.learn(episodes=100)
    print("Valve at levels 0.5, 1 and 1.5:", agent.predict([[0.5], [1.0], [1.5]])[0, :, 0].round(2))
