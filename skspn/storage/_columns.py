"""Forms of a table's columns, and of the way back to the user's kind of table."""

from functools import partial
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from skspn.circuit._circuit import Circuit
from skspn.circuit._grid import Grid
from skspn.circuit._leaves import Tables
from skspn.circuit._region import Region
from skspn.columns._column import COLUMN_TYPES, Column
from skspn.columns._labels import LabelColumn
from skspn.columns._numbers import NumberColumn
from skspn.columns._precision import Lattice, Repertoire
from skspn.columns._schema import Schema
from skspn.columns._table import _write_frame, write_array, write_pandas
from skspn.columns._times import TimeColumn
from skspn.storage._checks import instance, instances, optional, reals, require
from skspn.storage._circuits import same_cells
from skspn.storage._codec import Fields, Form, UnknownValueError, attributes

_COLUMN = ("name", "type", "dtype", "grid", "seen", "missing_share")
_NUMBERS = ("centre", "scale", "extremes", "has_wild_values", "lattice", "repertoire", "spikes")
# Each writer's stored name, and those of the arguments that a schema binds.
_TABLE_KINDS: dict[Any, tuple[str, list[str]]] = {
    write_array: ("array", ["dtype"]),
    write_pandas: ("pandas", ["names"]),
    _write_frame: ("frame", ["library", "dtypes"]),
}


def check_match(schema: Schema, circuit: Circuit) -> None:
    """Refuse a schema whose encoded rows the circuit could not read."""
    require(len(schema.columns) == circuit.n_columns, "its circuit is about other columns")
    for group in circuit._groups:
        grid = schema.columns[group.column].grid
        if isinstance(group, Tables) and grid is not None:
            require(same_cells(grid, group.grid), "its circuit is on other grids than its columns")


def _check_column(column: Any) -> Any:
    require(column.type in COLUMN_TYPES, f"type must be one of {COLUMN_TYPES}")
    optional("grid", column.grid, Grid)
    optional("seen", column.seen, Region)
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
    optional("repertoire", column.repertoire, Repertoire)
    reals("spikes", column.spikes, None)
    return column


def _read_repertoire(values: Any, upto: Any) -> Repertoire:
    return Repertoire(values, reals("upto", upto, len(reals("values", values, None)) + 1))


def _write_schema(schema: Schema) -> Fields:
    write: Any = schema.write
    if write.func not in _TABLE_KINDS:
        raise UnknownValueError(write.func)
    kind, names = _TABLE_KINDS[write.func]
    fields = {"columns": list(schema.columns), "has_names": schema.has_names, "table": kind}
    return fields | dict(zip(names, write.args, strict=True))


def _read_schema(
    columns: Any,
    has_names: Any,
    table: Any,
    dtype: Any = None,
    names: Any = None,
    library: Any = None,
    dtypes: Any = None,
) -> Schema:
    require(len(instances("columns", columns, Column)), "it must have a column")
    if table == "array":
        write = partial(write_array, instance("dtype", dtype, np.dtype))
    elif table == "pandas":
        require(len(instance("names", names, pd.Index)) == len(columns), "each column needs a name")
        write = partial(write_pandas, names)
    else:
        require(table == "frame", f"{table!r} is no kind of table")
        require(len(instance("dtypes", dtypes, dict)) == len(columns), "each column needs a dtype")
        write = partial(_write_frame, nw.Implementation(library).value, dtypes)
    return Schema(columns, write, instance("has_names", has_names, bool))


FORMS = [
    Form("label_column", LabelColumn, attributes(*_COLUMN, "labels", "others"), _read_labels),
    Form(
        "number_column",
        NumberColumn,
        attributes(*_COLUMN, *_NUMBERS),
        partial(_read_numbers, NumberColumn),
    ),
    Form(
        "time_column",
        TimeColumn,
        attributes(*_COLUMN, *_NUMBERS, "origin", "kind", "zone", "unit"),
        partial(_read_numbers, TimeColumn),
    ),
    Form("lattice", Lattice, attributes("start", "step", "denominator"), Lattice),
    Form("repertoire", Repertoire, attributes("values", "upto"), _read_repertoire),
    Form("schema", Schema, _write_schema, _read_schema, shared=True),
]
