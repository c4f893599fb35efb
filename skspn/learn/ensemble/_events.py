"""Random events on a few columns each, which stand for the questions that users will ask."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from skspn._utils import Array
from skspn._utils.constants import CHUNK_CELLS
from skspn.circuit import Binning, Circuit
from skspn.learn._data import Dataset
from skspn.learn._pairwise import PairwiseMarginals

_N_EVENTS = 400  # with more, the weights that they choose move no further
_MIN_COLUMNS, _MAX_COLUMNS = 2, 4


class Events(NamedTuple):
    """Events that each name one bin in a few columns.

    Attributes
    ----------
    bins : ndarray of shape (n_events, n_conditions)
        Numbers among the bins of `binning`, end to end. One past the last is no condition.
    """

    binning: Binning
    bins: Array

    @classmethod
    def draw(cls, data: Dataset, pairs: PairwiseMarginals, rng: np.random.Generator) -> Events:
        """Choose the columns evenly, and each one's bin by its share of the rows."""
        binning = pairs.binning(data.columns)
        start = pairs.start
        columns = rng.random((_N_EVENTS, len(binning))).argsort(axis=1)[:, :_MAX_COLUMNS]
        below = np.append(0, np.cumsum(pairs.counts.diagonal()))
        ranks = rng.uniform(below[start[columns]], below[start[columns + 1]])
        bins = np.searchsorted(below, ranks, side="right") - 1
        n_conditions = rng.integers(_MIN_COLUMNS, _MAX_COLUMNS + 1, (_N_EVENTS, 1))
        is_used = (np.arange(bins.shape[1]) < n_conditions) & (bins < start[columns + 1])
        return cls(binning, np.where(is_used, bins, start[-1]))

    def counts(self, data: Dataset) -> Array:
        """Return the weight of the rows in each event, and below it of those with its columns."""
        is_inside, is_known = [], []
        for j, (_, bin_of) in self.binning.items():
            marks = np.append(bin_of, -1)[data.cells[j]] == np.arange(bin_of.max() + 1)[:, None]
            is_inside.append(marks)
            is_known.append(np.broadcast_to(marks.any(axis=0), marks.shape))
        counts = []
        for of_columns in is_inside, is_known:
            of_bins = np.vstack([*of_columns, np.ones(len(data), bool)])
            counts.append([of_bins[bins].all(axis=0) @ data.weights for bins in self.bins])
        return np.array(counts)

    def probabilities(self, circuit: Circuit) -> Array:
        """Return the probability of each event."""
        found = np.zeros(len(self.bins))
        for component, weight in zip(circuit.components, circuit.weights):
            of_columns = [component.bin_factors(j, *binned) for j, binned in self.binning.items()]
            factors = np.vstack([*of_columns, np.ones(component.n_factors)])
            n_chunks = 1 + len(self.bins) * component.n_factors // CHUNK_CELLS
            for chunk in np.array_split(np.arange(len(self.bins)), n_chunks):
                products = math.prod(factors[bins] for bins in self.bins[chunk].T)
                found[chunk] += weight * component.evaluate(np.asarray(products))
        return found
