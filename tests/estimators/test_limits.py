"""Input past a stated limit is refused before it is copied."""

import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import skspn

ESTIMATORS = [
    skspn.SPNDensityEstimator,
    skspn.MSPNDensityEstimator,
    skspn.SPAETransformer,
    skspn.SPNImputer,
    skspn.SPNOutlierDetector,
    skspn.SPNClassifier,
    skspn.SPNRegressor,
    partial(skspn.SPAEClassifier, features="cat"),
]


def assert_refused(message, function, *args):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            function(*args)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize(
    ("shape", "message"),
    [((10_000, 20_000), "columns, past the limit of 5,000"), ((10**8 + 1, 2), "rows, past.*Dask")],
)
def test_a_table_past_the_limits(estimator, shape, message):
    X, y = np.broadcast_to(0.0, shape), np.broadcast_to(0, shape[:1])
    assert_refused(message, estimator().fit, X, y)


def test_a_sparse_matrix_past_the_limits():
    fit = skspn.SPAETransformer().fit
    assert_refused("limit for a sparse matrix", fit, sparse.coo_array((10**6, 1000)))
    assert_refused("columns, past the limit", fit, sparse.csr_array((10**4, 20_000)))


def test_the_label_classifier_looks_before_it_copies():
    fit, zeros = skspn.SPAEClassifier().fit, partial(np.broadcast_to, 0)
    assert_refused("rows, past the limit", fit, zeros((10**8 + 1, 2)), zeros((10**8 + 1, 3)))
    assert_refused("y has 20,000 labels", fit, zeros((10_000, 2)), zeros((10_000, 20_000)))
    fit = skspn.SPAEClassifier(features="cat").fit
    assert_refused("sparse matrix", fit, sparse.csr_array((10**6, 1000)), zeros((10**6, 30)))


def test_too_many_labels(monkeypatch):
    monkeypatch.setattr("skspn.columns._labels.MAX_LABELS", 3)
    for labels in list("abcd"), pd.Categorical(list("abcd")):
        table = pd.DataFrame({"id": labels})
        assert_refused("'id' has 4 labels, past", skspn.MSPNDensityEstimator().fit, table)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "model", [skspn.SPNDensityEstimator(), skspn.CIBPBeliefNetwork(n_iter=2, n_chains=1)]
)
def test_too_many_samples(model):
    model.fit(skspn.datasets.make_ring(20, random_state=0))
    assert_refused("n_samples .* limit", model.sample, 10**9)
