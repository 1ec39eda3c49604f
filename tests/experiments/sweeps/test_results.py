import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import toys
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import trim_mean
from sweeping import OWN_TASK, tables

import rankone
from rankone.experiments.cli import main

SPEC = {
    "task": "pole",
    "runs": 5,
    "episodes": 25,
    "seed": 3,
    "threshold": 100,
    "streak": 2,
    "evaluate_episodes": 2,
    "settings": {"task.limit": 100},
    "grid": {"lam": [0.0, 0.9], "task.noise": [0.0, 80.0], "features": ["rbf-grid:3", "fourier:2"]},
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return rankone.sweep(SPEC, tmp_path_factory.mktemp("sweep"), threads=2)


def test_each_setting_is_what_learn_gives(results):
    summary = pd.read_csv(results.folder / "summary.csv")
    episodes = pd.read_csv(results.folder / "episodes.csv")
    assert len(summary) == 8
    assert summary["iqm"].is_monotonic_decreasing
    assert 0 < summary["never_reached"].sum() < 40
    for row in summary.to_dict("records"):
        env = rankone.make("pole", noise=row["task.noise"], limit=100)
        features = rankone.RBFGrid.over(*env.view, 3)
        features = features if row["features"] == "rbf-grid:3" else rankone.Fourier(*env.view, 2)
        agent = rankone.DynaLSTDPA(env, runs=5, seed=3, lam=row["lam"], features=features)
        history, ours = agent.learn(25), episodes[episodes.setting == row["setting"]]
        for name in "return", "length", "discounted_return":
            table = ours.pivot(index="run", columns="episode", values=name)
            assert_allclose(table, getattr(history, f"{name}s"), rtol=1e-14)
        assert_array_equal(results.history(row["setting"]).returns, history.returns)
        means, samples = history.returns.mean(1), history.samples_to(history.returns >= 100, 2)
        expected = {
            "iqm": trim_mean(means, 0.25),
            "worst": means.min(),
            "final_iqm": trim_mean(history.returns[:, -10:].mean(1), 0.25),
            "evaluation_iqm": trim_mean(agent.evaluate(2).returns.mean(1), 0.25),
            "samples_iqm": trim_mean(samples, 0.25),
            "never_reached": np.isinf(samples).sum(),
        }
        assert_allclose([row[name] for name in expected], list(expected.values()))
        assert row["iqm_low"] <= row["iqm"] <= row["iqm_high"]


def test_one_thread_gives_the_same_files(results, tmp_path):
    shares = []
    rankone.sweep(SPEC, tmp_path, threads=1, report=False, progress=shares.append)
    assert tables(tmp_path) == tables(results.folder)
    assert shares[-1] == 1


def test_the_manifest_repeats_the_sweep(results, tmp_path):
    manifest = json.loads((results.folder / "sweep.json").read_text())
    assert manifest["protocol"]["numpy"] == np.__version__
    assert manifest["settings"][0]["settings"]["gamma"] == 0.9
    rankone.sweep(manifest["spec"], tmp_path, report=False)
    assert tables(tmp_path) == tables(results.folder)


def test_the_report_is_self_contained(results):
    page = (results.folder / "report.html").read_text(encoding="utf-8")
    assert re.findall(r'(?:src|href)="(.{5})', page) == ["data:"] * 3
    assert f"<strong>{results.best['iqm']:.4g}</strong>" in page


def test_runs_that_diverge_are_counted(tmp_path, monkeypatch, capsys, recwarn):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "risky.py").write_text(OWN_TASK)
    text = "task = 'risky:task'\nepisodes = 5\n[grid]\ntask.risk = [0.5, 0.001, 0.0]"
    (tmp_path / "a.toml").write_text(text)
    assert main(["sweep", "a.toml"]) == 0
    summary = pd.read_csv("results/a/summary.csv").set_index("task.risk")
    sound, some, lost = (summary.loc[risk] for risk in (0.0, 0.001, 0.5))
    assert (sound["diverged"], lost["diverged"], lost["rank"], lost["iqm"]) == (0, 20, 3, -np.inf)
    assert 0 < some["diverged"] <= 5
    assert some["worst"] == -np.inf < some["iqm"] < sound["iqm"]
    printed = capsys.readouterr()
    assert f"Diverged: {20 + some['diverged']} of 60" in printed.out
    assert not printed.err


def test_an_episode_that_steps_cut_short_counts(tmp_path):
    spec = {"task": "pole", "runs": 4, "steps": 900, "algorithm": ["dyna-lstd-pa", "cacla"]}
    results = rankone.sweep(spec, tmp_path)
    falls = np.array([results.history(setting).episodes for setting in (0, 1)])
    assert_allclose(results.scores(), (900 - 2 * falls) / (falls + 1))


def test_a_gymnasium_environment_that_never_ends_and_hostile_text(tmp_path):
    def drift(note):
        return toys.Drift()

    notes = ["=1+1", "<script>$\\x$</script>"]
    spec = {"task": drift, "runs": 2, "steps": 300, "grid": {"task.note": notes}}
    results = rankone.sweep(spec, tmp_path)
    rewards = rankone.DynaLSTDPA(toys.Drift, runs=2).learn(steps=300, record=True).transitions
    assert_allclose(results.scores()[1], [run.rewards.sum() for run in rewards])
    assert list(pd.read_csv(tmp_path / "summary.csv")["task.note"]) == ["'=1+1", notes[1]]
    assert "<script>" not in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_starting_the_command_line_imports_nothing_heavy():
    heavy = "{'matplotlib', 'distributed', 'dask', 'jinja2', 'filelock', 'scipy.stats'}"
    code = f"import sys, rankone.experiments.cli; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
