"""Latent trees."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.sparse.csgraph import minimum_spanning_tree

from skspn import SPNDensityEstimator
from skspn.learn.latent_tree._chow_liu import maximum_tree, pairwise_information
from skspn.learn.latent_tree._learner import LatentArrays, _Trainer, first_counts
from skspn.learn.latent_tree._propagation import expected_counts, log_probabilities
from skspn.learn.leaves._models import leaf_models
from tests.learn.test_splitters import dataset


def markov_chain(n, seed, flip=0.1):
    flips = np.random.default_rng(seed).random((n, 12)) < [0.5] + [flip] * 11
    return np.cumsum(flips, axis=1) % 2


def test_the_spanning_tree_is_maximal_and_finds_a_chain():
    gain = pairwise_information(dataset(markov_chain(2000, 0)).whole())
    order, parent = maximum_tree(gain)
    assert gain[order[1:], parent[order[1:]]].sum() == pytest.approx(
        -minimum_spanning_tree(-gain).sum()
    )
    assert (np.abs(order[1:] - parent[order[1:]]) == 1).all()


def test_tree_messages_give_the_circuits_own_likelihoods_and_counts():
    rng = np.random.default_rng(0)
    X = np.where(rng.random((150, 12)) < 0.2, np.nan, markov_chain(150, 0))
    data = dataset(X, rng.exponential(size=150))
    tree, states = (
        maximum_tree(pairwise_information(data.whole())),
        rng.integers(3, size=data.cells.shape),
    )
    models = leaf_models(data, "parametric", 0.1)
    trainer = _Trainer(tree, data, models, first_counts(tree, data, states, 3, rng))
    model, circuit = trainer._model(trainer.counts), trainer.circuit(trainer.counts)
    scores = log_probabilities(tree, model, trainer._cells)
    assert_allclose(scores, circuit.log_evidence(data.values.T, {}), rtol=1e-5)
    rows, weights = np.arange(len(data)), data.weights.astype(np.float32)
    counts = LatentArrays(*expected_counts(tree, model, trainer._cells, rows, weights))
    edges, *leaves = circuit.statistics(data.values.T, data.weights, circuit)
    transitions = counts.transitions[tree.order[::-1]]
    assert_allclose(transitions.ravel()[: len(edges)], edges, rtol=1e-4)
    assert_allclose(counts.emissions.reshape(12, 3, 3)[:, :2].mT, leaves, rtol=1e-4)


@pytest.mark.parametrize("n_estimators", [1, 2])
def test_a_long_tables_latent_trees_end_on_the_mean_of_all_rows(n_estimators):
    # The last few batches alone would miss these shares by 0.008, give or take.
    X = np.random.default_rng(0).random((30_000, 24)) < 0.5
    model = SPNDensityEstimator(
        structure="latent_tree", n_estimators=n_estimators, n_latent_states=1, random_state=0
    ).fit(X)
    assert model.n_estimators_ == n_estimators
    assert_allclose([model.probability({j: True}) for j in range(24)], X.mean(axis=0), atol=0.003)


@pytest.mark.parametrize("n_states", [1, 2, 5, "auto"])
def test_a_latent_tree_nears_the_entropy_of_a_markov_chain(n_states):
    model = SPNDensityEstimator(structure="latent_tree", n_latent_states=n_states, random_state=0)
    entropy = np.log(2) + 11 * stats.bernoulli.entropy(0.1 if n_states != 1 else 0.5)
    model.fit(markov_chain(4000, 0))
    assert model.score(markov_chain(20_000, 1)) == pytest.approx(-entropy, abs=0.08)
    assert model.circuit_.is_complete()
    assert model.circuit_.is_decomposable()


def test_a_rare_label_keeps_its_copy_in_a_latent_tree():
    rng, shares = np.random.default_rng(0), 0.7 ** np.arange(12)
    labels = rng.choice(12, 4000, p=shares / shares.sum())
    X = np.column_stack([labels, labels, rng.integers(2, size=(4000, 6))])
    options = {"column_types": "categorical", "n_latent_states": 32, "random_state": 0}
    model = SPNDensityEstimator(structure="latent_tree", **options).fit(X)
    assert min(model.probability({1: label}, {0: label}) for label in range(12)) > 0.9
