import numpy as np
import pytest
from scipy import stats
from scipy.optimize import check_grad

from skspn.belief._warp import _misfit, fit_warp


@pytest.fixture
def skewed():
    normal = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 1000)
    return 50 * np.exp(normal / 2)


def test_the_warp_takes_out_skew_only_where_it_may(skewed):
    x = fit_warp(skewed, np.array([True, False])).forward(skewed)
    np.testing.assert_allclose([x.mean(axis=0), x.std(axis=0)], [[0, 0], [1, 1]], atol=1e-12)
    assert abs(stats.skew(x[:, 0])) < stats.skew(skewed[:, 0]) / 2
    assert stats.skew(x[:, 1]) == pytest.approx(stats.skew(skewed[:, 1]))


def test_gaussian_columns_are_only_standardised():
    values = np.random.default_rng(0).normal(5, 3, (500, 3))
    np.testing.assert_allclose(
        fit_warp(values, np.ones(3, bool)).forward(values), stats.zscore(values)
    )


def test_the_inverse_and_the_slope_belong_to_the_warp(skewed):
    warp, values = fit_warp(skewed, np.ones(2, bool)), np.linspace([-900, -20], [30, 4000], 50)
    np.testing.assert_allclose(warp.inverse(warp.forward(values)), values)
    slope = (warp.forward(values + 1e-4) - warp.forward(values - 1e-4)) / 2e-4
    np.testing.assert_allclose(np.exp(warp.log_slope(values)), slope, rtol=1e-6)


def test_the_gradient_of_the_misfit(skewed):
    standard, at = stats.zscore(skewed), np.array([0.2, -0.1, 0.8, 0.6])
    assert (
        check_grad(lambda p: _misfit(p, standard)[0], lambda p: _misfit(p, standard)[1], at) < 1e-5
    )
