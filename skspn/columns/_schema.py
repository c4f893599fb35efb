"""All the columns of a table: rows in, rows out, and conditions."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like, is_numeric_dtype, is_string_dtype

from skspn._utils import Array, Versioned, row_keys, warn
from skspn._utils.constants import LARGE_SAMPLE
from skspn.circuit import Circuit, Histograms, IntervalSet
from skspn.columns._advice import empty_rows_advice, misread_cause, new_labels_advice, totals_advice
from skspn.columns._column import COLUMN_TYPES, Column
from skspn.columns._guard import Guard
from skspn.columns._holders import Holders
from skspn.columns._infer import fit_column
from skspn.columns._labels import LabelColumn, suggest
from skspn.columns._numbers import NumberColumn, infinity_in
from skspn.columns._strays import has_strays
from skspn.columns._table import Fills, Table, Writer

# What a 0/1 or count column keeps for values off its support.
STRAY_MASS = 1e-12
_FEW_ROWS = 8  # reading these cell by cell takes less time than making a Series of each column

# For the columns that are to get placeholders, a random key for each row.
Keys: TypeAlias = Mapping[int, Array] | None


@dataclass(frozen=True, eq=False)
class Schema(Versioned):
    """The training table's columns, and the way to write tables of its kind.

    Attributes
    ----------
    holders : Holders or None
        How many rows held the values that may be rare, if they were counted.
    """

    columns: Sequence[Column]
    write: Writer
    has_names: bool
    holders: Holders | None = None

    @classmethod
    def fit(cls, table: Table, weights: Array, column_types: Any = None) -> Schema:
        """Learn the columns from rows with positive weights."""
        names = table.names
        declared = declared_types(column_types, names)
        if cause := misread_cause(table):  # it would explain whatever the columns show
            warn(cause)
        columns = [
            fit_column(name, table.column(j), weights, declared.get(j), advise=not cause)
            for j, name in enumerate(names)
        ]
        if not cause and (advice := empty_rows_advice(table, columns, weights)):
            warn(advice)
        if advice := totals_advice(columns, table.column):
            warn(advice)
        return cls.of_columns(columns, table)

    @classmethod
    def of_columns(cls, columns: Sequence[Column], table: Table) -> Schema:
        """Return the schema of a table's fitted columns."""
        schema = cls(columns, table.writer(), table.has_names)
        return replace(schema, write=schema.write.without_labels(schema.identifiers))

    @classmethod
    def of_circuit(cls, circuit: Circuit, names: Sequence[Hashable] | None) -> Schema:
        """Return the columns that a circuit's leaves imply."""
        columns: list[Column] = []
        whole = np.dtype(float if names is None else np.int64)
        for j in range(circuit.n_columns):
            name = j if names is None else names[j]
            groups = circuit.leaves_of(j)
            if not groups:
                raise ValueError(f"circuit has no leaf for column {j}.")
            grid = next((group.grid for group in groups if isinstance(group, Histograms)), None)
            if grid is not None and grid.is_tail.any():
                columns.append(NumberColumn.of_grid(name, grid, whole))
            elif grid is not None and all(isinstance(group, Histograms) for group in groups):
                columns.append(LabelColumn.of_codes(name, grid))
            elif groups[0].discrete:
                columns.append(NumberColumn(name=name, type="count", dtype=whole))
            else:
                columns.append(NumberColumn(name=name, type="continuous", dtype=np.dtype(float)))
        if names is None:
            return cls(columns, Writer("array", np.dtype(float)), has_names=False)
        return cls(columns, Writer("pandas", pd.Index(names)), has_names=True)

    @cached_property
    def names(self) -> list[Hashable]:
        """The columns' names, or their positions if they have none."""
        return [column.name for column in self.columns]

    def position(self, key: Any) -> int:
        """Return the position of a column given by name or, failing that, by position."""
        return position_of(key, self.names)

    def positions(self, keys: Any) -> list[int]:
        """Return the positions of one column or of a list of them."""
        return [self.position(key) for key in (keys if is_list_like(keys) else [keys])]

    def check_columns(self, table: Table) -> Table:
        """Return `table`, unless its columns are not those of the fit, in their order."""
        names, ours = table.names, self.names
        if len(names) != len(ours):
            raise ValueError(f"The table has {len(names)} features, but the model has {len(ours)}.")
        # Numbering the columns of an array, or calling them x0, x1, ..., does not rename them.
        numbered = names == list(range(len(names))) and set(names) != set(ours)
        generated = isinstance(names[0], str) and not isinstance(ours[0], str)
        if table.has_names and self.has_names and names != ours and not (numbered or generated):
            raise ValueError(f"X must have the columns of fit, in their order: {ours}.")
        return table

    def warn_of_new_labels(self, table: Table) -> None:
        """Warn of a column in which no label is known, as after a change of case."""
        if len(table) > LARGE_SAMPLE:
            table = table[np.linspace(0, len(table) - 1, LARGE_SAMPLE, dtype=np.intp)]
        for j, column in enumerate(self.columns):
            if isinstance(column, LabelColumn) and column.others == "reserved" and len(table) > 1:
                values = table.column(j).dropna()
                if advice := new_labels_advice(column, values):
                    warn(f"Column {column.name!r} {advice}")

    def encode(self, table: Table, positions: Sequence[int] | None = None) -> tuple[Array, Any]:
        """Return rows on the circuit's support, and what to add to each cell's log-density.

        `positions` says which columns the table has, if not all. The second result is None
        where there is nothing to add.
        """
        rows = table.numbers() if positions is None and self._is_numeric else None
        if rows is None:
            rows = np.full((len(table), len(self.columns)), np.nan)
            pending = list(enumerate(range(rows.shape[1]) if positions is None else positions))
        else:
            pending = [(j, j) for j in self._coded]
        cells = table.cells() if pending and len(table) <= _FEW_ROWS else None
        for source, j in pending:
            x = None if cells is None else self.columns[j].encode_cells(cells[source])
            rows[:, j] = self.columns[j].encode(table.column(source)) if x is None else x
        return self._onto_support(rows)

    def widened(self, values: Iterable[pd.Series]) -> Schema:
        """Return the schema having seen these values of each column too."""
        values = list(values)
        if advice := totals_advice(self.columns, values.__getitem__):
            warn(advice)
        return replace(self, columns=[c.widened(cells) for c, cells in zip(self.columns, values)])

    def counting(self, cells: Iterable[tuple[pd.Series, Array]], are_new: bool = True) -> Schema:
        """Return the schema having counted who holds these cells too; see `Holders.count`."""
        return replace(self, holders=Holders.count(self.columns, cells, self.holders, are_new))

    def knowing(self, given: Mapping[Any, Any]) -> Schema:
        """Return the schema that decodes the identifiers in a dict of conditions as themselves."""
        columns = list(self.columns)
        for key, condition in given.items():
            column = columns[j := self.position(key)]
            if isinstance(column, LabelColumn) and column.key:
                options = condition if is_list_like(condition) else [condition]
                columns[j] = column.knowing([text for text in options if not pd.isna(text)])
        return self if columns == list(self.columns) else replace(self, columns=columns)

    def with_missing_shares(self, shares: Array) -> Schema:
        """Return the schema of rows that lack these shares of each column."""
        columns = [replace(c, missing_share=share) for c, share in zip(self.columns, shares)]
        return replace(self, columns=columns)

    def decode(self, rows: Array, keys: Keys = None) -> Any:
        """Return a table of the training table's kind."""
        return self.decode_batches([(rows, keys)])

    def decode_batches(self, batches: Iterable[tuple[Array, Keys]]) -> Any:
        """Decode batches of rows and keys as one table, and hold only one of them at a time."""
        by_column: list[list[pd.Series]] = [[] for _ in self.columns]
        for rows, keys in batches:
            for j, parts in enumerate(by_column):
                parts.append(self._decode(j, rows[:, j].copy(), keys))
        return self.write([pd.concat(by_column.pop(0), ignore_index=True) for _ in self.columns])

    def fills(self, rows: Array, missing: Array, keys: Keys = None) -> Fills:
        """Return the decoded values of the cells that were missing; zero in an empty column."""
        fills = {}
        for j in np.flatnonzero(missing.any(axis=0)).tolist():
            holes = np.flatnonzero(missing[:, j])
            x = np.zeros(len(holes)) if self.columns[j].is_empty else rows[holes, j]
            values = self._decode(
                j, x, keys and {k: column_keys[holes] for k, column_keys in keys.items()}
            )
            fills[j] = holes, pd.Series(np.zeros(len(holes))) if values.isna().all() else values
        return fills

    def complete(
        self, table: Table, positions: Sequence[int] | None, rows: Array, keys: Keys = None
    ) -> Any:
        """Decode `rows`, but keep `table`'s index and the values that the encoding cannot hold."""
        series = [self._decode(j, x, keys) for j, x in enumerate(rows.T)]
        for source, j in enumerate(range(len(series)) if positions is None else positions):
            given = table.column(source).reset_index(drop=True)
            is_hashed = getattr(self.columns[j], "key", None) is not None
            if is_hashed and not given.hasnans:
                series[j] = given
                continue
            if given.dtype == series[j].dtype == self.columns[j].dtype:
                series[j] = given.where(given.notna(), series[j]) if given.hasnans else given
                continue
            kept = self.columns[j].encode(series[j]) == self.columns[j].encode(given)
            is_lost = series[j].isna() | ~kept | (is_hashed or j in (keys or ()))
            if (lost := given.notna() & is_lost).any():
                whole = series[j].astype(object).mask(lost, given.astype(object))
                series[j] = _in_dtype(whole, self.columns[j].dtype)
        result = self.write(series)
        return result.set_axis(table.index) if isinstance(result, pd.DataFrame) else result

    def _decode(self, j: int, x: Array, keys: Keys) -> pd.Series:
        column = self.columns[j]
        if keys and j in keys and isinstance(column, LabelColumn):
            return column.placeholders(x, keys[j], self.guard.made_up[j])
        return column.decode(x)

    @cached_property
    def guard(self) -> Guard:
        """What keeps rare values out of realistic samples."""
        return Guard(self.columns, self.holders)

    @cached_property
    def identifiers(self) -> list[int]:
        """The columns whose labels identify rows."""
        return [
            j for j, c in enumerate(self.columns) if isinstance(c, LabelColumn) and c.identifies
        ]

    def identifier_keys(self, rows: Array) -> dict[int, Array]:
        """Return the keys of these rows' placeholders, which follow from their cells."""
        return {j: row_keys(rows, np.random.default_rng(j)) for j in self.identifiers}

    def encode_conditions(
        self, asked: Mapping[Any, Any], as_evidence: bool
    ) -> dict[int, IntervalSet]:
        """Read a dict from columns to values, lists of values and intervals."""
        conditions = {}
        for key, condition in asked.items():
            j = self.position(key)
            column = self.columns[j]
            options = list(condition) if is_list_like(condition) else [condition]
            if j in conditions:
                raise column.refuse("is named twice, by its name and by its position.")
            if not all(isinstance(option, Hashable) for option in options):
                raise column.refuse(f"takes values and intervals, not {condition!r}.")
            is_pair = isinstance(condition, tuple) and len(options) == 2
            if is_pair and isinstance(column, NumberColumn):
                raise column.refuse(
                    "needs a pandas.Interval for a range, or a list for two values."
                )
            if any(pd.isna(option) is True for option in options):
                if as_evidence and not is_list_like(condition):
                    if condition is None:
                        warn(
                            f"Column {column.name!r} is given as None, which sets no condition: "
                            "the answer is about all rows. Leave it out, or pass NaN."
                        )
                    continue
                raise column.refuse("cannot be asked to equal a missing value.")
            conditions[j] = column.interval_set(options, as_evidence)
        return conditions

    @cached_property
    def seen(self) -> dict[int, IntervalSet]:
        """The training range or labels of each column."""
        return {j: c.seen for j, c in enumerate(self.columns) if c.seen is not None}

    def _onto_support(self, rows: Array) -> tuple[Array, Any]:
        """Move each stray value to the nearest possible one, for a price that grows with it."""
        lower, upper, discrete = self._support
        if not has_strays(rows, lower, upper, discrete):
            return rows, None
        nearest = np.clip(np.where(discrete, np.rint(rows), rows), lower, upper)
        stray = (nearest < rows) | (nearest > rows)
        if (infinite := np.isinf(rows).any(axis=0)).any():
            raise infinity_in(self.names[infinite.argmax()])
        price = np.log(STRAY_MASS) - 2 * np.log1p(np.abs(rows - nearest))
        return nearest, np.where(stray, price, 0)

    @cached_property
    def _support(self) -> tuple[Array, Array, Array]:
        lower, upper = np.array([column.bounds for column in self.columns], float).T.copy()
        return lower, upper, np.array([column.discrete for column in self.columns])

    @cached_property
    def _is_numeric(self) -> bool:
        return all(is_numeric_dtype(column.dtype) for column in self.columns)

    @cached_property
    def _coded(self) -> list[int]:
        return [j for j, column in enumerate(self.columns) if not column.is_plain]


def _in_dtype(cells: pd.Series, dtype: Any) -> pd.Series:
    """Return objects in a dtype of labels, with any that it lacks, or else in their own."""
    if isinstance(dtype, pd.CategoricalDtype):
        labels = dict.fromkeys([*dtype.categories, *cells.dropna().unique()])
        return cells.astype(pd.CategoricalDtype(list(labels), dtype.ordered))
    return cells.astype(dtype) if is_string_dtype(dtype) else cells.infer_objects()


def position_of(key: Any, names: list[Hashable]) -> int:
    if isinstance(key, bool | np.bool_):
        raise ValueError(f"Columns go by name or position, not by a mask; got {key!r}.")
    if isinstance(key, Hashable) and key in names:
        return names.index(key)
    by_position = not any(isinstance(name, Integral) for name in names)
    if by_position and isinstance(key, Integral) and 0 <= int(key) < len(names):
        return int(key)
    raise ValueError(f"There is no column {key!r}. {suggest(key, names)}")


def declared_types(column_types: Any, names: list[Hashable]) -> dict[int, str]:
    """Return the types that the parameter `column_types` declares, by position."""
    if column_types is None:
        return {}
    if isinstance(column_types, str):
        declared = dict.fromkeys(range(len(names)), column_types)
    elif isinstance(column_types, Mapping):
        try:
            declared = {position_of(key, names): type for key, type in column_types.items()}
        except ValueError as error:
            raise ValueError(f"column_types is not valid. {error}") from None
    else:
        raise ValueError(f"column_types must be a dict, a type or None; got {column_types!r}.")
    for j, type in declared.items():
        if not isinstance(type, str) or type not in COLUMN_TYPES:
            raise ValueError(
                f"column_types gives column {names[j]!r} the type {type!r}; "
                f"the types are {', '.join(map(repr, COLUMN_TYPES))}."
            )
    return declared
