"""Count and continuous columns."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_integer_dtype, is_numeric_dtype

from skspn._utils import Array, warn
from skspn.circuit import Grid, IntervalSet, Lattice
from skspn.columns._column import Column, refuse, tally
from skspn.columns._gridding import (
    centre_and_scale,
    find_spikes,
    has_outlying_values,
    inlying_range,
    number_grid,
    ordinary_dates,
)
from skspn.columns._precision import (
    MAX_COUNT,
    ObservedValues,
    evident_lattice,
    recorded_lattice,
    shifted_axis,
)

MAX_MAGNITUDE = 1e100
_MAX_SINGLE = 1e38
_SINGLE_ULP = 1e-4  # a thousand of them: single precision must not blur the column itself


@dataclass(frozen=True, eq=False, kw_only=True)
class NumberColumn(Column):
    """A column of numbers. They are their own encoding, unless the grid has an axis.

    On a lattice, a number is encoded as its position, and so has a mass. The attributes below are
    in encoded units, except for `spellings`.

    Attributes
    ----------
    centre, scale : float
        A robust location and spread.
    extremes : (float, float)
        The least and greatest training value.
    lattice, observed_values : Lattice, ObservedValues or None
        The training values' precision.
    spikes : ndarray
        Values that are far more common than their neighbours. Each has a cell of its own.
    inlying : (float, float) or None
        The range of the bulk, if some outlying values lie far beyond it.
    spellings : ndarray or None
        Training values that arithmetic has left a little off their points, as 0.1 * 3 is.
    decimal_places : int or None
        Set if the training values were of Python's type Decimal.
    """

    centre: float = 0.0
    scale: float = 1.0
    extremes: tuple[float, float] = (-np.inf, np.inf)
    has_outlying_values: bool = False
    lattice: Lattice | None = None
    observed_values: ObservedValues | None = None
    spikes: Array = field(default_factory=lambda: np.empty(0))
    inlying: tuple[float, float] | None = None
    spellings: Array | None = None
    decimal_places: int | None = None

    @classmethod
    def fit(
        cls,
        name: Hashable,
        type: str,
        x: Array,
        dtype: Any,
        weights: Array,
        inferred: bool = True,
        units: Sequence[int] = (),
        **fields: Any,
    ) -> Self:
        """Summarise the training values `x`. Only `inferred` columns get a lattice, or atoms.

        `units` are steps that make a lattice without further evidence, the largest first.
        """
        values, totals = tally(x, weights)
        missing_share = weights[np.isnan(x)].sum() / weights.sum()
        if not len(values):
            values = np.zeros(1)
            totals = np.ones(1)
        discrete = type == "count"
        largest = np.abs(values).max()
        if np.isinf(largest):
            raise infinity_in(name)
        if largest > (limit := MAX_COUNT if discrete else MAX_MAGNITUDE):
            raise refuse(
                name, f"holds {largest:g}, past the limit of {limit:g} for {type} columns."
            )
        if discrete and (fractions := values[values != np.round(values)]).size:
            raise refuse(name, f"is declared a count but holds {fractions[0]}.")
        single = is_single_precision(dtype)
        axis = None
        spellings = None
        if inferred and (axis := evident_lattice(values, totals, single, units)):
            spellings = values[axis.neighbours(values)[0] != values] if not single else None
            discrete = True
            values, totals = tally(np.round(axis.position(values)), totals)
            axis = None if axis == (0, 1, 1) else axis
        elif not discrete and (axis := shifted_axis(values)):
            values = axis.position(values)
        centre, scale = centre_and_scale(values, totals)
        if scale < 1 / MAX_MAGNITUDE:
            raise refuse(name, f"varies by less than {1 / MAX_MAGNITUDE:g}; rescale it.")
        spikes = find_spikes(values, totals)
        inlying = inlying_range(values, totals)
        ordinary = ordinary_dates(values, totals) if type == "datetime" else slice(None)
        placeholders = np.delete(values, ordinary)
        spikes |= np.isin(values, placeholders)
        lattice = recorded_lattice(values, single and axis is None)
        floor = 0 if discrete and values[0] >= 0 and type != "datetime" else -np.inf
        grid = number_grid(values, totals, spikes, discrete, inferred, floor, ordinary)
        grid = replace(grid, axis=axis)
        # The extremes get their whole share of what rounds to them.
        step = lattice.spacing if lattice and len(values) > 1 else 0
        below, above = np.maximum(step, spikes[[0, -1]] * (not inferred) * grid.step) / 2.001
        low, high = values[ordinary][[0, -1]]
        return cls(
            name=name,
            type=type,
            dtype=dtype,
            grid=grid,
            spikes=values[spikes],
            seen=_range_and_points(low - below, high + above, placeholders, discrete),
            missing_share=missing_share,
            centre=centre,
            scale=scale,
            extremes=(values[0], values[-1]),
            has_outlying_values=has_outlying_values(values, totals) or inlying is not None,
            inlying=inlying,
            spellings=spellings if spellings is not None and len(spellings) else None,
            lattice=lattice,
            observed_values=ObservedValues.of(values, totals),
            **fields,
        )

    @classmethod
    def of_grid(cls, name: Hashable, grid: Grid, whole: np.dtype[Any]) -> NumberColumn:
        """Return the column of a fitted circuit's histograms. Counts get the dtype `whole`."""
        is_count = grid.cells.discrete and (grid.axis is None or grid.axis.denominator == 1)
        type, dtype = ("count", whole) if is_count else ("continuous", np.dtype(float))
        return cls(name=name, type=type, dtype=dtype, grid=grid)

    @property
    def bounds(self) -> tuple[float, float]:
        # Within these, a squared distance in standard deviations cannot overflow.
        far = self.scale * 1e120
        nonnegative = self.discrete and (self.grid is None or self.grid.cells.lo[0] == 0)
        return 0 if nonnegative else -far, far

    @property
    def is_plain(self) -> bool:
        return self.axis is None and not len(self._fragile_atoms)

    @property
    def spacing(self) -> float:
        """What one encoded unit is in the user's numbers; for times, in seconds."""
        return self.axis.spacing if self.axis else 1.0

    @property
    def atoms(self) -> Array:
        """The real numbers that have a mass."""
        return np.empty(0) if self.grid is None else self.grid.cells.lo[self.grid.is_atom]

    @property
    def placeholders(self) -> Array:
        """Far dates that stand for "never" or "unknown". No date near one has been seen."""
        if self.seen is None or len(self.seen) == 1:
            return np.empty(0)
        return self.seen.lo[self.seen.lo == self.seen.hi]

    def encode(self, values: pd.Series) -> Array:
        return self.from_numbers(self._read(values))

    def encode_cells(self, cells: Sequence[Any]) -> Array | None:
        x = self._read_plain(cells)
        return None if x is None else self.from_numbers(x)

    def from_numbers(self, x: Array) -> Array:
        """Encode the user's numbers; for times, the seconds on the column's clock."""
        if self.axis is not None:
            x = self.axis.locate(x) if self.discrete else self.axis.position(x)
        for atom in self._fragile_atoms:
            rounded = np.clip(x, -_MAX_SINGLE, _MAX_SINGLE).astype(np.float32)
            x = np.where(rounded == np.float32(atom), atom, x)
        return x

    def to_numbers(self, x: Array) -> Array:
        """Return the inverse of `from_numbers`."""
        numbers = x if self.axis is None else self.axis.value(x)
        if self.spellings is None:
            return numbers
        points = self.from_numbers(self.spellings)
        at = np.minimum(np.searchsorted(points, x), len(points) - 1)
        return np.where(points[at] == x, self.spellings[at], numbers)

    def _read(self, values: pd.Series) -> Array:
        return as_floats(self.name, values)

    def _read_plain(self, cells: Sequence[Any]) -> Array | None:
        is_plain = all(isinstance(cell, float | int | np.integer | np.float32) for cell in cells)
        return np.array(cells, float) if is_plain else None

    def _decode(self, x: Array) -> pd.Series:
        x = self.to_numbers(x)
        if self.decimal_places is not None:
            places = self.decimal_places
            return pd.Series([Decimal(f"{v:.{places}f}") for v in x], dtype=self.dtype)
        if is_integer_dtype(self.dtype):
            limits = np.iinfo(getattr(self.dtype, "numpy_dtype", self.dtype))
            x = np.clip(np.round(x), limits.min, np.floor(np.nextafter(limits.max + 1.0, 0)))
        elif isinstance(self.dtype, pd.CategoricalDtype) or is_bool_dtype(self.dtype):
            # Declared a number, but stored in a dtype that holds only these.
            held = pd.Series(getattr(self.dtype, "categories", [False, True]))
            held = held.iloc[np.argsort(self._read(held))]
            numbers = self._read(held)
            nearest = np.searchsorted((numbers[1:] + numbers[:-1]) / 2, x)
            return held.iloc[nearest].reset_index(drop=True).astype(self.dtype)
        values = pd.Series(x)
        if self.type == "count" and not is_numeric_dtype(self.dtype):
            values = values.round().astype(np.int64)
        return values.astype(self.dtype)

    def express(self, x: Array) -> Any:
        return self.to_numbers(x)

    def interval_set(self, conditions: list[Any], as_evidence: bool) -> IntervalSet:
        intervals = [c for c in conditions if isinstance(c, pd.Interval)]
        if len(intervals) == len(conditions) == 1:
            return self._interval(intervals[0])
        points = self._encode_list([c for c in conditions if not isinstance(c, pd.Interval)])
        points = points[np.isfinite(points)]
        if self.discrete:
            if as_evidence and self._has_own_lattice:  # as in a table's row
                points = np.clip(np.round(points), *self.bounds)
            points = points[points == np.round(points)]
        elif as_evidence and not intervals and not np.isin(points, self.atoms).any():
            return IntervalSet.of_values(np.clip(points, *self.bounds), False, density=True)
        pieces = [self._interval(interval) for interval in intervals]
        return IntervalSet.union([IntervalSet.of_values(points, self.discrete), *pieces])

    def widened(self, values: pd.Series) -> NumberColumn:
        x = self.encode(values)
        x = np.unique(x[~np.isnan(x)])
        lower, upper = self.bounds
        if self._has_own_lattice and np.isfinite(x).all():
            if len(stray := x[(x < lower) | (x != np.round(x))]):
                warn(
                    f"Column {self.name!r} was fitted on a lattice, so {self.express(stray)[0]} "
                    'counts as its nearest point. Fit again, or declare it "continuous".'
                )
            x = np.unique(np.clip(np.round(x), lower, upper))
        if len(stray := x[(x < lower) | (x > upper) | (self.discrete & (x != np.round(x)))]):
            raise self.refuse(f"was fitted as {self.type} and cannot learn the value {stray[0]}.")
        if self.seen is None or not len(x):
            return self
        known = self.observed_values and np.isin(x, self.observed_values.values).all()
        on_lattice = self.lattice and np.allclose(self.lattice.neighbours(x)[0], x, 1e-7, 0)
        low, high = np.setdiff1d(np.r_[self.seen.lo, self.seen.hi, x], self.placeholders)[[0, -1]]
        return replace(
            self,
            seen=_range_and_points(low, high, self.placeholders, self.discrete),
            extremes=(min(self.extremes[0], x[0]), max(self.extremes[1], x[-1])),
            observed_values=self.observed_values if known else None,
            lattice=self.lattice if on_lattice else None,
        )

    def rounded(self, x: Array, allowed: IntervalSet | None, realistic: bool) -> Array:
        # Each candidate that is allowed overrules those before it.
        candidates: list[Array] = []
        if is_integer_dtype(self.dtype) and self.axis is None:
            candidates += Lattice(0, 1, 1).neighbours(x)[::-1]
        if realistic and self.lattice:
            candidates += self.lattice.neighbours(x)[::-1]
        if realistic and self.observed_values and self.grid:
            candidates.append(self.observed_values.pick(x, self.grid))
        if realistic and self.grid and not self.discrete:
            points = candidates[-1] if candidates else x
            for spike in self.spikes:
                points = np.where(np.abs(x - spike) <= self.grid.step / 2, spike, points)
            candidates.append(points)
        for points in candidates:
            x = points if allowed is None else np.where(allowed.contains(points), points, x)
        return x

    def settled(self, x: Array) -> Array:
        if self.discrete and self.type == "continuous" and self.observed_values:
            return self.observed_values.nearest(x)  # most points between prices are no price
        return np.round(x) if self.discrete and self.grid else x

    @property
    def _has_own_lattice(self) -> bool:
        """Whether the fit found a lattice that the column's type does not imply."""
        return self.discrete and (self.axis is not None or self.type != "count")

    @cached_property
    def _fragile_atoms(self) -> Array:
        """The atoms that single precision changes, or may have changed."""
        atoms = self.atoms[(self.atoms != 0) & (np.abs(self.atoms) < _MAX_SINGLE)]
        if self.axis is not None or self.type == "datetime":
            return atoms[:0]
        if is_single_precision(self.dtype):
            return atoms
        return atoms[
            (atoms.astype(np.float32) != atoms) & (np.abs(atoms) * _SINGLE_ULP < self.scale)
        ]

    def _interval(self, interval: pd.Interval) -> IntervalSet:
        lo, hi = self._encode_list([interval.left, interval.right])
        lo = np.nextafter(lo, np.inf) if interval.open_left and np.isfinite(lo) else lo
        hi = np.nextafter(hi, -np.inf) if interval.open_right and np.isfinite(hi) else hi
        return IntervalSet.between(lo, hi, self.discrete)

    def _encode_list(self, values: list[Any]) -> Array:
        if (x := self._read_plain(values)) is None:
            x = self._read(pd.Series(values, dtype=object))
        if is_single_precision(self.dtype):
            # The user's 0.1 means the 0.1 of their table.
            rounded = np.clip(x, -_MAX_SINGLE, _MAX_SINGLE).astype(np.float32)
            x = np.where(np.abs(x) < _MAX_SINGLE, rounded, x)
        return self.from_numbers(x)


def _range_and_points(low: float, high: float, points: Array, discrete: bool) -> IntervalSet:
    pieces = [IntervalSet.between(low, high, discrete), IntervalSet.of_values(points, discrete)]
    return IntervalSet.union(pieces)


def is_single_precision(dtype: Any) -> bool:
    """Say whether a NumPy, nullable or Arrow dtype is float32."""
    return getattr(dtype, "numpy_dtype", dtype) == np.float32


def decimal_places(values: pd.Series) -> int | None:
    """Return the most digits after the point, if the values are of Python's type Decimal."""
    if values.dtype != object and not isinstance(values.dtype, pd.ArrowDtype):
        return None
    cells = values.dropna()
    if not len(cells) or not isinstance(cells.iloc[0], Decimal):
        return None
    return max(0, *(-int(Decimal(cell).as_tuple().exponent) for cell in cells.unique()))


def as_floats(name: Hashable, values: pd.Series) -> Array:
    """Read a column as numbers, or say which value is not one."""
    if isinstance(values.dtype, pd.ArrowDtype) and values.dtype.type is Decimal:
        values = values.astype(object)  # Arrow's own cast is off by a bit
    if not is_numeric_dtype(values.dtype):
        cells = values.astype(object)
        values = pd.to_numeric(cells, errors="coerce")
        if len(unread := cells[values.isna().to_numpy() & cells.notna().to_numpy()]):
            raise refuse(name, f"must hold numbers, but holds {unread.iloc[0]!r}.")
    if values.dtype.kind == "c":
        raise refuse(name, "holds complex numbers. Complex data not supported.")
    return values.to_numpy(float, na_value=np.nan)


def infinity_in(name: Hashable) -> ValueError:
    """Return the error for an infinite cell."""
    return refuse(name, "contains infinity. Use NaN for a value that is not known.")
