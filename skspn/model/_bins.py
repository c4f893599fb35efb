"""The bins in which a column's distribution is shown."""

import numpy as np
import pandas as pd

from skspn._utils import Array
from skspn.circuit import IntervalSet, Marginal
from skspn.columns import Column, LabelColumn, TimeColumn

_MAX_INTEGERS = 10_000
_TAIL = 1e-12


def bins_of(column: Column, marginal: Marginal) -> tuple[IntervalSet, pd.Index, slice]:
    """Return bins that cover the line, the names of those to show, and which those are."""
    if isinstance(column, LabelColumn):
        n_labels = len(column.labels)
        return IntervalSet.bins(np.arange(n_labels), discrete=True), column.labels, slice(n_labels)
    lo, hi = marginal.extent(_TAIL)
    if column.type == "count" and hi - lo < _MAX_INTEGERS:
        integers = np.arange(int(lo), int(hi) + 1)
        names = pd.Index([int(value) for value in column.express(integers)])
        return IntervalSet.bins(integers[:-1], discrete=True), names, slice(None)
    edges = _edges(column, marginal)
    margin = max(np.ptp(edges) / len(edges), column.grid.step if column.grid else 0, 2e-6)
    lo = min(lo, edges[0] - margin)
    hi = max(hi, edges[-1] + margin)
    ends = column.express(np.r_[np.floor(lo) if column.discrete else lo, edges, hi])
    return IntervalSet.bins(edges, column.discrete), pd.IntervalIndex.from_breaks(ends), slice(None)


def _edges(column: Column, marginal: Marginal) -> Array:
    """Return the grid's edges, so that a spike has a bin of its own; without one, even steps."""
    if column.grid is not None:
        edges = column.grid.cells.hi[:-1]
        if isinstance(column, TimeColumn) and not column.discrete:  # no finer than a tick
            rate = column.clock.rate
            edges = (np.round(edges * rate) - column.grid.is_atom[1:]) / rate
        elif column.axis and not column.discrete:  # no finer than a double
            edges = column.axis.position(column.axis.value(edges))
        return np.unique(edges)
    edges = np.linspace(*marginal.extent(1e-4), 101)
    return np.unique(np.floor(edges)) if column.discrete else edges
