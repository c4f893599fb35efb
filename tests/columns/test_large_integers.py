"""Integers beyond 2**53, against the same integers near zero."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from skspn import SPNOutlierDetector
from skspn.plot import DistributionDisplay
from tests.storage.cases import tree

RNG = np.random.default_rng(0)
SMALL = pd.DataFrame({"key": RNG.poisson(3, 300) - 1})
SMALL["parity"] = np.where(SMALL["key"] % 2, "odd", "even")


@pytest.mark.parametrize("shift", [2**53, 2**60, -(2**62), 2**63 + 5])
def test_a_shift_changes_no_answer(Density, shift):
    X = SMALL.assign(key=[shift + key for key in SMALL["key"].tolist()])
    model, twin = tree(Density).fit(X), tree(Density).fit(SMALL)
    assert_allclose(model.score_samples(X), twin.score_samples(SMALL))
    assert model.score(X[:2]) == pytest.approx(twin.score(SMALL[:2]))
    for ours, theirs in (shift + 2, 2), (pd.Interval(shift + 2, np.inf), pd.Interval(2, np.inf)):
        assert model.probability({"key": ours}) == pytest.approx(twin.probability({"key": theirs}))
    assert model.quantile("key", 0.8) - shift == twin.quantile("key", 0.8)
    assert model.expectation("key") - shift == round(twin.expectation("key"))
    assert model.distribution("key").idxmax() - shift == twin.distribution("key").idxmax()
    drawn = model.sample(200)
    assert drawn.dtypes.equals(X.dtypes)
    assert [key - shift for key in drawn["key"].tolist()] == twin.sample(200)["key"].tolist()


def test_arrays_and_columns_with_nulls_keep_every_digit():
    keys = (2**60 + SMALL["key"]).tolist()
    assert set(tree().fit(np.c_[keys]).sample(200).ravel().tolist()) <= set(keys)
    X = pl.DataFrame({"key": [None, *keys]})
    model = tree().fit(X)
    assert model.impute(X)["key"].to_list() == [2**60 + 2, *keys]
    assert set(model.sample(200, missing=True)["key"].drop_nulls()) <= set(keys)


def test_bands_suspects_and_pictures_tell_them_apart():
    X = pd.DataFrame({"key": 2**60 + np.arange(200) // 2, "x": RNG.normal(size=200)})
    model = tree().fit(X)
    ends = model.support(by="key").index.right
    assert_allclose(ends - 2**60, [20, 40, 60, 80, 100], atol=5)
    (line,) = DistributionDisplay.from_estimator(model, columns=["key"]).axes_[0].lines
    assert 100 <= np.ptp(line.get_xdata()) < 200
    wrong = X[:1].assign(key=2**60 + 999)
    suspect = SPNOutlierDetector(tree()).fit(X).suspects(wrong, 1)
    assert 30 < int(suspect["expected"][0]) - 2**60 < 70


def test_keys_that_are_far_apart_and_recur_are_labels():
    keys = [0, 2**60 + 1, 2**60 + 2, 2**62 + 7]
    assert set(tree().fit(pd.DataFrame({"key": keys * 20})).sample(99)["key"]) == set(keys)
    nanoseconds = pd.DataFrame({"t": RNG.integers(16 * 10**17, 17 * 10**17, 80)})
    assert tree().fit(nanoseconds).column_types_ == {"t": "continuous"}
