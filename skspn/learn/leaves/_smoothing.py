"""Smooth counts along an ordered grid, by as much as leave-one-out likelihood calls for.

Counts have shape (n_cells, n_leaves), so that the kernels' inner loops run over leaves.
"""

import numpy as np
from scipy.special import softmax

from skspn._utils import Array
from skspn.learn.leaves._diffusion import add_left_out, diffuse

# In cells. With quantile cells, a kernel is narrow where the data is dense.
BANDWIDTHS = (0.0, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 64.0)


class Diffusion:
    """Moves counts between neighbouring cells, in such a way that `measure` stays as it is.

    `isolated` cells keep their counts, and diffusion passes them by.
    """

    def __init__(self, measure: Array, isolated: Array) -> None:
        self._free = np.flatnonzero(~isolated)
        m = measure[self._free]
        link = 2 / (1 / m[:-1] + 1 / m[1:])
        self._left = np.append(0, link) / m
        self._right = np.append(link, 0) / m
        ones = np.eye(len(measure))
        self._stays = np.array([self.spread(ones, width).diagonal() for width in BANDWIDTHS])

    def spread(self, counts: Array, bandwidth: float) -> Array:
        """Return the counts after two implicit steps, which move them by about `bandwidth`."""
        result = np.array(counts, float, order="C")
        self.spread_in_place(result, bandwidth)
        return result

    def spread_in_place(self, counts: Array, bandwidth: float) -> None:
        """Do the same to counts of either precision."""
        if bandwidth:
            diffuse(counts, self._free, self._left, self._right, bandwidth**2 / 4)

    def leave_one_out(self, counts: Array, prior: Array) -> Array:
        """Return log-likelihoods, up to a constant, of shape (n_bandwidths, n_leaves)."""
        counts = np.ascontiguousarray(counts, float)
        fits = np.zeros((len(BANDWIDTHS), counts.shape[1]))
        for width, stays, fit in zip(BANDWIDTHS, self._stays, fits):
            add_left_out(counts, self.spread(counts, width), stays, prior, fit)
        return fits

    def smooth(self, counts: Array, prior: Array) -> Array:
        """Return cell masses, averaged over bandwidths. `prior` holds each cell's pseudo-count."""
        counts = np.ascontiguousarray(counts, float)
        shares = softmax(self.leave_one_out(counts, prior), axis=0)
        mass = prior[:, None] + sum(
            share * self.spread(counts, width) for share, width in zip(shares, BANDWIDTHS)
        )
        return mass / mass.sum(axis=0)
