"""Times as text, periods and times of day, against the same times in pandas' own dtypes."""

import datetime as dt

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import skspn
from skspn.columns import _tallies
from skspn.plot import SyntheticDataDisplay

SECONDS = np.random.default_rng(0).uniform(0, 3e7, 120)
TIMES = pd.Series(pd.Timestamp("2022-01-01") + pd.to_timedelta(SECONDS, "s")).dt.floor("us")


def fit(table, **options):
    return skspn.MSPNDensityEstimator(structure="learnspn", random_state=0, **options).fit(table)


def shapes(text):
    return set(text.dropna().str.replace(r"\d", "0", regex=True))


@pytest.mark.parametrize(
    ("form", "cut", "offset"),
    [
        ("%Y-%m", 99, ""),
        ("%Y-%m-%d", 99, ""),
        ("%Y-%m-%d %H:%M", 99, ""),
        ("%Y-%m-%dT%H:%M:%S", 99, "Z"),
        ("%Y-%m-%dT%H:%M:%S.%f", 23, "-0330"),
        ("%Y-%m-%d %H:%M:%S.%f", 99, "+05:30"),
        ("%Y-%m-%dT%H:%M:%S.%f0", 99, ""),
        ("%Y-%m-%d %H:%M:%S", 99, "-05"),
    ],
)
@pytest.mark.filterwarnings("error::UserWarning")
def test_iso_text_is_the_time_that_it_spells_and_comes_back_so(form, cut, offset):
    text = (TIMES.dt.strftime(form).str[:cut] + offset).mask(TIMES.index % 9 == 0)
    X, parsed = (
        pd.DataFrame({"t": text}),
        pd.DataFrame({"t": pd.to_datetime(text, format="ISO8601")}),
    )
    model, twin = fit(X), fit(parsed)
    assert_allclose(model.score_samples(X), twin.score_samples(parsed))
    assert_allclose(model.score_samples(parsed), twin.score_samples(X))
    assert model.expectation("t") == twin.expectation("t")
    drawn = model.sample(50)["t"]
    assert pd.to_datetime(drawn, format="ISO8601").tolist() == twin.sample(50)["t"].tolist()
    assert shapes(drawn) == shapes(model.impute(X)["t"]) == shapes(text)
    assert drawn.str.endswith(offset).all()


def test_offsets_that_change_with_the_season_and_fractions_that_are_left_out():
    times = TIMES.dt.floor("500ms").dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin")
    X = pd.DataFrame({"t": [time.isoformat() for time in times]})
    model = fit(X)
    assert_allclose(model.score_samples(X), fit(times.to_frame("t")).score_samples(X))
    assert shapes(model.sample(50)["t"]) == {"0000-00-00T00:00:00.000000+00:00"}
    assert model.sample(given=X)["t"].equals(X["t"])


@pytest.mark.parametrize(
    "cells",
    [
        ["2021", "2022"],
        ["20210301", "20210302"],
        ["1234-56", "1234-57"],
        ["1234-05", "1234-06"],
        ["2011-12", "2012-13"],
        ["2021-03-01", "2021-02-30"],
        ["2021-03-01", "n/a"],
        ["2021-03-01", "now"],
        ["2021-03-01T10:00", "2021-03-01T11:00Z"],
        ["01/03/2021", "02/03/2021"],
        ["10:15", "45:30"],
        [dt.time(9, tzinfo=dt.UTC), dt.time(10, tzinfo=dt.UTC)],
        pd.Categorical(["2021-03-01", "2021-03-02"]),
    ],
    ids=lambda cells: str(cells[1]),
)
@pytest.mark.filterwarnings("ignore:.*as text")
def test_what_is_not_plainly_a_time_stays_a_label(cells):
    assert fit(pd.DataFrame({"t": cells})).column_types_ == {"t": "categorical"}


def test_a_declared_type_overrules_iso_text():
    X = pd.DataFrame({"t": TIMES.dt.strftime("%Y-%m-%d")})
    assert fit(X, column_types="categorical").sample(50, realistic=False)["t"].isin(X["t"]).all()
    dense = fit(X, column_types="continuous")
    assert dense.probability({"t": X["t"][0]}) == 0
    assert shapes(dense.sample(50)["t"]) == {"0000-00-00"}
    drawn = fit(X.astype("category"), column_types="datetime").sample(50)["t"]
    assert drawn.isin(X["t"]).all()


@pytest.mark.skipif(pd.__version__ < "3", reason="reads text as nanoseconds, which end in 2262")
def test_text_keeps_four_digits_in_its_year():
    X = pd.DataFrame({"t": ["9999-12-31", "9999-12-29", "9999-12-28"] * 5})
    assert fit(X).sample(500, realistic=False)["t"].str.fullmatch(r"9999-\d\d-\d\d").all()


@pytest.mark.parametrize("freq", ["Y", "Q-MAR", "M", "W", "D", "h"])
def test_each_period_has_its_share(freq):
    periods = pd.period_range("2015-01", periods=4, freq=freq)
    model = fit(pd.DataFrame({"t": periods.repeat([9, 3, 3, 5])}))
    shares = [model.probability({"t": period}) for period in periods]
    assert_allclose(shares, [0.45, 0.15, 0.15, 0.25], atol=0.12)
    around = pd.period_range(periods[0] - 40, periods=84, freq=freq).tolist()
    assert model.probability({"t": around}) == pytest.approx(1)
    with pytest.raises(ValueError, match="'t' was fitted with periods of"):
        model.probability({"t": pd.Period("2015-01", "min")})


@pytest.mark.parametrize("as_text", [False, True])
def test_times_of_day_are_measured_from_midnight(as_text):
    times = TIMES.dt.floor("min")
    X = pd.DataFrame({"t": times.dt.strftime("%H:%M") if as_text else times.dt.time})
    durations = pd.DataFrame({"t": times - times.dt.normalize()})
    model, twin = fit(X), fit(durations)
    assert_allclose(model.score_samples(X), twin.score_samples(durations))
    assert model.quantile("t", 0.5) == twin.quantile("t", 0.5)
    morning = pd.Interval(pd.Timedelta(0), pd.Timedelta(hours=12))
    assert model.probability({"t": morning}) == pytest.approx((times.dt.hour < 12).mean(), abs=0.05)
    assert model.sample(given={"t": dt.time(9, 5)})["t"][0] == (
        "09:05" if as_text else dt.time(9, 5)
    )
    assert np.isfinite(model.score(model.sample(500, realistic=False)))


@pytest.fixture
def times():
    return pd.DataFrame(
        {
            "text": TIMES.dt.strftime("%Y-%m-%dT%H:%MZ"),
            "time": TIMES.dt.floor("s").dt.time,
            "period": TIMES.dt.to_period("M"),
        }
    ).mask(np.arange(120)[:, None] % 9 == np.arange(3))


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table], ids=["polars", "arrow"])
def test_other_frames_keep_their_times(times, convert):
    X = convert(times[["text", "time"]])
    model = fit(X)
    assert set(model.column_types_.values()) == {"datetime"}
    for result in model.impute(X), model.sample(5):
        assert pl.DataFrame(result).schema == pl.DataFrame(X).schema
        assert shapes(pd.Series(pl.DataFrame(result)["text"].to_list())) == {"0000-00-00T00:00Z"}


def test_times_are_reported_and_drawn(times):
    drawn = fit(times).sample(120)
    assert skspn.synthetic_report(times, drawn).columns.notna().all(axis=None)
    display = SyntheticDataDisplay.from_samples(times, drawn, x="text", y="time", hue="period")
    assert display.axes_[0].get_ylabel() == "time (seconds)"


def test_a_collection_pools_times_as_text_like_other_times(monkeypatch):
    monkeypatch.setattr(_tallies, "_QUANTILES", 8)
    monkeypatch.setattr("skspn.columns._labels.MAX_LABELS", 50)
    X = pd.DataFrame({"t": TIMES.dt.strftime("%Y-%m-%d %H:%M:%S")})
    parts = dd.from_pandas(X, 3)
    model = fit(parts)
    assert abs(model.expectation("t") - TIMES.mean()) < pd.Timedelta(days=10)
    assert_allclose(model.score_samples(parts).compute(), model.score_samples(X))
