"""Counts and sampling weights, against repeated rows and the formulas of survey statistics."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris
from sklearn.ensemble import AdaBoostClassifier

import skspn
from skspn import MSPNDensityEstimator, SPNClassifier, SPNImputer, SPNRegressor
from skspn._utils import Weighting, merge_cases
from skspn.circuit import Forest
from skspn.learn import Folds, thin


def tree(**options):
    return MSPNDensityEstimator(structure="learnspn", random_state=0, **options)


def kish(weights):
    return weights.sum() ** 2 / (weights**2).sum()


@pytest.fixture(scope="module")
def survey():
    """People in the country were ten times as likely to be asked."""
    rng = np.random.default_rng(0)
    area = np.repeat(["town", "country"], 400)
    table = pd.DataFrame(
        {
            "area": area,
            "sex": rng.choice(["f", "m"], 800),
            "income": rng.normal(np.where(area == "town", 50, 40), 5),
        }
    )
    return table, np.where(area == "town", 1000, 100) * rng.uniform(0.5, 1.5, 800)


@pytest.fixture(scope="module")
def model(survey):
    return MSPNDensityEstimator(random_state=0).fit(survey[0], None, survey[1])


CONDITIONS = [{}, {"area": "town"}, {"area": "country"}, {"sex": "f", "area": "country"}]


def among(table, given):
    return (table[list(given)] == list(given.values())).all(axis=1).to_numpy()


@pytest.mark.parametrize("given", CONDITIONS, ids=str)
def test_support_and_intervals_follow_the_effective_rows_of_the_condition(survey, model, given):
    table, weights = survey
    income, weights = table["income"][among(table, given)], weights[among(table, given)]
    assert model.support(given) == pytest.approx(kish(weights), rel=0.1)
    mean = np.average(income, weights=weights)
    error = np.sqrt(np.average((income - mean) ** 2, weights=weights) / kish(weights))
    _, low, high = model.expectation("income", given, interval=0.95)
    assert low < mean < high
    assert (high - low) / 2 == pytest.approx(1.96 * error, rel=0.2)


def test_support_of_groups_and_of_a_table(survey, model):
    expected = [model.support({"area": area}) for area in ("country", "town")]
    assert_allclose(model.support(by="area"), expected)
    assert_allclose(model.support(pd.DataFrame({"area": ["country", "town"]})), expected)


@pytest.mark.parametrize("scale", [1e-200, 1 / 3e5, 7e9])
def test_the_scale_changes_nothing(survey, model, scale):
    table, weights = survey
    other = MSPNDensityEstimator(weight_type="sampling", random_state=0)
    other.fit(table, sample_weight=scale * weights)
    assert_allclose(other.score_samples(table), model.score_samples(table), rtol=1e-9)
    assert other.support({"area": "town"}) == pytest.approx(model.support({"area": "town"}))


@pytest.mark.parametrize(
    ("Estimator", "method"),
    [
        (MSPNDensityEstimator, "score_samples"),
        (skspn.SPNDensityEstimator, "score_samples"),
        (skspn.SPNOutlierDetector, "decision_function"),
        (SPNImputer, "transform"),
        (skspn.SPAETransformer, "transform"),
        (skspn.SPAEClassifier, "predict_proba"),
        (SPNClassifier, "predict_proba"),
        (SPNRegressor, "predict_interval"),
    ],
)
def test_equal_sampling_weights_are_no_weights(Estimator, method):
    X, y = (part[::2] for part in load_iris(return_X_y=True))
    X[::9, 1] = np.nan
    expected = getattr(Estimator(random_state=0).fit(X, y), method)(X)
    for weight, weight_type in (1 / len(X), "auto"), (5000, "sampling"):
        model = Estimator(weight_type=weight_type, random_state=0)
        model.fit(X, y, np.full(len(X), weight))
        assert_allclose(getattr(model, method)(X), expected, atol=1e-9)
    with pytest.raises(ValueError, match="weight_type"):
        Estimator(weight_type="survey").fit(X, y)


def test_fractions_can_be_declared_counts(survey):
    assert tree(weight_type="counts").fit(survey[0], None, np.full(800, 2.5)).support() == 2000


@pytest.mark.parametrize("structure", ["learnspn", "latent_tree", "forest"])
def test_light_rows_are_learned_as_finely_as_heavy_ones(structure):
    """A thousandth of the weight, but 500 rows: smoothing by their weight would blur them."""
    rng = np.random.default_rng(0)
    code = rng.choice(list("pqrs"), 500)
    light = pd.DataFrame({"group": "light", "a": code, "b": code})
    heavy = pd.DataFrame({"group": "heavy", "a": ["x", "y"] * 250, "b": ["x", "y"] * 250})
    model = MSPNDensityEstimator(structure=structure, n_latent_states=16, random_state=0)
    model.fit(pd.concat([light, heavy]), sample_weight=np.repeat([0.02, 1], 500))
    assert model.probability({"b": "q"}, {"group": "light", "a": "q"}) > 0.85


def test_a_heavy_case_gets_no_leaf_to_itself():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(300, 3)), np.r_[np.full(30, 1.0), np.full(270, 0.01)]
    model = MSPNDensityEstimator(structure="forest", n_estimators=1, random_state=0)
    (forest,) = model.fit(X, sample_weight=weights).circuit_.components
    assert isinstance(forest, Forest)
    # With four effective rows, one of the 30 heavy cases has at most half of its leaf's weight.
    shares = np.sort(forest.trees.weights) * weights.sum()
    assert shares[shares > 0.99].min() >= 2


def test_a_case_is_held_out_whole():
    rng = np.random.default_rng(0)
    rows, weights = rng.normal(size=(50, 1)), rng.exponential(3, 50)
    weights = Weighting("sampling").scaled(weights)
    dealt = Folds(1, np.zeros(1), np.ones(1)).deal(rows, weights, weights)
    assert_array_equal(np.sort(dealt, axis=0), [*np.zeros((3, 50)), weights])
    assert set(thin(weights, 0.5, rng, weights) / weights) == {0, 1}


def test_equal_rows_merge_into_their_effective_number():
    weights = np.random.default_rng(0).exponential(size=1000)
    (total,), (importance,) = merge_cases(np.zeros(1000, int), weights, weights)
    assert total == pytest.approx(weights.sum())
    assert total / importance == round(kish(weights))


def test_batches_and_partitions_share_one_scale(survey):
    table, weights = survey
    weights = np.r_[weights[:400], weights[400:].round()]
    table = table.astype({"area": "category"})
    updated = tree().fit(table[::50], None, weights[::50])
    for batch in np.split(np.flatnonzero(np.arange(800) % 50), 2):
        updated.partial_fit(table.iloc[batch], None, weights[batch])
    lazy = dd.from_pandas(table.assign(w=weights), 4)
    refined = tree().fit(table).refine(table, weights, validation_fraction=0)
    for model in updated, refined, tree().fit(lazy[list(table)], None, lazy["w"]):
        assert model.support() == pytest.approx(kish(weights))
        assert model.support({"area": "country"}) == pytest.approx(kish(weights[400:]), rel=0.15)


def test_imputed_copies_vary_with_the_effective_rows():
    """Both groups have 200 observed values, so their means are equally uncertain."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"group": np.repeat(["a", "b"], 200), "x": rng.normal(size=400)})
    table["x"] += 10 * (table["group"] == "b")
    imputer = SPNImputer(random_state=0).fit(table, None, np.repeat([1, 0.2], 200))
    blank = pd.DataFrame({"group": np.repeat(["a", "b"], 1000), "x": np.nan})
    means = [copy.groupby("group")["x"].mean() for copy in imputer.sample_imputations(blank, 60)]
    assert_allclose(np.std(means, axis=0), np.sqrt(1 / 200 + 1 / 1000), rtol=0.3)


def test_ambiguous_weights_vouch_for_no_interval(survey):
    table, weights = survey[0], survey[1].round()
    for rows in table, table[["area", "sex"]]:
        model = tree().fit(rows, sample_weight=weights)
        assert model.probability({"area": "town"}) == pytest.approx(10 / 11, abs=0.01)
        with pytest.raises(ValueError, match="weight_type"):
            model.probability({"area": "town"}, interval=0.95)
    with pytest.raises(ValueError, match="weight_type"):
        SPNImputer(tree()).fit(table, None, weights).sample_imputations(table)
    regressor = SPNRegressor(tree(), calibrate=False).fit(table[["area"]], table["income"], weights)
    with pytest.raises(ValueError, match="weight_type"):
        regressor.predict_interval(table[["area"]])
    with pytest.raises(ValueError, match="weight_type"):
        tree().fit(table).partial_fit(table, None, weights).quantile("income", 0.5, interval=0.9)
    declared = tree(weight_type="sampling").fit(table, sample_weight=weights)
    assert declared.support() == pytest.approx(kish(weights))


def test_a_table_of_frequencies_is_not_ambiguous(survey):
    table = survey[0][["area", "sex"]]
    counts = table.value_counts()
    model = tree().fit(counts.index.to_frame(index=False), sample_weight=counts)
    question = {"event": {"sex": "f"}, "given": {"area": "town"}, "interval": 0.95}
    assert_allclose(model.probability(**question), tree().fit(table).probability(**question))


def test_weights_are_stored(survey, model, tmp_path):
    skspn.save(model, tmp_path / "model.skspn")
    loaded = skspn.load(tmp_path / "model.skspn")
    assert_allclose(loaded.support(by="area"), model.support(by="area"))


def test_boosting():
    X, y = load_iris(return_X_y=True)
    assert AdaBoostClassifier(SPNClassifier(tree()), n_estimators=3).fit(X, y).score(X, y) > 0.93


@pytest.mark.parametrize(
    ("Estimator", "method"),
    [
        (MSPNDensityEstimator, "score_samples"),
        (skspn.SPNOutlierDetector, "decision_function"),
        (skspn.SPAETransformer, "transform"),
        (skspn.SPAEClassifier, "predict_proba"),
        (SPNRegressor, "predict"),
    ],
)
def test_ambiguous_weights_are_learned_as_a_surveys(survey, Estimator, method):
    """As counts, each row would fill its own leaves, and samples would copy the table."""
    X, weights = survey[0][::8], survey[1][::8].round()
    y = np.arange(len(X)) % 2
    guessed, declared = (
        getattr(Estimator(weight_type=kind, random_state=0).fit(X, y, weights), method)(X)
        for kind in ("auto", "sampling")
    )
    assert_allclose(guessed, declared, atol=1e-9)
