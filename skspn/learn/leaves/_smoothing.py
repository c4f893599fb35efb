"""Smooth counts along an ordered grid, by as much as leave-one-out likelihood calls for.

Counts have shape (n_cells, n_leaves), so that the kernels' inner loops run over leaves.
"""

import numpy as np
from scipy.special import softmax

from skspn._utils import Array, kernel
from skspn.circuit import log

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
        self._left, self._right = np.append(0, link) / m, np.append(link, 0) / m
        ones = np.eye(len(measure))
        self._stays = np.array([self.spread(ones, width).diagonal() for width in BANDWIDTHS])

    def spread(self, counts: Array, bandwidth: float) -> Array:
        """Return the counts after two implicit steps, which move them by about `bandwidth`."""
        result = np.array(counts, float, order="C")
        for _ in range(2 if bandwidth else 0):
            _implicit_step(result, self._free, self._left, self._right, bandwidth**2 / 4)
        return result

    def leave_one_out(self, counts: Array, prior: Array) -> Array:
        """Return log-likelihoods, up to a constant, of shape (n_bandwidths, n_leaves)."""
        counts = np.ascontiguousarray(counts, float)
        fits = np.zeros((len(BANDWIDTHS), counts.shape[1]))
        for width, stays, fit in zip(BANDWIDTHS, self._stays, fits):
            _add_left_out(counts, self.spread(counts, width), stays, prior, fit)
        return fits

    def smooth(self, counts: Array, prior: Array) -> Array:
        """Return cell masses, averaged over bandwidths. `prior` holds each cell's pseudo-count."""
        counts = np.ascontiguousarray(counts, float)
        shares = softmax(self.leave_one_out(counts, prior), axis=0)
        mass = prior[:, None] + sum(
            share * self.spread(counts, width) for share, width in zip(shares, BANDWIDTHS)
        )
        return mass / mass.sum(axis=0)


@kernel
def _implicit_step(x: Array, free: Array, left: Array, right: Array, time: float) -> None:
    """Solve ``(1 + time * laplacian) y = x`` in place, by tridiagonal elimination.

    Counts leave the i-th free cell at the rates ``left[i]`` and ``right[i]``.
    """
    pivots, kept = np.empty(len(free)), 1.0
    for i in range(len(free)):
        # This form of the pivot subtracts nothing, so cells of very unequal widths do no harm.
        excess = 1 + time * left[i] * kept
        pivots[i] = excess + time * right[i]
        kept = excess / pivots[i]
    for i in range(1, len(free)):
        own, before, inflow = x[free[i]], x[free[i - 1]], time * right[i - 1] / pivots[i - 1]
        for leaf in range(len(own)):
            own[leaf] += inflow * before[leaf]
    after, inflow = np.zeros(x.shape[1]), 0.0
    for i in range(len(free) - 1, -1, -1):
        own, inverse = x[free[i]], 1 / pivots[i]
        for leaf in range(len(own)):
            own[leaf] = (own[leaf] + inflow * after[leaf]) * inverse
        after, inflow = own, time * left[i]


@kernel
def _add_left_out(counts: Array, spread: Array, stays: Array, prior: Array, fit: Array) -> None:
    """Add each row's log-mass under the smoothed counts of all the other rows."""
    for cell in range(len(counts)):
        stay, pseudo = stays[cell], prior[cell]
        for leaf in range(len(fit)):
            n = counts[cell, leaf]
            others = max(spread[cell, leaf] - min(n, 1.0) * stay, 0.0)
            fit[leaf] += n * log(others + pseudo) if n > 1e-3 else 0.0
