"""Labels in each dtype that holds them: their order, and those that the fit did not see."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import skspn
from tests.storage.cases import tree

SIZES = ["small", "medium", "large"]
RNG = np.random.default_rng(0)
CODES = RNG.integers(3, size=90)
X = CODES + RNG.normal(size=90)


def ordered(cells, labels):
    return pd.DataFrame({"size": pd.Categorical(cells, labels, ordered=True)})


def views(cells, labels):
    codes = pa.array([labels.index(cell) if cell else None for cell in cells], pa.uint8())
    sizes = pa.DictionaryArray.from_arrays(codes, pa.array(labels, pa.string_view()), ordered=True)
    return pa.table({"size": sizes})


def in_pandas(table):
    return table.to_pandas(types_mapper=pd.ArrowDtype)


ORDERED = {
    "category": ordered,
    "enum": lambda cells, labels: pl.DataFrame({"size": pl.Series(cells, dtype=pl.Enum(labels))}),
    "dictionary": lambda *both: pa.table(ordered(*both)),
    "dictionary of views": views,
    "dictionary in pandas": lambda *both: in_pandas(pa.table(ordered(*both))),
}
UNORDERED = {
    "unordered": lambda cells, _: pd.DataFrame({"size": pd.Categorical(cells)}),
    "polars": lambda cells, _: pl.DataFrame({"size": pl.Series(cells, dtype=pl.Categorical)}),
    "view": lambda cells, _: pa.table({"size": pa.array(cells, pa.string_view())}),
    "view in pandas": lambda *both: in_pandas(UNORDERED["view"](*both)),
}


def make(kind, cells, x, labels=SIZES):
    table = (ORDERED | UNORDERED)[kind](list(cells), labels)
    if isinstance(table, pa.Table):
        return table.append_column("x", pa.array(x))
    return table.assign(x=x) if isinstance(table, pd.DataFrame) else table.with_columns(x=x)


def training(kind):
    return make(kind, [SIZES[code] if i % 9 else None for i, code in enumerate(CODES)], X)


def as_arrow(table):
    return pa.table({"size": pa.array(table["size"])} if isinstance(table, pd.DataFrame) else table)


@pytest.mark.parametrize("kind", ORDERED)
def test_an_order_is_kept_in_answers_and_in_tables(kind, tmp_path):
    table = training(kind)
    skspn.save(tree().fit(table), tmp_path / "model")
    model = skspn.load(tmp_path / "model")
    assert model.column_types_["size"] == "ordinal"
    assert model.quantile("size", [0.1, 0.5, 0.9]).tolist() == SIZES
    for result in model.sample(2), model.impute(table), model.sample(given=table):
        sizes = as_arrow(result)["size"].combine_chunks()
        assert sizes.type == as_arrow(table)["size"].type
        assert (sizes.dictionary.to_pylist(), sizes.null_count) == (SIZES, 0)


@pytest.mark.parametrize("kind", ["view", "view in pandas", "dictionary of views"])
def test_rows_are_taken_from_views(kind):
    table, weights = training(kind), np.arange(90) % 3
    twin = tree().fit(training("category" if kind in ORDERED else "unordered"), None, weights)
    model = skspn.SPNImputer(tree()).fit(table, sample_weight=weights).estimator_
    labels = skspn.SPAEClassifier(labels=None).fit(table, np.c_[X > 0, X > 1], weights)
    assert labels.score(table, np.c_[X > 0, X > 1]) > 0.8
    assert_allclose(model.score_samples(table), twin.score_samples(table))
    for result in model.impute(table), model.sample(3, given=make(kind, ["small"], X[:1])):
        assert as_arrow(result)["size"].type == as_arrow(table)["size"].type


@pytest.mark.parametrize("kind", [*ORDERED, *UNORDERED])
def test_a_new_label_is_treated_as_in_text(kind):
    cells, x = ["huge", "small", None], np.array([np.nan, 0.5, 2.0])
    table, batch = training(kind), make(kind, cells, x, ["huge", *SIZES[:2]])
    model = tree().fit(table)
    assert model.score_samples(batch)[0] == pytest.approx(np.log(1e-7))
    for result in model.impute(batch), model.sample(given=batch):
        assert as_arrow(result)["size"].to_pylist()[:2] == cells[:2]
        assert np.isfinite(np.asarray(result["x"])).all()
        assert pa.types.is_dictionary(as_arrow(result)["size"].type) == (kind[:4] != "view")


def test_no_estimator_refuses_a_new_category():
    table = training("category").assign(town=pd.Categorical(["north", "south"] * 45))
    batch = table[:4].assign(town=pd.Categorical(["west", "north"] * 2), size=["huge", "small"] * 2)
    Y = np.c_[X > 0, X > 1].astype(int)
    detector = skspn.SPNOutlierDetector(tree()).fit(table)
    assert detector.predict(batch)[0] == -1
    assert detector.explain(batch)["town"][0] < -15
    for answer in (
        skspn.SPNClassifier(tree()).fit(table, Y[:, 0]).predict_proba,
        skspn.SPNRegressor(tree()).fit(table, X).predict,
        skspn.SPAETransformer(tree()).fit(table).transform,
        skspn.SPAEClassifier(n_estimators=1).fit(table, Y).predict,
    ):
        assert np.isfinite(answer(batch)).all()
