"""Row splits by EM on a mixture of two fully factorised models."""

from dataclasses import dataclass

import numpy as np

from skspn._utils import Array
from skspn.learn._binning import SliceView
from skspn.learn._data import Dataset, Slice
from skspn.learn.learnspn._clusters import TwoClusters
from skspn.learn.learnspn._learner import CompiledSplitter


@dataclass(frozen=True)
class EMSplit(CompiledSplitter):
    """Labels each row with its more probable cluster, under the best of a few restarts."""

    n_restarts: int = 4
    on_some_columns: bool = False  # a random share of them, so that the trees of a mixture differ

    def kernel(self, part: SliceView, rng: np.random.Generator) -> TwoClusters:
        return TwoClusters(part, self.n_restarts, self.on_some_columns, int(rng.integers(2**63)))


def cluster_rows(data: Dataset, n_clusters: int, rng: np.random.Generator) -> Array:
    """Label the rows by splitting the heaviest cluster again and again."""
    labels = np.zeros(len(data), np.int64)
    splittable = np.ones(n_clusters, bool)
    for new in range(1, n_clusters):
        heaviest = np.argmax(np.bincount(labels, data.weights, n_clusters) * splittable)
        rows = np.flatnonzero(labels == heaviest)
        if len(rows):
            part = Slice(data, rows, np.arange(len(data.columns)), data.weights[rows])
            moved = rows[EMSplit(n_restarts=1)(part, rng) == 1]
            splittable[heaviest] = 0 < len(moved) < len(rows)
            labels[moved] = new if splittable[heaviest] else heaviest
    return labels
