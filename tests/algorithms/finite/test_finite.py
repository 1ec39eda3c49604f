import numpy as np
import pytest

from rankone.algorithms.offline import (
    BRM,
    ILSTD,
    LSPE,
    LSTD,
    TD,
    BoundTerms,
    EvaluationProblem,
    FiniteMDP,
    RecursiveLSTD,
    chain_walk,
    evaluation_problem,
    global_error_bound,
    model_error_bound,
    random_problem,
)

BOYAN = [-24, -16, -8, 0]


@pytest.mark.parametrize("lam", [0, 0.4, 1])
def test_boyans_chain(lam):
    problem = evaluation_problem("boyan")
    np.testing.assert_allclose(problem.values, -2 * np.arange(13))
    np.testing.assert_allclose(problem.fixed_point(lam), BOYAN, atol=1e-10)
    rows = problem.sample(100_000)[:4]
    for kind in LSTD, RecursiveLSTD, ILSTD, LSPE, TD:
        found = kind(4, 1.0, lam).fit(*rows).weights
        np.testing.assert_allclose(found, BOYAN, atol=1.0 if kind is TD else 0.1)


def test_the_optimal_policies_of_the_chains():
    four = chain_walk(4, [1, 2], 0.9)
    assert four.optimal_policy().tolist() == [1, 1, 0, 0]
    np.testing.assert_allclose(four.values([1, 1, 0, 0]), [8.1, 9.1, 9.1, 8.1])
    assert chain_walk(20, [0, 19], 0.9).optimal_policy().tolist() == [0] * 10 + [1] * 10
    right = set(np.flatnonzero(chain_walk(50, [9, 40], 0.8).optimal_policy()) + 1)
    assert right - {10, 41} == {*range(1, 10), *range(26, 41)}


@pytest.mark.parametrize("action_values", [False, True])
def test_the_matrix_forms_match_their_definitions(action_values):
    problem = random_problem(6, 2, 3, off_policy=True, action_values=action_values)
    phi, shares, weights = problem.features, problem.weighting, np.array([1.0, -2, 3])
    projection = phi @ np.linalg.inv(phi.T * shares @ phi) @ phi.T * shares

    def backup(values):
        mdp, policy = problem.mdp, problem.policy
        states = (values.reshape(6, 2) * policy).sum(axis=1) if action_values else values
        pairs = mdp.rewards + mdp.gamma * mdp.transitions @ states
        return pairs.ravel() if action_values else (pairs * policy).sum(axis=1)

    values, fixed = phi @ weights, phi @ problem.fixed_point()
    np.testing.assert_allclose(backup(problem.values), problem.values)
    np.testing.assert_allclose(projection @ backup(fixed), fixed)
    assert problem.msbe(weights) == pytest.approx(shares @ (values - backup(values)) ** 2)
    assert problem.mspbe(weights) == pytest.approx(
        shares @ (values - projection @ backup(values)) ** 2
    )
    np.testing.assert_allclose(
        phi @ problem.lspe(2), projection @ backup(projection @ backup(0 * values))
    )
    np.testing.assert_allclose(problem.lspe(2000), problem.fixed_point())
    np.testing.assert_allclose(problem.fixed_point(1.0), problem.best_fit())
    best = problem.residual_minimum()
    assert (
        problem.msbe(best + 1e-4 * np.vstack([np.eye(3), -np.eye(3)])) > problem.msbe(best)
    ).all()


@pytest.mark.parametrize("kind", [LSTD, RecursiveLSTD, ILSTD, LSPE])
@pytest.mark.parametrize("action_values", [False, True])
@pytest.mark.parametrize("lam", [0.0, 0.5])
def test_ratios_lead_to_the_target_policys_fixed_point(kind, action_values, lam):
    base = random_problem(5, 2, 3, 0.8, action_values=action_values)
    table = base.features.reshape((5, 2, 3) if action_values else (5, 3))
    problem = EvaluationProblem(base.mdp, table, [[0.9, 0.1]] * 5, [[0.5, 0.5]] * 5)
    samples = problem.sample(300_000)
    estimator = kind(3, 0.8, lam, action_values=action_values)
    found = estimator.fit(*samples[:4], ratios=samples.ratios).weights
    np.testing.assert_allclose(found, problem.fixed_point(lam), atol=0.015)
    if lam or not action_values:
        assert np.abs(estimator.fit(*samples[:4]).weights - problem.fixed_point(lam)).max() > 0.03


@pytest.mark.parametrize("name", ["boyan", "chain-20", "random-off-policy"])
def test_double_sampling_finds_the_least_bellman_error(name):
    problem = evaluation_problem(name)
    now, rewards, then, ended, ratios, second, second_ended = problem.sample(200_000)
    estimator, best = BRM(problem.n_features, problem.gamma), problem.residual_minimum()
    estimator.fit_double(now, rewards, then, second, ended, second_ended, ratios=ratios)
    doubled = problem.msbe(estimator.weights) - problem.msbe(best)
    single = problem.msbe(estimator.fit(now, rewards, then, ended, ratios=ratios).weights)
    assert doubled < 1e-4
    assert single - problem.msbe(best) > 5 * doubled


def test_the_fixed_point_of_a_linear_model_is_lstds():
    now, rewards, then = random_problem().sample(500)[:3]
    model, paid = (np.linalg.lstsq(now, target)[0] for target in (then, rewards))
    planned = np.linalg.solve(np.eye(8) - 0.95 * model, paid)
    np.testing.assert_allclose(LSTD(8, 0.95, ridge=0).fit(now, rewards, then).weights, planned)


def test_samples_follow_the_seed_and_the_visits():
    mdp = evaluation_problem("boyan").mdp
    first = mdp.walk(50_000, seed=1)
    np.testing.assert_array_equal(first, mdp.walk(50_000, seed=1))
    assert (first != mdp.walk(50_000, seed=1, run=1)).any()
    np.testing.assert_allclose(np.bincount(first[0]) / 50_000, mdp.visits(), atol=0.004)


def test_the_bounds_by_hand():
    terms = BoundTerms(4, 1.0, 1.0, 0.25, 0.5, approximation_error=0.3)
    model = (4 * 2 * 2 + 2 * 2) / (0.5 * 0.5 * 100 * 0.75)
    assert model_error_bound(terms, 101, 0.5) == pytest.approx(model)
    logarithm = np.log(8e4 / 0.1) + np.log(200)
    sampling = (
        4 * 2 * 4 / (10 * 0.5 * 0.25) * np.sqrt(5 * 32 * logarithm * (logarithm / 3) ** 0.5 + 7)
    )
    found = global_error_bound(terms, 101, 0.5, delta=0.1, beta=2, b=3, kappa=2, remainder=7)
    assert found == pytest.approx(1.5 * 0.3 + model + sampling)


def test_theorem_1_fails_for_many_samples_and_theorem_2_holds():
    problem = EvaluationProblem(chain_walk(4, [1, 2], 0.5), np.eye(4))
    terms = BoundTerms.of(problem)
    for steps, holds in (100, True), (1_000_000, False):
        error = problem.value_error(LSTD(4, 0.5).fit(*problem.sample(steps)[:4]).weights)
        assert (error <= model_error_bound(terms, steps)) == holds
        assert error <= global_error_bound(terms, steps, beta=1, b=0.3, kappa=1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: FiniteMDP([[[1.5]]], [0], 0.9), "at most 1"),
        (lambda: FiniteMDP([[[1.0]]], [1], 1.0).values(), "never end"),
        (lambda: chain_walk(3, [0], 0.9).values([0, 1, 2]), "from 0 to 1"),
        (
            lambda: EvaluationProblem(chain_walk(2, [0], 0.9), np.eye(2), [0, 0], [1, 1]),
            "never does",
        ),
        (lambda: evaluation_problem("boyen"), "boyan"),
        (lambda: model_error_bound(BoundTerms.of(evaluation_problem("boyan")), 10), "below 1"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
