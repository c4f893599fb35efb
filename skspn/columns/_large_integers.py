"""Columns of integers that are too large for a double to tell apart."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from skspn._utils import Array
from skspn.columns._numbers import NumberColumn, as_floats
from skspn.columns._precision import MAX_COUNT

# Integers that span more, such as nanoseconds since 1970, are measurements unless declared counts.
MAX_INFERRED_SPAN = 2**40
_LEAST, _MOST = -(2**63), 2**64 - 1


@dataclass(frozen=True, eq=False, kw_only=True)
class LargeIntegerColumn(NumberColumn):
    """A column whose numbers are the user's integers less `origin`, which is taken off exactly."""

    origin: int

    @classmethod
    def from_values(
        cls, name: Hashable, type: str, values: pd.Series, weights: Array, inferred: bool
    ) -> LargeIntegerColumn:
        """Summarise the training values."""
        origin = int(values.dropna().min()) + 1  # were the least zero, nothing could lie below it
        x = _less(origin, name, values)
        return cls.fit(name, type, x, values.dtype, weights, inferred, origin=origin)

    @property
    def is_plain(self) -> bool:
        return False

    def _read(self, values: pd.Series) -> Array:
        return _less(self.origin, self.name, values)

    def _read_plain(self, cells: Sequence[Any]) -> None:
        return None

    def _decode(self, x: Array) -> pd.Series:
        return pd.Series(self.express(x), dtype=object).astype(self.dtype)

    def express(self, x: Array) -> Array:
        """Return integers, which are nearer to a mean than a double could be."""
        numbers = np.ceil(self.to_numbers(x) - 0.5)
        if not np.isfinite(numbers).all():
            return numbers + self.origin
        is_signed = self.origin < 0 or self.dtype.kind == "i"
        limits = np.iinfo(np.int64 if is_signed else np.uint64)
        whole = np.array([self.origin + int(number) for number in numbers.tolist()], object)
        return np.clip(whole, limits.min, limits.max).astype(limits.dtype)


def are_large_and_close(values: pd.Series, max_span: float = MAX_INFERRED_SPAN) -> bool:
    """Say whether a column of integers needs an origin, and lies near enough to one."""
    cells = values.dropna()
    if not len(cells) or isinstance(cells.dtype, pd.CategoricalDtype):
        return False
    low = int(cells.min())
    high = int(cells.max())
    return max(-low, high) > MAX_COUNT and high - low <= max_span and _LEAST <= low <= high <= _MOST


def lose_digits(values: pd.Series) -> bool:
    """Say whether doubles would change some of these integers."""
    return any(int(float(cell)) != int(cell) for cell in values.dropna().unique())


def _less(origin: int, name: Hashable, values: pd.Series) -> Array:
    x = as_floats(name, values) - float(origin)
    cells = values.astype(object).to_numpy()
    is_integer = np.array([isinstance(cell, Integral) for cell in cells], bool)
    x[is_integer] = [float(int(cell) - origin) for cell in cells[is_integer]]
    return x
