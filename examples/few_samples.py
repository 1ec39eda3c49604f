"""Swing Gymnasium's pendulum up after one episode, planning only when the device is idle."""

import gymnasium as gym

import rankone

env = gym.make("Pendulum-v1")
agent = rankone.DynaLSVI(env, replan="manual")
observation, _ = env.reset(seed=0)
for step in range(1, 201):
    action = agent.act(observation)
    following, reward, terminated, truncated, _ = env.step(action)
    agent.observe(observation, action, reward, following, terminated, truncated)
    observation = env.reset()[0] if terminated or truncated else following
    if step % 25 == 0:
        agent.plan()
        print(f"after {step:3} steps: mean return {agent.evaluate(10).returns.mean():.0f}")

level = [0.0, 1.0, 0.0]  # The cosine and sine of the angle, and its rate.
print("let go from level:", agent.predict_step([level], [[0.0]]).next_observations[0, 0].round(3))
