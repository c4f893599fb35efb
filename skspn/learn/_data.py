"""Training rows in a canonical form, and the slices of them that the learners work on."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from skspn._utils import Array, Versioned, merge_cases
from skspn.circuit import Grid
from skspn.columns import Column, NumberColumn
from skspn.learn._binning import DataView, SliceView


class DataArrays(NamedTuple):
    """A `Dataset` as kernels take it."""

    values: Array
    cells: Array
    n_cells: Array
    is_number: Array
    is_ordered: Array
    importance: Array


@dataclass(frozen=True, eq=False)
class Dataset(Versioned):
    """Distinct weighted rows.

    Attributes
    ----------
    values : ndarray of shape (n_columns, n_rows)
        Encoded, with NaN where missing.
    cells : ndarray of shape (n_columns, n_rows)
        Each value's cell on its column's grid; one past the last where missing.
    weights : ndarray of shape (n_rows,)
    importance : ndarray of shape (n_rows,)
        The weight of one of each row's cases. It is one where weights are counts.
    """

    columns: Sequence[Column]
    values: Array
    cells: Array
    weights: Array
    importance: Array

    @classmethod
    def of_rows(
        cls, columns: Sequence[Column], rows: Array, weights: Array, importance: Array | float = 1.0
    ) -> Dataset:
        """Merge equal rows and sort them, so that neither order nor repetition matters."""
        values = np.ascontiguousarray(rows.T)
        first, group = distinct_rows(columns, values, len(rows))
        totals, importance = merge_cases(group, weights, importance)
        # Runs of equal weights let the G-test count 64 rows at a time.
        order = np.argsort(totals, kind="stable")
        values = values.take(first[order], axis=1)
        cells = np.empty(values.shape, np.uint16)
        for column, x, cell in zip(columns, values, cells):
            cell[:] = locate(grid_of(column), x)
        return cls(columns, values, cells, totals[order], importance[order])

    def __len__(self) -> int:
        return len(self.weights)

    def whole(self) -> Slice:
        """Return the slice of all rows and columns."""
        return Slice(self, np.arange(len(self)), np.arange(len(self.columns)), self.weights)

    def reweighted(self, weights: Array) -> Dataset:
        """Return the rows that have a positive weight among `weights`."""
        kept = np.flatnonzero(weights > 0)
        kept = kept[np.argsort(weights[kept], kind="stable")]
        values = self.values.take(kept, axis=1)
        cells = self.cells.take(kept, axis=1)
        return Dataset(self.columns, values, cells, weights[kept], self.importance[kept])

    @cached_property
    def counts(self) -> list[Array]:
        """For each column, the weight in each cell of its grid."""
        return [np.bincount(x, self.weights, n + 1)[:-1] for x, n in zip(self.cells, self.n_cells)]

    def effective_weights(self, group: Array) -> Array:
        """Return weights that add up, within each group of rows, to its effective number."""
        if not self.is_weighted:
            return self.weights
        totals = np.bincount(group, self.weights)
        squares = np.bincount(group, self.weights * self.importance)
        return self.weights * totals[group] / squares[group]

    def hold_out(self, share: float, rng: np.random.Generator) -> tuple[Dataset, Dataset]:
        """Return a training and a held-out part, or all rows twice if either would be empty."""
        held = thin(self.weights, share, rng, self.importance)
        if not held.any() or (held == self.weights).all():
            return self, self
        return self.reweighted(self.weights - held), self.reweighted(held)

    def thinned(self, most: int, rng: np.random.Generator) -> Dataset:
        """Return a sample of about `most` rows, or all if there are no more."""
        return self.hold_out(most / len(self), rng)[1] if len(self) > most else self

    @cached_property
    def view(self) -> DataView:
        """What kernels read."""
        arrays = self.values, self.cells, self.n_cells, self.is_number, self.is_ordered
        return DataView(DataArrays(*arrays, self.importance))

    @cached_property
    def is_weighted(self) -> bool:
        """Whether any case counts for more or less than a row."""
        return bool((self.importance != 1).any())

    @property
    def cases(self) -> Array:
        """How many cases each row stands for."""
        return self.weights / self.importance

    @cached_property
    def n_cells(self) -> Array:
        """The size of each column's grid."""
        return np.array([len(grid_of(column)) for column in self.columns])

    @cached_property
    def has_missing(self) -> Array:
        """Which columns lack some cells."""
        return self.cells.max(axis=1) == self.n_cells

    @cached_property
    def is_number(self) -> Array:
        """Which columns hold quantities, not labels."""
        return np.array([isinstance(column, NumberColumn) for column in self.columns])

    @cached_property
    def is_ordered(self) -> Array:
        """Which columns have cells in a meaningful order."""
        return np.array([column.type != "categorical" for column in self.columns])


def distinct_rows(
    columns: Sequence[Column], values: Iterable[Array], n_rows: int
) -> tuple[Array, Array]:
    """Return a position of each distinct row, in sorted order, and which of those each row is."""
    key = np.zeros(n_rows, np.int64)
    n_keys = 1
    for column, x in zip(columns, values):
        if _is_coded(column):
            n_ranks = len(grid_of(column)) + 1
            rank: Array = np.fmin(x, n_ranks - 1).astype(np.uint16)
        else:
            rank = np.unique(x, return_inverse=True)[1]
            n_ranks = len(x)
        if n_keys * n_ranks >= 2**63:
            key = np.unique(key, return_inverse=True)[1]
            n_keys = n_rows
        key *= n_ranks
        key += rank
        n_keys *= n_ranks
    _, first, group = np.unique(key, return_index=True, return_inverse=True)
    return first, group


def locate(grid: Grid, x: Array) -> Array:
    """Return each value's cell, and one past the last where it is missing."""
    n_cells = len(grid)
    if grid.cells.discrete and grid.cells.lo[0] == 0 and grid.cells.lo[-1] == n_cells - 1:
        return np.fmin(x.clip(0, n_cells - 1), n_cells).astype(np.intp)  # codes need no search
    return np.where(np.isnan(x), n_cells, grid.cells.locate(x))


def _is_coded(column: Column) -> bool:
    """Say whether each encoded value is the number of its own cell."""
    return column.bounds == (0, len(grid_of(column)) - 1)


def thin(
    weights: Array, share: float, rng: np.random.Generator, importance: Array | float = 1.0
) -> Array:
    """Return the weights that are left if each of a row's cases is kept with probability `share`.

    Holding out whole distinct rows would hide from the held-out part that rows repeat.
    """
    cases = weights / importance
    whole = np.minimum(np.floor(cases), 2**53)
    fractions = (cases - whole) * (rng.random(len(cases)) < share)
    return (rng.binomial(whole.astype(np.int64), share) + fractions) * importance


def grid_of(column: Column) -> Grid:
    """Return the grid, which every column that was fitted to data has."""
    assert column.grid is not None
    return column.grid


class Bins(NamedTuple):
    """A slice with each column cut into a few non-empty bins."""

    codes: Array  # (n_columns, n_rows), MISSING_BIN where missing
    n_bins: Array  # (n_columns,)
    has_missing: Array  # (n_columns,)


@dataclass(frozen=True, eq=False)
class Slice:
    """Some rows and columns of a data set, by index."""

    data: Dataset
    rows: Array
    columns: Array
    weights: Array  # of those rows

    @property
    def bins(self) -> Bins:
        """Bins coarse enough for a test of independence on these rows."""
        # Before Python 3.12, cached_property has one lock for all slices, which stalls threads.
        if "_bins" not in vars(self):
            vars(self)["_bins"] = self.binned()
        return vars(self)["_bins"]

    def binned(self, n_quantiles: int = 0) -> Bins:
        """Return quantile bins for ordered columns, and the commonest labels for the others."""
        return Bins(*self.view(n_quantiles).bins())

    def view(self, n_quantiles: int = 0) -> SliceView:
        """Return what kernels read."""
        return SliceView(self.data.view, self.rows, self.columns, self.weights, n_quantiles)

    def values(self) -> Array:
        """Return a copy of the encoded cells, of shape (n_rows, n_columns)."""
        return self.data.values[np.ix_(self.columns, self.rows)].T
