"""What every kind of column can do."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skspn._utils import Array, Versioned
from skspn.circuit import Grid, IntervalSet, Lattice

COLUMN_TYPES = ("categorical", "ordinal", "count", "continuous", "datetime")


@dataclass(frozen=True, eq=False, kw_only=True)
class Column(ABC, Versioned):
    """One column of the training table: how its values become floats, and back.

    Attributes
    ----------
    grid : Grid or None
        None for the Gaussian and Poisson columns of a circuit made by hand.
    seen : IntervalSet or None
        The encoded range or labels that the training rows had.
    """

    name: Hashable
    type: str
    dtype: Any
    grid: Grid | None = None
    seen: IntervalSet | None = None
    missing_share: float = np.nan

    @property
    def discrete(self) -> bool:
        """Whether the encoded values are integers."""
        if self.grid is not None:
            return self.grid.cells.discrete
        return self.type not in ("continuous", "datetime")

    @property
    def axis(self) -> Lattice | None:
        """The numbers that encoded values stand for, if they are positions on a lattice."""
        return None if self.grid is None else self.grid.axis

    @property
    def is_empty(self) -> bool:
        """Whether no training row had a value."""
        return abs(self.missing_share - 1) <= 1e-14

    @property
    def has_far_dates(self) -> bool:
        """Whether a mean would be dragged into the void before a date such as 9999-12-31."""
        return False

    @property
    @abstractmethod
    def bounds(self) -> tuple[float, float]:
        """The least and greatest encoded value that the circuit is asked about."""

    @property
    @abstractmethod
    def is_plain(self) -> bool:
        """Whether numbers are their own encoding."""

    @abstractmethod
    def encode(self, values: pd.Series) -> Array:
        """Return floats, with NaN where a value is missing."""

    def encode_cells(self, cells: Sequence[Any]) -> Array | None:
        """Encode a few plain cells without the cost of a Series, or leave them to `encode`."""
        return None

    def decode(self, x: Array) -> pd.Series:
        """Return values of the training dtype, and missing ones for NaN."""
        known = np.flatnonzero(~np.isnan(x))
        values = self._decode(x[known])
        return values if len(known) == len(x) else values.set_axis(known).reindex(range(len(x)))

    @abstractmethod
    def _decode(self, x: Array) -> pd.Series:
        """Return values of the training dtype."""

    @abstractmethod
    def express(self, x: Array) -> Any:
        """Return encoded values as an array in the user's units, unrounded."""

    @abstractmethod
    def interval_set(self, conditions: list[Any], as_evidence: bool) -> IntervalSet:
        """Return the union of values and intervals.

        With `as_evidence`, real numbers that have no mass count with their density.
        """

    @abstractmethod
    def widened(self, values: pd.Series) -> Column:
        """Return the column having seen `values` too, or refuse one that it cannot learn."""

    def rounded(self, x: Array, allowed: IntervalSet | None, realistic: bool) -> Array:
        """Round samples to the column's precision without leaving `allowed`."""
        return x

    def settled(self, x: Array) -> Array:
        """Move estimates, such as means, to values that the column can hold."""
        return x

    def refuse(self, problem: str) -> ValueError:
        """Return an error that names this column."""
        return refuse(self.name, problem)


def refuse(name: Hashable, problem: str) -> ValueError:
    """Return an error that names a column."""
    return ValueError(f"Column {name!r} {problem}")


def tally(x: Array, weights: Array) -> tuple[Array, Array]:
    """Return the distinct observed values and their total weights."""
    observed = ~np.isnan(x)
    values, position = np.unique(x[observed], return_inverse=True)
    return values, np.bincount(position, weights[observed], len(values))
