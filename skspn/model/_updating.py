"""Learn a model's parameters further by EM, and keep its structure."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from skspn._utils import Array, Weighting, merge_cases, single_threaded_blas
from skspn._utils.constants import LARGE_SAMPLE
from skspn.circuit import Circuit, Leaves, sample_rows
from skspn.columns import (
    LabelColumn,
    NumberColumn,
    Parts,
    Schema,
    Slices,
    people_in,
    take_census,
    weigh,
)
from skspn.learn import EM, HistogramModel, PartRows, Rows, RowSource, Settings, WeightClasses
from skspn.model._drift import with_baseline
from skspn.model._out_of_range import inlying_rows, warn_of_drift
from skspn.model._table_model import TableModel
from skspn.rules import EncodedRows, Rules

# A bootstrap of the full size would wipe out the smoothing of small leaves, and flatten effects.
_BOOTSTRAP_SHARE = 1 / 16
_MAX_OVERSAMPLING = 8  # of a group of light cases; its copies differ too much beyond that


def add_rows(model: TableModel, parts: Parts, weight_type: str, alpha: float) -> TableModel:
    """Take one incremental step, in which the new rows count as much as those seen before."""
    before = model.n_rows if np.isfinite(model.n_rows) else 0.0  # none if made by hand
    weighting = _continued(model.weighting, before, parts, weight_type)
    rescaling = model.weighting.unit / weighting.unit
    before *= rescaling
    rows, model = read_more(model, parts, weighting, are_new=True)
    missing = np.nan_to_num([column.missing_share for column in model.schema.columns])
    with single_threaded_blas():
        circuit = _em(model, alpha, {}).step(inlying_rows(model, rows, before), before, missing)
    model = _joined(model, circuit, rows, rescaling)
    sizes = before, rows.total
    missing = np.average([missing, rows.missing_shares()], axis=0, weights=sizes)
    return replace(
        _recounted(model, rows, rescaling),
        schema=model.schema.with_missing_shares(missing),
        n_rows=sum(sizes),
        rules=checked_rules(model, rows, before),
    )


def _continued(old: Weighting, n_old: float, parts: Parts, weight_type: str) -> Weighting:
    """Return the weighting of the old and the new rows together, whose weights have one scale."""
    new, total = weigh(parts, "sampling" if old.is_sampling else weight_type)
    if not new.is_sampling:
        return new
    if old.type == "ambiguous" and weight_type != "sampling":
        new = replace(new, type=old.type)
    share = total / (total + n_old * old.unit)
    return replace(new, unit=share * new.unit + (1 - share) * old.unit)


def bootstrap(model: TableModel, alpha: float, rng: np.random.Generator) -> TableModel:
    """Return a model that differs from this one about as this one does from the truth.

    It learns `m` rows of its own, with holes. The variance of the `n` training rows results if
    those have the share ``sqrt(m / n)`` of the weight, and the model as it was has the rest.
    """
    model.weighting.require_unambiguous("The spread of the copies")
    if math.isinf(model.n_rows):  # made by hand, and so known exactly
        return model
    # Beside a forest, a graph flattens effects.
    circuit = Circuit(model.inlying_circuit.components[-1:])
    outlying = model.outlying
    model, columns = replace(model, folds=None).joined(circuit, None), model.schema.columns
    m = int(np.clip(_BOOTSTRAP_SHARE * model.n_rows, 1, LARGE_SAMPLE))
    # As in the survey, light cases are drawn more often than heavy ones.
    n_times = _MAX_OVERSAMPLING if model.weight_classes else 1
    rows = sample_rows(circuit, np.full((1, len(columns)), np.nan), n_times * m, rng)
    weights = np.maximum(model.importance(rows, {}), 1 / n_times)
    is_drawn = rng.random(len(rows)) * n_times * weights < 1
    rows = rows[is_drawn]
    weights = weights[is_drawn]
    missing = np.nan_to_num([column.missing_share for column in columns])
    rows[rng.random(rows.shape) < missing] = np.nan
    n_old = math.sqrt(m * max(model.n_rows, m)) - m
    with single_threaded_blas():
        em = _em(model, alpha * (m + n_old) / model.n_rows, {})
        return model.joined(em.step(Rows(rows, weights, weights), n_old, missing), outlying)


def refit(
    model: TableModel,
    parts: Parts,
    weighting: Weighting,
    settings: Settings,
    batch_size: int | None,
    held_out_share: float,
    rng: np.random.Generator,
) -> tuple[TableModel, int]:
    """Return the model of these rows alone, and the epochs that it took."""
    rows, model = read_more(model, parts, weighting)
    train, held_out = inlying_rows(model, rows, n_old=0).hold_out(held_out_share, rng)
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
    return retrained(_joined(model, circuit, rows, old_factor=0), rows), n_epochs


def retrained(model: TableModel, rows: RowSource) -> TableModel:
    """Return the model with the counts of `rows`, from which alone its circuit has learned."""
    return replace(
        _recounted(model, rows, old_factor=0),
        schema=model.schema.with_missing_shares(rows.missing_shares()),
        n_rows=rows.total,
        rules=checked_rules(model, rows, n_old=0),
    )


def checked_rules(model: TableModel, rows: RowSource, n_old: float) -> Rules:
    """Return the model's rules that still stand, now that `rows` have joined `n_old` others."""
    if not model.rules:
        return model.rules
    (counts,) = rows.sum(partial(_count_rules, model.rules, model.schema))
    return model.rules.surviving(counts, n_old)


def _count_rules(rules: Rules, schema: Schema, rows: Rows) -> list[Array]:
    return [rules.counts(EncodedRows(schema.columns, rows.values), rows.weights)]


def read_more(
    model: TableModel, parts: Parts, weighting: Weighting, are_new: bool = False
) -> tuple[RowSource, TableModel]:
    """Return the rows, distinct if they are in memory, and the model that can read them too."""
    rows: RowSource
    if isinstance(parts, Slices):
        schema = model.schema.widened(map(parts.table.column, range(len(parts.table.names))))
        people = people_in(parts, weighting)
        values = np.nan_to_num(schema.encode(parts.table)[0], nan=np.inf)  # NaN equals nothing
        values, group = np.unique(values, axis=0, return_inverse=True)
        values[np.isinf(values)] = np.nan
        weights = weighting.scaled(parts.weights)
        weights, importance = merge_cases(group.ravel(), weights, weighting.importance(weights))
        rows = Rows(values, weights, importance, parts.n_jobs)
    else:
        columns = zip(parts.header.names, model.schema.columns)
        labels = {name for name, column in columns if isinstance(column, LabelColumn)}
        census = take_census(parts.unweighted() if weighting.is_sampling else parts, labels)
        people = census.tallies.values()
        schema = model.schema.widened(tally.values for tally in people)
        rows = PartRows(parts, schema, weighting)
    warn_of_drift(model, rows)
    if schema.holders:  # or else the earlier rows' common labels would pass for rare ones
        schema = schema.counting(people, are_new)
    return rows, replace(model, schema=schema, weighting=weighting)


def _recounted(model: TableModel, rows: RowSource, old_factor: float) -> TableModel:
    """Return the model with the counts of these rows, and its own times `old_factor`."""
    if model.pairs is None:
        return model
    (counts,) = rows.sum(partial(model.pairs.count, model.schema.columns))
    pairs = replace(model.pairs, counts=counts + old_factor * model.pairs.counts)
    classes = None
    if model.weighting.is_sampling:
        classes = WeightClasses.of(model.schema.columns, rows)
        if model.weight_classes:
            classes = classes.added_to(model.weight_classes, old_factor)
    moments = model.moments and model.moments.recounted(model.schema.columns, rows, old_factor)
    if model.baseline:
        model = with_baseline(model, rows, old_factor)
    return replace(model, pairs=pairs, weight_classes=classes, moments=moments)


def _joined(model: TableModel, inlying: Circuit, rows: RowSource, old_factor: float) -> TableModel:
    """Return the model with a new circuit of the inlying rows, and with the others counted."""
    outlying = model.outlying
    if outlying:
        outlying = outlying.recounted(model.schema.columns, rows, model.folds, old_factor)
    return model.joined(inlying, outlying)


def _em(model: TableModel, alpha: float, smoothers: Mapping[int, Callable[[Array], Leaves]]) -> EM:
    grids = {j: column.grid for j, column in enumerate(model.schema.columns) if column.grid}
    return EM(model.inlying_circuit, alpha, smoothers, grids, model.folds)
