"""Drift, against tests on the rows themselves and planted faults."""

from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

from skspn import MSPNDensityEstimator
from skspn.datasets import make_mixed_table
from skspn.model._drift import _rise
from tests.columns.test_tables import COLUMNS, make_frame

pytestmark = pytest.mark.filterwarnings("ignore:Column 'customer_id' has a label")
SMALL = {"n_estimators": 5, "n_latent_states": 8, "rules": None, "random_state": 0}


def orders(n, seed):
    """Three measures of an order's size, and columns that stand apart. New towns keep coming."""
    rng = np.random.default_rng(seed)
    size = rng.normal(size=n)
    cells = {name: size + rng.normal(0, 0.3, n) for name in ("price", "weight", "volume")}
    cells["shop"] = np.where(rng.random(n) < 0.1, None, rng.choice(["a", "b", "c"], n))
    cells["gift"] = rng.integers(2, size=n)
    cells["town"] = [f"town {k}" for k in rng.zipf(1.2, n)]
    cells["customer_id"] = [f"{seed}-{i}" for i in range(n)]
    return pd.DataFrame(cells)


OLD, NEW = orders(1200, 0), orders(600, 1)
IS_HIT = NEW.index % 4 == 0


@pytest.fixture(scope="module")
def model():
    return MSPNDensityEstimator(**SMALL).fit(OLD)


def alarms(found):
    p = found.filter(like="_p_value").stack()
    return {(column, test.removesuffix("_p_value")) for column, test in p.index[p < 1e-4]}


def test_shares_are_compared_as_a_g_test_of_the_rows_would(model):
    both, is_new = pd.concat([OLD, NEW])["shop"].to_numpy(), np.arange(1800) >= 1200
    found = model.drift(NEW).loc["shop"]
    for test, classes in ("distribution", both), ("holes", pd.isna(both)):
        table = pd.crosstab(is_new, classes)
        expected = stats.chi2_contingency(table, correction=False, lambda_="log-likelihood")
        changes = table.div(table.sum(axis=1), axis=0).diff().iloc[1]
        size = changes[True] if test == "holes" else changes.abs().sum() / 2
        assert_allclose(found[[f"{test}_size", f"{test}_p_value"]], [size, expected.pvalue])
    assert found["p_value"] == min(3 * found.filter(like="_p_value").min(), 1)


def test_skewed_blames_get_the_p_value_of_a_permutation_test():
    rng = np.random.default_rng(0)
    old, new = rng.beta(0.2, 3, 1000), np.r_[rng.beta(0.2, 3, 18), 0.7, 0.8]
    sums = np.array([[len(x), *(np.sum(x**k) for k in range(4))] for x in (old, new)])
    means = rng.choice(np.r_[old, new], (100_000, len(new))).mean(axis=1)
    rise, p = _rise(sums)
    assert rise == pytest.approx(new.mean() - old.mean())
    assert p == pytest.approx(np.mean(means >= new.mean()), rel=0.2)
    assert p < 0.05


@pytest.mark.parametrize("n_rows", [20, 300])
def test_rows_like_the_old_ones_seldom_raise_an_alarm(model, n_rows):
    found = pd.concat([model.drift(orders(n_rows, seed)) for seed in range(1, 31)])
    assert np.mean(found["p_value"] < 0.05) < 0.07
    assert not alarms(found)
    assert not alarms(model.drift(OLD))


def test_twins_of_training_rows_are_no_drift():
    rng, people = np.random.default_rng(0), orders(1500, 0).iloc[:, :3]
    old, new = (people.iloc[rng.integers(len(people), size=n)] for n in (2000, 6000))
    forest = MSPNDensityEstimator(structure="forest", n_estimators=4, random_state=0).fit(old)
    assert forest.drift(new)["fit_size"].max() < 0.02


@pytest.mark.parametrize(
    ("column", "cells", "test", "size"),
    [
        ("weight", NEW["weight"].to_numpy()[::-1], "fit", 0.13),
        ("gift", 1, "distribution", 0.125),
        ("gift", 2, "distribution", 0.25),
        ("shop", "new", "distribution", 0.27),
        ("price", np.nan, "holes", 0.25),
        ("price", 1e6, "distribution", 0.25),
    ],
    ids=["unlinked", "stuck", "stray", "new label", "holes", "outlying"],
)
def test_a_fault_is_found_in_its_column_alone_with_its_size(model, column, cells, test, size):
    found = model.drift(NEW.assign(**{column: NEW[column].mask(IS_HIT, cells)}))
    assert alarms(found) == {(column, test)}
    assert found["p_value"].idxmin() == column
    assert found.loc[column, f"{test}_size"] == pytest.approx(size, abs=0.05)


def test_what_cannot_be_compared_is_nan(model):
    found = model.drift(NEW.assign(shop=None)).loc["shop"]
    assert found.filter(regex="distribution|fit").isna().all()
    assert found["p_value"] < 1e-100
    single = MSPNDensityEstimator(structure="learnspn", rules=None).fit(OLD)
    found = single.drift(NEW)
    assert found.filter(like="fit").isna().all(axis=None)
    assert_frame_equal(found.iloc[:, :4], model.drift(NEW).iloc[:, :4])
    with pytest.raises(ValueError, match="Refit it"):
        MSPNDensityEstimator.from_circuit(single.circuit_).drift(np.zeros((1, 7)))


def test_every_dtype_and_a_single_row():
    frame = make_frame(list(COLUMNS), 150, 0)
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.1)
    frame = frame.sample(frac=1, random_state=0)
    model = MSPNDensityEstimator(**SMALL).fit(frame[:100])
    for rows in frame[100:], frame[-1:]:
        found = model.drift(rows)
        assert found.index.equals(frame.columns)
        assert found["p_value"].between(1e-4, 1).all()


def test_counts_are_repeats_and_sampling_weights_restore_the_population(model):
    counts = np.arange(len(NEW)) % 3
    assert_frame_equal(model.drift(NEW, counts), model.drift(NEW.loc[NEW.index.repeat(counts)]))
    survey = orders(2000, 2).query("gift == 1 or index % 4 == 0")
    weights = np.where(survey["gift"], 0.25, 1)
    assert alarms(model.drift(survey)) == {("gift", "distribution")}
    assert not alarms(model.drift(survey, weights))
    assert not alarms(MSPNDensityEstimator(**SMALL).fit(survey, None, weights).drift(NEW))


def test_updates_move_the_reference():
    table = make_mixed_table(1800, random_state=0)[["age", "job", "owner"]]
    first, second = table[:600], table[600:1200].assign(owner=True)
    model = MSPNDensityEstimator(**SMALL).fit(first)
    refined = deepcopy(model).refine(second)
    assert not alarms(refined.drift(table[1200:].assign(owner=True)))
    assert ("owner", "distribution") in alarms(refined.drift(table[1200:]))
    found = model.partial_fit(second).drift(pd.concat([first, second]))
    assert_allclose(found[["distribution_size", "holes_size"]], 0, atol=1e-12)


@pytest.mark.parametrize("fault", [np.nan, 100.0])
def test_a_fault_in_one_column_is_not_blamed_on_unrelated_ones(fault):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(1200, 4)), columns=list("abcd"))
    batch = rows[600:].assign(a=lambda t: t["a"].mask(t.index % 2 == 0, fault))
    found = MSPNDensityEstimator(**SMALL).fit(rows[:600]).drift(batch)
    assert found.query("p_value < 0.001").index.tolist() == ["a"]


@pytest.mark.parametrize("customers", [[3], range(50, 100)], ids=["stuck", "new"])
def test_identifiers_that_recur_can_drift(customers):
    def visits(among):
        who = np.random.default_rng(0).choice(among, 400)
        return pd.DataFrame({"customer_id": [f"c{k}" for k in who], "n": np.arange(400) % 5})

    found = MSPNDensityEstimator(**SMALL).fit(visits(range(50))).drift(visits(customers))
    assert found.loc["customer_id", "distribution_size"] > 0.9
