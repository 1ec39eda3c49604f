import json

import numpy as np
import pytest
from plants import controller_log, cost_over_lqr

from bench import logs
from rankone.algorithms.offline import LSPI, write_transitions
from rankone.algorithms.registry import load
from rankone.algorithms.storage import read_archive
from rankone.experiments.fit import fit


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_fit_reports_and_saves_the_policy(tmp_path, capsys):
    data, folder = logs.regulator_log(logs.sluggish, 1.0, seed=0), tmp_path / "results/fit-log-1"
    write_transitions(data, "log.csv")
    fit(tmp_path / "log.csv", gamma=0.9)
    printed, summary = capsys.readouterr().out, json.loads((folder / "summary.json").read_text())
    for words in (
        "10,000 transitions in 200 trajectories",
        "converged",
        "held-out",
        "leaves the data",
    ):
        assert words in printed
    assert (
        summary["td_error"]["training"]
        < summary["td_error"]["held_out"]
        < 3 * summary["td_error"]["training"]
    )
    saved = LSPI.restore(*read_archive(folder / "agent.npz"))
    np.testing.assert_array_equal(saved.weights, LSPI(0.9).fit(data).weights)
    with pytest.raises(FileExistsError):
        fit(tmp_path / "log.csv", out=folder)


@pytest.mark.parametrize("steps", [10, 10_000])
def test_a_log_without_exploration_is_refused(tmp_path, steps):
    policy = logs.sluggish if steps > 100 else lambda x: np.zeros(len(x))
    write_transitions(logs.regulator_log(policy, 0.0, seed=0)[:steps], "log.npz")
    with pytest.raises(ValueError, match="no better policy"):
        fit(tmp_path / "log.npz")
    assert not (tmp_path / "results").exists()


def test_columns_and_a_reward_function_are_named(tmp_path):
    (tmp_path / "plant.csv").write_text("a,b,valve\n" + "0,0,0\n0,0,1\n1,0,0\n1,0,1\n" * 9)
    (tmp_path / "goal.py").write_text("def paid(now, action, then):\n    return then[:, 0]\n")
    options = {"observations": "a, b", "actions": "valve", "out": tmp_path / "out"}
    with pytest.raises(ValueError, match="cannot load the reward function"):
        fit(tmp_path / "plant.csv", reward_function="goal.py:other", **options)
    fit(tmp_path / "plant.csv", reward_function="goal.py:paid", **options)
    assert LSPI.restore(*read_archive("out/agent.npz")).predict([[0, 0], [1, 0]]).tolist() == [1, 0]


def test_fit_can_plan_through_a_model(tmp_path):
    write_transitions(controller_log(1000, dither=0.3), "log.csv")
    with pytest.raises(ValueError, match="only lspi takes these settings: levels"):
        fit(tmp_path / "log.csv", algorithm="dyna-lsvi", levels=3)
    fit(tmp_path / "log.csv", algorithm="dyna-lsvi", out=tmp_path / "out")
    assert cost_over_lqr(load("out/agent.npz")) < 1.05
    errors = json.loads((tmp_path / "out/summary.json").read_text())["model_error"]
    assert errors["obs_0"] < 1e-3 and errors["reward"] < 1e-3
