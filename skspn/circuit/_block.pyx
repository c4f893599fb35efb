"""A block of rows, with what all the leaves of a column need to know of each cell."""

import numpy as np

from libc.math cimport INFINITY, lgamma
from libc.stdint cimport int64_t

from skspn._utils._vector cimport is_nan, log, row

from skspn._utils import aligned


cdef class Block:
    """Room for so many rows. They are the last axis, so that loops over them vectorise."""

    def __init__(self, GridsView grids, Py_ssize_t n_rows):
        self.grids, self.n_columns, self.n_rows = grids, len(grids.has_poisson), n_rows
        numbers = aligned((6, self.n_columns, n_rows))
        self.x, self.position, self.log_shape, self.marginal = numbers[:4]
        self.log_marginal, self.log_factorial = numbers[4:]
        self.cell = aligned((self.n_columns, n_rows), np.int32)
        self.has_missing = np.empty(self.n_columns, np.uint8)

    def load(self, const double[:, :] rows):
        """Take in rows, of shape (n_rows, n_columns)."""
        with nogil:
            for j in range(self.n_columns):
                _copy_column(self, rows, j)
                if has_grid(self, j):
                    _locate(self, j)

    cdef void take_log_marginals(self) noexcept nogil:
        for j in range(self.n_columns):
            for r in range(self.n_rows if has_grid(self, j) else 0):
                self.log_marginal[j, r] = log(self.marginal[j, r]) + self.log_shape[j, r]


cdef void _copy_column(Block block, const double[:, :] rows, Py_ssize_t j) noexcept nogil:
    cdef int64_t n_missing = 0
    x, position = row(block.x, j), row(block.position, j)
    for r in range(block.n_rows):
        x[r] = rows[r, j]
    for r in range(block.n_rows):
        n_missing += is_nan(x[r])
        position[r] = 0.0 if is_nan(x[r]) else x[r]
    block.has_missing[j] = n_missing > 0
    if block.grids.has_poisson[j]:
        for r in range(block.n_rows):
            block.log_factorial[j, r] = lgamma(x[r] + 1) if x[r] >= 0 else INFINITY


cdef void _locate(Block block, Py_ssize_t j) noexcept nogil:
    x, first = row(block.x, j), block.grids.start[j]
    remaining = n_cells = block.grids.start[j + 1] - first
    # A binary search, with all rows in step so that none waits for its own comparisons.
    for r in range(block.n_rows):
        block.cell[j, r] = 0
    while remaining > 1:
        half = remaining // 2
        for r in range(block.n_rows):
            block.cell[j, r] += half * (block.grids.lo[first + block.cell[j, r] + half] <= x[r])
        remaining -= half
    for r in range(block.n_rows):
        c = first + block.cell[j, r]
        if block.grids.lo[c] <= x[r] <= block.grids.hi[c]:
            offset = x[r] - block.grids.origin[c]
            position = offset * block.grids.stretch[c]
            block.log_shape[j, r] = block.grids.log_height[c] - block.grids.decay[c] * offset
            block.position[j, r] = position
            block.marginal[j, r] = block.grids.mass[c] * (1 + block.grids.tilt[c] * position)
        else:
            block.cell[j, r] = n_cells
            block.log_shape[j, r] = 0.0 if is_nan(x[r]) else -INFINITY
            block.position[j, r] = 0
            block.marginal[j, r] = 1
