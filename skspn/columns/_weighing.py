"""Tell from a table and its weights whether they count rows or come from a survey."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skspn._utils import COUNTS, WEIGHT_TYPES, Array, Weighting, check_option
from skspn.columns._labels import factorize
from skspn.columns._parts import Part, Parts, Slices
from skspn.columns._table import Table, read_table

# Read as counts by mistake, weights this large would make an interval three times too narrow.
_LARGE_WEIGHT = 10
# A table of frequencies lists at least this share of its columns' combinations, if they are many.
# Were it sparser, most of its counts would be one.
_MIN_FILLED, _FEW_COMBINATIONS = 0.05, 1000
_FEW_VALUES = 30  # with more, a column of fractions that hardly repeat is a measurement


class _Sums(NamedTuple):
    total: float
    unit: float  # were they sampling weights
    has_fractions: bool
    n_rows: int
    n_ambiguous: int


def weigh(parts: Parts, weight_type: Any) -> tuple[Weighting, float]:
    """Return how the weights of all parts are to be read, and their total."""
    check_option("weight_type", weight_type, WEIGHT_TYPES)
    sums = parts.fold(partial(_sum, weight_type == "auto"), _add)
    if weight_type == "sampling" or (weight_type == "auto" and sums.has_fractions):
        return Weighting("sampling", sums.unit), sums.total
    if sums.n_ambiguous > sums.n_rows / 2:
        return Weighting("ambiguous", sums.unit), sums.total
    return COUNTS, sums.total


def read_weights(table: Table, weights: Array, weight_type: Any, y: Any = None) -> Weighting:
    """Return the same for a table in memory, whose rows may differ in their targets `y` too."""
    if y is not None and weights.max() >= _LARGE_WEIGHT:
        both = table.to_pandas().reset_index(drop=True), pd.DataFrame(y)
        table = read_table(pd.concat(both, axis=1, ignore_index=True))
    return weigh(Slices.weighted(table, weights, n_jobs=None), weight_type)[0]


def _sum(guess: bool, part: Part) -> _Sums:
    weights = part.weights
    has_fractions = bool((weights % 1).any())
    n_ambiguous = 0
    if guess and not has_fractions:
        n_large = int(np.count_nonzero(weights >= _LARGE_WEIGHT))
        if n_large and not _is_tabulation(part.table):
            n_ambiguous = n_large
    unit = Weighting.of(weights, "sampling").unit
    return _Sums(float(weights.sum()), unit, has_fractions, len(weights), n_ambiguous)


def _add(one: _Sums, other: _Sums) -> _Sums:
    total = one.total + other.total
    return _Sums(
        total,
        one.unit + (other.unit - one.unit) * (other.total / total),
        one.has_fractions or other.has_fractions,
        one.n_rows + other.n_rows,
        one.n_ambiguous + other.n_ambiguous,
    )


def _is_tabulation(table: Table) -> bool:
    """Say whether the rows could be the distinct combinations of a few values in each column."""
    n_combinations, codes = 1.0, []
    for j, name in enumerate(table.names):
        values = table.column(j)
        codes.append(factorize(name, values)[0])
        n_values = len(np.unique(codes[-1]))
        is_measured = values.dtype.kind == "f" and (values.dropna() % 1 != 0).any()
        if is_measured and n_values > max(len(table) / 2, _FEW_VALUES):
            return False
        n_combinations *= n_values
        if n_combinations > max(len(table) / _MIN_FILLED, _FEW_COMBINATIONS):
            return False
    return np.unique(codes, axis=1).shape[1] == len(table)
