"""Row splits by EM on a mixture of two fully factorised models."""

from dataclasses import dataclass

import numpy as np

from skspn._utils import Array
from skspn.learn._data import Dataset, Slice
from skspn.learn.learnspn._clusters import two_clusters

_LEAST_SHARE, _LEAST_COLUMNS = 0.25, 6  # of a random subset; fewer would cluster noise


@dataclass(frozen=True)
class EMSplit:
    """Labels each row with its more probable cluster, under the best of a few restarts."""

    n_restarts: int = 4
    on_some_columns: bool = False  # a random share of them, so that the trees of a mixture differ

    def __call__(self, part: Slice, rng: np.random.Generator) -> Array:
        """Return a label for each row."""
        key = rng.bit_generator.random_raw()
        if self.on_some_columns:
            part = part.with_columns(_some(len(part.columns), rng))
        cells = part.data.view, part.bins, part.rows, part.columns, part.weights
        return two_clusters(*cells, self.n_restarts, key)


def cluster_rows(data: Dataset, n_clusters: int, rng: np.random.Generator) -> Array:
    """Label the rows by splitting the heaviest cluster again and again."""
    labels, splittable = np.zeros(len(data), np.int64), np.ones(n_clusters, bool)
    for new in range(1, n_clusters):
        heaviest = np.argmax(np.bincount(labels, data.weights, n_clusters) * splittable)
        rows = np.flatnonzero(labels == heaviest)
        if len(rows):
            part = Slice(data, rows, np.arange(len(data.columns)), data.weights[rows])
            moved = rows[EMSplit(n_restarts=1)(part, rng) == 1]
            splittable[heaviest] = 0 < len(moved) < len(rows)
            labels[moved] = new if splittable[heaviest] else heaviest
    return labels


def _some(n_columns: int, rng: np.random.Generator) -> Array:
    n_chosen = max(int(rng.uniform(_LEAST_SHARE, 1) * n_columns), _LEAST_COLUMNS)
    return rng.permutation(n_columns)[:n_chosen]
