"""A far date that marks open contracts is drawn as itself, and no date appears around it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator

import skspn

N = 600
FIRST, LAST = np.datetime64("2021-01-04", "s"), np.datetime64("2023-06-01", "s")


def contracts(never, share, resolution="D"):
    """Return contracts that end on Monday to Thursday, and are mostly open if the rent is high."""
    rng = np.random.default_rng(0)
    days = 7 * rng.integers(110, size=N) + rng.integers(4, size=N)
    ends = FIRST + days.astype("m8[D]")
    if resolution == "s":
        ends += rng.integers(9 * 3600, 17 * 3600, N)
    is_open = np.arange(N) < share * N
    ends = np.where(is_open, np.datetime64(never, "s"), ends)
    return pd.DataFrame({"ends": ends, "rent": rng.normal(900, 90, N) + 300 * is_open})


def fit(table):
    return skspn.MSPNDensityEstimator(structure="learnspn", random_state=0).fit(table)


def is_real(ends, never):
    return ends.between(FIRST, LAST) | (ends == np.datetime64(never, "s"))


@pytest.mark.parametrize(
    ("never", "share", "resolution"),
    [
        ("9999-12-31", 0.3, "D"),
        ("9999-12-31T23:59:59", 0.7, "s"),
        ("1900-01-01", 0.015, "D"),
        ("2099-12-31", 0.1, "s"),
    ],
)
def test_a_placeholder_keeps_its_share_and_is_never_averaged(never, share, resolution):
    table = contracts(never, share, resolution)
    model = fit(table)
    ends = model.sample(3000)["ends"]
    assert is_real(ends, never).all()
    assert (ends == np.datetime64(never, "s")).mean() == pytest.approx(share, abs=0.03, rel=0)
    assert (ends[ends.between(FIRST, LAST)].dt.day_of_week < 4).all()
    assert is_real(model.sample(3000, realistic=False)["ends"], never).mean() > 0.97
    holed = table.assign(ends=table["ends"].mask(np.ones(N, bool)))
    filled = model.impute(holed)["ends"]
    assert is_real(filled, never).all()
    assert (filled.between(FIRST, LAST) == table["ends"].between(FIRST, LAST)).mean() > 0.9


def test_a_stay_keeps_its_length_beside_open_ones():
    table = contracts("9999-12-31", 0).rename(columns={"ends": "starts"})
    ends = table["starts"].to_numpy() + (1 + np.arange(N) % 7).astype("m8[D]")
    never = np.datetime64("9999-12-31", "s")
    rows = fit(table.assign(ends=np.where(np.arange(N) % 5, ends, never))).sample(2000)
    is_open = rows["ends"] == never
    assert is_open.mean() == pytest.approx(0.2, abs=0.04)
    assert (rows["ends"] - rows["starts"])[~is_open].dt.days.between(1, 7).mean() > 0.98


def test_further_rows_leave_the_void_empty():
    table = contracts("9999-12-31", 0.3)
    model = fit(table).partial_fit(table[::3])
    assert is_real(model.sample(2000)["ends"], "9999-12-31").all()


def test_a_predicted_date_is_never_averaged():
    table = contracts("9999-12-31", 0.3)
    model = skspn.SPNRegressor(FrozenEstimator(fit(table)), target="ends").fit(table[["rent"]])
    assert is_real(pd.Series(model.predict(table[["rent"]])), "9999-12-31").all()
