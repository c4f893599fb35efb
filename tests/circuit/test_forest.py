"""A routed forest must answer as the same trees do when they are written out node by node."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

import skspn
from skspn.circuit import Circuit, log_evidence, mix, pruned
from skspn.columns import read_table
from skspn.model import RowScorer

TABLE = skspn.datasets.make_mixed_table(300, missing=0.1, random_state=0)
NEW = skspn.datasets.make_mixed_table(60, missing=0.3, random_state=1)
NEW.loc[0, ["income", "age", "job"]] = 1e4, 300, "pilot"
GIVEN = {"age": pd.Interval(25, 50), "job": ["clerk", "student"], "income": pd.Interval(10.33, 45)}


def with_circuit(model, circuit):
    return (
        skspn.MSPNDensityEstimator()
        .fit(TABLE[:5])
        ._adopt(type(model._model_)(model._model_.schema, circuit, 300))
    )


@pytest.fixture(scope="module", params=["forest", "auto"])
def twins(request):
    model = skspn.MSPNDensityEstimator(
        structure=request.param, n_estimators=3, min_samples_leaf=8, random_state=0
    )
    circuit = model.fit(TABLE).circuit_
    dense = mix([Circuit([own.written_out()]) for own in circuit.components], circuit.weights)
    return model, with_circuit(model, dense)


def numbers(answer):
    return pd.DataFrame(np.atleast_1d(answer) if np.ndim(answer) < 1 else answer).select_dtypes(
        "number"
    )


@pytest.mark.parametrize(
    "ask",
    [
        lambda model: model.score_samples(NEW),
        lambda model: model.probability({"claims": 0, "age": pd.Interval(20, 40)}, GIVEN),
        lambda model: model.probability({"owner": True}, {"income": [31.07, 58.2]}),
        lambda model: model.probability({"plan": "plus"}, NEW.drop(columns="plan")),
        lambda model: model.expectation("income", GIVEN),
        lambda model: model.variance("claims", NEW[["age", "job"]]),
        lambda model: model.quantile("income", [0.1, 0.5, 0.9], GIVEN),
        lambda model: model.distribution("job", NEW.drop(columns="job")),
        lambda model: model.expectation("income", {"owner": True}, by="job").to_frame(),
        lambda model: model.probability({"plan": "plus"}, NEW[["age"]]),
        lambda model: model.impute(NEW),
        lambda model: model.mutual_information("income", given={"owner": False}),
        lambda model: RowScorer(model._model_).explain(model._table(NEW), None),
    ],
)
def test_the_answers_are_those_of_the_dense_circuit(twins, ask):
    ours, dense = (numbers(ask(model)) for model in twins)
    assert ours.size
    assert_allclose(ours, dense, rtol=1e-8, atol=1e-9)


def test_max_product_finds_as_good_a_row(twins):
    rows = NEW[["age", "job"]].reindex(columns=TABLE.columns).astype(TABLE.dtypes.drop("owner"))
    ours, dense = (model.impute(rows, "mpe") for model in twins)
    assert (ours[["plan", "owner"]] == dense[["plan", "owner"]]).all(axis=None)


def test_the_written_out_forest_is_valid_and_as_large(twins):
    routed, dense = (model.circuit_ for model in twins)
    assert dense.is_complete()
    assert dense.is_decomposable()
    assert not routed.is_selective()
    if len(routed.components) == 1:
        assert (routed.n_nodes, routed.n_edges, routed.depth) == (
            dense.n_nodes,
            dense.n_edges,
            dense.depth,
        )


def test_one_tree_is_selective():
    model = skspn.MSPNDensityEstimator(structure="forest", n_estimators=1, min_samples_leaf=20)
    circuit = model.fit(TABLE).circuit_
    assert circuit.is_selective()
    assert Circuit([circuit.as_graph]).is_selective()
    assert circuit.depth > 3


@pytest.mark.parametrize("given", [None, GIVEN], ids=["free", "given"])
def test_samples_follow_the_probabilities(twins, given):
    model, n = twins[0], 40_000
    rows = model.sample(n, 0, given=given, realistic=False)
    event = {"plan": "plus", "income": pd.Interval(20, 33.3), "claims": 0}
    met = (rows.plan == "plus") & rows.income.between(20, 33.3) & (rows.claims == 0)
    p = model.probability(event, given)
    assert met.mean() == pytest.approx(p, abs=4 * np.sqrt(p * (1 - p) / n))
    assert given is None or rows.income.between(10.33, 45).all()


def test_a_whole_distribution_sums_to_one(Density):
    X = np.random.default_rng(0).integers(3, size=(200, 4))
    X[:, 1] = (X[:, 0] + (X[:, 1] == 0)) % 3
    frame = pd.DataFrame(X).astype("category").mask(np.random.default_rng(1).random(X.shape) < 0.1)
    circuit = Density(structure="forest", random_state=0).fit(frame).circuit_
    states = np.indices([4] * 4).reshape(4, -1).T.astype(float)  # the last code is a new label
    assert np.exp(log_evidence(circuit, states)).sum() == pytest.approx(1, abs=1e-12)


def test_gaussian_leaves_and_a_forest_share_a_column():
    rng = np.random.default_rng(0)
    kind = rng.integers(3, size=400)
    table = pd.DataFrame({"kind": np.array(list("abc"))[kind], "x": rng.normal(kind, 1)})
    model = skspn.SPNDensityEstimator(random_state=0).fit(table)
    assert len(model.circuit_.components) == 2
    x = np.linspace(-14, 16, 100_001)
    density = np.exp(model.score_samples(pd.DataFrame({"kind": "b", "x": x})))
    density /= model.probability({"kind": "b"})
    mass, given = density * (x[1] - x[0]), {"kind": "b"}
    assert mass.sum() == pytest.approx(1, abs=1e-3)
    assert model.expectation("x", given) == pytest.approx(mass @ x, abs=1e-3)
    assert model.quantile("x", 0.3, given) == pytest.approx(
        x[np.searchsorted(mass.cumsum(), 0.3)], abs=1e-3
    )
    assert model.entropy("x", given) == pytest.approx(-mass @ np.log(density), abs=1e-3)
    assert model.distribution("x", given).sum() == pytest.approx(1)


def test_a_step_of_em_on_complete_rows_counts_them():
    rows = TABLE.dropna()
    model = skspn.MSPNDensityEstimator(structure="forest", n_estimators=2, random_state=0).fit(rows)
    owners = rows[rows.owner]
    expected = (model.probability({"owner": True}) * len(rows) + 3 * len(owners)) / (
        len(rows) + 3 * len(owners)
    )
    model.partial_fit(owners, sample_weight=3)
    assert model.probability({"owner": True}) == pytest.approx(expected, abs=0.01)


def test_votes_are_the_mean_of_each_trees_own_conditional():
    model = skspn.MSPNDensityEstimator(structure="forest", n_estimators=3, random_state=0)
    forest = model.fit(TABLE).circuit_.components[0]
    rows, j = model._model_.schema.encode(model._table(NEW))[0], TABLE.columns.get_loc("plan")
    rows[:, j], trees, own = np.nan, forest.trees, []
    for t in range(3):
        weights = np.where(forest._tree_of == t, trees.weights, 1e-200)
        alone, scores = replace(forest, trees=trees._replace(weights=weights)), []
        for label in range(4):  # the last is a new one
            scores.append(alone.log_evidence(np.where(np.arange(7) == j, label, rows), {}))
        own.append(softmax(scores, axis=0).T)
    assert_allclose(forest.votes(rows, j), np.mean(own, axis=0), atol=1e-6)


@pytest.mark.parametrize("min_share", [0, 0.2, 2])
def test_pruning_merges_products_and_keeps_each_columns_distribution(twins, min_share):
    forest = twins[0].circuit_.components[-1]
    coarse = pruned(forest, min_share)
    rows = twins[0]._model_.schema.encode(read_table(twins[0].sample(50, realistic=False)))[0]
    alone = [np.where(np.arange(rows.shape[1]) == j, rows, np.nan) for j in range(rows.shape[1])]
    marginals = [coarse.log_evidence(cells, {}) for cells in alone]
    assert_allclose(marginals, [forest.log_evidence(cells, {}) for cells in alone], atol=1e-5)
    assert_allclose(
        coarse.log_evidence(rows, {}), coarse.written_out().log_evidence(rows, {}), 1e-5
    )
    n_products = len(coarse.trees.weights)
    assert (n_products == len(forest.trees.weights)) == (min_share == 0)
    assert (n_products == forest.n_trees) == (min_share > 1)
