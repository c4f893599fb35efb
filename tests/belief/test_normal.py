import numpy as np
import pytest
from scipy import special, stats

from skspn.belief._normal import log_normal_cdf, log_normal_mass, truncated_moments

INTERVALS = [
    (-np.inf, np.inf),
    (-0.3, 0.5),
    (-1, 4),
    (0.5, np.inf),
    (-np.inf, -6),
    (3, 3.2),
    (2, 4),
]


def test_the_tabulated_log_cdf_is_close():
    z = np.r_[np.linspace(-50, 12, 997), -8, 8, -1e6]
    np.testing.assert_allclose([log_normal_cdf(v) for v in z], special.log_ndtr(z), 1e-12, 2e-6)


@pytest.mark.parametrize(("a", "b"), [*INTERVALS, (40, 40.01), (-500, -499), (1, 1 + 1e-7)])
def test_the_mass_of_an_interval_is_what_truncation_divides_by(a, b):
    inside = np.clip(0, a, b)
    expected = stats.norm.logpdf(inside) - stats.truncnorm(a, b).logpdf(inside)
    assert log_normal_mass(float(a), float(b)) == pytest.approx(expected, rel=1e-8, abs=1e-12)


@pytest.mark.parametrize(
    ("a", "b"), [(-np.inf, np.inf), (-1, 0.5), (2, np.inf), (-np.inf, -40), (3, 3.01)]
)
def test_the_moments_of_a_truncated_normal(a, b):
    assert truncated_moments(float(a), float(b)) == pytest.approx(
        stats.truncnorm.stats(a, b), abs=1e-6
    )
