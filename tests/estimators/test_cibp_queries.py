"""Conditional scores, samples and imputations, against sums over the model's own scores."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import stats
from sklearn.exceptions import NotFittedError

from skspn import CIBPBeliefNetwork
from skspn.datasets import make_ring

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

GRID = np.linspace(-2, 2, 801)


def fit(X, **parameters):
    defaults = {"n_iter": 60, "n_chains": 2, "n_networks": 3, "random_state": 0}
    return CIBPBeliefNetwork(**defaults | parameters).fit(X)


@pytest.fixture(scope="module")
def ring_model():
    return fit(pd.DataFrame(make_ring(400, random_state=0), columns=["x", "y"]))


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    size = rng.normal(size=400)
    return pd.DataFrame(
        {
            "weight": np.round(np.exp(size / 2 + rng.normal(0, 0.1, 400)), 2),
            "legs": np.minimum(rng.poisson(3 * np.exp(size / 2)), 6),
            "large": size + rng.normal(0, 0.3, 400) > 0.5,
            "planet": 3,
        }
    )


@pytest.fixture(scope="module")
def model(table):
    return fit(table)


def shares_of_y(model, x):
    density = np.exp(model.score_samples(pd.DataFrame({"x": x, "y": GRID})))
    return density / density.sum()


def distance(draws, shares):
    return stats.kstest(draws, lambda y: np.interp(y, GRID, np.cumsum(shares))).statistic


def test_a_conditional_score_integrates_to_one(ring_model):
    rows = pd.DataFrame({"x": 0.6, "y": GRID})
    density = np.exp(ring_model.conditional_score_samples(rows, "x"))
    assert np.trapezoid(density, GRID) == pytest.approx(1, abs=0.03)
    assert_array_equal(ring_model.conditional_score_samples(rows[:3], ["x", 1]), 0)
    assert_array_equal(
        ring_model.conditional_score_samples(rows[:3], []), ring_model.score_samples(rows[:3])
    )


def test_a_stray_value_costs_only_where_it_is_not_given(model, table):
    row = table[:1].assign(legs=-1)
    assert model.conditional_score_samples(row, "legs") > -10
    assert model.conditional_score_samples(row, "weight") < -20


@pytest.mark.parametrize(
    "given",
    [{"x": 0.6}, pd.DataFrame({"x": [0.6]}), pd.DataFrame({"x": np.full(2000, 0.6)})],
    ids=["dict", "one row", "table"],
)
def test_conditional_samples_follow_the_scores(ring_model, given):
    rows = ring_model.sample(2000, given=given, realistic=False)
    assert (rows.x == 0.6).all()
    assert distance(rows.y, shares_of_y(ring_model, 0.6)) < 0.04


def test_a_list_of_real_values_counts_each_with_its_density(model, table):
    values = [0.8, 2.0]
    rows = pd.DataFrame({"weight": values}).reindex(columns=table.columns)
    density = np.exp(model.score_samples(rows))
    drawn = model.sample(3000, given={"weight": values}).weight
    assert set(drawn) == set(values)
    assert (drawn == 2.0).mean() == pytest.approx(density[1] / density.sum(), abs=0.02)
    assert (drawn[:300] == 2.0).any(), "the cases must be shuffled"


@pytest.mark.parametrize(
    ("given", "query"),
    [
        ({"legs": [0, 1, 5], "large": False}, "legs in (0, 1, 5) and not large"),
        ({"weight": [pd.Interval(0, 0.6), pd.Interval(1.5, np.inf)]}, "~(0.6 < weight <= 1.5)"),
    ],
)
def test_conditions_give_what_rejection_gives(model, given, query):
    kept = model.sample(40_000, realistic=False).query(query)
    drawn = model.sample(4000, given=given, realistic=False)
    assert len(drawn.query(query)) == 4000
    for name in ("weight", "legs", "large"):
        assert stats.ks_2samp(drawn[name] * 1.0, kept[name] * 1.0).statistic < 0.04


def test_realistic_samples_keep_to_the_range_and_the_lattice(model, table):
    for given in (None, {"large": True}, table[["large"]]):
        rows = model.sample(400, given=given)
        assert rows.legs.between(0, 6).all()
        assert rows.weight.between(table.weight.min(), table.weight.max()).all()
        assert_allclose(rows.weight, rows.weight.round(2), atol=1e-12)
    scored = model.sample(2000, realistic=False)
    assert scored.legs.max() > 6
    assert (scored.weight != scored.weight.round(2)).all()


def test_a_condition_may_ask_for_more_than_was_seen(model):
    assert (model.sample(20, given={"legs": pd.Interval(8, 12)}).legs > 8).all()


def test_a_warm_start_widens_the_range(table):
    model = fit(table.query("legs < 4"), warm_start=True, n_iter=20)
    assert model.sample(2000).legs.max() == 3
    assert model.fit(table).sample(2000).legs.max() > 3


def test_a_table_keeps_its_index_and_its_cells(model, table):
    given = table[["legs", "weight"]][10:20].assign(weight=lambda t: t.weight.where(t.legs > 2))
    rows = model.sample(given=given)
    assert_frame_equal(rows[given.columns].where(given.notna()), given)
    assert rows.dtypes.equals(table.dtypes)
    assert rows.notna().all(axis=None)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"given": {"planet": 4}}, "zero density.*'planet'"),
        ({"given": {"legs": -1}}, "zero density.*'legs'"),
        ({"given": {"legs": 0.5}}, "zero density.*'legs'"),
        ({"given": {"wings": 2}}, "no column 'wings'"),
        ({"given": {"weight": np.linspace(1, 2, 5000)}}, "combinations of values of 'weight'"),
        ({"given": [1, 2]}, "given must be a dict or a table"),
        ({"given": pd.DataFrame({"legs": [1, 2]}), "n_samples": 3}, "n_samples is 3"),
        ({"realistic": "no"}, "realistic"),
    ],
)
def test_a_bad_request_for_samples_is_named(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        model.sample(**arguments)


def test_each_strategy_gives_its_summary_of_the_conditional(ring_model):
    rows = pd.DataFrame({"x": [0.97, 0.0], "y": np.nan})
    at_the_side, in_the_middle = (shares_of_y(ring_model, x) for x in rows.x)
    assert ring_model.impute(rows).y[0] == pytest.approx(at_the_side @ GRID, abs=0.05)
    median = GRID[np.searchsorted(np.cumsum(at_the_side), 0.5)]
    assert ring_model.impute(rows, "median").y[0] == pytest.approx(median, abs=0.06)
    # The mean lies in the ring's hole, and the mode on the ring.
    assert abs(ring_model.impute(rows).y[1]) < 0.3
    assert np.interp(ring_model.impute(rows, "mpe").y[1], GRID, in_the_middle) > 0.9 * max(
        in_the_middle
    )
    assert distance(ring_model.impute(rows.iloc[[1] * 2000], "sample").y, in_the_middle) < 0.04


@pytest.mark.parametrize("strategy", ["auto", "median", "mpe", "sample"])
def test_imputing_changes_only_the_missing_cells(model, table, strategy):
    whole = table[100:160].convert_dtypes()
    holed = whole.mask(np.random.default_rng(0).random(whole.shape) < 0.3)
    holed.iloc[0] = pd.NA
    filled = model.impute(holed, strategy)
    assert filled.notna().all(axis=None)
    assert_frame_equal(filled.where(holed.notna()), holed)
    assert (filled.planet == 3).all()
    assert_frame_equal(model.impute(whole, strategy), whole)


def test_imputations_beat_the_mean_on_arrays_and_polars_frames(table):
    X = table.to_numpy(float)
    holed = X[300:].copy()
    holed[:, 0] = np.nan
    model = fit(X[:300])
    assert np.std(model.impute(holed)[:, 0] - X[300:, 0]) < 0.75 * X[:, 0].std()
    assert_allclose(model.impute(holed[::-3]), model.impute(holed)[::-3], rtol=1e-9)
    frame = pl.DataFrame(X[:50], schema=list(table)).with_columns(
        weight=pl.when(pl.col("legs") > 2).then("weight")
    )
    assert fit(frame, n_iter=4).impute(frame)["weight"].null_count() == 0


def test_without_a_seed_the_estimator_uses_its_own(model, table):
    holed = table[:20].assign(weight=np.nan)
    for draw in (lambda **k: model.sample(20, **k), lambda **k: model.impute(holed, "sample", **k)):
        assert_frame_equal(draw(), draw(random_state=model.random_state))
        assert not draw().equals(draw(random_state=1))


def test_queries_refuse_a_bad_strategy_and_an_unfitted_model(model, table):
    with pytest.raises(ValueError, match="strategy"):
        model.impute(table, "mean")
    unfitted = CIBPBeliefNetwork()
    for call in (unfitted.sample, lambda: unfitted.impute(table)):
        with pytest.raises(NotFittedError):
            call()
