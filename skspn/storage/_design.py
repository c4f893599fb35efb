"""How classifiers of formats 1 and 2 turn a table into a matrix. No fit makes one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from skspn._utils import Array
from skspn._utils.codec import Form, attributes
from skspn._utils.loaded import optional, require
from skspn.columns import LabelColumn, Schema
from skspn.estimators import encoded_rows, sparse_rows
from skspn.learn import grid_of


@dataclass(frozen=True, eq=False)
class Design:
    """Labels become indicators, numbers are standardised, and a missing number takes the mean."""

    schema: Schema | None
    mean: Array | float
    centre: Array | float
    scale: Array | float

    def __call__(self, X: Any) -> Any:
        """Return the matrix."""
        if sparse.issparse(X) and not np.any(self.centre):
            return sparse.csr_matrix(sparse_rows(X).multiply(1 / self.scale))
        values = encoded_rows(X.toarray() if sparse.issparse(X) else X, self.schema)
        if self.schema is not None:
            values = np.column_stack([*map(_features, self.schema.columns, values.T)])
        return (np.where(np.isnan(values), self.mean, values) - self.centre) / self.scale


def _features(column: Any, x: Array) -> Array:
    if not isinstance(column, LabelColumn):
        return x
    grid = grid_of(column)
    cell = np.where(np.isnan(x), len(grid), grid.cells.locate(x))
    return (cell[:, None] == np.arange(len(grid) + 1)).astype(float)


def _read_design(schema: Any, mean: Any, centre: Any, scale: Any) -> Design:
    require(np.greater(scale, 0), "scale must be positive")
    return Design(optional("schema", schema, Schema), mean, centre, scale)


FORMS = [Form("design", Design, attributes("schema", "mean", "centre", "scale"), _read_design)]
