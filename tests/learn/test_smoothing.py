from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from skspn.learn.leaves._smoothing import BANDWIDTHS, Diffusion


def dense_kernel(measure, isolated, bandwidth):
    """Return where each cell's count goes, as a column, by inverting the whole matrix."""
    flow, free = np.zeros((len(measure),) * 2), np.flatnonzero(~isolated)
    for a, b in pairwise(free):
        flow[a, b] = flow[b, a] = 2 / (1 / measure[a] + 1 / measure[b])
    laplacian = (np.diag(flow.sum(axis=0)) - flow) / measure
    return np.linalg.matrix_power(np.eye(len(measure)) + bandwidth**2 / 4 * laplacian, -2)


@given(st.integers(0, 999), st.integers(1, 12))
def test_diffusion_and_leave_one_out_match_their_naive_twins(seed, n_cells):
    rng = np.random.default_rng(seed)
    measure, prior = rng.lognormal(size=(2, n_cells))
    isolated, counts = rng.random(n_cells) < 0.3, rng.poisson(1, (n_cells, 5))
    diffusion = Diffusion(measure, isolated)
    for bandwidth, fits in zip(BANDWIDTHS, diffusion.leave_one_out(counts, prior)):
        kernel = dense_kernel(measure, isolated, bandwidth)
        assert_allclose(diffusion.spread(counts, bandwidth), kernel @ counts, atol=1e-9)
        for fit, leaf in zip(fits, counts.T):
            rows = np.repeat(np.arange(n_cells), leaf)
            masses = [prior[c] + kernel[c, np.delete(rows, r)].sum() for r, c in enumerate(rows)]
            assert_allclose(fit, np.log(masses).sum(), atol=1e-9)


def test_diffusion_keeps_its_measure_over_thirty_orders_of_magnitude():
    measure = 10 ** np.random.default_rng(0).uniform(-15, 15, (200, 1))
    diffusion = Diffusion(measure[:, 0], np.zeros(200, bool))
    assert_allclose(diffusion.spread(measure, 64.0), measure, rtol=1e-11)
