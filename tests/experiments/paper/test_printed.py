import numpy as np
from numpy.testing import assert_allclose

import rankone
from rankone.experiments.paper import optima
from rankone.experiments.paper.printed import REPAIRS, Reference
from rankone.experiments.paper.repairs import train


def test_without_repairs_it_solves_the_papers_equations():
    learner, rng = Reference(rankone.make("pole"), (), 1, 0), np.random.default_rng(0)
    A, N, D = (ridge * np.eye(25) for ridge in learner.priors.values())
    M, (z, b, e, theta) = np.zeros((25, 25)), np.zeros((4, 25))
    for t in range(12):
        (phi, next_phi), reward = learner.features(rng.uniform(-2, 2, (2, 2))), rng.normal()
        learner.act(phi[None])
        u = (learner.mean + learner.noise).item()
        learner.update(phi[None], np.array([[reward]]), next_phi[None])
        z, error = 0.81 * z + phi, reward + (0.9 * next_phi - phi) @ theta
        A, b = A + np.outer(z, phi - 0.9 * next_phi), b + z * reward  # Eq. 29.
        D, e = D + error * np.outer(z, phi), e + error * u * z  # Eq. 37.
        M, N = M + np.outer(next_phi, z), N + np.outer(z, phi)  # Eq. 43.
        first, second = 0.5 * 0.95**t, 0.3 * 1.05**t
        theta = (1 - first - second) * theta + first * np.linalg.solve(A, b)  # Eq. 47.
    assert_allclose(learner.theta[0], theta, atol=1e-6)
    assert_allclose(learner.beta[0, 0], np.linalg.solve(D, e), atol=1e-6)
    assert_allclose(
        learner.transition[0] @ learner.inverses["S"][0], M @ np.linalg.inv(N), atol=1e-6
    )


def test_as_printed_it_fails_and_repaired_it_learns():
    pole = rankone.make("pole", limit=300)
    assert np.median(train(pole, (), 5, 1000, 0).returns) < 30
    assert np.median(train(pole, REPAIRS, 5, 1000, 0).returns) == 300
    assert (train(rankone.make("maze"), (), 3, 1000, 0).overflowed_at < 400).all()


def test_search_finds_known_shortest_ways():
    assert optima.search(rankone.make("grid-maze"), 1.0) == 2 - 14
    # Without walls the way is straight: 6.5 * sqrt(2) / 0.2 is 45.96 strides.
    assert optima.search(rankone.make("maze", walls=[]), 0.04) == 2 - 46


def test_value_iteration_swings_the_pendulum_up_and_respects_the_bound():
    task = rankone.make("pendulum")
    assert -5000 < optima.pendulum(task, 1.0, 80) < optima.pendulum_bound(task, 1.0)
    # Hanging still costs 5 pi^2 a step.
    assert -50 * np.pi**2 < optima.pendulum(task, 0.9, 80) < optima.pendulum_bound(task, 0.9) < -320
