"""The rows that a belief network's chains run on, from a weighted table, and the limits on them."""

import hashlib
from typing import Any, NamedTuple, Self

import numpy as np

from skspn._utils import Array, check_weights
from skspn.belief import MAX_CELLS, Encoding, Labels
from skspn.columns import LabelColumn, Schema, Table, read_weights

# A network is a dense matrix over its units, and a chain holds each unit's value in each row.
_MAX_COLUMNS, _MAX_VALUES = 2_000, 25_000_000


def weigh(table: Table, sample_weight: Any, weight_type: str) -> tuple[Table, Array]:
    """Return the rows that have a weight, and how many rows each is worth."""
    weights = check_weights(sample_weight, len(table))
    if not weights.all():
        table = table[np.flatnonzero(weights)]
        weights = weights[weights > 0]
    return table, read_weights(table, weights, weight_type).scaled(weights)


def counted(schema: Schema, table: Table, weights: Array) -> Schema:
    """Return the schema having counted who holds each value. A case of a survey is one person."""
    repeats = np.ones(len(table)) if (weights % 1).any() else weights
    cells = ((table.column(j), repeats) for j in range(len(table.names)))
    return schema.counting(cells, are_new=False)


def require_room(n_rows: float, n_columns: int, max_hidden_units: int, weighted: bool) -> None:
    """Refuse more than the chains can hold."""
    if n_columns > _MAX_COLUMNS:
        raise ValueError(
            f"X has {n_columns:,} columns, past CIBPBeliefNetwork's limit of {_MAX_COLUMNS:,}, in "
            "which each common label counts as one. Select some, or reduce them with PCA."
        )
    if n_rows > (most := _MAX_VALUES // (n_columns + max_hidden_units)):
        found, cure = "X has", "Fit it to a sample of the rows, or lower max_hidden_units."
        if weighted:
            found = "sample_weight counts"
            cure = "Scale it down or, if it holds a survey's weights, set weight_type='sampling'."
        raise ValueError(
            f"{found} {n_rows:,.0f} rows, past CIBPBeliefNetwork's limit of {most:,} for "
            f"{n_columns:,} columns and max_hidden_units={max_hidden_units}. {cure}"
        )


class WeightedRows(NamedTuple):
    """Encoded rows. A chain holds hidden units for each case, so the cases must count alike."""

    rows: Array
    weights: Array
    chosen: Array  # the row of each case

    @classmethod
    def of(cls, schema: Schema, table: Table, weights: Array) -> Self:
        """Repeat each row as often as its weight says, which is rounded up or down.

        That is systematic resampling. The rows are sorted first, so their order does not matter,
        and similar rows make up for each other's rounding.
        """
        rows, _ = schema.encode(table)
        order = np.lexsort([weights, *rows.T[::-1]])
        upto = np.cumsum(weights[order])
        n_cases = max(round(upto[-1]), 1)
        middles = (np.arange(n_cases) + 0.5) * (upto[-1] / n_cases)
        return cls(rows, weights, order[np.searchsorted(upto, middles)])

    @property
    def cases(self) -> Array:
        """The rows that the chains see."""
        return self.rows[self.chosen]

    def digest(self) -> str:
        """Return what tells rows apart, and is the same in every release and on every machine."""
        cells = self.rows[np.sort(self.chosen)]
        cells[np.isnan(cells)] = np.inf  # NaN has many bit patterns
        return hashlib.sha256(cells.astype("<f8").tobytes()).hexdigest()

    def labels(self, schema: Schema) -> dict[int, Labels]:
        """Rank the labels of each column, unless it has two or an order, and so is a number."""
        found = {}
        counts = np.bincount(self.chosen, minlength=len(self.rows))
        for j, column in enumerate(schema.columns):
            if not isinstance(column, LabelColumn) or column.is_empty or column.bounds[1] <= 1:
                continue
            if column.type == "categorical" or column.others == "reserved":
                known = ~np.isnan(self.rows[:, j])
                n_codes = int(column.bounds[1]) + 1
                codes = self.rows[known, j].astype(np.intp)
                found[j] = Labels.fit(
                    np.bincount(codes, counts[known], n_codes),
                    np.bincount(codes, self.weights[known], n_codes),
                    0 if column.identifies else MAX_CELLS,
                )
        return found

    def widen(self, schema: Schema, encoding: Encoding) -> Schema:
        """Return the schema with these rows' range and precision too. Refuse what has no unit."""
        labels = encoding.labels
        known = [x[~np.isnan(x)] for x in self.rows.T]
        for j in labels.keys() - schema.identifiers:
            if (labels[j].rank[known[j].astype(np.intp)] < 0).any():
                raise schema.columns[j].refuse(
                    "has a label that the first fit did not see. Set warm_start=False to learn it."
                )
        for j in np.flatnonzero(~encoding.varies).tolist():
            if (known[j] != encoding.constants[j]).any():
                raise schema.columns[j].refuse(
                    "did not vary in the first fit, and now does. Set warm_start=False to learn it."
                )
        return schema.widened(c.decode(x).dropna() for c, x in zip(schema.columns, known))
