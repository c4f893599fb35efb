"""What an update does with numbers beyond the range of the first fit, which fixed the grids."""

from dataclasses import replace
from functools import partial

import numpy as np

from skspn._utils import Array, warn
from skspn.circuit import Histograms
from skspn.columns import OUTLYING_GAP, OUTLYING_SHARE, NumberColumn
from skspn.learn import Rows, RowSource
from skspn.model._table_model import TableModel

# A column has drifted if more than this share of the new rows, and so many, lie in its tails.
_DRIFT_SHARE, _DRIFT_ROWS = 0.2, 5


def warn_of_drift(model: TableModel, rows: RowSource) -> None:
    """Warn where many values lie in a histogram's tails, whose shape EM cannot change."""
    circuit = model.inlying_circuit
    groups = (group for j in range(circuit.n_columns) for group in circuit.leaves_of(j))
    grids = {group.column: group.grid for group in groups if isinstance(group, Histograms)}
    for j, counts in rows.count_cells(grids).items():
        if counts @ grids[j].is_tail > max(_DRIFT_ROWS, _DRIFT_SHARE * rows.total):
            warn(
                f"Column {model.schema.names[j]!r} has many values beyond the range of the "
                "first fit, where their shape cannot be learned. Fit again on all the rows."
            )


def inlying_rows(model: TableModel, rows: RowSource, n_old: float) -> RowSource:
    """Return what EM may learn from: no outlying rows, and no outlying value that is new.

    Such a value has no cell that could be counted, and would drag along any leaf with a formula.
    """
    limits = _limits(model)
    (n_outlying,) = rows.sum(partial(_count_beyond, limits))
    is_rare = (n_outlying > 0) & (n_outlying <= OUTLYING_SHARE * (n_old + rows.total))
    for j in np.flatnonzero(is_rare).tolist():
        warn(
            f"Column {model.schema.names[j]!r} has a value far beyond those of the first fit, "
            "which counts as missing. If it is real, fit again on all the rows."
        )
    if is_rare.any():
        limits[:, ~is_rare] = [[-np.inf], [np.inf]]
        rows = rows.mapped(partial(_blanked, limits))
    return rows.mapped(model.outlying.inlying) if model.outlying else rows


def _limits(model: TableModel) -> Array:
    limits = np.tile([[-np.inf], [np.inf]], len(model.schema.columns))
    for j, column in enumerate(model.schema.columns):
        if isinstance(column, NumberColumn) and column.grid:
            cells = column.grid.cells[~column.grid.is_tail]
            if len(cells) > 1:  # a constant has no range to judge by
                gap = OUTLYING_GAP * (cells.hi[-1] - cells.lo[0])
                limits[:, j] = cells.lo[0] - gap, cells.hi[-1] + gap
    return limits


def _is_beyond(limits: Array, rows: Rows) -> Array:
    return (rows.values < limits[0]) | (rows.values > limits[1])


def _count_beyond(limits: Array, rows: Rows) -> list[Array]:
    return [rows.weights @ _is_beyond(limits, rows)]


def _blanked(limits: Array, rows: Rows) -> Rows:
    return replace(rows, values=np.where(_is_beyond(limits, rows), np.nan, rows.values))
