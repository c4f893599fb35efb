"""Learn a model: from all of a table, or its structure from a sample and its leaves from all."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq

from skspn._utils import Array, single_threaded_blas, warn
from skspn.columns import (
    Part,
    Parts,
    Schema,
    Slices,
    Table,
    declared_types,
    fit_column,
    take_census,
    totals_advice,
)
from skspn.learn import (
    EM,
    Dataset,
    Ensemble,
    PairwiseMarginals,
    PartRows,
    RowSource,
    Runner,
    Settings,
    distinct_rows,
    learn_ensemble,
    thin,
)
from skspn.model._completion import trial_rows
from skspn.model._table_model import TableModel
from skspn.model._updating import checked_rules
from skspn.rules import NO_RULES, Sheet, find_blanks, find_rules

# Circuits are sized by a budget, so more rows than this would slow the structure and not grow it.
_SAMPLE_ROWS, _SAMPLE_CELLS, _LEAST_SAMPLE_ROWS = 200_000, 20_000_000, 20_000
_LEAST_MEAN_WEIGHT = 0.1  # smaller weights were probably scaled to sum to one


class _Training(NamedTuple):
    """What a fit learns from."""

    schema: Schema
    data: Dataset  # for the structure
    whole: RowSource | None  # all rows, if `data` is only a sample
    total: float  # the weight of all rows


def learn_model(
    parts: Parts,
    column_types: Any,
    settings: Settings,
    rng: np.random.Generator,
    run: Runner,
    with_rules: bool = False,
) -> tuple[TableModel, Ensemble]:
    """Return the model of the table, and the ensemble that it came from."""
    if isinstance(parts, Slices):
        training = _from_table(parts, column_types, settings.structure == "auto", rng)
    else:
        training = _from_parts(parts, column_types, rng)
    with single_threaded_blas():
        pairs = PairwiseMarginals.of(training.data)
        ensemble = learn_ensemble(training.data, pairs, settings, rng, run)
        circuit, folds = ensemble.circuit, ensemble.folds
        if training.whole:
            em = EM.with_leaf_models(circuit, settings.alpha, ensemble.leaf_models, folds)
            circuit = em.step(training.whole)
        model = TableModel(training.schema, circuit, float(training.total), pairs, folds=folds)
        sheet, weights = Sheet(model.schema.columns, training.data.values.T), training.data.weights
        rules = find_rules(sheet, weights, partial(trial_rows, model)) if with_rules else NO_RULES
        model = replace(model, rules=rules, blanks=find_blanks(sheet, weights))
    if training.whole:
        model = replace(model, rules=checked_rules(model, training.whole, n_old=0))
    return model, ensemble


def _from_table(
    parts: Slices, column_types: Any, may_sample: bool, rng: np.random.Generator
) -> _Training:
    """Read a table in memory. A sample depends on neither the rows' order nor their repetition."""
    table, weights = parts.table, parts.weights
    _warn_of_small_weights(weights.sum(), len(weights))
    schema, whole = Schema.fit(table, weights, column_types), None
    if may_sample and len(table) > (size := _sample_size(table)):
        # One column at a time, so that the table is never copied.
        encoded = (column.encode(table.column(j)) for j, column in enumerate(schema.columns))
        first, weights = distinct_rows(schema.columns, encoded, weights)
        if len(first) > size:
            # A row's repeats count where it first stands, so that the folds share them out.
            merged = np.bincount(first, weights, len(table))
            whole = PartRows(replace(parts, weights=merged), schema)
            weights = _thin_to(size, weights, rng)
        table, weights = table[first[weights > 0]], weights[weights > 0]
    data = Dataset.of_rows(schema.columns, schema.encode(table)[0], weights)
    return _Training(schema, data, whole, parts.weights.sum())


def _from_parts(parts: Parts, column_types: Any, rng: np.random.Generator) -> _Training:
    """Read a table that may not fit in memory, in two passes: the columns, and then a sample."""
    header = parts.header
    names = header.names
    declared = {names[j]: type for j, type in declared_types(column_types, names).items()}
    labels = {name for name, type in declared.items() if type in ("categorical", "ordinal")}
    n_rows, tallies = take_census(parts, labels)
    total = tallies[names[0]].weights.sum()
    _warn_of_small_weights(total, n_rows)
    columns = [
        fit_column(name, *tally, declared.get(name), n_rows=n_rows)
        for name, tally in tallies.items()
    ]
    values, repeats = zip(*tallies.values())
    if advice := totals_advice(columns, values.__getitem__, repeats):
        warn(advice)
    schema = Schema(columns, header.writer(), header.has_names)
    share = _sample_size(header) / n_rows
    seed = int(rng.integers(2**63)) if share < 1 else 0
    rows, weights = parts.fold(partial(_sample_part, schema, share, seed), _stacked)
    whole = PartRows(parts, schema) if share < 1 else None
    return _Training(schema, Dataset.of_rows(columns, rows, weights), whole, total)


def _sample_size(table: Table) -> int:
    return min(max(_SAMPLE_CELLS // len(table.names), _LEAST_SAMPLE_ROWS), _SAMPLE_ROWS)


def _thin_to(size: int, weights: Array, rng: np.random.Generator) -> Array:
    """Keep each repeat of a row with the one probability that leaves about `size` rows."""
    repeats, n_rows = np.unique(np.ceil(weights), return_counts=True)
    log_share = brentq(lambda t: n_rows @ (1 - (1 - np.exp(t)) ** repeats) - size, -60, 0)
    return thin(weights, np.exp(log_share), rng)


def _sample_part(schema: Schema, share: float, seed: int, part: Part) -> list[Array]:
    draws = np.random.default_rng([seed, part.number]).random(len(part.table))
    kept = np.flatnonzero(draws < share)
    return [schema.encode(part.table[kept])[0], part.weights[kept]]


def _stacked(one: list[Array], other: list[Array]) -> list[Array]:
    return [np.concatenate(pair) for pair in zip(one, other)]


def _warn_of_small_weights(total: float, n_rows: int) -> None:
    if total < _LEAST_MEAN_WEIGHT * n_rows:
        warn(
            f"sample_weight counts rows, so these {n_rows} rows count as {total:.3g}. Divide the "
            "weights by their mean to use all the data."
        )
