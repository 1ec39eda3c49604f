import gzip
import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rankone
from rankone.algorithms import storage


@pytest.fixture
def path(tmp_path):
    agent = rankone.DynaLSTDPA("pole", runs=2)
    agent.learn(steps=50)
    agent.save(tmp_path / "agent.npz")
    return tmp_path / "agent.npz"


def edit(path, header=(), arrays=(), drop=None):
    old, data = storage.read_archive(path)
    data.pop(drop, None)
    new = old | dict(header)
    storage.write_archive(path, new.pop("kind"), new, data | dict(arrays))


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: b"run,episode\n",
        lambda data: data[: len(data) // 2],
        lambda data: data[:6000] + bytes(255 - x for x in data[6000:6100]) + data[6100:],
    ],
)
def test_a_damaged_file_is_refused(path, damage):
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(rankone.LoadError, match="damaged"):
        rankone.load(path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"header": {"format": storage.FORMAT + 1}}, "newer rankone"),
        ({"header": {"kind": "os.system"}}, "does not have"),
        ({"drop": "state.blended"}, "lacks 'state.blended'"),
        ({"arrays": {"state.blended": np.zeros((2, 8))}}, "state.blended does not fit"),
        ({"arrays": {"state.critic.inverse.matrix.size": np.full((2, 1), 999)}}, "does not fit"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(path, changes, message):
    edit(path, **changes)
    with pytest.raises(rankone.LoadError, match=message):
        rankone.load(path)


def test_loading_imports_nothing_that_the_file_names(path, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("task = None")
    monkeypatch.syspath_prepend(tmp_path)
    for name in "planted:task", "planted:Task-v0":
        edit(path, {"recipe": [name, {}]})
        assert rankone.load(path).problem.task is None
    assert "planted" not in sys.modules


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    def full_disk(file, **arrays):
        file.write(b"half")
        raise OSError("no space left")

    before, agent = path.read_bytes(), rankone.load(path)
    monkeypatch.setattr(np, "savez", full_disk)
    with pytest.raises(OSError, match="no space"):
        agent.save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def linear(x, out):
    out[0], out[1], out[2] = 1.0, x[0], x[1]


def test_a_users_features_are_handed_back_to_load(path):
    agent = rankone.DynaLSTDPA("pole", features=rankone.CustomFeatures(linear, 3))
    agent.learn(steps=50)
    agent.save(path)
    with pytest.raises(rankone.LoadError, match="features="):
        rankone.load(path)
    with pytest.raises(rankone.LoadError, match="saved with 3 features"):
        rankone.load(path, features=rankone.CustomFeatures(linear, 4))
    loaded = rankone.load(path, features=rankone.CustomFeatures(linear, 3))
    assert_array_equal(loaded.value([[0.1, 1]]), agent.value([[0.1, 1]]))


SAVED = Path(__file__).parent.parent / "saved"


@pytest.mark.parametrize(
    ("name", "then"), json.loads((SAVED / "format-1.json").read_text()).items()
)
def test_files_of_format_1_still_open(name, then):
    """`then` is what each agent gave when it was saved. These files must never be made again."""
    agent, points = rankone.load(SAVED / f"format-1-{name}.npz"), [[0.1, 0.5], [-0.2, 0.0]]
    assert_allclose(np.ravel(agent.value(points)), then["values"], rtol=1e-6)
    assert_allclose(np.ravel(agent.predict(points)), then["actions"], rtol=1e-6, atol=1e-6)
    if isinstance(agent, rankone.Agent):
        assert not agent.learn(steps=30).diverged.any()


def test_objects_that_the_first_release_pickled_still_open_and_go_on():
    """The file also holds what each gave then. It must never be made again."""
    then = pickle.loads(gzip.decompress((SAVED / "0.1.0-objects.pickle.gz").read_bytes()))
    for name, estimator in then["estimators"].items():
        assert_allclose(estimator.partial_fit(*then["rows"]).weights, then["weights"][name], 1e-8)
    for features, points, values in then["features"]:
        assert_allclose(features(points), values, atol=1e-14)
    assert_allclose(then["agent"].predict(then["points"]), then["actions"], 1e-12)
    assert not then["agent"].learn(steps=30).diverged.any()
