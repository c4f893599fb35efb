"""The imputer, the detector, the classifier, the regressor and their search spaces."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris, make_blobs
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    HalvingGridSearchCV,
    HalvingRandomSearchCV,
    ParameterSampler,
    RandomizedSearchCV,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from skspn import (
    CIBPBeliefNetwork,
    MSPNDensityEstimator,
    SPNClassifier,
    SPNDensityEstimator,
    SPNImputer,
    SPNOutlierDetector,
    SPNRegressor,
    search_space,
)
from skspn.datasets import make_mixed_table

TRAIN, TEST = (make_mixed_table(800, random_state=seed) for seed in (0, 1))
ONE_TREE = MSPNDensityEstimator(structure="learnspn", random_state=0)


@pytest.fixture(scope="module")
def joint():
    return MSPNDensityEstimator(random_state=0).fit(TRAIN)


def test_a_frozen_model_serves_all_four_without_refitting(joint):
    frozen, circuit = FrozenEstimator(joint), joint.circuit_
    pd.testing.assert_frame_equal(SPNImputer(frozen).fit(TEST).transform(TEST), joint.impute(TEST))
    detector = SPNOutlierDetector(frozen).fit(TEST)
    assert_array_equal(detector.score_samples(TEST.dropna()), joint.score_samples(TEST.dropna()))
    X = TEST[["owner", "age"]]
    classifier = SPNClassifier(frozen, target="plan").fit(X)
    assert classifier.classes_.tolist() == ["basic", "plus", "premium"]
    # The model keeps a little mass for new labels, which the classifier shares out.
    assert_allclose(classifier.predict_proba(X), joint.distribution("plan", X), rtol=1e-6)
    regressor = SPNRegressor(frozen, target="income").fit(X, TEST["income"])
    assert_allclose(regressor.predict(X), joint.expectation("income", X))
    assert joint.circuit_ is circuit


def test_a_frozen_model_of_an_array_takes_the_target_by_position():
    X, y = load_iris(return_X_y=True)
    frozen = FrozenEstimator(SPNDensityEstimator(random_state=0).fit(np.c_[y + 1, X]))
    classifier = SPNClassifier(frozen, target=0).fit(X, y + 1)
    assert classifier.classes_.tolist() == [1, 2, 3]
    assert classifier.score(X, y + 1) > 0.9


@pytest.mark.parametrize(
    ("make", "columns", "message"),
    [
        (lambda f: SPNClassifier(f), ["age"], "target must"),
        (lambda f: SPNClassifier(f, target="pln"), ["age"], "Did you mean 'plan'"),
        (lambda f: SPNClassifier(f, target="plan"), ["age", "plan"], "without 'plan'"),
        (lambda f: SPNClassifier(f, target="income"), ["age"], "'income' is no class"),
        (lambda f: SPNRegressor(f, target="job"), ["age"], "'job' holds labels"),
        (lambda f: SPNImputer(f), ["age"], "feature names"),
        (lambda f: SPNImputer(StandardScaler()), ["age"], "estimator must"),
        (lambda f: SPNImputer(strategy="mean"), ["age"], "strategy"),
        (lambda f: SPNOutlierDetector(contamination=0.7), ["age"], "contamination"),
        (lambda f: SPNImputer().set_params(estimator__alpha=1), ["age"], "estimator is None"),
    ],
)
def test_misuse_is_named(joint, make, columns, message):
    with pytest.raises(ValueError, match=message):
        make(FrozenEstimator(joint)).fit(TEST[columns])


def test_the_imputer_feeds_a_pipeline():
    encode = make_column_transformer(
        (OneHotEncoder(), ["job", "plan"]), (StandardScaler(), ["income"])
    )
    imputer = SPNImputer(ONE_TREE).set_output(transform="pandas")
    pipeline = make_pipeline(imputer, encode, LogisticRegression())
    pipeline.fit(TRAIN.drop(columns="owner"), TRAIN["owner"])
    assert pipeline.score(TEST.drop(columns="owner"), TEST["owner"]) > 0.65


def test_the_imputer_turns_polars_into_pandas_column_by_column():
    X, imputer = pl.from_pandas(TRAIN), SPNImputer(ONE_TREE)
    expected = imputer.fit_transform(X)
    filled = imputer.set_output(transform="pandas").transform(X)
    assert filled.columns.tolist() == imputer.get_feature_names_out().tolist()
    filled.columns = X.columns  # scikit-learn 1.6 finds no names in the newest polars
    assert filled.to_dict("list") == expected.to_dict(as_series=False)
    assert [filled[name].dtype.kind for name in ("age", "income", "joined")] == list("ifM")


def test_multiple_imputations_follow_the_conditional(joint):
    row = TEST.dropna().head(1).assign(income=np.nan)
    imputer = SPNImputer(FrozenEstimator(joint), random_state=0).fit(TRAIN)
    draws = imputer.sample_imputations(pd.concat([row] * 100), 40)
    assert not draws[0].equals(draws[1])
    median = joint.quantile("income", 0.5, row).item()
    assert (pd.concat(draws)["income"] < median).mean() == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_the_classifier_takes_mixed_frames(convert):
    X, X_test = (convert(table.drop(columns="job")) for table in (TRAIN, TEST))
    y, y_test = (table["job"].fillna("clerk") for table in (TRAIN, TEST))
    assert SPNClassifier(ONE_TREE).fit(X, y).score(X_test, y_test) > 0.8


def test_privileged_columns_are_learned_and_summed_out():
    X, extra, y = TRAIN[["age", "income"]], TRAIN[["job", "plan"]], TRAIN["owner"]
    model = SPNClassifier(ONE_TREE).fit(X, y, privileged=extra)
    assert list(model.estimator_.column_types_) == ["age", "income", "job", "plan", "target"]
    rows = pd.concat([TRAIN[["age", "income", "job", "plan"]].head(1)] * 4).assign(plan=None)
    rows["job"] = ["clerk", "engineer", "retired", "student"]
    no, yes = (
        np.exp(model.estimator_.score_samples(rows.assign(target=v))).sum() for v in (False, True)
    )
    assert model.predict_proba(X[:1])[0, 1] == pytest.approx(yes / (no + yes), abs=1e-6)
    with pytest.raises(ValueError, match="privileged has 5 rows"):
        model.fit(X, y, privileged=np.ones(5))


def test_the_regressors_intervals_follow_a_changing_spread():
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 5, (4000, 1))
    y = x[:, 0] * (2 + rng.normal(0, 0.3, 4000))
    model = SPNRegressor(random_state=0).fit(x[:1500], y[:1500])
    low, high = model.predict_interval(x[1500:]).T
    assert ((low < y[1500:]) & (y[1500:] < high)).mean() == pytest.approx(0.9, abs=0.03)
    assert_allclose(model.predict([[2], [4]]), [4, 8], atol=0.3)
    assert_allclose(np.diff(model.predict_interval([[2], [4]])).ravel(), [1.97, 3.95], rtol=0.2)


@pytest.mark.parametrize(
    ("Search", "kind", "options"),
    [
        (GridSearchCV, "grid", {}),
        (HalvingGridSearchCV, "grid", {"min_resources": 450, "factor": 2}),
        (RandomizedSearchCV, "distributions", {"n_iter": 3}),
        (HalvingRandomSearchCV, "distributions", {"min_resources": 450, "factor": 2}),
    ],
)
def test_search_spaces_feed_every_search(Search, kind, options):
    pipeline = make_pipeline(StandardScaler(), SPNClassifier(ONE_TREE))
    search = Search(pipeline, search_space(pipeline, kind), cv=2, error_score="raise", **options)
    assert search.fit(*make_blobs(900, random_state=1)).best_score_ > 0.8
    assert "spnclassifier__estimator__alpha" in search.best_params_


@pytest.mark.parametrize("kind", ["grid", "distributions"])
@pytest.mark.parametrize(
    "Estimator",
    [SPNDensityEstimator, MSPNDensityEstimator, SPNImputer, SPNOutlierDetector, SPNRegressor],
)
def test_every_suggestion_is_valid(Estimator, kind):
    X, y = load_iris(return_X_y=True)
    for options in ParameterSampler(search_space(Estimator(), kind), 2, random_state=0):
        assert Estimator().set_params(**options).fit(X[::4], y[::4]).n_features_in_ == 4


@pytest.mark.parametrize(
    "estimator",
    [
        SPNImputer(strategy="mpe"),
        MSPNDensityEstimator(alpha=0.37),
        MSPNDensityEstimator(structure="learnspn"),
        CIBPBeliefNetwork(n_networks=3),
    ],
    ids=str,
)
def test_a_grid_begins_with_the_present_settings(estimator):
    first = {name: values[0] for name, values in search_space(estimator).items()}
    if "estimator" in first:
        estimator = clone(estimator).set_params(estimator=estimator._default_estimator())
    assert repr(clone(estimator).set_params(**clone(first, safe=False))) == repr(estimator)


def test_search_space_leaves_frozen_and_foreign_estimators_alone(joint):
    assert list(search_space(SPNImputer(FrozenEstimator(joint)))) == ["strategy"]
    assert set(search_space(CIBPBeliefNetwork())) <= set(CIBPBeliefNetwork().get_params())
    with pytest.raises(ValueError, match="no skspn estimator"):
        search_space(StandardScaler())


def test_the_regressor_keeps_a_spike_in_its_target():
    model = SPNRegressor(ONE_TREE).fit(TRAIN[["age", "owner"]], TRAIN["claims"])
    assert_array_equal(model.predict_quantiles(TEST[["age", "owner"]], [0.05, 0.3]), 0)


def test_a_target_left_among_the_features_is_refused():
    with pytest.raises(ValueError, match="X holds the target column 'owner'"):
        SPNClassifier(ONE_TREE, target="owner").fit(TRAIN, TRAIN["owner"])
