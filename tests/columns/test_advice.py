"""A badly read table gets one warning that names its cause, and a clean one gets none."""

import io
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

import skspn

CLEAN = skspn.datasets.make_mixed_table(200, missing=0, random_state=0)[["age", "job", "income"]]
CSV = CLEAN.to_csv(index=False)
DAYS = pd.date_range("2024-01-01", periods=200)


def fit(table, **options):
    return skspn.MSPNDensityEstimator(structure="learnspn", **options).fit(table)


def said(work):
    with warnings.catch_warnings(record=True, action="always") as caught:
        work()
    return [str(warning.message) for warning in caught]


def read(text):
    return pd.read_csv(io.StringIO(text))


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (read(CLEAN.to_csv(index=False, sep=";")), ["separator", "sep=';'"]),
        (read(CLEAN.to_csv(index=False, sep=";", decimal=",")), ["separator"]),
        (read(CLEAN.to_csv(index=False, sep="\t")), ["separator"]),
        (read("Customers,,\n" + CSV), ["'Customers'", "skiprows"]),
        (read("Customers,,\n,,\n" + CSV), ["'Customers'", "skiprows"]),
        (read("Customers\n" + CSV), ["'Customers'", "skiprows"]),
        (read(CSV + ",,\n" * 3), ["3 rows are empty", "dropna"]),
        (read(CLEAN.to_csv()), ["'Unnamed: 0'", "index_col"]),
        (CLEAN.assign(customer=np.random.default_rng(0).permutation(200) + 7000), ["'customer'"]),
        (CLEAN.assign(day=DAYS.strftime("%d %b %Y")), ["'day'", "to_datetime"]),
        (CLEAN.assign(day=DAYS.strftime("%B %d, %Y")), ["'day'", "to_datetime"]),
        (CLEAN.assign(day=DAYS.strftime("%d-%b-%y")), ["'day'", "to_datetime"]),
        (CLEAN.assign(age=CLEAN.age.map("{} years".format)), ["'age'", "unit 'years'"]),
        (
            CLEAN.assign(job=CLEAN.job.mask(CLEAN.age > 45, CLEAN.job.str.title() + " ")),
            ["'job'", "case"],
        ),
        (CLEAN.assign(job=["caf\u00e9", "cafe\u0301"] * 100), ["'job'", "str.normalize"]),
        (CLEAN.assign(age=CLEAN.age.mask(CLEAN.index < 4, -999)), ["'age'", "na_values=[-999]"]),
    ],
)
def test_a_bad_read_gets_one_warning_with_its_cause(table, words):
    (message,) = said(lambda: fit(table))
    assert all(word in message for word in words), message


@pytest.mark.parametrize(
    "table",
    [
        CLEAN,
        CLEAN.mask(np.random.default_rng(0).random(CLEAN.shape) < 0.3),
        CLEAN.assign(term=["36 months", "60 months"] * 100, case=list("aA") * 100),
        CLEAN.assign(month=DAYS.strftime("%b"), score=np.arange(200) % 100),
        CLEAN.set_index(["age", "income"]).reset_index(),
    ],
)
def test_a_clean_table_gets_none(table):
    assert said(lambda: fit(table).score_samples(table)) == []


def test_a_declared_type_is_taken_at_its_word():
    table = CLEAN.assign(row=np.arange(200), day=DAYS.strftime("%d %b %Y"))
    assert said(lambda: fit(table, column_types={"row": "count", "day": "categorical"})) == []


def test_a_query_that_was_probably_not_meant_is_pointed_out():
    model = fit(CLEAN)
    (message,) = said(lambda: model.score_samples(CLEAN.assign(job=CLEAN.job.str.upper())))
    assert "'job' holds only labels" in message
    assert (
        said(lambda: model.score_samples(CLEAN.assign(job=CLEAN.job.mask(CLEAN.index < 9, "x"))))
        == []
    )
    (message,) = said(lambda: model.expectation("age", {"job": None}))
    assert "'job' is given as None" in message


def test_what_never_had_a_meaning_is_refused():
    with pytest.raises(ValueError, match="collect"):
        fit(pl.LazyFrame({"x": [1.0, 2.0]}))
    with pytest.raises(ValueError, match="device"):
        fit(CLEAN, device="banana")


def test_advice_on_a_long_scored_table_takes_little_memory(traced):
    model = fit(CLEAN)
    long = pd.concat([CLEAN.assign(job=CLEAN.job.str.upper())] * 5000, ignore_index=True)
    half = long[: len(long) // 2]

    def peak(table):
        (message,), used = traced(lambda: said(lambda: model.score_samples(table)))
        assert "'job'" in message
        return used

    peak(half)  # loads the kernels
    assert peak(long) - peak(half) < 10 * len(half)  # a score takes 8 bytes


@pytest.mark.parametrize(
    "last",
    [
        {"age": CLEAN.age.sum(), "job": "Total", "income": CLEAN.income.sum()},
        {"age": CLEAN.age.mean(), "income": round(CLEAN.income.sum())},
    ],
)
def test_a_row_of_totals_is_named(last):
    table = pd.concat([CLEAN, pd.DataFrame([last])], ignore_index=True)
    later = fit(CLEAN, column_types={"age": "continuous", "income": "continuous"})
    for work in (
        lambda: fit(table),
        lambda: fit(table.to_numpy()),
        lambda: fit(dd.from_pandas(table, 3)),
        lambda: later.partial_fit(table.assign(job="clerk")),
    ):
        assert "last row holds column totals" in said(work)[0]


def test_a_sum_by_chance_among_sparse_counts_is_no_total():
    counts = np.random.default_rng(0).poisson(2, (40, 4))
    counts[:, 0] = [1, 1, 1, *[0] * 36, 3]
    assert said(lambda: fit(counts)) == []
