"""Kernels that route a row down selective trees, and visit only the products that it can reach.

A leaf is a mixture of pieces, and a piece is the column's marginal within a range of cells. So a
product's density is that of independent marginals times a ratio, and the kernels compute the ratio.
"""

import math
from typing import NamedTuple

import numpy as np

from skspn._utils import Array, inline, kernel
from skspn.circuit._downward import uniform
from skspn.circuit._vector_math import exp

# A product of ratios is moved into its logarithm before it can leave the range of a double.
_SMALL, _LARGE = 1e-100, 1e100


class Trees(NamedTuple):
    """Binary trees of sums, end to end, with a product of one leaf a column at each end.

    A row takes a sum's first child if its cell in `column` is from `low` to `high`, and else the
    second. No leaf below a child has mass on the other's cells.
    """

    roots: Array  # (n_trees,)
    column: Array  # (n_nodes,) -1 at an end
    low: Array
    high: Array
    child: Array  # the first child, which the second follows; at an end, its product
    weights: Array  # (n_products,) the product of the weights above each; they sum to one
    start: Array  # product p's leaf for column j has the pieces from start[p * n_columns + j] on
    first: Array  # (n_pieces,) the range of cells
    last: Array
    share: Array  # its mass times the share of the leaf's rows that had the column; float32

    def tree_of_nodes(self) -> Array:
        """Return the number of each node's tree."""
        return np.searchsorted(self.roots, np.arange(len(self.column)), side="right") - 1


class Query(NamedTuple):
    """What is known of the columns. Column j's cells, and one more, begin at ``offset[j]``."""

    offset: Array
    marginal: Array  # the mass below each cell
    allowed: Array  # the same, given the column's condition
    is_confined: Array  # (n_columns,) whether it has a condition
    log_peaks: Array  # (n_products, n_columns) to maximise over missing cells; else empty


@inline
def most_pieces(n_cells: int) -> int:
    """Return a bound on a leaf's pieces: single cells, runs of them, and a few more ranges."""
    return 2 * n_cells + 8


@inline
def _total(share: Array, first: int, stop: int) -> float:
    total = 0.0
    for k in range(first, stop):
        total += np.float64(share[k])
    return total


@inline
def _between(below: Array, offset: int, first: int, last: int) -> float:
    return below[offset + last + 1] - below[offset + first]


@inline
def _visit(
    trees: Trees, query: Query, cells: Array, found: Array, terms: Array
) -> tuple[int, float]:
    """List the products that a row reaches, and their terms of its ratio, up to a factor.

    Return their number, and the log of that factor. A missing cell is -1.
    """
    column, low, high, child = trees.column, trees.low, trees.high, trees.child
    offset, allowed, log_peaks = query.offset, query.allowed, query.log_peaks
    stack, n_found = found[len(trees.weights) :], 0
    for root in trees.roots:
        stack[0], size = root, 1
        while size:
            size -= 1
            node = stack[size]
            j = column[node]
            if j < 0:
                found[n_found] = child[node]
                n_found += 1
                continue
            inside = low[node] <= cells[j] <= high[node]
            outside = not inside
            if cells[j] < 0:
                below, upto = allowed[offset[j] + low[node]], allowed[offset[j] + high[node] + 1]
                inside, outside = upto > below, below > 0 or upto < allowed[offset[j + 1] - 1]
            stack[size] = child[node] + 1
            size += outside
            stack[size] = child[node]
            size += inside

    known, n_known = np.empty(len(cells), np.int64), 0
    for j in range(len(cells)):
        known[n_known] = j
        n_known += cells[j] >= 0 or query.is_confined[j]
    start, first, last, share, marginal = (
        trees.start,
        trees.first,
        trees.last,
        trees.share,
        query.marginal,
    )
    peak = -np.inf
    for i in range(n_found):
        product = found[i]
        log_term, term = 0.0, trees.weights[product]
        for j in known[:n_known]:
            leaf, cell, at = product * len(cells) + j, cells[j], offset[j]
            ratio, total = 0.0, 0.0
            for k in range(start[leaf], start[leaf + 1]):
                total += np.float64(share[k])
                met = _met(allowed, at, cell, first[k], last[k])
                if met > 0:
                    ratio += np.float64(share[k]) * met / _between(marginal, at, first[k], last[k])
            term *= ratio / total
            if not _SMALL < term < _LARGE:
                log_term, term = log_term + math.log(term), 1.0
        for j in range(len(cells) if len(log_peaks) else 0):
            log_term += log_peaks[product, j] if cells[j] < 0 else 0.0
        terms[i] = log_term + math.log(term)
        peak = max(peak, terms[i])
    for i in range(n_found):
        terms[i] = exp(terms[i] - peak) if peak > -np.inf else 0.0
    return n_found, peak


@inline
def _met(allowed: Array, offset: int, cell: int, first: int, last: int) -> float:
    """Return the marginal's probability of a range of cells, given what is known of the column."""
    return _between(allowed, offset, first, last) if cell < 0 else 1.0 * (first <= cell <= last)


@inline
def _buffers(trees: Trees) -> tuple[Array, Array]:
    n_products = len(trees.weights)
    return np.empty(2 * n_products + 2, np.int64), np.empty(n_products)


@inline
def _piece_posteriors(
    trees: Trees, marginal: Array, allowed: Array, at: int, leaf: int, cell: int, out: Array
) -> float:
    """Write numbers in proportion to the posterior of each of a leaf's pieces; return their sum."""
    total = 0.0
    for k in range(trees.start[leaf], trees.start[leaf + 1]):
        first, last = trees.first[k], trees.last[k]
        odds = trees.share[k] * _met(allowed, at, cell, first, last)
        out[k - trees.start[leaf]] = odds / _between(marginal, at, first, last)
        total += out[k - trees.start[leaf]]
    return total


@kernel
def route(
    trees: Trees, query: Query, cells: Array, wanted: Array, out: Array
) -> tuple[Array, Array]:
    """Return each row's log-ratio, and its likeliest product. To maximise, only that one counts.

    For each `wanted` column, add to `out`, of shape (n_rows, n_cells), the steps from cell to cell
    in the ratio of its posterior to `query.allowed`.
    """
    (found, terms), (n_rows, n_columns) = _buffers(trees), cells.shape
    log_ratios, best = np.empty(n_rows), np.zeros(n_rows, np.int64)
    start, first, last, share = trees.start, trees.first, trees.last, trees.share
    marginal, allowed = query.marginal, query.allowed
    for r in range(n_rows):
        n_found, peak = _visit(trees, query, cells[r], found, terms)
        total = 0.0
        for i in range(n_found):
            total += terms[i]
            best[r] = found[i] if terms[i] == 1 else best[r]
        log_ratios[r] = peak if len(query.log_peaks) else peak + math.log(total)
        for j in wanted:
            at = query.offset[j]
            for i in range(n_found if cells[r, j] < 0 else 0):
                leaf, mass = found[i] * n_columns + j, 0.0
                for k in range(start[leaf], start[leaf + 1]):
                    mass += (
                        share[k]
                        * _between(allowed, at, first[k], last[k])
                        / _between(marginal, at, first[k], last[k])
                        if query.is_confined[j]
                        else share[k]
                    )
                flow = terms[i] / total / mass if terms[i] > 0 else 0.0
                for k in range(start[leaf], start[leaf + 1]):
                    height = flow * share[k] / _between(marginal, at, first[k], last[k])
                    out[r, at + first[k]] += height
                    out[r, at + last[k] + 1] -= height
    return log_ratios, best


@kernel
def draw_cells(trees: Trees, query: Query, preferred: Array, cells: Array, keys: Array) -> Array:
    """Draw the missing cells of a row for each key. If `cells` has one row, all share it.

    A leaf keeps to `preferred`, which is like ``query.allowed``, where it can.
    """
    (found, terms), n_columns, n_found = _buffers(trees), cells.shape[1], 0
    drawn, odds = (
        np.zeros((len(keys), n_columns), np.int64),
        np.empty(most_pieces(len(query.marginal))),
    )
    for r, key in enumerate(keys):
        own = cells[min(r, len(cells) - 1)]
        if r < len(cells):
            n_found = _visit(trees, query, own, found, terms)[0]
            for i in range(1, n_found):
                terms[i] += terms[i - 1]
        product = found[_search(terms, 0, n_found - 1, uniform(key, -1) * terms[n_found - 1])]
        for j in range(n_columns):
            if own[j] >= 0:
                continue
            leaf, at, below = product * n_columns + j, query.offset[j], preferred
            if not _piece_posteriors(trees, query.marginal, below, at, leaf, -1, odds):
                below = query.allowed
                _piece_posteriors(trees, query.marginal, below, at, leaf, -1, odds)
            n_pieces = trees.start[leaf + 1] - trees.start[leaf]
            for k in range(1, n_pieces):
                odds[k] += odds[k - 1]
            target = uniform(key, 2 * j) * odds[n_pieces - 1]
            piece = trees.start[leaf] + _search(odds, 0, n_pieces - 1, target)
            first, last = trees.first[piece], trees.last[piece]
            target = below[at + first] + uniform(key, 2 * j + 1) * _between(below, at, first, last)
            drawn[r, j] = _search(below, at + first + 1, at + last + 1, target) - at - 1
    return drawn


@inline
def _search(upto: Array, low: int, high: int, target: float) -> int:
    """Return the first position from `low` to `high` at which `upto` exceeds `target`."""
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if upto[middle] > target else (middle + 1, high)
    return low


@kernel
def count_flows(
    trees: Trees, query: Query, cells: Array, row_weights: Array, tree_of: Array
) -> tuple[Array, Array]:
    """Return the expected rows of each product and of each piece. Every tree counts every row."""
    (found, terms), n_columns = _buffers(trees), cells.shape[1]
    products, pieces = np.zeros(len(trees.weights)), np.zeros(len(trees.share))
    odds = np.empty(most_pieces(len(query.marginal)))
    for r in range(len(cells)):
        n_found, totals = (
            _visit(trees, query, cells[r], found, terms)[0],
            np.zeros(len(trees.roots)),
        )
        for i in range(n_found):
            totals[tree_of[found[i]]] += terms[i]
        for i in range(n_found):
            if terms[i] == 0:
                continue
            flow = row_weights[r] * terms[i] / totals[tree_of[found[i]]]
            products[found[i]] += flow
            for j in range(n_columns):
                leaf, at, cell = found[i] * n_columns + j, query.offset[j], cells[r, j]
                if cell >= 0:
                    total = _piece_posteriors(
                        trees, query.marginal, query.allowed, at, leaf, cell, odds
                    )
                    for k in range(trees.start[leaf], trees.start[leaf + 1]):
                        pieces[k] += flow * odds[k - trees.start[leaf]] / total
    return products, pieces


@kernel
def sum_pieces(trees: Trees, j: int, n_columns: int, below: Array, marginal: Array) -> Array:
    """Return each of column j's leaves' probability of some events.

    `below` has for each event a column with the marginal's mass of it below each cell.
    """
    start, first, last, share = trees.start, trees.first, trees.last, trees.share
    out = np.zeros((len(trees.weights), below.shape[1]))
    for product in range(len(out)):
        leaf = product * n_columns + j
        total = _total(share, start[leaf], start[leaf + 1])
        for k in range(start[leaf], start[leaf + 1]):
            height = share[k] / total / _between(marginal, 0, first[k], last[k])
            for event in range(below.shape[1]):
                out[product, event] += height * (below[last[k] + 1, event] - below[first[k], event])
    return out


@kernel
def spread_flows(trees: Trees, j: int, n_columns: int, flows: Array, marginal: Array) -> Array:
    """Return the steps that `route` gives column j, from the flows of all products, by column."""
    start, first, last, share = trees.start, trees.first, trees.last, trees.share
    steps = np.zeros((len(marginal), flows.shape[1]))
    for product in range(len(flows)):
        leaf = product * n_columns + j
        total = _total(share, start[leaf], start[leaf + 1])
        for k in range(start[leaf], start[leaf + 1]):
            height = share[k] / total / _between(marginal, 0, first[k], last[k])
            rise, fall = steps[first[k]], steps[last[k] + 1]
            for r in range(flows.shape[1]):
                rise[r] += height * flows[product, r]
            for r in range(flows.shape[1]):
                fall[r] -= height * flows[product, r]
    return steps
