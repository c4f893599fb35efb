"""Whether new rows differ from the training rows, from the same sums over both."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import rel_entr, softmax

from skspn._utils import Array, Weighting, mid_ranks
from skspn._utils.constants import N_QUANTILES, ROUNDING
from skspn.circuit import Circuit, cell_log_densities
from skspn.columns import LabelColumn, Part, Parts
from skspn.learn import Rows, RowSource, add, grid_of, locate
from skspn.model._table_model import TableModel

_ODDS = 0.1  # that a cell is from another row; higher ones mind holes, and lower ones are noisy
# Of a larger table a share is judged, which falls so that this stays a small part of the fit.
_JUDGED_CELLS, _JUDGED_POWER = 60_000, 0.75
_LABEL_BINS, _ROWS_A_BIN = 100, 10  # finer ones would drown a shift in noise


def with_baseline(model: TableModel, rows: RowSource, old_factor: float = 0) -> TableModel:
    """Return the model with the sums of these training rows, and its own times `old_factor`."""
    judged = rows
    if (share := (_JUDGED_CELLS / rows.total / len(model.schema.columns)) ** _JUDGED_POWER) < 1:
        judged = rows.hold_out(share, np.random.default_rng(0))[1] or rows
    sums = rows.sum(partial(_count, model, 1)) + judged.sum(partial(_blame, _judge(model), 1))
    if old_factor and model.baseline:
        factors = old_factor ** np.array([[2], [1], [1], [1], [1]])
        sums = add(sums, [old * factors[: len(old)] for old in model.baseline])
    return replace(model, baseline=tuple(sums))


def drift(model: TableModel, parts: Parts, weighting: Weighting) -> pd.DataFrame:
    """Return a size and a p-value for each column's distribution, holes and fit to the rest."""
    if model.baseline is None:
        raise ValueError(
            "drift needs summaries of the training rows. This model has none, as it was made from "
            "a circuit or stored by an earlier release. Refit it: call fit on the rows again."
        )
    for of_rows in model.weighting, weighting:
        of_rows.require_unambiguous("A p-value")
    sums = parts.fold(partial(_measure, _judge(model), weighting), add)
    # Some rows may be training rows again, so a drift must show on both readings.
    as_new = _compare(model, sums[:2])
    as_old = _compare(model, sums[2:])
    lines = np.where(as_old[..., 1:] > as_new[..., 1:], as_old, as_new).reshape(len(as_new), -1)
    names = [f"{a}_{b}" for a in ("distribution", "holes", "fit") for b in ("size", "p_value")]
    found = pd.DataFrame(lines, pd.Index(model.schema.names, tupleize_cols=False), names)
    return found.assign(p_value=np.minimum(3 * found[names[1::2]].min(axis=1), 1))


def _compare(model: TableModel, sums: list[Array]) -> Array:
    """Return the size and the p-value of each column's three tests."""
    counts, blames = map(np.array, zip(model.baseline or (), sums))
    columns, lines = model.schema.columns, []
    ends = np.cumsum([len(grid_of(column)) + 2 for column in columns])
    for j, cells in enumerate(np.split(counts, ends[:-1], axis=2)):
        n_bins = _LABEL_BINS if isinstance(columns[j], LabelColumn) else N_QUANTILES
        changes, p = _compare_shares(cells[..., :-1], n_bins)
        holes, p_holes = _compare_shares(np.add.reduceat(cells, [0, cells.shape[2] - 1], 2), 2)
        lines.append([(abs(changes).sum() / 2, p), (holes[-1], p_holes), _rise(blames[..., j])])
    return np.array(lines)


def _judge(model: TableModel) -> TableModel:
    """Leave out a forest that stands beside graphs, as it would take several times as long."""
    return replace(model, circuit=Circuit(model.circuit.components[:1]), outlying=None)


def _measure(model: TableModel, weighting: Weighting, part: Part) -> list[Array]:
    values, adjustment = model.schema.encode(part.table)
    weights = weighting.scaled(part.weights)
    if adjustment is not None:  # such as a 2 among zeros and ones
        values = np.where(adjustment < 0, np.inf, values)
    rows = Rows(values, weights, weighting.importance(weights))
    return [measure(model, n, rows)[0] for n in (0, 1) for measure in (_count, _blame)]


def _is_new(model: TableModel, n_counted: int, values: Array) -> Array:
    """Mark the numbers beyond the training range, and the labels that no other training row had.

    Each row is `n_counted` times among those: once or never. This is Good and Turing's estimate.
    """
    is_new = np.isinf(values)
    holders = model.schema.holders
    for j, (column, x) in enumerate(zip(model.schema.columns, values.T)):
        if isinstance(column, LabelColumn) and holders:
            labels, counts = holders.of(j)
            is_new[:, j] |= ~np.isin(x, labels[counts > n_counted])
        else:
            is_new[:, j] |= grid_of(column).is_tail[grid_of(column).cells.locate(x)]
    return is_new & ~np.isnan(values)


def _count(model: TableModel, n_counted: int, rows: Rows) -> list[Array]:
    """Sum squared weights, and weights, in each column's cells, its new values and its holes."""
    is_new = _is_new(model, n_counted, rows.values)
    sums = []
    powers = rows.weights * rows.importance, rows.weights
    for j, grid in enumerate(map(grid_of, model.schema.columns)):
        x = rows.values[:, j]
        cells = np.where(is_new[:, j], len(grid), locate(grid, x) + np.isnan(x))
        sums.append([np.bincount(cells, weights, len(grid) + 2) for weights in powers])
    return [np.hstack(sums)]


def _blame(model: TableModel, n_counted: int, rows: Rows) -> list[Array]:
    """Sum squared weights, and powers 0 to 3 of the blame: the chance that a cell is misplaced."""
    if not model.folds:
        return [np.zeros((5, rows.values.shape[1]))]
    values = np.where(_is_new(model, n_counted, rows.values), np.nan, rows.values)
    log_odds = np.full(values.shape, np.nan)
    # A new row goes where it would have been dealt last, to meet as many twins as a held-out one.
    for judge, mine in model.judges(rows.values, turn=n_counted - 1):
        given_rest, alone = cell_log_densities(judge.circuit, values[mine])
        log_odds[mine] = np.log(_ODDS) + alone - given_rest
    is_judged = np.isfinite(log_odds)
    # A hole keeps the share of a cell that says nothing, or it would raise the others' blame.
    log_odds[~is_judged] = np.log(_ODDS)
    blames = is_judged * softmax(np.c_[np.zeros(len(values)), log_odds], 1)[:, 1:]
    terms = [is_judged * np.c_[rows.importance], is_judged, blames, blames**2, blames**2 * blames]
    return [np.einsum("r,trc->tc", rows.weights, terms)]


def _compare_shares(sums: Array, most: int) -> tuple[Array, float]:
    """Pool runs of cells but the last; return their shares' changes, and a G-test's p-value."""
    squares, totals = sums.sum(axis=2).T
    if not totals.all():
        return np.array([np.nan]), np.nan
    shares = sums[:, 1] / totals[:, None]
    n_rows = totals**2 / squares
    pooled = n_rows @ shares / n_rows.sum()
    n_bins = np.clip(n_rows.min() // _ROWS_A_BIN, 2, most)
    bins = np.append(mid_ranks(pooled)[:-1] * n_bins, n_bins + 1).astype(int)
    old, new, pooled = (np.bincount(bins, of_cells) for of_cells in (*shares, pooled))
    deviance = 2 * n_rows @ rel_entr([old, new], pooled).sum(axis=1)
    return new - old, stats.chi2.sf(deviance, max(np.count_nonzero(pooled) - 1, 1))


def _rise(sums: Array) -> tuple[float, float]:
    """Return the rise in the mean blame, and a one-sided p-value that allows for its skew."""
    if not sums[:, 1].all():
        return np.nan, np.nan
    moments = sums[:, 2:] / sums[:, 1:2]
    n_rows = sums[:, 1] ** 2 / sums[:, 0]
    mean, square, cube = n_rows @ moments / n_rows.sum()
    error = np.sqrt(max(square - mean**2, ROUNDING) * (1 / n_rows).sum())
    skew = (cube - 3 * mean * square + 2 * mean**3) * np.diff(n_rows**-2)[0] / error**3
    rise = moments[1, 0] - moments[0, 0]
    return rise, stats.pearson3.sf(rise / error, np.clip(skew, 0, 10))
