"""Learn a Gymnasium environment, with no settings."""

import gymnasium

import rankone

agent = rankone.DynaLSTDPA(lambda: gymnasium.make("CartPole-v1"), runs=3)
agent.learn(steps=15_000)
print("Mean return of each run:", agent.evaluate(episodes=20).returns.mean(axis=1))

agent.save("cart-pole.npz")
agent = rankone.load("cart-pole.npz", env=lambda: gymnasium.make("CartPole-v1"))
agent.learn(episodes=5)
