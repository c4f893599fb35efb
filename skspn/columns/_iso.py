"""Times as ISO 8601 text. A column's *spelling* is the start of 1970, written as its cells are."""

import re
from typing import Any

import numpy as np
import pandas as pd

MIDNIGHT = "00:00:00.000000000"
_EPOCH = f"1970-01-01T{MIDNIGHT}"
_DATE = r"\d{4}-\d\d-\d\d"
_TIME = r"\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?"
_OFFSET = r"(?:Z|[+-]\d\d(?::?\d\d)?)"
_ZONED = rf"{_DATE}[T ]{_TIME}{_OFFSET}"
# Bare digits are as likely to be codes, and so is a month of some far year.
_FORMS = (_ZONED, rf"{_DATE}(?:[T ]{_TIME})?", r"(?:18|19|20)\d\d-\d\d", _TIME)
_FIRST, _LAST = np.datetime64("0001-01-01"), np.datetime64("9999-12-31T23:59:59")


def spelling_of(values: pd.Series) -> str | None:
    """Return the spelling of the most exact cell, if all are valid times of one form."""
    cells = values.dropna()
    first = str(cells.iloc[0]) if len(cells) else ""
    form = next((form for form in _FORMS if re.fullmatch(form, first)), None)
    if form is None:
        return None
    text = _as_text(cells.drop_duplicates())
    if not text.str.fullmatch(form).all():
        return None
    try:
        read_times_of_day(text) if form == _TIME else read_times(text)
    except ValueError:
        return None
    without_offsets = text.str.replace(f"{_OFFSET}$", "", regex=True) if form == _ZONED else text
    lengths = without_offsets.str.len()
    length = lengths.max()
    example = text[lengths == length].max()
    epoch = MIDNIGHT if form == _TIME else _EPOCH.replace("T", example[10:11])
    return epoch[:length] + example[length:]


def read_times(values: pd.Series) -> pd.DatetimeIndex:
    """Parse text or timestamps. Text with offsets, which differ by season, comes back in UTC."""
    cells = [] if values.dtype.kind == "M" else values.dropna().tolist()
    in_utc = bool(cells) and all(isinstance(c, str) and re.fullmatch(_ZONED, c) for c in cells)
    try:
        return pd.DatetimeIndex(pd.to_datetime(values, format="ISO8601", utc=in_utc))
    except pd.errors.OutOfBoundsDatetime:  # pandas 2 takes nanoseconds, which end in 2262
        return pd.DatetimeIndex(values, dtype="M8[us, UTC]" if in_utc else "M8[us]")


def read_times_of_day(values: pd.Series) -> pd.TimedeltaIndex:
    """Return how long after midnight each text or `datetime.time` is."""
    return read_times("1970-01-01T" + _as_text(values)) - np.datetime64("1970-01-01")


def write_times(times: pd.DatetimeIndex, spelling: str) -> list[str]:
    """Return the times, on their own wall clock, as text."""
    length = len(re.sub(f"{_OFFSET}$", "", spelling) if ":" in spelling else spelling)
    start = _EPOCH.index(MIDNIGHT) if MIDNIGHT.startswith(spelling) else 0
    wall: Any = times.tz_localize(None).to_numpy()
    if times.unit != "ns":  # which reaches no year without four digits
        wall = np.clip(wall, _FIRST, _LAST)
    separator = " " if " " in spelling else "T"
    offset = spelling[length:]
    return [
        text[start : start + length].replace("T", separator).ljust(length, "0") + offset
        for text in np.datetime_as_string(wall).tolist()
    ]


def _as_text(values: pd.Series) -> pd.Series:
    return values.astype(object).astype("string")
