"""Tables of pairs of columns: what a model's simplest answers can be held against."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from skspn._utils import Array, Versioned, mid_ranks, single_threaded_blas
from skspn._utils.constants import CHUNK_ROWS, N_QUANTILES
from skspn.circuit import MIN_WEIGHT, Binning, Circuit, starts
from skspn.columns import Column
from skspn.learn._data import Dataset, grid_of, locate
from skspn.learn._rows import Rows, Totals

# Bins are about as fine as the groups that people ask about. On wide tables, evenly spaced columns
# stand for the rest, since the work grows with the square of the bins.
_N_LABELS, _MAX_BINS = 24, 256
_LEAST_GIVEN = 30  # rows in a bin, for the shares within it to say anything of a model
_N_SCALINGS = 10


@dataclass(frozen=True, eq=False)
class PairwiseMarginals(Versioned):
    """The weight of the training rows in each pair of bins.

    Attributes
    ----------
    bin_of : dict from column to ndarray
        The bin of each cell of its grid.
    counts : ndarray of shape (n_bins, n_bins)
        Over the bins of all those columns, end to end. A row counts where it has both cells.
    """

    bin_of: dict[int, Array]
    counts: Array

    @classmethod
    def of(cls, data: Dataset) -> PairwiseMarginals:
        """Choose the bins, and count."""
        typical = np.minimum(data.n_cells, np.where(data.is_ordered, N_QUANTILES, _N_LABELS))
        bin_of = {}
        for j in range(0, len(typical), math.ceil(typical.sum() / _MAX_BINS)):
            counts = data.counts[j]
            if data.is_ordered[j]:
                groups = np.minimum(np.floor(mid_ranks(counts) * N_QUANTILES), N_QUANTILES - 1)
            else:
                ranks = np.argsort(np.argsort(-counts, kind="stable"))
                groups = np.where(ranks < _N_LABELS - 1, np.arange(len(counts)), len(counts))
            bin_of[j] = np.unique(groups, return_inverse=True)[1]
        return cls(bin_of, np.zeros(())).recount(data.cells, data.weights)

    def count(self, columns: Sequence[Column], rows: Rows) -> Totals:
        """Return the counts of encoded rows, as a measure to sum."""
        cells = {j: locate(grid_of(columns[j]), rows.values[:, j]) for j in self.bin_of}
        return [self.recount(cells, rows.weights).counts]

    def recount(self, cells: Any, weights: Array) -> PairwiseMarginals:
        """Return the counts of other rows in the same bins. `cells` is indexed by column."""
        counts = np.zeros((self.start[-1],) * 2)
        for first in range(0, len(weights), CHUNK_ROWS):
            rows = slice(first, first + CHUNK_ROWS)
            is_inside = [
                np.append(bin_of, -1).take(cells[j][rows]) == np.arange(bin_of.max() + 1)[:, None]
                for j, bin_of in self.bin_of.items()
            ]
            marks = np.vstack(is_inside) * np.sqrt(weights[rows])
            counts += marks @ marks.T
        return replace(self, counts=counts)

    @cached_property
    def start(self) -> Array:
        """Where each column's bins begin."""
        return starts([bins.max() + 1 for bins in self.bin_of.values()])

    @cached_property
    def across(self) -> Array:
        """Which pairs of bins are of two columns that some row has both of."""
        owner = np.repeat(np.arange(len(self.bin_of)), np.diff(self.start))
        return (owner[:, None] != owner) & (self.totals > 0)

    @cached_property
    def totals(self) -> Array:
        """For each pair of bins, the weight of the rows that have both columns."""
        return self._by_column(self._by_column(self.counts).T)

    def importance(self, data: Dataset) -> Array:
        """Return the weight that is worth one row in each pair of bins, which `data` has filled."""
        if not data.is_weighted:
            return np.ones(self.counts.shape)
        squares = self.recount(data.cells, data.weights * data.importance).counts
        of_bins = (squares.diagonal() + MIN_WEIGHT) / (self.counts.diagonal() + MIN_WEIGHT)
        expected = np.outer(of_bins, of_bins)  # counts as one row, and so decides an empty pair
        return (squares + expected**2) / (self.counts + expected)

    def shares(self, margins: Array) -> Array:
        """Return each table as probabilities, scaled to these margins.

        Where cells are missing at random, the rows that have both columns are no fair sample of
        either. Their odds ratios suffer less.
        """
        shares = self.counts / np.where(self.totals > 0, self.totals, 1)
        for _ in range(_N_SCALINGS):
            found = self._by_column(shares.T).T
            shares = (shares * margins[:, None] / np.where(found > 0, found, 1)).T
        return (shares + shares.T) / 2

    def numbers(self, data: Dataset) -> Array:
        """Mark in each row the bins of one ordered column that has more than two."""
        is_number = data.is_ordered[list(self.bin_of)] & (np.diff(self.start) > 2)
        return np.repeat(np.eye(len(is_number), dtype=bool), np.diff(self.start), axis=1)[is_number]

    def binning(self, columns: Sequence[Column]) -> Binning:
        """Return the bins with their columns' grids."""
        return {j: (grid_of(columns[j]), bin_of) for j, bin_of in self.bin_of.items()}

    def of_circuit(self, circuit: Circuit, columns: Sequence[Column]) -> Array:
        """Return the same tables as a circuit's probabilities, with its margins on the diagonal."""
        tables = [
            component.pair_probabilities(self.binning(columns)) for component in circuit.components
        ]
        return np.tensordot(circuit.weights, tables, 1)

    def misfit(self, circuit: Circuit, columns: Sequence[Column], importance: Array) -> float:
        """Return by how much a circuit's conditional probabilities miss, beyond sampling error.

        The scale is ``2 arcsin(sqrt(p))``, on which a share of n rows has a variance of 1 / n.
        `importance` is the weight that is worth one row in each bin.
        """
        with single_threaded_blas():
            tables = self.of_circuit(circuit, columns)
        margins = np.maximum(tables.diagonal(), MIN_WEIGHT)
        n_given = margins * self.totals / importance
        asked = self.across & (n_given >= _LEAST_GIVEN)
        if not asked.any():
            return 0.0
        conditionals = np.clip(np.array([tables, self.shares(margins)]) / margins, 0, 1)
        ours, counted = 2 * np.arcsin(np.sqrt(conditionals[:, asked]))
        return float(max(np.mean((ours - counted) ** 2 - 1 / n_given[asked]), 0))

    def _by_column(self, table: Array) -> Array:
        """Add up each column's rows of `table`, and repeat the sum for each of them."""
        return np.repeat(np.add.reduceat(table, self.start[:-1]), np.diff(self.start), axis=0)
