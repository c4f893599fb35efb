"""Count and continuous columns."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_integer_dtype, is_numeric_dtype

from skspn._typing import Array
from skspn.circuit._region import Region
from skspn.columns._column import Column, refuse, tally
from skspn.columns._gridding import centre_and_scale, number_grid

MAX_MAGNITUDE = 1e100
MAX_COUNT = 2.0**52


class Lattice(NamedTuple):
    """The numbers ``(start + k * step) / denominator``, for whole k."""

    start: float
    step: float
    denominator: float

    @classmethod
    def of(cls, values: Array, single_precision: bool) -> Lattice | None:
        """Return the coarsest decimal lattice that holds the sorted values, if there is one."""
        precision = np.float32 if single_precision else np.float64
        for denominator in 10.0 ** np.arange(10):
            whole = np.round(values * denominator)
            if np.abs(whole).max() > MAX_COUNT:
                break
            if np.array_equal((whole / denominator).astype(precision), values):
                step = np.gcd.reduce(np.diff(whole).astype(np.int64), initial=0)
                return cls(whole[0], float(step or 1), denominator)
        return None

    def neighbours(self, x: Array) -> tuple[Array, Array]:
        """Return the nearest and the second nearest points."""
        k = (x * self.denominator - self.start) / self.step
        nearest = np.round(k)
        second = nearest + np.where(k < nearest, -1, 1)
        near, far = ((self.start + i * self.step) / self.denominator for i in (nearest, second))
        return near, far


@dataclass(frozen=True, eq=False, kw_only=True)
class NumberColumn(Column):
    """A column whose numbers are their own encoding.

    Attributes
    ----------
    centre, scale : float
        A robust location and spread.
    extremes : (float, float)
        The least and greatest training value.
    lattice : Lattice or None
        The training values' precision.
    all_density : bool
        Whether scores spread each atom's mass over the grid's step.
    """

    centre: float = 0.0
    scale: float = 1.0
    extremes: tuple[float, float] = (-np.inf, np.inf)
    lattice: Lattice | None = None
    all_density: bool = False

    @classmethod
    def fit(
        cls, name: Hashable, type: str, x: Array, dtype: Any, weights: Array, **fields: Any
    ) -> Self:
        """Summarise the encoded training values `x`."""
        values, totals = tally(x, weights)
        missing_share = weights[np.isnan(x)].sum() / weights.sum()
        if not len(values):
            values, totals = np.zeros(1), np.ones(1)
        discrete, largest = type == "count", np.abs(values).max()
        if np.isinf(largest):
            raise infinity_in(name)
        if largest > (limit := MAX_COUNT if discrete else MAX_MAGNITUDE):
            raise refuse(
                name, f"holds {largest:g}, past the limit of {limit:g} for {type} columns."
            )
        if discrete and (fractions := values[values != np.round(values)]).size:
            raise refuse(name, f"is declared a count but holds {fractions[0]}.")
        centre, scale = centre_and_scale(values, totals)
        if scale < 1 / MAX_MAGNITUDE:
            raise refuse(name, f"varies by less than {1 / MAX_MAGNITUDE:g}; rescale it.")
        lattice = Lattice.of(values, is_single_precision(dtype))
        # The extremes get their whole share of what rounds to them.
        margin = lattice.step / lattice.denominator / 2.001 if lattice and len(values) > 1 else 0
        return cls(
            name=name,
            type=type,
            dtype=dtype,
            grid=number_grid(values, totals, discrete),
            seen=Region.between(values[0] - margin, values[-1] + margin, discrete),
            missing_share=missing_share,
            centre=centre,
            scale=scale,
            extremes=(values[0], values[-1]),
            lattice=lattice,
            **fields,
        )

    @property
    def bounds(self) -> tuple[float, float]:
        # Within these, a squared distance in standard deviations cannot overflow.
        far = self.scale * 1e120
        nonnegative = self.discrete and (self.grid is None or self.extremes[0] >= 0)
        return 0 if nonnegative else -far, far

    @property
    def is_plain(self) -> bool:
        return True

    @property
    def atoms(self) -> Array:
        """The real numbers that have a mass."""
        return np.empty(0) if self.grid is None else self.grid.cells.lo[self.grid.is_atom]

    def encode(self, values: pd.Series) -> Array:
        return as_floats(self.name, values)

    def decode(self, x: Array) -> pd.Series:
        if is_integer_dtype(self.dtype):
            limits = np.iinfo(getattr(self.dtype, "numpy_dtype", self.dtype))
            x = np.clip(np.round(x), limits.min, np.floor(np.nextafter(limits.max + 1.0, 0)))
        values = pd.Series(x)
        if self.discrete and not is_numeric_dtype(self.dtype):
            values = values.round().astype(np.int64)
        return values.astype(self.dtype)

    def express(self, x: Array) -> Any:
        return x

    def region(self, conditions: list[Any], as_evidence: bool) -> Region:
        intervals = [c for c in conditions if isinstance(c, pd.Interval)]
        points = self._encode_list([c for c in conditions if not isinstance(c, pd.Interval)])
        points = points[np.isfinite(points)]
        if self.discrete:
            points = points[points == np.round(points)]
        elif as_evidence and not intervals and not np.isin(points, self.atoms).any():
            return Region.of_values(np.clip(points, *self.bounds), False, density=True)
        pieces = [self._interval(interval) for interval in intervals]
        return Region.union([Region.of_values(points, self.discrete), *pieces])

    def rounded(self, x: Array, region: Region | None, realistic: bool) -> Array:
        lattice = self.lattice if realistic else None
        if lattice is None and not is_integer_dtype(self.dtype):
            return x
        result = x
        # The nearer point is tried last, so that it wins.
        for point in (lattice or Lattice(0, 1, 1)).neighbours(x)[::-1]:
            allowed = np.ones(len(x), bool) if region is None else region.contains(point)
            result = np.where(allowed, point, result)
        return result

    def _interval(self, interval: pd.Interval) -> Region:
        lo, hi = self._encode_list([interval.left, interval.right])
        lo = np.nextafter(lo, np.inf) if interval.open_left and np.isfinite(lo) else lo
        hi = np.nextafter(hi, -np.inf) if interval.open_right and np.isfinite(hi) else hi
        return Region.between(lo, hi, self.discrete)

    def _encode_list(self, values: list[Any]) -> Array:
        x = self.encode(pd.Series(values, dtype=object))
        if is_single_precision(self.dtype):
            # The user's 0.1 means the 0.1 of their table.
            x = np.where(np.abs(x) < 1e38, np.clip(x, -1e38, 1e38).astype(np.float32), x)
        return x


def is_single_precision(dtype: Any) -> bool:
    """Say whether a NumPy, nullable or Arrow dtype is float32."""
    return getattr(dtype, "numpy_dtype", dtype) == np.float32


def as_floats(name: Hashable, values: pd.Series) -> Array:
    """Read a column as numbers, or say which value is not one."""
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
