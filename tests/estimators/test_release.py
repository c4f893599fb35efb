"""Realistic rows keep the table's weak effects, and lie no nearer to its rows than to others."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors

import skspn
from skspn import MSPNDensityEstimator


def weakly_related(n_rows, seed, slope=0.15):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=list("abcd"))
    table["member"] = rng.random(n_rows) < 0.3
    return table.assign(y=slope * (table.a - table.b + 2 * table.member) + table.d).drop(
        columns="d"
    )


def correlations(table):
    return table.astype(float).corr("spearman").loc["y", ["a", "b", "c", "member"]]


@pytest.fixture(scope="module")
def fitted():
    table = weakly_related(1500, 0)
    return table, MSPNDensityEstimator(random_state=0).fit(table)


def test_weak_effects_and_margins_are_kept(fitted, tmp_path):
    table, model = fitted
    skspn.save(model, tmp_path / "model.skspn")
    rows = skspn.load(tmp_path / "model.skspn").sample(20_000)
    pd.testing.assert_frame_equal(rows, model.sample(20_000))
    # Each correlation has a sampling error of 0.01. Plain draws miss by 0.035.
    assert np.sqrt(np.mean((correlations(rows) - correlations(table)) ** 2)) < 0.022
    assert_allclose(rows.mean(), table.mean(), atol=0.04)
    assert_allclose(rows.std(), table.std(), rtol=0.04)


def test_they_are_kept_under_a_condition(fitted):
    table, model = fitted
    means = [model.sample(5000, given={"member": value})["y"].mean() for value in (False, True)]
    assert_allclose(means, table.groupby("member")["y"].mean(), atol=0.06)


def test_they_follow_holes_and_updates():
    first, second = weakly_related(1000, 0), weakly_related(3000, 1, slope=-0.15)
    holed = second.mask(np.random.default_rng(0).random(second.shape) < 0.2).astype(float)
    model = MSPNDensityEstimator(structure="learnspn", random_state=0).fit(first.astype(float))
    model.sample(1)
    rows = model.partial_fit(holed).sample(20_000)
    assert_allclose(correlations(rows), correlations(pd.concat([first, holed])), atol=0.03)


def test_distances_do_not_tell_who_was_in_the_table(fitted):
    table, model = fitted
    people = pd.concat([table, weakly_related(1500, 1)]).astype(float)

    def membership_auc(**options):
        index = NearestNeighbors(n_neighbors=1).fit(model.sample(7500, **options).astype(float))
        return roc_auc_score(np.arange(3000) < 1500, -index.kneighbors(people)[0])

    assert membership_auc() < min(0.54, membership_auc(realistic=False) - 0.01)
