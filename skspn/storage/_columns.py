"""Forms of a table's columns, and the way back to the user's kind of table."""

from functools import partial
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from skspn._utils.codec import Fields, Form, attributes
from skspn._utils.loaded import array, instance, instances, optional, range_starts, reals, require
from skspn.circuit import Grid, IntervalSet, Lattice
from skspn.columns import (
    CLOCKS,
    COLUMN_TYPES,
    Clock,
    Column,
    Holders,
    LabelColumn,
    LargeIntegerColumn,
    NumberColumn,
    ObservedValues,
    Schema,
    TimeColumn,
    Writer,
)

_COLUMN = ("name", "type", "dtype", "grid", "seen", "missing_share")
_NUMBERS = (
    "centre",
    "scale",
    "extremes",
    "has_outlying_values",
    "lattice",
    "observed_values",
    "spikes",
    "inlying",
    "spellings",
    "decimal_places",
)


def _check_column(column: Any) -> Any:
    require(column.type in COLUMN_TYPES, f"type must be one of {COLUMN_TYPES}")
    optional("grid", column.grid, Grid)
    optional("seen", column.seen, IntervalSet)
    return column


def _read_labels(**fields: Any) -> LabelColumn:
    column = _check_column(LabelColumn(**fields))
    require(instance("labels", column.labels, pd.Index).is_unique, "labels must be distinct")
    require(column.others in ("refused", "reserved", "stray"), "others is not a known rule")
    require(len((optional("key", column.key, str) or "").encode()) <= 64, "key is too long")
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


def _read_holders(n_rows: Any, start: Any, values: Any, counts: Any, is_whole: Any) -> Holders:
    n_values = len(reals("values", values, None))
    n_columns = len(array("is_whole", is_whole, bool, None))
    return Holders(
        instance("n_rows", n_rows, float),
        range_starts("start", start, n_values, n_columns),
        values,
        reals("counts", counts, n_values, least=1),
        is_whole,
    )


def _read_schema(
    columns: Any, has_names: Any, library: Any, header: Any, packed: Any = None, holders: Any = None
) -> Schema:
    require(len(instances("columns", columns, Column)), "it must have a column")
    instance("header", header, {"array": np.dtype, "pandas": pd.Index}.get(library, dict))
    if library != "array":
        require(len(header) == len(columns), "each column needs a name")
        library = nw.Implementation(library).value
    if optional("holders", holders, Holders):
        require(len(holders.is_whole) == len(columns), "holders must count every column")
    return Schema(
        columns,
        Writer(library, header, optional("packed", packed, dict)),
        instance("has_names", has_names, bool),
        holders,
    )


def _write_schema(schema: Schema) -> Fields:
    fields = {"columns": list(schema.columns), **attributes("has_names", "holders")(schema)}
    return fields | attributes("library", "header", "packed")(schema.write)


FORMS = [
    Form(
        "label_column",
        LabelColumn,
        attributes(*_COLUMN, "labels", "others", "identifies", "key"),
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
    Form(
        "holders",
        Holders,
        attributes("n_rows", "start", "values", "counts", "is_whole"),
        _read_holders,
    ),
    Form("schema", Schema, _write_schema, _read_schema, shared=True),
]
