"""Awkward numeric data and bad input. Any numerical warning fails a test."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import skspn
from skspn import MSPNDensityEstimator, SPNDensityEstimator

rng = np.random.default_rng(0)
CLUSTER = rng.integers(2, size=300)
BASE = rng.normal(size=(300, 2)) + 6 * CLUSTER[:, None]
AWKWARD = {
    "constant": np.c_[BASE, np.full(300, 2.5), np.zeros(300), np.full(300, 7)],
    "constant in a cluster": np.c_[BASE, CLUSTER * BASE[:, 0] + 0.1],
    "duplicates": np.tile(BASE[:3], (100, 1)),
    "one row": np.array([[0.5, 3, 1]]),
    "one column": BASE[:, :1],
    "mostly missing": np.c_[BASE, np.where(rng.random(300) < 0.95, np.nan, BASE[:, 0])],
    "float32 near 1e4": (1e4 + BASE / 1000).astype(np.float32),
    "numbered categories": np.c_[BASE, CLUSTER + 1, rng.choice([3, 10, 500], 300)],
    "negative integers": np.round(BASE * 100),
    "huge and tiny": BASE * [1e90, 1e-90],
    "one outlying value": np.r_[BASE, [[1e15, -1e9]]],
    "rounding noise": np.c_[BASE.round(1), (BASE[:, 0].round(1) + 0.1) - BASE[:, 1].round(1)],
    "adjacent doubles": np.c_[BASE, 1.1 + CLUSTER * 2.0**-52],
}


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_data_answers_everything(Density, name):
    X = AWKWARD[name]
    model = Density(random_state=0).fit(X)
    far = np.array([np.full(X.shape[1], value) for value in (-1e300, -3.3, 1e12, 1e300)])
    assert np.isfinite([model.score(X), model.score(far)]).all()
    for realistic in (False, True):
        drawn = model.sample(200, realistic=realistic)
        assert drawn.dtype == X.dtype
        assert np.isfinite(model.score_samples(drawn)).all()
    inside = np.clip(drawn, np.nanmin(X, axis=0), np.nanmax(X, axis=0))
    assert np.allclose(drawn, inside, rtol=1e-15, atol=0)  # -3.9999999999999996 is drawn as -4
    for strategy in ("auto", "median", "mpe", "sample"):
        assert np.isfinite(model.impute(np.where(np.eye(X.shape[1]), np.nan, X[0]), strategy)).all()
    assert np.isfinite(model.mutual_information()).all(axis=None)
    assert model.distribution(X.shape[1] - 1).sum() == pytest.approx(1)
    assert len(model.describe()) == X.shape[1]


@pytest.mark.parametrize("dtype", [float, object, "str", "datetime64[s]", "category", "Int64"])
def test_a_wholly_missing_column_is_named(Density, dtype):
    X = pd.DataFrame({"x": BASE[:, 0], "empty": pd.Series([None] * 300, dtype=dtype)})
    with pytest.warns(UserWarning, match="'empty' has no observed value"):
        model = Density(random_state=0).fit(X)
    assert np.isfinite(model.score(X))
    assert len(model.sample(3)) == len(model.impute(X[:3])) == 3
    assert model.describe().loc["empty", "missing"] == 1


def test_categories_keep_their_numbers(Density):
    X = AWKWARD["numbered categories"]
    model = Density(column_types={2: "categorical", 3: "categorical"}, random_state=0).fit(X)
    assert set(model.sample(300)[:, 3]) == {3, 10, 500}
    assert model.probability({2: 2}) == pytest.approx(CLUSTER.mean(), abs=0.02)


@pytest.mark.parametrize("factor", [1e-7, 0.3, 1e9])
@pytest.mark.parametrize("values", [BASE[:, 0], BASE[:, 0].round(), BASE[:, 0] * CLUSTER])
def test_rescaling_shifts_the_log_density_and_nothing_else(Density, values, factor):
    X = np.c_[values, BASE[:, 1], CLUSTER]
    scaled = X * [factor, 1, 1]
    plain, other = (
        Density(column_types={0: "continuous"}, random_state=0).fit(Z) for Z in (X, scaled)
    )
    assert plain.circuit_.n_nodes == other.circuit_.n_nodes
    assert_allclose(other.score_samples(scaled), plain.score_samples(X) - np.log(factor), atol=1e-5)


def test_weights_are_repeats_and_order_is_nothing(Density, table):
    weights = np.random.default_rng(1).integers(0, 4, len(table))
    repeated = table.loc[table.index.repeat(weights)].sample(frac=1, random_state=0)
    weighted = Density(random_state=0).fit(table, sample_weight=weights)
    expected = Density(random_state=0).fit(repeated)
    assert_allclose(weighted.score_samples(table), expected.score_samples(table), rtol=1e-12)
    assert weighted.score(table, sample_weight=weights) == pytest.approx(expected.score(repeated))


def test_learning_uses_rows_with_missing_cells(Density):
    X = np.repeat(np.random.default_rng(0).integers(2, size=(900, 1)), 3, axis=1).astype(float)
    X[np.arange(900), np.arange(900) % 3] = np.nan
    assert Density(random_state=0).fit(X).probability({0: 1}, given={1: 1}) > 0.95


@pytest.mark.parametrize(
    "values", [BASE[:, 0], np.round(BASE[:, 0] * 3 + 40), CLUSTER * BASE[:, 0]]
)
@pytest.mark.parametrize("side", [-1, 1])
def test_further_out_scores_lower(Density, values, side):
    end = values.max() if side > 0 else values.min()
    probes = (end + side * np.array([3, 4, 10, 100, 1e4, 1e9]))[:, None]
    scores = Density(random_state=0).fit(values[:, None]).score_samples(probes)
    assert (np.diff(scores) < 0).all()
    assert -np.inf < scores[-1] < scores[0] < -3


def test_a_stray_value_costs_a_negligible_mass(Density):
    model = Density(random_state=0).fit(np.c_[CLUSTER, CLUSTER * 2 + 3])
    clean, *strays = model.score_samples([[1, 5], [2, 5], [1, 5.2]])
    assert (-np.inf < np.array(strays)).all()
    assert max(strays) < clean + np.log(1e-12)


@pytest.mark.parametrize(
    ("options", "X", "weights", "message"),
    [
        ({}, pd.DataFrame({"a": [1.0, 2], "b": [1, np.inf]}), None, "'b' contains infinity"),
        ({"column_types": "categorical"}, [[1, -np.inf]], None, "1 contains infinity"),
        ({}, [[1e200], [0.5]], None, "Column 0 .* limit"),
        ({}, [1, 2, 3], None, "2D array"),
        ({}, np.ones((2, 2, 2)), None, "dim 3"),
        ({}, pd.DataFrame({"a": []}), None, "needs a row"),
        ({}, pd.DataFrame([[1, 2]], columns=["a", "a"]), None, "named 'a'"),
        ({}, pd.DataFrame({"z": [1j, 2]}), None, "'z' holds complex"),
        ({}, BASE, -np.ones(300), "sample_weight"),
        ({}, BASE, np.full(300, np.nan), "sample_weight"),
        ({}, BASE, np.ones(3), "sample_weight"),
        ({"column_types": {0: "count"}}, BASE, None, "Column 0 is declared a count"),
        ({"column_types": {0: "real"}}, BASE, None, "column_types"),
        ({"column_types": {5: "count"}}, BASE, None, "column_types.*no column 5"),
        ({"column_types": ["count"]}, BASE, None, "column_types"),
        *(
            ({name: value}, BASE, None, name)
            for name, value in [
                ("structure", "tree"),
                ("n_estimators", 0),
                ("n_estimators", "many"),
                ("min_samples_split", 1.5),
                ("alpha", 0),
                ("alpha", np.nan),
                ("row_splitter", "ward"),
                ("column_splitter", 3),
                ("n_jobs", 0),
                ("random_state", "seed"),
            ]
        ),
    ],
)
def test_bad_input_is_named_and_leaves_the_earlier_model(Density, options, X, weights, message):
    model = Density(structure="learnspn").fit(BASE)
    params, score = model.get_params(), model.score(BASE)
    with pytest.raises(ValueError, match=message):
        model.set_params(**options).fit(X, sample_weight=weights)
    assert model.set_params(**params).score(BASE) == score


@pytest.mark.parametrize(
    "model",
    [
        SPNDensityEstimator(g_threshold=-1),
        MSPNDensityEstimator(rdc_threshold=1.5),
        MSPNDensityEstimator(leaves="kde"),
    ],
)
def test_parameters_of_one_estimator_are_named(model):
    with pytest.raises(ValueError, match=r"_threshold must|leaves must"):
        model.fit(BASE)


def test_bad_rows_to_score_are_named(Density):
    X = pd.DataFrame(BASE, columns=[10, 20])
    model = Density(structure="learnspn").fit(X)
    with pytest.raises(ValueError, match="20 contains infinity"):
        model.score_samples(X * [1, np.inf])
    for names in [20, 10], [20, 30]:
        with pytest.raises(ValueError, match="columns of fit"):
            model.score_samples(X.set_axis(names, axis=1))


def test_scoring_memory_does_not_grow_with_the_rows(traced):
    model = SPNDensityEstimator(structure="learnspn", random_state=0).fit(BASE)

    def overhead(n_rows):
        X = np.resize(BASE, (n_rows, 2))
        scores, peak = traced(lambda: model.score_samples(X))
        return peak - scores.nbytes

    model.score(BASE)
    assert overhead(2**21) < 1.1 * overhead(2**19)


def test_intervals_at_the_end_of_the_floats(Density):
    model = Density(structure="learnspn", random_state=0).fit(BASE)
    assert model.probability({0: pd.Interval(1e200, 1e300)}) == 0
    assert model.variance(0, {0: pd.Interval(-1e300, 1e300)}) == pytest.approx(model.variance(0))


def test_a_mask_is_not_taken_for_positions():
    with pytest.raises(ValueError, match="not by a mask"):
        SPNDensityEstimator(structure="learnspn").fit(BASE).conditional_score_samples(
            BASE, [True, False]
        )


@pytest.mark.parametrize(("n_rows", "outlying"), [(70, 1e30), (300, 999_999)])
def test_one_outlying_value_leaves_the_bulk_as_it_is(Density, n_rows, outlying):
    X = np.random.default_rng(0).normal(size=(n_rows, 2))
    X[0, 0] = outlying
    model = Density(random_state=0).fit(X)
    assert model.probability({0: pd.Interval(-10, 10)}) > 1 - 6 / n_rows


def test_a_placeholder_date_is_left_out_of_a_mean():
    rng = np.random.default_rng(0)
    days = (np.datetime64("2020-01-01") + rng.integers(300, size=400)).astype("M8[s]")
    never = np.datetime64("9999-12-31", "s")
    X = pd.DataFrame(
        {"x": BASE[:200, 0].repeat(2), "end": np.where(np.arange(400) % 3, days, never)}
    )
    model, real = skspn.MSPNDensityEstimator(random_state=0).fit(X), X["end"][X["end"] < never]
    assert abs(model.expectation("end") - real.mean()) < pd.Timedelta(days=3)
    assert model.describe().loc["end", "std"] / real.std() == pytest.approx(1, abs=0.05)
    assert model.expectation("end", given={"end": never}).round("s") == never


@pytest.mark.parametrize("offset", [1e9, 1e13])
def test_a_regressors_target_may_lie_far_from_zero(offset):
    X, y = BASE[:150, :1], 100 * BASE[:150, 0] + offset
    assert skspn.SPNRegressor(random_state=0).fit(X, y).score(X, y) > 0.95
    with pytest.raises(ValueError, match=r"y holds integers.*offset"):
        skspn.SPNRegressor().fit(X, y.astype(int) + 2**60)


def test_the_detector_names_a_row_of_totals_that_it_trims():
    X = pd.DataFrame(BASE[:100, :2] + 10)
    with pytest.warns(UserWarning, match="last row holds column totals"):
        skspn.SPNOutlierDetector().fit(pd.concat([X, X.sum().to_frame().T]))
