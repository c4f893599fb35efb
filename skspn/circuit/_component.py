"""What a circuit asks of each of its components, whether that is a graph or a forest.

Rows are float arrays of shape (n_rows, n_columns), with NaN in the missing cells. Those cells are
summed out, over the values that `conditions` allows.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Self, TypeAlias

import numpy as np

from skspn._utils import Array, Versioned
from skspn.circuit._flat import FlatGraph
from skspn.circuit._grid import Grid
from skspn.circuit._interval_set import Conditions, IntervalSet
from skspn.circuit._leaves import Leaves

# From a column to the posterior probability of each of its leaves, of shape (n_rows, n_leaves).
LeafFlows: TypeAlias = Callable[[int], Array]
# For some columns, the grid and the bin of each of its cells.
Binning: TypeAlias = Mapping[int, tuple[Grid, Array]]
# From some leaves, their statistics and those of their prior, to the new leaves.
LeafUpdate: TypeAlias = Callable[[Leaves, Array, Array], Leaves]


class Component(ABC, Versioned):
    """An immutable distribution over all columns, made of sums, products and leaves."""

    n_columns: int
    n_nodes: int
    n_edges: int
    depth: int
    n_factors: int  # the length of a condition's factor
    block_rows: int  # the most rows that `posteriors` takes

    @abstractmethod
    def leaves_of(self, j: int) -> list[Leaves]:
        """Return the leaves that column j is a mixture of, given any evidence."""

    @abstractmethod
    def log_evidence(self, rows: Array, conditions: Conditions) -> Array:
        """Return the log-density of each row."""

    def cell_terms(self, rows: Array) -> Array:
        """Return, in each observed cell, the log-density of its row, the rest, and itself alone."""
        terms = self._quick_cell_terms(rows)
        is_seen = ~np.isnan(rows)
        for k, j in np.argwhere((np.isnan(terms) & is_seen).any(axis=1)):
            is_left = np.isnan(terms[k, :, j]) & is_seen[:, j]
            is_kept = (np.arange(self.n_columns) == j) == (k == 2)
            terms[k, is_left, j] = self.log_evidence(np.where(is_kept, rows[is_left], np.nan), {})
        return terms

    @abstractmethod
    def _quick_cell_terms(self, rows: Array) -> Array:
        """Return the same, with NaN for those of the last two that need a pass of their own."""

    @abstractmethod
    def posteriors(
        self, rows: Array, conditions: Conditions, columns: Sequence[int]
    ) -> tuple[Array, LeafFlows]:
        """Return `log_evidence`, and the flows of the leaves of `columns`."""

    @abstractmethod
    def most_probable(self, rows: Array) -> tuple[Array, Array]:
        """Return each row's log-density by max-product, and the modes of the leaves on its path."""

    @abstractmethod
    def draw(
        self, rows: Array, keys: Array, conditions: Conditions, preferred: Conditions
    ) -> Array:
        """Draw one of `leaves_of` each column for each key. If there is one row, all share it."""

    # An event on a few columns is a product of factors, one for each column's condition.

    @abstractmethod
    def condition_factor(self, j: int, allowed: IntervalSet) -> tuple[float, Array]:
        """Return the logarithm of a scale, and the condition's factor over it: at most one."""

    @abstractmethod
    def bin_factors(self, j: int, grid: Grid, bin_of: Array) -> Array:
        """Return a row with the factor of each bin of a column's cells."""

    @abstractmethod
    def evaluate(self, factors: Array) -> Array:
        """Return the probability of the event in each row of `factors`, which is overwritten."""

    @abstractmethod
    def pair_probabilities(self, binning: Binning) -> Array:
        """Return a matrix over all bins. Of those of one column, only the diagonal is defined."""

    # Statistics add across rows, and EM averages them.

    @abstractmethod
    def statistics(self, rows: Array, weights: Array, start: Self) -> list[Array]:
        """Return the expected counts of the rows, in the form that ``start.refit`` takes."""

    @abstractmethod
    def expected_statistics(self, n_rows: float, observed: Array) -> list[Array]:
        """Return the statistics of so many of its own rows, with these shares of each column."""

    @abstractmethod
    def refit(self, statistics: list[Array], alpha: float, update: LeafUpdate) -> Self:
        """Return the most probable parameters, under a prior of `alpha` rows for every node."""

    @classmethod
    @abstractmethod
    def join(cls, members: Sequence[Self], weights: Array) -> Self:
        """Return the mixture of several."""

    @abstractmethod
    def split(self, n_parts: int) -> list[tuple[Self, float]]:
        """Undo the `join` of at most so many: return each with its weight."""

    @abstractmethod
    def written_out(self) -> FlatGraph:
        """Return the same distribution, with every node in a graph."""

    @abstractmethod
    def count_terms(self) -> float:
        """Count the leaves' cells in the density's formula, where nothing is shared."""

    @abstractmethod
    def find_fault(self, rule: str) -> str | None:
        """Describe a node that is not "complete", "decomposable" or "selective", if any."""
