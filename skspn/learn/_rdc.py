"""The randomized dependence coefficient (Lopez-Paz et al. 2013), for column and row splits.

The features of a value depend only on its cell, so they are made and whitened once for each cell.
The canonical correlations of a pair are then the singular values of a block of one Gram matrix.
"""

import math

import numpy as np
from scipy.sparse.csgraph import connected_components

from skspn._compile import kernel
from skspn._typing import Array
from skspn.learn._data import Slice, common_labels
from skspn.learn._kmeans import two_means

_N_SINES, _MAX_INDICATORS = 8, 24
# The sines' highest angular frequencies, over a copula of length one. Clusters need slow ones.
_FREQUENCY, _ROW_FREQUENCY = 18.0, 4.0
_CHANCE = 1.5  # times the typical squared coefficient of independent columns
_RIDGE = 1e-3
_MAX_ROWS = 3000


def split_by_rdc(part: Slice, rng: np.random.Generator, threshold: float) -> Array:
    """Label the connected components of the graph of pairs whose RDC is above `threshold`."""
    if len(part.rows) > _MAX_ROWS:
        part = _subsample(part, rng)
    dependent = rdc_matrix(part, rng, decide_at=threshold) > threshold
    return connected_components(dependent, directed=False)[1]


def split_by_rdc_kmeans(part: Slice, rng: np.random.Generator) -> Array:
    """Cluster the rows in the space of the copula's random features."""
    return two_means(copula_features(part, rng, whiten=False)[0], part.weights, rng)


def rdc_matrix(part: Slice, rng: np.random.Generator, decide_at: float | None = None) -> Array:
    """Return the RDC of each pair of columns, on the rows that have both.

    What chance alone would give is taken off, so that independent columns are near zero however
    few the rows. With `decide_at`, an entry may be any bound on the right side of that value.
    """
    features, start, observed = copula_features(part, rng, whiten=True)
    weights, sizes = part.weights, np.diff(start)
    root = np.sqrt(weights / weights.sum()).astype(np.float32)
    features, observed = features * root, observed * root
    gram, overlap = features @ features.T, (observed @ observed.T).astype(float)
    a, b = np.nonzero(np.triu(np.outer(sizes, sizes) * overlap > 0, 1))
    rdc = np.eye(len(sizes))
    if not len(a):
        return rdc
    # The largest singular value of a block of noise is about the sum of its sides' roots.
    freedom = np.add.reduceat(np.append(np.diag(gram), 0), start[:-1]) * (sizes > 0)
    root_freedom = np.sqrt(freedom / np.maximum(np.diag(overlap), 1e-300))
    n_rows = overlap[a, b] * weights.sum()
    chance = np.minimum(_CHANCE * (root_freedom[a] + root_freedom[b] - 1) ** 2 / n_rows, 0.999)

    def corrected(norm: Array, pairs: Array | slice) -> Array:
        square = np.minimum(norm / overlap[a, b][pairs], 1) ** 2
        return np.sqrt(np.maximum(square - chance[pairs], 0) / (1 - chance[pairs]))

    gram = np.pad(gram, (0, 1))
    values, open_pairs = np.empty(len(a)), np.arange(len(a))
    if decide_at is not None:
        # A block's largest singular value lies between its longest row and its Frobenius norm.
        rows = np.add.reduceat(gram**2, start[:-1], axis=1)
        lower, upper = (
            corrected(np.sqrt(combine.reduceat(rows, start[:-1])[a, b]), slice(None))
            for combine in (np.maximum, np.add)
        )
        values = lower
        open_pairs = np.flatnonzero((lower <= decide_at) & (upper > decide_at))
    slots = np.arange(sizes.max())
    index = np.where(slots < sizes[:, None], start[:-1, None] + slots, -1)
    for pairs in np.array_split(open_pairs, 1 + len(open_pairs) // 4096):
        blocks = gram[index[a[pairs]][:, :, None], index[b[pairs]][:, None, :]]
        values[pairs] = corrected(np.linalg.svdvals(blocks)[:, 0], pairs)
    rdc[a, b] = rdc[b, a] = values
    return rdc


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
    bands = (np.arange(_N_SINES) + rng.uniform(0.2, 1, (n_columns, _N_SINES))) / _N_SINES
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


@kernel
def _sines(share: Array, frequencies: Array, phases: Array) -> Array:
    """Return random sines of each cell's mid-rank, which gives tied values one rank."""
    table, below = np.zeros((min(len(phases), len(share)), len(share) + 1)), 0.0
    for c in range(len(share)):
        if share[c] > 0:
            for f in range(len(table)):
                table[f, c] = math.sin(frequencies[f] * (below + share[c] / 2) + phases[f])
            below += share[c]
    return table


@kernel
def _indicators(share: Array) -> Array:
    bin_of = np.zeros(len(share), np.uint8)
    table = np.zeros((common_labels(share, _MAX_INDICATORS, bin_of), len(share) + 1))
    for c in range(len(share)):
        if share[c] > 0:
            table[bin_of[c], c] = 1.0
    return table


@kernel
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
            if residual < 3 * _RIDGE * variance:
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


def _subsample(part: Slice, rng: np.random.Generator) -> Slice:
    """Draw rows in proportion to their weights, evenly spaced from a random start."""
    cumulative = np.cumsum(part.weights)
    marks = (np.arange(_MAX_ROWS) + rng.random()) * (cumulative[-1] / _MAX_ROWS)
    rows, times = np.unique(np.searchsorted(cumulative, marks), return_counts=True)
    return Slice(part.data, part.rows[rows], part.columns, times.astype(float))
