"""Columns of dates, times and durations."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from skspn._utils import Array
from skspn.columns._clocks import CLOCKS, DAY, MONTH, Clock
from skspn.columns._column import refuse
from skspn.columns._iso import MIDNIGHT, read_times, read_times_of_day, spelling_of, write_times
from skspn.columns._numbers import NumberColumn

# Our kind for each of pandas' names; and for a column of each kind, the kinds that it can read.
_KINDS = {
    **dict.fromkeys(["datetime", "datetime64"], "datetime"),
    **dict.fromkeys(["timedelta", "timedelta64"], "duration"),
    **{kind: kind for kind in ("date", "period", "time")},
}
_TAKEN = {
    **dict.fromkeys(["date", "datetime"], ("date", "datetime")),
    "period": ("date", "datetime", "period"),
    "duration": ("duration",),
    "time": ("duration", "time"),
}
_UNITS: Sequence[int] = (MONTH, DAY, 3600, 60, 1)
_LEAST_MONTHS = 3  # two dates may share their day of the month by chance


@dataclass(frozen=True, eq=False, kw_only=True)
class TimeColumn(NumberColumn):
    """A column whose numbers are the seconds on a clock.

    Attributes
    ----------
    clock : Clock
    kind : {"duration", "date", "datetime", "period", "time"}
        A period is measured at its start, and a time of day as a duration from midnight.
    zone : tzinfo or None
    unit : str
        The finest that the training dtype holds; of periods, their frequency.
    spelling : str or None
        Set if the training values were ISO 8601 text: the start of 1970, written as they were.
    """

    clock: Clock
    kind: str
    zone: Any
    unit: str
    spelling: str | None = None

    @classmethod
    def from_values(
        cls, name: Hashable, values: pd.Series, weights: Array, inferred: bool
    ) -> TimeColumn:
        """Summarise the training values. Only an `inferred` column may get a lattice."""
        spelling = spelling_of(values) if kind_of(values) == "string" else None
        kind = time_kind(pd.Series([spelling]) if spelling else values) or "datetime"
        times = as_times(name, values, kind)
        unit = "us"
        units = _UNITS
        if spelling and getattr(times, "tz", None):
            times = times.tz_convert(pd.Timestamp(spelling).tz)
        if values.dtype.kind in "mM" and kind != "date":
            unit = getattr(values.dt, "unit", unit)
        distinct = times.dropna().unique()
        if kind == "period" and len(distinct):  # a few in a row show their step
            unit = _frequency(values)
            run = pd.period_range(distinct.min(), periods=_LEAST_MONTHS, freq=unit).to_timestamp()
            distinct = distinct.union(run)
        clock = _evenest_clock(distinct, CLOCKS if inferred else CLOCKS[-1:])
        if kind == "period" and len(distinct):
            units = (int(np.gcd.reduce(clock.seconds(run).astype(np.int64))) or 1, *units)
        fields = {"clock": clock, "kind": kind, "zone": getattr(times, "tz", None), "unit": unit}
        x = _on_lattice(clock, times)
        return cls.fit(
            name, "datetime", x, values.dtype, weights, inferred, units, spelling=spelling, **fields
        )

    @property
    def is_duration(self) -> bool:
        """Whether the values are expressed as durations, and not as timestamps."""
        return self.kind in ("duration", "time")

    @property
    def has_far_dates(self) -> bool:
        return bool(len(self.placeholders)) or self.inlying is not None

    @property
    def is_plain(self) -> bool:
        return False

    def _read(self, values: pd.Series) -> Array:
        if values.isna().all():
            return np.full(len(values), np.nan)
        times = as_times(self.name, values, self.kind)
        if kind_of(values) == "period" and (unit := _frequency(values)) != self.unit:
            raise self.refuse(f"was fitted with periods of {self.unit!r}, and not of {unit!r}.")
        if (getattr(times, "tz", None) is None) != (self.zone is None):
            was = "no time zone" if self.zone is None else f"the time zone {self.zone}"
            raise self.refuse(f"was fitted with {was}; use tz_localize to make these values match.")
        return _on_lattice(self.clock, times if self.zone is None else times.tz_convert(self.zone))

    def _read_plain(self, cells: Sequence[Any]) -> None:
        return None

    def _decode(self, x: Array) -> pd.Series:
        if isinstance(self.dtype, pd.CategoricalDtype):
            return super()._decode(x)
        times = self.express(np.round(x) if self.discrete else x)
        if self.kind == "time":
            times = times % pd.Timedelta(days=1) + np.datetime64("1970-01-01")
        if self.spelling:
            cells = write_times(times, self.spelling)
        elif self.kind in ("date", "time"):
            cells = getattr(times, self.kind)
        elif self.kind == "period":
            cells = times.to_period(self.unit)
        else:
            cells = times.as_unit(self.unit)
        return pd.Series(cells).astype(self.dtype)

    def express(self, x: Array) -> pd.Index:
        seconds = self.to_numbers(x)
        if self.is_duration:
            return pd.TimedeltaIndex(self.clock.ticks_at(seconds).view(f"m8[{self.clock.tick}]"))
        return self.clock.times(seconds, self.zone)

    def wall_seconds(self, x: Array) -> Array:
        """Return encoded times as a wall clock's seconds since 1970, or durations as seconds."""
        times = self.express(x)
        return (times if self.zone is None else times.tz_localize(None)).asi8 / self.clock.rate

    def from_wall_seconds(self, seconds: Array) -> Array:
        """Return the inverse of `wall_seconds`."""
        wall = Clock("wall", 0, self.clock.tick)
        if self.is_duration:
            return self.from_numbers(seconds - self.clock.origin / self.clock.rate)
        return self.from_numbers(_on_lattice(self.clock, wall.times(seconds, self.zone)))


def _frequency(periods: pd.Series) -> str:
    return periods.dropna().iloc[0].freqstr


def _evenest_clock(times: pd.Index, kinds: Sequence[str]) -> Clock:
    """Return the first clock on which the distinct times are whole months or days apart."""
    has_nanoseconds = times.unit == "ns" and (times.asi8 % 1000).any()
    tick = "ns" if has_nanoseconds else "us"
    for kind in kinds[:-1] if isinstance(times, pd.DatetimeIndex) else ():
        if times.tz is not None if kind == "wall" else len(times) >= _LEAST_MONTHS:
            clock = Clock.starting(kind, times, tick)
            if not (_on_lattice(clock, times) % (DAY if kind == "wall" else MONTH)).any():
                return clock
    return Clock.starting(kinds[-1], times, tick)


def _on_lattice(clock: Clock, times: pd.Index) -> Array:
    """Read the clock. Where daylight saving skips midnight, the day begins at one o'clock."""
    seconds = clock.seconds(times)
    if clock.kind != "elapsed" and times.tz is not None:
        step = DAY if clock.kind == "wall" else MONTH
        off = np.flatnonzero(seconds % step > 0)
        nearest = np.round(seconds[off] / step) * step
        seconds[off] = np.where(clock.times(nearest, times.tz) == times[off], nearest, seconds[off])
    return seconds


def kind_of(values: pd.Series) -> str:
    """Return pandas' name for what a column's cells are, whichever dtype holds them."""
    if values.dtype.kind in "iuf":
        return "floating" if values.dtype.kind == "f" else "integer"
    if isinstance(values.dtype, pd.ArrowDtype | pd.CategoricalDtype):
        values = values.dropna()[:1].astype(object)
    return infer_dtype(values.dropna() if values.dtype == object else values)


def time_kind(values: pd.Series) -> str | None:
    """Return the kind of `TimeColumn` that these cells make, if they are times."""
    found = kind_of(values)
    if found not in ("string", "time"):
        return _KINDS.get(found)
    spelling = spelling_of(values)  # None too for a time of day with a zone
    return spelling and ("time" if MIDNIGHT.startswith(spelling) else "datetime")


def as_times(name: Hashable, values: pd.Series, kind: str) -> pd.Index:
    """Return timestamps, at which periods start; or durations, as from midnight to a time."""
    found = kind_of(values)
    if found not in ("string", "mixed", "empty") and _KINDS.get(found) not in _TAKEN[kind]:
        raise refuse(name, f"must hold {kind}s, but holds {found} values.")
    try:
        if found == "period":
            return pd.PeriodIndex(values).to_timestamp()
        if not isinstance(values.dtype, np.dtype | pd.DatetimeTZDtype):
            values = values.astype(object).where(values.notna(), None)
        if kind == "duration" or _KINDS.get(found) == "duration":
            return pd.TimedeltaIndex(pd.to_timedelta(values))
        return read_times_of_day(values) if kind == "time" else read_times(values)
    except (TypeError, ValueError) as error:
        advice = "Convert it with pandas first; text is read only in ISO 8601 form."
        raise refuse(name, f"must hold {kind}s. {advice} ({error})") from None
