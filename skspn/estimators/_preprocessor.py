"""Any table as the matrix of its columns' own values, for the default predictors of labels."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import ndtri
from sklearn.utils import check_array

from skspn._utils import Array
from skspn.autoencoding import Values, merge_repeats
from skspn.columns import Schema, infinity_in, read_table, tally
from skspn.estimators._validation import densify

_LEVELS = np.linspace(0, 1, 33)  # of the quantiles between which ranks are interpolated
_TAIL = 0.005  # no value's rank counts as more extreme


@dataclass(frozen=True, eq=False)
class Preprocessor:
    """The `values` of a table, with numbers as normal scores, which no skew distorts."""

    schema: Schema | None  # None if every column holds numbers
    values: Values
    curves: Array  # (n_numbers, 2, n_levels): quantiles of each number, and their scores

    @classmethod
    def fit(cls, X: Any, weights: Array) -> Preprocessor | SparseScaler:
        """Learn the columns from rows with positive weights. A sparse matrix is only scaled."""
        if sparse.issparse(X):
            largest = abs(sparse_rows(X)).max(axis=0).toarray().ravel()
            return SparseScaler(np.where(largest > 0, largest, 1))
        table = read_table(X)
        schema = Schema.fit(table, weights) if table.numbers() is None else None
        rows = encoded_rows(X, schema)
        distinct, weights = merge_repeats(weights, rows)
        values = Values.fit(schema.columns if schema else (), rows[distinct], weights)
        curves = np.empty((len(values.numbers), 2, len(_LEVELS)))
        for curve, k in zip(curves, values.numbers):
            cells = (rows[distinct, values.column[k]] - values.mean[k]) / values.scale[k]
            curve[:] = _normal_scores(*tally(cells, weights))
        return cls(schema, values, curves)

    def __call__(self, X: Any) -> Array:
        """Return the matrix."""
        features = self.values.features(encoded_rows(densify(X), self.schema))
        for curve, k in zip(self.curves, self.values.numbers):
            features[:, k] = np.interp(features[:, k], *curve)
        return features


@dataclass(frozen=True, eq=False)
class SparseScaler:
    """Divides each column by its `largest` size in training."""

    largest: Array

    def __call__(self, X: Any) -> Any:
        """Return a sparse matrix."""
        return sparse.csr_matrix(sparse_rows(X).multiply(1 / self.largest))


def encoded_rows(X: Any, schema: Schema | None) -> Array:
    """Return a table as floats, with NaN for a missing cell."""
    table = read_table(X)
    if schema is not None:
        return schema.encode(table)[0]
    rows = table.numbers()
    rows = check_array(X, dtype=float, ensure_all_finite=False) if rows is None else rows
    for j in np.flatnonzero(np.isinf(rows).any(axis=0))[:1]:
        raise infinity_in(table.names[j])
    return rows


def sparse_rows(X: Any) -> Any:
    """Return floats with 32-bit indices, and zero for a missing cell."""
    X = check_array(X, "csr", dtype=float, ensure_all_finite="allow-nan", input_name="X")
    X = sparse.csr_matrix(X)
    return sparse.csr_matrix((np.nan_to_num(X.data), X.indices, X.indptr), X.shape)


def _normal_scores(values: Array, totals: Array) -> tuple[Array, Array]:
    """Return some quantiles, and the standardised normal scores of their middle ranks."""
    shares = totals / totals.sum()
    scores = ndtri(np.clip(np.cumsum(shares) - shares / 2, _TAIL, 1 - _TAIL))
    scores -= shares @ scores
    knots = np.searchsorted(np.cumsum(shares)[:-1], _LEVELS)
    return values[knots], scores[knots] / (np.sqrt(shares @ scores**2) or 1)
