import numpy as np
import pytest

from rankone.algorithms.offline import LSTD, TD, evaluation_problem
from rankone.experiments.evaluators import compare_evaluators


def test_each_method_sees_the_same_trajectories(tmp_path):
    def mine(weights, memory, features, reward, next_features, discount, ratio):
        error = reward
        for i in range(len(weights)):
            error += (discount * next_features[i] - features[i]) * weights[i]
        for i in range(len(weights)):
            weights[i] += 0.1 * ratio * error * features[i]

    td, problem = TD(4, 1.0, step_size=0.1), evaluation_problem("boyan")
    result = compare_evaluators(
        problem, {"LSTD": LSTD, "TD": td, r"$\mine$": mine}, steps=500, runs=5, seed=3
    )
    np.testing.assert_allclose(result.value_error[r"$\mine$"], result.value_error["TD"])
    weights = LSTD(4, 1.0).fit(*problem.sample(500, seed=3, run=4)[:4]).weights
    assert result.mspbe["LSTD"][4, -1] == pytest.approx(problem.mspbe(weights))
    assert td.samples == 0
    figure = result.plot(tmp_path / "errors.png")
    np.testing.assert_array_equal(
        figure.axes[1].lines[0].get_ydata(), np.median(result.mspbe["LSTD"], axis=0)
    )
    assert (tmp_path / "errors.png").stat().st_size > 5000


def test_td_diverges_on_bairds_counterexample_and_lstd_does_not():
    final = {
        name: errors[:, -1]
        for name, errors in compare_evaluators("baird", runs=3).value_error.items()
    }
    assert final["TD"].min() > 1e4
    assert np.isinf(final["ILSTD"]).all()
    assert max(final[name].max() for name in ("LSTD", "RecursiveLSTD", "BRM, double")) < 1e-3


def test_an_estimator_for_another_problem_is_refused():
    with pytest.raises(ValueError, match=r"4 features and gamma=1\.0"):
        compare_evaluators("boyan", {"LSTD": LSTD(4, 0.9)})
