"""Contributions to a prediction, against Shapley's formula over the public predictions."""

from copy import deepcopy
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import comb
from sklearn.frozen import FrozenEstimator

from skspn import MSPNDensityEstimator, SPNClassifier, SPNDensityEstimator, SPNRegressor
from skspn.datasets import make_mixed_table
from skspn.model._shapley import design

TABLE = make_mixed_table(300, random_state=0)
FEATURES = TABLE[["age", "job", "income", "owner"]]
PLAN = TABLE["plan"].fillna("basic")
SMALL = {"n_estimators": 5, "n_latent_states": 3, "max_iter": 5, "random_state": 0}


def enumerated(predict, row):
    """Hide each set of the one row's cells."""
    n = row.shape[1]
    known = np.array(list(product([False, True], repeat=n)))
    worth = predict(row.iloc[[0] * len(known)].reset_index(drop=True).where(known))
    values = []
    for has_cell in known.T:
        weights = 1 / (n * comb(n - 1, known[~has_cell].sum(axis=1)))
        values.append(weights @ (worth[has_cell] - worth[~has_cell]))
    return np.array(values)


def assert_exact(found, predict, rows):
    assert found.index.equals(rows.index)
    assert found.columns.equals(rows.columns)
    assert_allclose(
        found, [enumerated(predict, rows[i : i + 1]) for i in range(len(rows))], 0, 1e-8
    )


@pytest.fixture(scope="module")
def classifier():
    return SPNClassifier(MSPNDensityEstimator(**SMALL)).fit(FEATURES, PLAN)


def test_a_classifier_explains_its_predicted_class_or_another(classifier):
    rows = pd.concat([FEATURES[5:8], FEATURES[FEATURES["job"].isna()][:1]])
    by_class = [classifier.explain(rows, label=label) for label in classifier.classes_]
    for k, found in enumerate(by_class):
        assert_exact(found, lambda X, k=k: classifier.predict_proba(X)[:, k], rows)
    predicted = classifier.predict_proba(rows).argmax(axis=1)
    assert_allclose(classifier.explain(rows), np.array(by_class)[predicted, range(len(rows))])
    assert by_class[0]["job"].iloc[-1] == 0


@pytest.mark.parametrize(
    "estimator",
    [
        MSPNDensityEstimator(**SMALL),
        SPNDensityEstimator(n_estimators=1),
        SPNDensityEstimator(structure="learnspn"),
        MSPNDensityEstimator(structure="forest", n_estimators=4),
    ],
    ids=["mixture", "one circuit and supervised forest", "learnspn", "forest"],
)
def test_a_regressor_is_exact_with_outlying_values_and_holes_that_tell(estimator):
    X = FEATURES.assign(age=FEATURES["age"].where(FEATURES.index != 3, 10**7))
    y = FEATURES["age"] / 10 + 5 * FEATURES["income"].isna()
    model = SPNRegressor(estimator, calibrate=False, random_state=0).fit(X, y)
    assert model._model_.outlying
    assert "missingindicator_income" in model.estimator_.column_types_
    rows = pd.concat([X[2:4], X[X["income"].isna()][:1]])
    assert_exact(model.explain(rows), model.predict, rows)


def test_a_frozen_model_explains_each_kind_of_target_from_some_columns():
    table = TABLE.assign(price=0.25 * TABLE["age"] + 100, claims=TABLE["age"] // 30)
    frozen = FrozenEstimator(
        MSPNDensityEstimator(column_types={"claims": "ordinal"}, **SMALL).fit(table)
    )
    rows = table[["job", "age"]][:2]
    for target in "price", "claims":
        model = SPNRegressor(frozen, target=target).fit(rows)
        assert_exact(model.explain(rows), model.predict, rows)
    counts = SPNClassifier(frozen, target="claims").fit(rows)
    assert_exact(counts.explain(rows, label=1), lambda X: counts.predict_proba(X)[:, 1], rows)
    with pytest.raises(ValueError, match="'joined' holds times"):
        SPNRegressor(frozen, target="joined").fit(rows).explain(rows)


def test_a_dozen_columns_come_close_to_enumeration_and_add_up():
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=(300, 3))
    X = pd.DataFrame(hidden @ rng.normal(size=(3, 12)) + rng.normal(size=(300, 12)))
    model = SPNRegressor(MSPNDensityEstimator(**SMALL), calibrate=False)
    model.set_params(estimator__min_samples_leaf=15).fit(X[1:], hidden[1:, 0] * (1 + hidden[1:, 1]))
    found = model.explain(X[:1].to_numpy())
    exact = enumerated(model.predict, X[:1])
    assert abs(found - exact).to_numpy().sum() < 0.05 * abs(exact).sum()
    assert_allclose(found.sum(axis=1), model.predict(X[:1]) - model.predict(X[:1] * np.nan), 1e-8)


@pytest.mark.parametrize(("n", "error"), [(1, 1e-9), (8, 1e-9), (9, 0.02), (20, 0.05)])
def test_a_design_shares_out_games_whose_values_are_known(n, error):
    coalitions, weights = design(n)
    assert len(np.unique(coalitions, axis=0)) == len(coalitions)
    # Players who can stand in for each other share equally, and so do those who need each other.
    group, slopes = np.arange(n) % 3 == 0, np.linspace(0, 0.1, n)
    worth = coalitions @ slopes + coalitions[:, group].any(axis=1) + coalitions[:, :2].all(axis=1)
    exact = group / group.sum() + (np.arange(n) < 2) / min(n, 2) + slopes
    assert abs(weights @ worth - exact).sum() < error * exact.sum()


def test_a_rows_explanation_depends_on_no_other_row_and_no_thread(classifier):
    threaded = deepcopy(classifier)
    threaded.estimator_.n_jobs = 2
    assert_allclose(threaded.explain(FEATURES[:20])[17:], classifier.explain(FEATURES[17:20]))
    assert not classifier.explain(FEATURES[:1].where(np.zeros((1, 4), bool))).any(axis=None)


@pytest.mark.parametrize("label", ["gold", ["basic"]])
def test_an_unknown_label_is_refused(classifier, label):
    with pytest.raises(ValueError, match="label must be one of"):
        classifier.explain(FEATURES[:1], label=label)
