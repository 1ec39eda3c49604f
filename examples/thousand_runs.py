"""A thousand independent runs in one call: how many samples does the maze take?"""

import numpy as np

import rankone

agent = rankone.DynaLSTDPA(rankone.make("maze"), runs=1000, seed=0)
history = agent.learn(episodes=30)
samples = history.samples_to(history.lengths <= 80)
print(
    "Samples, at the 10th, 50th and 90th percentile:",
    np.percentile(samples, [10, 50, 90], method="nearest"),
)

rankone.plot_curve(history).savefig("maze.png")
agent.select(samples.argmin()).save("quickest.npz")
