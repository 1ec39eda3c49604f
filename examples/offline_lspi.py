"""Log random play in CartPole, learn a policy from the file alone, and try it."""

import tempfile
from pathlib import Path

import gymnasium

from rankone.algorithms.offline import LSPI, Transitions, read_transitions, write_transitions

env = gymnasium.make("CartPole-v1")
env.action_space.seed(0)
observation, rows = env.reset(seed=0)[0], []
for _ in range(20_000):
    action = env.action_space.sample()
    following, reward, terminated, truncated, _ = env.step(action)
    rows.append((observation, action, reward, following, terminated, truncated))
    observation = env.reset()[0] if terminated or truncated else following

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "cart-pole.csv")
    write_transitions(Transitions(*zip(*rows, strict=True)), path)
    agent = LSPI(gamma=0.95).fit(read_transitions(path))
print(f"Policy iteration: {agent.convergence}")

for seed in range(5):
    observation, steps, ended = env.reset(seed=seed)[0], 0, False
    while not ended:
        observation, _, terminated, truncated, _ = env.step(agent.predict(observation))
        steps, ended = steps + 1, terminated or truncated
    print(f"Episode {seed}: {steps} steps")
