"""Second moments of ranks and common labels, which are what a regression on the rows reports."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from skspn._utils import Array, Versioned, mid_ranks
from skspn._utils.constants import N_COMMON_LABELS, RARE_SHARE
from skspn.columns import Column
from skspn.learn._data import Dataset, grid_of, locate
from skspn.learn._rows import Rows, RowSource, Totals

_MAX_TERMS = 64  # matching takes time and draws in proportion to their square


@dataclass(frozen=True, eq=False)
class Moments(Versioned):
    """Sums over the training rows, for each pair of terms. The first term is a constant one.

    Attributes
    ----------
    scores : dict from column to ndarray of shape (n_cells, n_terms)
        The column's terms in each cell of its grid: a mid-rank, or indicators of labels.
    products, weights : ndarray of shape (n_all_terms, n_all_terms)
        Of the two terms' product, and of the weight of the rows that have both.
    """

    scores: dict[int, Array]
    products: Array
    weights: Array

    @classmethod
    def of(cls, data: Dataset) -> Moments | None:
        """Choose the terms and add them up, if there are two columns to relate."""
        scores = {j: _scores(data, j) for j in range(len(data.columns))}
        scores = {j: terms for j, terms in scores.items() if terms.shape[1]}
        # On a wide table, the columns with the fewest terms go first.
        by_size = sorted(scores, key=lambda j: scores[j].shape[1])
        fits = np.cumsum([scores[j].shape[1] for j in by_size]) <= _MAX_TERMS
        if fits.sum() < 2:
            return None
        chosen = cls({j: scores[j] for j in sorted(by_size[: fits.sum()])}, *np.zeros((2, 1, 1)))
        return chosen.recounted(data.columns, Rows.of(data))

    def recounted(
        self, columns: Sequence[Column], rows: RowSource, old_factor: float = 0
    ) -> Moments:
        """Return the sums of these rows, added to the present ones times a factor."""
        products, weights = rows.sum(partial(self._count, columns))
        return replace(
            self,
            products=products + old_factor * self.products,
            weights=weights + old_factor * self.weights,
        )

    def terms(self, columns: Sequence[Column], rows: Array) -> Array:
        """Return the terms of encoded rows. They are centred, so a missing cell's are zero."""
        found = [np.ones((1, len(rows)))]
        for j, scores in self.scores.items():
            with_hole = np.vstack([scores, np.zeros(scores.shape[1])])
            found.append(with_hole.T.take(locate(grid_of(columns[j]), rows[:, j]), axis=1))
        return np.vstack(found).T

    def correlations(self) -> Array:
        """Return those of the terms after the first, each from the rows that have both."""
        moments = self.products / np.where(self.weights > 0, self.weights, 1)
        covariances = moments[1:, 1:] - np.outer(moments[0, 1:], moments[0, 1:])
        scale = np.sqrt(np.maximum(covariances.diagonal(), np.finfo(float).eps))
        return np.clip(covariances / np.outer(scale, scale), -1, 1)

    def _count(self, columns: Sequence[Column], rows: Rows) -> Totals:
        roots = np.sqrt(rows.weights)
        terms = self.terms(columns, rows.values).T * roots
        known = np.vstack([roots, ~np.isnan(rows.values).T[list(self.scores)] * roots])
        n_terms = [1, *(scores.shape[1] for scores in self.scores.values())]
        return [terms @ terms.T, (known @ known.T).repeat(n_terms, 0).repeat(n_terms, 1)]


def _scores(data: Dataset, j: int) -> Array:
    """Return a column's terms, centred, so that holes in others disturb their products least."""
    counts = data.counts[j]
    shares = counts / (counts.sum() or 1)
    if data.is_ordered[j]:
        scores = mid_ranks(counts)[:, None]
    else:
        common = np.argsort(-counts, kind="stable")[1:N_COMMON_LABELS]  # the first is what is left
        scores = 1.0 * (np.arange(len(counts))[:, None] == common[shares[common] >= RARE_SHARE])
    varies = 0 < shares.max() <= 1 - RARE_SHARE
    return (scores - shares @ scores)[:, : scores.shape[1] * varies]
