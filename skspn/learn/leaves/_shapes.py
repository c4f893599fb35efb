"""Reshape the masses on an ordered grid into piecewise-linear or unimodal densities."""

import numpy as np
from scipy.optimize import isotonic_regression

from skspn._utils import Array
from skspn.circuit import Grid

_MAX_TILT = 0.99
_PEAK_PARTS = 10  # a peak is sought in stretches of one such part of the mass, not in one cell


def cell_widths(grid: Grid) -> Array:
    """Return each cell's mass over its peak density; an atom is one step wide."""
    return np.where(grid.is_atom, grid.step, np.exp(-grid.log_height))


def slopes(mass: Array, grid: Grid, isolated: Array) -> Array:
    """Return tilts that lean each cell toward its neighbours without changing its mass.

    Each is the gentler of the two one-sided slopes, so no new peak or dip appears.
    """
    free = np.flatnonzero(~isolated)
    width = cell_widths(grid)[free]
    height = mass[:, free] / width
    secants = np.diff(height, axis=1) / np.diff(grid.origin[free])
    before = secants[:, :-1]
    after = secants[:, 1:]
    slope = np.clip(before, np.minimum(after, 0), np.maximum(after, 0))
    tilt = np.zeros_like(mass)
    tilt[:, free[1:-1]] = slope * width[1:-1] / (2 * height[:, 1:-1])
    has_room = (grid.stretch > 0) & (grid.cells.hi > grid.cells.lo)
    return np.clip(tilt, -_MAX_TILT, _MAX_TILT) * has_room


def unimodal(mass: Array, grid: Grid, isolated: Array) -> Array:
    """Return the masses of the nearest densities that rise to one peak and then fall."""
    free = np.flatnonzero(~isolated)
    width = cell_widths(grid)[free]
    result = mass.copy()
    for leaf in result if len(free) else ():
        height = leaf[free] / width
        # The peak is the highest cell of the narrowest stretch that holds enough of the mass.
        upto = np.append(0, np.cumsum(leaf[free]))
        stop = np.minimum(np.searchsorted(upto, upto[:-1] + upto[-1] / _PEAK_PARTS), len(free))
        extent = np.append(0, np.cumsum(width))
        held = upto[stop] - upto[:-1]
        holds_enough = held >= upto[-1] / (_PEAK_PARTS + 0.001)
        first = np.argmax(holds_enough * held / np.maximum(extent[stop] - extent[:-1], width))
        peak = first + np.argmax(height[first : stop[first]]) + 1
        height[:peak] = isotonic_regression(height[:peak], weights=width[:peak]).x
        if peak < len(free):
            falling = isotonic_regression(height[peak:], weights=width[peak:], increasing=False)
            height[peak:] = falling.x
        leaf[free] = height * width
    return result
