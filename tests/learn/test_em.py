import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.mixture import GaussianMixture

from skspn import CircuitBuilder, MSPNDensityEstimator, SPNDensityEstimator
from skspn.datasets import make_mixed_table
from skspn.learn._em import EM
from skspn.learn._rows import Rows
from tests.naive import random_model

FAMILIES = ["gaussian", "categorical", "mixed", "bernoulli"]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_step_equals_a_step_of_a_gaussian_mixture():
    X = np.random.default_rng(0).normal(size=(300, 2)) * [1, 3] + np.arange(300)[:, None] % 3
    means, weights, b = np.array([[0.0, 0], [1, 3], [3, 1]]), [0.2, 0.3, 0.5], CircuitBuilder()
    b.sum([b.product([b.gaussian(j, m, 1) for j, m in enumerate(row)]) for row in means], weights)
    model = SPNDensityEstimator.from_circuit(b.build()).set_params(max_iter=2, alpha=1e-12)
    twin = GaussianMixture(3, covariance_type="diag", max_iter=2, reg_covar=0, means_init=means)
    twin.set_params(weights_init=weights, precisions_init=np.ones((3, 2))).fit(X)
    assert_allclose(model.refine(X, validation_fraction=0).score_samples(X), twin.score_samples(X))


@given(st.integers(0, 999))
def test_full_batch_steps_never_lower_the_likelihood(seed):
    rng, X = np.random.default_rng(seed), random_model(FAMILIES, seed + 1)[0].sample(200, 0)
    X[:, 2] = np.minimum(X[:, 2], 2)  # possible under either family
    rows = Rows(np.where(rng.random(X.shape) < 0.3, np.nan, X), rng.exponential(size=200))
    circuit = random_model(FAMILIES, seed)[0].circuit_
    scores = []
    for _ in range(6):
        scores.append(rows.score(circuit))
        circuit = EM(circuit, alpha=1e-9).step(rows)
    assert (np.diff(scores) > -1e-8).all()
    assert scores[-1] > scores[0]


def test_edge_flows_are_derivatives_by_the_log_weights():
    model, root = random_model(FAMILIES, 0)
    circuit = model.circuit_.as_graph
    X, memo, graph = model.sample(50, 0), {}, circuit.graph
    base = root.log_value(X, memo=memo)
    expected = []
    for name in circuit.names[np.flatnonzero(graph.is_sum[graph.unit])]:
        node = next(node for node in memo if node.name == name)
        for child in range(len(node.weights)):
            node.weights[child] *= 2
            expected.append(np.expm1(root.log_value(X) - base).sum())
            node.weights[child] /= 2
    found = circuit.statistics(X, np.ones(50), circuit)[0]
    assert_allclose(found, expected, atol=1e-10)


@pytest.mark.parametrize("batch_size", [None, 100])
def test_refining_recovers_the_source_and_keeps_the_structure(batch_size):
    truth = random_model(FAMILIES, 1)[0]
    train, test = truth.sample(3000, 0), truth.sample(3000, 1)
    model = random_model(FAMILIES, 2)[0].set_params(random_state=0)
    n_edges, before = model.circuit_.n_edges, model.score(test)
    model.refine(train, batch_size=batch_size)
    assert truth.score(test) - model.score(test) < 0.25 * (truth.score(test) - before)
    assert model.circuit_.n_edges == n_edges


def test_refining_stops_early_where_it_would_overfit():
    truth = random_model(FAMILIES, 1)[0].set_params(random_state=0, max_iter=200)
    assert truth.refine(truth.sample(100, 0), validation_fraction=0.5).n_iter_ < 20


def test_refining_a_learned_model_follows_new_rows(Density, table):
    model = Density(random_state=0, max_iter=5).fit(table)
    old = make_mixed_table(3000, random_state=1).query("age > 50")
    before = model.score(old[400:])
    assert model.refine(old[:400]).score(old[400:]) > before + 0.5


def test_partial_fit_pools_the_batches():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=4000), rng.poisson(3, 4000), rng.random(4000) < 0.3].astype(float)
    X[2000:, 0] += 1
    X[2000:, 2] = 1
    model = SPNDensityEstimator(structure="learnspn", min_samples_split=10**6)
    for batch in np.split(X, [2000, 2500]):
        model.partial_fit(batch)
    assert_allclose([model.expectation(j) for j in range(3)], X.mean(axis=0), atol=1e-3)
    assert model.variance(0) == pytest.approx(X[:, 0].var(), abs=1e-3)


def test_partial_fit_learns_a_declared_label_and_refuses_any_other(table):
    table["job"] = table["job"].astype(
        pd.CategoricalDtype([*table["job"].dropna().unique(), "pilot"])
    )
    table["city"] = "Rome"
    model = MSPNDensityEstimator(random_state=0).partial_fit(table)
    scores = model.score_samples(table)
    with pytest.raises(ValueError, match="'city' has the new label 'Oslo'"):
        model.partial_fit(table.assign(city="Oslo"))
    with pytest.raises(ValueError, match=r"'age' .* cannot learn the value 30\.5"):
        model.partial_fit(table.assign(age=30.5))
    assert_array_equal(model.score_samples(table), scores)
    drawn = model.partial_fit(table.assign(job="pilot", age=120)).sample(2000)
    assert (drawn["job"] == "pilot").mean() == pytest.approx(0.5, abs=0.05)
    assert drawn["age"].max() > table["age"].max()


def test_partial_fit_weighs_earlier_rows_by_their_observed_cells():
    first = pd.DataFrame({"c": pd.Categorical(["b"] * 10 + [None] * 990, ["a", "b"])})
    model = SPNDensityEstimator().partial_fit(first).partial_fit(first[:300].assign(c="a"))
    assert model.probability({"c": "a"}) == pytest.approx(300 / 310, abs=0.002)
    assert model.describe().loc["c", "missing"] == pytest.approx(990 / 1300)


def test_refined_rows_count_in_a_later_partial_fit():
    b, X = CircuitBuilder(), np.random.default_rng(0).normal(5, 1, (999, 1))
    model = SPNDensityEstimator.from_circuit(b.build(b.gaussian(0, 0, 1)))
    model.refine(X, validation_fraction=0).partial_fit([[0.0]])
    assert model.expectation(0) == pytest.approx(X.sum() / 1000, abs=0.002)


def test_em_keeps_gaussians_as_wide_as_the_rounding():
    X = np.tile([[1.5], [2.5]], (50, 1))
    model = SPNDensityEstimator(column_types="continuous").fit(X)
    assert model.refine(X[::2], validation_fraction=0).variance(0) == pytest.approx(1 / 12)


def test_a_column_that_leaves_its_grid_is_named(table):
    model = MSPNDensityEstimator(structure="learnspn").fit(table)
    with pytest.warns(UserWarning, match="'joined' has many values beyond"):
        model.partial_fit(table.assign(joined=table["joined"] + pd.Timedelta(days=9000)))
