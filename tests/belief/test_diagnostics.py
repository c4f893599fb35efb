import numpy as np
import pytest
from scipy.signal import lfilter

from skspn.belief._diagnostics import effective_size, r_hat


@pytest.mark.parametrize("phi", [0.0, 0.5, 0.9])
def test_an_autoregressive_chain_has_its_known_effective_size(phi):
    draws = lfilter([1], [1, -phi], np.random.default_rng(0).normal(size=(4, 10_000)))
    assert effective_size(draws) == pytest.approx(draws.size * (1 - phi) / (1 + phi), rel=0.15)
    assert r_hat(draws) < 1.01


def test_r_hat_sees_a_chain_that_is_apart_and_chains_that_drift():
    draws = np.random.default_rng(0).normal(size=(4, 500))
    assert r_hat(draws + np.c_[[0, 0, 0, 3]]) > 1.3
    assert r_hat(draws + np.linspace(0, 6, 500)) > 1.3


def test_chains_that_stand_still_agree_only_if_they_stand_together():
    assert r_hat(np.ones((2, 10))) == 1
    assert effective_size(np.ones((2, 10))) == 20
    assert r_hat(np.ones((2, 10)) * [[1], [2]]) == np.inf


def test_too_few_draws_give_no_verdict():
    assert np.isnan([r_hat(np.eye(3)), effective_size(np.eye(3))]).all()
