"""Training rows in a canonical form, and the slices of them that the learners work on."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from skspn._utils import Array, Versioned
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
    """

    columns: Sequence[Column]
    values: Array
    cells: Array
    weights: Array

    @classmethod
    def of_rows(cls, columns: Sequence[Column], rows: Array, weights: Array) -> Dataset:
        """Merge equal rows and sort them, so that neither order nor repetition matters."""
        first, totals = distinct_rows(columns, np.ascontiguousarray(rows.T), weights)
        # Runs of equal weights let the G-test count 64 rows at a time.
        order = np.argsort(totals, kind="stable")
        values = np.ascontiguousarray(rows[first[order]].T)
        cells = np.empty(values.shape, np.uint16)
        for column, x, cell in zip(columns, values, cells):
            grid = grid_of(column)
            cell[:] = np.fmin(x, len(grid)) if _is_coded(column) else locate(grid, x)
        return cls(columns, values, cells, totals[order])

    def __len__(self) -> int:
        return len(self.weights)

    def whole(self) -> Slice:
        """Return the slice of all rows and columns."""
        return Slice(self, np.arange(len(self)), np.arange(len(self.columns)), self.weights)

    def reweighted(self, weights: Array) -> Dataset:
        """Return the rows that have a positive weight among `weights`."""
        kept = np.flatnonzero(weights > 0)
        kept = kept[np.argsort(weights[kept], kind="stable")]
        values, cells = self.values.take(kept, axis=1), self.cells.take(kept, axis=1)
        return replace(self, values=values, cells=cells, weights=weights[kept])

    def hold_out(self, share: float, rng: np.random.Generator) -> tuple[Dataset, Dataset]:
        """Return a training and a held-out part, or all rows twice if either would be empty."""
        held = thin(self.weights, share, rng)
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
        return DataView(DataArrays(*arrays))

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
    columns: Sequence[Column], values: Iterable[Array], weights: Array
) -> tuple[Array, Array]:
    """Return a position of each distinct row, in sorted order, and its total weight."""
    key, n_keys = np.zeros(len(weights), np.int64), 1
    for column, x in zip(columns, values):
        if _is_coded(column):
            n_ranks = len(grid_of(column)) + 1
            rank: Array = np.fmin(x, n_ranks - 1).astype(np.uint16)
        else:
            rank, n_ranks = np.unique(x, return_inverse=True)[1], len(x)
        if n_keys * n_ranks >= 2**63:
            key, n_keys = np.unique(key, return_inverse=True)[1], len(weights)
        key *= n_ranks
        key += rank
        n_keys *= n_ranks
    _, first, group = np.unique(key, return_index=True, return_inverse=True)
    return first, np.bincount(group, weights)


def locate(grid: Grid, x: Array) -> Array:
    """Return each value's cell, and one past the last where it is missing."""
    return np.where(np.isnan(x), len(grid), grid.cells.locate(x))


def _is_coded(column: Column) -> bool:
    """Say whether each encoded value is the number of its own cell."""
    return column.bounds == (0, len(grid_of(column)) - 1)


def thin(weights: Array, share: float, rng: np.random.Generator) -> Array:
    """Return the weights that are left if each repeat of a row is kept with probability `share`.

    Holding out whole distinct rows would hide from the held-out part that rows repeat.
    """
    whole = np.minimum(np.floor(weights), 2**53)
    fractions = (weights - whole) * (rng.random(len(weights)) < share)
    return rng.binomial(whole.astype(np.int64), share) + fractions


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
