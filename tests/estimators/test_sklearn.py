import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import parametrize_with_checks

import skspn
from skspn import MSPNDensityEstimator, SPNDensityEstimator

IRIS = load_iris().data


ESTIMATORS = [
    SPNDensityEstimator(),
    MSPNDensityEstimator(),
    skspn.SPNImputer(),
    skspn.SPNOutlierDetector(),
    skspn.SPNClassifier(),
    skspn.SPNRegressor(),
    skspn.SPAETransformer(),
    skspn.SPAETransformer(embedding="cat"),
    skspn.SPAEClassifier(n_estimators=2),
]


@parametrize_with_checks(ESTIMATORS)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_feature_name_checks(estimator):
    estimator_checks.check_dataframe_column_names_consistency(repr(estimator), estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "check",
    [
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_set_output_transform_polars",
        "check_global_output_transform_pandas",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
    ],
)
@pytest.mark.parametrize("estimator", [e for e in ESTIMATORS if hasattr(e, "transform")], ids=repr)
def test_set_output_checks(check, estimator):
    getattr(estimator_checks, check)(repr(estimator), estimator)


def test_a_search_over_a_pipeline_is_sampled_in_the_original_units(Density):
    pipeline = make_pipeline(StandardScaler(), "passthrough", PCA(), Density(structure="learnspn"))
    grid = {f"{Density.__name__.lower()}__min_samples_split": [20, 1000]}
    search = GridSearchCV(pipeline, grid, cv=3).fit(IRIS)
    X = skspn.sample(search, 3000, random_state=0)
    assert_allclose(X.mean(axis=0), IRIS.mean(axis=0), atol=0.15)
    assert_allclose(X.std(axis=0), IRIS.std(axis=0), rtol=0.15)


def test_a_step_that_cannot_be_undone_is_named():
    with pytest.raises(ValueError, match="Normalizer has no inverse_transform"):
        skspn.sample(make_pipeline(Normalizer(), SPNDensityEstimator()).fit(IRIS))


def test_cross_validation_on_a_mixed_frame(Density, table):
    model, halves = Density(structure="learnspn", random_state=0), (table[:200], table[200:])
    by_hand = [model.fit(train).score(test) for test, train in (halves, halves[::-1])]
    assert_allclose(cross_val_score(model, table, cv=2), by_hand)


def test_a_search_in_worker_processes_finds_what_one_in_this_process_does():
    model = SPNDensityEstimator(structure="learnspn", random_state=0)
    here, there = (GridSearchCV(model, {"alpha": [0.1, 1]}, n_jobs=n).fit(IRIS) for n in (1, 2))
    assert_array_equal(here.cv_results_["mean_test_score"], there.cv_results_["mean_test_score"])


def test_pickle_and_memory_maps_keep_every_result(Density, table, tmp_path):
    model = Density(random_state=0).fit(table)
    joblib.dump(model, tmp_path / "model")
    for loaded in pickle.loads(pickle.dumps(model)), joblib.load(tmp_path / "model", "r"):
        assert_array_equal(loaded.score_samples(table), model.score_samples(table))
        pd.testing.assert_frame_equal(loaded.sample(20), model.sample(20))


def test_threads_change_nothing(Density, table):
    one, two = (Density(n_estimators=3, n_jobs=n, random_state=1).fit(table) for n in (1, 2))
    X = one.sample(40_000)
    pd.testing.assert_frame_equal(X, two.sample(40_000))
    assert_array_equal(one.score_samples(X), two.score_samples(X))


def test_a_row_does_not_depend_on_its_batch(Density, table):
    model = Density(random_state=0).fit(table)
    alone = [model.score_samples(table[i : i + 1])[0] for i in range(0, 400, 37)]
    assert_allclose(alone, model.score_samples(table)[::37], rtol=1e-14)
    pd.testing.assert_frame_equal(model.impute(table[290:]), model.impute(table)[290:])


@pytest.mark.parametrize("make", [int, np.random.RandomState, np.random.default_rng])
def test_every_form_of_seed_repeats(make):
    first, second = (SPNDensityEstimator(random_state=make(3)).fit(IRIS) for _ in range(2))
    assert_array_equal(first.sample(9, make(4)), second.sample(9, make(4)))
    assert not np.array_equal(first.sample(9, make(4)), first.sample(9, make(5)))
