"""The classifier and the regressor, with the trees that are aimed at their target."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import roc_auc_score

from skspn import MSPNDensityEstimator, SPNClassifier, SPNRegressor, load, save


def distracted(n, seed):
    """Two features tell the target, and ten tell only each other."""
    rng = np.random.default_rng(seed)
    telling = rng.normal(size=(n, 2))
    X = np.c_[telling, rng.normal(size=(n, 1)) + rng.normal(0, 0.3, (n, 10))]
    return X, 2 * telling[:, 0] + np.abs(telling[:, 1]), rng


def test_the_classifier_nears_the_best_possible_with_and_without_a_feature():
    (X, signal, rng), (X_new, signal_new, _) = distracted(800, 0), distracted(2000, 1)
    y, y_new = (rng.random(len(own)) < expit(own - 1) for own in (signal, signal_new))
    model = SPNClassifier(random_state=0).fit(X, y)
    p = model.predict_proba(X_new)
    assert_allclose(p.sum(axis=1), 1)
    assert roc_auc_score(y_new, p[:, 1]) > roc_auc_score(y_new, signal_new) - 0.03
    X_new[:, 1] = np.nan
    found = roc_auc_score(y_new, model.predict_proba(X_new)[:, 1])
    assert found > roc_auc_score(y_new, X_new[:, 0]) - 0.03
    assert model.predict_proba(X_new[:1] * np.nan)[0, 1] == pytest.approx(y.mean(), abs=0.03)


def test_the_regressors_mean_is_that_of_its_quantiles():
    (X, signal, rng), (X_new, signal_new, _) = distracted(600, 0), distracted(300, 1)
    model = SPNRegressor(calibrate=False, random_state=0).fit(X, signal + rng.normal(0, 0.3, 600))
    assert model.score(X_new, signal_new) > 0.88
    quantiles = model.predict_quantiles(X_new[:20], (np.arange(400) + 0.5) / 400)
    assert (np.diff(quantiles) >= 0).all()
    assert_allclose(quantiles.mean(axis=1), model.predict(X_new[:20]), atol=0.02)


@pytest.mark.parametrize("classes", [[0, 10, 20, 30], [1995, 2000, 2005], [2, 3, 4]])
def test_a_frozen_count_gives_its_own_values_as_classes(classes):
    k = np.arange(600) % len(classes)
    table = pd.DataFrame({"x": k + np.sin(np.arange(600)) / 4, "y": np.take(classes, k)})
    joint = MSPNDensityEstimator(structure="forest", n_estimators=3, random_state=0).fit(table)
    model = SPNClassifier(FrozenEstimator(joint), target="y").fit(table[["x"]])
    assert model.classes_.tolist() == classes
    assert model.score(table[["x"]], table["y"]) > 0.95


def applicants(n, rng):
    """Those who give no income default more often, and owe more. Ages go missing at random."""
    X = pd.DataFrame({"income": rng.normal(40, 8, n), "age": rng.normal(45, 9, n)})
    is_hidden = rng.random(n) < 0.2
    X.loc[is_hidden, "income"] = np.nan
    X.loc[::7, "age"] = np.nan
    return X, rng.random(n) < np.where(is_hidden, 0.6, 0.15), rng.normal(10 * is_hidden, 2)


@pytest.mark.parametrize("read", [pd.DataFrame, np.asarray])
def test_a_hole_that_tells_is_learned(read, tmp_path):
    rng = np.random.default_rng(0)
    (X, defaults, debt), (new, _, _) = applicants(1200, rng), applicants(500, rng)
    classifier = SPNClassifier(random_state=0).fit(read(X), defaults)
    save(SPNRegressor(random_state=0).fit(read(X), debt), tmp_path / "regressor.skspn")
    p = pd.Series(classifier.predict_proba(read(new))[:, 1])
    means = pd.Series(load(tmp_path / "regressor.skspn").predict(read(new)))
    shares = pd.Series(defaults).groupby(X["income"].isna()).mean()
    assert_allclose(p.groupby(new["income"].isna()).mean(), shares, atol=0.05)
    assert_allclose(means.groupby(new["income"].isna()).mean(), [0, 10], atol=0.5)


def test_other_holes_are_summed_out():
    X, defaults, _ = applicants(1200, np.random.default_rng(0))
    model = SPNClassifier(random_state=0).fit(X.assign(whole=defaults), defaults)
    names = ["income", "age", "whole", "missingindicator_income", "target"]
    assert model.estimator_.feature_names_in_.tolist() == names
    p = model.predict_proba(X.assign(whole=None))[:, 1]
    assert p.mean() == pytest.approx(defaults.mean(), abs=0.03)


def test_intervals_hold_however_many_cells_are_missing():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1600, 4))
    y = X @ [3, 2, 1, 1] + rng.normal(0, 0.5, 1600)
    model = SPNRegressor(random_state=0).fit(X[:1000], y[:1000])
    for share in 0, 0.3, 0.6:
        low, high = model.predict_interval(
            np.where(rng.random((600, 4)) < share, np.nan, X[1000:])
        ).T
        assert 0.87 < np.mean((low <= y[1000:]) & (y[1000:] <= high)) < 0.96


def test_intervals_are_calibrated_without_the_privileged_columns():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1000, 1)), rng.normal(size=1000)
    model = SPNRegressor(random_state=0).fit(X, y, privileged=y + rng.normal(0, 0.01, 1000))
    assert_allclose(model.predict_interval(X[:200]).mean(axis=0), [-1.645, 1.645], rtol=0.12)
