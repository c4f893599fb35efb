import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from skspn import CircuitBuilder, SPNDensityEstimator
from skspn.circuit._passes import Pass
from tests.naive import enumerate_states, fits, random_model

FAMILIES = ["bernoulli", "categorical", "poisson", "gaussian", "mixed"]
circuits = given(st.lists(st.sampled_from(FAMILIES), min_size=1, max_size=6), st.integers(0, 999))


def holed_rows(model, n):
    X = model.sample(n, random_state=0)
    return np.where(np.random.default_rng(0).random(X.shape) < 0.4, np.nan, X)


@circuits
def test_marginals_and_conditionals_match_the_naive_circuit(families, seed):
    model, root = random_model(families, seed)
    X = holed_rows(model, 300)
    assert_allclose(model.score_samples(X), root.log_value(X), atol=1e-11)
    first = np.where(np.arange(X.shape[1]) == 0, X, np.nan)
    expected = root.log_value(X) - root.log_value(first)
    assert_allclose(model.conditional_score_samples(X, [0]), expected, atol=1e-11)


@circuits
def test_flows_are_derivatives_of_the_log_likelihood(families, seed):
    model, root = random_model(families, seed)
    X, sweep, memo = holed_rows(model, 5), Pass(model.circuit_.as_graph), {}
    next(sweep.up(X))
    flows, value = sweep.flows(), root.log_value(X, memo=memo)
    for flow, name in zip(flows, model.circuit_.as_graph.names):
        node = next(node for node in memo if node.name == name)
        # The root is linear in a node's value, so doubling that adds the node's share.
        doubled = root.log_value(X, memo={node: memo[node] + np.log(2)})
        assert_allclose(flow, np.expm1(doubled - value), atol=1e-11)


@pytest.mark.parametrize("seed", range(8))
def test_max_product_finds_the_best_state_of_the_max_circuit(seed):
    families = ["categorical", "bernoulli", "poisson", "categorical"]
    model, root = random_model(families, seed)
    states, _ = enumerate_states(families, root)
    values, X = root.log_value(states, maximise=True), holed_rows(model, 20)
    best = [values[(np.isnan(row) | (states == row)).all(axis=1)].max() for row in X]
    assert_allclose(root.log_value(model.impute(X, "mpe"), maximise=True), best)


def test_max_product_weighs_a_missing_leaf_by_its_peak():
    b = CircuitBuilder()
    broad = b.product([b.bernoulli(0, 0), b.gaussian(1, 0, 10)])
    sharp = b.product([b.bernoulli(0, 1), b.gaussian(1, 5, 0.1)])
    model = SPNDensityEstimator.from_circuit(b.build(b.sum([broad, sharp], [0.9, 0.1])))
    assert model.circuit_.is_selective()
    assert_array_equal(model.impute([[np.nan, np.nan], [0, np.nan]], "mpe"), [[1, 5], [0, 0]])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("condition", [None, {0: 2}, {0: [0, 2], 2: [1, 5, 6]}, "table"])
def test_samples_follow_the_joint_distribution(seed, condition):
    families = ["categorical", "bernoulli", "poisson", "mixed"]
    model, root = random_model(families, seed)
    states, p = enumerate_states(families, root)
    if condition == "table":
        X = model.impute(np.tile([1, np.nan, np.nan, np.nan], (20_000, 1)), "sample", seed)
        condition = {0: 1}
    else:
        X = model.sample(20_000, seed, given=condition)
    for column, values in (condition or {}).items():
        p = p * np.isin(states[:, column], values)
    index = np.ravel_multi_index(X.T.astype(int), (3, 2, 32, 32))
    assert fits(np.bincount(index, minlength=len(p)), p)


def test_continuous_samples_follow_a_mixture_of_unequal_children():
    b, weights, means, stds = CircuitBuilder(), [0.6, 0.1, 0.3], [-2, 0, 4], [1, 0.2, 2]
    b.sum([b.gaussian(0, mean, std) for mean, std in zip(means, stds)], weights)
    x = SPNDensityEstimator.from_circuit(b.build()).sample(20_000, 0)[:, 0]
    assert stats.kstest(x, lambda x: stats.norm.cdf(x[:, None], means, stds) @ weights)[1] > 1e-3


def test_a_circuit_ten_thousand_nodes_deep():
    b, stay = CircuitBuilder(), 0.9999
    node, other = b.bernoulli(0, 1), b.bernoulli(0, 0)
    for _ in range(10_000):
        node = b.sum([node, other], [stay, 1 - stay])
    model = pickle.loads(pickle.dumps(SPNDensityEstimator.from_circuit(b.build())))
    assert (model.circuit_.depth, model.circuit_.is_selective()) == (10_000, False)
    assert model.score_samples([[1]])[0] == pytest.approx(10_000 * np.log(stay), abs=1e-9)
    assert model.expectation(0) == pytest.approx(stay**10_000)
    assert model.sample(500, 0).mean() == pytest.approx(stay**10_000, abs=0.08)
    assert model.impute([[np.nan]], "mpe")[0, 0] == 1


def test_a_block_with_zero_weights_keeps_a_child_far_below_the_others():
    b = CircuitBuilder()
    near, far = b.sum_block([b.gaussian(0, 0, 1), b.gaussian(0, 100, 1)], np.eye(2))
    b.sum([b.product([near, b.bernoulli(1, 0)]), b.product([far, b.bernoulli(1, 1)])], [0.5, 0.5])
    score = SPNDensityEstimator.from_circuit(b.build()).score_samples([[0, 1]])
    assert score[0] == pytest.approx(np.log(0.5) + stats.norm.logpdf(100), abs=1e-9)


def test_posteriors_sum_to_one_where_log_values_have_no_digits_left():
    model, _ = random_model(["gaussian", "categorical"], 0)
    assert model.distribution(1, given={0: 1e30}).sum() == pytest.approx(1)


def test_impossible_rows_score_minus_infinity_and_cannot_be_conditioned_on():
    b = CircuitBuilder()
    b.product([b.categorical(0, [0.5, 0.5, 0]), b.gaussian(1, 0, 1)])
    model = SPNDensityEstimator.from_circuit(b.build())
    X = np.array([[0, 1.0], [1, np.nan], [2, np.nan]])
    assert model.score_samples(X)[2] == -np.inf
    for strategy in ("auto", "mpe", "sample"):
        with pytest.raises(ValueError, match="row 2 have zero density"):
            model.impute(X, strategy)
    with pytest.raises(ValueError, match="row 2 have zero density"):
        model.conditional_score_samples(X, [0])
