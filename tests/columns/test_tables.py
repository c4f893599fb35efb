"""Tables as users have them, in and out."""

import datetime as dt
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from skspn import MSPNDensityEstimator, SPNClassifier, SPNDensityEstimator

WORDS = np.array(["NA", "", "café", "<b>$x$</b>"])


def days(k):
    return pd.Series(pd.Timestamp("2021-03-20") + pd.to_timedelta(k, unit="D"))


# For each dtype: the type it should get, and a column from the integers 0 to 19.
COLUMNS = {
    "float": ("continuous", lambda k: pd.Series(np.sqrt(k + 2))),
    "float32": ("continuous", lambda k: pd.Series(k / 10 + 0.05, dtype="float32")),
    "Float64": ("continuous", lambda k: pd.Series(k / 8, dtype="Float64")),
    "arrow float": ("continuous", lambda k: pd.Series(k / 8, dtype="double[pyarrow]")),
    "object float": ("continuous", lambda k: pd.Series(k / 8, dtype=object)),
    "decimal": ("continuous", lambda k: pd.Series([Decimal(int(i)) / 4 for i in k])),
    "int": ("count", lambda k: pd.Series(k * 1000 - 5000)),
    "uint8": ("count", lambda k: pd.Series(k + 236, dtype="uint8")),
    "Int32": ("count", lambda k: pd.Series(k, dtype="Int32")),
    "arrow int": ("count", lambda k: pd.Series(k, dtype="int64[pyarrow]")),
    "0/1": ("categorical", lambda k: pd.Series(k % 2)),
    "bool": ("categorical", lambda k: pd.Series(k > 9)),
    "boolean": ("categorical", lambda k: pd.Series(k > 9, dtype="boolean")),
    "arrow bool": ("categorical", lambda k: pd.Series(k > 9, dtype="bool[pyarrow]")),
    "str": ("categorical", lambda k: pd.Series(WORDS[k % 4])),
    "string": ("categorical", lambda k: pd.Series(WORDS[k % 4], dtype="string")),
    "arrow str": (
        "categorical",
        lambda k: pd.Series(WORDS[k % 4], dtype=pd.ArrowDtype(pa.string())),
    ),
    "object": ("categorical", lambda k: pd.Series([["a", "b", 3, (1, 2)][i % 4] for i in k])),
    "category": ("categorical", lambda k: pd.Series(WORDS[k % 4], dtype="category")),
    "numbers category": ("categorical", lambda k: pd.Series(k % 3 * 2.5, dtype="category")),
    "ordered": (
        "ordinal",
        lambda k: pd.Series(pd.Categorical.from_codes(k % 3, list("zyxw"), True)),
    ),
    "binned": ("ordinal", lambda k: pd.Series(pd.cut(k, [-1, 5, 10, 20]))),
    "datetime": ("datetime", days),
    "seconds": ("datetime", lambda k: days(k / 8).astype("datetime64[s]")),
    "zoned": ("datetime", lambda k: days(k).dt.tz_localize("Europe/Berlin")),
    "date": ("datetime", lambda k: days(k).dt.date),
    "arrow time": ("datetime", lambda k: days(k).astype("timestamp[s][pyarrow]")),
    "arrow date": ("datetime", lambda k: days(k).dt.date.astype("date32[pyarrow]")),
    "timedelta": ("datetime", lambda k: pd.Series(pd.to_timedelta(k * 1.5, unit="min"))),
    "arrow duration": (
        "datetime",
        lambda k: (days(k) - days(k * 0)).astype("duration[s][pyarrow]"),
    ),
    "iso date": ("datetime", lambda k: days(k).dt.strftime("%Y-%m-%d")),
    "iso utc": ("datetime", lambda k: days(k / 8).dt.strftime("%Y-%m-%dT%H:%M:%SZ").astype(object)),
    "period": ("datetime", lambda k: days(k * 92).dt.to_period("Q")),
    "time of day": ("datetime", lambda k: days(k / 32).dt.time),
    "arrow time of day": ("datetime", lambda k: days(k / 32).dt.time.astype("time64[us][pyarrow]")),
    "large": ("count", lambda k: pd.Series(k + 2**60, dtype="Int64")),
    "large unsigned": (
        "count",
        lambda k: pd.Series([2**64 - 1 - int(i) for i in k], dtype="UInt64"),
    ),
}


def make_frame(names, n, seed):
    rng = np.random.default_rng(seed)
    base = rng.integers(15, size=n)
    frame = pd.DataFrame({c: COLUMNS[c][1](base + rng.integers(6, size=n)) for c in names})
    return frame.set_axis([f"row {i}" for i in range(n)])


def check_round_trip(Density, frame, seed):
    model = Density(structure="learnspn", min_samples_split=20, random_state=seed).fit(frame)
    assert model.column_types_ == {name: COLUMNS[name][0] for name in frame}
    for realistic in (False, True):
        drawn = model.sample(50, realistic=realistic)
        assert drawn.dtypes.equals(frame.dtypes)
        assert drawn.notna().all(axis=None)
        assert np.isfinite(model.score_samples(drawn)).all()
    name, value = frame.columns[0], frame.iloc[0, 0]
    assert model.sample(5, given={name: [value]})[name].tolist() == [value] * 5
    holes = np.random.default_rng(seed).random(frame.shape) < 0.3
    holed = frame.mask(holes)
    for strategy in ("auto", "median", "mpe", "sample"):
        filled = model.impute(holed, strategy)
        assert filled.notna().all(axis=None)
        assert_frame_equal(filled.mask(holes), holed)
    scores = model.score_samples(holed)
    assert np.isfinite(scores).all()
    # A few rows are read cell by cell.
    assert_allclose([model.score(holed[i : i + 1]) for i in range(6)], scores[:6], atol=1e-9)
    assert model.distribution(name).sum() == pytest.approx(1)
    assert model.describe()["type"].to_dict() == model.column_types_


@pytest.mark.parametrize("name", COLUMNS)
def test_each_dtype_comes_back_as_it_went_in(Density, name):
    check_round_trip(Density, make_frame([name], 80, 0), 0)


@given(
    st.sampled_from([SPNDensityEstimator, MSPNDensityEstimator]),
    st.lists(st.sampled_from(list(COLUMNS)), min_size=2, max_size=6, unique=True),
    st.integers(30, 150),
    st.integers(0, 999),
)
def test_random_mixed_frames(Density, names, n, seed):
    check_round_trip(Density, make_frame(names, n, seed), seed)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas], ids=["polars", "arrow"])
def test_other_frames_give_the_same_model_and_their_own_kind(convert):
    names = ["float", "Int32", "boolean", "str", "category", "zoned", "date", "timedelta"]
    frame = make_frame(names, 100, 0).reset_index(drop=True)
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.1)
    frame["category"] = frame["category"].astype("str")
    other = convert(frame.astype({"category": "category"}))
    model, twin = (MSPNDensityEstimator(random_state=0).fit(X) for X in (other, frame))
    assert_allclose(model.score_samples(other), twin.score_samples(frame))
    for result in model.sample(7), model.impute(other), model.sample(given=other[:4]):
        assert type(result) is type(other)
        assert pl.DataFrame(result).schema == pl.DataFrame(other).schema
        assert pl.DataFrame(result).null_count().sum_horizontal().item() == 0
    filled = pl.DataFrame(model.impute(other)).to_pandas()
    assert filled["str"].tolist() == twin.impute(frame)["str"].tolist()


def test_lists_keep_numbers_beside_text(Density):
    rows = [[1.5, "a", None], [2.5, "b", 3], [np.nan, "a", 4]] * 9
    model = Density(random_state=0).fit(rows)
    assert model.column_types_ == {0: "continuous", 1: "categorical", 2: "count"}
    assert model.sample(1, given={1: "b", 2: 3, 0: 2.5}).tolist() == [[2.5, "b", 3]]
    assert not pd.isna(model.impute(rows)).any()


def test_what_is_missing_and_what_is_a_label(Density):
    cells = ["NA", "", None, np.nan, pd.NA, pd.NaT]
    X = pd.DataFrame({"x": pd.Series(cells * 5, dtype=object)})
    model = Density().fit(X)
    assert model.distribution("x").index.tolist() == ["", "NA"]
    assert_allclose(model.score_samples(X[:6]), [np.log(0.5)] * 2 + [0] * 4, atol=0.05)


def test_a_spike_and_its_tail_are_both_kept(Density):
    rng = np.random.default_rng(0)
    tail = rng.lognormal(5, 1, 4000)
    for values in (tail, tail.round() + 1):
        X = pd.DataFrame({"gain": values * (rng.random(4000) < 0.15)})
        model = Density(random_state=0).fit(X)
        drawn = model.sample(20_000)["gain"]
        assert model.probability({"gain": 0}) == pytest.approx(0.85, abs=0.015)
        assert (drawn == 0).mean() == pytest.approx(0.85, abs=0.015)
        levels = [0.1, 0.5, 0.9]
        assert_allclose(drawn[drawn > 0].quantile(levels), np.quantile(tail, levels), rtol=0.25)


def test_a_column_declared_continuous_has_a_density_at_its_spike():
    rng = np.random.default_rng(0)
    X = rng.gamma(3, size=(2000, 1)) * (rng.random((2000, 1)) < 0.4)
    model = MSPNDensityEstimator(column_types="continuous", random_state=0).fit(X)
    assert model.probability({0: 0}) == 0
    assert model.probability({0: pd.Interval(-0.01, 0.01)}) == pytest.approx(0.6, abs=0.03)
    assert (model.sample(5000) == 0).mean() == pytest.approx(0.6, abs=0.03)


def test_a_column_of_recurring_prices_is_sampled_from_them(Density):
    prices = np.r_[np.arange(1, 60) + 0.99, np.pi]
    X = np.random.default_rng(0).choice(prices, (1000, 1))
    assert np.isin(Density(random_state=0).fit(X).sample(1000), prices).all()


def test_an_unseen_label_scores_low_and_is_kept(Density, table):
    model, rows = Density(random_state=0).fit(table), table.iloc[[0, 0, 0]].copy()
    rows["job"], rows["income"] = ["clerk", None, "pilot"], np.nan
    known, missing, unseen = model.score_samples(rows)
    assert -np.inf < unseen < known < missing
    assert model.impute(rows)["job"].iloc[2] == model.sample(given=rows)["job"].iloc[2] == "pilot"
    with pytest.raises(ValueError, match="'plan' has no label 'gold'"):
        model.probability({"plan": "gold"})


def test_a_given_table_may_have_only_some_columns(table):
    model = MSPNDensityEstimator(random_state=0).fit(table)
    given = pd.DataFrame({"job": ["student", "retired"]}, index=["a", "b"])
    drawn = model.sample(given=given)
    assert drawn.dtypes.equals(table.dtypes)
    assert drawn["job"].equals(given["job"])
    assert_allclose(model.expectation("age", given), [22, 71], atol=4)


def test_imputing_a_row_whose_empty_cells_have_no_dtype(table):
    model = MSPNDensityEstimator(random_state=0).fit(table)
    filled = model.impute(pd.DataFrame([{"age": 70}], columns=table.columns))
    assert filled.notna().all(axis=None)
    assert filled.loc[0, "job"] == "retired"


def test_realistic_samples_keep_range_and_precision_unless_asked(Density, table):
    model = Density(random_state=0).fit(table)
    drawn = model.sample(3000)
    for name in ("age", "income", "claims", "joined"):
        assert drawn[name].between(table[name].min(), table[name].max()).all()
    assert drawn["income"].round(1).equals(drawn["income"])
    assert drawn["joined"].dt.normalize().equals(drawn["joined"])
    for asked in pd.Interval(900, 950), pd.Interval(30.01, 30.04), pd.Interval(30, 30.2, "neither"):
        assert all(x in asked for x in model.sample(50, given={"income": asked})["income"])


def test_questions_about_times_are_answered_in_times(Density):
    X = pd.DataFrame({"when": days(np.arange(101)).dt.tz_localize("Asia/Tokyo")})
    model, middle = Density(random_state=0).fit(X), X["when"][50]
    for answer in model.expectation("when"), model.quantile("when", 0.5):
        assert abs(answer - middle) < dt.timedelta(days=3)
    half = pd.Interval(X["when"][0] - dt.timedelta(999), middle).right.tz_convert("UTC")
    before = pd.Interval(half - dt.timedelta(999), half)
    assert model.probability({"when": before}) == pytest.approx(0.5, abs=0.03)
    with pytest.raises(ValueError, match="'when' was fitted with the time zone"):
        model.score(X.apply(lambda times: times.dt.tz_localize(None)))


def test_an_identifier_is_named_and_stays_small(Density):
    X = pd.DataFrame({"id": [f"u{i}" for i in range(100_000)], "x": np.arange(100_000) % 7})
    with pytest.warns(UserWarning, match="'id' has a label of its own"):
        model = Density(n_estimators=1, n_latent_states=8, random_state=0).fit(X)
    assert sum(group.pack()[1].size for group in model.circuit_.as_graph.groups) < 100_000
    assert model.score(X) == pytest.approx(-np.log(700_000), abs=0.05)
    assert model.sample(100, realistic=False)["id"].isin(model.distribution("id").index).all()
    assert model.distribution("id").sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1,5", "2,25", "3,0"], "numbers as text.*decimal"),
        ([" 12 ", "13", " 7"], "numbers as text.*to_numeric"),
        ([1.5, 2, 7, "n/a", "n/a", "n/a", "n/a"], "numbers as text.*'n/a'.*na_values"),
        ([f"guest {i}" for i in range(60)], "a label of its own"),
        (["$1,200.50", "$3.00", "12%"], "numbers as text"),
        (["2024/01/05 10:00", "2024/02/01 11:30"], "dates as text.*to_datetime"),
        (["2024-01-05", "2024-02-01", "tbc"], "dates as text.*'tbc'.*ISO 8601"),
    ],
)
def test_numbers_and_dates_as_text_are_named(cells, message, recwarn):
    X = pd.DataFrame({"price": cells})
    SPNDensityEstimator(column_types="categorical").fit(X)
    assert not recwarn
    with pytest.warns(UserWarning, match=f"'price' (holds|has) {message}"):
        SPNDensityEstimator().fit(X)


def test_declared_types_read_plain_text_and_refuse_the_rest():
    X = pd.DataFrame({"n": [" 12 ", "13"], "day": ["2024-01-05", "2024-01-07"]}, dtype="string")
    model = MSPNDensityEstimator(column_types={"n": "count", 1: "datetime"})
    assert set(model.fit(X).sample(40, 0)["n"]) == {"12", "13"}
    with pytest.raises(ValueError, match="'n' must hold numbers, but holds '1,5'"):
        model.fit(X.assign(n=["1,5", "2"]))
    with pytest.raises(ValueError, match="'day' must hold datetimes"):
        model.fit(X.assign(day=["01/02/2024", "03/02/2024"]))


def test_polars_dtypes_survive_a_pickle():
    X = pl.DataFrame(
        {
            "enum": pl.Series(["a", "b", None] * 9, dtype=pl.Enum(["b", "a", "c"])),
            "single": pl.Series([1.5, None, 2.25] * 9, dtype=pl.Float32),
            "byte": pl.Series([None, 1, 5] * 9, dtype=pl.UInt8),
        }
    )
    model = pickle.loads(pickle.dumps(MSPNDensityEstimator(random_state=0).fit(X)))
    assert model.sample(4).schema == model.impute(X).schema == X.schema


def test_a_label_is_the_same_whether_it_was_read_as_text_or_as_a_number():
    text = MSPNDensityEstimator().fit(pd.DataFrame({"room": ["1", "2", "x", "y", "z"]}))
    assert_allclose(text.score_samples(pd.DataFrame({"room": [1, 2.0]})), np.log(0.2), atol=1e-6)
    numbers = MSPNDensityEstimator(column_types="categorical").fit([[7], [12]])
    assert_allclose(numbers.score_samples([["7"], ["12"]]), np.log(0.5), atol=1e-6)


@pytest.mark.parametrize("values", [pd.Categorical([1.5, 4, 2.5] * 9), [True, False, False] * 9])
def test_numbers_in_a_dtype_of_few_values_are_sampled_as_those(Density, values):
    X = pd.DataFrame({"x": values})
    drawn = Density(column_types="continuous").fit(X).sample(300, 0, realistic=False)
    assert drawn["x"].dtype == X["x"].dtype
    assert set(drawn["x"]) == set(values)


@pytest.mark.parametrize(
    "times",
    [
        ["2020-01-01"] * 70,
        [f"2020-03-{day % 28 + 1:02}" for day in range(60)] + ["9999-12-31"] * 10,
        ["2020-01-01T00:00:00.000001", "2020-01-01T00:00:00.000002"] * 35,
    ],
    ids=["constant", "sentinel", "microseconds"],
)
def test_awkward_times_are_summarised(Density, times):
    X = pd.DataFrame({"t": np.array(times, "M8[us]")})
    model = Density(random_state=0).fit(X)
    bins, commonest = model.distribution("t"), X["t"].value_counts(normalize=True)
    assert bins.sum() == pytest.approx(1)
    assert bins[commonest.index[0]] == pytest.approx(commonest.iloc[0], abs=0.05)
    assert model.describe().loc["t", "std"] >= pd.Timedelta(0)


def test_recurring_labels_past_the_limit_are_still_told_apart():
    label = np.repeat(np.arange(1020), 6)
    X = pd.DataFrame({"label": [f"sku {i}" for i in label], "odd": label % 2})
    with pytest.warns(UserWarning, match="1,020 labels"):
        model = MSPNDensityEstimator(
            structure="latent_tree", n_latent_states=4, random_state=0
        ).fit(X)
    assert (model.impute(X.assign(odd=np.nan))["odd"] == X["odd"]).mean() > 0.95


def test_attrs_may_hold_anything(table):
    plain, table = table, table.copy()
    table.attrs["units"] = np.arange(3)
    model = SPNClassifier(SPNDensityEstimator(structure="learnspn"), random_state=0)
    found, expected = (model.fit(X, X["age"] > 40).predict_proba(X) for X in (table, plain))
    assert_allclose(found, expected)
    density = SPNDensityEstimator(structure="learnspn").fit(table)
    assert len(density.sample(given=table)) == len(table)
    assert density.impute(table).attrs["units"].tolist() == [0, 1, 2]
