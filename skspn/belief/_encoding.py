"""From encoded rows to what they say about the visible units, and back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr

from skspn._utils import Array
from skspn.belief._labels import Labels
from skspn.belief._start import fill_missing
from skspn.belief._state import Cells
from skspn.belief._warp import Warp, fit_warp
from skspn.columns import STRAY_MASS, Column, LabelColumn


@dataclass(frozen=True)
class Encoding:
    """The columns' visible units.

    A real number gives its unit's ``x`` exactly. A whole number gives the interval that rounds to
    it, which is open at the column's least and greatest possible value. A missing cell gives the
    whole line. A column that does not vary has no unit, and one of `labels` has one for each cell.
    """

    varies: Array  # (n_columns,)
    constants: Array  # (n_columns,), NaN where no value was seen
    whole: Array  # (n_visible,), like the arrays below
    least: Array
    greatest: Array
    warp: Warp
    step: Array  # the usual gap between distinct real values
    seed: int
    labels: dict[int, Labels] = field(default_factory=dict)  # by column

    @classmethod
    def fit(
        cls, rng: Generator, rows: Array, columns: Sequence[Column], labels: dict[int, Labels]
    ) -> Self:
        """Learn from rows with NaN for missing cells."""
        distinct = [np.unique(column[~np.isnan(column)]) for column in rows.T]
        varies = np.array([len(values) > 1 or j in labels for j, values in enumerate(distinct)])
        owners = _owners(varies, labels)
        if not len(owners):
            raise ValueError(
                f"No column of X varies (n_samples={len(rows)}, as sample_weight counts them), so "
                "there is nothing to learn."
            )
        constants = np.array([values[0] if len(values) else np.nan for values in distinct])
        whole = np.array([columns[j].discrete for j in owners])
        bounds = [(0, 1) if j in labels else columns[j].bounds for j in owners]
        least, greatest = np.array(bounds, float).T
        step = np.where(whole, 0, [np.median(np.diff(distinct[j])) for j in owners])
        seed = int(rng.integers(2**32))

        values = _spread(seed, _unit_values(rows, owners, labels), np.where(whole, 1, step))
        centre = np.nanmean(values, axis=0)
        scale = np.nanstd(values, axis=0)
        filled = centre + scale * fill_missing(rng, (values - centre) / scale)
        values = np.where(np.isnan(values), filled, values)
        warp = fit_warp(values, may_bend=~whole | (greatest > least + 1))
        return cls(varies, constants, whole, least, greatest, warp, step, seed, labels)

    @property
    def owners(self) -> Array:
        """The column of each visible unit."""
        return _owners(self.varies, self.labels)

    def names(self, columns: Sequence[Column]) -> Iterator[str]:
        """Yield each unit's name: its column's, with the label that it asks about."""
        for j in np.flatnonzero(self.varies).tolist():
            column = columns[j]
            if j in self.labels and isinstance(column, LabelColumn):
                asked = column.labels[self.labels[j].commonest[:-1]]
                yield from (f"{column.name}: {label}" for label in asked)
            else:
                yield str(column.name)

    def training_cells(self, rows: Array) -> Cells:
        """Spread real values over their step first: on exact ties a precision would diverge."""
        values = _spread(self.seed, _unit_values(rows, self.owners, self.labels), self.step)
        return self._between(values, values)

    def cells(self, rows: Array, up_to: Array | None = None) -> Cells:
        """Return the bounds that the rows put on the visible units; with `up_to`, of ranges."""
        low = _unit_values(rows, self.owners, self.labels)
        high = low if up_to is None else _unit_values(up_to, self.owners, self.labels)
        return self._between(low, high)

    def log_factor(self, rows: Array) -> Array:
        """Return what turns the log-density of each row's `cells` into one in the user's units."""
        slopes = np.where(self.whole, 0, self.warp.log_slope(rows[:, self.owners]))
        stray = ~self.varies & ((rows < self.constants) | (rows > self.constants))
        log_factor = np.nansum(slopes, axis=1) + np.log(STRAY_MASS) * stray.sum(axis=1)
        for j, labels in self.labels.items():
            known = ~np.isnan(rows[:, j])
            log_factor[known] += np.log(labels.share[rows[known, j].astype(np.intp)])
        return log_factor

    def rows(self, x: Array, rng: Generator | None = None) -> Array:
        """Return the rows for visible ``x`` of shape (n_visible, n_rows)."""
        values = self.warp.inverse(x.T)
        owners = self.owners
        rounded = np.clip(np.round(values), self.least, self.greatest) + 0.0  # never -0.0
        rows = np.tile(self.constants, (len(values), 1))
        rows[:, owners] = np.where(self.whole, rounded, values)
        for j, labels in self.labels.items():
            rows[:, j] = labels.codes(rounded[:, owners == j], rng)
        return rows

    def typical_rows(self, mean: Array, precision: Array) -> Array:
        """Return each number's median and each label's mode, for Gaussian visible ``x``."""
        rows = self.rows(mean)
        threshold = self.warp.forward(np.full(len(mean), 0.5))
        for j, labels in self.labels.items():
            yes = ndtr((mean.T - threshold) * np.sqrt(precision))[:, self.owners == j]
            reached = np.c_[np.ones(len(rows)), 1 - yes].cumprod(axis=1)
            rows[:, j] = labels.mode(reached * np.c_[yes, np.ones(len(rows))])
        return rows

    def _between(self, low: Array, high: Array) -> Cells:
        missing = np.isnan(low)
        margin = self.whole / 2
        lower = np.where(missing | self.whole & (low <= self.least), -np.inf, low - margin)
        upper = np.where(missing | self.whole & (high >= self.greatest), np.inf, high + margin)
        return Cells(self.warp.forward(lower).T.copy(), self.warp.forward(upper).T.copy())


def _owners(varies: Array, labels: dict[int, Labels]) -> Array:
    widths = varies.astype(np.intp)
    widths[list(labels)] = [column.rank.max() for column in labels.values()]
    return np.repeat(np.arange(len(varies)), widths)


def _unit_values(rows: Array, owners: Array, labels: dict[int, Labels]) -> Array:
    values = rows[:, owners]
    for j, column in labels.items():
        values[:, owners == j] = column.cells(rows[:, j])
    return values


def _spread(seed: int, values: Array, step: Array) -> Array:
    return values + step * np.random.default_rng(seed).uniform(-0.5, 0.5, values.shape)
