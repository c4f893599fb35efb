from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import adjusted_rand_score

from skspn import MSPNDensityEstimator, SPNDensityEstimator, rdc
from skspn.columns._schema import Schema
from skspn.columns._table import read_table
from skspn.learn._data import Dataset
from skspn.learn.learnspn._em_split import EMSplit
from skspn.learn.learnspn._g_test import GTest
from skspn.learn.learnspn._rdc import rdc_matrix, split_by_rdc
from skspn.learn.learnspn._splitters import ROW_SPLITTERS


def dataset(X, weights=None, column_types=None):
    table = read_table(X)
    weights = np.ones(len(table)) if weights is None else weights
    schema = Schema.fit(table, weights, column_types)
    return Dataset.of_rows(schema.columns, schema.encode(table)[0], weights)


@given(st.integers(0, 999), st.integers(2, 4), st.floats(0.6, 4))
def test_g_test_components_match_scipy(seed, n_labels, threshold):
    rng = np.random.default_rng(seed)
    X = rng.integers(n_labels, size=(200, 6)).astype(float)
    X[rng.random(X.shape) < 0.15] = np.nan
    weights = rng.choice([0.5, 1, 2], 200)
    dependent = np.zeros((6, 6), bool)
    for a, b in zip(*np.triu_indices(6, 1)):
        table = pd.crosstab(X[:, a], X[:, b], weights, aggfunc="sum").fillna(0)
        g, _, freedom, _ = stats.chi2_contingency(table, False, "log-likelihood")
        dependent[a, b] = np.sqrt(g) - np.sqrt(freedom) > np.sqrt(2 * threshold) - 1
    found = GTest(threshold)(dataset(X, weights, "categorical").whole(), rng)
    assert adjusted_rand_score(found, connected_components(dependent, directed=False)[1]) == 1


@pytest.mark.parametrize("name", ROW_SPLITTERS)
def test_row_splitters_find_two_clusters_through_missing_cells(name):
    rng = np.random.default_rng(0)
    side = rng.random(400) < 0.45
    X = np.c_[
        rng.normal(size=(400, 4)) + 6 * side[:, None],
        rng.random((400, 3)) < 0.1 + 0.8 * side[:, None],
    ]
    X[:, 1:][rng.random((400, 6)) < 0.2] = np.nan
    data = dataset(X)
    labels = ROW_SPLITTERS[name](data.whole(), rng)
    assert adjusted_rand_score(labels, data.values[0] > 3) > 0.9


def test_independent_columns_give_smoothed_leaves_of_closed_form():
    rng = np.random.default_rng(0)
    X = np.c_[rng.random(2000) < 0.3, rng.poisson(4, 2000), rng.normal(5, 2, 2000)]
    model = SPNDensityEstimator(structure="learnspn", n_estimators=1, alpha=2, random_state=0).fit(
        X
    )
    expected = (
        stats.bernoulli.logpmf(X[:, 0], (X[:, 0].sum() + 2) / 2004)
        + stats.poisson.logpmf(X[:, 1], X[:, 1].mean())
        + stats.norm.logpdf(X[:, 2], X[:, 2].mean(), X[:, 2].std() * np.sqrt(2000 / 2002))
    )
    assert model.circuit_.n_nodes == 4
    assert_allclose(model.score_samples(X), expected, atol=1e-3)


def test_learned_circuits_are_valid_and_alternate_sums_and_products(Density, table):
    model = Density(structure="learnspn", n_estimators=1, min_samples_split=10, random_state=0)
    circuit = model.fit(table).circuit_
    graph = circuit.as_graph.graph
    parent_is_sum = np.repeat(graph.is_sum, np.diff(graph.child_start))
    assert (parent_is_sum != graph.is_sum[graph.unit[graph.children]]).all()
    assert circuit.is_complete()
    assert circuit.is_decomposable()
    assert circuit.depth > 2


def test_splitters_can_be_functions(Density):
    def by_first_column(X, sample_weight, column_types, rng):
        assert (len(sample_weight), len(column_types)) == X.shape
        return X[:, 0] > 0

    X = np.repeat([[0, 0], [1, 1]], [30, 70], axis=0)
    model = Density(structure="learnspn", n_estimators=1, row_splitter=by_first_column)
    model.set_params(column_splitter=lambda X, *_: ["together"] * X.shape[1]).fit(X)
    assert model.circuit_.n_nodes == 7
    assert model.probability({0: 1, 1: 1}) == pytest.approx(0.7, abs=0.01)
    with pytest.raises(ValueError, match="row_splitter must return 2 labels"):
        model.set_params(row_splitter=lambda *_: [0, 1, 1]).fit(X)


def test_isotonic_leaves_have_one_peak_and_linear_ones_have_slopes():
    X = np.random.default_rng(0).normal([0, 4], 1, (500, 2)).reshape(-1, 1)
    x = np.linspace(-9, 13, 4000)[:, None]
    steps = {
        kind: np.diff(
            MSPNDensityEstimator(structure="learnspn", leaves=kind).fit(X).score_samples(x)
        )
        for kind in ("histogram", "linear", "isotonic")
    }
    directions = np.sign(steps["isotonic"][np.abs(steps["isotonic"]) > 1e-10])
    assert np.count_nonzero(np.diff(directions)) == 1
    assert (steps["linear"] == 0).sum() < (steps["histogram"] == 0).sum() / 1.5


def independent_columns(rng, n):
    return [
        rng.normal(size=n),
        rng.poisson(0.5, n),
        rng.lognormal(size=n) * (rng.random(n) < 0.2),
        rng.choice(list("abcdefghijklmnopqrst"), n),
        rng.random(n) < 0.05,
    ]


def test_rdc_is_near_zero_for_independent_columns():
    rng = np.random.default_rng(0)
    xs, ys = independent_columns(rng, 2000), independent_columns(rng, 2000)
    assert max(rdc(x, y, random_state=0) for x in xs for y in ys) < 0.12


@pytest.mark.parametrize("seed", range(5))
def test_rdc_is_high_for_any_shape(seed):
    t = np.random.default_rng(seed).uniform(0, 2 * np.pi, 1000)
    labels = np.array(list("abab"))[(t / np.pi * 2).astype(int)]
    assert rdc(np.cos(t), np.sin(t), random_state=seed) > 0.95
    assert rdc(t, np.sin(2 * t), random_state=seed) > 0.9
    assert rdc(t, labels, random_state=seed) > 0.75


def test_rdc_of_two_binary_columns_is_their_correlation():
    rng = np.random.default_rng(0)
    x = rng.random(20_000) < 0.3
    y = x ^ (rng.random(20_000) < 0.2)
    assert rdc(x, y) == pytest.approx(np.corrcoef(x, y)[0, 1], abs=2e-3)


@given(st.integers(0, 999), st.floats(0.05, 0.9), st.sampled_from([1, 3, 96]))
def test_rdc_bounds_and_tiles_decide_as_the_singular_values_do(seed, threshold, tile):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, 6)) + rng.normal(size=(300, 1)) * rng.uniform(0, 2, 6)
    X[rng.random(X.shape) < 0.1] = np.nan
    part = dataset(np.c_[X, np.ones(300), X[:, 0] > 0]).whole()
    expected = connected_components(rdc_matrix(part, np.random.default_rng(0)) > threshold)[1]
    with patch("skspn.learn.learnspn._rdc._TILE_COLUMNS", tile):
        found = split_by_rdc(part, np.random.default_rng(0), threshold)
    assert adjusted_rand_score(found, expected) == 1


def test_em_finds_a_small_cluster_among_more_rows_than_its_restarts_see():
    rng = np.random.default_rng(0)
    truth = rng.random(20_000) < 0.1
    part = dataset(rng.normal(size=(len(truth), 5)) + 5 * truth[:, None]).whole()
    found = EMSplit()(part, rng)
    assert adjusted_rand_score(found, part.values().mean(axis=1) > 2.5) == 1
