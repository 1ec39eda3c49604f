import numpy as np
import pytest
import toys
from hypothesis import given
from hypothesis import strategies as st

import rankone
from rankone.experiments.cli import main
from rankone.experiments.sweeps.plan import Plan
from rankone.experiments.sweeps.spec import Range, Spec

BASE = {"task": "pole", "episodes": 3}


def points(**spec):
    return Plan(Spec.of(BASE | spec)).points


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rnus = 3", "Did you mean 'runs'"),
        ("[grid]\nlamb = [0.1]", "Did you mean 'lam'"),
        ("[grid]\ntask.niose = [1.0]", "Did you mean 'noise'"),
        ("[grid]\ntsak.noise = [1.0]", "Did you mean 'task'"),
        ("[settings]\ngama = 0.5", "Did you mean 'gamma'"),
        ("algorithm = 'calca'", "Did you mean 'cacla'"),
        ("[grid]\nlam = [0.1, 0.2, 7]", "lam must be"),
        ("[grid]\ntask.noise = [1.0, -1.0]", "noise must be"),
        ("[grid]\nlam = []", "must be a list"),
        ("[grid]\nlam = 0.5", "must be a list"),
        ("[settings]\nlam = [0.5, 0.6]", "lam must be"),
        ("[settings]\nlam = 0.5\n[grid]\nlam = [0.1]", "given twice"),
        ("[settings]\nnoise = 0.5\n[grid]\ntask.noise = [0.1]", "given twice"),
        ("[grid]\nlearned_weight = [0.1, 0.9]", "learned_weight + planned_weight"),
        ("[grid]\nfeatures = ['fourier:2', 'furier:2']", "Did you mean 'fourier'"),
        ("[grid]\ncacla.lam = [0.1]", "cacla"),
        ("[random]\nlam = {low = 0, high = 1}", "trials"),
        ("trials = 1\n[random]\nlam = {low = 0, high = 1.001}", "lam must be"),
        ("trials = 1\n[random]\nlam = {low = 0, high = 1, log = true}", "above 0"),
        ("trials = 1\n[random]\nlam = {low = 0, hihg = 1}", "Did you mean 'high'"),
        ("steps = 5", "either episodes or steps"),
        ("runs = 0", "runs must be"),
        ("runs = 100_000_000_000", "limits"),
        ("score = 'samples'\n[settings]\ntask.limit = 9", "needs a threshold"),
        ("grid = 3", "must be a table"),
        ("runs = ", "not valid TOML"),
    ],
)
def test_a_bad_spec_is_refused_before_any_work(tmp_path, capsys, text, message):
    (tmp_path / "spec.toml").write_text(f"task = 'pole'\nepisodes = 3\n{text}")
    assert main(["sweep", str(tmp_path / "spec.toml"), "--out", str(tmp_path / "out")]) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_misspelt_parameter_of_a_users_function_is_named():
    with pytest.raises(ValueError, match="Did you mean 'unit'"):
        points(task=toys.Drift, grid={"task.unti": [1.0]})


def test_a_key_applies_to_the_learners_that_have_it():
    grid = {"lam": np.array([0.1, 0.2]), "dyna-q": {"planning": range(3)}}
    found = points(algorithm=["cacla", "dyna-q", "dyna-lstd-pa"], grid=grid)
    assert [(point.algorithm, *point.chosen.values()) for point in found] == [
        *[("cacla", lam) for lam in (0.1, 0.2)],
        *[("dyna-q", count) for count in range(3)],
        *[("dyna-lstd-pa", lam) for lam in (0.1, 0.2)],
    ]


def test_settings_and_task_parameters_share_a_batch_unless_they_change_its_shape():
    found = points(grid={"planner": ["sweeps", "rollouts"], "lam": [0, 1], "noise": [0, 30]})
    assert [point.shape for point in found] == [0] * 4 + [1] * 4
    assert len({point.shape for point in points(grid={"max_force": [30, 50]})}) == 2


def test_a_built_in_task_object_is_rebuilt_for_each_parameter():
    (point,) = points(task=rankone.make("pole", noise=3.0), grid={"task.length": [0.9]})
    assert point.record == rankone.make("pole", noise=3.0, length=0.9).record


def test_a_random_search_covers_its_ranges_and_more_trials_keep_the_first():
    ranges = {
        "lam": {"low": 0, "high": 1},
        "ridge": {"low": 1e-4, "high": 1.0, "log": True},
        "planning": {"low": 0, "high": 2},
        "gamma": [0.8, 0.9],
    }
    many = [point.chosen for point in points(trials=400, random=ranges)]
    assert [point.chosen for point in points(trials=5, random=ranges)] == many[:5]
    lam, ridge, planning, gamma = np.array([list(each.values()) for each in many]).T
    assert (set(planning), set(gamma)) == ({0, 1, 2}, {0.8, 0.9})
    np.testing.assert_allclose(np.quantile(lam, [0.1, 0.5, 0.9]), [0.1, 0.5, 0.9], atol=0.08)
    np.testing.assert_allclose(np.quantile(np.log10(ridge), [0.25, 0.75]), [-3, -1], atol=0.3)
    assert abs(np.corrcoef(lam, np.log(ridge))[0, 1]) < 0.15


@given(st.floats(1e-9, 1e3), st.floats(1e-6, 1e6), st.booleans(), st.floats(0, 1))
def test_a_draw_stays_in_its_range(low, width, log, share):
    assert low <= Range(low, low + width, log).at(share, False) <= low + width
