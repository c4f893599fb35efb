"""Where the heavy cases of a weighted sample lie, so that any condition has its effective rows.

Cases are put in classes by their importance, and each class gets a distribution of independent
columns. Bayes' rule then gives the classes' shares under a condition, and so the mean importance
there. That is exact for a condition on one column, and never leaves the range of the weights.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from skspn._utils import Array, Versioned
from skspn.circuit import Circuit, mixture_of_products
from skspn.columns import Column
from skspn.learn._rows import Rows, RowSource, Totals, count_by_group, split_by_column
from skspn.learn.leaves import grid_model

# Within a factor of two, cases are as good as equal: they lose at most a ninth of their number.
_CLASS_EDGES = 2.0 ** np.arange(-7.5, 3)
_ALPHA = 0.01  # a pseudo-row of a heavy class would outweigh many rows of a light one


@dataclass(frozen=True, eq=False)
class WeightClasses(Versioned):
    """Sums over the training rows of each class, as from `count_by_group`.

    Attributes
    ----------
    weights, squares : ndarray of shape (n_classes, n_cells)
        Of the weights, and of those times their importance.
    """

    weights: Array
    squares: Array

    @classmethod
    def of(cls, columns: Sequence[Column], rows: RowSource) -> WeightClasses:
        """Count the rows."""
        return cls(*rows.sum(partial(_count, columns)))

    def added_to(self, old: WeightClasses, factor: float) -> WeightClasses:
        """Return the sums of these rows and of older ones, whose weights change by a factor."""
        return WeightClasses(
            self.weights + factor * old.weights, self.squares + factor**2 * old.squares
        )

    def circuits(self, columns: Sequence[Column]) -> tuple[Circuit, Circuit]:
        """Return the distributions of the rows by their weights, and by their squared weights.

        The second's probability of any condition, over the first's, is the mean importance there.
        """
        used = self.squares.any(axis=1)
        weights = self.weights[used]
        squares = self.squares[used]
        in_rows = (weights.sum(axis=1) / squares.sum(axis=1))[:, None]
        models = [
            grid_model(columns[j], j, _ALPHA, counts[:, :-1].sum(axis=0))
            for j, counts in enumerate(split_by_column(weights, columns))
        ]

        def mixture(sums: Array, in_rows: Array) -> Circuit:
            by_column = split_by_column(sums * in_rows, columns)
            leaves = [model.fit_counts(c[:, :-1]) for model, c in zip(models, by_column)]
            return Circuit([mixture_of_products(leaves, sums.sum(axis=1))])

        return mixture(weights, in_rows), mixture(squares, in_rows**2)


def _count(columns: Sequence[Column], rows: Rows) -> Totals:
    classes = np.searchsorted(_CLASS_EDGES, rows.importance)
    return [
        count_by_group(columns, rows.values, classes, weights, len(_CLASS_EDGES) + 1)
        for weights in (rows.weights, rows.weights * rows.importance)
    ]
