"""The hours and weekdays at which a column's times fall."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from skspn._utils import Array
from skspn._utils.constants import EVIDENCE_ROWS
from skspn.columns import DAY, TimeColumn
from skspn.rules._encoded_rows import EncodedRows
from skspn.rules._rule import Rule

HOUR, WEEK = DAY // 24, 7 * DAY
_MONDAY = 4 * DAY  # after the first moment of 1970
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_CLOSED_ROWS = 7  # an empty hour is closed if chance would have put so many rows there
_SIGNIFICANCE = 1e-6
_MIN_CYCLES, _CELLS_A_CYCLE = 3, 8  # with more cells than this, the circuit follows a cycle itself


@dataclass(frozen=True, eq=False, kw_only=True)
class Calendar(Rule):
    """A time falls in an open hour of the week.

    Attributes
    ----------
    is_open : ndarray of shape (168,)
        From Monday at midnight.
    period : int
        The seconds of a day or a week, if the time within it is to be drawn anew; otherwise zero.
    """

    is_open: Array
    period: int

    def holds(self, encoded: EncodedRows) -> Array:
        j = self.columns[0]
        return self.is_open[_slot(np.nan_to_num(encoded[j]))] | encoded.is_placeholder(j)

    def repair(self, encoded: EncodedRows, j: int, rows: Array, u: Array | None) -> None:
        times = encoded[j][rows]
        n_slots = len(self.is_open)
        stride = max(round(min(encoded.step(j), DAY) / HOUR), 1)  # a day stays a day
        shifts = stride * np.arange(-(n_slots // stride), n_slots // stride + 1)
        shifts = shifts[np.argsort(np.abs(shifts), kind="stable")]
        reached = (np.arange(n_slots)[:, None] + shifts) % n_slots
        nearest = shifts[self.is_open[reached].argmax(axis=1)]
        encoded.write(j, rows, times + HOUR * nearest[_slot(times)])

    def describe(self, encoded: EncodedRows) -> str:
        name = encoded.name(self.columns[0])
        table = self.is_open.reshape(7, 24)
        days = [
            _WEEKDAYS[a] if b == a + 1 else f"{_WEEKDAYS[a]} to {_WEEKDAYS[b - 1]}"
            for a, b in _runs(table.any(axis=1))
        ]
        hours = [f"from {a}:00 to {b}:00" for a, b in _runs(table.any(axis=0))]
        parts = [f"on {', '.join(days)}"] * (not table.any(axis=1).all())
        parts += [" and ".join(hours)] * (not table.any(axis=0).all())
        cycle = "daily" if self.period == DAY else "weekly"
        return f"{name} falls {', '.join(parts)}" if parts else f"{name} has a {cycle} rhythm"


def period_start(times: Array, period: int) -> Array:
    """Return the midnight, or Monday's midnight, before each time."""
    return times - (times - _MONDAY) % period


def find_calendar(encoded: EncodedRows, j: int) -> Calendar | None:
    """Return the column's hours and weekdays, if they are uneven."""
    column = encoded.columns[j]
    if not isinstance(column, TimeColumn) or column.is_duration or encoded.step(j) > DAY:
        return None
    times = encoded[j][~np.isnan(encoded[j]) & ~encoded.is_placeholder(j)]
    counts = np.bincount(_slot(times), minlength=7 * 24).reshape(7, 24)
    by_day = counts.sum(axis=1)
    by_hour = counts.sum(axis=0)
    # Rows of one day are no independent evidence about weekdays, unless there are some such days.
    n_days, n_weeks = (len(np.unique(period_start(times, length))) for length in (DAY, WEEK))
    has_days = n_weeks >= _MIN_CYCLES and _is_uneven(by_day)
    has_hours = n_days >= _MIN_CYCLES and encoded.step(j) <= HOUR and _is_uneven(by_hour)
    if not (has_days or has_hours):
        return None
    is_closed = np.zeros((7, 24), bool)
    if has_days:
        is_closed |= (by_day == 0)[:, None]
    if has_hours and len(times) / 24 >= _CLOSED_ROWS:
        is_closed |= by_hour == 0
    if has_days and has_hours:
        is_closed |= (counts == 0) & (np.outer(by_day, by_hour) / len(times) >= _CLOSED_ROWS)
    n_cells = len(column.grid or ())
    period = WEEK if has_days and n_cells < 7 * n_weeks else 0
    if has_hours and not period and n_cells < _CELLS_A_CYCLE * n_days:
        period = DAY
    if not (period or is_closed.any()):
        return None
    return Calendar(kind="calendar", columns=(j,), is_open=~is_closed.ravel(), period=period)


def _is_uneven(counts: Array) -> bool:
    return counts.sum() >= 2 * EVIDENCE_ROWS and stats.chisquare(counts).pvalue < _SIGNIFICANCE


def _slot(times: Array) -> Array:
    return np.minimum((times - _MONDAY) % WEEK // HOUR, 7 * 24 - 1).astype(np.intp)


def _runs(marks: Any) -> Array:
    """Return the start and stop of each run of true values."""
    return np.flatnonzero(np.diff(marks, prepend=False, append=False)).reshape(-1, 2)
