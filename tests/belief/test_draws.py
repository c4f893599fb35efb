import numpy as np
import pytest
from scipy import stats

from skspn.belief._draws import Stream


def test_the_stream_is_splitmix64():
    stream = Stream(1)
    # The first outputs of the reference generator with the seed 0.
    expected = [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]
    found = [stream.uniform() for _ in expected]
    np.testing.assert_allclose(found, [value / 2**64 for value in expected], rtol=0, atol=1e-15)


@pytest.mark.parametrize(
    ("name", "args", "distribution"),
    [
        ("uniform", (), stats.uniform()),
        ("normal", (), stats.norm()),
        ("exponential", (), stats.expon()),
        *(("gamma", (shape, 4), stats.gamma(shape, scale=1 / 4)) for shape in (0.5, 1, 3, 5000)),
    ],
)
def test_numbers_have_their_distribution_and_are_independent(name, args, distribution):
    draw = getattr(Stream(2**40), name)
    shares = distribution.cdf([draw(*args) for _ in range(100_000)])
    assert stats.kstest(shares, "uniform").pvalue > 0.001
    runs = shares.reshape(-1, 8) - 0.5
    np.testing.assert_allclose(np.corrcoef(np.c_[runs, runs**2].T), np.eye(16), atol=0.04)
