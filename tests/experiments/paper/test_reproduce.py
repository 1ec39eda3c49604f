import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import trim_mean

import rankone
from rankone.experiments.cli import main
from rankone.experiments.paper import findings, pole, trials
from rankone.experiments.paper.findings import Row, verdict
from rankone.experiments.paper.reproduce import EXPERIMENTS


def reproduce(folder, *words):
    return main(["reproduce", "--quick", "--out", str(folder), *words])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reproduction")
    assert reproduce(folder) == 0
    return folder


def test_every_experiment_is_reported(folder):
    rows, page = pd.read_csv(folder / "results.csv"), (folder / "report.html").read_text("utf-8")
    assert set(rows.experiment) == set(EXPERIMENTS)
    assert rows.ours.notna().all()
    assert rows[rows.experiment == "table"].paper.count() == 27 + 3
    assert set(rows[rows.experiment == "pole"].label.str.split(" (", regex=False).str[0]) == {
        trials.NAMES[name] for name in trials.COMPARED
    }
    assert page.count('<img src="data:') == len(EXPERIMENTS)
    assert "quick run" in page


def test_the_figures_are_those_of_the_learners(folder):
    rows = pd.read_csv(folder / "results.csv").set_index(["experiment", "quantity", "label"])
    settings = pole._LONG_RUNS["cacla"] | {"sigma_floor": 4 / 50}
    agent = rankone.CACLA(rankone.make("pole", noise=30.0), runs=4, seed=1000, **settings)
    cell = rows.loc["table", "Success rate of CACLA", "±30 N, sigma 4"]
    assert_allclose([cell.paper, cell.ours], [0.588, agent.learn(20).lengths.mean() / 3000])
    lengths = rankone.DynaLSTDPA("maze", runs=4, seed=1000).learn(30).lengths
    firsts = [next((i for i in range(26) if max(run[i : i + 5]) <= 80), None) for run in lengths]
    episodes = [np.inf if i is None else i + 1 for i in firsts]
    cell = rows.loc["maze", "Episode of convergence", "Dyna-LSTD-PA"]
    assert_allclose([cell.paper, cell.ours], [40, trim_mean(episodes, 0.25)])


def test_one_experiment_runs_alone_and_repeats_no_run(folder):
    before, runs = (folder / "results.csv").read_bytes(), set(folder.rglob("*.npz"))
    assert reproduce(folder, "pole") == 0
    assert ((folder / "results.csv").read_bytes(), set(folder.rglob("*.npz"))) == (before, runs)


def test_reproductions_are_not_mixed(folder, capsys):
    assert reproduce(folder, "--seed", "1") == 1
    assert "seed was 1000, not 1" in capsys.readouterr().err
    assert reproduce(folder, "mase") == 1
    assert "Did you mean 'maze'" in capsys.readouterr().err


def test_a_verdict_needs_intervals_that_are_apart():
    low, middle, high = (Row.of("", None, np.arange(10.0) + shift) for shift in (0, 2, 20))
    never = Row.of("", None, np.full(10, np.inf))
    assert verdict(low, [high, never])[0] == verdict(high, [low], True)[0] == findings.HOLDS
    assert verdict(low, [middle, high])[0] == verdict(never, [never])[0] == findings.OPEN
    assert verdict(high, [low, never])[0] == findings.FAILS
