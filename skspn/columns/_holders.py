"""How many training rows hold each label, each recurring number and each column's extremes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from skspn._utils import Array, Versioned
from skspn.circuit import starts
from skspn.columns._column import Column, tally
from skspn.columns._labels import LabelColumn
from skspn.columns._numbers import NumberColumn

MIN_HOLDERS = 3  # with two, each could tell the other's value
_FEW_NUMBERS = 256  # so many whole numbers may each have a cell of the grid


@dataclass(frozen=True, eq=False)
class Holders(Versioned):
    """For each column, some sorted encoded values and the number of rows that hold each.

    Attributes
    ----------
    start : ndarray of shape (n_columns + 1,)
        Where each column's values begin.
    is_whole : ndarray of shape (n_columns,)
        Whether those are all of its values, and not just the outermost.
    """

    n_rows: float
    start: Array
    values: Array
    counts: Array
    is_whole: Array

    @classmethod
    def count(
        cls,
        columns: Sequence[Column],
        cells: Iterable[tuple[pd.Series, Array]],
        before: Holders | None = None,
        are_new: bool = True,
    ) -> Holders:
        """Count each column's cells, which stand for so many rows, and those counted `before`.

        Unless the rows `are_new` they may be the earlier ones again, and the larger count stands.
        """
        join = np.add if are_new else np.maximum
        found, n_rows = [], 0.0
        for j, (column, (series, repeats)) in enumerate(zip(columns, cells)):
            repeats = np.maximum(repeats, 1)  # a light row is still someone
            n_rows = float(repeats.sum())
            values, counts = _tally(column, series, repeats)
            is_whole = _needs_all(column, len(values))
            if before:
                old_values, old_counts = before.of(j)
                values, position = np.unique(np.r_[old_values, values], return_inverse=True)
                joined = np.zeros(len(values))
                join.at(joined, position, np.r_[old_counts, counts])
                counts = joined
                is_whole = bool(before.is_whole[j]) and _needs_all(column, len(values))
            if not is_whole:
                inner = slice(MIN_HOLDERS, -MIN_HOLDERS)
                values = np.delete(values, inner)
                counts = np.delete(counts, inner)
            found.append((values, counts, is_whole))
        all_values, all_counts, are_whole = zip(*found)
        return cls(
            float(join(n_rows, before.n_rows if before else 0)),
            starts([len(values) for values in all_values]),
            np.concatenate(all_values),
            np.concatenate(all_counts),
            np.array(are_whole),
        )

    def of(self, j: int) -> tuple[Array, Array]:
        """Return one column's values and their counts."""
        part = slice(self.start[j], self.start[j + 1])
        return self.values[part], self.counts[part]


def _tally(column: Column, series: pd.Series, repeats: Array) -> tuple[Array, Array]:
    x = column.encode(series)
    if isinstance(column, LabelColumn):
        counts = np.bincount(np.fmax(x + 1, 0).astype(np.intp), repeats)[1:]
        return np.flatnonzero(counts).astype(float), counts[counts > 0]
    values, counts = tally(np.round(x) if column.discrete else x, repeats)
    return values, counts.astype(float)


def _needs_all(column: Column, n_values: int) -> bool:
    """Say whether the model can favour a single training value over its neighbours."""
    if not isinstance(column, NumberColumn) or column.observed_values:
        return True
    return column.discrete and n_values <= _FEW_NUMBERS
