"""The upward pass: the log-value of every node for a block of rows."""

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from skspn._utils._matmul cimport matmul, matrix
from skspn._utils._terms cimport Terms, append, write_sum
from skspn._utils._vector cimport add_scaled, exp, fill, is_nan, log, row
from skspn.circuit._block cimport Block
from skspn.circuit._views cimport (
    Family,
    LeavesView,
    child_of,
    count_children,
    count_nodes,
    first_edge,
)

from skspn.circuit._leaves import _compact

cdef double LEVEL_STEP = _compact.LEVEL_STEP
cdef const double LEAST_LOG_VALUE = -450  # below it, a leaf's flow may be too small for a double


def upward(
    GraphView graph,
    const int64_t[::1] buffers,
    LeavesView leaves,
    Block block,
    const double[:, ::1] uncompiled,
    const double[::1] unobserved,
    bint maximise,
    double[:, ::1] values,
    double[:, ::1] scratch,
):
    """Fill `values`, of shape (n_buffers, n_rows); the graph names its children by their buffers.

    A leaf whose cell is missing takes its entry of `unobserved`: zero to sum the column out, a
    log-mass to confine it to some values, or the log of its peak to maximise over it. To
    `maximise`, the graph must hold the logarithms of its weights. Unless it is empty, `uncompiled`
    has for each node the log-density of its leaves that have no formula here.
    """
    cdef Terms terms = Terms(len(scratch) + block.n_columns + 1)
    n_rows = block.n_rows
    with nogil:
        if len(leaves.levels) > 1:
            block.take_log_marginals()
        for u in range(len(graph.is_sum)):
            node = graph.node_start[u]
            out = row(values, buffers[node])
            if not graph.is_sum[u]:
                if len(uncompiled):
                    append(terms, 0, 1, row(uncompiled, node))
                for c in range(count_children(graph, u)):
                    append(terms, 0, 1, row(values, child_of(graph, u, c)))
                _add_leaves(graph, u, leaves, block, unobserved, terms, out, row(scratch, 0))
            elif maximise:
                for node in range(node, graph.node_start[u + 1]):
                    _maximum(graph, node, values)
            elif count_children(graph, u) == 2 and count_nodes(graph, u) == 1:
                _sum_two(graph, u, values, out, row(scratch, 0))
            else:
                mix_children(graph, u, values, scratch)
                peak = row(scratch, PEAK)
                for s in range(count_nodes(graph, u)):
                    out = row(values, buffers[node] + s)
                    mixed = row(scratch, SCALED + count_children(graph, u) + s)
                    for r in range(n_rows):
                        out[r] = peak[r] + log(mixed[r])


def sum_leaves(
    GraphView graph,
    LeavesView leaves,
    Block block,
    const double[:, ::1] flows,
    const double[::1] priors,
    double[:, :, ::1] sums,
    double[:, ::1] scratch,
):
    """Add up each column's leaves: their `flows` over their values, and their `priors` times those.

    `sums` has shape (2, n_columns, n_rows). The first is infinite where they may be wrong.
    """
    with nogil:
        log_value = row(scratch, 0)
        for leaf in range(len(graph.leaves)):
            j, at, node = leaves.column[leaf], leaves.start[leaf], graph.owner[leaf]
            if leaves.family[leaf] == Family.BERNOULLI:
                x = row(block.position, j)
                fill(block.n_rows, leaves.parameters[at], log_value)
                add_scaled(block.n_rows, leaves.parameters[at + 1], x, log_value)
            elif leaves.family[leaf] == Family.UNCOMPILED:
                fill(block.n_rows, -INFINITY, log_value)
            else:
                fill(block.n_rows, 0, log_value)
                _add_leaf(leaves, leaf, block, log_value, row(scratch, 1))
            flow, prior = row(flows, node), priors[node]
            quotient, product = &sums[0, j, 0], &sums[1, j, 0]
            for r in range(block.n_rows):
                value = exp(log_value[r])
                share = flow[r] / value
                quotient[r] += share if log_value[r] > LEAST_LOG_VALUE else INFINITY
                product[r] += prior * value


cdef void mix_children(
    GraphView graph, Py_ssize_t u, const double[:, ::1] values, double[:, ::1] scratch
) noexcept nogil:
    """Evaluate block `u` in the linear domain, scaled by its largest child."""
    n_rows, n_children, n_sums = values.shape[1], count_children(graph, u), count_nodes(graph, u)
    peak, sums = row(scratch, PEAK), row(scratch, SCALED + n_children)
    weights = &graph.weights[graph.weight_start[u]]
    fill(n_rows, -DBL_MAX, peak)
    for c in range(n_children):
        child = row(values, child_of(graph, u, c))
        for r in range(n_rows):
            peak[r] = max(peak[r], child[r])
    for c in range(n_children):
        child, scaled = row(values, child_of(graph, u, c)), row(scratch, SCALED + c)
        for r in range(n_rows):
            scaled[r] = exp(child[r] - peak[r])
    if n_sums > 1:
        matmul(
            matrix(weights, n_sums, n_children),
            matrix(row(scratch, SCALED), n_children, n_rows),
            matrix(sums, n_sums, n_rows),
        )
    else:  # as all over a tree, where a matrix product would have only one row
        fill(n_rows, 0, sums)
        for c in range(n_children):
            add_scaled(n_rows, weights[c], row(scratch, SCALED + c), sums)


cdef void _sum_two(
    GraphView graph, Py_ssize_t u, double[:, ::1] values, double* out, double* mixed
) noexcept nogil:
    """Evaluate a sum of two children, the commonest unit of a tree, with one exponential."""
    left, right = row(values, child_of(graph, u, 0)), row(values, child_of(graph, u, 1))
    p, q = graph.weights[graph.weight_start[u]], graph.weights[graph.weight_start[u] + 1]
    for r in range(values.shape[1]):
        ratio = exp(-abs(left[r] - right[r]))
        mixed[r] = p + q * ratio if left[r] > right[r] else q + p * ratio
    for r in range(values.shape[1]):
        out[r] = max(left[r], right[r]) + log(mixed[r])


cdef void _maximum(GraphView graph, Py_ssize_t node, double[:, ::1] values) noexcept nogil:
    """Evaluate a sum by max-product, four children to a loop. Each node is its own buffer."""
    cdef (double*)[4] x
    cdef double[4] w
    u, edge, out = graph.unit[node], first_edge(graph, node), row(values, node)
    fill(values.shape[1], -INFINITY, out)
    for first in range(0, count_children(graph, u), 4):
        for k in range(4):
            c = min(first + k, count_children(graph, u) - 1)
            x[k], w[k] = row(values, child_of(graph, u, c)), graph.weights[edge + c]
        for r in range(values.shape[1]):
            best = max(max(w[0] + x[0][r], w[1] + x[1][r]), max(w[2] + x[2][r], w[3] + x[3][r]))
            out[r] = max(out[r], best)


cdef void _add_leaves(
    GraphView graph,
    Py_ssize_t u,
    LeavesView leaves,
    Block block,
    const double[::1] unobserved,
    Terms terms,
    double* out,
    double* work,
) noexcept nogil:
    """Write the sum of the `terms` and the log-values of a unit's leaves."""
    for i in range(graph.leaf_start[u], graph.leaf_start[u + 1]):
        leaf = graph.leaves[i]
        if leaves.family[leaf] == Family.BERNOULLI:  # a missing x counts as zero here
            x, at = row(block.position, leaves.column[leaf]), leaves.start[leaf]
            append(terms, leaves.parameters[at], leaves.parameters[at + 1], x)
    write_sum(terms, 0, block.n_rows, out)
    for i in range(graph.leaf_start[u], graph.leaf_start[u + 1]):
        leaf = graph.leaves[i]
        j, blank = leaves.column[leaf], unobserved[leaf]
        if leaves.family[leaf] == Family.BERNOULLI:
            blank -= leaves.parameters[leaves.start[leaf]]
        else:
            _add_leaf(leaves, leaf, block, out, work)
        if block.has_missing[j] and blank != 0:
            x = row(block.x, j)
            for r in range(block.n_rows):
                out[r] += blank if is_nan(x[r]) else 0.0


cdef void _add_leaf(
    LeavesView leaves, Py_ssize_t leaf, Block block, double* restrict out, double* restrict lift
) noexcept nogil:
    """Add a leaf's log-value, and zero for a missing cell."""
    family, j, at = leaves.family[leaf], leaves.column[leaf], leaves.start[leaf]
    x, log_shape, n_rows = row(block.x, j), row(block.log_shape, j), block.n_rows
    if family == Family.FLAT_TABLE:
        for r in range(n_rows):
            out[r] += leaves.parameters[at + block.cell[j, r]] + log_shape[r]
    elif family == Family.SLOPED_TABLE:
        for r in range(n_rows):
            entry = at + 2 * block.cell[j, r]
            out[r] += leaves.parameters[entry] + log_shape[r]
            lift[r] = 1 + leaves.parameters[entry + 1] * block.position[j, r]
        for r in range(n_rows):
            out[r] += log(lift[r])
    elif family == Family.COMPACT_TABLE:
        log_scale, first, step = leaves.parameters[at], leaves.level_start[leaf], LEVEL_STEP
        for r in range(n_rows):
            lift[r] = leaves.levels[first + block.cell[j, r]]
        for r in range(n_rows):
            log_value = log_scale - step * lift[r] + block.log_marginal[j, r]
            out[r] += 0.0 if is_nan(x[r]) else log_value
    elif family == Family.GAUSSIAN:
        mean, inverse_std = leaves.parameters[at], leaves.parameters[at + 1]
        log_peak = leaves.parameters[at + 2]
        for r in range(n_rows):
            z = (x[r] - mean) * inverse_std
            out[r] += 0.0 if is_nan(z) else log_peak - 0.5 * z * z
    elif family == Family.POISSON:
        rate, log_rate = leaves.parameters[at], leaves.parameters[at + 1]
        for r in range(n_rows):
            log_value = x[r] * log_rate - rate - block.log_factorial[j, r]
            out[r] += 0.0 if is_nan(x[r]) else log_value
