"""The label model against enumeration of all label sets, and its predictor against refitting."""

from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.datasets import make_multilabel_classification
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import Ridge
from sklearn.metrics import f1_score, jaccard_score

import skspn
from skspn import SPAEClassifier, SPAETransformer, SPNDensityEstimator
from skspn.autoencoding import FourierFeatures, _fourier_ridge
from skspn.autoencoding._decisions import best_thresholds
from skspn.autoencoding._overlaps import draw_sets, mean_overlaps
from skspn.autoencoding._set_mixture import _Likelihood
from tests.naive import fits
from tests.storage.cases import LABELS, NUMBERS

X, Y = make_multilabel_classification(300, 8, n_classes=5, random_state=0)
SETS = np.array(list(product([False, True], repeat=5)))
PLACES = 2 ** np.arange(5)[::-1]
LATENT = SPNDensityEstimator(structure="latent_tree", n_latent_states=4)


def naive_joint(mixture, estimates, empty=1):
    """Return each row's probability of each of `SETS`, by the formula, term by term."""
    prior = mixture.counts * np.exp(mixture.code_slope * mixture.agreement(estimates))
    leaves = expit(np.where(mixture.sets, mixture.log_odds[1], mixture.log_odds[0]))[:, None]
    joint = prior @ np.where(SETS, leaves, 1 - leaves).prod(axis=2)
    joint *= np.exp(mixture.tilt(mixture.features(estimates)) @ SETS.T)
    joint[:, 0] *= empty
    return joint / joint.sum(axis=1, keepdims=True)


@pytest.fixture(scope="module", params=["cat", None, SPAETransformer(LATENT, embedding="cat")])
def case(request):
    model = SPAEClassifier(labels=request.param, n_estimators=2, random_state=0).fit(X, Y)
    model._circuit_ = replace(model._circuit_, empty=0.3)
    estimates = model._circuit_.predict(model._preprocessor_(X[:6]))
    return model, estimates, naive_joint(model._circuit_.mixture, estimates, 0.3)


def test_marginals_are_exact_with_and_without_given(case):
    model, _, joint = case
    assert_allclose(np.array(model.predict_proba(X[:6]))[..., 1].T, joint @ SETS)
    given = np.where(np.random.default_rng(0).random((6, 5)) < 0.5, np.nan, Y[:6])
    joint = joint * (np.isnan(given)[:, None] | (given[:, None] == SETS)).all(axis=2)
    found = np.array(model.predict_proba(X[:6], given=given))[..., 1].T
    assert_allclose(found, joint @ SETS / joint.sum(axis=1, keepdims=True))


def test_the_likelihood_sums_out_unknown_labels(case):
    model, _, joint = case
    labels = np.where(np.random.default_rng(0).random((6, 5)) < 0.4, np.nan, Y[:6])
    labels[:3] = [[0] * 5, [np.nan] * 5, [0, 0, np.nan, 0, 0]]
    agrees = (np.isnan(labels)[:, None] | (labels[:, None] == SETS)).all(axis=2)
    assert_allclose(np.exp(model.log_likelihood(X[:6], labels)), (joint * agrees).sum(axis=1))


@pytest.mark.parametrize("n", [1, 4, 32])
@pytest.mark.parametrize("given", [{}, {1: 0}, {1: 1, 4: 0}], ids=str)
def test_the_top_sets_are_those_of_enumeration(case, n, given):
    model, _, joint = case
    joint = joint * (SETS[:, list(given)] == list(given.values())).all(axis=1)
    joint /= joint.sum(axis=1, keepdims=True)
    sets, probabilities = model.top_sets(X[:6], n, given=given)
    assert_allclose(probabilities, -np.sort(-joint)[:, :n])
    assert_allclose(probabilities, np.take_along_axis(joint, sets @ PLACES, axis=1))
    assert all(len(set(row)) == n for row in sets @ PLACES)


def test_the_empty_set_is_as_likely_as_it_is_common():
    labels = np.eye(12, dtype=int)[np.arange(len(X)) % 12] * (np.arange(len(X)) % 25 > 0)[:, None]
    model = SPAEClassifier(n_estimators=2, random_state=0).fit(X, labels)
    assert np.exp(model.log_likelihood(X, 0 * labels)).mean() == pytest.approx(0.04, abs=0.015)


def test_draws_follow_the_mixture(case):
    model, estimates, _ = case
    mixture = model._circuit_.mixture
    joint = naive_joint(mixture, estimates)
    own = mixture.posterior(estimates)
    luck = np.random.default_rng(0).random((5, 5000))
    drawn = draw_sets(mixture.sets, own.weights[0], own.p[0, 0], own.p[1, 0], luck)
    assert fits(np.bincount(PLACES @ drawn, minlength=32), joint[0])


@pytest.mark.parametrize("score", [jaccard_score, f1_score])
def test_mean_overlaps_are_scikit_learns(score):
    guesses = [np.tile(np.arange(5) < k, (len(Y), 1)) for k in range(6)]
    expected = [score(Y, guess, average="samples", zero_division=1) for guess in guesses]
    assert_allclose(mean_overlaps(np.ascontiguousarray(Y.T > 0), score is jaccard_score), expected)


def test_each_objective_gets_its_best_set(case):
    model, _, joint = case
    shared, either = (SETS[:, None] & SETS).sum(axis=2), (SETS[:, None] | SETS).sum(axis=2)
    gains = {
        "subset_accuracy": (shared == either, 1e-12),
        "jaccard": (np.where(either, shared / np.maximum(either, 1), 1), 0.02),
        "f1_samples": (np.where(either, 2 * shared / np.maximum(either + shared, 1), 1), 0.02),
    }
    for objective, (gain, slack) in gains.items():
        chosen, expected = (
            model.set_params(objective=objective).predict(X[:6]) @ PLACES,
            joint @ gain,
        )
        assert (expected[np.arange(6), chosen] >= expected.max(axis=1) - slack).all()


def test_the_gradient_is_that_of_the_likelihood(case):
    model, estimates, _ = case
    mixture, rng = model._circuit_.mixture, np.random.default_rng(0)
    known, weights = np.where(rng.random((6, 5)) < 0.3, np.nan, Y[:6]), rng.uniform(1, 2, 6)
    likelihood = _Likelihood(mixture, known, weights, estimates, np.log(mixture.counts))
    agrees = (np.isnan(known)[:, None] | (known[:, None] == SETS)).all(axis=2)

    def naive(vector):
        joint = naive_joint(likelihood.at(vector), estimates)
        return likelihood.precision @ vector**2 / 2 - weights @ np.log((joint * agrees).sum(axis=1))

    vector = rng.normal(0, 0.3, len(likelihood.precision))
    slopes = [(naive(vector + h) - naive(vector - h)) / 2e-5 for h in 1e-5 * np.eye(len(vector))]
    value, gradient = likelihood.loss(vector)
    assert value == pytest.approx(naive(vector), 1e-5)
    assert_allclose(gradient, slopes, atol=1e-4)


def test_a_threshold_picks_the_cells_of_greatest_expected_f1():
    p, weights = np.array([0.02, 0.1, 0.2, 0.35, 0.6]), np.array([3.0, 1, 2, 1, 1])
    best = SETS[(SETS @ (weights * p) / (SETS @ weights + weights @ p)).argmax()]
    assert_array_equal(p > best_thresholds(p[:, None], weights), [best, best])


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_matrix])
def test_the_waves_approach_a_mix_of_gaussian_kernels(kind):
    rows, scale = X[:30], np.arange(1.0, 9)
    fitted = FourierFeatures.fit(kind(rows), np.full(30, 1 / 30), np.arange(8), scale, 20_000, 0)
    directions, waves = np.split(fitted(kind(rows)), [9], axis=1)
    assert np.ptp(np.linalg.norm(directions, axis=1)) < 1e-12
    distances = cdist(directions, directions, "sqeuclidean")
    sharpness = np.geomspace(*_fourier_ridge._SHARPNESS_RANGE)[:, None, None] / distances.mean()
    assert_allclose(waves @ waves.T, np.exp(-sharpness * distances).mean(axis=0), atol=0.03)


@pytest.mark.parametrize("solve", [_fourier_ridge._solve_short, _fourier_ridge._solve_long])
def test_a_held_out_estimate_is_that_of_a_fit_without_one_repeat(solve, monkeypatch):
    monkeypatch.setattr(_fourier_ridge, "CHUNK_ROWS", 15)
    rows, targets, weights = X[:40], Y[:40] - 0.4, 0.5 + np.arange(40) % 3
    units = np.where(np.arange(40) % 2, weights, weights / 3)
    features = FourierFeatures.fit(rows, weights / weights.sum(), np.arange(8), np.ones(8), 50, 0)
    slopes, held_out = solve(features, rows, targets, weights, units, 0.3)
    peer, basis = Ridge(0.3, fit_intercept=False), features(rows)
    assert_allclose(slopes, peer.fit(basis, targets, weights).coef_.T, 1e-6)
    for row in range(3):
        fewer = weights - units * (np.arange(40) == row)
        assert_allclose(held_out[row], peer.fit(basis, targets, fewer).predict(basis)[row], 1e-6)


def test_a_predictor_that_ignores_the_features_gives_the_frequencies():
    model = SPAEClassifier(DummyClassifier(), n_estimators=2, random_state=0).fit(X, Y)
    assert_allclose([p[0, 1] for p in model.predict_proba(X[:1])], Y.mean(axis=0), atol=0.025)


def test_a_classifier_of_the_first_format_keeps_its_objectives():
    model = skspn.load(Path(__file__).parents[1] / "storage/version_1/spae_classifier.skspn")
    for objective in "hamming", "jaccard", "f1_samples":
        assert (model.set_params(objective=objective).predict(NUMBERS) == LABELS).mean() > 0.8
    with pytest.raises(ValueError, match="given needs a new fit"):
        model.predict(NUMBERS, given=LABELS)
    with pytest.raises(ValueError, match="top_sets needs a new fit"):
        model.top_sets(NUMBERS)
