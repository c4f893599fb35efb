"""The label model against enumeration of all label sets, and its predictor against refitting."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn import kernel_ridge
from sklearn.datasets import make_multilabel_classification
from sklearn.dummy import DummyClassifier
from sklearn.metrics import f1_score, jaccard_score

import skspn
from skspn import SPAEClassifier, SPAETransformer, SPNDensityEstimator
from skspn.autoencoding import Similarity
from skspn.autoencoding._decisions import best_thresholds
from skspn.autoencoding._kernel_ridge import _on_landmarks, _solve
from skspn.autoencoding._overlaps import draw_sets, mean_overlaps
from skspn.autoencoding._set_mixture import _Likelihood
from tests.naive import fits
from tests.storage.cases import LABELS, NUMBERS

X, Y = make_multilabel_classification(300, 8, n_classes=5, random_state=0)
SETS = np.array(list(product([False, True], repeat=5)))
PLACES = 2 ** np.arange(5)[::-1]
LATENT = SPNDensityEstimator(structure="latent_tree", n_latent_states=4)


def naive_joint(mixture, estimates):
    """Return each row's probability of each of `SETS`, by the formula, term by term."""
    prior = mixture.counts * np.exp(mixture.code_slope * mixture.agreement(estimates))
    leaves = expit(np.where(mixture.sets, mixture.log_odds[1], mixture.log_odds[0]))[:, None]
    joint = prior @ np.where(SETS, leaves, 1 - leaves).prod(axis=2)
    joint *= np.exp(mixture.tilt(mixture.features(estimates)) @ SETS.T)
    return joint / joint.sum(axis=1, keepdims=True)


@pytest.fixture(scope="module", params=["cat", None, SPAETransformer(LATENT, embedding="cat")])
def case(request):
    model = SPAEClassifier(labels=request.param, n_estimators=2, random_state=0).fit(X, Y)
    estimates = model._circuit_.predict(model._design_(X[:6]))
    return model, estimates, naive_joint(model._circuit_.mixture, estimates)


def test_marginals_are_exact_with_and_without_given(case):
    model, _, joint = case
    assert_allclose(np.array(model.predict_proba(X[:6]))[..., 1].T, joint @ SETS)
    given = np.where(np.random.default_rng(0).random((6, 5)) < 0.5, np.nan, Y[:6])
    joint = joint * (np.isnan(given)[:, None] | (given[:, None] == SETS)).all(axis=2)
    found = np.array(model.predict_proba(X[:6], given=given))[..., 1].T
    assert_allclose(found, joint @ SETS / joint.sum(axis=1, keepdims=True))


def test_draws_follow_the_joint(case):
    model, estimates, joint = case
    mixture = model._circuit_.mixture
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
    joint = joint * np.where(SETS.any(axis=1), 1, model._circuit_.empty)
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
def test_the_ridge_and_its_held_out_estimates_are_scikit_learns(kind):
    rows, targets, weights = kind(X[:40]), Y[:40] - 0.4, 0.5 + np.arange(40) % 3
    kernel, root = _on_landmarks(Similarity.fit(rows, weights, np.arange(1.0, 9)), rows)
    units = np.where(np.arange(40) % 2, weights, weights / 3)
    slopes, held_out = _solve(kernel, root, rows, weights, units, targets, 0.3)
    lifted = np.column_stack([X[:40] * np.arange(1, 9), np.full(40, kernel.lift)])
    lifted /= np.linalg.norm(lifted, axis=1, keepdims=True)
    peer = kernel_ridge.KernelRidge(alpha=0.3, kernel="rbf", gamma=kernel.gamma)
    assert_allclose(kernel(rows) @ slopes, peer.fit(lifted, targets, weights).predict(lifted), 1e-6)
    for row in range(3):
        fewer = weights - units * (np.arange(40) == row)
        assert_allclose(held_out[row], peer.fit(lifted, targets, fewer).predict(lifted)[row], 1e-6)


def test_a_predictor_that_ignores_the_features_gives_the_frequencies():
    model = SPAEClassifier(DummyClassifier(), n_estimators=2, random_state=0).fit(X, Y)
    assert_allclose([p[0, 1] for p in model.predict_proba(X[:1])], Y.mean(axis=0), atol=0.025)


def test_a_classifier_of_the_first_format_keeps_its_objectives():
    model = skspn.load(Path(__file__).parents[1] / "storage/version_1/spae_classifier.skspn")
    for objective in "hamming", "jaccard", "f1_samples":
        assert (model.set_params(objective=objective).predict(NUMBERS) == LABELS).mean() > 0.8
    with pytest.raises(ValueError, match="given needs a new fit"):
        model.predict(NUMBERS, given=LABELS)
