"""The loops of `Diffusion`. Counts have shape (n_cells, n_leaves); leaves are innermost."""

import numpy as np

from cython cimport floating
from libc.stdint cimport int64_t

from skspn._utils._vector cimport log


def diffuse(
    floating[:, ::1] x,
    const int64_t[::1] free,
    const double[::1] left,
    const double[::1] right,
    double time,
):
    """Solve ``(1 + time * laplacian) y = x`` twice in place, by tridiagonal elimination.

    Counts leave the i-th free cell at the rates ``left[i]`` and ``right[i]``.
    """
    cdef floating inflow, inverse
    cdef double[::1] pivots = np.empty(len(free))
    n_leaves, last, kept = x.shape[1], len(free) - 1, 1.0
    with nogil:
        for i in range(len(free)):
            # This form of the pivot subtracts nothing, so cells of very unequal widths do no harm.
            excess = 1 + time * left[i] * kept
            pivots[i] = excess + time * right[i]
            kept = excess / pivots[i]
        for _ in range(2):
            for i in range(last):
                before, counts = &x[free[i], 0], &x[free[i + 1], 0]
                inflow = time * right[i] / pivots[i]
                for leaf in range(n_leaves):
                    counts[leaf] += inflow * before[leaf]
            for i in reversed(range(len(free))):
                counts, after = &x[free[i], 0], &x[free[min(i + 1, last)], 0]
                inflow, inverse = time * left[i + 1] if i < last else 0.0, 1 / pivots[i]
                for leaf in range(n_leaves):
                    counts[leaf] = (counts[leaf] + inflow * after[leaf]) * inverse


def add_left_out(
    const double[:, ::1] counts,
    const double[:, ::1] spread,
    const double[::1] stays,
    const double[::1] prior,
    double[::1] fit,
):
    """Add each row's log-mass under the smoothed counts of all the other rows."""
    with nogil:
        for cell in range(len(counts)):
            stay, pseudo = stays[cell], prior[cell]
            for leaf in range(len(fit)):
                n = counts[cell, leaf]
                others = max(spread[cell, leaf] - min(n, 1.0) * stay, 0.0)
                term = n * log(others + pseudo)
                fit[leaf] += term if n > 1e-3 else 0.0
