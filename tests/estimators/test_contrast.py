"""Adjusted differences, against closed forms and planted effects."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

from skspn import MSPNDensityEstimator

COURSE = {"course": ("yes", "no")}
SMALL = {"n_estimators": 5, "n_latent_states": 8, "rules": None, "random_state": 0}


def staff(n, seed=0):
    """The course adds 2 in the north and nothing elsewhere, so 1 on average.

    The middle-aged and the northerners earn more, and take it more often.
    """
    rng = np.random.default_rng(seed)
    age, is_north = rng.uniform(20, 60, n), rng.random(n) < 0.5
    is_prime = abs(age - 40) < 10
    took = rng.random(n) < expit(1.5 * is_prime + is_north - 1.25)
    cells = {
        "age": age,
        "region": np.where(is_north, "north", rng.choice(["south", "east"], n)),
        "course": np.where(took, "yes", "no"),
        "wage": 3 * is_prime + is_north + 2 * is_north * took + rng.normal(size=n),
    }
    return pd.DataFrame(cells)


X = staff(1500)


@pytest.fixture(scope="module")
def model():
    return MSPNDensityEstimator(**SMALL).fit(X)


def test_adjusting_finds_the_planted_effect(model):
    assert model.contrast(X, "wage", between=COURSE, adjust=[]).low > 2
    _, low, high = model.contrast(X, "wage", between=COURSE)
    assert 0.7 < low < 1 < high < 1.3


def test_without_adjusting_it_is_the_difference_of_means_with_the_jackknifes_error(model):
    yes, no = (X["wage"][X["course"] == course] for course in ("yes", "no"))
    error = np.sqrt(yes.var() / (len(yes) - 1) + no.var() / (len(no) - 1))
    reach = stats.t.ppf(0.95, min(len(yes), len(no)) - 1) * error
    found = model.contrast(X, "wage", between=COURSE, adjust=[], interval=0.9)
    assert_allclose(found, yes.mean() - no.mean() + np.array([0, -reach, reach]))


def test_an_event_adjusted_for_a_label_is_the_stratified_difference(model):
    shares = (X["wage"] > 3).groupby([X["course"], X["region"]]).mean()
    expected = (shares["yes"] - shares["no"]) @ X["region"].value_counts(normalize=True)
    event = {"wage": pd.Interval(3, np.inf)}
    found = model.contrast(X, event, between=COURSE, adjust="region")
    assert found.value == pytest.approx(expected, abs=0.003)


def test_groups_are_conditions_and_other_rows_are_left_out(model):
    ages = pd.Interval(30, 40), pd.Interval(20, 25)
    between = {"age": ages, "region": (["south", "east"], "south")}
    first = X.query("30 < age <= 40 and region != 'north'")
    second = X.query("age <= 25 and region == 'south'")
    holed = pd.concat([X, X[:50].assign(wage=np.nan), X[:50].assign(age=np.nan)])
    found = model.contrast(holed, "wage", between=between, adjust=[])
    assert found.value == pytest.approx(first["wage"].mean() - second["wage"].mean())


def test_intervals_from_new_rows_cover_and_are_no_wider_than_they_need_be(model):
    found = np.array([model.contrast(staff(300, s), "wage", between=COURSE) for s in range(1, 61)])
    assert found[:, 0].mean() == pytest.approx(1, abs=0.1)
    assert np.mean((found[:, 1] < 1) & (found[:, 2] > 1)) >= 0.85
    assert np.mean(found[:, 2] - found[:, 1]) < 1.3 * 3.92 * found[:, 0].std()


def test_many_weak_confounders_are_adjusted_for():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(1000, 10))).add_prefix("x")
    merit = table.sum(axis=1) / 3
    table["course"] = np.where(rng.random(1000) < expit(merit), "yes", "no")
    table["wage"] = merit + rng.normal(size=1000) / 2
    model = MSPNDensityEstimator(**SMALL).fit(table)
    _, low, high = model.contrast(table, "wage", between=COURSE)
    assert -0.2 < low < 0 < high < 0.2


def test_a_hole_that_tells_is_adjusted_for(model):
    is_blank = np.random.default_rng(1).random(len(X)) < np.where(X["course"] == "yes", 0.4, 0.1)
    holed = X.assign(region=X["region"].mask(is_blank), wage=X["wage"] + 5 * is_blank)
    assert model.contrast(holed, "wage", between=COURSE).value == pytest.approx(1, abs=0.3)


def test_counts_are_repeats_and_sampling_weights_restore_the_population(model):
    counts = np.arange(len(X)) % 3
    repeated = model.contrast(X.loc[X.index.repeat(counts)], "wage", between=COURSE)
    assert_allclose(model.contrast(X, "wage", between=COURSE, sample_weight=counts), repeated)
    survey = staff(6000, seed=2).query("region == 'north' or index % 4 == 0")
    weights = np.where(survey["region"] == "north", 0.25, 1)
    found, scaled = (
        model.contrast(survey, "wage", between=COURSE, sample_weight=w)
        for w in (weights, 70.1 * weights)
    )
    assert found.low < 1 < found.high < model.contrast(survey, "wage", between=COURSE).low
    assert_allclose(found, scaled)


@pytest.mark.parametrize(
    ("barred", "where"),
    [("region == 'east'", "'region' is 'east'"), ("age > 50", r"'age' is from (49|5\d).* to 59")],
)
def test_where_the_groups_do_not_overlap_is_named(barred, where):
    table = X.assign(course=X["course"].mask(X.eval(barred), "no"))
    model = MSPNDensityEstimator(**SMALL).fit(table)
    with pytest.raises(ValueError, match=f"hardly overlap: the first .* 2.% .*{where}"):
        model.contrast(table, "wage", between=COURSE)
    assert np.isfinite(model.contrast(table[~X.eval(barred)], "wage", between=COURSE)).all()


def test_a_small_group_that_is_everywhere_overlaps(model):
    rows = X.query("course == 'no' or index % 30 == 0")
    _, low, high = model.contrast(rows, "wage", between=COURSE)
    assert low < 2 * (rows["region"] == "north").mean() < high


def test_a_model_without_folds_is_fitted_again_and_left_as_it_was():
    table = pl.from_pandas(X)
    single = MSPNDensityEstimator(structure="learnspn", rules=None, random_state=0).fit(table)
    circuit = single.circuit_
    assert single.contrast(table, "wage", between=COURSE).value == pytest.approx(1, abs=0.3)
    assert single.circuit_ is circuit
    with pytest.raises(ValueError, match="too few rows"):
        single.contrast(table[:20], "wage", between=COURSE)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"outcome": "region"}, "'region' holds no numbers"),
        ({"outcome": "wages"}, "Did you mean 'wage'"),
        ({"outcome": {}}, "no column"),
        ({"between": "course"}, "between must be a dict"),
        ({"between": {"course": "no"}}, "between must be a dict"),
        ({"between": {"course": ("yes", "nope")}}, "has no label 'nope'"),
        ({"between": {"course": ("yes", ["yes", "no"])}}, "share no row"),
        ({"between": {"age": (pd.Interval(0, 5), pd.Interval(5, 99))}}, "gives 0 and 1500 rows"),
        ({"adjust": ["age", "wage"]}, "'wage' may be named only once"),
        ({"interval": 95}, "interval must"),
        ({"sample_weight": np.full(len(X), 500)}, "weight_type"),
    ],
)
def test_misuse_is_named(model, wrong, message):
    with pytest.raises(ValueError, match=message):
        model.contrast(X, **{"outcome": "wage", "between": COURSE} | wrong)


@pytest.mark.parametrize("n_takers", [20, 300])
@pytest.mark.parametrize("has_seen_them", [True, False])
def test_groups_that_a_label_parts_are_refused(model, n_takers, has_seen_them):
    rows = staff(900, 1)
    rows["course"] = np.where(rows["region"] == "north", "yes", "no")
    rows = rows[(rows["course"] == "no") | ((rows["course"] == "yes").cumsum() <= n_takers)]
    model = MSPNDensityEstimator(**SMALL).fit(rows) if has_seen_them else model
    with pytest.raises(ValueError, match=r"'region' is '(south|east)' or '(south|east)'"):
        model.contrast(rows, "wage", between=COURSE)


def test_an_event_that_no_row_has_is_still_uncertain(model):
    rows = X.groupby("course").head(100)
    _, low, high = model.contrast(rows, {"wage": pd.Interval(50, 60)}, between=COURSE, adjust=[])
    assert -low == pytest.approx(high) == pytest.approx(3 / 100, rel=0.1)  # the rule of three


def test_an_outcome_with_too_many_digits_is_refused():
    rows = X[:100].assign(wage=(100 * X["wage"]).astype(int) + 2**60)
    with pytest.raises(ValueError, match=r"'wage'.*offset"):
        MSPNDensityEstimator(**SMALL).fit(rows).contrast(rows, "wage", between=COURSE)
