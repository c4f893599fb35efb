"""An estimator's seed decides all its draws."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import check_random_state

import skspn
from tests.storage.cases import LABELS, TABLE

X = TABLE.drop(columns="member")
UNSEEDED = skspn.MSPNDensityEstimator(structure="learnspn")


def frozen(table):
    fitted = clone(UNSEEDED).set_params(random_state=0).fit(table)
    return FrozenEstimator(fitted.set_params(random_state=None))


CASES = {
    "spn": (skspn.SPNDensityEstimator, None),
    "mspn": (skspn.MSPNDensityEstimator, None),
    "belief": (lambda: skspn.CIBPBeliefNetwork(n_iter=2, n_chains=1, n_networks=1), None),
    "labels": (skspn.SPAEClassifier, LABELS),
    "embedded labels": (lambda: skspn.SPAEClassifier(features="act", labels="act"), LABELS),
    "classifier": (skspn.SPNClassifier, TABLE["member"]),
    "regressor": (skspn.SPNRegressor, TABLE["member"].astype(float)),
    "frozen classifier": (lambda: skspn.SPNClassifier(frozen(TABLE), target="member"), None),
    "novelty": (lambda: skspn.SPNOutlierDetector(UNSEEDED, novelty=True), None),
    "detector": (skspn.SPNOutlierDetector, None),
    "frozen detector": (lambda: skspn.SPNOutlierDetector(frozen(X)), None),
    "imputer": (lambda: skspn.SPNImputer(strategy="sample"), None),
    "frozen imputer": (lambda: skspn.SPNImputer(frozen(X), strategy="sample"), None),
    "embedding": (skspn.SPAETransformer, None),
    "frozen embedding": (lambda: skspn.SPAETransformer(frozen(X)), None),
}
ON_ROWS = ["score_samples", "transform", "predict", "predict_interval", "explain", "suspects"]
ON_ROWS += ["impute", "sample_imputations", "drift"]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", CASES)
def test_a_seeded_estimator_draws_nothing_from_the_global_generator(name):
    make, y = CASES[name]
    before = check_random_state(None).get_state()
    model = make().set_params(random_state=0).fit(X, y)
    for method in ON_ROWS:
        if hasattr(model, method):
            getattr(model, method)(X[:30])
    if hasattr(model, "sample"):
        model.sample(5)
    assert_equal(check_random_state(None).get_state(), before)


def test_a_detector_of_a_frozen_model_follows_its_own_seed_and_else_the_models():
    model = frozen(X)

    def p_values(seed):
        detector = skspn.SPNOutlierDetector(model, random_state=seed).fit(X)
        return detector.explain(X.dropna(), kind="p_value")

    first = p_values(0)
    model.estimator.set_params(random_state=1)
    assert_array_equal(p_values(0), first)
    assert_array_equal(p_values(None), p_values(1))
    assert not np.array_equal(p_values(1), first)
