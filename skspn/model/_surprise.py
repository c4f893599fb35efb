"""How far the rest of its row speaks against each cell, on one scale for all columns.

A cell's fit is ``log p(cell | rest) - log p(cell)``. The ratio has no unit, and it is the best test
against a value that belongs to another row: a rare value fits well if its row calls for it. A far
value has both terms low, so the second has a floor. The fits of held-out rows turn it to a p-value.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from skspn._utils import Array, Versioned
from skspn._utils.constants import SMALL_SAMPLE
from skspn.circuit import cell_log_densities
from skspn.columns import LabelColumn, Table, read_table
from skspn.learn import Dataset, split_rows
from skspn.model._completion import draw_rows, impute
from skspn.model._evidence import Evidence
from skspn.model._table_model import TableModel

_RARE = 0.01  # the share of a column's cells that also answer for being rare
# Below this share, ranks would count the reference's own wrong cells, and could not tell the worst
# apart. So the p-value falls with the ratio there, as Markov's bound on it does.
_TAIL = 0.03
_N_QUANTILES = 100  # that stand for the reference above its tail
_DECIMALS = 8  # fits that differ by less are ties


@dataclass(frozen=True, eq=False)
class Reference(Versioned):
    """Some quantiles of one column's usual `fits`, and the `shares` below them; ties count half."""

    floor: float
    fits: Array
    shares: Array

    @classmethod
    def of(cls, scores: Array, weights: Array) -> Reference:
        """Summarise the `_scores` of a column's cells, which are NaN where missing."""
        known = np.isfinite(scores[0])
        if not known.any():  # nothing is known of the column, so nothing speaks against a cell
            return cls(-np.inf, np.array([-1e300]), np.array([0.5]))
        given_rest, alone = scores[:, known]
        weights = weights[known]
        floor = float(np.quantile(alone, _RARE, weights=weights, method="inverted_cdf"))
        fits, group = np.unique(_fits(given_rest, alone, floor), return_inverse=True)
        totals = np.bincount(group, weights)
        upto = np.cumsum(totals)
        # Half a row more on each side: few rows cannot vouch for a small share.
        shares = (upto - totals / 2 + 0.5) / (upto[-1] + 1)
        knots = np.searchsorted(upto, np.linspace(_TAIL, 1, _N_QUANTILES) * upto[-1])
        # With its neighbours, a value that many cells share stays a step.
        kept = np.unique(np.clip(np.add.outer(knots, [-1, 0, 1]), knots[0], len(fits) - 1))
        return cls(floor, fits[kept], shares[kept])

    def p_values(self, given_rest: Array, alone: Array) -> Array:
        """Return the share of the usual cells that fit worse."""
        fits = _fits(given_rest, alone, self.floor)
        tail = np.exp(np.minimum(fits - self.fits[0], 0))
        return np.interp(fits, self.fits, self.shares) * tail


@dataclass(frozen=True, eq=False)
class CellTest(Versioned):
    """Judges each row by the members of `model` that lack its fold, if it has folds."""

    model: TableModel
    references: tuple[Reference, ...]

    @classmethod
    def fit(
        cls, model: TableModel, data: Dataset | None, rng: np.random.Generator, n_jobs: int | None
    ) -> CellTest:
        """Take the held-out folds of the model's rows as the reference, or else its own draws."""
        if data and model.folds:
            splits = split_rows(data, model.folds, rng)
            folds = [split.held_out.thinned(SMALL_SAMPLE // len(splits), rng) for split in splits]
            rows = [fold.values.T for fold in folds]
            weights = [fold.weights for fold in folds]
        else:
            nothings = (Evidence.read(judge, None, n_jobs) for judge in model.by_fold)
            size = SMALL_SAMPLE // len(model.by_fold)
            drawn = (read_table(draw_rows(nothing, size, rng, True)) for nothing in nothings)
            rows = [model.schema.encode(table)[0] for table in drawn]
            weights = [np.ones(size)] * len(rows)
        scores = np.hstack([_scores(*fold, n_jobs) for fold in zip(model.by_fold, rows)])
        counts = np.concatenate(weights)
        by_column = (Reference.of(column, counts) for column in scores.transpose(2, 0, 1))
        return cls(model, tuple(by_column))

    def p_values(self, table: Table, n_jobs: int | None) -> Array:
        """Return each cell's p-value, and NaN for a missing one."""
        rows, adjustment = self.model.schema.encode(table)
        given_rest, alone = scores = np.empty((2, *rows.shape))
        for judge, mine in self.model.judges(rows):
            scores[:, mine] = _scores(judge, rows[mine], n_jobs)
        given_rest += 0 if adjustment is None else adjustment
        columns = zip(self.references, given_rest.T, alone.T)
        p = np.column_stack([reference.p_values(*cells) for reference, *cells in columns])
        if holders := self.model.schema.holders:
            # Right cells bring new labels as often as training rows had one to themselves.
            for j, new in self.new_labels(table):
                counts = holders.of(j)[1]
                share = np.average(counts == 1, weights=counts) if len(counts) else 1
                p[new, j] = np.maximum(p[new, j], share / 2)
        return p

    def new_labels(self, table: Table) -> Iterator[tuple[int, Array]]:
        """Yield each column of labels, and the rows with one that no training row had."""
        for j, column in enumerate(self.model.schema.columns):
            if isinstance(column, LabelColumn) and column.seen is not None:
                codes = column.encode(table.column(j))
                yield j, np.flatnonzero(~np.isnan(codes) & ~np.isin(codes, column.seen.lo))

    def expected(self, table: Table, columns: Array, n_jobs: int | None) -> list[Any]:
        """Return the median, or the likeliest label, of one cell in each row given the rest."""
        frame = table.to_pandas()
        found = dict[int, Any]()
        for judge, judged in self.model.judges(self.model.schema.encode(table)[0]):
            for j in np.unique(columns[judged]).tolist():
                mine = judged[columns[judged] == j]
                blanked = frame.iloc[mine].reset_index(drop=True)
                blanked.isetitem(j, np.full(len(mine), None))
                filled = impute(judge, read_table(blanked), "median", None, n_jobs)
                found.update(zip(mine.tolist(), filled.iloc[:, j]))
        return [found[i] for i in range(len(table))]


def _fits(given_rest: Array, alone: Array, floor: float) -> Array:
    return np.round(given_rest - np.maximum(alone, floor), _DECIMALS)


def _scores(model: TableModel, rows: Array, n_jobs: int | None) -> Array:
    """Return each cell's log-density given the rest of its row, and below that alone."""
    circuit = model.circuit
    parts = model.for_chunks(
        lambda part: cell_log_densities(circuit, rows[part]), len(rows), n_jobs
    )
    return np.hstack(parts)
