"""Sets of values of one column."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from skspn._utils import Array


@dataclass(frozen=True)
class IntervalSet:
    """A union of sorted, disjoint, closed intervals ``[lo[i], hi[i]]``, called pieces.

    A discrete set holds the integers in its pieces. An open end is the next value inwards.
    With `density`, the pieces are single real numbers that count with their density.
    """

    lo: Array
    hi: Array
    discrete: bool
    density: bool = False

    @classmethod
    def between(cls, lo: float, hi: float, discrete: bool) -> IntervalSet:
        """Return the closed interval, which may be empty."""
        if discrete:
            lo = np.ceil(lo)
            hi = np.floor(hi)
        size = int(lo <= hi and lo < np.inf and hi > -np.inf)
        return cls(np.full(size, lo, float), np.full(size, hi, float), discrete)

    @classmethod
    def everything(cls, discrete: bool) -> IntervalSet:
        """Return the whole line."""
        return cls.between(-np.inf, np.inf, discrete)

    @classmethod
    def of_values(cls, values: ArrayLike, discrete: bool, density: bool = False) -> IntervalSet:
        """Return the set of these values."""
        points = np.array(values, float).ravel()
        points = np.unique(points) if len(points) > 1 else points
        return cls(points, points, discrete, density)

    @classmethod
    def bins(cls, edges: Array, discrete: bool) -> IntervalSet:
        """Return the whole line as the pieces ``(edges[i - 1], edges[i]]``."""
        edges = np.unique(np.floor(edges) if discrete else edges)
        edges = edges[np.isfinite(edges)]
        after = edges + 1 if discrete else np.nextafter(edges, np.inf)
        return cls(np.append(-np.inf, after), np.append(edges, np.inf), discrete)

    @classmethod
    def union(cls, sets: list[IntervalSet]) -> IntervalSet:
        """Return the values that lie in any of the sets."""
        lo, hi = np.hstack([(allowed.lo, allowed.hi) for allowed in sets])
        order = np.argsort(lo)
        lo = lo[order]
        hi = np.maximum.accumulate(hi[order])
        after_gap = np.flatnonzero(np.append(len(lo) > 0, lo[1:] > hi[:-1]))
        return cls(lo[after_gap], hi[np.roll(after_gap, -1) - 1], sets[0].discrete)

    def __len__(self) -> int:
        return len(self.lo)

    def __getitem__(self, pieces: Array | slice) -> IntervalSet:
        return replace(self, lo=self.lo[pieces], hi=self.hi[pieces])

    def __and__(self, other: IntervalSet) -> IntervalSet:
        """Intersect, keeping every boundary of both."""
        first = np.searchsorted(other.hi, self.lo)
        n_met = np.searchsorted(other.lo, self.hi, side="right") - first
        ours = np.repeat(np.arange(len(self)), n_met)
        theirs = first[ours] + ramps(n_met)
        lo = np.maximum(self.lo[ours], other.lo[theirs])
        return replace(self, lo=lo, hi=np.minimum(self.hi[ours], other.hi[theirs]))

    @property
    def width(self) -> Array:
        """The length of each piece, or how many integers it holds."""
        return self.hi - self.lo + self.discrete

    def split(self, edges: Array) -> IntervalSet:
        """Return the same set, with a piece ending at each of `edges`."""
        return self & IntervalSet.bins(edges, self.discrete)

    def locate(self, x: Array) -> Array:
        """Return the piece that holds each value, given that one does."""
        return np.maximum(np.searchsorted(self.lo, x, side="right") - 1, 0)

    def contains(self, x: Array) -> Array:
        """Say of each value whether it lies in a piece."""
        return np.searchsorted(self.lo, x, side="right") > np.searchsorted(self.hi, x)


# Where the missing cells of some columns must lie.
Conditions: TypeAlias = Mapping[int, IntervalSet]


def ramps(lengths: Array) -> Array:
    """Concatenate ``arange(n)`` for each of `lengths`."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
