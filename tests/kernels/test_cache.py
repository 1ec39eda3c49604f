"""The compile cache, tried on a copy of the package in new processes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import rankone

STEP = "import rankone; print(rankone.TaskEnv('mountain-car').reset(seed=0)[0][0])"


@pytest.fixture
def run(tmp_path):
    source = Path(rankone.__file__).parent
    without_caches = shutil.ignore_patterns("__pycache__")
    shutil.copytree(source, tmp_path / "rankone", ignore=without_caches)
    for name in "kernels", "environments", "algorithms", "experiments":
        folder = Path(sys.modules[f"rankone.{name}"].__file__).parent
        shutil.copytree(
            folder, tmp_path / "rankone" / name, ignore=without_caches, dirs_exist_ok=True
        )

    def run(program, **settings):
        kept = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
        env = kept | {"PYTHONDONTWRITEBYTECODE": "1"} | settings
        command = [sys.executable, "-c", program]
        return subprocess.run(
            command, cwd=tmp_path, env=env, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    return run


def test_an_edited_kernel_is_compiled_again(run, tmp_path):
    first = run(STEP)
    assert "data loaded from" in run(STEP, NUMBA_DEBUG_CACHE="1")
    path = tmp_path / "rankone/kernels/random.py"
    path.write_text(path.read_text().replace("return low + (high", "return 100 + low + (high"))
    assert float(run(STEP)) == pytest.approx(float(first) + 100)


def test_an_edited_helper_of_a_users_task_is_compiled_again(run, tmp_path):
    program = """
import gymnasium, rankone
from helper import pay
def reset(state, params, rng): pass
def step(state, action, params, rng): return pay(), True
one = gymnasium.spaces.Discrete(1)
env = rankone.TaskEnv(rankone.Task(reset=reset, step=step, observation_space=one, action_space=one))
env.reset()
print(env.step(0)[1])
"""
    for reward in 1.0, 2.0:
        (tmp_path / "helper.py").write_text(
            f"import numba\n@numba.njit\ndef pay(): return {reward}\n"
        )
        assert float(run(program)) == reward


def test_it_compiles_in_memory_where_nothing_can_be_written(run, tmp_path):
    # Files in the way stop even an administrator, whom permissions would not.
    for folder in "kernels", "environments":
        (tmp_path / "rankone" / folder / "__pycache__").touch()
    (home := tmp_path / "home").touch()
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "USERPROFILE", "LOCALAPPDATA"], str(home))
    program = "import rankone; print(rankone.DynaQ('grid-maze').learn(2).episodes[0])"
    assert run(program, **homes).strip() == "2"
    assert not list(tmp_path.rglob("*.nbi"))


def test_importing_compiles_nothing_and_loads_nothing_heavy():
    program = """
import sys
from numba.core import event
with event.install_recorder("numba:compile") as compiled:
    import rankone
assert not compiled.buffer
heavy = {"matplotlib", "scipy.linalg", "scipy.stats", "rich", "cyclopts", "PIL", "duckdb", "distributed"}
assert not heavy & set(sys.modules), heavy & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_rounding_does_not_depend_on_what_was_compiled_first(tmp_path):
    """numba compiles `**` once in a process, with the options of whichever caller comes first."""
    code = """
import sys, numba, numpy as np
from rankone.kernels.lsvi.selection import spread_out
numba.njit(fastmath=sys.argv[1] == "fast", error_model="numpy")(lambda x: x**2)(1.5)
points = np.random.default_rng(0).uniform(-1, 1, (4, 200))
print(spread_out(points, np.zeros(4, bool), np.ones(200), 100)[1].tolist())
"""
    results = {
        subprocess.check_output(
            [sys.executable, "-c", code, first],
            env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / first)},
        )
        for first in ("fast", "strict")
    }
    assert len(results) == 1
