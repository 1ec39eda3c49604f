import csv
import json
import sys

import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import rankone
from rankone.experiments.cli import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run(line):
    return main(line.split())


def test_train_writes_what_python_gives(folder, capsys):
    assert (
        run(
            "train maze --runs 3 --episodes 4 --seed 2 --lam 0.5 --task.stride 0.3 --limit 900 --out a"
        )
        == 0
    )
    assert "3 runs" in capsys.readouterr().out
    agent = rankone.DynaLSTDPA(rankone.make("maze", stride=0.3, limit=900), runs=3, seed=2, lam=0.5)
    history = agent.learn(4)
    with open("a/episodes.csv") as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == ["run", "episode", "length", "return"]
    assert [float(row["return"]) for row in rows] == history.returns.ravel().tolist()
    assert json.loads((folder / "a/summary.json").read_text())["settings"]["lam"] == 0.5
    assert_array_equal(rankone.load("a/agent.npz").value([[1, 1]]), agent.value([[1, 1]]))
    assert Image.open("a/curves.png").width > 1000


def test_nothing_is_overwritten_unasked(folder, capsys):
    for _ in range(2):
        assert run("train pole --steps 9 --runs 1") == 0
    assert {path.name for path in (folder / "results").iterdir()} == {"pole-1", "pole-2"}
    before = (folder / "results/pole-1/agent.npz").read_bytes()
    assert run("train pole --steps 20 --out results/pole-1") == 1
    assert "--overwrite" in capsys.readouterr().err
    assert (folder / "results/pole-1/agent.npz").read_bytes() == before
    assert run("train pole --steps 20 --runs 1 --out results/pole-1 --overwrite") == 0
    assert rankone.load("results/pole-1/agent.npz").samples[0] == 20


def test_evaluate_scores_and_films(capsys):
    run("train pole --runs 2 --episodes 15 --limit 200 --features rbf-grid:5 --out a")
    assert run("evaluate a --max-steps 30 --gif a.gif") == 0
    assert "Length: 30 " in capsys.readouterr().out
    assert Image.open("a.gif").n_frames > 20
    assert run("evaluate a --gif a.gif") == 1
    assert run("evaluate a --task.noise 5000 --run 1") == 0
    assert float(capsys.readouterr().out.split("Length: ")[1]) < 10


def test_a_gymnasium_id_trains_and_evaluates(capsys):
    assert run("train FrozenLake-v1 --steps 300 --out a") == run("evaluate a") == 0
    assert "FrozenLake-v1: 4 runs, 10 episodes each" in capsys.readouterr().out


def test_a_users_task_is_named_as_module_and_name(folder, capsys, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (folder / "my_plant.py").write_text("""
import gymnasium, rankone
def reset(state, params, rng): pass
def step(state, action, params, rng): return params.pay, False
line = gymnasium.spaces.Box(-1, 1, (1,))
task = rankone.Task(reset=reset, step=step, observation_space=line, action_space=line, params={"pay": 1.0})
""")
    assert run("train my_plant:task --steps 100 --runs 2 --task.pay 3 --out a") == 0
    assert run("evaluate a") == 1
    assert "--env my_plant:task" in capsys.readouterr().err
    assert run("evaluate a --env my_plant:task --max-steps 5") == 0
    assert "Return: 15 " in capsys.readouterr().out


def test_ctrl_c_saves_what_was_learned(folder, monkeypatch):
    learn = rankone.Agent.learn

    def interrupted(agent, episodes=None, **keywords):
        learn(agent, steps=40 if episodes else 0)
        if episodes:
            raise KeyboardInterrupt

    monkeypatch.setattr(rankone.Agent, "learn", interrupted)
    assert run("train pole --runs 2 --out a") == 130
    assert json.loads((folder / "a/summary.json").read_text())["interrupted"]
    assert_array_equal(rankone.load("a/agent.npz").samples, 40)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train poel", "Did you mean 'pole'"),
        ("train CartPole-v9", "Did you mean 'CartPole-v1'"),
        ("train pole --algorithm cacl", "Did you mean 'cacla'"),
        ("train pole --gama 0.5", "Did you mean 'gamma'"),
        ("train pole --noise -3", "noise must be"),
        ("train pole --episodes 1 --steps 1", "either"),
        ("train pole --runs 1000000000000", "GB"),
        ("train cart-pole --features fourier:2", "finite range"),
        ("train nowhere:task", "No module named"),
        ("evaluate missing.npz", "missing.npz"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(line, message, folder, capsys):
    assert run(line) == 1
    error = capsys.readouterr().err
    assert message in error
    assert error.count("\n") == 1
    assert not list(folder.iterdir())


def test_list(capsys):
    assert run("list") == run("list pole") == run("list dyna-lstd-pa") == 0
    shown = capsys.readouterr().out
    assert all(word in shown for word in ("pendulum", "cacla", "--task.noise", "--actor-ridge"))
