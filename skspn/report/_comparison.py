"""The tables that a report compares, read and encoded alike."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skspn._utils import Array
from skspn.columns import Column, LabelColumn, Table, fit_column, read_table
from skspn.estimators import densify

_MIN_ROWS = 10
_MAX_COLUMNS = 1000  # half a million pairs


@dataclass(frozen=True, eq=False)
class Comparison:
    """Encoded rows under "real", "synthetic" and maybe "holdout", with NaN for missing cells.

    Attributes
    ----------
    columns : list of Column
        All but the identifiers, which have no shape to keep.
    identified : dict of float
        If there are such columns, the share of each table's rows that hold a real identifier.
    """

    columns: list[Column]
    rows: dict[str, Array]
    identified: dict[str, float]

    @classmethod
    def read(cls, given: dict[str, Any]) -> Comparison:
        """Encode the user's tables as the real one suggests."""
        tables = {name: _read(name, X) for name, X in given.items()}
        columns = _columns(tables["real"])
        rows = {name: _encode(name, X, tables["real"], columns) for name, X in tables.items()}
        n_identifiers = np.array(
            [len(c.labels) if isinstance(c, LabelColumn) and c.identifies else 0 for c in columns]
        )
        is_key = n_identifiers > 0
        if is_key.all():
            raise ValueError(
                "Every column of real identifies its rows, so there is nothing to judge."
            )
        identified = {
            name: float((x[:, is_key] < n_identifiers[is_key]).any(axis=1).mean())
            for name, x in rows.items()
        }
        return cls(
            [columns[j] for j in np.flatnonzero(~is_key)],
            {name: x[:, ~is_key] for name, x in rows.items()},
            identified if is_key.any() else {},
        )

    @property
    def real(self) -> Array:
        """The rows that the generator learned from."""
        return self.rows["real"]

    @property
    def judged(self) -> dict[str, Array]:
        """The other tables."""
        return {name: rows for name, rows in self.rows.items() if name != "real"}

    @property
    def unseen(self) -> str:
        """The table that stands for real rows which the generator has not seen."""
        return "holdout" if "holdout" in self.rows else "real"

    @property
    def names(self) -> list[Hashable]:
        """Those of the columns."""
        return [column.name for column in self.columns]

    @property
    def is_label(self) -> Array:
        """Whether each column holds labels."""
        return np.array([isinstance(column, LabelColumn) for column in self.columns])

    def position_of_target(self, target: Hashable) -> int:
        """Return the position of a column that can be learned and scored."""
        if target not in self.names or len(self.names) < 2:
            raise ValueError(
                "target must be one of two or more columns that are no identifiers, here "
                f"{self.names}; got {target!r}."
            )
        j = self.names.index(target)
        for name in self.rows:
            cells = self.with_cell(name, j)[:, j]
            if len(cells) < _MIN_ROWS or (name == self.unseen and np.ptp(cells) == 0):
                raise ValueError(
                    f"In {name}: the target {target!r} needs at least {_MIN_ROWS} cells that are "
                    "not missing, and among real rows two different values."
                )
        return j

    def with_cell(self, name: str, j: int) -> Array:
        """Return a table's rows that have a column."""
        return self.rows[name][~np.isnan(self.rows[name][:, j])]


def _read(name: str, X: Any) -> Table:
    table = read_table(densify(X))
    if len(table) < _MIN_ROWS:
        raise ValueError(f"{name} has {len(table)} rows, and needs at least {_MIN_ROWS}.")
    if len(table.names) > _MAX_COLUMNS:
        raise ValueError(
            f"{name} has {len(table.names):,} columns, past the limit of {_MAX_COLUMNS:,}."
        )
    return table


def _columns(real: Table) -> list[Column]:
    """Return the real columns, open to the labels that another generator may invent."""
    found = [
        fit_column(name, real.column(j), np.ones(len(real)), None, advise=False)
        for j, name in enumerate(real.names)
    ]
    return [replace(c, others="reserved") if isinstance(c, LabelColumn) else c for c in found]


def _encode(name: str, table: Table, real: Table, columns: list[Column]) -> Array:
    by_name = table.has_names and real.has_names
    if len(table.names) != len(columns) or (by_name and set(table.names) != set(real.names)):
        raise ValueError(f"{name} must have the columns of real, {real.names}; got {table.names}.")
    positions = map(table.names.index, real.names) if by_name else range(len(columns))
    try:
        rows = np.column_stack([c.encode(table.column(j)) for c, j in zip(columns, positions)])
    except (TypeError, ValueError) as error:
        raise type(error)(f"In {name}: {error}") from error
    if (is_infinite := np.isinf(rows).any(axis=0)).any():
        raise ValueError(f"In {name}: Column {real.names[is_infinite.argmax()]!r} holds infinity.")
    return rows
