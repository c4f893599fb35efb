"""Histogram leaves at one byte a cell, for the many leaves of a mixture."""

from __future__ import annotations

from typing import Any

import numpy as np

from skspn._utils import Array
from skspn._utils.loaded import array, instance, require
from skspn.circuit._leaves._base import Family
from skspn.circuit._leaves._histogram import Histograms

# Rounding to this step costs a leaf 0.0003 nats, and 256 steps span nine powers of ten.
LEVEL_STEP = 1 / 12
LEVEL_RATIOS = np.exp(-LEVEL_STEP * np.arange(256))


class CompactHistograms(Histograms):
    """Leaves that reweight the cells of one `marginal`, and share its slopes.

    A leaf's mass in a cell is in proportion to the marginal's times ``LEVEL_RATIOS[level]``. The
    passes read the levels as they are. Other operations write the masses out, and keep no copy.

    Attributes
    ----------
    marginal : Histograms
        One leaf, positive in every cell. All compact leaves of a column have the same.
    levels : ndarray of uint8, of shape (n_leaves, n_cells)
    """

    marginal: Histograms
    levels: Array

    def __init__(self, column: int, marginal: Histograms, levels: Array) -> None:
        vars(self).update(column=column, marginal=marginal, levels=levels)

    @classmethod
    def nearest(cls, mass: Array, marginal: Histograms) -> CompactHistograms:
        """Return the leaves that come nearest to these positive masses."""
        log_ratios = np.log(mass / marginal.mass)
        levels = np.rint((log_ratios.max(axis=1, keepdims=True) - log_ratios) / LEVEL_STEP)
        return cls(marginal.column, marginal, np.minimum(levels, 255).astype(np.uint8))

    @property
    def grid(self) -> Any:
        return self.marginal.grid

    @property
    def mass(self) -> Array:
        mass = LEVEL_RATIOS[self.levels] * self.marginal.mass
        mass /= mass.sum(axis=1, keepdims=True)
        return mass

    @property
    def tilt(self) -> Array | None:
        tilt = self.marginal.tilt
        return None if tilt is None else np.broadcast_to(tilt, self.levels.shape)

    def dense(self) -> Histograms:
        return Histograms(self.column, self.grid, self.mass, self.tilt)

    def pack(self) -> tuple[Family, Array]:
        return Family.COMPACT_TABLE, np.log(self.pack_masses()[1])

    def pack_masses(self) -> tuple[Family, Array]:
        return Family.COMPACT_TABLE, 1 / (LEVEL_RATIOS[self.levels] @ self.marginal.mass.T)

    def check(self) -> None:
        marginal = instance("marginal", self.marginal, Histograms)
        is_whole = type(marginal) is Histograms and len(marginal) == 1 and marginal.mass.all()
        require(is_whole and len(marginal.grid) > 2, "marginal must be one positive leaf")
        array("levels", self.levels, np.uint8, None, len(marginal.grid))
