"""Forms of a table's model, its columns, and the way back to the user's kind of table."""

from functools import partial
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from skspn._utils.codec import Fields, Form, attributes
from skspn._utils.loaded import indices, instance, instances, optional, positives, reals, require
from skspn.circuit import Circuit, Forest, Grid, IntervalSet, Lattice, Tables
from skspn.columns import (
    CLOCKS,
    COLUMN_TYPES,
    Clock,
    Column,
    LabelColumn,
    LargeIntegerColumn,
    NumberColumn,
    ObservedValues,
    Schema,
    TimeColumn,
    Writer,
)
from skspn.learn import N_FOLDS, Folds, PairwiseMarginals
from skspn.model import TableModel
from skspn.rules import Rules
from skspn.storage._circuits import same_cells
from skspn.storage._rules import check_columns

_COLUMN = ("name", "type", "dtype", "grid", "seen", "missing_share")
_NUMBERS = (
    "centre",
    "scale",
    "extremes",
    "has_wild_values",
    "lattice",
    "observed_values",
    "spikes",
    "tame",
    "spellings",
    "decimal_places",
)


def _read_model(
    schema: Any,
    circuit: Any,
    n_rows: Any,
    pairs: Any = None,
    rules: Any = None,
    blanks: Any = None,
    folds: Any = None,
) -> TableModel:
    """Refuse a schema whose encoded rows the circuit could not read."""
    columns = instance("schema", schema, Schema).columns
    n_columns = instance("circuit", circuit, Circuit).n_columns
    require(len(columns) == n_columns, "its circuit is about other columns")
    for component in circuit.components:
        for group in component.marginals if isinstance(component, Forest) else component.groups:
            if isinstance(group, Tables) and (grid := columns[group.column].grid) is not None:
                require(
                    same_cells(grid, group.grid), "its circuit is on other grids than its columns"
                )
        if optional("folds", folds, Folds):
            require(len(folds.centre) == n_columns, "its folds are about other columns")
            require(_has_folds(component), "its circuit must have members for every fold")
    for j, own in (pairs.bin_of if optional("pairs", pairs, PairwiseMarginals) else {}).items():
        indices("bin_of", own, len(own), len(columns[j].grid))
    rules, blanks = optional("rules", rules, Rules) or Rules(), blanks and tuple(blanks)
    check_columns(rules, blanks or (), n_columns)
    return TableModel(schema, circuit, float(n_rows), pairs, rules, blanks, folds)


def _has_folds(component: Any) -> bool:
    if isinstance(component, Forest):
        return component.n_trees >= N_FOLDS
    graph, root = component.graph, len(component.graph.is_sum) - 1
    n_weights = graph.weight_start[-1] - graph.weight_start[root]
    return n_weights == len(graph.children_of(root)) == N_FOLDS


def _read_folds(key: Any, centre: Any, scale: Any) -> Folds:
    require(0 <= instance("key", key, int) < 2**64, "key must have 64 bits")
    return Folds(key, centre, positives("scale", scale, len(reals("centre", centre, None))))


def _read_pairs(bin_of: Any, counts: Any) -> PairwiseMarginals:
    pairs = PairwiseMarginals(instance("bin_of", bin_of, dict), counts)
    reals("counts", counts, pairs.start[-1], pairs.start[-1], least=0)
    return pairs


def _check_column(column: Any) -> Any:
    require(column.type in COLUMN_TYPES, f"type must be one of {COLUMN_TYPES}")
    optional("grid", column.grid, Grid)
    optional("seen", column.seen, IntervalSet)
    return column


def _read_labels(**fields: Any) -> LabelColumn:
    column = _check_column(LabelColumn(**fields))
    require(instance("labels", column.labels, pd.Index).is_unique, "labels must be distinct")
    require(column.others in ("refused", "reserved", "stray"), "others is not a known rule")
    cells = column.grid.cells
    require((cells.lo[0], cells.hi[-1]) == column.bounds, "the grid must cover the labels")
    return column


def _read_numbers(kind: type[NumberColumn], /, **fields: Any) -> NumberColumn:
    column = _check_column(kind(**fields))
    require(np.isfinite(column.centre) and 0 < column.scale < np.inf, "scale must be positive")
    optional("lattice", column.lattice, Lattice)
    optional("observed_values", column.observed_values, ObservedValues)
    reals("spikes", column.spikes, None)
    if column.spellings is not None:
        reals("spellings", column.spellings, None)
    return column


def _read_clock(kind: Any, origin: Any, tick: Any) -> Clock:
    require(kind in CLOCKS and tick in ("us", "ns"), "its clock is not a known kind")
    return Clock(kind, instance("origin", origin, int), tick)


def _read_observed_values(values: Any, upto: Any) -> ObservedValues:
    return ObservedValues(values, reals("upto", upto, len(reals("values", values, None)) + 1))


def _read_schema(
    columns: Any, has_names: Any, library: Any, header: Any, packed: Any = None
) -> Schema:
    require(len(instances("columns", columns, Column)), "it must have a column")
    instance("header", header, {"array": np.dtype, "pandas": pd.Index}.get(library, dict))
    if library != "array":
        require(len(header) == len(columns), "each column needs a name")
        library = nw.Implementation(library).value
    return Schema(
        columns,
        Writer(library, header, optional("packed", packed, dict)),
        instance("has_names", has_names, bool),
    )


def _write_schema(schema: Schema) -> Fields:
    fields = {"columns": list(schema.columns), "has_names": schema.has_names}
    return fields | attributes("library", "header", "packed")(schema.write)


FORMS = [
    Form(
        "label_column",
        LabelColumn,
        attributes(*_COLUMN, "labels", "others", "identifies"),
        _read_labels,
    ),
    Form(
        "number_column",
        NumberColumn,
        attributes(*_COLUMN, *_NUMBERS),
        partial(_read_numbers, NumberColumn),
    ),
    Form(
        "time_column",
        TimeColumn,
        attributes(*_COLUMN, *_NUMBERS, "clock", "kind", "zone", "unit", "spelling"),
        partial(_read_numbers, TimeColumn),
    ),
    Form(
        "large_integer_column",
        LargeIntegerColumn,
        attributes(*_COLUMN, *_NUMBERS, "origin"),
        partial(_read_numbers, LargeIntegerColumn),
    ),
    Form("clock", Clock, attributes("kind", "origin", "tick"), _read_clock),
    Form("observed_values", ObservedValues, attributes("values", "upto"), _read_observed_values),
    Form("schema", Schema, _write_schema, _read_schema, shared=True),
    Form("folds", Folds, attributes("key", "centre", "scale"), _read_folds),
    Form("pairs", PairwiseMarginals, attributes("bin_of", "counts"), _read_pairs),
    Form(
        "table_model",
        TableModel,
        attributes("schema", "circuit", "n_rows", "pairs", "rules", "blanks", "folds"),
        _read_model,
        shared=True,
    ),
]
