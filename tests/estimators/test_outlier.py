"""The detector's scores and verdicts: holes, units, correlations, trust and ties."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.covariance import EmpiricalCovariance
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import roc_auc_score

from skspn import MSPNDensityEstimator, SPNOutlierDetector
from tests.naive import random_model

ONE_TREE = MSPNDensityEstimator(structure="learnspn", random_state=0)


def machines(n_rows, seed, missing=0.0):
    """Small and large numbers, two that move together, a heavy tail, and many labels."""
    rng = np.random.default_rng(seed)
    load = rng.normal(5, 1, n_rows)
    cells = {
        "gap": rng.normal(0.02, 0.001, n_rows),
        "load": load,
        "power": 1000 * load + rng.normal(0, 100, n_rows),
        "wait": rng.lognormal(0, 1, n_rows),
        "site": rng.choice(list("abcdefghijkl"), n_rows),
        "mode": np.where(load + rng.normal(0, 0.5, n_rows) > 5, "fast", "slow"),
    }
    return pd.DataFrame(cells).mask(rng.random((n_rows, len(cells))) < missing)


def readings(n_rows, n_columns, rng):
    return rng.normal(size=(n_rows, 1)) + 0.1 * rng.normal(size=(n_rows, n_columns))


def flagged(detector, rows):
    return np.mean(detector.predict(rows) == -1)


@pytest.fixture(scope="module")
def detector():
    return SPNOutlierDetector(random_state=0).fit(machines(600, 0, missing=0.1))


@pytest.mark.parametrize("kind", ["default", "holes in training", "lone circuit", "frozen"])
def test_new_rows_are_flagged_alike_whatever_they_lack(kind):
    estimator = ONE_TREE if kind == "lone circuit" else None
    if kind == "frozen":
        estimator = FrozenEstimator(
            MSPNDensityEstimator(structure="learnspn", random_state=0).fit(machines(800, 2))
        )
    detector = SPNOutlierDetector(estimator, novelty=True, random_state=0)
    detector.fit(machines(800, 0, missing=0.25 * (kind == "holes in training")))
    new = machines(2000, 1)
    usual = flagged(detector, new)
    assert usual == pytest.approx(0.1, abs=0.03)
    assert flagged(detector, machines(2000, 1, missing=0.5)) == pytest.approx(0.1, abs=0.03)
    for lost in [*([name] for name in new), ["load", "power"], ["gap", "wait", "site"]]:
        rows = new.mask(np.broadcast_to(new.columns.isin(lost), new.shape))
        assert flagged(detector, rows) == pytest.approx(usual, abs=0.05), lost


def test_a_frozen_model_may_regain_a_column_that_the_fit_lacked():
    model = MSPNDensityEstimator(structure="learnspn", random_state=0).fit(machines(800, 2))
    detector = SPNOutlierDetector(FrozenEstimator(model), random_state=0)
    detector.fit(machines(800, 0).assign(gap=np.nan))
    assert flagged(detector, machines(2000, 1)) == pytest.approx(0.1, abs=0.04)


def test_units_change_no_verdict(detector):
    def rescaled(table):
        return table.assign(gap=table["gap"] * 1e6, power=table["power"] / 1e3 + 273)

    other = SPNOutlierDetector(random_state=0).fit(rescaled(machines(600, 0, missing=0.1)))
    new = machines(500, 1, missing=0.3)
    assert_allclose(
        other.decision_function(rescaled(new)), detector.decision_function(new), atol=1e-4
    )


def test_a_flag_may_have_any_unit():
    rng = np.random.default_rng(0)
    X = np.c_[rng.poisson(3, 150), rng.normal(size=150), rng.random(150) < 0.2]
    verdicts = [SPNOutlierDetector(random_state=0).fit_predict(X * unit) for unit in (1, 0.37)]
    assert_array_equal(*verdicts)


def test_a_row_with_few_cells_is_judged_by_those(detector):
    rows = machines(4, 1, missing=1).assign(gap=[np.nan, 0.02, 0.03, np.nan])
    rows.loc[3, "mode"] = "fast"
    assert detector.predict(rows).tolist() == [1, 1, -1, 1]


def test_a_score_does_not_depend_on_its_batch(detector):
    new = machines(300, 1, missing=0.3)
    alone = [detector.score_samples(new[i : i + 1]).item() for i in range(0, 300, 30)]
    assert_allclose(alone, detector.score_samples(new)[::30], 1e-10)


def test_explain_is_what_a_cell_adds_to_the_default_score(detector):
    scorer, new = detector._scorer_, machines(50, 1, missing=0.2)
    rows = scorer.model.schema.encode(detector._table(new))[0]
    folds, found = scorer._folds(rows), detector.explain(new).to_numpy()
    for j in range(rows.shape[1]):
        rests = np.where(np.arange(rows.shape[1]) == j, np.nan, rows)
        added = scorer._log_densities(rows, folds) - scorer._log_densities(rests, folds)
        assert_allclose(found[:, j], np.where(np.isnan(rows[:, j]), np.nan, added), atol=1e-8)


@pytest.mark.parametrize(("novelty", "missing"), [(True, 0), (False, 0.2)])
def test_a_reading_that_leaves_the_others_is_found(novelty, missing):
    rng = np.random.default_rng(0)
    clean, broken = readings(800, 10, rng), readings(400, 10, rng)
    broken[:, 0] = rng.permutation(broken[:, 0])
    reference = EmpiricalCovariance().fit(clean)
    limit = np.quantile(reference.mahalanobis(clean), 0.99)
    expected = np.mean(reference.mahalanobis(broken) > limit)
    clean[rng.random(clean.shape) < missing] = np.nan
    broken[:, 1:][rng.random((400, 9)) < missing] = np.nan
    clean, broken = (
        pd.DataFrame(X).add_prefix("x").assign(site=rng.choice(list("abc"), len(X)))
        for X in (clean, broken)
    )
    detector = SPNOutlierDetector(contamination=0.01, novelty=novelty, random_state=0).fit(clean)
    assert flagged(detector, broken) > 0.8 * expected
    blamed = detector.explain(broken[detector.predict(broken) == -1]).idxmin(axis=1)
    assert (blamed == "x0").mean() > 0.9


def test_more_columns_than_rows_with_copies_and_constants():
    X = readings(640, 45, np.random.default_rng(0))
    X[:, 1], X[:, 2], X[:, 3] = 7, X[:, 0], X[:, 4] + X[:, 5]
    detector = SPNOutlierDetector(contamination=0.2, novelty=True, random_state=0).fit(X[:40])
    assert flagged(detector, X[40:]) == pytest.approx(0.2, abs=0.12)
    assert flagged(detector, X[40:] + 0.3 * (np.arange(45) == 2)) > 0.9


def test_no_array_has_a_line_for_each_training_row(detector):
    arrays = []
    pickle.dumps(detector, protocol=5, buffer_callback=arrays.append)
    shapes = [memoryview(array).shape for array in arrays]
    assert shapes
    assert not [shape for shape in shapes if len(shape) > 1 and 600 in shape]


def test_the_scale_of_sampling_weights_changes_nothing():
    table, weights = machines(200, 0, 0.1), np.random.default_rng(0).integers(1, 9, 200)
    whole = SPNOutlierDetector(weight_type="sampling", random_state=0).fit(table, None, weights)
    tiny = SPNOutlierDetector(random_state=0).fit(table, None, weights / 1e4)
    assert_allclose(whole.decision_function(table), tiny.decision_function(table), atol=1e-6)
    assert np.average(tiny.predict(table) == -1, weights=weights) == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_explain_is_each_cell_given_the_rest(seed):
    model, root = random_model(["gaussian", "categorical", "mixed", "gaussian"], seed)
    X = model.sample(300, 0)
    X[::7, 0], X[::11, 2] = 80, 400  # so far out that flows underflow
    X[np.random.default_rng(0).random(X.shape) < 0.2] = np.nan
    X[:, 2] = np.where(np.isneginf(root.log_value(X)), np.nan, X[:, 2])
    rests = [root.log_value(np.where(np.arange(4) == j, np.nan, X)) for j in range(4)]
    expected = np.where(np.isnan(X), np.nan, (root.log_value(X) - np.array(rests)).T)
    found = SPNOutlierDetector(FrozenEstimator(model)).fit(X).explain(X)
    assert_allclose(found, expected, atol=1e-8)


def test_the_detector_finds_anomalies_that_it_was_trained_on():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 1)) + rng.normal(0, 0.4, (1000, 5))
    X[:15] = rng.normal(0, 1.2, (15, 5))
    X[15:40] = rng.normal(5, 0.1, (25, 5))  # a tight cluster, which a flexible model finds normal
    detector = SPNOutlierDetector(contamination=0.05, random_state=0).fit(X)
    assert roc_auc_score(np.arange(1000) < 40, -detector.score_samples(X)) > 0.95
    assert (detector.predict(X) == -1).sum() == 50


def test_a_outlying_training_value_does_not_blind_the_detector():
    X = np.random.default_rng(0).normal(size=(500, 2))
    X[0, 0] = 999_999
    detector = SPNOutlierDetector(random_state=0).fit(X)
    assert detector.predict([[0, 0], [50, 0], [5000, 0]]).tolist() == [1, -1, -1]


def test_a_rare_label_keeps_its_share_in_the_detector():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=2000), "kind": ["rare"] * 40 + ["usual"] * 1960})
    model = SPNOutlierDetector(random_state=0).fit(table).estimator_
    assert 0.015 < model.probability({"kind": "rare"}) < 0.1


def test_with_novelty_a_small_far_group_is_normal():
    X = np.random.default_rng(0).normal(size=(1000, 2))
    X[:60] += 12
    wary, trusting = (SPNOutlierDetector(novelty=n, random_state=0).fit(X) for n in (False, True))
    assert flagged(wary, X[:60]) == 1
    assert trusting.score_samples(X[:60]).mean() > wary.score_samples(X[:60]).mean() + 4
    assert trusting.estimator_.support() == 1000
    assert (trusting.fit_predict(X) == -1).sum() == 100


def test_ties_that_defeat_the_contamination_get_a_warning():
    X = pd.DataFrame({"smoker": np.arange(500) < 60})
    with pytest.warns(UserWarning, match=r"contamination is 0.1, but 0.0% .* next 12.0%"):
        assert (SPNOutlierDetector(random_state=0).fit_predict(X) == 1).all()
    with warnings.catch_warnings(action="error"):
        flagged = SPNOutlierDetector(contamination=0.15, random_state=0).fit_predict(X) == -1
    assert_array_equal(flagged, X["smoker"])
