"""The arithmetic that kernels share. `test_variants.py` runs this on each instruction set."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skspn._utils import aligned
from skspn._utils._matmul import product
from skspn._utils._vector import apply

# On both sides of every width of a register, and of a tile.
SIZES = [1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 24, 31, 32, 33, 48, 64, 65, 100]


def test_exp_and_log_match_the_library():
    x = np.r_[np.linspace(-700, 700, 4001), np.linspace(-1, 1, 1001)]
    assert_allclose(apply("exp", x), np.exp(x), rtol=1e-14)
    assert_allclose(apply("log", np.exp(x)), x, rtol=1e-14, atol=2e-14)
    assert apply("exp", np.array([-np.inf, -1e300] * 20)).tolist() == [0] * 40
    assert apply("log", np.zeros(40)).tolist() == [-np.inf] * 40


def test_the_sigmoid_is_tanh_of_half():
    x = np.r_[np.linspace(-45, 45, 901), -1e300, 1e300]
    assert_allclose(apply("sigmoid", x), np.tanh(x / 2), rtol=0, atol=2e-12)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("orders", ["CC", "FC", "CF"])
def test_a_matrix_product_is_numpys_at_every_size(orders, dtype):
    rng = np.random.default_rng(0)
    for n_columns in SIZES:
        for n_rows, n_inner in rng.choice(SIZES, (8, 2)):
            # Small whole numbers, so that no order of the additions rounds.
            a, b = (rng.integers(-9, 9, s) for s in [(n_rows, n_inner), (n_inner, n_columns)])
            found = product(a.astype(dtype, order=orders[0]), b.astype(dtype, order=orders[1]))
            assert found.dtype == dtype
            assert found.tolist() == (a @ b).tolist()


@pytest.mark.parametrize("shape", [(1,), (3, 5), (2, 0)])
def test_an_aligned_array_begins_where_a_cache_line_does(shape):
    array = aligned(shape, np.float32)
    assert (array.shape, array.dtype, array.ctypes.data % 64) == (shape, np.float32, 0)
