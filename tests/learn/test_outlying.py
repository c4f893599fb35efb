"""An outlying value moves the mean of its own group and no other, however the model is learned."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import skspn
from skspn import MSPNDensityEstimator, SPNRegressor
from skspn.model import _training

pytestmark = pytest.mark.filterwarnings("ignore:.*code for a missing value")


def staff(seed, outlying=None, n_rows=600):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"team": rng.choice(list("abc"), n_rows), "hours": rng.normal(40, 5, n_rows)}
    )
    if outlying:
        table.loc[0] = "a", outlying
    return table


def assert_has_the_means(model, *tables):
    means = pd.concat(tables).groupby("team")["hours"].mean()
    assert_allclose(model.expectation("hours", by="team"), means, rtol=0.05)


@pytest.mark.parametrize(
    ("structure", "outlying"),
    [("auto", 1e8), ("forest", 1e8), ("learnspn", -1e6), ("latent_tree", 1e12)],
)
def test_every_structure_and_update(Density, structure, outlying):
    first, clean, second = staff(0, outlying), staff(1), staff(2, outlying)
    model = Density(structure=structure, random_state=0).fit(first)
    assert_has_the_means(model, first)
    assert_has_the_means(model.partial_fit(clean), first, clean)
    assert_has_the_means(model.partial_fit(second), first, clean, second)
    assert_has_the_means(model.refine(second, validation_fraction=0), second)
    assert_has_the_means(model.refine(clean), clean)


@pytest.mark.parametrize("is_lazy", [False, True])
def test_a_long_table_whose_sample_lacks_the_value(monkeypatch, is_lazy):
    monkeypatch.setattr(_training, "_SAMPLE_ROWS", 400)
    table = staff(0, 1e8, n_rows=8000)
    model = MSPNDensityEstimator(random_state=0).fit(dd.from_pandas(table, 3) if is_lazy else table)
    assert_has_the_means(model, table)


@pytest.mark.parametrize("method", ["partial_fit", "refine"])
def test_a_value_that_first_comes_in_an_update_counts_as_missing(Density, method):
    model = Density(structure="learnspn", random_state=0).fit(staff(0))
    with pytest.warns(UserWarning, match="'hours' has a value far beyond"):
        getattr(model, method)(staff(1, 1e8))
    assert_has_the_means(model, staff(1))


def test_an_outlying_target_leaves_other_predictions_alone():
    table = staff(0, 1e8)
    regressor = SPNRegressor(random_state=0).fit(table[["team"]], table["hours"])
    assert_allclose(regressor.predict(pd.DataFrame({"team": ["b", "c"]})), 40, rtol=0.05)


def test_the_counts_are_stored(tmp_path):
    first, second = staff(0, 1e8), staff(1, 1e8)
    skspn.save(MSPNDensityEstimator(random_state=0).fit(first), tmp_path / "model.skspn")
    assert_has_the_means(skspn.load(tmp_path / "model.skspn").partial_fit(second), first, second)
