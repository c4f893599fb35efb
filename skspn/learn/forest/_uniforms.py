"""The leaves of a density tree, each as a few pieces of its column's marginal.

A leaf has only a few rows. A value that is common nearby stays as it is, and the other numbers are
spread over ranges of ranks with their mean and variance, so that no trend is flattened. Pseudo-rows
from an ancestor, and fewer from the whole column, fill the rest. Nothing leaves the leaf's splits.
"""

import math
from typing import NamedTuple

import numpy as np

from skspn._utils import Array, inline, kernel
from skspn.circuit import most_pieces
from skspn.learn._data import DataArrays
from skspn.learn.forest._tree import Partition

# The ancestor is the nearest with so many rows, of which at most so many are read.
_ANCESTOR_ROWS, _ANCESTOR_SAMPLE = 50, 128
# A value is common if it has this share of the ancestor's rows within the leaf's splits. A number
# needs some rows more, since it has neighbours to stand for it, unless its cell is heavy anyway.
_COMMON_LABEL, _COMMON_NUMBER, _EXTRA_ROWS, _HEAVY_CELL = 0.03, 0.25, 2, 0.15
# Two nested ranges are about as good as a normal curve: their reaches in standard deviations, and
# the wide one's share. The ancestor's numbers get one range.
_NARROW, _WIDE, _WIDE_SHARE, _ANCESTOR_REACH = 1.39, 2.7, 0.25, 2.0
_NUDGE = 1e-7  # among cells of equal mass, rounding would decide where a range ends


class Smoothing(NamedTuple):
    """How far a leaf is from the plain distribution of its rows."""

    from_ancestor: float  # pseudo-rows
    from_marginal: float
    spread: float  # the share of a lone number that goes to the ranges


@kernel
def fit_pieces(
    data: DataArrays,
    weights: Array,
    tree: Partition,
    leaves: Array,
    below: Array,
    offset: Array,
    smoothing: Smoothing,
) -> tuple[Array, Array]:
    """Return where each leaf's pieces start, and a row (first, last, share) for each piece.

    `below` holds the marginal's mass below each cell, with column j from ``offset[j]`` on.
    """
    n_columns, n = len(data.cells), 0
    start, pieces = (
        np.zeros(len(leaves) * n_columns + 1, np.int32),
        np.empty((most_pieces(len(below)), 3), np.float32),
    )
    is_open, counts = np.empty(len(below), np.bool_), np.zeros((2, len(below)))
    for p, leaf in enumerate(leaves):
        ancestor = _confine(tree, leaf, offset, is_open)
        rows = tree.order[tree.begin[leaf] : tree.end[leaf]]
        near = tree.order[tree.begin[ancestor] : tree.end[ancestor]]
        for j in range(n_columns):
            if n + most_pieces(data.n_cells[j]) > len(pieces):
                pieces = _doubled(pieces)
            own = slice(offset[j], offset[j + 1])
            n = _fit_leaf(
                data.cells[j],
                data.is_ordered[j],
                weights,
                rows,
                near,
                below[own],
                is_open[own],
                counts,
                smoothing,
                pieces,
                n,
            )
            start[p * n_columns + j + 1] = n
    return start, pieces[:n]


@inline
def _confine(tree: Partition, leaf: int, offset: Array, is_open: Array) -> int:
    """Mark the cells that a leaf's splits leave it, and return its ancestor."""
    for c in range(len(is_open)):
        is_open[c] = True
    for stop in offset[1:]:
        is_open[stop - 1] = False  # a missing value
    node, ancestor = leaf, -1
    while tree.parent[node] >= 0:
        parent = tree.parent[node]
        at, stop = offset[tree.column[parent]], offset[tree.column[parent] + 1]
        low, high, is_first = (
            at + tree.low[parent],
            at + tree.high[parent],
            tree.child[parent] == node,
        )
        for c in range(at, stop):
            is_open[c] &= (low <= c <= high) == is_first
        if ancestor < 0 and tree.weight[parent] >= _ANCESTOR_ROWS:
            ancestor = parent
        node = parent
    return max(ancestor, 0)


@inline
def _fit_leaf(
    cells: Array,
    is_ordered: bool,
    weights: Array,
    rows: Array,
    near: Array,
    below: Array,
    is_open: Array,
    counts: Array,
    smoothing: Smoothing,
    pieces: Array,
    n: int,
) -> int:
    """Append one leaf's pieces after the first `n`, and return how many there are then."""
    low, high = 0, len(below) - 2
    while not is_open[low]:
        low += 1
    while not is_open[high]:
        high -= 1
    if low == high:
        return _append(pieces, n, low, low, 1.0)
    _count(cells, weights, rows, 1, is_open, counts[0])
    n_near = _count(cells, weights, near, 1 + len(near) // _ANCESTOR_SAMPLE, is_open, counts[1])
    common = _EXTRA_ROWS + n_near * _COMMON_NUMBER if is_ordered else n_near * _COMMON_LABEL
    lone, all_own, uncommon = (0.0, 0.0, 0.0), (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)
    rest = smoothing.from_marginal + smoothing.from_ancestor * (n_near == 0)
    for c in range(low, high + 1):
        own, nearby, rank = counts[0, c], counts[1, c], (below[c] + below[c + 1]) / 2
        if own == 0 and nearby == 0:
            continue
        counts[0, c] = counts[1, c] = 0.0
        borrowed = smoothing.from_ancestor * nearby / n_near if nearby else 0.0
        all_own = _tally(all_own, own, rank)
        if nearby < common and below[c + 1] - below[c] < _HEAVY_CELL:
            uncommon, borrowed = _tally(uncommon, borrowed, rank), 0.0
            if is_ordered:
                moved = smoothing.spread * min(own, 1 / own) if own else 0.0
                lone, own = _tally(lone, moved, rank), own - moved
        n = _append(pieces, n, c, c, own + borrowed)
    if is_ordered:
        if lone[0] > 0:
            mean, std = _moments(lone)[0], _moments(all_own)[1]
            n = _append_range(
                pieces,
                n,
                below,
                low,
                high,
                mean,
                _NARROW * std,
                lone[0] * (1 - _WIDE_SHARE),
            )
            n = _append_range(pieces, n, below, low, high, mean, _WIDE * std, lone[0] * _WIDE_SHARE)
        if uncommon[0] > 0:
            mean, std = _moments(uncommon)
            n = _append_range(pieces, n, below, low, high, mean, _ANCESTOR_REACH * std, uncommon[0])
    else:
        rest += uncommon[0]
    open_mass, first = 0.0, low
    for c in range(low, high + 1):
        open_mass += is_open[c] * (below[c + 1] - below[c])
    for c in range(low, high + 1):
        if not is_open[c]:
            first = c + 1
        elif not is_open[c + 1]:
            n = _append(pieces, n, first, c, rest * (below[c + 1] - below[first]) / open_mass)
    return n


@inline
def _count(
    cells: Array, weights: Array, rows: Array, step: int, is_open: Array, counts: Array
) -> float:
    total = 0.0
    for r in range(0, len(rows), step):
        cell = cells[rows[r]]
        counts[cell] += weights[rows[r]] * is_open[cell]
        total += weights[rows[r]] * is_open[cell]
    return total


@inline
def _tally(sums: tuple[float, float, float], weight: float, x: float) -> tuple[float, float, float]:
    return sums[0] + weight, sums[1] + weight * x, sums[2] + weight * x * x


@inline
def _moments(sums: tuple[float, float, float]) -> tuple[float, float]:
    mean = sums[1] / sums[0]
    return mean, math.sqrt(max(sums[2] / sums[0] - mean**2, 0.0))


@inline
def _append_range(
    pieces: Array,
    n: int,
    below: Array,
    low: int,
    high: int,
    rank: float,
    reach: float,
    share: float,
) -> int:
    """Append the cell that holds `rank`, with those whose middles are within `reach` of it."""
    first, last, rank = low, high, rank + _NUDGE
    while (
        first < high
        and below[first + 1] <= rank
        and below[first] + below[first + 1] < 2 * (rank - reach)
    ):
        first += 1
    while (
        last > first and below[last] > rank and below[last] + below[last + 1] > 2 * (rank + reach)
    ):
        last -= 1
    return _append(pieces, n, first, last, share)


@inline
def _append(pieces: Array, n: int, first: int, last: int, share: float) -> int:
    pieces[n, 0], pieces[n, 1], pieces[n, 2] = first, last, share
    return n + (pieces[n, 2] > 0)


@inline
def _doubled(pieces: Array) -> Array:
    larger = np.empty((2 * len(pieces), 3), np.float32)
    for i in range(len(pieces)):
        for k in range(3):
            larger[i, k] = pieces[i, k]
    return larger
