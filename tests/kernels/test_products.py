import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rankone.algorithms.encoder import Encoder
from rankone.algorithms.lspi.sums import _accumulate, choose, padded_rows
from rankone.environments.features import Fourier, RBFGrid

QUICK = settings(max_examples=40, deadline=None, derandomize=True)


@QUICK
@given(st.integers(0, 250), st.integers(1, 70), st.booleans())
def test_outer_products_are_a_matrix_product(count, size, lower):
    left, right = map(padded_rows, np.random.default_rng(size).normal(size=(2, count, size)))
    out = np.ones((left.shape[1],) * 2)
    _accumulate()(left, right, size, lower, out)
    part = np.tril if lower else np.array
    np.testing.assert_allclose(part(out), part(1 + left.T @ right), atol=1e-11)


@QUICK
@given(st.integers(1, 30), st.integers(1, 30), st.integers(1, 11))
def test_choose_is_argmax(count, size, actions):
    generator = np.random.default_rng(count)
    features, weights = generator.normal(size=(count, size)), generator.normal(size=(actions, size))
    choices = np.zeros(count, np.uint8)
    values = choose(padded_rows(features), padded_rows(weights), 0.0, choices)
    np.testing.assert_allclose(values[:, :actions], features @ weights.T, atol=1e-12)
    np.testing.assert_array_equal(choices, (features @ weights.T).argmax(axis=1))


@pytest.mark.parametrize(("slack", "expected"), [(0.2, 1), (0.05, 0)])
def test_a_choice_stays_within_the_slack(slack, expected):
    choices = np.ones(1, np.uint8)
    choose(padded_rows(np.ones((1, 1))), padded_rows(np.array([[1.1], [1.0]])), slack, choices)
    assert choices[0] == expected


@QUICK
@given(st.lists(st.integers(1, 6), min_size=1, max_size=3), st.booleans(), st.integers(1, 20))
def test_grid_features_match_the_formula(counts, normalise, count):
    generator = np.random.default_rng(count)
    axes, points = (
        [generator.normal(size=n) for n in counts],
        generator.normal(size=(count, len(counts))),
    )
    periods = [3.0] + [0.0] * (len(counts) - 1)
    encode = Encoder(RBFGrid(axes, 0.8, periods=periods, normalise=normalise), points[:1])
    centres = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))
    gaps = points[:, None] - centres
    gaps[..., 0] = (gaps[..., 0] + 1.5) % 3 - 1.5
    expected = np.exp(-0.5 * ((gaps / 0.8) ** 2).sum(axis=2))
    expected /= expected.sum(axis=1, keepdims=True) if normalise else 1
    np.testing.assert_allclose(
        encode(points, encode.buffer() + 7), padded_rows(expected), atol=1e-14
    )


@pytest.mark.parametrize(
    ("count", "width"), [(1, 1.0), (5, 0.72), (13, 0.72), (16, -3.0), (40, 0.72)]
)
def test_an_even_grid_matches_the_formula_near_and_far(count, width):
    centres = 2.0 + np.sign(width) * 0.3 * np.arange(count)
    features = RBFGrid([centres], 0.3 * abs(width))
    points = centres.mean() + np.random.default_rng(0).normal(size=(203, 1)) * 0.3 * count
    points[::17] *= 9.0
    exponents = -0.5 * ((points - centres) / (0.3 * width)) ** 2
    expected = np.exp(exponents - exponents.max(axis=1, keepdims=True))
    found = features(points)
    np.testing.assert_allclose(found, expected / expected.sum(1, keepdims=True), 1e-10, 1e-99)
    np.testing.assert_array_equal(found, [features(point)[0] for point in points])


@pytest.mark.parametrize("distance", [1000.0, 1e90])
def test_far_from_the_grid_the_weight_is_on_the_nearest_centre(distance):
    point = np.array([[distance, -distance]])
    encode = Encoder(RBFGrid([[0, 1, 2], [0, 1]], 1.0), point)
    np.testing.assert_allclose(
        encode(point, encode.buffer())[0, :6], [0, 0, 0, 0, 1, 0], atol=1e-99
    )


def test_other_maps_give_their_own_features():
    points, features = np.random.default_rng(0).random((9, 2)), Fourier([0, 0], [1, 1], 2)
    encode = Encoder(features, points[:1])
    np.testing.assert_array_equal(
        encode(points, encode.buffer() + 7), padded_rows(features(points))
    )
