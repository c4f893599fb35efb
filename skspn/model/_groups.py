"""Answers for each group of rows, as ``groupby`` gives them."""

import math
from typing import Any

import numpy as np
import pandas as pd

from skspn.circuit import IntervalSet, Marginal
from skspn.columns import LabelColumn, LargeIntegerColumn, NumberColumn, TimeColumn
from skspn.model._evidence import Evidence
from skspn.model._table_model import TableModel

_N_BANDS = 5  # of a column of numbers, unless it has few enough values for a group each
_MAX_VALUES, _MAX_GROUPS = 32, 100_000


def groups_of(
    model: TableModel, keys: Any, parameter: str
) -> tuple[pd.Index, dict[int, list[IntervalSet]]]:
    """Return the names of all combinations of some columns' groups, and each column's groups."""
    positions = model.schema.positions(keys)
    if not positions or len(set(positions)) < len(positions):
        raise ValueError(
            f"{parameter} must name at least one column, and none twice; got {keys!r}."
        )
    names, groups = zip(*(_groups(model, j) for j in positions))
    if (size := math.prod(map(len, groups))) > _MAX_GROUPS:
        raise ValueError(
            f"{parameter} makes {size:,} groups, past the limit of {_MAX_GROUPS:,}. Name fewer "
            "columns, or those with fewer labels."
        )
    index = names[0] if len(names) == 1 and parameter == "by" else pd.MultiIndex.from_product(names)
    return index, dict(zip(positions, groups))


def _groups(model: TableModel, j: int) -> tuple[pd.Index, list[IntervalSet]]:
    column = model.schema.columns[j]
    if isinstance(column, LabelColumn):
        x = np.arange(len(column.labels), dtype=float)
        names = column.labels
    else:
        assert isinstance(column, NumberColumn)
        low, high = column.extremes
        if not (column.discrete and high - low < _MAX_VALUES):
            return _bands(model, column, j)
        x = np.arange(low, high + 1)
        names = pd.Index(column.decode(x))
    return names.rename(column.name), [IntervalSet.of_values([value], discrete=True) for value in x]


def _bands(model: TableModel, column: NumberColumn, j: int) -> tuple[pd.Index, list[IntervalSet]]:
    """Cut at the model's quantiles, rounded to the column's precision. The outer bands are open."""
    nothing = Evidence.read(model, None, n_jobs=None)
    levels = np.arange(1, _N_BANDS) / _N_BANDS
    edges = nothing.quantiles(Marginal(model.circuit, j, {}), levels[None])[0]
    edges = np.unique(column.rounded(edges, None, realistic=True))
    edges = np.unique(column.encode(pd.Series(column.express(edges))))
    bands = IntervalSet.bins(edges, column.discrete)
    ends = np.r_[-np.inf, edges, np.inf]
    if isinstance(column, TimeColumn | LargeIntegerColumn):
        # These have no infinity, so their names end at the training range.
        ends[0] = min(column.extremes[0], edges[0]) - 1
        ends[-1] = max(column.extremes[1], edges[-1] + 1)
    names = pd.IntervalIndex.from_breaks(column.express(ends), name=column.name)
    return names, [bands[i : i + 1] for i in range(len(bands))]
