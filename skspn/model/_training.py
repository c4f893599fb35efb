"""Learn a model: from all of a table, or its structure from a sample and its leaves from all."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq

from skspn._utils import Array, Weighting, merge_cases, single_threaded_blas, warn
from skspn._utils.constants import LARGE_SAMPLE
from skspn.columns import (
    Part,
    Parts,
    Schema,
    Slices,
    Table,
    declared_types,
    fit_column,
    people_in,
    take_census,
    totals_advice,
)
from skspn.learn import (
    EM,
    Dataset,
    Ensemble,
    Moments,
    PairwiseMarginals,
    PartRows,
    Rows,
    RowSource,
    Runner,
    Settings,
    WeightClasses,
    distinct_rows,
    learn_ensemble,
    thin,
)
from skspn.model._completion import trial_rows
from skspn.model._drift import with_baseline
from skspn.model._table_model import TableModel, dataset_of
from skspn.model._updating import checked_rules
from skspn.rules import NO_RULES, EncodedRows, find_rules, fit_missingness

# Circuits are sized by a budget, so more rows than this would slow the structure and not grow it.
_SAMPLE_ROWS, _SAMPLE_CELLS = 200_000, 20_000_000


class _Training(NamedTuple):
    """What a fit learns from."""

    schema: Schema
    data: Dataset  # for the structure
    whole: RowSource | None  # all rows, if `data` is only a sample
    total: float  # the effective number of all rows


def learn_model(
    parts: Parts,
    weighting: Weighting,
    column_types: Any,
    settings: Settings,
    rng: np.random.Generator,
    run: Runner,
    with_rules: bool = False,
) -> tuple[TableModel, Ensemble]:
    """Return the model of the table, and the ensemble that it came from."""
    if isinstance(parts, Slices):
        training = _from_table(parts, weighting, column_types, settings.structure == "auto", rng)
    else:
        training = _from_parts(parts, weighting, column_types, rng)
    schema, data, whole, total = training
    classes = None
    if weighting.is_sampling:
        rows = Rows.of(data)
        schema = schema.with_missing_shares(rows.missing_shares())
        classes = WeightClasses.of(schema.columns, rows)
    with single_threaded_blas():
        pairs = PairwiseMarginals.of(data)
        ensemble = learn_ensemble(data, pairs, settings, rng, run)
        circuit, outlying, folds = ensemble.circuit, ensemble.outlying, ensemble.folds
        if whole:
            em = EM.with_leaf_models(circuit, settings.alpha, ensemble.leaf_models, folds)
            circuit = em.step(whole.mapped(outlying.inlying) if outlying else whole)
            outlying = outlying and outlying.recounted(schema.columns, whole, folds)
        model = TableModel(
            schema, circuit, total, pairs, folds=folds, weighting=weighting, weight_classes=classes
        ).joined(circuit, outlying)
        encoded = EncodedRows(schema.columns, data.values.T)
        rules = NO_RULES
        if with_rules:
            rules = find_rules(encoded, data.weights, partial(trial_rows, model))
        missingness = fit_missingness(encoded, data.weights)
        model = replace(model, rules=rules, missingness=missingness, moments=Moments.of(data))
    if whole:
        model = replace(model, rules=checked_rules(model, whole, n_old=0))
    return with_baseline(model, Rows.of(data)), ensemble


def fit_schema(table: Table, weights: Array, weighting: Weighting, column_types: Any) -> Schema:
    """Learn the columns from the cases: a heavy one is no value that repeats."""
    return Schema.fit(
        table, np.ones(len(table)) if weighting.is_sampling else weights, column_types
    )


def _from_table(
    parts: Slices,
    weighting: Weighting,
    column_types: Any,
    may_sample: bool,
    rng: np.random.Generator,
) -> _Training:
    """Read a table in memory. A sample depends on neither the rows' order nor their repetition."""
    table, whole = parts.table, None
    schema = fit_schema(table, parts.weights, weighting, column_types)
    schema = schema.counting(people_in(parts, weighting))
    weights = weighting.scaled(parts.weights)
    total = float(weights.sum())
    importance = weighting.importance(weights)
    if may_sample and len(table) > (size := _sample_size(table)):
        # One column at a time, so that the table is never copied.
        encoded = (column.encode(table.column(j)) for j, column in enumerate(schema.columns))
        first, group = distinct_rows(schema.columns, encoded, len(table))
        weights, importance = merge_cases(group, weights, importance)
        if len(first) > size:
            if not weighting.is_sampling:
                # A row's repeats count where it first stands, so that the folds share them out.
                parts = replace(parts, weights=np.bincount(first, weights, len(table)))
            whole = PartRows(parts, schema, weighting)
            weights = importance * _thin_to(size, weights / importance, rng)
        kept = weights > 0
        table = table[first[kept]]
        weights = weights[kept]
        importance = importance[kept]
    data = Dataset.of_rows(schema.columns, schema.encode(table)[0], weights, importance)
    return _Training(schema, data, whole, total)


def _from_parts(
    parts: Parts, weighting: Weighting, column_types: Any, rng: np.random.Generator
) -> _Training:
    """Read a table that may not fit in memory, in two passes: the columns, and then a sample."""
    header = parts.header
    names = header.names
    declared = {names[j]: type for j, type in declared_types(column_types, names).items()}
    labels = {name for name, type in declared.items() if type in ("categorical", "ordinal")}
    n_rows, tallies = take_census(parts.unweighted() if weighting.is_sampling else parts, labels)
    columns = [
        fit_column(name, *tally, declared.get(name), n_rows=n_rows)
        for name, tally in tallies.items()
    ]
    values, repeats = zip(*tallies.values())
    if advice := totals_advice(columns, values.__getitem__, repeats):
        warn(advice)
    schema = Schema.of_columns(columns, header)
    schema = schema.counting(tallies.values())
    share = _sample_size(header) / n_rows
    seed = int(rng.integers(2**63)) if share < 1 else 0
    rows, weights, totals = parts.fold(partial(_sample_part, schema, share, seed), _stacked)
    whole = PartRows(parts, schema, weighting) if share < 1 else None
    data = dataset_of(schema, rows, weights, weighting)
    return _Training(schema, data, whole, float(totals.sum() / weighting.unit))


def _sample_size(table: Table) -> int:
    return min(max(_SAMPLE_CELLS // len(table.names), LARGE_SAMPLE), _SAMPLE_ROWS)


def _thin_to(size: int, weights: Array, rng: np.random.Generator) -> Array:
    """Keep each repeat of a row with the one probability that leaves about `size` rows."""
    repeats, n_rows = np.unique(np.ceil(weights), return_counts=True)
    log_share = brentq(lambda t: n_rows @ (1 - (1 - np.exp(t)) ** repeats) - size, -60, 0)
    return thin(weights, np.exp(log_share), rng)


def _sample_part(schema: Schema, share: float, seed: int, part: Part) -> list[Array]:
    draws = np.random.default_rng([seed, part.number]).random(len(part.table))
    kept = np.flatnonzero(draws < share)
    return [schema.encode(part.table[kept])[0], part.weights[kept], part.weights.sum(keepdims=True)]


def _stacked(one: list[Array], other: list[Array]) -> list[Array]:
    return [np.concatenate(pair) for pair in zip(one, other)]
