"""Try an update rule of your own beside LSTD and TD, on Baird's counterexample."""

from rankone.algorithms.offline import LSTD, TD
from rankone.experiments.evaluators import compare_evaluators


def tdc(weights, memory, features, reward, next_features, discount, ratio):
    """TD with gradient correction (Sutton et al. 2009). memory[0] predicts the TD error."""
    error, expected = reward, 0.0
    for i in range(len(weights)):
        error += (discount * next_features[i] - features[i]) * weights[i]
        expected += memory[0, i] * features[i]
    for i in range(len(weights)):
        weights[i] += 0.005 * ratio * (error * features[i] - discount * expected * next_features[i])
        memory[0, i] += 0.02 * ratio * (error - expected) * features[i]


result = compare_evaluators("baird", {"LSTD": LSTD, "TD": TD, "TDC": tdc}, runs=200)
print(result)
result.plot("evaluators.png")
