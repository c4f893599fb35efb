"""Each table is built from a linear relation, which must be found as built and kept."""

import numpy as np
import pandas as pd
import pytest

import skspn

N = 600
SHARES = np.array([0.5, 0.25, 0.15, 0.07, 0.03])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fit(table):
    return skspn.MSPNDensityEstimator(structure="learnspn", random_state=0).fit(table)


def sums(model):
    return model.rules_.query("kind == 'sum'")["description"].tolist()


def dummies(rng, prefix, shares=SHARES, dtype=int, n=N):
    return pd.get_dummies(rng.choice(len(shares), n, p=shares), prefix=prefix, dtype=dtype)


@pytest.mark.parametrize("dtype", [int, bool])
def test_a_table_of_dummies_keeps_its_groups_and_their_shares(rng, dtype):
    table = dummies(rng, "a", dtype=dtype).join(dummies(rng, "b", np.full(12, 1 / 12), dtype))
    model = fit(table)
    for rows in model.sample(1000, given={"a_0": dtype(0), "b_3": dtype(1)}), model.sample(6000):
        assert all((rows.filter(like=group).sum(axis=1) == 1).all() for group in "ab")
    assert np.allclose(rows.mean(), table.mean(), atol=0.02)
    assert [text[-9:] for text in sums(model)] == [" equals 1"] * 2


def test_a_group_is_found_with_a_rare_dummy_and_wrong_rows(rng):
    table = dummies(rng, "a", [0.4, 0.3, 0.2, 0.094, 0.006], n=2000).assign(x=rng.normal(size=2000))
    table.iloc[:8, :2] = 1
    (rule,) = fit(table).rules_.query("kind == 'sum'").itertuples()
    assert set(rule.columns) == set(table.columns[:5])
    assert rule.share == pytest.approx(1 - 8 / 2000)


@pytest.mark.parametrize("strategy", ["auto", "median", "mpe", "sample"])
def test_imputed_dummies_are_one_hot_and_follow_the_row(rng, strategy):
    table = dummies(rng, "a", np.full(4, 0.25), float)
    table["x"] = 20 * (table["a_0"] + table["a_1"]) + rng.normal(size=N)
    holed = table.copy()
    holed.iloc[:100, :4] = holed.iloc[100:200, 1:3] = np.nan
    filled = fit(table).impute(holed, strategy)
    assert (filled.iloc[:, :4].sum(axis=1) == 1).all()
    assert (filled["a_0"] + filled["a_1"] == (table["x"] > 10))[:100].mean() > 0.95
    assert filled.where(holed.notna()).equals(holed)


@pytest.mark.parametrize(("decimals", "slack"), [(12, 1e-6), (1, 0.101)])
def test_shares_add_to_a_hundred(rng, decimals, slack):
    table = pd.DataFrame(100 * rng.dirichlet([3, 2, 4], N), columns=[*"abc"]).round(decimals)
    model = fit(table)
    rows = model.sample(2000)
    for found in rows, model.impute(table.assign(a=np.nan, c=np.nan)):
        assert np.allclose(found.sum(axis=1), 100, rtol=0, atol=slack)
    assert (rows >= 0).all(axis=None)
    assert np.allclose(rows.mean(), table.mean(), atol=1.5)


def test_a_weighted_sum_is_solved_for_its_finest_term(rng):
    table = pd.DataFrame({"seconds": rng.integers(0, 60, N), "minutes": rng.integers(0, 30, N)})
    table["elapsed"] = 60 * table["minutes"] + table["seconds"]
    model = fit(table)
    assert sums(model) == ["elapsed equals seconds + 60 * minutes"]
    filled = model.impute(table.assign(minutes=np.nan, seconds=np.nan))
    for rows in model.sample(500), model.sample(100, given={"elapsed": 754}), filled:
        assert rows.eval("elapsed == 60 * minutes + seconds").all()


def test_factors_are_found_through_rounding_and_outlying_errors(rng):
    table = pd.DataFrame(rng.lognormal(3, 0.6, (N, 3)).round(2), columns=["net", "tip", "other"])
    table["gross"] = (1.19 * table["net"] + table["tip"] + 2.5).round(2)
    table.loc[:1, "gross"], table.loc[2:3, "net"] = 0, 99_999
    with pytest.warns(UserWarning, match="99999"):
        model = fit(table)
    assert sums(model) == ["gross equals 1.19 * net + tip plus 2.5"]


def test_a_subtotal_and_a_total_of_many_terms_hold_together(rng):
    parts = pd.DataFrame(rng.integers(0, 50, (N, 20))).add_prefix("p")
    table = parts.assign(subtotal=parts.iloc[:, :3].sum(axis=1), total=parts.sum(axis=1))
    rows = fit(table).sample(500)
    assert rows["subtotal"].equals(rows.iloc[:, :3].sum(axis=1))
    assert rows["total"].equals(rows.iloc[:, :20].sum(axis=1))


def test_a_count_of_days_adds_to_a_date(rng):
    start = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(700, size=N), "D")
    nights = rng.integers(1, 8, N)
    table = pd.DataFrame({"start": start, "nights": nights})
    rows = fit(table.assign(end=start + pd.to_timedelta(nights, "D"))).sample(500)
    assert ((rows["end"] - rows["start"]).dt.days == rows["nights"]).all()


def test_sparse_bits_give_no_rule(rng):
    assert fit(pd.DataFrame(rng.random((300, 40)) < 0.01)).rules_.empty
