"""What a schema needs to know of a table's columns, in a form that merges across partitions."""

from collections.abc import Collection, Hashable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from skspn._utils import Array, Weighting, mid_ranks
from skspn.columns._column import refuse
from skspn.columns._holders import MIN_HOLDERS
from skspn.columns._infer import infer_type
from skspn.columns._labels import factorize, require_few_labels
from skspn.columns._parts import Part, Parts, Slices

# Past twice this many distinct numbers, neighbours are pooled into this many quantiles.
_QUANTILES = 2**15


class Tally(NamedTuple):
    """A column's distinct values, a missing one included, and their weights."""

    values: pd.Series
    weights: Array


class Census(NamedTuple):
    """The number of rows, and a tally of each column under its name."""

    n_rows: int
    tallies: dict[Hashable, Tally]


def take_census(parts: Parts, labels: Collection[Hashable]) -> Census:
    """Tally all columns. Those in `labels` keep every value, even if they hold numbers."""
    return parts.fold(partial(_of_part, labels), partial(_merged, labels))


def people_in(parts: Slices, weighting: Weighting) -> Iterable[Tally]:
    """Return each column's cells, and the people that each stands for: one, in a survey."""
    repeats = np.ones(len(parts.table)) if weighting.is_sampling else parts.weights
    return (Tally(parts.table.column(j), repeats) for j in range(len(parts.table.names)))


def _of_part(labels: Collection[Hashable], part: Part) -> Census:
    tallies = {
        name: _tally(name, part.table.column(j), part.weights, name in labels)
        for j, name in enumerate(part.table.names)
    }
    return Census(len(part.table), tallies)


def _merged(labels: Collection[Hashable], one: Census, other: Census) -> Census:
    tallies = {}
    for (name, a), b in zip(one.tallies.items(), other.tallies.values()):
        values = _joined(name, a.values, b.values)
        weights = np.r_[a.weights, b.weights]
        tallies[name] = _tally(name, values, weights, name in labels)
    return Census(one.n_rows + other.n_rows, tallies)


def _joined(name: Hashable, one: pd.Series, other: pd.Series) -> pd.Series:
    """Concatenate. Where Dask does not know the categories, each partition has its own."""
    if one.dtype == other.dtype or not one.dtype == "category" == other.dtype:
        return pd.concat([one, other], ignore_index=True)
    if not len(one.cat.categories) or not len(other.cat.categories):
        dtype = max(one.dtype, other.dtype, key=lambda dtype: len(dtype.categories))
        return _joined(name, one.astype(dtype), other.astype(dtype))
    try:
        return pd.Series(union_categoricals([one, other], sort_categories=True))
    except TypeError:
        raise refuse(
            name, "has categories that differ between partitions. Give it one CategoricalDtype."
        ) from None


def _tally(name: Hashable, values: pd.Series, weights: Array, keep_all: bool) -> Tally:
    codes = factorize(name, values)[0] + 1
    totals = np.bincount(codes, weights)
    example = np.empty(len(totals), np.intp)
    example[codes] = np.arange(len(codes))
    tally = Tally(values.iloc[example[totals > 0]].reset_index(drop=True), totals[totals > 0])
    is_long = len(totals) > 2 * _QUANTILES and not keep_all
    if is_long and (values.dtype.kind in "iufmM" or infer_type(name, tally.values) == "datetime"):
        return _pooled(tally)
    require_few_labels(name, len(totals) - 1)
    return tally


def _pooled(tally: Tally) -> Tally:
    """Let the middle value of each quantile stand for it.

    A common value fills a quantile of its own. The extremes, a missing value and one fraction
    stand alone too, because the column's range, its guard and its type depend on them.
    """
    values = tally.values.sort_values()
    weights = tally.weights[values.index]
    n_observed = values.count()
    alone = [*range(MIN_HOLDERS), *range(n_observed - MIN_HOLDERS, n_observed)]
    if values.dtype.kind == "f":
        x = values.to_numpy(float, na_value=np.nan)[:n_observed]
        alone.append(int(np.argmax(x != np.round(x))))
    cuts = np.flatnonzero(np.diff(np.floor(mid_ranks(weights[:n_observed]) * _QUANTILES))) + 1
    edges = np.unique(np.r_[cuts, alone, np.add(alone, 1), len(values)])
    kept = values.iloc[(edges[:-1] + edges[1:]) // 2]
    return Tally(kept.reset_index(drop=True), np.add.reduceat(weights, edges[:-1]))
