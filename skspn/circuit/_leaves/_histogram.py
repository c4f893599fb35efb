"""Histogram leaves: of labels or of numbers, and flat or piecewise-linear."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skspn._utils import Array
from skspn._utils.loaded import instance, reals, require, sums_to_one
from skspn.circuit._grid import Grid, inner_end
from skspn.circuit._interval_set import IntervalSet
from skspn.circuit._leaves._base import Family, Leaves


@dataclass(frozen=True, eq=False)
class Histograms(Leaves):
    """Distributions that give a mass to each cell of a grid.

    Attributes
    ----------
    mass : ndarray of shape (n_leaves, n_cells)
    tilt : ndarray of shape (n_leaves, n_cells), or None for no slopes
        In a flat cell the density runs from ``1 - tilt`` to ``1 + tilt`` times its mean.
    """

    column: int
    grid: Grid
    mass: Array
    tilt: Array | None = None

    @property
    def discrete(self) -> bool:
        return self.grid.cells.discrete

    @property
    def is_bernoulli(self) -> bool:
        """Whether both 0 and 1 are possible and nothing else, so the log-mass is linear."""
        return self.grid.is_binary and self.tilt is None and bool(self.mass.all())

    def dense(self) -> Histograms:
        """Return the same leaves with their masses written out."""
        return self

    def sloped(self) -> Histograms:
        """Return the same leaves with their tilts written out."""
        return replace(self, tilt=np.zeros_like(self.mass)) if self.tilt is None else self

    def mix(self, weights: Array) -> Histograms:
        """Return the mixtures of these leaves under each row of `weights`: histograms again."""
        mass = weights @ self.mass
        if self.tilt is None:
            return Histograms(self.column, self.grid, mass)
        slope = weights @ (self.mass * self.tilt)
        return Histograms(self.column, self.grid, mass, slope / np.where(mass > 0, mass, 1))

    def pack(self) -> tuple[Family, Array]:
        log_mass = self._log_cell_mass(slice(None))
        if self.is_bernoulli:
            log_mass[:, 1] -= log_mass[:, 0]
            return Family.BERNOULLI, log_mass
        entries = log_mass[..., None] if self.tilt is None else np.dstack([log_mass, self.tilt])
        # A missing value looks up a last cell of zeros.
        entries = np.pad(entries, [(0, 0), (0, 1), (0, 0)]).reshape(len(self), -1)
        return Family.FLAT_TABLE if self.tilt is None else Family.SLOPED_TABLE, entries

    def pack_masses(self) -> tuple[Family, Array]:
        """Pack for the pass without logarithms. A missing value looks up a last mass of one."""
        if self.is_bernoulli:
            return Family.BERNOULLI, self.mass
        mass = np.pad(self.mass, [(0, 0), (0, 1)], constant_values=1)
        if self.tilt is None:
            return Family.FLAT_TABLE, mass
        slope = mass * np.pad(self.tilt, [(0, 0), (0, 1)])
        return Family.SLOPED_TABLE, np.dstack([mass, slope]).reshape(len(self), -1)

    def log_density(self, x: Array) -> Array:
        cell = self.grid.cells.locate(x)
        inside = self.grid.cells.contains(x)
        x = np.where(inside, x, self.grid.origin[cell])
        log_density = self._log_cell_mass(cell) + self.grid.log_shape(cell, x)
        return np.where(inside, log_density + np.log(self._lift(cell, x)), -np.inf)

    def mode(self) -> tuple[Array, Array]:
        grid, cells = self.grid, self.grid.cells
        cell = np.arange(len(grid))
        tilt = np.zeros_like(self.mass) if self.tilt is None else self.tilt
        middle = np.floor(grid.origin) if self.discrete else grid.origin
        peaks = np.where(tilt > 0, cells.hi, np.where(tilt < 0, cells.lo, middle))
        log_height = grid.log_height - grid.is_atom * np.log(grid.step)
        log_peaks = self._log_cell_mass(cell) + log_height + np.log(self._lift(cell, peaks))
        best = np.arange(len(self)), log_peaks.argmax(axis=1)
        return peaks[best], log_peaks[best]

    def cut(self, allowed: IntervalSet) -> IntervalSet:
        return allowed & self.grid.cells

    def quadrature(self, allowed: IntervalSet) -> tuple[Array, Array]:
        """Return nodes and log-weights that integrate functions of these leaves.

        Without slopes, one node a cell is exact for entropies. A sloped cell gets the
        three-point Gauss rule, which on up to three integers is their enumeration.
        """
        parts = self.cut(allowed)
        parts = parts[np.isfinite(self.grid.log_share(parts))]
        cell = self.grid.cells.locate(parts.lo)
        x, variance = self.grid.moments(parts)
        log_weight = self.grid.log_share(parts) - self.grid.log_shape(cell, x)
        if self.tilt is None:
            return x, log_weight
        wide = (self.grid.stretch[cell] > 0) & (variance > 0)
        reach = np.sqrt((3 * parts.width[wide] ** 2 - 7 * self.discrete) / 20)
        outer = variance[wide] / (2 * reach**2)
        centre = np.ones(len(x))
        centre[wide] = np.maximum(1 - 2 * outer, 1e-300)
        side = log_weight[wide] + np.log(outer)
        nodes = np.concatenate([x, x[wide] - reach, x[wide] + reach])
        return nodes, np.concatenate([log_weight + np.log(centre), side, side])

    def log_mass(self, allowed: IntervalSet) -> Array:
        """Take one matrix product, as every question does this for all of a column's leaves."""
        if allowed.density:
            return super().log_mass(allowed)
        grid = self.grid
        parts = self.cut(allowed)
        cell = grid.cells.locate(parts.lo)
        log_share = grid.log_share(parts)
        peak = log_share.max(initial=-np.finfo(float).max)
        share = np.exp(log_share - peak)
        mass = self.mass
        total = mass @ np.bincount(cell, share, len(grid))
        if self.tilt is not None:
            lean = share * grid.stretch[cell] * (self._middle(cell, parts) - grid.origin[cell])
            cut = np.flatnonzero(np.abs(lean) > 1e-15 * share)  # whole cells lean to neither side
            total += (mass[:, cell[cut]] * self.tilt[:, cell[cut]]) @ lean[cut]
        with np.errstate(divide="ignore"):
            return peak + np.log(total)

    def bin_masses(self, grid: Grid, bin_of: Array) -> Array:
        return self.mass @ np.eye(bin_of.max() + 1)[bin_of]

    def expected_statistics(self) -> Array:
        return self.mass

    def refit(self, statistics: Array, min_std: float) -> Histograms:
        return replace(self.dense(), mass=statistics / statistics.sum(axis=1, keepdims=True))

    def expressions(self, x: Any) -> list[Any]:
        import sympy

        grid = self.grid
        # Atoms come first: the cells beside them end less than a printed digit away.
        order = np.argsort(~grid.is_atom, kind="stable").tolist()
        lo = grid.cells.lo.tolist()
        hi = grid.cells.hi.tolist()
        inside = [sympy.Eq(x, a) if a == b else (x >= a) & (x <= b) for a, b in zip(lo, hi)]
        offsets = [x - origin for origin in grid.origin.tolist()]
        shapes = [sympy.exp(-k * t) if k else 1 for k, t in zip(grid.decay.tolist(), offsets)]
        heights = self.mass * np.exp(grid.log_height)
        slopes = heights * grid.stretch * (0 if self.tilt is None else self.tilt)
        return [
            sympy.Piecewise(
                *(((height[c] + slope[c] * offsets[c]) * shapes[c], inside[c]) for c in order),
                (0, True),
                evaluate=False,
            )
            for height, slope in zip(heights.tolist(), slopes.tolist())
        ]

    def check(self) -> None:
        mass = reals("mass", self.mass, None, len(instance("grid", self.grid, Grid)), least=0)
        require(sums_to_one(mass.sum(axis=1)), "each leaf's mass must sum to one")
        if self.tilt is not None:
            require(np.abs(reals("tilt", self.tilt, *mass.shape)) <= 1, "tilt must be from -1 to 1")

    def _part_log_mass(self, parts: IntervalSet) -> Array:
        cell = self.grid.cells.locate(parts.lo)
        lift = self._lift(cell, self._middle(cell, parts))
        return self._log_cell_mass(cell) + self.grid.log_share(parts) + np.log(lift)

    def _part_moments(self, parts: IntervalSet) -> tuple[Array, Array]:
        mean, variance = self.grid.moments(parts)
        shift = self._relative_slope(np.arange(len(self))[:, None], parts) * variance
        return mean + shift, variance - shift**2

    def _part_quantile(self, leaf: Array, parts: IntervalSet, q: Array) -> Array:
        decay = self.grid.decay[self.grid.cells.locate(parts.lo)]
        tail = decay != 0
        q = np.clip(np.where(decay < 0, 1 - q, q), 1e-300, 1 - 1e-16)
        width = np.where(tail, 0, parts.width)
        # Solve t + tilt * (t ** 2 - t) = q in the form that is stable without a tilt.
        tilt = self._relative_slope(leaf, parts) * width / 2
        distance = width * 2 * q / (1 - tilt + np.sqrt((1 - tilt) ** 2 + 4 * tilt * q))
        rate = np.abs(decay[tail])
        distance[tail] = -np.log1p(q[tail] * np.expm1(-rate * parts.width[tail])) / rate
        if self.discrete:
            distance = np.where(decay < 0, np.floor(distance), np.ceil(distance) - 1)
        return inner_end(parts, decay) + np.where(decay < 0, -distance, distance)

    def _log_cell_mass(self, cell: Array | slice) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.mass[:, cell])

    def _middle(self, cell: Array, parts: IntervalSet) -> Array:
        """Return the middle of each part; in a tail, which has no slope, any finite value."""
        tail = self.grid.is_tail[cell]
        origin = self.grid.origin[cell]
        return (np.where(tail, origin, parts.lo) + np.where(tail, origin, parts.hi)) / 2

    def _lift(self, cell: Array, x: Array) -> Array | float:
        """Return the factor by which the slope raises the density at `x`."""
        if self.tilt is None:
            return 1.0
        return 1 + self.tilt[:, cell] * self.grid.stretch[cell] * (x - self.grid.origin[cell])

    def _relative_slope(self, leaf: Array, parts: IntervalSet) -> Array | float:
        """Return the density's slope over its value, in the middle of each part."""
        if self.tilt is None:
            return 0.0
        cell = self.grid.cells.locate(parts.lo)
        slope = self.tilt[leaf, cell] * self.grid.stretch[cell]
        return slope / (1 + slope * (self._middle(cell, parts) - self.grid.origin[cell]))
