"""The four main estimators inside scikit-learn's Pipeline and GridSearchCV."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import skspn

X, X_NEW, Y, Y_NEW = train_test_split(*load_iris(return_X_y=True), random_state=0)
TREE = skspn.SPNDensityEstimator(structure="learnspn")

# Each with a grid whose first value is clearly the worse.
CASES = [
    (TREE, "min_samples_split", [1000, 20]),
    (skspn.MSPNDensityEstimator(structure="learnspn"), "min_samples_split", [1000, 20]),
    (skspn.SPAETransformer(TREE), "estimator__min_samples_split", [1000, 20]),
    (skspn.CIBPBeliefNetwork(n_iter=30, n_chains=1, n_networks=2), "max_hidden_units", [1, 30]),
]

pytestmark = [
    pytest.mark.parametrize(
        ("model", "name", "values"), CASES, ids=["spn", "mspn", "spae", "cibp"]
    ),
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
]


def search(model, name, values, *last):
    steps = [("scale", StandardScaler()), ("model", clone(model).set_params(random_state=0)), *last]
    return GridSearchCV(Pipeline(steps), {f"model__{name}": values}, cv=2, error_score="raise")


def test_as_the_last_step_it_is_tuned_scored_and_sampled(model, name, values):
    fitted = search(model, name, values).fit(X)
    assert fitted.best_params_ == {f"model__{name}": values[1]}

    scaler = StandardScaler().fit(X)
    alone = clone(model).set_params(random_state=0, **{name: values[1]}).fit(scaler.transform(X))
    assert_allclose(fitted.score_samples(X_NEW), alone.score_samples(scaler.transform(X_NEW)))
    assert fitted.score(X_NEW) == pytest.approx(fitted.score_samples(X_NEW).mean())
    assert_allclose(fitted.transform(X_NEW), alone.transform(scaler.transform(X_NEW)))

    rows = skspn.sample(fitted, 2000, random_state=0)
    assert_allclose(rows, scaler.inverse_transform(alone.sample(2000, random_state=0)))
    assert_allclose(rows.mean(axis=0), X.mean(axis=0), atol=0.3)
    assert np.corrcoef(rows[:, 2], rows[:, 3])[0, 1] > 0.8


def test_as_a_transformer_it_is_tuned_for_a_classifier(model, name, values):
    fitted = search(model, name, values, ("classify", LogisticRegression())).fit(X, Y)
    assert fitted.score(X_NEW, Y_NEW) > 0.8
    names = fitted.best_estimator_[:-1].get_feature_names_out()
    assert len(names) == fitted.best_estimator_[-1].n_features_in_
