import itertools
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import rankone
from rankone.environments.features import MAPS, default_features, rebuild

LOW, HIGH = np.array([-1.0, 0.0]), np.array([1.0, 4.0])
POINTS = np.random.default_rng(0).uniform(LOW, HIGH, (200, 2))


def gaussians(points, centres, widths, normalise):
    values = np.exp(-0.5 * (((points[:, None] - centres) / widths) ** 2).sum(2))
    return values / values.sum(1, keepdims=True) if normalise else values


@given(
    st.sampled_from([(1,), (11,), (5, 5), (13, 11), (9, 2), (3, 1, 7), (3, 3, 3, 3)]),
    st.booleans(),
    st.integers(0, 99),
)
def test_a_grid_equals_gaussians_on_its_centres(counts, normalise, seed):
    rng = np.random.default_rng(seed)
    axes, widths = [rng.normal(size=count) for count in counts], rng.uniform(0.5, 2, len(counts))
    points, centres = rng.normal(size=(5, len(counts))), np.array(list(itertools.product(*axes)))
    expected = gaussians(points, centres, widths, normalise)
    assert_allclose(
        rankone.RBFGrid(axes, widths, normalise=normalise)(points), expected, rtol=1e-12
    )
    assert_allclose(rankone.RBF(centres, widths, normalise=normalise)(points), expected, rtol=1e-12)


@pytest.mark.parametrize("distance", [1e3, 1e90])
def test_normalised_rbfs_far_outside_put_their_weight_on_the_nearest_centres(distance):
    grid = rankone.RBFGrid([[0, 1, 2], [0, 1]], 1.0)
    free = rankone.RBF(list(itertools.product([0, 1, 2], [0, 1])), 1.0)
    for features in grid, free:
        assert_allclose(features([distance, 0.5]), [0, 0, 0, 0, 0.5, 0.5], atol=1e-12)
        assert_allclose(features([-distance, distance]), [0, 1, 0, 0, 0, 0], atol=1e-12)


def test_a_periodic_axis_wraps():
    grid = rankone.RBFGrid.over([-np.pi, 0], [np.pi, 1], [8, 3], periodic=[True, False])
    assert_allclose(grid([3.0, 0.2]), grid([3.0 - 6 * np.pi, 0.2]), atol=1e-14)
    around = grid([np.pi, 0.2]).reshape(8, 3).sum(1)
    assert around.argmax() == 0
    assert around[1] == pytest.approx(around[7])


def test_centres_from_data_find_clusters_in_any_units():
    rng, truth = np.random.default_rng(0), np.array([[0, 0], [1, 5000], [2, 0]])
    data = np.repeat(truth, 100, axis=0) + rng.normal(size=(300, 2)) * [0.02, 50]
    at_truth = rankone.RBF.from_data(data, 3)(truth)
    assert sorted(at_truth.argmax(1)) == [0, 1, 2]
    assert (at_truth.max(1) > 0.5).all()
    with pytest.raises(ValueError, match="distinct observations, not 1"):
        rankone.RBF.from_data(np.zeros((9, 2)), 3)


def test_fourier_and_polynomial_match_their_formulas():
    unit = (POINTS - LOW) / (HIGH - LOW)
    multiples = np.array(list(itertools.product(range(4), repeat=2)))
    assert_allclose(
        rankone.Fourier(LOW, HIGH, 3)(POINTS), np.cos(np.pi * unit @ multiples.T), atol=1e-14
    )
    x, y = (2 * unit - 1).T
    expected = np.column_stack([x**0, x, y, x * x, x * y, y * y])
    assert_allclose(rankone.Polynomial(LOW, HIGH, 2)(POINTS), expected, atol=1e-14)


def test_random_fourier_features_approach_the_gaussian_kernel():
    features = rankone.RandomFourier(2, 4000, [1.0, 2.0])(POINTS)
    assert_allclose(features @ features.T, gaussians(POINTS, POINTS, [1, 2], False), atol=0.07)


def test_tile_coding_has_one_tile_per_tiling_and_shares_more_when_near():
    code = rankone.TileCoding(LOW, HIGH, 4, 8)
    assert_array_equal(code(np.vstack([POINTS, [-50, 50]])).reshape(-1, 8, 16).sum(2), 1)
    shared = code([[0.0, 2.0], [0.15, 2.0], [0.4, 2.0], [0.9, 2.0]]) @ code([0.0, 2.0])
    assert 8 == shared[0] > shared[1] > shared[2] > shared[3] == 0


def test_one_hot():
    assert_array_equal(rankone.OneHot(3, start=-1)([1, -1]), [[0, 0, 1], [1, 0, 0]])
    assert rankone.OneHot([2, 3])([1, 1]).argmax() == 4
    for bad in 3, -1, 0.5:
        with pytest.raises(ValueError, match="whole number in range"):
            rankone.OneHot(3)([bad])


def test_bearings_are_a_grid_on_the_squashed_offset_or_a_flag():
    features, axis = rankone.Bearings(0.1), np.linspace(-0.8, 0.8, 5)
    grid = gaussians(
        np.array([[0.3, -0.4]]) / 0.6, np.array(list(itertools.product(axis, axis))), 0.288, True
    )[0]
    assert_allclose(features([0.3, -0.4, 1, 0]), [*np.zeros(25), *grid, 0, 0], atol=1e-15)
    assert_array_equal(features([[0.01, 0, 0, 1], [0.01, 0, 1, 1]]), np.eye(52)[50:])


def square(x, out):
    out[0], out[2] = x[0], x[1] ** 2


def test_a_users_map_gets_zeros_and_bounds_checks():
    assert_array_equal(rankone.CustomFeatures(square, 3)([[2, 3]]), [[2, 0, 9]])
    with pytest.raises(IndexError):
        rankone.CustomFeatures(square, 2)([[2, 3]])
    with pytest.raises(rankone.CompileError, match=r"f\(x, out\)"):
        rankone.CustomFeatures(lambda x: x, 2)


def test_every_map_is_rebuilt_from_its_description():
    maps = [
        rankone.RBFGrid.over(LOW, HIGH, [3, 4], periodic=[1, 0]),
        rankone.RBF(POINTS[:5], [1, 2], normalise=False),
        rankone.Fourier(LOW, HIGH),
        rankone.RandomFourier(2, 9, seed=4),
        rankone.Polynomial(LOW, HIGH),
        rankone.TileCoding(LOW, HIGH),
        rankone.OneHot([3, 5], [-1, 0]),
        rankone.Bearings(0.2),
    ]
    assert {features.kind for features in maps} == set(MAPS)
    for features in maps:
        points = np.tile(POINTS.round(), 2)[:, : features.inputs]
        assert_array_equal(
            rebuild(json.loads(json.dumps(features.describe())))(points), features(points)
        )


def test_any_array_like_gives_the_float64_result():
    features, points = rankone.RBFGrid.over(LOW, HIGH, 5), POINTS.round()
    frozen = np.broadcast_to(points, points.shape)
    forms = (
        points.astype(np.float32),
        points.astype(int),
        np.asfortranarray(points),
        points.tolist(),
    )
    for form in (*forms, frozen, np.repeat(points, 2, axis=0)[::2]):
        assert_array_equal(features(form), features(points))


def test_bad_input_is_named():
    features = rankone.RBFGrid.over(LOW, HIGH, 5)
    with pytest.raises(ValueError, match="size 3, but size 2"):
        features(np.zeros((4, 3)))
    with pytest.raises(ValueError, match="nan in row 1"):
        features([[0, 0], [0, np.nan]])
    with pytest.raises(ValueError, match="the limit is 100,000"):
        rankone.Fourier([0] * 30, [1] * 30)
    with pytest.raises(ValueError, match="widths must be above 0"):
        rankone.RBF([[0.0]], 0.0)


def test_default_features_stay_small():
    assert max(default_features([0] * axes, [1] * axes).size for axes in (*range(1, 9), 100)) == 256
