"""How finely a column's numbers are recorded, and whether they lie on a lattice."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skspn._utils import Array
from skspn._utils.constants import LARGE_SAMPLE, ROUNDING_ULPS
from skspn.circuit import Grid, Lattice

MAX_COUNT = 2.0**52
_DENOMINATORS = (*10.0 ** np.arange(10), 60.0)  # decimals, and then thirds or minutes of an hour
_MAX_NOISE = 1e-4  # of a step; more of it could hide a further digit
# Recording precision alone makes no lattice. The values must recur, with so many rows each, or so
# many must share a coarser step that chance cannot explain it.
_ROWS_A_POINT, _LEAST_POINTS = 8, 8
_FINEST_PRICE = 1e4  # numbers with more decimals are measurements, however much they weigh
_MIN_ULPS = 2**24  # a range with fewer doubles is measured from its own middle
_MAX_NEW_SHARE = 0.15  # past it, samples may take new values
_MAX_ROW_WEIGHT = 8  # up to this, the rarest value's weight may be that of one row


def recorded_lattice(values: Array, single_precision: bool) -> Lattice | None:
    """Return the coarsest lattice of decimals that holds the sorted values, if there is one."""
    precision = np.float32 if single_precision else np.float64
    for denominator in _DENOMINATORS:
        scaled = values * denominator
        whole = np.round(scaled)
        largest = np.abs(scaled).max()
        noise = ROUNDING_ULPS * np.spacing(precision(min(largest, MAX_COUNT)))
        is_near = noise < _MAX_NOISE and np.abs(scaled - whole).max() <= noise
        if largest <= MAX_COUNT and (
            is_near or np.array_equal((whole / denominator).astype(precision), values)
        ):
            step = float(np.gcd.reduce(np.diff(whole).astype(np.int64), initial=0) or 1)
            return Lattice(float(whole[0] % step), step, float(denominator))
    return None


def evident_lattice(
    values: Array, weights: Array, single_precision: bool, units: Sequence[int] = ()
) -> Lattice | None:
    """Return the lattice that new values will lie on too, if these show one.

    `units` are steps that need no evidence, the largest first, as days and hours are for times.
    """
    found = recorded_lattice(values, single_precision)
    if found is None:
        return None
    ulp = np.spacing((np.float32 if single_precision else np.float64)(np.abs(values).max()))
    recurs = len(values) <= min(weights.sum() / _ROWS_A_POINT, LARGE_SAMPLE)
    recurs &= found.denominator <= _FINEST_PRICE
    is_coarse = found.step > 1 and len(values) >= _LEAST_POINTS
    if len(values) > 1 and (recurs or is_coarse) and found.spacing > ROUNDING_ULPS * ulp:
        return found
    if not units or found.denominator > 1:
        return None
    return Lattice(0.0, float(next(unit for unit in units if not (values % unit).any())), 1.0)


def shifted_axis(values: Array) -> Lattice | None:
    """Return an origin for numbers so large and close that cells between them would be empty."""
    n_doubles = np.ptp(values) / np.spacing(np.abs(values).max())
    if not ROUNDING_ULPS < n_doubles < _MIN_ULPS:
        return None
    return Lattice(float(values[len(values) // 2]), 1.0, 1.0)


class ObservedValues(NamedTuple):
    """The values of a column in which nearly every value recurs, such as prices."""

    values: Array
    upto: Array  # the weight below each value, and the total last

    @classmethod
    def of(cls, values: Array, weights: Array) -> ObservedValues | None:
        """Return the values unless, by Good and Turing's estimate, new ones are common."""
        n_rows = weights / np.clip(weights.min(), 1, _MAX_ROW_WEIGHT)
        seen_once = weights @ np.clip(2 - n_rows, 0, 1)
        if len(values) > LARGE_SAMPLE or seen_once > _MAX_NEW_SHARE * weights.sum():
            return None
        return cls(values, np.append(0, np.cumsum(weights)))

    def nearest(self, x: Array) -> Array:
        """Return the nearest of the values."""
        return self.values[np.searchsorted((self.values[1:] + self.values[:-1]) / 2, x)]

    def pick(self, x: Array, grid: Grid) -> Array:
        """Spread each cell's samples over its values by frequency; if it has none, the nearest."""
        cell = grid.cells.locate(x)
        first = np.searchsorted(self.values, grid.cells.lo[cell])
        stop = np.searchsorted(self.values, grid.cells.hi[cell], side="right")
        across = (1 + (x - grid.origin[cell]) * grid.stretch[cell]) / 2
        target = self.upto[first] + across * (self.upto[stop] - self.upto[first])
        chosen = np.clip(np.searchsorted(self.upto, target) - 1, first, stop - 1)
        return np.where(stop > first, self.values[chosen], self.nearest(x))
