"""The causes of a belief network, against planted ones."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from skspn import CIBPBeliefNetwork
from skspn.belief import Network, find_causes
from skspn.belief._causes import variance_shares
from skspn.datasets import make_ring

WEIGHTS = np.array(
    [
        [1.5, -1.2, 1.2, 1.0, 0, 0, 0, 0],
        [0, 0, 0, 0.8, -1.2, 1.0, 0.9, 0],
    ]
)
NOISE = 0.4


@pytest.fixture(scope="module")
def hidden():
    return np.tanh(1.5 * np.random.default_rng(0).normal(size=(500, 2)))


@pytest.fixture(scope="module")
def table(hidden):
    noise = NOISE * np.random.default_rng(1).normal(size=(500, 8))
    table = pd.DataFrame(hidden @ WEIGHTS + noise, columns=list("abcdefgh"))
    return table.assign(kind=pd.cut(table.pop("g"), 3, labels=list("xyz"), ordered=False), same=1)


@pytest.fixture(scope="module")
def model(table):
    with warnings.catch_warnings(action="error"):
        return CIBPBeliefNetwork(n_iter=100, n_chains=2, n_components=3, random_state=0).fit(table)


def test_planted_causes_are_found_with_their_shares(model, hidden, table):
    variances = WEIGHTS**2 * hidden.var(axis=0)[:, None]
    expected = pd.DataFrame(variances / (variances.sum(0) + NOISE**2), columns=list("abcdefgh"))
    assert model.causes_.columns.equals(table.columns)
    assert_allclose(model.causes_[list("abcdefh")], expected.drop(columns="g"), atol=0.07)
    assert model.causes_.kind[0] < 0.05 < 0.25 < model.causes_.kind[1]
    assert_array_equal(model.causes_.same, 0)
    assert model.cause_agreement_.to_dict() == {0: 1, 1: 1}


def test_transform_gives_the_causes_in_order_and_pads_with_zeros(model, hidden, table):
    found = model.transform(table)
    assert found.shape == (500, 3) == (500, len(model.get_feature_names_out()))
    # Each rises with the column that it explains best, "a" and "e".
    assert_allclose(np.corrcoef(found[:, :2].T, hidden.T)[:2, 2:], [[1, 0], [0, -1]], atol=0.1)
    assert_array_equal(found[:, 2], 0)
    error = (model.inverse_transform(found) - table.drop(columns="kind"))[list("abcdef")]
    # Least squares on the planted weights would leave this much of the noise.
    leverages = np.diag(np.linalg.pinv(WEIGHTS) @ WEIGHTS)[:6]
    assert error.std().mean() == pytest.approx(NOISE * np.sqrt(1 - leverages).mean(), rel=0.1)
    assert (error.std() < 1.1 * NOISE).all()  # the worst column is at NOISE, give or take the chain


def test_independent_columns_have_no_cause():
    X = np.random.default_rng(0).exponential(size=(300, 4))
    model = CIBPBeliefNetwork(n_iter=100, n_chains=2, n_components=2, random_state=0).fit(X)
    assert model.causes_.shape == (0, 4)
    assert_array_equal(model.transform(X[:3]), np.zeros((3, 2)))
    assert_allclose(model.inverse_transform([[0, 0]]), [np.median(X, axis=0)], atol=0.3)


def test_a_ring_has_one_cause_wherever_each_chain_begins_it():
    X = make_ring(300, random_state=0)
    model = CIBPBeliefNetwork(n_iter=40, n_components=1, random_state=0).fit(X)
    assert model.cause_agreement_.tolist() == [1]
    assert (model.causes_ > 0.9).all(axis=None)
    assert np.median(np.abs(model.inverse_transform(model.transform(X)) - X)) < 0.1


def test_shares_are_those_of_a_linear_network():
    """A top unit drives two units, which drive a column each."""
    weights, scales = np.zeros((5, 5)), np.array([0.05, 0.2, 0.1, 0.2, 0.1])
    weights[0, 2], weights[1, 3], weights[2:4, 4] = 2, 1, (2, 4)
    network = Network((2, 2, 1), weights != 0, weights, np.zeros(5), scales**-2)
    variances = (np.linalg.inv(np.eye(5) - weights / 2)[:2] * scales) ** 2
    expected = variances[:, 2:] / variances.sum(axis=1, keepdims=True)
    assert_allclose(variance_shares(np.random.default_rng(0), network), expected.T, atol=0.04)


def test_two_units_that_do_the_same_are_one_cause(model):
    n_visible = model.network_.layer_sizes[0]
    weights = np.zeros((n_visible + 2, n_visible + 2))
    weights[:3, n_visible:] = 1
    ones = np.ones(len(weights))
    twins = Network((n_visible, 2), weights != 0, weights, 0 * ones, ones)
    silent = replace(twins, weights=0 * weights)
    _, causes = find_causes([[twins], [twins], [silent]], model._encoding, 0, 1)
    assert_allclose(causes.agreement, [2 / 3])
    variance = 2 * np.tanh(np.random.default_rng(0).normal(size=10_000) / 2).var()
    assert_allclose(causes.shares[0, :3], variance / (1 + variance), atol=0.03)


def test_chains_that_disagree_cause_warnings(table):
    model = CIBPBeliefNetwork(n_iter=4, n_chains=2, warm_start=True, random_state=0).fit(table)
    chain, last = model._chains[1], model._chains[1].networks[-1]
    n = last.layer_sizes[0]
    blank = Network((n,), np.zeros((n, n), bool), np.zeros((n, n)), np.zeros(n), np.ones(n))
    model._chains[1] = replace(chain, networks=(blank,))
    with pytest.warns(ConvergenceWarning) as caught:
        model.set_params(n_iter=1).fit(table)
    assert [str(warning.message)[:33] for warning in caught] == [
        "The chains disagree on the predic",
        "The chains disagree on the causes",
    ]


@pytest.mark.parametrize("name", ["causes_", "cause_agreement_"])
def test_an_unfitted_model_has_no_causes(name):
    with pytest.raises(NotFittedError):
        getattr(CIBPBeliefNetwork(), name)
