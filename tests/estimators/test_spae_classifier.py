import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import (
    load_iris,
    load_wine,
    make_classification,
    make_multilabel_classification,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import accuracy_score, f1_score, log_loss
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVR, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from skspn import SPAEClassifier, SPAETransformer, SPNDensityEstimator, search_space
from skspn.autoencoding import OBJECTIVES

X, Y = make_multilabel_classification(240, 12, n_classes=4, length=200, random_state=0)
QUICK = SPAEClassifier(n_estimators=2, random_state=0)


class TwoClasses(LinearSVC):
    def fit(self, X, y):
        if len(set(y)) > 2:
            raise ValueError("Only binary classification is supported.")
        return super().fit(X, y)


def quick(**params):
    return clone(QUICK).set_params(**params)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"features": "act"},
        {"features": "cat", "decoding": "hard"},
        {"features": "act", "labels": None},
        {"labels": None, "decoding": "hard"},
        {"labels": "act"},
        {"labels": "act", "predictor": SVR()},
        {
            "labels": SPAETransformer(embedding="act", nodes="all", decode="nearest"),
            "predictor": Ridge(),
        },
        {"labels": SPAETransformer(embedding="cat", encode="onehot"), "decoding": "hard"},
        {"predictor": LinearSVC()},
        {"predictor": LogisticRegression(solver="liblinear")},
        {"predictor": TwoClasses(), "decoding": "hard"},
        {"predictor": KNeighborsClassifier(25)},
        {"predictor": DecisionTreeClassifier(max_depth=3)},
    ],
    ids=str,
)
def test_every_scenario_beats_the_commonest_values(params):
    guess = quick(**params).fit(X[:180], Y[:180]).predict(X[180:])
    assert guess.dtype == Y.dtype
    assert (guess == Y[180:]).mean() > np.maximum(Y.mean(axis=0), 1 - Y.mean(axis=0)).mean() + 0.05


def test_dependent_labels_are_predicted_together():
    # Each label alone is more often 0, but the empty set never occurs.
    rng = np.random.default_rng(0)
    noise, labels = (
        rng.normal(size=(400, 2)),
        np.eye(3, dtype=int)[rng.choice(3, 400, p=[0.44, 0.28, 0.28])],
    )
    model = quick().fit(noise, labels)
    assert_array_equal(model.predict([[0, 0]]), [[1, 0, 0]])
    assert_array_equal(model.set_params(objective="hamming").predict([[0, 0]]), [[0, 0, 0]])


@pytest.mark.parametrize("hidden", [0, 0.3])
def test_rows_that_always_have_one_label_get_one(hidden):
    X, y = make_classification(500, 12, n_informative=6, n_classes=20, random_state=0)
    labels = np.where(np.random.default_rng(0).random((500, 20)) < hidden, np.nan, np.eye(20)[y])
    model = quick().fit(X[:400], labels[:400])
    for objective in "subset_accuracy", "jaccard":
        assert np.mean(model.set_params(objective=objective).predict(X[400:]).sum(1) == 1) > 0.97


def test_each_kind_of_f1_gains_from_its_objective():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(1500, 8))
    labels = features + rng.normal(size=features.shape) > np.linspace(0.5, 3, 8)
    labels[:, 0] |= ~labels.any(axis=1)
    model = quick(objective="hamming").fit(features[:500], labels[:500])
    plain = model.predict(features[500:])
    for average in "samples", "micro", "macro":
        guess = model.set_params(objective=f"f1_{average}").predict(features[500:])
        ours, theirs = (f1_score(labels[500:], own, average=average) for own in (guess, plain))
        assert ours > theirs + 0.005
        assert_array_equal(model.predict(features[507:508]), guess[7:8])


@pytest.mark.parametrize("params", [{}, {"labels": None}, {"predictor": LinearSVC()}], ids=str)
def test_unknown_labels_are_not_taken_for_zeros(params):
    labels = pd.DataFrame(Y, dtype="Int8").mask(np.random.default_rng(0).random(Y.shape) < 0.5)
    model = quick(**params).fit(X, labels)
    assert_allclose([p[:, 1].mean() for p in model.predict_proba(X)], Y.mean(axis=0), atol=0.07)
    assert (model.predict(X) == Y).mean() > 0.8


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_given_labels_are_kept_and_tell_of_the_others(objective):
    rng = np.random.default_rng(0)
    noise, coin = rng.normal(size=(200, 2)), rng.random(200) < 0.5
    labels = np.column_stack([coin, ~coin, coin])
    model = quick(objective=objective).fit(noise, labels)
    assert_array_equal(model.predict(noise, given=labels * [1, np.nan, np.nan]), labels)
    never_seen = np.array([[1, 1, 0], [0, 0, 0]])
    assert_array_equal(model.predict(noise[:2], given=never_seen), never_seen)
    assert_array_equal(model.predict(noise, given=labels * np.nan), model.predict(noise))


def test_a_bad_given_is_named():
    labels = pd.DataFrame(Y, columns=list("abcd"))
    model = quick().fit(X, labels)
    for given, message in [
        (Y[:, :3], "a column for each label"),
        (2 * labels, "Column 'a' of given holds 2"),
        (labels[list("bacd")], "in their order"),
        ({"e": 1}, "given names 'e', but the labels are"),
        ({"a": "yes"}, "Column 'a' of given holds 'yes'"),
        ({"a": [1, 0]}, "one for each row"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.predict(X, given=given)
    with pytest.raises(ValueError, match="given needs"):
        quick(decoding="hard").fit(X, Y).predict(X, given=Y)


def test_labels_go_by_name():
    model = quick().fit(X, pd.DataFrame(Y, columns=list("abcd")))
    assert model.label_names_.tolist() == list("abcd")
    assert not hasattr(quick().fit(X, Y), "label_names_")
    named = {"c": True, "a": pd.array([0, None, 1], "Int8")}
    known = np.array([[0, np.nan, 1], [np.nan] * 3, [1] * 3, [np.nan] * 3]).T
    assert_array_equal(*(model.predict_proba(X[:3], given=given) for given in (named, known)))
    assert_array_equal(*(model.log_likelihood(X[:3], labels) for labels in (named, known)))
    assert_array_equal(model.top_sets(X)[0][:, 0], model.predict(X))
    with pytest.raises(ValueError, match="n must be at most 16"):
        model.top_sets(X, 17)
    with pytest.raises(ValueError, match="top_sets needs a model of several labels"):
        quick().fit(X, Y[:, 0]).top_sets(X)


@pytest.mark.parametrize(
    "dtypes", ["Int64", "boolean", bool, "category", {0: bool, 1: "Int8", 2: float, 3: "boolean"}]
)
def test_frames_of_any_dtype_are_scored_and_searched(dtypes):
    search = GridSearchCV(QUICK, {"n_estimators": [1]}, cv=2, refit=False, error_score="raise")
    forms = pd.DataFrame(Y).astype(dtypes), Y
    assert len({search.fit(X[:80], labels[:80]).best_score_ for labels in forms}) == 1


@pytest.mark.parametrize("kind", [list, pd.Series, lambda tags: pd.DataFrame({"tags": tags})])
@pytest.mark.parametrize("holder", [list, set])
def test_lists_of_tags_are_told_what_to_use(kind, holder):
    tags = kind([holder(np.flatnonzero(row).astype(str)) for row in Y])
    with pytest.raises(ValueError, match="MultiLabelBinarizer"):
        quick().fit(X, tags)


def test_skewed_features_do_as_well_as_normal_ones():
    features = np.random.default_rng(0).normal(size=(400, 6))
    labels, skewed = features[:, :3] + features[:, 3:] > 0, np.exp(4 * features)
    assert quick().fit(skewed[:300], labels[:300]).score(skewed[300:], labels[300:]) > 0.75


def test_weights_count_as_repeats():
    weights = np.arange(len(X)) % 3
    repeated = quick().fit(X.repeat(weights, axis=0), Y.repeat(weights, axis=0))
    assert_array_equal(quick().fit(X, Y, weights).predict_proba(X), repeated.predict_proba(X))


@pytest.mark.parametrize(
    "params", [{}, {"predictor": LinearSVC()}, {"decoding": "hard"}, {"labels": "act"}], ids=str
)
def test_heavier_rows_win(params):
    weights = np.repeat([0.01, 1.0], len(X))
    model = quick(**params).fit(np.vstack([X, X]), np.vstack([1 - Y, Y]), weights)
    assert (model.predict(X) == Y).mean() > 0.7  # without the weights, one half


def test_weights_with_fractions_are_no_repeats():
    # Taken for 30 repeats, a row would predict itself, and the model would be far too sure.
    weights = np.random.default_rng(0).uniform(20, 40, 160)
    plain, weighted = (
        np.array(quick().fit(X[:160], Y[:160], own).predict_proba(X[160:]))[..., 1].T.ravel()
        for own in (None, weights)
    )
    assert log_loss(Y[160:].ravel(), weighted) < 1.1 * log_loss(Y[160:].ravel(), plain)


def test_weighted_rows_that_repeat_are_looked_up():
    rng = np.random.default_rng(0)
    key = np.arange(600) % 60
    features, labels = np.eye(60)[key], rng.integers(2, size=(60, 4))[key]
    assert quick().fit(features, labels, rng.lognormal(size=600)).score(features, labels) == 1


def test_the_score_judges_only_known_labels():
    model = quick().fit(X, Y)
    truth = model.predict(X[:4]) * np.array([[1], [1], [1], [np.nan]])
    truth[0, 0], truth[1, 0], truth[1, 1] = np.nan, np.nan, 1 - truth[1, 1]
    assert model.score(X[:4], truth) == pytest.approx(2 / 3)
    assert model.score(X[:4], pd.DataFrame(truth, dtype="Int8"), [1, 2, 1, 9]) == 0.5
    with pytest.raises(ValueError, match="y has no known label"):
        model.score(X[3:4], truth[3:])


def test_a_predictor_without_weights_is_named():
    with pytest.raises(ValueError, match="predictor KNeighborsClassifier"):
        quick(predictor=KNeighborsClassifier()).fit(X, Y, np.ones(len(X)))


def test_a_matrix_too_wide_to_be_dense(traced):
    rows = np.arange(200)
    wide = sparse.csr_matrix((np.ones(200), (rows, 1000 * (rows % 4))), (200, 500_000))
    labels = np.eye(4, dtype=int)[rows % 4]
    score, peak = traced(lambda: quick().fit(wide, labels).score(wide, labels))
    assert score == 1
    assert peak < 8 * 200 * 500_000 / 4


@pytest.mark.parametrize("params", [{}, {"predictor": LinearSVC()}], ids=str)
def test_numbered_columns_in_another_order_are_refused(params):
    model = quick(**params).fit(pd.DataFrame(X), Y)
    assert_array_equal(model.predict(X), model.predict(pd.DataFrame(X)))
    with pytest.raises(ValueError, match="order"):
        model.predict(pd.DataFrame(X).iloc[:, ::-1])


def test_leaves_depend_on_the_features():
    features = np.random.default_rng(0).normal(size=(300, 3))
    model = quick(labels=SPAETransformer(embedding="cat")).fit(features, features > 0)
    assert all(t.estimator_.circuit_.depth == 1 for t in model.label_transformers_)
    assert accuracy_score(features > 0, model.predict(features)) > 0.9


def test_every_form_of_the_targets_gives_the_same():
    expected = quick().fit(X, Y).predict(X)
    for form in pd.DataFrame(Y > 0).add_prefix("l"), Y.astype(float), Y.tolist():
        assert_array_equal(quick().fit(X, form).predict(X), expected)
    guess = quick(n_jobs=2).fit(X, sparse.csr_array(Y)).predict(X)
    assert_array_equal(guess.toarray(), expected)
    assert_array_equal(quick().fit(X, Y).predict(X[5:6]), expected[5:6])


@pytest.mark.parametrize("params", [{}, {"decoding": "hard"}, {"labels": "act"}], ids=str)
def test_constant_labels_and_rows_without_any(params):
    labels = np.column_stack([Y, np.zeros(len(Y), int), np.ones(len(Y), int)])
    assert not Y.any(axis=1).all()
    assert_array_equal(quick(**params).fit(X, labels).predict(X)[:, 4:], labels[:, 4:])
    assert not quick(**params).fit(X, 0 * Y).predict(X).any()


def test_one_class_a_row():
    iris = load_iris()
    names = iris.target_names[iris.target]
    model = quick().fit(iris.data, names)
    assert model.score(iris.data, names) > 0.93
    assert_allclose(model.predict_proba(iris.data).sum(axis=1), 1)
    # Any class may be split off first, and no line parts the middle iris from the other two.
    X, y = load_wine(return_X_y=True)
    assert quick(decoding="hard").fit(X, y).score(X, y) > 0.95


@pytest.mark.parametrize("features", [None, "act"])
def test_a_mixed_table_with_holes(table, features):
    labels = np.column_stack([table["job"] == "retired", table["age"].fillna(0) > 40])
    assert quick(features=features).fit(table, labels).score(table, labels) > 0.8


def test_sparse_features_and_units_do_not_matter_much():
    dense = np.array(quick().fit(X, Y).predict_proba(X))
    assert_allclose(quick().fit(X * 1e6, Y).predict_proba(X * 1e6), dense, atol=1e-3)
    matrix = sparse.csc_matrix(X)
    assert np.abs(quick().fit(matrix, Y).predict_proba(matrix) - dense).mean() < 0.06


def test_a_frozen_model_of_the_labels_is_used_once():
    frozen = FrozenEstimator(SPNDensityEstimator(n_estimators=2, random_state=0).fit(Y))
    model = quick(labels=SPAETransformer(frozen, embedding="cat")).fit(X, Y)
    assert [t.estimator_ for t in model.label_transformers_] == [frozen.estimator]
    assert model.score(X, Y) > 0.5


def test_scorers_and_cross_validation():
    rare = np.column_stack([Y, np.arange(len(Y)) == 0])  # constant in one fold
    probabilities = cross_val_predict(QUICK, X, rare, cv=2, method="predict_proba")
    assert [p.shape for p in probabilities] == [(240, 2)] * 5
    scorers = ["accuracy", "f1_micro", "roc_auc", "average_precision"]
    result = cross_validate(QUICK, X, Y, cv=2, scoring=scorers, error_score="raise")
    assert all(result[f"test_{name}"].mean() > 0.4 for name in scorers)


def test_nested_searches():
    model = quick(predictor=LogisticRegression(max_iter=500), n_estimators=1)
    space = search_space(model) | {"predictor__C": [1e-9, 1]}
    assert GridSearchCV(model, space, cv=2).fit(X, Y).best_params_["predictor__C"] == 1
    nested = search_space(quick(labels=SPAETransformer(embedding="cat")))
    assert "labels__estimator__min_samples_split" in nested


@pytest.mark.parametrize(
    ("params", "labels", "message"),
    [
        ({}, pd.DataFrame(Y * [1, 1, 2, 1], columns=list("abcd")), "Column 'c' of y holds 2"),
        ({}, Y * [1, np.nan, 1, 1], "Column 1 of y has no known value"),
        ({"decoding": "hard"}, np.where(Y, np.nan, 0), "y holds NaN"),
        ({}, Y[:-1], "inconsistent numbers of samples"),
        ({"predictor": Ridge()}, Y, "predictor must be a classifier"),
        ({"predictor": LinearSVC(), "labels": "act"}, Y, "predictor must be a regressor"),
        ({"predictor": LinearSVC(C=-1)}, Y, "'C' parameter"),
        ({"objective": "f1"}, Y, "objective must"),
        ({"features": "pca"}, Y, "features must"),
        ({"predictor__C": 1}, Y, "while predictor is None"),
        ({"labels__codes": "all"}, Y, "while labels is 'cat'"),
    ],
)
def test_bad_input_is_named(params, labels, message):
    with pytest.raises(ValueError, match=message):
        quick(**params).fit(X, labels)
