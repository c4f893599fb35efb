"""The detector's second model, against SciPy's multivariate t."""

import numpy as np
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logsumexp

from skspn.columns import Schema, read_table
from skspn.learn import Dataset
from skspn.model._student import _DEGREES, fit_mixtures


def fit(X):
    weights = np.ones(len(X))
    columns = Schema.fit(read_table(X), weights, "continuous").columns
    return fit_mixtures(Dataset.of_rows(columns, X, weights), np.random.default_rng(0))


def covariance_of(mixture):
    return np.linalg.inv(mixture.precision) * np.outer(mixture.scale, mixture.scale)


def log_density(mixture, row):
    seen = ~np.isnan(row)
    if not seen.any():
        return 0.0
    shape, means = covariance_of(mixture)[np.ix_(seen, seen)], mixture.means * mixture.scale
    parts = [stats.multivariate_t(mean[seen], shape, _DEGREES) for mean in means + mixture.centre]
    return logsumexp([part.logpdf(row[seen]) for part in parts], b=mixture.weights)


def test_holes_are_summed_out_and_cells_are_given_the_rest():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 4)) @ rng.normal(size=(4, 4)) * [1, 10, 0.1, 1]
    (mixture,) = fit(X)
    rows = np.where(rng.random((20, 4)) < np.linspace(0, 1, 20)[:, None], np.nan, X[:20])
    expected = np.array([log_density(mixture, row) for row in rows])
    assert_allclose(mixture.log_density(rows), expected, atol=1e-9)
    rests = [[log_density(mixture, row + hole) for hole in np.diag([np.nan] * 4)] for row in rows]
    cells = np.where(np.isnan(rows), np.nan, expected[:, None] - rests)
    assert_allclose(mixture.cell_log_densities(rows), cells, atol=1e-8)


def test_the_noise_is_learned_through_holes_and_outlying_values():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 1)) + 0.1 * rng.normal(size=(2000, 6))
    X[rng.random(X.shape) < 0.3], X[:3, 0] = np.nan, [1e6, -1e9, 1e30]
    (mixture,) = fit(X)
    difference = np.array([1, -1, 0, 0, 0, 0])
    assert_allclose(difference @ covariance_of(mixture) @ difference, 0.02, rtol=0.25)


def test_a_wide_table_keeps_related_columns_together():
    rng = np.random.default_rng(0)
    X = np.tile(rng.normal(size=(200, 50)), 3) + 0.1 * rng.normal(size=(200, 150))
    groups = [mixture.columns for mixture in fit(X)]
    assert sorted(np.concatenate(groups)) == list(range(150))
    for group in groups:
        assert len(group) == 3 * len(set(group % 50)) <= 64
