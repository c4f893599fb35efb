"""The cells that all table leaves of a column share."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from skspn._utils import Array, Versioned
from skspn.circuit._interval_set import IntervalSet
from skspn.circuit._lattice import Lattice


@dataclass(frozen=True, eq=False)
class Grid(Versioned):
    """Adjacent cells that cover a column's support, each with a fixed shape.

    A cell is flat, or a tail in which the density falls as ``exp(-decay * x)``. On a continuous
    grid a cell without width is an atom: its value has a mass and not a density.

    Attributes
    ----------
    cells : IntervalSet
    decay : ndarray of shape (n_cells,)
        Negative in a left tail, positive in a right tail, otherwise zero.
    step : float
        The column's resolution: the width an atom is given where it competes with a density.
    axis : Lattice or None
        Where the cells hold positions on a lattice, the numbers that those stand for.
    """

    cells: IntervalSet
    decay: Array
    step: float = 1.0
    axis: Lattice | None = None

    @staticmethod
    @cache
    def of_labels(n_labels: int) -> Grid:
        """Return the grid with one cell for each of the codes 0, 1, ..."""
        return Grid(IntervalSet.of_values(np.arange(n_labels), discrete=True), np.zeros(n_labels))

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def is_binary(self) -> bool:
        """Whether the support is 0 and 1."""
        cells = self.cells
        return cells.discrete and cells.lo.tolist() == [0, 1] == cells.hi.tolist()

    @cached_property
    def is_atom(self) -> Array:
        """Which cells are single real numbers."""
        return self.cells.width == 0

    @cached_property
    def is_tail(self) -> Array:
        """Which cells decay."""
        return self.decay != 0

    @cached_property
    def origin(self) -> Array:
        """The middle of a flat cell, or the inner end of a tail."""
        lo, hi = self.cells.lo, self.cells.hi
        return (np.where(self.decay < 0, hi, lo) + np.where(self.decay > 0, lo, hi)) / 2

    @cached_property
    def stretch(self) -> Array:
        """What maps ``x - origin`` to [-1, 1] in a flat cell; zero in atoms and tails."""
        flat = ~self.is_atom & ~self.is_tail
        return np.divide(2, self.cells.width, out=np.zeros(len(self)), where=flat)

    @cached_property
    def log_height(self) -> Array:
        """The log-density at `origin` of a cell that holds all the mass."""
        height = -np.log(np.where(self.is_atom, 1, self.cells.width))
        rate = np.abs(self.decay[self.is_tail])
        peak = -np.expm1(-rate) if self.cells.discrete else rate
        height[self.is_tail] = np.log(peak / -np.expm1(-rate * self.cells.width[self.is_tail]))
        return height

    def log_shape(self, cell: Array, x: Array) -> Array:
        """Return the log-density at `x` within `cell`."""
        return self.log_height[cell] - self.decay[cell] * (x - self.origin[cell])

    def log_share(self, parts: IntervalSet) -> Array:
        """Return the log of the share of its cell that each part covers."""
        cell = self.cells.locate(parts.lo)
        decay = self.decay[cell]
        width = self.cells.width[cell]
        share = np.ones(len(parts))
        flat = self.stretch[cell] > 0
        tail = self.is_tail[cell]
        share[flat] = parts.width[flat] / width[flat]
        rate = np.abs(decay[tail])
        share[tail] = np.expm1(-rate * parts.width[tail]) / np.expm1(-rate * width[tail])
        with np.errstate(divide="ignore"):
            return np.log(share) - decay * (inner_end(parts, decay) - self.origin[cell])

    def moments(self, parts: IntervalSet) -> tuple[Array, Array]:
        """Return the mean and variance of the cells' shapes, cut down to each part."""
        decay = self.decay[self.cells.locate(parts.lo)]
        tail = decay != 0
        width = np.where(tail, 0, parts.width)
        mean = parts.lo.copy()
        mean[~tail] += (parts.hi - parts.lo)[~tail] / 2
        variance = (width**2 - parts.discrete) / 12
        rate = np.abs(decay[tail])
        distance, spread = _exponential_moments(rate, parts.width[tail])
        if parts.discrete:
            # An exponential variable is a geometric one plus an independent fraction.
            fraction, fraction_spread = _exponential_moments(rate, np.ones_like(rate))
            distance = distance - fraction
            spread = spread - fraction_spread
        mean[tail] = inner_end(parts, decay)[tail] + np.sign(decay[tail]) * distance
        variance[tail] = spread
        return mean, variance


def inner_end(parts: IntervalSet, decay: Array) -> Array:
    """Return the end of each part from which its tail falls away."""
    return np.where(decay < 0, parts.hi, parts.lo)


def _exponential_moments(rate: Array, width: Array) -> tuple[Array, Array]:
    """Return the mean and variance of an exponential variable cut off at `width`."""
    t = np.clip(rate * width, 1e-3, 200)
    mean = (1 - t / np.expm1(t)) / rate
    variance = (1 - (t / 2 / np.sinh(t / 2)) ** 2) / rate**2
    # Both cancel on a narrow part, where their series are exact to rounding.
    narrow = rate * width < 1e-3
    w = width[narrow]
    t = (rate * width)[narrow]
    mean[narrow] = w * (1 / 2 - t / 12 + t**3 / 720)
    variance[narrow] = w**2 * (1 / 12 - t**2 / 240)
    return mean, variance
