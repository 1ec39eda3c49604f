"""Learn inside a loop that you own, as with a real device."""

import gymnasium
import numpy as np

import rankone

plant = gymnasium.make("Pendulum-v1")
agent = rankone.DynaLSTDPA.from_spaces(plant.observation_space, plant.action_space, gamma=0.975)

observation, rewards = plant.reset(seed=0)[0], []
for _ in range(10_000):
    applied = np.clip(agent.act(observation), -1.9, 1.9)  # A safety limit has the last word.
    following, reward, terminated, truncated, _ = plant.step(applied)
    agent.observe(observation, applied, reward, following, terminated, truncated)
    observation = plant.reset()[0] if terminated or truncated else following
    rewards.append(reward)

print(
    f"Reward per step: {np.mean(rewards[:1000]):.1f} at first, {np.mean(rewards[-1000:]):.1f} in the end"
)
