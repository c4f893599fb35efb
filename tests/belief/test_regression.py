"""The products and factors that the sampler keeps, against the plain formulas."""

import numpy as np
import pytest
from scipy import stats

from skspn.belief._moves import Sampler
from skspn.belief._regression import (
    gain_of_new,
    gain_of_present,
    is_worth_a_try,
    regress,
    squared_noise,
)
from skspn.belief._sampler import sweep
from skspn.belief._start import start_state
from skspn.belief._state import Cells


@pytest.fixture(scope="module")
def sampler():
    """A chain that has moved, over more rows than one block holds."""
    rng = np.random.default_rng(0)
    x = np.tanh(rng.normal(size=(8, 3)) @ rng.normal(size=(3, 300))) + rng.normal(0, 0.2, (8, 300))
    cells = Cells(x, np.where(rng.random(x.shape) < 0.2, np.inf, x))
    sampler = Sampler(rng, start_state(rng, cells, 20, extended=True))
    for _ in range(5):
        sweep(sampler, cells)
    return sampler


@pytest.fixture
def state(sampler):
    return sampler.state


def log_evidence(state, k, parents):
    u = state.u[parents]
    covariance = u.T @ u / state.shrinkage[k] + np.eye(u.shape[1]) / state.precision[k]
    return stats.multivariate_normal(cov=covariance).logpdf(state.x[k])


def test_the_kept_activations_and_products_are_current(state, sampler):
    hidden = np.arange(state.first_hidden, state.size[0])
    np.testing.assert_allclose(state.u[hidden], np.tanh(state.x[hidden] / 2), atol=1e-10)
    for k in range(1, state.size[0]):
        noise = state.x[k] - state.weight[k] @ state.u
        assert squared_noise(sampler, k) == pytest.approx(noise @ noise, rel=1e-5)


def test_a_parent_gains_what_the_gaussian_evidence_says(state, sampler):
    for j in range(state.first_hidden, state.first_hidden + 3):
        k = state.edge[:, j].argmax()
        parents = np.flatnonzero(state.edge[k])
        gain = log_evidence(state, k, parents) - log_evidence(state, k, parents[parents != j])
        assert gain_of_new(sampler, regress(sampler, k, j), j) == pytest.approx(gain, abs=1e-5)
        assert gain_of_present(sampler, regress(sampler, k, 0), j) == pytest.approx(gain, abs=1e-5)


def test_a_costly_unit_is_tried_in_proportion(state):
    j, sampler = state.first_hidden, Sampler(np.random.default_rng(0), state)
    sampler.allowance = 0.25 * (state.edge[state.edge[:, j]].sum(axis=1) ** 3).sum() / 6
    assert np.mean([is_worth_a_try(sampler, j) for _ in range(1000)]) == pytest.approx(
        0.25, abs=0.05
    )
