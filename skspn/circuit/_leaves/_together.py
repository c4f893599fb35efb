"""Continuous leaves of two families, as one group for the queries about their column."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from skspn._utils import Array
from skspn.circuit._interval_set import IntervalSet
from skspn.circuit._leaves._base import PANEL_NODES, Leaves, gauss_legendre
from skspn.circuit._leaves._histogram import Histograms


@dataclass(frozen=True, eq=False)
class Together:
    """The leaves of `smooth`, and then those of `cells`, which has one for each cell of a grid."""

    smooth: Leaves
    cells: Histograms

    def __len__(self) -> int:
        return len(self.smooth) + len(self.cells)

    def log_density(self, x: Array) -> Array:
        return np.vstack([self.smooth.log_density(x), self.cells.log_density(x)])

    def log_mass(self, allowed: IntervalSet) -> Array:
        return np.append(self.smooth.log_mass(allowed), self.cells.log_mass(allowed))

    def shares(self, allowed: IntervalSet) -> tuple[IntervalSet, Array]:
        parts, shares = self.cells.shares(allowed)
        return parts, np.vstack([self.smooth.shares(parts)[1], shares])

    def moments(self, allowed: IntervalSet) -> Array:
        return np.hstack([self.smooth.moments(allowed), self.cells.moments(allowed)])

    def quantile(self, leaf: Array, q: Array, allowed: IntervalSet) -> Array:
        x = np.empty(len(leaf))
        ours = leaf < len(self.smooth)
        x[ours] = self.smooth.quantile(leaf[ours], q[ours], allowed)
        x[~ours] = self.cells.quantile(leaf[~ours] - len(self.smooth), q[~ours], allowed)
        return x

    def quadrature(self, allowed: IntervalSet) -> tuple[Array, Array]:
        """End a panel at each edge of a cell, and keep it as narrow as `smooth` would."""
        nodes = np.sort(self.smooth.quadrature(allowed)[0])[::PANEL_NODES]
        tails = self.cells[np.array([0, -1])].panel_edges(allowed)
        return gauss_legendre(
            allowed, np.unique(np.r_[nodes, self.cells.grid.cells.hi[:-1], tails])
        )
