"""Weighted, smoothed estimates of all the leaves of one column at once."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np
from scipy.special import gammaln, ndtr

from skspn._utils import Array
from skspn.circuit import MAX_RATE, CompactHistograms, Gaussians, Histograms, Leaves, Poissons
from skspn.columns import SPIKE_HEIGHT, UNSEEN_MASS, Column, LabelColumn, NumberColumn
from skspn.learn._data import Dataset, grid_of
from skspn.learn.leaves._shapes import cell_widths, slopes, unimodal
from skspn.learn.leaves._smoothing import BANDWIDTHS, Diffusion

# Few cells take little room, and each holds so many rows that rounding its mass would show.
_DENSE_CELLS = 24
# A histogram has as many pseudo-counts as this many labels would, however fine its grid.
_PRIOR_CELLS = 4
# Beyond the bulk, smoothing reaches freely for so many scales, and then falls with the square of
# the distance. Counts do not diffuse into or out of cells where it has fallen so far.
_FREE_SCALES, _ISOLATED_DAMPING = 3, 0.01


def leaf_models(data: Dataset, kind: str, alpha: float, compact: bool = False) -> list[LeafModel]:
    """Return a model for each column. `kind` is "parametric" or a kind of MSPN leaf."""
    models: list[LeafModel] = []
    for j, column in enumerate(data.columns):
        counts = data.counts[j]
        if isinstance(column, LabelColumn):
            model: LeafModel = LabelModel(column, j, alpha, counts, laplace=kind == "parametric")
        elif kind == "parametric" and column.type == "count" and not _defies_formulas(column):
            model = CountModel(column, j, alpha, counts, kind)
        elif kind != "parametric" or _defies_formulas(column):
            model = HistogramModel(column, j, alpha, counts, kind)
        else:
            model = GaussianModel(data, j, alpha)
        model.is_compact = compact and len(counts) > _DENSE_CELLS
        models.append(model)
    return models


def grid_model(column: Column, j: int, alpha: float, counts: Array) -> LabelModel | HistogramModel:
    """Return a model of plain tables, which are smoothed toward these counts of the cells."""
    if isinstance(column, LabelColumn):
        return LabelModel(column, j, alpha, counts, laplace=False)
    return HistogramModel(column, j, alpha, counts, "histogram")


def _defies_formulas(column: Column) -> bool:
    """Say whether a column of numbers has an atom, a lattice of its own, or outlying values."""
    assert isinstance(column, NumberColumn)
    if column.type == "count":
        return column.axis is not None or column.inlying is not None
    has_atom = bool(grid_of(column).is_atom.any())
    return column.discrete or column.axis is not None or column.has_outlying_values or has_atom


class LeafModel(ABC):
    """How the leaves of column `j` are estimated. `prior` holds a pseudo-count for each cell."""

    prior: Array
    marginal: Histograms  # the leaf of all rows, unless the leaves are Gaussian
    is_compact = False

    def __init__(self, column: Column, j: int, alpha: float) -> None:
        self.j = j
        self.alpha = alpha
        self.grid = grid_of(column)

    @abstractmethod
    def fit_counts(self, counts: Array) -> Leaves:
        """Return a leaf for each row of `counts`, which has shape (n_leaves, n_cells)."""

    def marginal_of(self, data: Dataset) -> Histograms:
        """Return the leaf of some rows, with the slopes of `marginal`."""
        model = copy(self)
        model.is_compact = False
        leaf = model.fit_counts(self._counts(data, np.zeros(len(data), np.int64), 1))
        return replace(self.marginal, mass=cast(Histograms, leaf).mass)

    def smoother(self, counts: Array) -> Callable[[Array], None] | None:
        """Return what quickly smooths counts of shape (n_cells, n_leaves) in place, if anything."""
        return None

    def fit_partition(self, data: Dataset, leaf: Array, size: int) -> tuple[list[Leaves], Array]:
        """Fit `size` leaves, row r belonging to ``leaf[r]``; return groups and their order."""
        return [self.fit_counts(self._counts(data, leaf, size))], np.arange(size)

    def _counts(self, data: Dataset, leaf: Array, size: int) -> Array:
        width = len(self.grid) + 1
        counts = np.bincount(
            leaf * np.int64(width) + data.cells[self.j], data.weights, size * width
        )
        return counts.reshape(size, width)[:, :-1]

    def _observed(self, data: Dataset, leaf: Array) -> tuple[Array, Array, Array]:
        observed = ~np.isnan(data.values[self.j])
        return data.values[self.j, observed], data.weights[observed], leaf[observed]


class LabelModel(LeafModel):
    """Categorical leaves with `alpha` pseudo-counts a cell: even, or spread like the marginal."""

    def __init__(
        self, column: LabelColumn, j: int, alpha: float, counts: Array, laplace: bool
    ) -> None:
        super().__init__(column, j, alpha)
        self._n_seen = len(self.grid) - (column.others == "reserved")
        self.prior = np.full(len(self.grid), float(alpha))
        if not laplace and self._n_seen:
            marginal = counts[: self._n_seen] + 0.5
            self.prior[: self._n_seen] *= marginal / marginal.mean()
        self.marginal = self.fit_counts(counts[None])

    def fit_counts(self, counts: Array) -> Histograms:
        mass = (counts + self.prior)[:, : self._n_seen]
        mass /= mass.sum(axis=1, keepdims=True)
        if self._n_seen < len(self.grid):
            unseen = UNSEEN_MASS if self._n_seen else 1.0
            mass = np.column_stack([mass * (1 - unseen), np.full(len(mass), unseen)])
        if self.is_compact:
            return CompactHistograms.nearest(mass, self.marginal)
        return Histograms(self.j, self.grid, mass)


class HistogramModel(LeafModel):
    """Counts smoothed along the grid, by as much as each leaf's own rows call for."""

    def __init__(self, column: Column, j: int, alpha: float, counts: Array, kind: str) -> None:
        super().__init__(column, j, alpha)
        self.kind, grid = kind, self.grid
        self._spikes = _spike_cells(column, counts)
        # The marginal is smoothed over distance; the leaves, toward the marginal.
        over_distance = Diffusion(cell_widths(grid), self._spikes)
        marginal = over_distance.smooth(counts[:, None], np.full(len(grid), 1 / len(grid)))[:, 0]
        if (damping := tail_damping(column)) is not None:
            self._spikes |= damping < _ISOLATED_DAMPING
            marginal *= np.where(counts > 0, 1, damping)
            marginal /= marginal.sum()
        self._diffusion = Diffusion(marginal, self._spikes)
        self.prior = alpha * _PRIOR_CELLS * marginal
        self.marginal = self.fit_counts(counts[None])

    def fit_counts(self, counts: Array) -> Histograms:
        mass = np.ascontiguousarray(self._diffusion.smooth(counts.T, self.prior).T)
        if self.kind == "isotonic":
            mass = unimodal(mass, self.grid, self._spikes)
        if self.is_compact:
            return CompactHistograms.nearest(mass, self.marginal)
        if self.kind in ("histogram", "parametric"):
            return Histograms(self.j, self.grid, mass)
        return Histograms(self.j, self.grid, mass, slopes(mass, self.grid, self._spikes))

    def smoother(self, counts: Array) -> Callable[[Array], None]:
        best = self._diffusion.leave_one_out(counts, self.prior).sum(axis=1).argmax()
        return partial(self._diffusion.spread_in_place, bandwidth=BANDWIDTHS[best])


def tail_damping(column: Column) -> Array | None:
    """Return factors on the smoothing of each cell, lest outlying values' cells move every mean."""
    if not isinstance(column, NumberColumn) or column.inlying is None:
        return None
    grid = grid_of(column)
    low, high = column.inlying
    means = grid.moments(grid.cells)[0]
    reach = _FREE_SCALES * min(column.scale, high - low)
    return (reach / np.maximum(np.maximum(low - means, means - high), reach)) ** 2


def _spike_cells(column: Column, counts: Array) -> Array:
    """Mark the cells that are not smoothed: atoms, and spikes that tower over both sides."""
    assert isinstance(column, NumberColumn)
    grid = grid_of(column)
    height = np.pad(counts / cell_widths(grid), 1)
    towers = height[1:-1] >= SPIKE_HEIGHT * np.maximum(height[:-2], height[2:])
    return grid.is_atom | (towers & np.isin(np.arange(len(grid)), grid.cells.locate(column.spikes)))


class CountModel(HistogramModel):
    """Poisson leaves, and histograms where a leaf's rows clearly are not Poisson."""

    def fit_partition(self, data: Dataset, leaf: Array, size: int) -> tuple[list[Leaves], Array]:
        counts = self._counts(data, leaf, size)
        tables = self.fit_counts(counts)
        x, weights, leaf = self._observed(data, leaf)
        if not len(x) or x.min() < 0:
            return [tables], np.arange(size)
        n = counts.sum(axis=1)
        total = np.bincount(leaf, weights * x, size)
        overall = max(total.sum(), self.alpha) / n.sum()
        rate = (total + self.alpha * overall) / (n + self.alpha)
        cell_terms = gammaln(x + 1) + self.grid.log_shape(self.grid.cells.locate(x), x)
        poisson = total * np.log(rate) - n * rate - np.bincount(leaf, weights * cell_terms, size)
        table = (counts * np.log(tables.mass)).sum(axis=1)
        # Akaike's correction, with a free parameter at most for each cell that has rows.
        is_poisson = (poisson - 1 >= table - (counts > 0).sum(axis=1)) & (rate <= MAX_RATE)
        groups = [Poissons(self.j, rate[is_poisson]), tables[~is_poisson]]
        return [group for group in groups if len(group)], np.argsort(~is_poisson, kind="stable")


class GaussianModel(LeafModel):
    """Gaussian leaves, with `alpha` pseudo-rows for a prior and the rounding error as a floor."""

    def __init__(self, data: Dataset, j: int, alpha: float) -> None:
        column = data.columns[j]
        super().__init__(column, j, alpha)
        assert isinstance(column, NumberColumn)
        self.centre, self.scale = column.centre, column.scale
        self.prior = np.full(len(self.grid), alpha / len(self.grid))
        x, weights, cell = self._observed(data, data.cells[j])
        n, mean, squares = self._moments(x, weights, cell, len(self.grid))
        self._cell_mean = mean
        self._cell_variance = squares / np.where(n > 0, n, 1)

    def fit_counts(self, counts: Array) -> Gaussians:
        n = counts.sum(axis=1)
        mean = counts @ self._cell_mean / np.where(n > 0, n, 1)
        squares = counts * (self._cell_variance + (self._cell_mean - mean[:, None]) ** 2)
        return self._fit_moments(n, mean, squares.sum(axis=1))

    def smoother(self, counts: Array) -> Callable[[Array], None]:
        edges = np.append(-np.inf, self.grid.cells.hi)

        def expected_counts(counts: Array) -> None:
            leaves = self.fit_counts(counts.T.astype(float))
            below = ndtr((edges[:, None] - leaves.mean) / leaves.std)
            counts[:] = np.diff(below, axis=0) * counts.sum(axis=0)

        return expected_counts

    def fit_partition(self, data: Dataset, leaf: Array, size: int) -> tuple[list[Leaves], Array]:
        moments = self._moments(*self._observed(data, leaf), size)
        return [self._fit_moments(*moments)], np.arange(size)

    def _moments(self, x: Array, weights: Array, leaf: Array, size: int) -> tuple[Array, ...]:
        """Return each leaf's weight, mean and sum of squared deviations, in units of `scale`."""
        z = (x - self.centre) / self.scale
        n = np.bincount(leaf, weights, size)
        mean = np.bincount(leaf, weights * z, size) / np.where(n > 0, n, 1)
        return n, mean, np.bincount(leaf, weights * (z - mean[leaf]) ** 2, size)

    def _fit_moments(self, n: Array, mean: Array, squares: Array) -> Gaussians:
        # A cluster with more rows can be narrower, so the prior's variance falls with them.
        variance = (squares + self.alpha / np.sqrt(1 + n)) / (n + self.alpha)
        variance = np.maximum(variance, (self.grid.step / self.scale) ** 2 / 12)
        return Gaussians(self.j, self.centre + self.scale * mean, self.scale * np.sqrt(variance))
