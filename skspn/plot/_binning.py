"""The probability of each label or bin of a column, by the model and in the data."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from skspn._utils import Array
from skspn.columns import Column, LabelColumn, NumberColumn, read_table
from skspn.estimators import DensityEstimator

_TAIL = 0.002
_MAX_LABELS, _MAX_SPIKES = 20, 3
# With more mass than this in its spikes, they are all that there is to see of a column.
_MOSTLY_SPIKES = 0.95


def matching_cells(
    model: DensityEstimator, X: Any, names: list[Hashable], given: dict[Any, Any]
) -> list[Array]:
    """Return for each named column its observed cells, encoded, in the rows that meet `given`."""
    schema = model._model_.schema
    table = read_table(X)
    by_name = table.has_names and schema.has_names
    if not by_name and len(table.names) != len(schema.names):
        raise ValueError(f"X has {len(table.names)} columns; the model has {len(schema.names)}.")

    def encoded(j: int) -> Array:
        column = schema.columns[j]
        if by_name and column.name not in table.names:
            raise column.refuse("is not in X.")
        return column.encode(table.column(table.names.index(column.name) if by_name else j))

    meets = np.ones(len(table), bool)
    for j, allowed in schema.encode_conditions(given, as_evidence=True).items():
        meets &= allowed.contains(encoded(j))
    cells = (encoded(schema.position(name))[meets] for name in names)
    return [x[~np.isnan(x)] for x in cells]


def tabulate(
    model: DensityEstimator, name: Hashable, given: dict[Any, Any], x: Array, n_bins: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the shares of a column's labels or bins, and those of the spikes left out of them."""
    column = model._model_.schema.columns[model._model_.schema.position(name)]
    if isinstance(column, LabelColumn):
        bins = _labels(model.distribution(name, given), x)
        return bins, bins.iloc[:0]
    assert isinstance(column, NumberColumn)
    ends = column.encode(pd.Series(model.quantile(name, [_TAIL, 1 - _TAIL], given)))
    if ends[0] == ends[1]:
        bins = _points(model, column, given, x, ends[:1])
        # A real number that is given has no probability as an event, and yet it is certain.
        bins["model"] = bins["model"].replace(0.0, 1.0)
        return bins, bins.iloc[:0]

    atoms = column.spikes if column.discrete and column.type != "count" else column.atoms
    spikes = _points(model, column, given, x, atoms)
    if spikes["model"].sum() > _MOSTLY_SPIKES:
        return spikes, spikes.iloc[:0]
    heaviest = np.argsort(-spikes["model"].to_numpy(), kind="stable")[:_MAX_SPIKES]
    heaviest = np.sort(heaviest[spikes["model"].to_numpy()[heaviest] > _TAIL])
    atoms = atoms[heaviest]
    spikes = spikes.iloc[heaviest]

    edges = _edges(ends[0], ends[1], n_bins, column.discrete)
    intervals = pd.IntervalIndex.from_breaks(column.express(edges))
    shares = np.array([model.probability({name: interval}, given) for interval in intervals])
    shares = np.maximum(shares - _count(atoms, edges, spikes["model"]), 0)
    counts = _count(x[~np.isin(x, atoms)], edges)
    return _table(intervals, shares, counts, len(x)), spikes


def _labels(shares: pd.Series, codes: Array) -> pd.DataFrame:
    counts = np.bincount(codes.astype(np.intp), minlength=len(shares))[: len(shares)]
    table = _table(shares.index, shares.to_numpy(), counts, len(codes))
    if len(table) <= _MAX_LABELS:
        return table
    is_shown = table["model"].rank(method="first", ascending=False) < _MAX_LABELS
    rest = table[~is_shown].sum().to_frame(f"({(~is_shown).sum()} others)").T
    return pd.concat([table[is_shown], rest])


def _points(
    model: DensityEstimator, column: Column, given: dict[Any, Any], x: Array, points: Array
) -> pd.DataFrame:
    values = pd.Index(column.express(points))
    shares = np.array([model.probability({column.name: value}, given) for value in values], float)
    return _table(values, shares, (x == points[:, None]).sum(axis=1), len(x))


def _edges(lo: float, hi: float, n_bins: int, discrete: bool) -> Array:
    if not discrete:
        return np.unique(np.linspace(lo, hi, n_bins + 1))
    # Every bin holds as many whole numbers, or the picture would show a comb.
    width = max(round((hi - lo + 1) / n_bins), 1)
    return lo - 0.5 + width * np.arange(np.ceil((hi - lo + 1) / width) + 1)


def _count(x: Array, edges: Array, weights: Any = None) -> Array:
    """Count in bins that are closed on the right, as pandas' intervals are."""
    return np.bincount(np.searchsorted(edges, x), weights, len(edges) + 1)[1:-1]


def _table(index: pd.Index, shares: Array, counts: Array, n_cells: int) -> pd.DataFrame:
    table = pd.DataFrame({"model": shares}, index)
    return table.assign(data=counts / n_cells) if n_cells else table
