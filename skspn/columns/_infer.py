"""Decide each column's type."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from skspn._utils import Array, warn
from skspn.columns._advice import column_advice
from skspn.columns._column import Column
from skspn.columns._labels import LabelColumn, factorize, holds_bits
from skspn.columns._large_integers import (
    MAX_INFERRED_SPAN,
    LargeIntegerColumn,
    are_large_and_close,
    lose_digits,
)
from skspn.columns._numbers import NumberColumn, as_floats, decimal_places, infinity_in
from skspn.columns._precision import MAX_COUNT
from skspn.columns._times import TimeColumn, kind_of, time_kind

_NUMBER_KINDS = ("integer", "floating", "mixed-integer-float", "decimal", "complex")


def fit_column(
    name: Hashable,
    values: pd.Series,
    weights: Array,
    declared: str | None,
    advise: bool = True,
    n_rows: int = 0,
) -> Column:
    """Return the column of the declared type, or of the type that its values suggest.

    If `values` are only the distinct ones, `n_rows` says how many rows they stand for.
    """
    if values.dtype == object:
        factorize(name, values)  # refuses cells that are not single values
    type = declared or infer_type(name, values)
    column: Column
    if type == "datetime" or (type == "continuous" and time_kind(values)):
        column = TimeColumn.from_values(name, values, weights, inferred=type == "datetime")
    elif type in ("count", "continuous") and _needs_origin(values, declared):
        column = LargeIntegerColumn.from_values(name, type, values, weights, declared is None)
    elif type in ("count", "continuous"):
        x = as_floats(name, values)
        places = decimal_places(values) if np.isfinite(x[~np.isnan(x)]).all() else None
        column = NumberColumn.fit(
            name, type, x, values.dtype, weights, declared is None, decimal_places=places
        )
        is_integer = declared is None and type == "continuous" and kind_of(values) == "integer"
        if is_integer and column.observed_values and lose_digits(values):
            # Keys that recur, such as hashes: a sample must give back the very same ones.
            return fit_column(name, values, weights, "categorical", advise, n_rows)
    else:
        column = LabelColumn.fit(
            name, type, values, weights, declared is None, n_rows or len(values)
        )
        if column.is_numeric and np.isinf(column.labels.to_numpy(float)).any():
            raise infinity_in(name)
    if advise and (advice := column_advice(column, values, weights, declared)):
        warn(f"Column {name!r} {advice}")
    return column.hashed() if isinstance(column, LabelColumn) and column.identifies else column


def infer_type(name: Hashable, values: pd.Series) -> str:
    """Return the type that a column has unless the user declares another."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return "ordinal" if values.dtype.ordered else "categorical"
    if holds_bits(values):
        return "categorical"
    if kind_of(values) not in _NUMBER_KINDS:
        return "datetime" if time_kind(values) else "categorical"
    x = as_floats(name, values)
    x = x[~np.isnan(x)]
    if not len(x) or not np.array_equal(x, np.round(x)):
        return "continuous"
    if np.abs(x).max() > MAX_COUNT:
        return "count" if _needs_origin(values, None) else "continuous"
    return "categorical" if x.min() >= 0 and x.max() <= 1 else "count"


def _needs_origin(values: pd.Series, declared: str | None) -> bool:
    max_span = MAX_COUNT if declared == "count" else MAX_INFERRED_SPAN
    return kind_of(values) == "integer" and are_large_and_close(values, max_span)
