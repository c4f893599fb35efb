import numpy as np
import pytest
from scipy import stats

from skspn.datasets import make_pinwheel, make_ring


def test_ring_has_a_gaussian_radius_and_a_uniform_angle():
    points = make_ring(4000, noise=0.2, random_state=0) @ [1, 1j]
    assert stats.kstest(np.abs(points), stats.norm(1, 0.2).cdf).pvalue > 0.01
    assert stats.kstest(np.angle(points), stats.uniform(-np.pi, 2 * np.pi).cdf).pvalue > 0.01


def test_untwisting_a_pinwheel_leaves_evenly_spaced_arms():
    X = make_pinwheel(3000, n_arms=3, radial_noise=0.2, tangential_noise=0, random_state=0)
    points = X @ [1, 1j]
    arm = (np.angle(points) - 0.25 * np.exp(np.abs(points))) * 3 / (2 * np.pi)
    np.testing.assert_allclose(arm, np.round(arm), atol=1e-9)
    assert stats.chisquare(np.bincount(np.round(arm).astype(int) % 3)).pvalue > 0.01


def test_a_straight_arm_has_the_stated_spreads():
    X = make_pinwheel(4000, n_arms=1, twist=0, random_state=0)
    np.testing.assert_allclose(X.std(axis=0), [0.3, 0.05], rtol=0.05)


@pytest.mark.parametrize("make", [make_ring, make_pinwheel])
def test_the_seed_fixes_the_points(make):
    np.testing.assert_array_equal(make(5, random_state=1), make(5, random_state=1))
    assert not np.array_equal(make(5, random_state=1), make(5, random_state=2))


@pytest.mark.parametrize(
    ("make", "name", "value"),
    [
        (make_ring, "n_samples", 0),
        (make_ring, "noise", -1),
        (make_ring, "noise", np.nan),
        (make_pinwheel, "n_arms", 0),
        (make_pinwheel, "twist", np.inf),
    ],
)
def test_a_bad_argument_is_named(make, name, value):
    with pytest.raises(ValueError, match=name):
        make(**{name: value})
