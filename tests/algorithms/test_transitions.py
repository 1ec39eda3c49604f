import numpy as np
import pytest

from rankone.algorithms.transitions import Transitions

GOOD = {
    "observations": [0, 1, 5],
    "actions": [1, 0, 1],
    "rewards": [0, 0, 1],
    "next_observations": [1, 2, 6],
    "terminated": None,
}


def test_shapes_types_and_ends():
    data = Transitions(**GOOD)
    assert (data.observations.shape, data.actions.dtype, len(data[1:])) == ((3, 1), np.int64, 2)
    assert data.ends().tolist() == [False, True, True]
    assert Transitions(**GOOD | {"actions": np.ones((3, 1))}).actions.shape == (3,)
    assert Transitions(**GOOD | {"actions": np.ones((3, 2))})[[0, 2]].actions.shape == (2, 2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rewards": [0, np.nan, 0]}, "rewards holds nan in row 1"),
        ({"next_observations": np.ones((3, 2))}, r"\(3, 1\), not \(3, 2\)"),
        ({"actions": [1, 0]}, "actions must have the shape"),
        ({"actions": ["left"] * 3}, "real numbers"),
        ({"terminated": [0, 0, 2]}, "row 2; it must be 0 or 1"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        Transitions(**GOOD | change)
