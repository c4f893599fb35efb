"""Turn counts on an ordered grid into histograms, piecewise-linear or unimodal densities."""

import numpy as np
from scipy.linalg import solve_banded
from scipy.optimize import isotonic_regression
from scipy.special import softmax

from skspn._typing import Array
from skspn.circuit._grid import Grid

# In cells. With quantile cells, a kernel is narrow where the data is dense.
_BANDWIDTHS = (0.0, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 64.0)
_MAX_TILT = 0.99


def cell_widths(grid: Grid) -> Array:
    """Return each cell's mass over its peak density; an atom is one step wide."""
    return np.where(grid.is_atom, grid.step, np.exp(-grid.log_height))


def diffusions(measure: Array, isolated: Array) -> Array:
    """Return, for each bandwidth, where a cell's count goes: shape (n_bandwidths, n, n).

    Counts diffuse between neighbours in such a way that `measure` itself stays as it is.
    `isolated` cells keep their counts, and diffusion passes them by.
    """
    kernels = np.tile(np.eye(len(measure)), (len(_BANDWIDTHS), 1, 1))
    free = np.flatnonzero(~isolated)
    m = measure[free]
    link = 2 / (1 / m[:-1] + 1 / m[1:])
    left, right = np.append(0, link), np.append(link, 0)
    laplacian = np.array([-left / m, (left + right) / m, -right / m])
    for kernel, bandwidth in zip(kernels, _BANDWIDTHS):
        implicit_step = bandwidth**2 / 4 * laplacian + [[0], [1], [0]]
        spread = np.eye(len(free))
        for _ in range(2):
            spread = solve_banded((1, 1), implicit_step, spread, check_finite=False)
        kernel[np.ix_(free, free)] = spread.T
    return kernels


def smooth(counts: Array, kernels: Array, prior: Array) -> Array:
    """Return cell masses, averaging over bandwidths by their leave-one-out likelihood.

    `counts` has shape (n_leaves, n_cells), and `prior` holds each cell's pseudo-count.
    """
    shares = softmax(leave_one_out(counts, kernels, prior), axis=0)
    mass = prior + sum(share[:, None] * (counts @ kernel) for share, kernel in zip(shares, kernels))
    return mass / mass.sum(axis=1, keepdims=True)


def leave_one_out(counts: Array, kernels: Array, prior: Array) -> Array:
    """Return each leaf's log-likelihood, up to a constant, of shape (n_bandwidths, n_leaves)."""
    leaf, cell = np.nonzero(counts > 1e-3)
    n, fits = counts[leaf, cell], []
    for kernel in kernels:
        others = (counts @ kernel)[leaf, cell] - np.minimum(n, 1) * kernel[cell, cell]
        fits.append(np.bincount(leaf, n * np.log(np.maximum(others, 0) + prior[cell]), len(counts)))
    return np.array(fits, float)


def slopes(mass: Array, grid: Grid, isolated: Array) -> Array:
    """Return tilts that lean each cell toward its neighbours without changing its mass.

    Each is the gentler of the two one-sided slopes, so no new peak or dip appears.
    """
    free = np.flatnonzero(~isolated)
    width = cell_widths(grid)[free]
    height = mass[:, free] / width
    secants = np.diff(height, axis=1) / np.diff(grid.origin[free])
    before, after = secants[:, :-1], secants[:, 1:]
    slope = np.clip(before, np.minimum(after, 0), np.maximum(after, 0))
    tilt = np.zeros_like(mass)
    tilt[:, free[1:-1]] = slope * width[1:-1] / (2 * height[:, 1:-1])
    has_room = (grid.stretch > 0) & (grid.cells.hi > grid.cells.lo)
    return np.clip(tilt, -_MAX_TILT, _MAX_TILT) * has_room


def unimodal(mass: Array, grid: Grid, isolated: Array) -> Array:
    """Return the masses of the nearest densities that rise to one peak and then fall."""
    free = np.flatnonzero(~isolated)
    width, result = cell_widths(grid)[free], mass.copy()
    for leaf in result if len(free) else ():
        height = leaf[free] / width
        # The peak is the highest cell of the narrowest stretch that holds a tenth of the mass.
        upto = np.append(0, np.cumsum(leaf[free]))
        stop = np.minimum(np.searchsorted(upto, upto[:-1] + upto[-1] / 10), len(free))
        extent = np.append(0, np.cumsum(width))
        held = upto[stop] - upto[:-1]
        first = np.argmax(
            held * (held >= upto[-1] / 10.001) / np.maximum(extent[stop] - extent[:-1], width)
        )
        peak = first + np.argmax(height[first : stop[first]]) + 1
        height[:peak] = isotonic_regression(height[:peak], weights=width[:peak]).x
        if peak < len(free):
            falling = isotonic_regression(height[peak:], weights=width[peak:], increasing=False)
            height[peak:] = falling.x
        leaf[free] = height * width
    return result
