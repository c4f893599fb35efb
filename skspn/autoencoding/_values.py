"""Each column's own value, as features: standardised numbers and indicators of labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skspn._utils import Array, Versioned
from skspn._utils.constants import ROUNDING_ULPS
from skspn.columns import Column, LabelColumn, tally

_MAX_LABELS = 256  # of a column, the commonest; the others share the row of zeros
# An identifier's one feature is always zero. With one for each person, a model would keep rows.
_NO_LABEL = -1.0


@dataclass(frozen=True, eq=False)
class Values(Versioned):
    """Arrays with an entry for each feature. Indicators keep their scale, as rare ones should."""

    column: Array
    code: Array  # the label that the feature indicates, or NaN if it is the column's value
    mean: Array
    scale: Array
    low: Array
    high: Array
    holed: Array  # not by feature: the columns that lacked cells, where a hole is a fact of its own

    @classmethod
    def fit(cls, columns: Sequence[Column], rows: Array, weights: Array) -> Values:
        """Learn from encoded rows, or from plain numbers if there are no `columns`."""
        features = []
        coded = {j for j, c in enumerate(columns) if c.type == "categorical" and not c.is_plain}
        for j, cells in enumerate(rows.T):
            values, totals = tally(cells, weights)
            shares = totals / totals.sum()
            if j in coded and getattr(columns[j], "identifies", False):
                features.append((j, _NO_LABEL, 0.0, 1.0, 0.0, 1.0))
            elif j in coded and len(values):
                commonest = np.sort(np.argsort(-shares, kind="stable")[:_MAX_LABELS])
                features += [(j, values[k], shares[k], 1.0, 0.0, 1.0) for k in commonest]
            elif np.isin(values, (0, 1)).all():
                features.append((j, np.nan, shares @ values, 1.0, 0.0, 1.0))
            else:
                mean = shares @ values
                spread = np.sqrt(shares @ (values - mean) ** 2)
                scale = spread if spread > ROUNDING_ULPS * np.spacing(abs(mean)) else 1.0
                features.append((j, np.nan, mean, scale, values[0], values[-1]))
        holed = np.flatnonzero(np.isnan(rows).any(axis=0))
        return cls(*map(np.array, [*zip(*features), holed]))

    @property
    def numbers(self) -> Array:
        """The features that are no indicators."""
        return np.flatnonzero((self.low != 0) | (self.high != 1) | (self.scale != 1))

    def anonymous(self, rows: Array) -> Array:
        """Return the rows without their identifiers, in which a new one would look impossible."""
        is_identifier = np.isin(np.arange(rows.shape[1]), self.column[self.code == _NO_LABEL])
        return np.where(is_identifier, np.nan, rows)

    def features(self, rows: Array, filled: Array | None = None) -> Array:
        """Return the standardised features, then the holes. A cell not `filled` takes the mean."""
        cells = (rows if filled is None else filled).take(self.column, axis=1)
        coded = np.flatnonzero(~np.isnan(self.code))
        is_missing = np.isnan(cells)
        cells[:, coded] = cells[:, coded] == self.code[coded]
        cells -= self.mean
        cells /= self.scale
        cells[is_missing] = 0
        return np.hstack([cells, np.isnan(rows[:, self.holed])])

    def names(self, columns: Sequence[Column]) -> list[str]:
        """Return the name of each of `features`."""
        names = []
        for j, code in zip(self.column, self.code):
            label = f"={columns[j].express(np.array([code]))[0]}" if code >= 0 else ""
            names.append(f"value_{columns[j].name}{label}")
        return names + [f"missing_{columns[j].name}" for j in self.holed]

    def rows(self, standardised: Array, is_estimate: Array | bool, is_label: Array) -> Array:
        """Return encoded rows. Labels and estimates are held within the training range."""
        plain = standardised * self.scale + self.mean
        within = np.clip(plain, self.low, self.high)
        numbers = np.where(is_estimate, within, plain)
        first = np.flatnonzero(np.diff(self.column, prepend=-1))
        rows = np.where(is_label[self.column], np.round(within), numbers)[:, first]
        for j in np.flatnonzero(~np.isnan(self.code[first])):
            indicators = self.column == j
            rows[:, j] = self.code[indicators][plain[:, indicators].argmax(axis=1)]
        return rows


def are_labels(columns: Sequence[Column]) -> Array:
    """Say which columns hold labels, which have no mean."""
    return np.array([isinstance(column, LabelColumn) for column in columns])
