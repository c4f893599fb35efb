"""Random features of each column's copula. They depend only on a value's cell, so are made once."""

import math

import numpy as np

from skspn._utils import Array, inline, kernel
from skspn.learn._data import Slice, common_labels

_N_SINES, _MAX_INDICATORS = 8, 24
# The sines' highest angular frequencies, over a copula of length one. Clusters need slow ones.
_FREQUENCY, _ROW_FREQUENCY = 18.0, 4.0
_RIDGE = 1e-3
_LEAST_RESIDUAL = 3 * _RIDGE  # a feature with less variance of its own adds only noise
_BAND_START = 0.2  # keeps the slowest sine from being a straight line


def copula_features(part: Slice, rng: np.random.Generator, whiten: bool) -> tuple[Array, ...]:
    """Return centred features, where each column's begin, and which cells are observed.

    The features have shape (n_features, n_rows) and are zero in missing cells. Without `whiten`,
    each column has a total variance of one.
    """
    data, n_columns = part.data, len(part.columns)
    is_ordered, n_cells = data.is_ordered[part.columns], data.n_cells[part.columns]
    most = np.minimum(np.where(is_ordered, _N_SINES, _MAX_INDICATORS), n_cells)
    features = np.empty((most.sum(), len(part.rows)), np.float32)
    cells = data.cells[np.ix_(part.columns, part.rows)]
    # One frequency from each of equal bands, so that no draw misses a scale.
    bands = (np.arange(_N_SINES) + rng.uniform(_BAND_START, 1, (n_columns, _N_SINES))) / _N_SINES
    frequencies = bands * (_FREQUENCY if whiten else _ROW_FREQUENCY)
    phases = rng.uniform(0, 2 * np.pi, (n_columns, _N_SINES))
    start = _fill(cells, n_cells, is_ordered, part.weights, frequencies, phases, whiten, features)
    return features[: start[-1]], start, cells < n_cells[:, None]


@kernel
def _fill(
    cells: Array,
    n_cells: Array,
    is_ordered: Array,
    weights: Array,
    frequencies: Array,
    phases: Array,
    whiten: bool,
    features: Array,
) -> Array:
    start = np.zeros(len(cells) + 1, np.int64)
    for j in range(len(cells)):
        size = n_cells[j]
        share, total = np.zeros(size + 1), 0.0
        for r in range(len(weights)):
            share[cells[j, r]] += weights[r]
        for c in range(size):
            total += share[c]
        for c in range(size):
            share[c] = share[c] / total if total > 0 else 0.0
        share = share[:size]
        table = _sines(share, frequencies[j], phases[j]) if is_ordered[j] else _indicators(share)
        n_kept = _standardise(table, share, whiten)
        for f in range(n_kept):
            for r in range(len(weights)):
                features[start[j] + f, r] = table[f, cells[j, r]]
        start[j + 1] = start[j] + n_kept
    return start


@inline
def _sines(share: Array, frequencies: Array, phases: Array) -> Array:
    """Return random sines of each cell's mid-rank, which gives tied values one rank."""
    table, below = np.zeros((min(len(phases), len(share)), len(share) + 1)), 0.0
    for c in range(len(share)):
        if share[c] > 0:
            for f in range(len(table)):
                table[f, c] = math.sin(frequencies[f] * (below + share[c] / 2) + phases[f])
            below += share[c]
    return table


@inline
def _indicators(share: Array) -> Array:
    bin_of = np.zeros(len(share), np.uint8)
    table = np.zeros((common_labels(share, _MAX_INDICATORS, bin_of), len(share) + 1))
    for c in range(len(share)):
        if share[c] > 0:
            table[bin_of[c], c] = 1.0
    return table


@inline
def _standardise(table: Array, share: Array, whiten: bool) -> int:
    """Centre the features in place, moving those that vary to the front; return their number.

    Whitening is Gram-Schmidt with a ridge: the inverse Cholesky factor of covariance plus ridge.
    """
    n_kept, n_cells, total_variance = 0, len(share), 0.0
    for f in range(len(table)):
        mean, variance = 0.0, 0.0
        for c in range(n_cells):
            mean += share[c] * table[f, c]
        for c in range(n_cells):
            table[f, c] -= mean
            variance += share[c] * table[f, c] ** 2
        if variance < 1e-12:
            continue
        scale, residual = 1.0, variance
        if whiten:
            overlaps = np.zeros(n_kept)
            for g in range(n_kept):
                for c in range(n_cells):
                    overlaps[g] += share[c] * table[f, c] * table[g, c]
            for g in range(n_kept):
                residual -= overlaps[g] ** 2
                for c in range(n_cells):
                    table[f, c] -= overlaps[g] * table[g, c]
            if residual < _LEAST_RESIDUAL * variance:
                continue
            scale = 1 / math.sqrt(residual + _RIDGE * variance)
        for c in range(n_cells):
            table[n_kept, c] = table[f, c] * scale
        total_variance += variance
        n_kept += 1
    for f in range(0 if whiten else n_kept):
        for c in range(n_cells):
            table[f, c] /= math.sqrt(total_variance)
    return n_kept
