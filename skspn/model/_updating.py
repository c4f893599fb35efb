"""Learn a model's parameters further by EM, and keep its structure."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from skspn._utils import Array, single_threaded_blas, warn
from skspn.circuit import Circuit, Leaves, Tables, sample_rows
from skspn.columns import LabelColumn, NumberColumn, Parts, Schema, Slices, take_census
from skspn.learn import EM, HistogramModel, PairwiseMarginals, PartRows, Rows, RowSource, Settings
from skspn.model._table_model import TableModel
from skspn.rules import Rules, Sheet

# A column has drifted if more than this share of the new rows, and so many, lie in its tails.
_DRIFT_SHARE, _DRIFT_ROWS = 0.2, 5
# A bootstrap of the full size would wipe out the smoothing of small leaves, and flatten effects.
_BOOTSTRAP_SHARE, _MAX_BOOTSTRAP_ROWS = 1 / 16, 20_000


def add_rows(model: TableModel, parts: Parts, alpha: float) -> TableModel:
    """Take one incremental step, in which the new rows count as much as those seen before."""
    rows, schema = read_more(model, parts)
    before = model.n_rows if np.isfinite(model.n_rows) else 0.0  # none if made by hand
    missing = np.nan_to_num([column.missing_share for column in schema.columns])
    with single_threaded_blas():
        circuit = _em(model, alpha, {}).step(rows, before, missing)
    sizes = before, rows.total
    missing = np.average([missing, rows.missing_shares()], axis=0, weights=sizes)
    schema, pairs = schema.with_missing_shares(missing), _pairs(model, rows, with_old=True)
    rules = checked_rules(model, rows, before)
    return replace(
        model, schema=schema, circuit=circuit, n_rows=sum(sizes), pairs=pairs, rules=rules
    )


def bootstrap(model: TableModel, alpha: float, rng: np.random.Generator) -> TableModel:
    """Return a model that differs from this one about as this one does from the truth.

    It learns `m` rows of its own, with holes. The variance of the `n` training rows results if
    those have the share ``sqrt(m / n)`` of the weight, and the model as it was has the rest.
    """
    if math.isinf(model.n_rows):  # made by hand, and so known exactly
        return model
    circuit = Circuit(model.circuit.components[-1:])  # beside a forest, a graph flattens effects
    model, columns = replace(model, circuit=circuit, folds=None), model.schema.columns
    m = int(np.clip(_BOOTSTRAP_SHARE * model.n_rows, 1, _MAX_BOOTSTRAP_ROWS))
    rows = sample_rows(circuit, np.full((1, len(columns)), np.nan), m, rng)
    missing = np.nan_to_num([column.missing_share for column in columns])
    rows[rng.random(rows.shape) < missing] = np.nan
    n_old = math.sqrt(m * max(model.n_rows, m)) - m
    with single_threaded_blas():
        em = _em(model, alpha * (m + n_old) / model.n_rows, {})
        return replace(model, circuit=em.step(Rows(rows, np.ones(m)), n_old, missing))


def refit(
    model: TableModel,
    parts: Parts,
    settings: Settings,
    batch_size: int | None,
    held_out_share: float,
    rng: np.random.Generator,
) -> tuple[TableModel, int]:
    """Return the model of these rows alone, and the epochs that it took."""
    rows, schema = read_more(model, parts)
    train, held_out = rows.hold_out(held_out_share, rng)
    # The histograms are smoothed as in the fit; a circuit made by hand has none.
    columns, alpha = model.schema.columns, settings.alpha
    grids = {j: c.grid for j, c in enumerate(columns) if isinstance(c, NumberColumn) and c.grid}
    with single_threaded_blas():
        smoothers = {
            j: HistogramModel(columns[j], j, alpha, counts, settings.leaves).fit_counts
            for j, counts in train.count_cells(grids).items()
        }
        em = _em(model, alpha, smoothers)
        circuit, n_epochs = em.run(train, held_out, settings.max_iter, batch_size, rng)
    return retrained(model, schema, circuit, rows), n_epochs


def retrained(model: TableModel, schema: Schema, circuit: Circuit, rows: RowSource) -> TableModel:
    """Return the model whose circuit has learned from `rows` alone."""
    schema = schema.with_missing_shares(rows.missing_shares())
    pairs, rules = _pairs(model, rows, with_old=False), checked_rules(model, rows, n_old=0)
    return replace(
        model, schema=schema, circuit=circuit, n_rows=rows.total, pairs=pairs, rules=rules
    )


def checked_rules(model: TableModel, rows: RowSource, n_old: float) -> Rules:
    """Return the model's rules that still stand, now that `rows` have joined `n_old` others."""
    if not model.rules:
        return model.rules
    (counts,) = rows.sum(partial(_count_rules, model.rules, model.schema))
    return model.rules.surviving(counts, n_old)


def _count_rules(rules: Rules, schema: Schema, rows: Rows) -> list[Array]:
    return [rules.counts(Sheet(schema.columns, rows.values), rows.weights)]


def read_more(model: TableModel, parts: Parts) -> tuple[RowSource, Schema]:
    """Return the rows, and the schema that has seen them too. In memory they are made distinct."""
    rows: RowSource
    if isinstance(parts, Slices):
        schema = model.schema.widened(map(parts.table.column, range(len(parts.table.names))))
        values = np.nan_to_num(schema.encode(parts.table)[0], nan=np.inf)  # NaN equals nothing
        values, group = np.unique(values, axis=0, return_inverse=True)
        values[np.isinf(values)] = np.nan
        rows = Rows(values, np.bincount(group.ravel(), parts.weights), parts.n_jobs)
    else:
        columns = zip(parts.header.names, model.schema.columns)
        labels = {name for name, column in columns if isinstance(column, LabelColumn)}
        tallies = take_census(parts, labels).tallies.values()
        schema = model.schema.widened(tally.values for tally in tallies)
        rows = PartRows(parts, schema)
    _warn_of_drift(model, rows)
    return rows, schema


def _pairs(model: TableModel, rows: RowSource, with_old: bool) -> PairwiseMarginals | None:
    if model.pairs is None:
        return None
    (counts,) = rows.sum(partial(model.pairs.count, model.schema.columns))
    return replace(model.pairs, counts=counts + with_old * model.pairs.counts)


def _em(model: TableModel, alpha: float, smoothers: Mapping[int, Callable[[Array], Leaves]]) -> EM:
    grids = {j: column.grid for j, column in enumerate(model.schema.columns) if column.grid}
    return EM(model.circuit, alpha, smoothers, grids, model.folds)


def _warn_of_drift(model: TableModel, rows: RowSource) -> None:
    """Warn where many values lie in a histogram's tails, whose shape EM cannot change."""
    groups = (group for j in range(model.circuit.n_columns) for group in model.circuit.leaves_of(j))
    grids = {group.column: group.grid for group in groups if isinstance(group, Tables)}
    for j, counts in rows.count_cells(grids).items():
        if counts @ grids[j].is_tail > max(_DRIFT_ROWS, _DRIFT_SHARE * rows.total):
            warn(
                f"Column {model.schema.names[j]!r} has many values beyond the range of the "
                "first fit, where their shape cannot be learned. Fit again on all the rows."
            )
