"""Grow one density tree: split the rows on a column's value, for what it tells of the rest.

A tree may instead have a `Target`, and then only that counts. A column must be complete, or else
lack every cell.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from skspn._utils import Array, inline, kernel
from skspn.circuit import uniform
from skspn.learn._data import DataArrays

# A split is the best of a few random ones. More would make the trees alike, and their mean worse.
_N_CANDIDATES, _N_ATTEMPTS = 8, 32
# A split is scored on at most so many rows and columns, drawn at random.
_SCORED_ROWS, _SCORED_COLUMNS = 512, 32
_MAX_QUANTILES, _ROOT_ROWS_A_QUANTILE = 8, 1.5  # few rows support few bins
_MAX_BINS = 32  # further labels share them
# A target costs one column to score, and most features say little of it, so it gets more tries.
_N_AIMED_CANDIDATES, _N_AIMED_ATTEMPTS = 16, 64


class Partition(NamedTuple):
    """A tree's nodes, as in `Trees`. Node i has the rows ``order[begin[i]:end[i]]``."""

    column: Array
    low: Array
    high: Array
    child: Array
    parent: Array
    begin: Array
    end: Array
    weight: Array
    order: Array


class Target(NamedTuple):
    """What a tree is to tell about: a number or a label's code for each row."""

    y: Array
    is_label: bool
    features: Array  # the columns to split on; one that is listed twice is tried twice as often


WHOLE_ROW = Target(np.empty(0), False, np.empty(0, np.int64))


class _Binned(NamedTuple):
    """Some columns of a node's scored rows, in bins. An empty column has the bin `_MAX_BINS`."""

    columns: Array  # all columns, the scored ones first
    n_bins: Array
    bin_of: Array  # (n_scored, n_cells)
    codes: Array  # (n_scored, n_rows)
    varying: Array  # those with several bins


@kernel
def grow_tree(
    data: DataArrays, weights: Array, order: Array, least: float, key: np.uint64, target: Target
) -> Partition:
    """Split until no candidate leaves `least` rows on both sides. `order` lists them shuffled."""
    nodes, weight = np.zeros((7, 2 * len(order)), np.int32), np.zeros(2 * len(order))
    column, low, high, child = nodes[0], nodes[1], nodes[2], nodes[3]
    parent, begin, end = nodes[4], nodes[5], nodes[6]
    parent[0], end[0], weight[0] = -1, len(order), _total(weights, order)
    binned, draws = _scratch(data.n_cells), np.zeros(1, np.int64)
    node, n = 0, 1
    while node < n:
        column[node], rows = -1, order[begin[node] : end[node]]
        if weight[node] >= 2 * least:
            scored, wanted = rows[:_SCORED_ROWS], least / weight[node]
            if len(target.y):
                j, first, last = _aimed_split(data, scored, weights, target, wanted, key, draws)
            else:
                j, first, last = _best_split(data, scored, weights, binned, wanted, key, draws)
            if j >= 0:
                n_inside, next_cell = _partition(data.cells[j], rows, first, last)
                column[node], low[node], high[node] = j, first, last
                if data.is_ordered[j]:  # the cells between the two sides are shared out
                    middle = (last + next_cell - (uniform(key, -1 - node) < 0.5)) // 2
                    high[node] = min(middle, next_cell - 1)
                child[node], parent[n], parent[n + 1] = n, node, node
                begin[n], end[n] = begin[node], begin[node] + n_inside
                begin[n + 1], end[n + 1] = end[n], end[node]
                weight[n], weight[n + 1] = (
                    _total(weights, rows[:n_inside]),
                    _total(weights, rows[n_inside:]),
                )
                n += 2
        node += 1
    return Partition(
        column[:n], low[:n], high[:n], child[:n], parent[:n], begin[:n], end[:n], weight[:n], order
    )


@kernel
def leaves_of(tree: Partition, cells: Array, rows: Array) -> Array:
    """Return the node at which each of these rows ends."""
    leaves = np.zeros(len(rows), np.int64)
    for r, row in enumerate(rows):
        node = 0
        while tree.column[node] >= 0:
            is_inside = tree.low[node] <= cells[tree.column[node], row] <= tree.high[node]
            node = tree.child[node] + (not is_inside)
        leaves[r] = node
    return leaves


@inline
def _best_split(
    data: DataArrays,
    rows: Array,
    weights: Array,
    binned: _Binned,
    least_share: float,
    key: np.uint64,
    draws: Array,
) -> tuple[int, int, int]:
    """Return the column and the cells of the candidate that tells most of the other columns."""
    varying = binned.varying[: _bin_columns(data, rows, weights, binned, key, draws)]
    sides, table = np.empty(len(rows), np.int64), np.empty((2, _MAX_BINS + 1))
    best, most, n_tried, total = (-1, 0, 0), -1.0, 0, _total(weights, rows)
    for _ in range(_N_ATTEMPTS if len(varying) else 0):
        k = varying[int(_next(key, draws) * len(varying))]
        j = binned.columns[k]
        low, high, inside, outside = _candidate(data, j, rows, weights, sides, key, draws)
        if min(inside, outside) * (1 + 1e-12) < least_share * total:
            continue
        gain = 0.0
        for other in varying:
            if other != k:
                codes, n_bins = binned.codes[other], binned.n_bins[other]
                excess = _dependence(codes, n_bins, sides, rows, weights, table[0], table[1])
                gain += max(excess, 0.0)
        # As by a gain ratio, a small group with a sharp definition gets a better chance.
        gain /= math.sqrt(inside * outside) / total
        if gain > most:
            best, most = (j, low, high), gain
        n_tried += 1
        if n_tried == _N_CANDIDATES:
            break
    return best


@inline
def _aimed_split(
    data: DataArrays,
    rows: Array,
    weights: Array,
    target: Target,
    least_share: float,
    key: np.uint64,
    draws: Array,
) -> tuple[int, int, int]:
    """Return the candidate that most lowers the variance of the target, or of its indicators."""
    bins, amounts = np.zeros(len(rows), np.int64), np.empty(len(rows))
    sides, sums = np.empty(len(rows), np.int64), np.empty((2, _MAX_BINS))
    best, most, n_tried, total = (-1, 0, 0), -1.0, 0, _total(weights, rows)
    n_bins, varies = 1, len(rows) == _SCORED_ROWS  # a sample may miss a rare class
    for r, row in enumerate(rows):
        offset = target.y[row] - target.y[rows[0]]
        bins[r] = int(target.y[row]) % _MAX_BINS if target.is_label else 0
        amounts[r] = weights[row] * (1.0 if target.is_label else offset)
        n_bins, varies = max(n_bins, bins[r] + 1), varies or offset != 0
    for _ in range(_N_AIMED_ATTEMPTS if varies and len(target.features) else 0):
        j = target.features[int(_next(key, draws) * len(target.features))]
        low, high, inside, outside = _candidate(data, j, rows, weights, sides, key, draws)
        if min(inside, outside) * (1 + 1e-12) < least_share * total:
            continue
        for b in range(n_bins):
            sums[0, b] = sums[1, b] = 0.0
        for r in range(len(rows)):
            sums[sides[r], bins[r]] += amounts[r]
        gain = 0.0
        for b in range(n_bins):
            gain += inside * outside * (sums[0, b] / inside - sums[1, b] / outside) ** 2
        if gain > most:
            best, most = (j, low, high), gain
        n_tried += 1
        if n_tried == _N_AIMED_CANDIDATES:
            break
    return best


@inline
def _candidate(
    data: DataArrays,
    j: int,
    rows: Array,
    weights: Array,
    sides: Array,
    key: np.uint64,
    draws: Array,
) -> tuple[Any, Any, float, float]:
    """Take a random row's value as a threshold, or as a label to set apart, and fill `sides`.

    Return the cells of the first side, and the weight of both.
    """
    cells = data.cells[j]
    high = np.int64(cells[rows[int(_next(key, draws) * len(rows))]])
    low, inside, outside = 0 if data.is_ordered[j] else high, 0.0, 0.0
    for r, row in enumerate(rows):
        sides[r] = not low <= cells[row] <= high
        inside += weights[row] * (sides[r] == 0)
        outside += weights[row] * (sides[r] == 1)
    return low, high, inside, outside


@inline
def _partition(cells: Array, rows: Array, low: int, high: int) -> tuple[int, int]:
    """Move the rows inside a split to the front; return their number and the others' least cell."""
    outside, n_inside, n_outside, next_cell = np.empty(len(rows), np.int64), 0, 0, 2**16
    for row in rows:
        is_inside = low <= cells[row] <= high
        if not is_inside:
            next_cell = min(next_cell, cells[row])
        rows[n_inside] = outside[n_outside] = row
        n_inside += is_inside
        n_outside += not is_inside
    for i in range(n_outside):
        rows[n_inside + i] = outside[i]
    return n_inside, next_cell


@inline
def _scratch(n_cells: Array) -> _Binned:
    n, most_cells = min(len(n_cells), _SCORED_COLUMNS), 0
    for size in n_cells:
        most_cells = max(most_cells, size)
    bin_of, codes = np.empty((n, most_cells + 1), np.uint8), np.empty((n, _SCORED_ROWS), np.uint8)
    return _Binned(
        np.arange(len(n_cells)), np.empty(n, np.int64), bin_of, codes, np.empty(n, np.int64)
    )


@inline
def _bin_columns(
    data: DataArrays, rows: Array, weights: Array, binned: _Binned, key: np.uint64, draws: Array
) -> int:
    """Fill `binned` for randomly drawn columns, and return how many of them vary."""
    columns, counts, n_varying = binned.columns, np.zeros(binned.bin_of.shape[1]), 0
    for k in range(len(binned.n_bins)):
        other = k + int(_next(key, draws) * (len(columns) - k))
        columns[k], columns[other] = columns[other], columns[k]
        j, bin_of, codes = columns[k], binned.bin_of[k], binned.codes[k]
        binned.n_bins[k] = _bin(
            data.cells[j], data.n_cells[j], data.is_ordered[j], rows, weights, counts, bin_of, codes
        )
        binned.varying[n_varying] = k
        n_varying += binned.n_bins[k] > 1
    return n_varying


@inline
def _bin(
    cells: Array,
    n_cells: int,
    is_ordered: bool,
    rows: Array,
    weights: Array,
    counts: Array,
    bin_of: Array,
    codes: Array,
) -> int:
    """Give the rows' labels or quantiles a bin each, and return how many. `counts` stays zero."""
    lowest, highest, total = n_cells, 0, 0.0
    for row in rows:
        if cells[row] < n_cells:
            counts[cells[row]] += weights[row]
            total += weights[row]
            lowest, highest = min(lowest, cells[row]), max(highest, cells[row])
    for c in range(n_cells + 1):
        bin_of[c] = _MAX_BINS
    n_quantiles = min(max(int(math.sqrt(total) / _ROOT_ROWS_A_QUANTILE), 2), _MAX_QUANTILES)
    n_bins, below, previous = 0, 0.0, -1
    for c in range(lowest, highest + 1):
        if counts[c] > 0:
            group = int((below + counts[c] / 2) * n_quantiles / total) if is_ordered else c
            n_bins += group != previous
            bin_of[c] = (n_bins - 1) % _MAX_BINS
            below, previous, counts[c] = below + counts[c], group, 0.0
    for r, row in enumerate(rows):
        codes[r] = bin_of[cells[row]]
    return min(n_bins, _MAX_BINS)


@inline
def _dependence(
    codes: Array,
    n_bins: int,
    sides: Array,
    rows: Array,
    weights: Array,
    inside: Array,
    outside: Array,
) -> float:
    """Return Pearson's statistic of the sides against a column's bins, less its mean by chance."""
    for b in range(n_bins):
        inside[b] = outside[b] = 0.0
    for r, row in enumerate(rows):
        inside[codes[r]] += weights[row] * (sides[r] == 0)
        outside[codes[r]] += weights[row] * (sides[r] == 1)
    n_inside, total = 0.0, 0.0
    for b in range(n_bins):
        n_inside += inside[b]
        total += inside[b] + outside[b]
    if not 0 < n_inside < total:
        return 0.0
    p, statistic = n_inside / total, 1.0
    for b in range(n_bins):
        n = inside[b] + outside[b]
        statistic += (inside[b] - p * n) ** 2 / (n * p * (1 - p)) - 1 if n > 0 else 0.0
    return statistic


@inline
def _next(key: np.uint64, draws: Array) -> float:
    """Return the next random number of the stream `key`, and count it."""
    draws[0] += 1
    return uniform(key, draws[0] - 1)


@inline
def _total(weights: Array, rows: Array) -> float:
    total = 0.0
    for row in rows:
        total += weights[row]
    return total
