import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from skspn import CircuitBuilder, MSPNDensityEstimator, SPNDensityEstimator
from skspn.circuit._inference import log_evidence
from skspn.circuit._passes import LinearPass, Pass
from skspn.columns._table import read_table
from tests.naive import random_model

TABLES = st.lists(st.sampled_from(["bernoulli", "categorical"]), min_size=1, max_size=9)


def linear(circuit, rows):
    return LinearPass(circuit.as_graph, circuit.as_graph._masses_view).roots(rows)


@given(TABLES, st.integers(0, 999), st.sampled_from([0, 0.3]))
def test_it_matches_the_naive_circuit(families, seed, missing):
    model, root = random_model(families, seed)
    X = model.sample(300, random_state=0)
    X[np.random.default_rng(0).random(X.shape) < missing] = np.nan
    assert_allclose(linear(model.circuit_, X), root.log_value(X), atol=1e-11)


@pytest.mark.parametrize("leaves", ["histogram", "linear", "isotonic"])
def test_it_matches_the_pass_on_logarithms_within_cells_and_in_the_tails(leaves):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 1)) + rng.normal(size=(400, 4))
    X[:, 2], X[:, 3] = X[:, 2].round(), X[:, 3] > 0
    model = MSPNDensityEstimator(structure="learnspn", leaves=leaves, random_state=0).fit(X)
    rows, _ = model._model_.schema.encode(read_table(X * [3, 50, 4, 1]))
    rows[rng.random(rows.shape) < 0.2] = np.nan
    assert_allclose(
        linear(model.circuit_, rows), Pass(model.circuit_.as_graph).roots(rows), rtol=1e-12
    )


def test_rows_that_underflow_are_scored_on_logarithms():
    b, rare = CircuitBuilder(), [1e-30, 1e-35]
    b.sum([b.product([b.bernoulli(j, p) for j in range(12)]) for p in rare], [0.5, 0.5])
    circuit, rows = b.build(), np.tril(np.ones((12, 12)))
    expected = np.logaddexp(*np.outer(np.log(rare), rows.sum(axis=1))) + np.log(0.5)
    assert np.isnan(linear(circuit, rows)).sum() == 3
    assert_allclose(log_evidence(circuit, rows), expected, rtol=1e-13)


def test_a_value_outside_a_binary_column_scores_alike_on_both_passes():
    X = np.random.default_rng(0).integers(2, size=(200, 5))
    model = SPNDensityEstimator(structure="learnspn", random_state=0).fit(X)
    rows, _ = model._model_.schema.encode(read_table([[0, 1, x, 0, 1] for x in (2, -3, 0.5, 1)]))
    assert_allclose(log_evidence(model.circuit_, rows), Pass(model.circuit_.as_graph).roots(rows))
