import json

import duckdb
import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from rankone.algorithms.offline import LogError, Transitions, read_transitions, write_transitions

CLEAN = """obs_0,obs_1,action,reward,terminated,episode
0.5,1,0,-1.25,0,1
1.5,2,1,0,1,1
2.5,3,1,2,0,2
3.5,4,0,3,0,2
4.5,5,0,4,0,2
5.5,6,1,5,0,3
"""
EXPECTED = Transitions(
    [[0.5, 1], [1.5, 2], [2.5, 3], [3.5, 4]], [0, 1, 1, 0], [-1.25, 0, 2, 3],
    [[1.5, 2], [1.5, 2], [3.5, 4], [4.5, 5]], [0, 1, 0, 0], [0, 0, 0, 1],
)  # fmt: skip


def same(found, expected):
    for name, array in expected.arrays().items():
        np.testing.assert_array_equal(found.arrays()[name], array, err_msg=name)


@pytest.fixture
def read(tmp_path):
    def read(text, name="log.csv", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_transitions(tmp_path / name, **options)

    return read


def each_line(change):
    return "".join(change(i, line) + "\n" for i, line in enumerate(CLEAN.splitlines()))


SPELLINGS = {
    "clean": CLEAN,
    **{repr(mark): CLEAN.replace(",", mark) for mark in (";", "\t", "|", ", ", "   ", " , ")},
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "blank rows": CLEAN.replace("\n", "\n\n,,,,,\n  \n"),
    "title": 'Reward log of "rig 2",,,,,\n\nsep=,\n' + CLEAN,
    "comment header": "# " + CLEAN,
    "index": each_line(lambda i, line: f"{i - 1 if i else ''},{line}"),
    "trailing separator": each_line(lambda i, line: line + ","),
    "reversed columns": each_line(lambda i, line: ",".join(line.split(",")[::-1])),
    "quoted": each_line(lambda i, line: ",".join(f'"{cell}"' for cell in line.split(","))),
    "other columns": each_line(
        lambda i, line: line + (',"a, b\nc",0.5' if i else ",note,action_prob")
    ),
    "upper case": CLEAN.upper().replace("_", " "),
    "words": CLEAN.replace("0,1,1\n", "0,True,1\n").replace(",0,2\n", ",FALSE,2\n"),
    "minus sign": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "named episodes": each_line(lambda i, line: line + "b" * bool(i)),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_ordinary_spellings_read_the_same(read, name):
    same(read(SPELLINGS[name]), EXPECTED)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("reward", "gain"), "column reward is missing"),
        (CLEAN.replace("action", "u"), "column action is missing"),
        (CLEAN.replace("episode", "next_obs_0"), "next_obs_1 is missing"),
        (CLEAN.replace("episode", "Reward"), "2 columns called reward"),
        (CLEAN.replace("terminated", "done"), "done may mark"),
        ("Title\n\n" + CLEAN.replace("3.5", ""), "row 7, column obs_0: the cell is empty"),
        (CLEAN.replace("-1.25", "n/a"), "row 2, column reward: 'n/a' is not a number"),
        (CLEAN.replace("3.5", "NaN"), "row 5, column obs_0"),
        (CLEAN.replace("3.5", "true"), "row 5, column obs_0"),
        (CLEAN.replace("0,1,1\n", "0,2,1\n"), "row 3, column terminated"),
        (CLEAN.replace("3.5", "3,5"), "row 5 has 7 cells"),
        (CLEAN.replace("3.5", '"3,500"'), "row 5, column obs_0.*`decimal`"),
        (CLEAN.replace("3.5", '"3,5"'), "row 2, column obs_0.*`decimal`"),
        (CLEAN[:-8], "row 7 ends before the column"),
        (CLEAN.replace("2,0,2", '2,0,"2'), "row 4 opens a quote"),
        (CLEAN.encode("utf-16"), "not utf-8"),
        (CLEAN.splitlines()[0], "no rows"),
        ("", "empty"),
        ("obs,action,reward,episode\n" + "1,1,1,a\n1,1,1,b\n" * 5, "episodes are mixed"),
        ("obs,action,reward,time\n1,1,1,3\n1,1,1,2\n1,1,1,1\n", "oldest first"),
        ("obs,action,reward,time\n1,1,1,01/02/2024\n", "row 2, column time"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(LogError, match=message):
        read(text)


def test_numbered_columns_are_in_numeric_order(read):
    data = read("obs_10,obs_2,action_1,action_0,reward,next_obs_2,next_obs_10\n1,2,3,4,5,6,7\n")
    same(data, Transitions([[2, 1]], [[4, 3]], [5], [[6, 7]], None))
    assert data.names == ("obs_2", "obs_10")


def test_a_truncated_row_takes_nothing_from_the_next_episode(read):
    data = read("obs,action,reward,truncated\n1,0,0,0\n2,0,0,1\n7,0,0,0\n8,0,0,0\n")
    same(data, Transitions([1, 7], [0, 0], [0, 0], [2, 8], None, [1, 1]))


@pytest.mark.parametrize("stamp", ["{}", "2024-03-01 10:00:{:02}", "2024-03-01T10:00:{:02}Z"])
def test_a_plant_log(read, stamp):
    rows = [f"{stamp.format(t)};{t};{-t};0.5" for t in (0, 2, 4, 10, 12)]
    text = "\n".join(["When;Level;Temp (°C);Valve", *rows]).encode("cp1252")
    options = {
        "observations": ["temp (°c)", "Level"],
        "actions": "valve",
        "time": "when",
        "encoding": "cp1252",
    }
    data = read(text, reward=lambda now, action, then: then[:, 1] * action, **options)
    now, then = [[0, 0], [-2, 2], [-10, 10]], [[-2, 2], [-4, 4], [-12, 12]]
    same(data, Transitions(now, [0.5] * 3, [1, 2, 6], then, None, [0, 1, 1]))
    assert len(read(text, reward="level", max_gap=6, **options)) == 4
    with pytest.raises(LogError, match="Did you mean 'level'"):
        read(text, reward="levl", **options)


@pytest.mark.parametrize("ending", ["csv", "tsv", "npz", "parquet", "jsonl"])
@settings(max_examples=8, deadline=None, derandomize=True)
@given(
    arrays(np.float64, (5, 25), elements=st.floats(-1e90, 1e90)),
    st.integers(1, 11),
    st.integers(1, 2),
)
def test_what_is_written_reads_back(tmp_path_factory, ending, numbers, size, actions):
    now, then, flags = numbers[:, :size], numbers[:, 11 : 11 + size], numbers[:, :2].T > 0
    data = Transitions(now, numbers[:, 22 : 22 + actions], numbers[:, 24], then, *flags)
    path = tmp_path_factory.mktemp("logs") / f"it's [1].{ending}"
    write_transitions(data, path)
    same(read_transitions(path), data)


def test_a_time_format_settles_day_and_month(read):
    rows = [f"{day}/2024,{t},0,1" for t, day in enumerate(["30/01", "31/01", "01/02", "03/02"])]
    data = read("\n".join(["time,obs,action,reward", *rows]), time_format="%d/%m/%Y")
    assert data.observations.ravel().tolist() == [0, 1]


def test_d4rl_arrays(tmp_path):
    path, points = tmp_path / "log.npz", np.arange(10, dtype=np.float32).reshape(5, 2)
    arrays = {
        "observations": points,
        "actions": points[:, :1],
        "rewards": np.ones(5),
        "infos/x": np.ones((2, 2, 2)),
    }
    np.savez(path, **arrays, terminals=[1, 0, 0, 0, 0], timeouts=[0, 0, 1, 0, 0])
    kept = points[[0, 1, 3]]
    same(
        read_transitions(path),
        Transitions(kept, kept[:, 0], [1] * 3, points[[0, 2, 4]], [1, 0, 0], [0, 1, 1]),
    )
    for rewards, message in (
        (np.ones(4), "4 rows, but"),
        (np.array([{}] * 5), "not an .npz file of numbers"),
    ):
        np.savez(path, **arrays | {"rewards": rewards})
        with pytest.raises(LogError, match=message):
            read_transitions(path)


def test_json_lines_with_lists(read):
    rows = [{"obs": [t, -t], "action": t % 2, "reward": 0.5, "note": "x"} for t in range(3)]

    def load():
        return read("\n".join(map(json.dumps, rows)), "log.jsonl")

    same(
        load(), Transitions([[0, 0], [1, -1]], [0, 1], [0.5] * 2, [[1, -1], [2, -2]], None, [0, 1])
    )
    for change, message in [
        ({"reward": "high"}, "row 2, column reward: 'high' is not a number"),
        ({"reward": None}, "row 2, column reward: the cell is empty"),
        ({"obs": [1]}, "row 2, column obs_1: the cell is empty"),
    ]:
        rows[1] = rows[0] | change
        with pytest.raises(LogError, match=message):
            load()
    with pytest.raises(LogError, match=r"log\.parquet"):
        read("no table", "log.parquet")


@pytest.mark.parametrize("kind", ["TIMESTAMP", "TIMESTAMPTZ"])
def test_parquet_times_cut_the_trajectory(tmp_path, kind):
    query = f"""SELECT t::DECIMAL(9, 2) obs, 1 "action", 0 reward,
        ('2024-01-01'::{kind} + to_minutes(t)) "timestamp" FROM unnest([0, 1, 2, 9, 10]) u(t)"""
    duckdb.sql(query).write_parquet(str(tmp_path / "log.parquet"))
    assert read_transitions(tmp_path / "log.parquet").observations.ravel().tolist() == [0, 1, 9]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_minari_data_set(tmp_path, monkeypatch):
    import minari
    from minari.data_collector import EpisodeBuffer

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    points = np.arange(6.0).reshape(3, 2)
    episodes = [
        EpisodeBuffer(
            observations=points + 10 * i,
            actions=np.array([0, 1]),
            rewards=[1.0, 2.0],
            terminations=[False, i == 0],
            truncations=[False, i == 1],
            infos={},
        )
        for i in range(2)
    ]
    spaces = {
        "observation_space": gymnasium.spaces.Box(0, 99, (2,), np.float64),
        "action_space": gymnasium.spaces.Discrete(2),
    }
    minari.create_dataset_from_buffers("rig/random-v0", episodes, **spaces)
    now = np.vstack([points[:2], points[:2] + 10])
    expected = Transitions(now, [0, 1] * 2, [1, 2] * 2, now + 2, [0, 1, 0, 0], [0, 0, 0, 1])
    for source in "rig/random-v0", tmp_path / "rig" / "random-v0":
        same(read_transitions(source), expected)
    (tmp_path / "rig/random-v0/data/metadata.json").write_text('{"env_spec": "{}"}')
    with pytest.raises(LogError, match="does not give the observation and action spaces"):
        read_transitions("rig/random-v0")


def test_missing_files_and_other_formats(read, tmp_path):
    with pytest.raises(FileNotFoundError):
        read_transitions(tmp_path / "absent.csv")
    with pytest.raises(LogError, match=r"must end in.*'\.xlsx'"):
        read(CLEAN, "log.xlsx")
