"""LearnSPN's loop. With compiled splitters, it grows a whole subtree without the GIL."""

import numpy as np

cimport cython
from libc.stdint cimport int32_t

from skspn._utils._runtime cimport spend


cdef class Splitter:
    """Labels the rows, or the columns, of whatever slice `part` holds at the time."""

    def __init__(self, SliceView part, Py_ssize_t n_labels):
        self.part, self.labels = part, np.empty(n_labels, np.int64)

    def __call__(self):
        with nogil:
            self.split()
        return np.asarray(self.labels)

    cdef int split(self) except -1 nogil:
        with gil:
            raise NotImplementedError


cdef class PythonSplitter(Splitter):
    """Asks a function, which gets copies of the rows, the columns and the weights."""

    cdef object function

    def __init__(self, SliceView part, function):
        super().__init__(part, max(part.n_rows, part.n_columns))
        self.function = function

    cdef int split(self) except -1 nogil:
        with gil:
            rows = np.array(self.part.rows[: self.part.n_rows])
            columns = np.array(self.part.columns[: self.part.n_columns])
            labels = self.function(rows, columns, np.array(self.part.weights[: len(rows)]))
            if not 0 <= labels.min() <= labels.max() < len(labels):
                raise ValueError(f"A splitter's labels must be from 0 to {len(labels) - 1}.")
            np.asarray(self.labels)[: len(labels)] = labels
        return 0


def grow(
    Splitter of_columns,
    Splitter of_rows,
    const double[::1] all_weights,
    double min_samples_split,
    bint is_under_sum,
    bint one_step,
    int32_t[:, ::1] first_row,
):
    """Make nodes of the splitters' slice, and return the fields of a `Subtree`.

    With `one_step`, its parts are left as work. In `first_row`, of shape (n_columns, n_rows) for
    all the data, each cell that gets a leaf is marked with that leaf's first row.
    """
    cdef _Growth growth = _Growth(of_rows.part, all_weights, first_row, is_under_sum)
    cdef SliceView part = growth.part
    cdef bint can_split
    with nogil:
        while True:
            growth.weigh()
            spend(&part.work, 1000 + 10 * part.n_rows * part.n_columns)
            can_split = min(part.n_rows, part.n_columns) > 1
            if not can_split or part.total_weight() < min_samples_split:
                growth.add_leaves()
            # Under a product, the columns are known to hang together.
            elif growth.is_sum(growth.parent) and growth.divides(of_columns, part.n_columns):
                growth.add_product(of_columns.labels)
            elif growth.divides(of_rows, part.n_rows):
                growth.add_sum(of_rows.labels)
            else:
                growth.add_leaves()
            if one_step or not growth.take_work():
                break
    nodes, leaves, work = growth.nodes.array().reshape(-1, 2), growth.leaves.array(), []
    while growth.take_work():
        rows, columns = part.rows[: part.n_rows], part.columns[: part.n_columns]
        work.append((growth.parent, np.array(rows), np.array(columns)))
    weights = np.asarray(growth.weights)[: len(nodes)]
    return nodes[:, 0], nodes[:, 1] == 1, weights, leaves.reshape(-1, 3), work


@cython.final
cdef class _Stack:
    cdef int64_t[::1] items
    cdef Py_ssize_t size

    def __init__(self):
        self.items = np.empty(1024, np.int64)

    cdef inline int push(self, int64_t item) except -1 nogil:
        if self.size == len(self.items):
            with gil:
                self.items = np.resize(self.items, 2 * self.size)
        self.items[self.size] = item
        self.size += 1
        return 0

    cdef inline int64_t pop(self) noexcept nogil:
        self.size -= 1
        return self.items[self.size]

    cdef array(self):
        return np.asarray(self.items)[: self.size]


@cython.final
cdef class _Growth:
    """The nodes so far, of which the first stands for the one above the subtree."""

    cdef SliceView part  # the slice at hand,
    cdef double weight  # its weight,
    cdef Py_ssize_t parent  # and the node that it is to go under
    cdef const double[::1] all_weights
    cdef int32_t[:, ::1] first_row
    cdef _Stack nodes  # the parent of each, and whether it is a sum
    cdef double[::1] weights  # of the nodes
    cdef _Stack leaves  # the product, the column and the first row of each
    cdef _Stack work  # the rows, the columns and the parent of each slice that waits
    cdef int64_t[::1] sizes  # of the groups that a splitter has labelled

    def __init__(self, SliceView part, all_weights, first_row, bint is_under_sum):
        self.part, self.all_weights, self.first_row = part, all_weights, first_row
        self.nodes, self.leaves, self.work = _Stack(), _Stack(), _Stack()
        self.weights = np.zeros(256)
        self.sizes = np.empty(max(part.n_rows, part.n_columns), np.int64)
        self.nodes.push(0)
        self.nodes.push(is_under_sum)

    cdef inline bint is_sum(self, Py_ssize_t node) noexcept nogil:
        return self.nodes.items[2 * node + 1]

    cdef void weigh(self) noexcept nogil:
        """Give the slice weights that add up to its effective number of rows."""
        cdef double total = 0, squares = 0
        for r in range(self.part.n_rows):
            self.part.weights[r] = self.all_weights[self.part.rows[r]]
            total += self.part.weights[r]
            squares += self.part.weights[r] * self.part.data.importance[self.part.rows[r]]
        for r in range(self.part.n_rows):
            self.part.weights[r] *= total / squares
        self.weight = total

    cdef int divides(self, Splitter splitter, Py_ssize_t n) except -1 nogil:
        """Run a splitter, and say whether it finds several groups."""
        splitter.split()
        for label in range(n):
            self.sizes[label] = 0
        for i in range(n):
            self.sizes[splitter.labels[i]] += 1
        return self.sizes[splitter.labels[0]] < n

    cdef Py_ssize_t add_node(self, bint is_sum) except -1 nogil:
        """Return a node for the slice: its parent, if that is of the same kind."""
        if self.is_sum(self.parent) == is_sum:
            return self.parent
        node = self.nodes.size // 2
        if node == len(self.weights):
            with gil:
                self.weights = np.resize(self.weights, 2 * node)
        self.weights[node] = self.weight
        self.nodes.push(self.parent)
        self.nodes.push(is_sum)
        return node

    cdef int add_leaf(self, Py_ssize_t node, Py_ssize_t j) except -1 nogil:
        for r in range(self.part.n_rows):
            self.first_row[j, self.part.rows[r]] = self.part.rows[0]
        self.leaves.push(node)
        self.leaves.push(j)
        return self.leaves.push(self.part.rows[0])

    cdef int add_leaves(self) except -1 nogil:
        node = self.add_node(is_sum=False)
        for k in range(self.part.n_columns):
            self.add_leaf(node, self.part.columns[k])
        return 0

    cdef int add_product(self, int64_t[::1] labels) except -1 nogil:
        node = self.add_node(is_sum=False)
        for k in range(self.part.n_columns):
            if self.sizes[labels[k]] == 1:
                self.add_leaf(node, self.part.columns[k])
        for label in range(self.part.n_columns):
            if self.sizes[label] > 1:
                self.leave(self.part.rows, self.part.n_rows, labels, -1)
                self.leave(self.part.columns, self.part.n_columns, labels, label)
                self.work.push(node)
        return 0

    cdef int add_sum(self, int64_t[::1] labels) except -1 nogil:
        node = self.add_node(is_sum=True)
        for label in range(self.part.n_rows):
            if self.sizes[label] > 0:
                self.leave(self.part.rows, self.part.n_rows, labels, label)
                self.leave(self.part.columns, self.part.n_columns, labels, -1)
                self.work.push(node)
        return 0

    cdef int leave(
        self, int64_t[::1] items, Py_ssize_t n, int64_t[::1] labels, Py_ssize_t label
    ) except -1 nogil:
        """Push the items that have a label, or all for -1, and then their number."""
        for i in range(n):
            if label < 0 or labels[i] == label:
                self.work.push(items[i])
        return self.work.push(n if label < 0 else self.sizes[label])

    cdef bint take_work(self) noexcept nogil:
        """Make the latest slice that waits the one at hand, if there is any."""
        if self.work.size == 0:
            return False
        self.parent = self.work.pop()
        self.part.n_columns, self.part.has_bins = self.work.pop(), False
        for k in reversed(range(self.part.n_columns)):
            self.part.columns[k] = self.work.pop()
        self.part.n_rows = self.work.pop()
        for r in reversed(range(self.part.n_rows)):
            self.part.rows[r] = self.work.pop()
        return True
