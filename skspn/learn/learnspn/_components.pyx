"""The connected components of the graph of pairs that the G-test finds dependent."""

import numpy as np

from libc.math cimport sqrt
from libc.stdint cimport int64_t

from skspn.learn._binning cimport SliceView
from skspn.learn._contingency cimport ContingencyTables
from skspn.learn.learnspn._recursion cimport Splitter


cdef class Components(Splitter):
    """Grows each component against the unlabelled columns, so most pairs are never tested."""

    cdef ContingencyTables tables
    cdef double threshold
    cdef int64_t[::1] queue

    def __init__(self, SliceView part, double threshold):
        super().__init__(part, part.n_columns)
        self.tables, self.threshold = ContingencyTables(part), threshold
        self.queue = np.empty(part.n_columns, np.int64)

    cdef int split(self) except -1 nogil:
        self.tables.pack()
        for k in range(self.part.n_columns):
            self.labels[k] = -1
        for seed in range(self.part.n_columns):
            if self.labels[seed] >= 0:
                continue
            self.labels[seed] = self.queue[0] = seed
            size = 1 if self.part.n_bins[seed] > 1 else 0
            while size:
                size -= 1
                a = self.queue[size]
                for b in range(seed + 1, self.part.n_columns):
                    if self.labels[b] >= 0 or self.part.n_bins[b] < 2:
                        continue
                    statistic = 2 * self.tables.half_g(a, b)
                    # The root of a chi-squared variable is nearly normal, and always as wide.
                    critical = (sqrt(self.tables.freedom) - 1 + sqrt(2 * self.threshold)) ** 2
                    if self.tables.freedom > 0 and statistic > critical:
                        self.labels[b], self.queue[size] = seed, b
                        size += 1
        return 0
