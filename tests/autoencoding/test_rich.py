"""The rich embedding, and decoding by the mean."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import r2_score

from skspn import CircuitBuilder, SPAETransformer, SPNDensityEstimator
from skspn.autoencoding import FactorModel
from skspn.datasets import make_mixed_table

NOISE = np.random.default_rng(0).normal(size=(800, 6))


@pytest.mark.parametrize(
    "y", [NOISE[:, 0] + NOISE[:, 1] > 0, NOISE[:, 0] * NOISE[:, 1] > 0], ids=["sum", "product"]
)
def test_a_linear_model_learns_functions_of_independent_columns(y):
    embedded = SPAETransformer(random_state=0).fit(NOISE[:500]).transform(NOISE)
    model = LogisticRegression(C=10, max_iter=500).fit(embedded[:500], y[:500])
    assert model.score(embedded[500:], y[500:]) > 0.85


@pytest.mark.parametrize("decode", ["mode", "mean"])
def test_new_rows_come_back_whole(decode):
    table = make_mixed_table(300, missing=0, random_state=0)
    spae = SPAETransformer(decode=decode, random_state=0).set_output(transform="pandas")
    embedded = spae.fit(table[:200]).transform(table[200:])
    pd.testing.assert_frame_equal(spae.inverse_transform(embedded), table[200:])
    offset, scale = spae.components_.loc["value_age", ["offset", "scale"]]
    assert_allclose(offset + scale * embedded["value_age"], table["age"][200:])


def test_ten_components_keep_most_of_a_digit():
    X = load_digits().data
    spae = SPAETransformer(max_features=10, decode="mean", random_state=0).fit(X[:500])
    embedded = spae.transform(X[500:])
    assert embedded.shape[1] == 10
    assert (
        r2_score(X[500:], spae.inverse_transform(embedded), multioutput="variance_weighted") > 0.55
    )


def test_a_hole_that_tells_something_is_kept():
    X = np.where(NOISE[:400] > 1.0, np.nan, NOISE[400:])
    embedded = SPAETransformer(random_state=0).fit_transform(X)
    assert (
        LogisticRegression().fit(embedded, np.isnan(X[:, 0])).score(embedded, np.isnan(X[:, 0]))
        > 0.95
    )


def test_rows_that_are_all_alike_still_have_a_component():
    X = np.full((5, 3), 2.5)
    spae = SPAETransformer(max_features=2).fit(X)
    assert_array_equal(spae.inverse_transform(spae.transform(X)), X)


def test_a_node_is_a_bump_around_the_rows_that_it_stands_for():
    spae = SPAETransformer(max_features=20, random_state=0).set_output(transform="pandas")
    nodes = spae.fit_transform(NOISE[:300]).iloc[:, 6:]
    act = SPAETransformer(FrozenEstimator(spae.estimator_), embedding="act")
    activations = act.set_output(transform="pandas").fit_transform(NOISE[:300])[nodes.columns]
    assert_allclose(nodes.corrwith(activations, method="spearman"), 1, atol=1e-3)
    # An activation falls without end. A bump levels off, at one value in every direction.
    far = spae.transform(np.array([[100.0] * 6, [-1000.0] * 6])).iloc[:, 6:]
    assert_allclose(far.iloc[0], far.iloc[1], atol=1e-9)
    assert (far.iloc[0] < nodes.min()).all()


def test_a_component_can_be_read():
    rng = np.random.default_rng(0)
    causes = 3 * rng.integers(3, size=(600, 2))
    table = pd.DataFrame(causes[:, [0, 0, 1, 1]] + rng.normal(size=(600, 4)), columns=list("abcd"))
    spae = SPAETransformer(random_state=0).set_output(transform="pandas")
    embedded, components, filters = spae.fit_transform(table), spae.components_, spae.filters()
    assert all(set(row.about) <= set(row.scope) for row in components.itertuples())
    errors = []
    for name, (column, *_) in components["about"].iloc[4:].items():
        highest = table[column][embedded[name].nlargest(20).index]
        errors.append(abs(highest.median() - filters.loc[name, column]))
    assert np.quantile(errors, 0.9) < 0.5 * table.std().min()

    narrow = spae.set_params(max_features=2).fit(table)
    assert sorted(map(sorted, narrow.components_["about"])) == [["a", "b"], ["c", "d"]]
    for name, about in narrow.components_["about"].items():
        assert (narrow.filters().loc[name, list(about)] > 6).all()


def test_missing_features_get_a_gaussians_conditional_mean():
    rng = np.random.default_rng(0)
    mean, loadings, noise = rng.normal(size=5), rng.normal(size=(2, 5)), rng.uniform(0.1, 1, 5)
    covariance, row = loadings.T @ loadings + np.diag(noise), np.array([0.5, np.nan, -1, np.nan, 2])
    seen = ~np.isnan(row)
    slopes = np.linalg.solve(covariance[np.ix_(seen, seen)], (row - mean)[seen])
    found = FactorModel(mean, loadings, noise).complete(row[None])[0]
    assert_allclose(found, mean + covariance[:, seen] @ slopes)


@pytest.mark.parametrize("embedding", ["act", "cat"])
def test_the_mean_follows_what_is_known_and_averages_the_rest(embedding):
    builder = CircuitBuilder()
    leaves = [builder.gaussian(0, mean=mean, std=1) for mean in (0, 10, 50)]
    near = builder.sum(leaves[:2], [0.25, 0.75])
    model = SPNDensityEstimator.from_circuit(
        builder.build(builder.sum([near, leaves[2]], [0.6, 0.4]))
    )
    X, frozen = np.array([[1.0], [9.0], [48.0]]), FrozenEstimator(model)
    spae = SPAETransformer(frozen, embedding=embedding, decode="mean").fit(X)
    embedded = spae.transform(X)
    assert_allclose(spae.inverse_transform(embedded).ravel(), [0, 10, 50], atol=1e-9)
    assert_allclose(spae.inverse_transform(embedded * np.nan), 0.6 * 7.5 + 0.4 * 50)
    top = np.where(spae.components_["depth"] <= (embedding == "act"), embedded, np.nan)
    assert_allclose(spae.inverse_transform(top).ravel(), [7.5, 7.5, 50])
