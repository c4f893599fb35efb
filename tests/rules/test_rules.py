"""Each table is built to keep a rule, so the construction says what its samples must be like."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import skspn

N = 1200


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fit(table, **params):
    model = skspn.MSPNDensityEstimator(structure="learnspn", random_state=0, **params)
    return model.fit(table)


def kinds(model):
    return set(model.rules_["kind"])


def bills(rng, n=N):
    net, tip = rng.lognormal(3, 0.6, n).round(2), rng.lognormal(1, 0.6, n).round(2)
    off = rng.uniform(0, 3, n).round(2)
    return pd.DataFrame({"total": (net + tip - off).round(2), "net": net, "tip": tip, "off": off})


def adds_up(rows):
    return np.isclose(rows["total"], rows["net"] + rows["tip"] - rows["off"])


def stays(rng, zone=None):
    start = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(700, size=N), "D")
    end = start + pd.to_timedelta(rng.integers(1, 8, N), "D")
    return pd.DataFrame({"start": start.tz_localize(zone), "end": end.tz_localize(zone)})


def towns(rng):
    town = rng.integers(60, size=N)
    return pd.DataFrame({"town": [f"t{t}" for t in town], "land": [f"c{t % 9}" for t in town]})


def in_its_land(rows):
    return rows["land"] == [f"c{int(town[1:]) % 9}" for town in rows["town"]]


def test_a_sum_is_listed_in_words_and_kept(rng):
    model = fit(bills(rng))
    (rule,) = model.rules_.query("kind == 'sum'").itertuples()
    assert (rule.description, rule.share) == ("total equals net + tip - off", 1)
    assert adds_up(model.sample(2000)).all()


@pytest.mark.parametrize(
    "given", [{"total": 30.0}, {"tip": 2.5}, {"total": pd.Interval(40, 50)}, {"net": 20, "off": 1}]
)
def test_a_sum_is_kept_under_a_condition(rng, given):
    rows = fit(bills(rng)).sample(300, given=given)
    assert adds_up(rows).all()
    for name, wanted in given.items():
        assert all(
            x in wanted if isinstance(wanted, pd.Interval) else x == wanted for x in rows[name]
        )


@pytest.mark.parametrize("strategy", ["auto", "median", "mpe", "sample"])
@pytest.mark.parametrize("hidden", [["total"], ["tip"], ["total", "net"]])
def test_imputed_cells_keep_a_sum(rng, strategy, hidden):
    table = bills(rng)
    holed = table[:50].assign(**dict.fromkeys(hidden, np.nan))
    filled = fit(table).impute(holed, strategy)
    assert adds_up(filled).all()
    assert filled.drop(columns=hidden).equals(holed.drop(columns=hidden))


def test_observed_cells_that_break_a_rule_stay(rng):
    table = bills(rng).assign(other=rng.normal(size=N))
    holed = table[:5].assign(total=12.0, other=np.nan)
    assert (fit(table).impute(holed)["total"] == 12).all()


def test_rules_change_no_score_and_no_exact_sample(rng):
    table = bills(rng)
    ruled, plain = fit(table), fit(table, rules=None)
    assert plain.rules_.empty
    assert list(plain.rules_) == ["kind", "columns", "description", "share"]
    assert np.array_equal(ruled.score_samples(table), plain.score_samples(table))
    assert ruled.sample(50, realistic=False).equals(plain.sample(50, realistic=False))
    assert adds_up(plain.sample(500)).mean() < 0.1


def test_a_few_errors_do_not_hide_a_rule(rng):
    table = bills(rng)
    table.loc[:3, "total"] += 7
    model = fit(table)
    assert model.rules_.query("kind == 'sum'")["share"].item() == pytest.approx(1 - 4 / N)
    assert 1 - adds_up(model.sample(10_000)).mean() == pytest.approx(4 / N, rel=0.5)
    assert adds_up(model.impute(table.assign(total=np.nan))).all()


def test_a_rule_is_found_among_holes_and_in_single_precision(rng):
    table = bills(rng).astype("float32")
    rows = fit(table.mask(rng.random(table.shape) < 0.1)).sample(500)
    assert np.allclose(rows["total"], rows["net"] + rows["tip"] - rows["off"], atol=1e-3)


def test_a_product_is_kept(rng):
    price, count = rng.lognormal(2, 0.5, N).round(2), rng.integers(1, 9, N)
    table = pd.DataFrame({"price": price, "count": count, "cost": (price * count).round(2)})
    rows = fit(table).sample(1000)
    assert np.allclose(rows["cost"], rows["price"] * rows["count"])


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_a_tight_difference_of_dates_keeps_its_distribution(rng, zone):
    rows = fit(stays(rng, zone)).sample(3000)
    nights = (rows["end"].dt.tz_localize(None) - rows["start"].dt.tz_localize(None)).dt.days
    shares = nights.value_counts(normalize=True)
    assert sorted(shares.index) == list(range(1, 8))
    assert np.allclose(shares, 1 / 7, atol=0.04)


def test_a_start_is_drawn_for_a_given_end(rng):
    rows = fit(stays(rng)).sample(200, given={"end": pd.Timestamp("2023-06-15")})
    assert (rows["end"] - rows["start"]).dt.days.between(1, 7).all()
    assert rows["start"].nunique() > 4


def test_a_loose_order_is_kept(rng):
    low, high = np.sort(rng.normal(size=(2, N)), axis=0)
    model = fit(pd.DataFrame({"low": low, "high": high}))
    assert "high is at least low" in set(model.rules_["description"])
    assert model.sample(3000).eval("high >= low").all()


def steps(rng):
    times = np.c_[rng.normal(50, 20, N), rng.exponential(3, (N, 3))].cumsum(axis=1).round(1)
    table = pd.DataFrame(times, columns=["ordered", "packed", "sent", "arrived"])
    table.loc[:1, "arrived"] = -40.0
    return table


def is_in_order(rows):
    return (np.diff(rows, axis=1) >= 0).all(axis=1)


def test_a_chain_of_orders_holds_together(rng):
    model = fit(steps(rng))
    assert is_in_order(model.sample(3000)).mean() > 0.995
    assert is_in_order(model.sample(300, given={"ordered": 50, "arrived": 50.5})).all()
    ends = steps(rng)[2:].assign(packed=np.nan, sent=np.nan)
    assert is_in_order(model.impute(ends)).all()


def test_exceptions_keep_their_share_and_are_no_copies(rng):
    paid = rng.lognormal(4, 0.5, 4500).round(2)
    part = np.where(np.arange(4500) % 150, rng.random(4500), 1.3)
    table = pd.DataFrame({"paid": paid, "refund": (paid * part).round(2)})
    exceptions = fit(table).sample(20_000).query("refund > paid")
    assert len(exceptions) / 20_000 == pytest.approx(1 / 150, rel=0.4)
    assert exceptions.merge(table).empty


def test_a_look_up_is_kept_in_both_directions(rng):
    model = fit(towns(rng))
    assert model.rules_["description"].tolist() == ["land follows from town"]
    assert in_its_land(model.sample(2000)).all()
    assert in_its_land(model.sample(200, given={"land": "c4"})).all()
    assert model.impute(pd.DataFrame({"town": ["t11"], "land": [None]}))["land"].item() == "c2"


def test_a_curve_is_kept(rng):
    x = rng.lognormal(size=N)
    rows = fit(pd.DataFrame({"x": x, "log": np.log(x)})).sample(1000)
    errors = abs(rows["log"] - np.log(rows["x"]))
    assert errors.quantile(0.99) < 0.01
    assert errors.max() < 0.05  # between the few rows of a tail


def test_equality_keeps_its_share(rng):
    bill = rng.lognormal(7, 1, N).round()
    paid = np.where(rng.random(N) < 0.45, bill, (bill * rng.random(N)).round())
    model = fit(pd.DataFrame({"bill": bill, "paid": paid}))
    rows = model.sample(4000)
    assert "equality" in kinds(model)
    assert (rows["paid"] == rows["bill"]).mean() == pytest.approx(np.mean(paid == bill), abs=0.04)
    assert (rows["paid"] <= rows["bill"]).all()


@pytest.mark.parametrize("decimals", [0, 1, 6])
def test_a_group_keeps_its_range(rng, decimals):
    score = rng.uniform(0, 99, N).round(decimals)
    model = fit(
        pd.DataFrame({"score": score, "grade": pd.cut(score, [-1, 30, 70, 99], labels=[*"CBA"])})
    )
    rows = model.sample(3000)
    is_near_an_end = (rows["score"] - 50).abs().between(19.5, 20.5)
    assert (
        (rows["grade"] == pd.cut(rows["score"], [-1, 30, 70, 99], labels=[*"CBA"])) | is_near_an_end
    ).all()
    assert len(model.rules_) == 1


def test_opening_hours_are_on_the_local_clock(rng):
    days = pd.to_datetime(rng.choice(pd.bdate_range("2023-01-02", periods=400), N))
    calls = days + pd.to_timedelta(rng.integers(8 * 3600, 14 * 3600, N), "s")
    model = fit(pd.DataFrame({"call": calls.tz_localize("America/New_York")}))
    assert model.rules_["description"].tolist() == [
        "call falls on Monday to Friday, from 8:00 to 14:00"
    ]
    drawn = model.sample(2000)["call"].dt
    assert (drawn.hour.between(8, 13) & (drawn.day_of_week < 5)).all()


def test_round_numbers_keep_their_shares(rng):
    unit = rng.choice([1, 100, 1000], N, p=[0.4, 0.3, 0.3])
    pay = (rng.lognormal(10.8, 0.5, N) / unit).round() * unit
    drawn = fit(pd.DataFrame({"pay": pay})).sample(5000)["pay"]
    for own in 100, 1000:
        assert np.mean(drawn % own == 0) == pytest.approx(np.mean(pay % own == 0), abs=0.04)


def test_a_number_that_is_round_by_chance_is_not_copied(rng):
    before = rng.lognormal(12, 0.8, N).round()
    after = before + rng.normal(0, 300, N).round()
    unit = rng.choice([1, 5], (2, N), p=[0.85, 0.15])
    table = pd.DataFrame((np.array([before, after]) / unit).round().T * unit.T).astype(int)
    model = fit(table.set_axis(["before", "after"], axis=1))
    assert {"difference", "heaping"} <= kinds(model)
    assert np.isin(model.sample(2000), table).mean() < 0.06


def test_shuffled_columns_and_few_rows_give_no_rule(rng):
    table = pd.concat([bills(rng), stays(rng), towns(rng)], axis=1)
    assert kinds(fit(table)) == {"sum", "difference", "function"}
    assert fit(table.apply(lambda cells: rng.permutation(cells))).rules_.empty
    assert fit(table[:30]).rules_.empty


def test_weights_count_as_repeated_rows(rng):
    table, weights = bills(rng, 400), rng.integers(0, 3, 400)
    table.loc[weights == 0, "total"] += 5
    model = skspn.MSPNDensityEstimator(structure="learnspn", random_state=0)
    weighted = model.fit(table, sample_weight=weights).rules_
    assert "sum" in set(weighted["kind"])
    assert weighted.equals(fit(table.loc[table.index.repeat(weights)]).rules_)


def test_new_rows_that_break_a_rule_end_it(rng):
    model = fit(bills(rng))
    assert "sum" in kinds(model.partial_fit(bills(rng)))
    assert "sum" not in kinds(model.partial_fit(bills(rng).eval("total = total + tip")))


def test_rules_are_stored(rng, tmp_path):
    table = pd.concat([bills(rng), stays(rng), towns(rng)], axis=1)
    model = fit(table.assign(tip=table["tip"].mask(table["land"] == "c1")))
    skspn.save(model, tmp_path / "model.skspn")
    for opened in skspn.load(tmp_path / "model.skspn"), pickle.loads(pickle.dumps(model)):
        assert opened.rules_.equals(model.rules_)
        assert opened.sample(100, missing=True).equals(model.sample(100, missing=True))


@pytest.mark.parametrize("value", ["on", True, []])
def test_an_unknown_value_of_rules_is_refused(rng, value):
    with pytest.raises((TypeError, ValueError), match="rules"):
        fit(bills(rng, 60), rules=value)


def test_blanks_fall_where_and_as_often_as_they_did(rng):
    married, together = rng.random(N) < 0.4, rng.random(N) < 0.2
    table = pd.DataFrame(
        {
            "married": married,
            "partner": np.where(married, rng.normal(45, 9, N), np.nan),
            "a": np.where(together, np.nan, rng.normal(size=N)),
            "b": np.where(together, None, rng.choice(["x", "y"], N)),
        }
    )
    model = fit(table)
    rows = model.sample(4000, missing=True)
    assert (rows["partner"].isna() != rows["married"]).all()
    assert (rows["a"].isna() == rows["b"].isna()).all()
    assert rows["a"].isna().mean() == pytest.approx(together.mean(), abs=0.03)
    assert model.sample(200).notna().all(axis=None)
    assert (model.sample(50, given={"a": 0.5}, missing=True)["a"] == 0.5).all()


@pytest.mark.parametrize("dtype", [object, "string", "category", "polars"])
def test_identifiers_are_never_handed_out(rng, dtype):
    real = {"mail": [f"user{i}@example.org" for i in range(300)], "x": rng.normal(size=300)}
    table = pl.DataFrame(real) if dtype == "polars" else pd.DataFrame(real).astype({"mail": dtype})
    with pytest.warns(UserWarning, match="'mail'.*placeholders") as caught:
        model = fit(table)
    holed = pd.DataFrame({"mail": [None, "user3@example.org", None], "x": 0.5})
    filled = model.impute(holed)["mail"].tolist()
    made_up = [*model.sample(500)["mail"], filled[0], filled[2]]
    assert len(caught) == 1
    assert filled[1] == "user3@example.org"
    assert len(set(made_up)) == 502
    assert all(text.startswith("<made up ") for text in made_up)


def test_a_declared_column_of_labels_is_no_identifier():
    table = pd.DataFrame({"code": [f"c{i}" for i in range(100)]})
    model = fit(table[:99], column_types="categorical")
    assert model.sample(50)["code"].isin(table["code"]).all()


def test_rows_and_not_their_weights_make_an_identifier():
    panel = pd.DataFrame({"land": [f"land {i // 3}" for i in range(120)]})
    assert fit(panel).sample(50)["land"].isin(panel["land"]).all()
    with pytest.warns(UserWarning, match="placeholders"):
        model = fit(panel).fit(panel[::3], sample_weight=np.full(40, 250))
    assert not model.sample(50)["land"].isin(panel["land"]).any()


def test_the_search_in_a_small_table_takes_little_memory(traced):
    X = np.random.default_rng(0).normal(size=(100, 1))
    assert traced(lambda: skspn.MSPNDensityEstimator(structure="learnspn").fit(X))[1] < 20e6
