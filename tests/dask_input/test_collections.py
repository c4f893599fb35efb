"""Dask input against the same rows in memory. Workers are tested in test_workers.py."""

from copy import deepcopy

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

from skspn import (
    CIBPBeliefNetwork,
    MSPNDensityEstimator,
    SPAETransformer,
    SPNImputer,
    SPNOutlierDetector,
)
from skspn.columns import _tallies
from skspn.datasets import make_mixed_table
from skspn.model import _training
from tests.columns.test_tables import COLUMNS, make_frame

ONE_TREE = {"structure": "learnspn", "random_state": 0}


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set({"scheduler": "synchronous", "dataframe.convert-string": False}):
        yield


@pytest.fixture
def model(table):
    return MSPNDensityEstimator(**ONE_TREE).fit(table)


def test_a_small_collection_gives_the_model_of_the_same_rows_in_memory(Density, table):
    weights = pd.Series(np.arange(len(table)) % 3)
    weights[:100] = 0  # a whole partition
    local = Density(random_state=0).fit(table, sample_weight=weights)
    parts, own = dd.from_pandas(table, 4), dd.from_pandas(weights, 4)
    model = Density(random_state=0).fit(parts, sample_weight=own)
    assert_array_equal(model.score_samples(table), local.score_samples(table))
    assert_frame_equal(model.sample(20), local.sample(20))
    assert model.score(parts, None, own) == pytest.approx(local.score(table, None, weights))


def test_the_drift_of_a_collection_is_that_of_its_rows(table):
    model = MSPNDensityEstimator(structure="latent_tree", n_estimators=4, random_state=0)
    model.fit(table[:200])
    assert_frame_equal(model.drift(dd.from_pandas(table[200:], 3)), model.drift(table[200:]))


def test_types_and_labels_come_from_all_partitions(tmp_path):
    rng = np.random.default_rng(0)
    for i, (sizes, shops) in enumerate([([1, 2, 3], "ab"), ([0.5, 7], "ca"), ([2], [None])]):
        part = {"size": rng.choice(sizes, 50), "shop": rng.choice(list(shops), 50)}
        pd.DataFrame(part).to_csv(tmp_path / f"{i}.csv", index=False)
    parts = dd.read_csv(tmp_path / "*.csv", dtype={"size": float, "shop": "category"})
    model = MSPNDensityEstimator(**ONE_TREE).fit(parts)
    assert model.column_types_ == {"size": "continuous", "shop": "categorical"}
    assert list(model.sample(5)["shop"].cat.categories) == ["a", "b", "c"]
    assert model.describe().loc["shop", "missing"] == pytest.approx(1 / 3)
    assert model.impute(parts).compute()["shop"].notna().all()


def test_pooled_numbers_keep_range_type_spikes_and_quantiles(monkeypatch):
    monkeypatch.setattr(_tallies, "_QUANTILES", 128)
    rng, n = np.random.default_rng(0), 4000
    table = pd.DataFrame(
        {
            "tail": rng.lognormal(size=n) * (rng.random(n) < 0.6),
            "whole": np.r_[rng.integers(10**6, size=n - 1), 5000.5],
            "id": pd.array(rng.integers(10**6, size=n), "Int64"),
            "time": pd.Timestamp("2020", tz="UTC") + pd.to_timedelta(rng.random(n), "D"),
        }
    ).mask(np.arange(n)[:, None] % 10 == np.arange(4))
    local = MSPNDensityEstimator(**ONE_TREE).fit(table)
    model = MSPNDensityEstimator(**ONE_TREE).fit(dd.from_pandas(table, 5))
    for own, other in zip(model._model_.schema.columns, local._model_.schema.columns):
        assert (own.type, own.dtype, own.extremes) == (other.type, other.dtype, other.extremes)
        assert own.missing_share == pytest.approx(0.1)
    assert model.probability({"tail": 0}) == pytest.approx(0.4, abs=0.03)
    assert model.score(table) == pytest.approx(local.score(table), abs=0.1)


@pytest.mark.parametrize("convert", [lambda X: X, lambda X: dd.from_pandas(X, 3)])
def test_past_the_sample_size_the_parameters_see_every_row(monkeypatch, convert):
    monkeypatch.setattr(_training, "_SAMPLE_ROWS", 300)
    table = make_mixed_table(9000, random_state=0)
    table.loc[4321, "job"] = "pilot"
    types = dict.fromkeys(["income", "claims"], "continuous")  # so that sizes compare
    model = MSPNDensityEstimator(n_estimators=2, column_types=types, random_state=0)
    model.fit(convert(table))
    # After a step of EM, a column without holes has the marginal of all the rows.
    assert model.probability({"owner": True}) == pytest.approx(table["owner"].mean(), abs=1e-3)
    assert model.probability({"job": "pilot"}) > 1e-4
    small, test = deepcopy(model).fit(table[:300]), make_mixed_table(2000, random_state=1)
    assert model.score(test) > small.score(test) + 0.2


def test_a_sampled_fit_ignores_row_order_and_reads_weights_as_repeats(monkeypatch, table):
    monkeypatch.setattr(_training, "_SAMPLE_ROWS", 150)
    weights, model = 1 + np.arange(len(table)) % 3, MSPNDensityEstimator(random_state=0)
    expected = model.fit(table, sample_weight=weights).score_samples(table)
    repeated = table.loc[table.index.repeat(weights)].sample(frac=1, random_state=0)
    assert_allclose(model.fit(repeated).score_samples(table), expected)


def test_queries_are_lazy_and_equal_those_in_memory(model, table):
    seen = []
    parts = dd.from_pandas(table, 4)
    parts = parts.map_partitions(lambda part: seen.append(1) or part, meta=table[:0])
    parts, table = parts.query("index >= 100"), table[100:]  # one partition is empty
    scores, filled = model.score_samples(parts), model.impute(parts)
    embedded, given = model.transform(parts), model.conditional_score_samples(parts, "age")
    assert not seen
    before = deepcopy(model)
    model.partial_fit(table)  # must not change results that are still to be computed
    assert_allclose(parts.assign(score=scores).compute()["score"], before.score_samples(table))
    assert_allclose(given.compute(), before.conditional_score_samples(table, "age"))
    assert_frame_equal(filled.compute(), before.impute(table))
    assert_allclose(embedded.compute(), before.transform(table))


def test_arrays_in_any_chunks():
    X = np.random.default_rng(0).normal(size=(300, 4)).cumsum(axis=1)
    X[::3, 1] = np.nan
    parts = da.from_array(X, chunks=(70, 3))
    model, local = (MSPNDensityEstimator(**ONE_TREE).fit(rows) for rows in (parts, X))
    for method in "score_samples", "impute", "transform":
        lazy, expected = getattr(model, method)(parts), getattr(local, method)(X)
        assert lazy.shape == expected.shape
        assert_allclose(lazy.compute(), expected)


def test_each_partition_draws_its_own_imputations(model, table):
    blank = table[:40].assign(income=np.nan)
    parts = dd.from_pandas(pd.concat([blank, blank], ignore_index=True), 2)
    filled = model.impute(parts, "sample")["income"]
    assert (filled.compute().to_numpy()[:40] != filled.compute().to_numpy()[40:]).mean() > 0.8
    assert filled.compute().equals(model.impute(parts, "sample")["income"].compute())


def test_refining_holds_rows_out_in_every_partition(model):
    older = make_mixed_table(3000, random_state=1).query("age > 50")
    before = model.score(older[600:])
    model.set_params(max_iter=50).refine(dd.from_pandas(older[:600], 3), validation_fraction=0.3)
    assert model.score(older[600:]) > before + 0.5
    assert model.n_iter_ < 50


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, X: m.fit(X, sample_weight=np.ones(400)), "sample_weight must be a Dask"),
        (lambda m, X: m.fit(X[X["age"] < 0]), "X needs a row"),
        (lambda m, X: m.fit(X["age"]), "two dimensions"),
        (lambda m, X: m.score_samples(X.drop(columns="job")), "job"),
        (lambda m, X: m.refine(X, batch_size=10), "batch_size"),
        (lambda m, X: m.partial_fit(X.assign(job="pilot")), "'job' has the new label 'pilot'"),
        (lambda m, X: m.sample(given=X), r"compute\(\)"),
        (lambda m, X: CIBPBeliefNetwork().fit(X[["age"]]), r"compute\(\)"),
    ],
)
def test_refusals(model, table, call, message):
    with pytest.raises(ValueError, match=message):
        call(model, dd.from_pandas(table, 3))


def test_lazy_results_line_up_when_the_index_repeats(table, tmp_path):
    table = table[["age", "job", "income"]]
    for part in range(4):
        table[part::4].to_csv(tmp_path / f"{part}.csv", index=False)
    rows = dd.read_csv(str(tmp_path / "*.csv"))
    model = MSPNDensityEstimator(structure="forest", n_estimators=3, random_state=0).fit(rows)
    both = rows.assign(score=model.score_samples(rows), filled=model.impute(rows).income).compute()
    assert len(both) == len(table) == round(model.support())
    assert_allclose(both.score, model.score_samples(both[list(table)]))
    assert_allclose(both.filled, model.impute(both[list(table)]).income)


def test_the_imputer_and_the_detector_answer_lazily(table):
    parts, tree = dd.from_pandas(table, 3), MSPNDensityEstimator(**ONE_TREE)
    imputer, detector = SPNImputer(tree).fit(table), SPNOutlierDetector(tree).fit(table)
    assert_frame_equal(imputer.transform(parts).compute(), imputer.transform(table))
    for method in detector.score_samples, detector.decision_function, detector.predict:
        assert_allclose(method(parts).compute(), method(table))
    with pytest.raises(ValueError, match="job"):
        detector.predict(parts.drop(columns="job"))
    with pytest.raises(ValueError, match="add_indicator needs X in memory"):
        imputer.set_params(add_indicator=True).fit(table).transform(parts)


@pytest.mark.parametrize("embedding", ["rich", "act", "cat"])
def test_the_transformer_embeds_lazily(table, embedding):
    spae = SPAETransformer(embedding=embedding, random_state=0).fit(table)
    lazy = spae.transform(dd.from_pandas(table, 3))
    assert_allclose(lazy.compute(), spae.transform(table), atol=1e-9)


@pytest.mark.parametrize("dtype", [float, "Float64"])
@pytest.mark.parametrize("first", [[np.nan] * 100, [0, np.nan] * 50])
def test_a_partition_of_missing_weights_is_refused(model, table, first, dtype):
    parts = dd.from_pandas(table, 4)
    weights = dd.from_pandas(pd.Series(first + [1] * 300, dtype=dtype), 4)
    for method in model.fit, model.partial_fit, model.refine, model.score:
        with pytest.raises(ValueError, match="sample_weight"):
            method(parts, sample_weight=weights)


@pytest.mark.parametrize("wrap", [deepcopy, SPNImputer, SPAETransformer])
def test_set_output_does_not_compute_a_collection(model, table, wrap):
    transformer = wrap(model).fit(table).set_output(transform="pandas")
    with pytest.raises(ValueError, match="set_output asks for a pandas frame"):
        transformer.transform(dd.from_pandas(table, 3))


def test_a_seeded_draw_is_the_same_in_any_selection_of_partitions():
    table = make_frame(list(COLUMNS), 90, 0).reset_index(drop=True)
    model = MSPNDensityEstimator(**ONE_TREE, rules=None).fit(table)
    filled = model.impute(dd.from_pandas(table.assign(float=np.nan), 3), "sample", 0)
    whole = filled.compute()
    assert_frame_equal(filled.tail(30), whole[60:])
    assert_frame_equal(filled.partitions[1].compute(), whole[30:60])


def test_equal_rows_of_files_with_the_same_index_draw_apart(model, table):
    blank = table.iloc[[0] * 40].assign(income=np.nan)
    parts = [
        dd.from_pandas(pd.concat([blank, table.iloc[[i]]], ignore_index=True), 1) for i in (1, 2)
    ]
    drawn = model.impute(dd.concat(parts), "sample", 0)["income"].compute().to_numpy()
    assert (drawn[:40] != drawn[41:81]).mean() > 0.8


@pytest.mark.parametrize("write_index", [True, False])
def test_a_seeded_draw_is_the_same_where_dask_joins_files(table, tmp_path, write_index):
    dd.from_pandas(table, 8).to_parquet(tmp_path, write_index=write_index)
    parts = dd.read_parquet(tmp_path, columns=["joined", "income"])
    model = MSPNDensityEstimator(**ONE_TREE).fit(table[["joined", "income"]])
    filled = model.impute(parts, "sample", 0)
    assert_frame_equal(filled.partitions[3].compute(), filled.compute()[150:200])
