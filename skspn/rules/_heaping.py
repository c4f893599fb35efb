"""Numbers that heap: on a few favourite values, and on round numbers."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import stats
from scipy.ndimage import uniform_filter1d

from skspn._utils import Array, uniforms
from skspn._utils.constants import EVIDENCE_ROWS, RARE_SHARE
from skspn.columns import TimeColumn
from skspn.rules._encoded_rows import EncodedRows
from skspn.rules._rule import N_SHOWN, STANDARD_ERRORS, Rule

# Each unit divides the next, so a number has one roundest unit.
_NUMBER_UNITS = np.outer(10.0 ** np.arange(-6, 10), [1, 5]).ravel()
_TIME_UNITS = np.array([1, 60, 300, 900, 1800, 3600, 86_400.0])
_BAND_ROWS, _MAX_BANDS = 250, 12  # larger numbers are rounded to larger units
# A favourite has so many times the rows of the usual one among so many neighbours.
_FAVOURITE_HEIGHT, _N_NEIGHBOURS, _OVER_CHANCE = 5, 21, 2
_BY_CHOICE = 0.5  # where chance makes a smaller share of multiples, they were meant to be round


@dataclass(frozen=True, eq=False)
class Heaping(Rule):
    """A share of the column's numbers are `favourites`, or multiples of ``units[0]``.

    Attributes
    ----------
    favourites : ndarray
        Encoded values that share their cell of the grid with others.
    within_cell : ndarray of shape (n_favourites,)
        The share of its cell's rows that each has.
    edges : ndarray of shape (n_bands - 1,)
    rounded : ndarray of shape (n_bands, n_units)
        In each band of the other values, the share that is rounded to each unit or a larger one.
    """

    favourites: Array
    within_cell: Array
    units: Array
    edges: Array
    rounded: Array

    @property
    def is_strict(self) -> bool:
        return False

    def holds(self, encoded: EncodedRows) -> Array:
        j = self.columns[0]
        if len(self.units):
            return _is_multiple(encoded[j], self.units[0], encoded.step(j))
        return np.isin(encoded.rows[:, j], self.favourites)

    def is_chosen(self, encoded: EncodedRows) -> Array:
        """Mark the round numbers that chance is unlikely to have made."""
        j = self.columns[0]
        others = encoded[j][_is_spread(encoded, j) & ~np.isin(encoded.rows[:, j], self.favourites)]
        step = encoded.step(j)
        for unit in self.units:
            n_round = _is_multiple(others, unit, step).sum()
            by_chance = (len(others) - n_round) * step / (unit - step)
            if by_chance < _BY_CHOICE * n_round:
                return _is_multiple(encoded[j], unit, step)
        return np.zeros(len(encoded), bool)

    def describe(self, encoded: EncodedRows) -> str:
        j = self.columns[0]
        if len(self.units):
            return f"{encoded.name(j)} is a multiple of {encoded.show(j, self.units[0], True)}"
        top = np.sort(self.favourites[np.argsort(-self.within_cell, kind="stable")[:N_SHOWN]])
        examples = ", ".join(encoded.show(j, value) for value in encoded.quantities(j, top))
        return f"{encoded.name(j)} is one of {len(self.favourites)} values, such as {examples}"

    def draw(self, encoded: EncodedRows, rows: Array, keys: Array) -> None:
        """Move some cells to a favourite in their cell of the grid, and round some others."""
        j = self.columns[0]
        rows, keys = (array[_is_spread(encoded, j)[rows]] for array in (rows, keys))
        cells = encoded.grid(j).cells
        upto = np.append(0, np.cumsum(self.within_cell))
        cell = cells.locate(encoded.rows[rows, j])
        theirs = cells.locate(self.favourites)
        luck = upto[np.searchsorted(theirs, cell)] + uniforms(keys, 0)
        chosen = np.searchsorted(upto, luck, "right") - 1
        is_favourite = np.append(theirs, -1)[chosen] == cell
        encoded.write_encoded(j, rows[is_favourite], self.favourites[chosen[is_favourite]])

        rows = rows[~is_favourite]
        u = uniforms(keys[~is_favourite], 1)
        x = encoded[j][rows]
        low, high = encoded.number_column(j).extremes
        n_units = (u[:, None] < self.rounded[np.searchsorted(self.edges, x)]).sum(axis=1)
        unit = np.append(np.nan, self.units)[n_units]
        moved = encoded.encode(j, np.round(x / unit) * unit, np.round)
        # A small amount is not rounded away to nothing.
        is_kept = (low <= moved) & (moved <= high) & (np.abs(x) > unit / 2)
        encoded.write_encoded(j, rows[is_kept], moved[is_kept])


def find_favourites(x: Array) -> Array:
    """Return the values that far more rows have than their neighbours."""
    values, counts = np.unique(x[~np.isnan(x)], return_counts=True)
    if not len(values):
        return values
    # SciPy 1.15's median_filter writes past the end of an array that is shorter than its window.
    neighbours = sliding_window_view(np.pad(counts, _N_NEIGHBOURS // 2, "reflect"), _N_NEIGHBOURS)
    least = _FAVOURITE_HEIGHT * np.median(neighbours, axis=1)
    # Where most values occur once or twice, chance repeats some of them as often.
    repeats = uniform_filter1d(np.minimum(counts, least) - 1.0, _N_NEIGHBOURS)
    by_chance = stats.poisson.sf(least - 2, np.maximum(repeats, 0)) @ least
    is_favourite = counts >= least
    return values[is_favourite & (counts @ is_favourite > _OVER_CHANCE * by_chance)]


def find_heaping(encoded: EncodedRows, j: int) -> Heaping | None:
    """Return where a column heaps, if its grid is too coarse to show that."""
    is_spread = _is_spread(encoded, j)
    cells = encoded.grid(j).cells
    if encoded.number_column(j).observed_values or is_spread.sum() < 2 * EVIDENCE_ROWS:
        return None
    spread = encoded.rows[is_spread, j]
    is_favourite = np.isin(spread, find_favourites(spread))
    is_favourite &= is_favourite.sum() >= max(EVIDENCE_ROWS, RARE_SHARE * len(spread))
    favourites, counts = np.unique(spread[is_favourite], return_counts=True)
    within_cell = counts / np.bincount(cells.locate(spread))[cells.locate(favourites)]

    x = encoded[j][is_spread][~is_favourite]
    step = encoded.step(j)
    is_time = isinstance(encoded.columns[j], TimeColumn)
    units = _units(x, step, _TIME_UNITS if is_time else _NUMBER_UNITS)
    if not (len(units) or len(favourites)):
        return None
    n_bands = np.clip(len(x) // _BAND_ROWS, 1, _MAX_BANDS)
    edges = np.unique(np.quantile(x, np.arange(1, n_bands) / n_bands)) if len(units) else x[:0]
    band = np.searchsorted(edges, x)
    every = np.append(step, units)
    multiples = [
        np.bincount(band, _is_multiple(x, unit, step) | (unit == step), len(edges) + 1)
        for unit in every
    ]
    # Rounding to a unit also gives multiples of each larger one, by chance.
    shares = np.maximum(np.linalg.solve(np.minimum(every / every[:, None], 1), multiples), 0)
    rounded = np.cumsum(shares[::-1], axis=0)[::-1][1:] / np.maximum(shares.sum(axis=0), 1)
    heaps = favourites, within_cell, units, edges, rounded.T.copy()
    return Heaping(*heaps, kind="heaping", columns=(j,))


def _units(x: Array, step: float, units: Array) -> Array:
    """Return the units of which clearly more numbers are multiples than chance explains."""
    width = np.subtract(*np.quantile(x, [0.95, 0.05])) if len(x) else 0
    n_before = len(x)
    found = [step]
    for unit in units[(units > 1.5 * step) & (units < width / 2)]:
        n = _is_multiple(x, unit, step).sum()
        by_chance = n_before * found[-1] / unit
        least = max(RARE_SHARE * len(x), STANDARD_ERRORS * np.sqrt(by_chance), EVIDENCE_ROWS)
        if n - by_chance >= least:
            # A unit that the next one accounts for is none.
            is_idle = len(found) > 1 and n >= n_before - EVIDENCE_ROWS / 2
            n_before = n
            found = [*found[: len(found) - is_idle], unit]
    return np.array(found[1:])


def _is_spread(encoded: EncodedRows, j: int) -> Array:
    """Mark the cells that a histogram spreads out: all but the common values."""
    column = encoded.number_column(j)
    cells = encoded.grid(j).cells
    x = encoded.rows[:, j]
    is_common = cells.width[cells.locate(x)] == 1 if cells.discrete else np.isin(x, column.spikes)
    return ~np.isnan(x) & ~is_common


def _is_multiple(x: Array, unit: float, step: float) -> Array:
    return np.abs(x - np.round(x / unit) * unit) < step / 4
