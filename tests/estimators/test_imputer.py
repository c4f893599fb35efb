"""Multiple imputation against the statistics of the complete rows, and the indicators."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skspn import MSPNDensityEstimator, SPNImputer
from tests.columns.test_tables import COLUMNS, make_frame

TREES = MSPNDensityEstimator(structure="forest", n_estimators=3, random_state=0)


def test_copies_vary_by_the_uncertainty_of_the_model():
    X = pd.DataFrame({"vote": pd.Categorical(["yes"] * 20 + ["no"] * 30 + [None] * 2000)})
    copies = SPNImputer(random_state=0).fit(X).sample_imputations(X, 60)
    shares = [(copy["vote"] == "yes").mean() for copy in copies]
    # The posterior of a share; draws from one fit would vary by 0.011.
    assert np.std(shares) == pytest.approx(np.sqrt(0.4 * 0.6 / 51), rel=0.3)
    assert np.mean(shares) == pytest.approx(0.4, abs=0.03)


def test_a_regression_on_the_copies_keeps_its_slopes():
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, 1500))
    X = np.c_[a, b, a + 0.5 * b + noise]
    holed = X.copy()
    holed[rng.random(1500) < np.where(a > 0, 0.5, 0.1), 2] = np.nan
    holed[rng.random(1500) < 0.3, 1] = np.nan
    copies = SPNImputer(random_state=0).fit(holed).sample_imputations(holed, 8)
    true, *found = (np.linalg.lstsq(rows[:, :2], rows[:, 2])[0] for rows in [X, *copies])
    assert np.mean(found, axis=0) == pytest.approx(true, abs=0.08)


def test_copies_keep_every_dtype_and_observed_cell():
    frame = make_frame(list(COLUMNS), 60, 0)
    holes = np.random.default_rng(0).random(frame.shape) < 0.2
    holed = frame.mask(holes)
    imputer = SPNImputer(TREES).fit(holed)
    (copy,) = imputer.sample_imputations(holed, 1)
    assert copy.notna().all(axis=None)
    assert copy.dtypes.equals(imputer.transform(holed).dtypes)
    assert_frame_equal(copy.mask(holes), holed)


def test_copies_follow_the_seed_and_weights_are_repeats(table):
    weights = np.arange(len(table)) % 3
    weighted = SPNImputer(TREES).fit(table, sample_weight=weights)
    repeated = SPNImputer(TREES).fit(table.loc[table.index.repeat(weights)][::-1])
    ours, theirs = (own.sample_imputations(table, 2, 5) for own in (weighted, repeated))
    assert_frame_equal(ours[1], theirs[1])
    assert not ours[0].equals(ours[1])


def test_indicators_are_those_of_scikit_learn(table):
    X = table[["income", "age", "claims"]].assign(claims=table["claims"].mask(table["age"] > 70))
    new = X[:50].assign(age=np.nan)
    ours, theirs = SPNImputer(TREES, add_indicator=True), SimpleImputer(add_indicator=True)
    assert_array_equal(ours.fit(X).get_feature_names_out(), theirs.fit(X).get_feature_names_out())
    assert_array_equal(ours.transform(new).iloc[:, 3:], theirs.transform(new)[:, 3:])
    found = ours.fit(X.to_numpy()).transform(new.to_numpy())
    assert_array_equal(found[:, 3:], theirs.transform(new)[:, 3:])
    assert found.dtype == float


@pytest.mark.parametrize("output", ["default", "pandas", "polars"])
@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_indicators_in_each_kind_of_frame(table, convert, output):
    X = convert(table[["age", "job", "income"]][::-1])
    imputer = SPNImputer(TREES, add_indicator=True).set_output(transform=output).fit(X)
    for filled in imputer.transform(X), *imputer.sample_imputations(X, 1):
        assert filled.shape == (len(table), 5)
        assert_array_equal(filled[filled.columns[3]], table["job"].isna()[::-1])


def test_an_indicator_does_not_overwrite_a_column(table):
    X = table[["income"]].assign(missingindicator_income=1.5)
    with pytest.raises(ValueError, match="'missingindicator_income', which X has"):
        SPNImputer(TREES, add_indicator=True).fit_transform(X)
    with pytest.raises(ValueError, match="add_indicator"):
        SPNImputer(add_indicator="yes").fit(X)


def test_the_inverse_is_that_of_scikit_learn(table):
    X = table[["age", "income", "claims"]].to_numpy()
    new = np.where(np.arange(50)[:, None] % 7 == np.arange(3), np.nan, X[:50])
    ours, theirs = SPNImputer(TREES, add_indicator=True), SimpleImputer(add_indicator=True)
    filled = ours.fit(X).transform(new)
    assert_array_equal(ours.inverse_transform(filled), theirs.fit(X).inverse_transform(filled))
    assert not np.isnan(filled).any()
    pipeline = make_pipeline(ours, StandardScaler()).set_output(transform="pandas")
    assert_allclose(pipeline.inverse_transform(pipeline.fit_transform(X)), X, atol=1e-9)
    with pytest.raises(ValueError, match="3 columns, but transform returns 4"):
        ours.inverse_transform(X)
    assert not hasattr(SPNImputer(TREES), "inverse_transform")


def test_the_inverse_gives_back_every_dtype_and_kind_of_frame(table):
    frame = make_frame(list(COLUMNS), 60, 0)
    holed = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.2)
    imputer = SPNImputer(TREES, add_indicator=True)
    filled = imputer.fit_transform(holed)
    assert_frame_equal(imputer.inverse_transform(filled), holed)
    with pytest.raises(ValueError, match="in their order"):
        imputer.inverse_transform(filled.iloc[:, ::-1])
    for X in pl.from_pandas(table), pa.table(table.drop(columns="plan")):
        assert imputer.inverse_transform(imputer.fit_transform(X)).equals(X)
