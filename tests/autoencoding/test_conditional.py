"""The conditional circuit against enumeration of all label sets."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_multilabel_classification
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression

from skspn import SPAEClassifier, SPAETransformer, SPNDensityEstimator
from skspn.autoencoding._decisions import draw, probabilities
from skspn.autoencoding._predictors import Logistic, Problem
from tests.naive import fits

X, Y = make_multilabel_classification(300, 8, n_classes=5, random_state=0)
SETS = np.array(list(product([False, True], repeat=5)))
LATENT = SPNDensityEstimator(structure="latent_tree", n_latent_states=4)


def naive_probability(circuit, weights, p, labels, node=-1):
    graph = circuit._graph
    node %= len(graph.unit)
    u = graph.unit[node]
    children = graph.children[graph.child_start[u] : graph.child_start[u + 1]]
    values = [naive_probability(circuit, weights, p, labels, child) for child in children]
    if graph.is_sum[u]:
        own = weights[graph.weight_start[u] : graph.weight_start[u + 1]].reshape(-1, len(children))
        return own[node - graph.node_start[u]] @ values
    for leaf in np.flatnonzero(graph.owner == node):
        values.append(np.where(labels[:, circuit._leaf_arrays.column[leaf]], p[leaf], 1 - p[leaf]))
    return np.prod(values, axis=0)


@pytest.fixture(scope="module", params=["cat", None, SPAETransformer(LATENT, embedding="cat")])
def case(request):
    model = SPAEClassifier(labels=request.param, n_estimators=2, random_state=0).fit(X, Y)
    rows = model._circuit_._rows(model._inputs(X[:6]))
    joint = np.array([naive_probability(model._circuit_.circuit, w, p, SETS) for w, p, _ in rows])
    return model, joint


def test_marginals_are_exact(case):
    model, joint = case
    assert_allclose(joint.sum(axis=1), 1)
    assert_allclose(np.array(model.predict_proba(X[:6]))[..., 1].T, joint @ SETS)


def test_set_probabilities_and_draws_follow_the_joint(case):
    model, joint = case
    circuit = model._circuit_.circuit
    weights, p, _ = next(model._circuit_._rows(model._inputs(X[:1])))
    row = circuit._graph, circuit._leaf_arrays.column, weights, p
    assert_allclose(probabilities(*row, np.ascontiguousarray(SETS.T)), joint[0])
    assert fits(np.bincount(2 ** np.arange(5)[::-1] @ draw(*row, 5), minlength=32), joint[0])


def test_each_objective_gets_its_best_set(case):
    model, joint = case
    shared, either = (SETS[:, None] & SETS).sum(axis=2), (SETS[:, None] | SETS).sum(axis=2)
    gains = {
        "subset_accuracy": (shared == either, 1e-12),
        "hamming": ((SETS[:, None] == SETS).mean(axis=2), 1e-12),
        "jaccard": (np.where(either, shared / np.maximum(either, 1), 1), 0.02),
    }
    for objective, (gain, slack) in gains.items():
        chosen = model.set_params(objective=objective).predict(X[:6]) @ 2 ** np.arange(5)[::-1]
        expected = joint @ gain
        assert (expected[np.arange(6), chosen] >= expected.max(axis=1) - slack).all()


def test_a_predictor_that_ignores_the_features_gives_the_frequencies():
    model = SPAEClassifier(DummyClassifier(), n_estimators=2, random_state=0).fit(X, Y)
    assert_allclose([p[0, 1] for p in model.predict_proba(X[:1])], Y.mean(axis=0), atol=0.015)


def test_the_stacked_regressions_are_scikit_learns():
    problems = [Problem(np.arange(300), Y[:, 0]), Problem(np.arange(200), Y[:200, :2].sum(axis=1))]
    scaled = (X - X.mean(axis=0)) / X.std(axis=0)
    stacked = Logistic.fit(scaled, problems, None)
    each = [LogisticRegression(C=stacked.C).fit(scaled[rows], y) for rows, y in problems]
    assert_array_equal(stacked.start, [0, 2, 5])
    assert_allclose(stacked(scaled), np.hstack([m.predict_proba(scaled) for m in each]), atol=0.01)
