"""Column splits by the G-test of independence (Gens and Domingos 2013)."""

import math
from dataclasses import dataclass

import numpy as np

from skspn._utils import Array, kernel
from skspn.learn._contingency import half_g, pack_bits
from skspn.learn._data import MAX_BINS, Bins, Slice


@dataclass(frozen=True)
class GTest:
    """Labels the connected components of the graph of dependent pairs.

    Two binary columns are dependent if ``G / 2 > threshold``. Larger tables have the critical
    value of about the same significance. Each pair is tested on the rows that have both cells.
    """

    threshold: float

    def __call__(self, part: Slice, rng: np.random.Generator) -> Array:
        """Return a label for each column."""
        return components(part.bins, part.weights, float(self.threshold))


@kernel
def components(bins: Bins, weights: Array, threshold: float) -> Array:
    """Grow each component against the unlabelled columns, so most pairs are never tested."""
    planes, first_plane, word_weights = pack_bits(bins, weights)
    n_columns = len(bins.n_bins)
    labels, queue = np.full(n_columns, -1), np.empty(n_columns, np.int64)
    table = np.empty((MAX_BINS + 1, MAX_BINS + 1))
    for seed in range(n_columns):
        if labels[seed] >= 0:
            continue
        labels[seed], queue[0], size = seed, seed, int(bins.n_bins[seed] > 1)
        while size:
            size -= 1
            a = queue[size]
            for b in range(seed + 1, n_columns):
                if labels[b] >= 0 or bins.n_bins[b] < 2:
                    continue
                statistic, freedom = half_g(planes, first_plane, word_weights, a, b, table)
                # The root of a chi-squared variable is nearly normal, and always as wide.
                critical = (math.sqrt(freedom) - 1 + math.sqrt(2 * threshold)) ** 2
                if freedom > 0 and 2 * statistic > critical:
                    labels[b], queue[size] = seed, b
                    size += 1
    return labels
