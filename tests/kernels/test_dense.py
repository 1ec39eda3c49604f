import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from rankone.kernels import rbf, sherman_morrison, update_root, update_trace

sizes, seeds = st.integers(1, 40), st.integers(0, 1000)


@given(sizes, seeds)
def test_sherman_morrison_matches_a_direct_inverse(size, seed):
    rng = np.random.default_rng(seed)
    matrix, (u, v) = (
        rng.normal(size=(size, size)) + 3 * size * np.eye(size),
        rng.normal(size=(2, size)),
    )
    inverse = np.linalg.inv(matrix)
    assert sherman_morrison(inverse, u, v)
    assert_allclose(inverse, np.linalg.inv(matrix + np.outer(u, v)), atol=1e-11)


@pytest.mark.parametrize("v", [-1.0, -1 + 1e-16, np.nan, np.inf])
def test_a_denominator_of_zero_or_nan_is_refused(v):
    inverse = np.ones((1, 1))
    assert not sherman_morrison(inverse, [1.0], [v])
    assert inverse[0, 0] == 1.0


@pytest.mark.parametrize("v", [-3.0, -1 + 1e-9])
def test_a_negative_or_small_denominator_is_valid(v):
    inverse = np.ones((1, 1))
    assert sherman_morrison(inverse, [1], [v])
    assert inverse[0, 0] == pytest.approx(1 / (1 + v))


@pytest.mark.parametrize("layout", [np.asfortranarray, lambda a: np.repeat(a, 2, axis=1)[:, ::2]])
def test_any_float64_layout_is_written_in_place(layout):
    matrix, u, v = (
        np.diag([1.0, 2, 3]) + 0.1 * np.tri(3),
        np.float32([1, 2, 3]),
        np.array([1, 0, 2]),
    )
    inverse = layout(np.linalg.inv(matrix))
    u.flags.writeable = False
    assert sherman_morrison(inverse, u, v)
    assert_allclose(inverse, np.linalg.inv(matrix + np.outer(u, v)))


def test_a_vector_may_be_a_view_of_the_inverse():
    inverse = np.eye(5) + 0.1
    expected = np.linalg.inv(np.linalg.inv(inverse) + np.outer(inverse[0], inverse[1]))
    sherman_morrison(inverse, inverse[0], inverse[1])
    assert_allclose(inverse, expected)


@pytest.mark.parametrize(
    ("out", "message"),
    [
        (np.eye(2, dtype=np.float32), "must be float64, not float32"),
        (np.eye(2, dtype=np.int64), "must be float64, not int64"),
        (np.broadcast_to(np.eye(2), (2, 2)), "read-only"),
        ([[1.0, 0.0], [0.0, 1.0]], "must be a NumPy array"),
        (np.ones((2, 3)), "columns of inverse is 3, but it must be 2"),
        (np.eye(3), "size of u is 2, but it must be 3"),
        (np.ones(2), "1 dimensions"),
    ],
)
def test_an_output_that_cannot_be_written_exactly_is_refused(out, message):
    before = np.array(out)
    with pytest.raises((TypeError, ValueError), match=message):
        sherman_morrison(out, [1.0, 1.0], [1.0, 1.0])
    assert_array_equal(out, before)


@given(sizes, st.integers(1, 5), seeds)
def test_rbf_matches_its_formula(count, axes, seed):
    rng = np.random.default_rng(seed)
    x, centres, widths = (
        rng.normal(size=axes),
        rng.normal(size=(count, axes)),
        rng.uniform(0.1, 2, axes),
    )
    out = np.empty(count)
    rbf(x, centres, widths, out)
    assert_allclose(
        out, np.exp(-0.5 * (((x - centres) / widths) ** 2).sum(1)), rtol=1e-12, atol=1e-300
    )


def test_the_kernels_work_and_check_sizes_inside_njit():
    @numba.njit
    def step(inverse, trace, x, centres):
        features = np.empty(len(centres))
        rbf(x, centres, np.ones(1), features)
        update_trace(trace, features, 0.5)
        return sherman_morrison(inverse, trace, features)

    inverse, trace, centres = np.eye(2), np.array([2.0, 4.0]), np.array([[0.0], [1.0]])
    assert step(inverse, trace, np.zeros(1), centres)
    features = np.exp([0.0, -0.5])
    assert_allclose(trace, features + np.array([1, 2]))
    assert_allclose(inverse, np.linalg.inv(np.eye(2) + np.outer(trace, features)))
    with pytest.raises(ValueError, match="size of x is 3, but it must be 1"):
        step(inverse, trace, np.zeros(3), centres)


@given(sizes, seeds)
def test_the_square_root_form_gives_the_inverse_and_the_gain(size, seed):
    samples, root, gain = (
        np.random.default_rng(seed).normal(size=(3, size)),
        np.eye(size),
        np.empty(size),
    )
    for count, x in enumerate(samples):
        before = np.linalg.inv(np.eye(size) + samples[:count].T @ samples[:count])
        applied, denominator, quadratic = update_root(root, x, gain)
        assert applied
        assert_allclose([quadratic, denominator - 1], x @ before @ x)
        assert_allclose(gain, before @ x / denominator, atol=1e-12)
    assert_allclose(root.T @ root, np.linalg.inv(np.eye(size) + samples.T @ samples), atol=1e-12)


def test_the_float32_square_root_form_survives_a_million_updates():
    @numba.njit
    def run(root, samples):
        gain = np.empty(len(root), np.float32)
        for x in samples:
            update_root(root, x, gain)

    points = np.random.default_rng(0).uniform(0, 1, (1_000_000, 1)).astype(np.float32)
    samples = np.exp(-0.5 * ((points - np.linspace(0, 1, 9, dtype=np.float32)) / 0.2) ** 2)
    root = 30 * np.eye(9, dtype=np.float32)
    run(root, samples)
    exact = samples.astype(float)
    gram = np.eye(9) / 900 + exact.T @ exact
    assert np.linalg.cond(gram) > 1e6
    inverse, true = root.astype(float).T @ root.astype(float), np.linalg.inv(gram)
    assert np.linalg.norm(inverse - true) < 0.01 * np.linalg.norm(true)
    # Its size is about right in every direction, so it is positive definite.
    assert_allclose(
        np.linalg.eigvalsh(root.astype(float) @ gram @ root.astype(float).T), 1, atol=0.5
    )
