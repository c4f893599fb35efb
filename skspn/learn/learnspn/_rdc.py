"""The randomized dependence coefficient (Lopez-Paz et al. 2013), for column and row splits.

Each column's features are whitened, so the canonical correlations of a pair of columns are the
singular values of a block of one Gram matrix.
"""

from itertools import combinations_with_replacement

import numpy as np

from skspn._utils import Array, checkpoint, systematic_sample
from skspn._utils.constants import SMALL_SAMPLE
from skspn.learn._binning import MISSING_BIN
from skspn.learn._data import Slice
from skspn.learn.learnspn._copula import copula_features
from skspn.learn.learnspn._kmeans import two_means

_CHANCE = 1.5  # times the typical squared coefficient of independent columns
_TILE_COLUMNS = 96  # the Gram matrix of a wide table is made a tile at a time


def split_by_rdc(part: Slice, rng: np.random.Generator, threshold: float) -> Array:
    """Label the connected components of the graph of pairs whose RDC is above `threshold`."""
    if len(part.rows) > SMALL_SAMPLE:
        part = _subsample(part, rng)
    features = _Features(part, rng)
    labels = np.arange(len(part.columns))
    spans = np.split(labels, range(_TILE_COLUMNS, len(labels), _TILE_COLUMNS))
    for ours, theirs in combinations_with_replacement(spans, 2):
        checkpoint()
        if np.all(labels[ours, None] == labels[theirs]):
            continue
        tile = _Tile(features, ours, theirs)
        lower, upper = tile.bounds()
        labels = _joined(labels, tile.pairs[:, lower > threshold])
        # Only a pair that could still join two components is worth its singular values.
        first, second = labels[tile.pairs]
        unsure = np.flatnonzero((upper > threshold) & (first != second))
        labels = _joined(labels, tile.pairs[:, unsure[tile.exact(unsure) > threshold]])
    return labels


def split_by_rdc_kmeans(part: Slice, rng: np.random.Generator) -> Array:
    """Cluster the rows in the space of the copula's random features."""
    return two_means(copula_features(part, rng, whiten=False)[0], part.weights, rng)


def rdc_matrix(part: Slice, rng: np.random.Generator) -> Array:
    """Return the RDC of each pair of columns, on the rows that have both.

    What chance alone would give is taken off, so that independent columns are near zero however
    few the rows.
    """
    columns, rdc = np.arange(len(part.columns)), np.eye(len(part.columns))
    tile = _Tile(_Features(part, rng), columns, columns)
    a, b = tile.pairs
    rdc[a, b] = rdc[b, a] = tile.exact(np.arange(len(a)))
    return rdc


class _Features:
    """A slice's whitened features, scaled so that their products are weighted means."""

    def __init__(self, part: Slice, rng: np.random.Generator) -> None:
        self.matrix, self.start = copula_features(part, rng, whiten=True)
        self.total = part.weights.sum()
        self.sizes = np.diff(self.start)
        root = np.sqrt(part.weights / self.total).astype(np.float32)
        self.matrix *= root
        self.observed = (part.bins.codes != MISSING_BIN) * root
        variances = np.append(np.einsum("fr,fr->f", self.matrix, self.matrix), [0.0])
        freedom = np.add.reduceat(variances, self.start[:-1]) * (self.sizes > 0)
        self.root_freedom = np.sqrt(freedom / np.maximum(self.observed @ root, 1e-30))

    def of(self, span: Array) -> tuple[Array, Array]:
        """Return the features of consecutive columns, and where each column's begin."""
        start = self.start[span]
        return self.matrix[start[0] : self.start[span[-1] + 1]], start - start[0]


class _Tile:
    """The Gram matrix of two spans of columns, and the pairs in it that can depend at all."""

    def __init__(self, features: _Features, ours: Array, theirs: Array) -> None:
        left, self._rows = features.of(ours)
        right, self._columns = features.of(theirs)
        # A last row and column of zeros fill up the blocks of columns with few features.
        self._gram = np.zeros((len(left) + 1, len(right) + 1), np.float32)
        self._gram[:-1, :-1] = left @ right.T
        self._sizes = features.sizes
        overlap = (features.observed[ours] @ features.observed[theirs].T).astype(float)
        varies = np.outer(self._sizes[ours], self._sizes[theirs]) * overlap > 0
        self._a, self._b = np.nonzero(varies & (ours[:, None] < theirs))
        self.pairs = np.array([ours[self._a], theirs[self._b]])
        self._overlap = overlap[self._a, self._b]
        # The largest singular value of a block of noise is about the sum of its sides' roots.
        noise = (features.root_freedom[self.pairs].sum(axis=0) - 1) ** 2
        self._chance = np.minimum(_CHANCE * noise / (self._overlap * features.total), 0.999)

    def bounds(self) -> tuple[Array, Array]:
        """Bound each pair's RDC by its block's longest row and by its Frobenius norm."""
        rows = np.add.reduceat(self._gram**2, self._columns, axis=1)
        lower, upper = (
            self._corrected(np.sqrt(combine.reduceat(rows, self._rows)[self._a, self._b]))
            for combine in (np.maximum, np.add)
        )
        return lower, upper

    def exact(self, chosen: Array) -> Array:
        """Return the RDC of the chosen pairs."""
        if not len(chosen):
            return np.empty(0)
        sizes = self._sizes[self.pairs[:, chosen], None]
        starts = np.array([self._rows[self._a[chosen]], self._columns[self._b[chosen]]])
        slots = np.arange(sizes.max())
        rows, columns = np.where(slots < sizes, starts[..., None] + slots, -1)
        blocks = self._gram[rows[:, :, None], columns[:, None, :]]
        return self._corrected(np.linalg.svdvals(blocks)[:, 0], chosen)

    def _corrected(self, norm: Array, chosen: Array | slice = slice(None)) -> Array:
        square = np.minimum(norm / self._overlap[chosen], 1) ** 2
        chance = self._chance[chosen]
        return np.sqrt(np.maximum(square - chance, 0) / (1 - chance))


def _joined(labels: Array, pairs: Array) -> Array:
    """Return the components' labels once these pairs of columns are linked."""
    # A few rounds over a few columns are quicker than setting up a sparse graph.
    while (ends := np.sort(labels[pairs], axis=0))[0].tolist() != ends[1].tolist():
        lowest = np.arange(len(labels))
        np.minimum.at(lowest, ends[1], ends[0])
        labels = lowest[labels]
    return labels


def _subsample(part: Slice, rng: np.random.Generator) -> Slice:
    """Draw rows in proportion to their weights, evenly spaced from a random start."""
    drawn = systematic_sample(part.weights, SMALL_SAMPLE, rng.random())
    rows, times = np.unique(drawn, return_counts=True)
    return Slice(part.data, part.rows[rows], part.columns, times.astype(float))
