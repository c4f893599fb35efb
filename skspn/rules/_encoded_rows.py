"""Encoded rows, read and written as the quantities that rules are about."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
import pandas as pd

from skspn._utils import Array, systematic_sample
from skspn._utils.constants import LARGE_SAMPLE, ROUNDING, ROUNDING_ULPS
from skspn.circuit import Grid, Lattice
from skspn.columns import Column, NumberColumn, TimeColumn, is_single_precision

_SLACK = 1e-3  # of a step, for the error of arithmetic


class EncodedRows:
    """``encoded[j]`` holds a column's numbers, times in seconds on the wall, or labels' codes."""

    def __init__(self, columns: Sequence[Column], rows: Array) -> None:
        self.columns, self.rows = columns, rows
        self._quantities: dict[int, Array] = {}

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, j: int) -> Array:
        if j not in self._quantities:
            self._quantities[j] = self.quantities(j, self.rows[:, j])
        return self._quantities[j]

    def take(self, rows: Array) -> EncodedRows:
        """Return a copy of some rows."""
        part = EncodedRows(self.columns, self.rows[rows])
        part._quantities = {j: values[rows] for j, values in self._quantities.items()}
        return part

    def evenly(self, n_rows: int) -> EncodedRows:
        """Return at most so many evenly spaced rows."""
        return self.take(np.linspace(0, len(self) - 1, min(n_rows, len(self)), dtype=np.intp))

    def matrix(self, positions: Sequence[int]) -> Array:
        """Return some columns' quantities, of shape (n_columns, n_rows)."""
        return np.array([self[j] for j in positions]).reshape(len(positions), len(self))

    def write(self, j: int, rows: Array, quantities: Array) -> None:
        """Set cells to the nearest values that the column can hold. NaN leaves a cell as it is."""
        self.write_encoded(j, rows, self.encode(j, quantities, np.round))

    def write_encoded(self, j: int, rows: Array, x: Array) -> None:
        """Set encoded cells, where `x` is finite."""
        rows = rows[np.isfinite(x)]
        x = x[np.isfinite(x)]
        self.rows[rows, j] = x = np.clip(x, *self.columns[j].bounds)
        if j in self._quantities and len(rows):
            self._quantities[j][rows] = self.quantities(j, x)

    def confine(self, j: int, rows: Array, low: Array, high: Array, reflect: bool) -> None:
        """Move cells between these quantities. Reflecting keeps draws from piling up at an end."""
        column = self.columns[j]
        x = self.rows[rows, j]
        low = self.encode(j, low, lambda k: np.ceil(k - _SLACK))
        high = self.encode(j, high, lambda k: np.floor(k + _SLACK))
        moved = np.clip(x, low, high)
        if reflect and isinstance(column, NumberColumn):
            mirrored = _on_points(column, 2 * moved - x - column.discrete * np.sign(moved - x))
            least = np.maximum(low, column.extremes[0])
            most = np.minimum(high, column.extremes[1])
            moved = np.where((least <= mirrored) & (mirrored <= most), mirrored, moved)
        self.write_encoded(j, rows, moved)

    def encode(self, j: int, quantities: Array, rounding: Callable[[Array], Array]) -> Array:
        """Encode quantities, and round them to the column's precision. Infinities stay."""
        column = self.columns[j]
        x = np.array(quantities, float)
        finite = np.isfinite(quantities)
        if isinstance(column, TimeColumn):
            x[finite] = column.from_wall_seconds(x[finite])
        elif isinstance(column, NumberColumn):
            x[finite] = column.from_numbers(x[finite])
        return _on_points(column, x, rounding)

    def step(self, j: int) -> float:
        """Return the precision of a column's quantities, or a trifle if they have all digits."""
        column = self.columns[j]
        if not isinstance(column, NumberColumn):
            return 1.0
        points = _points(column)
        least = column.spacing * (points.spacing if points else ROUNDING * column.scale)
        largest = np.abs(self.quantities(j, np.array(column.extremes))).max()
        precision = np.float32 if is_single_precision(column.dtype) else float
        return float(max(least, ROUNDING_ULPS * np.spacing(precision(largest))))

    def quantities(self, j: int, x: Array) -> Array:
        """Return a new array of the quantities that encoded values stand for."""
        column = self.columns[j]
        if not isinstance(column, TimeColumn):
            return np.array(column.to_numbers(x) if isinstance(column, NumberColumn) else x)
        seconds = np.full(len(x), np.nan)
        known = ~np.isnan(x)
        seconds[known] = column.wall_seconds(x[known])
        return seconds

    def is_placeholder(self, j: int) -> Array:
        """Mark the cells of a column of times that hold one such as 9999-12-31."""
        return np.isin(self.rows[:, j], self.number_column(j).placeholders)

    def number_column(self, j: int) -> NumberColumn:
        """Return a column that is known to hold numbers or times."""
        return cast(NumberColumn, self.columns[j])

    def grid(self, j: int) -> Grid:
        """Return a column's grid, which every fitted one has."""
        return cast(Grid, self.columns[j].grid)

    def name(self, j: int) -> str:
        """Return a column's name, for a sentence."""
        name = self.columns[j].name
        return name if isinstance(name, str) else f"column {name}"

    def show(self, j: int, quantity: float, is_difference: bool = False) -> str:
        """Return a value, or a difference of values, for a sentence."""
        column = self.columns[j]
        if isinstance(column, TimeColumn):
            if is_difference or column.is_duration:
                span = str(pd.Timedelta(round(quantity, 3), "s")).removesuffix(" 00:00:00")
                return "1 day" if span == "1 days" else span.removeprefix("0 days ")
            return str(pd.Timestamp(round(quantity), unit="s")).removesuffix(" 00:00:00")
        if isinstance(column, NumberColumn) or is_difference:
            return f"{quantity + 0.0:.8g}"
        return repr(column.decode(np.array([quantity])).tolist()[0])


def _points(column: Column) -> Any:
    return Lattice(0, 1, 1) if column.discrete else getattr(column, "lattice", None)


def _on_points(column: Column, x: Array, rounding: Callable[[Array], Array] = np.round) -> Array:
    points = _points(column)
    return points.value(rounding(points.position(x))) if points else x


def resampled(encoded: EncodedRows, weights: Array) -> EncodedRows:
    """Return rows without weights: each as often as it weighs, or thinned if that is many."""
    n_rows = int(np.clip(round(weights.sum()), 1, LARGE_SAMPLE))
    return encoded.take(systematic_sample(weights, n_rows, 0.5))
