"""Ways to count time, on which days are even despite daylight saving, and so are months."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from skspn._utils import Array

CLOCKS = ("month_start", "month_end", "wall", "elapsed")
DAY = 86_400
MONTH = 2_629_746  # the mean, in seconds


class Clock(NamedTuple):
    """Turns times into seconds after an origin, and back.

    Attributes
    ----------
    kind : one of `CLOCKS`
        Seconds that really pass; those of a clock on the wall; or equally many for each month,
        counted from the origin's distance to the start or the end of its month.
    origin : int
        In ticks: since 1970, in UTC for elapsed time and on the wall otherwise; or a duration.
    tick : {"us", "ns"}
    """

    kind: str
    origin: int
    tick: str

    @classmethod
    def starting(cls, kind: str, times: pd.Index, tick: str) -> "Clock":
        """Return the clock that starts at the first of `times`, none of which is missing."""
        return cls(kind, int(cls(kind, 0, tick)._ticks(times).min()) if len(times) else 0, tick)

    @property
    def rate(self) -> float:
        """Ticks in a second."""
        return 1e9 if self.tick == "ns" else 1e6

    def seconds(self, times: pd.Index) -> Array:
        """Return the clock's reading at each time, and NaN for a missing one."""
        ticks = np.where(times.isna(), self.origin, self._ticks(times))
        seconds = (ticks - self.origin) / self.rate
        if self.kind.startswith("month"):
            first, offset = self._anchor
            month = self._month_of(ticks - offset)
            start, length = self._span(month)
            seconds = (month - first + (ticks - offset - start) / length) * MONTH
        return np.where(times.isna(), np.nan, seconds)

    def times(self, seconds: Array, zone: object) -> pd.DatetimeIndex:
        """Return the inverse of `seconds`. A time that the wall clock skips moves forward."""
        times = pd.DatetimeIndex(self.ticks_at(seconds).view(f"M8[{self.tick}]"))
        if zone is None:
            return times
        if self.kind == "elapsed":
            return times.tz_localize("UTC").tz_convert(zone)
        return times.tz_localize(zone, np.ones(len(times), bool), nonexistent="shift_forward")

    def ticks_at(self, seconds: Array) -> Array:
        """Return the ticks at these readings, or the last that a timestamp can hold."""
        limit = 2.0**63 - 2 * DAY * self.rate
        seconds = np.clip(seconds, *(np.array([-limit, limit]) - self.origin) / self.rate)
        if not self.kind.startswith("month"):
            whole, part = np.divmod(seconds, 1)
            ticks = whole.astype(np.int64) * int(self.rate) + self.origin
            return ticks + np.round(part * self.rate).astype(np.int64)
        first, offset = self._anchor
        months, part = np.divmod(seconds / MONTH, 1)
        start, length = self._span(first + months.astype(np.int64))
        return start + offset + np.round(part * length).astype(np.int64)

    def _ticks(self, times: pd.Index) -> Array:
        times = times if self.kind == "elapsed" else times.tz_localize(None)
        return times.as_unit(self.tick).asi8

    @property
    def _anchor(self) -> tuple[Array, Array]:
        """The month that the count starts from, and the origin's ticks after its first moment."""
        month = self._month_of(np.array([self.origin])) + (self.kind == "month_end")
        return month, self.origin - self._span(month)[0]

    def _month_of(self, ticks: Array) -> Array:
        return ticks.view(f"M8[{self.tick}]").astype("M8[M]").view(np.int64)

    def _span(self, month: Array) -> tuple[Array, Array]:
        """Return each month's first tick, and its length."""
        ends = np.array([month, month + 1]).view("M8[M]").astype(f"M8[{self.tick}]").view(np.int64)
        return ends[0], ends[1] - ends[0]
