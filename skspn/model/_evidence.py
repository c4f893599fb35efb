"""What a query is given: conditions on some columns, or a table with one question a row."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from skspn._utils import Array
from skspn.circuit import Conditions, IntervalSet, Marginal, log_evidence, posteriors
from skspn.columns import Column, Table, read_table
from skspn.model._balancing import Balance
from skspn.model._table_model import TableModel


@dataclass(frozen=True, eq=False)
class Evidence:
    """Encoded `rows` whose missing cells meet `conditions`, under `model`."""

    model: TableModel
    rows: Array
    conditions: Conditions
    n_jobs: int | None
    table: Table | None = None  # None for a dict, which is one empty row and gets one answer
    positions: Sequence[int] | None = None  # the table's columns, if it has not all in order
    balance: Balance | None = None  # which draws are accepted, if not all
    asked: Mapping[Any, Any] | None = None  # the dict that `conditions` were read from

    @classmethod
    def read(cls, model: TableModel, given: Any, n_jobs: int | None) -> Evidence:
        """Encode None, a dict or a table, and refuse a dict that no row can meet."""
        schema = model.schema
        if given is None or isinstance(given, Mapping | pd.Series):
            asked = {} if given is None else dict(given)
            rows = np.full((1, len(schema.names)), np.nan)
            evidence = cls(model, rows, schema.encode_conditions(asked, True), n_jobs, asked=asked)
            evidence._require_possible()
            return evidence
        if not hasattr(given, "columns") and np.ndim(given) < 2:
            raise ValueError(f"given must be a dict or a table with two dimensions; got {given!r}.")
        table = read_table(given)
        positions = None
        if table.has_names and (schema.has_names or set(table.names) <= set(schema.names)):
            positions = schema.positions(table.names)
        else:
            schema.check_columns(table)
        return cls(model, schema.encode(table, positions)[0], {}, n_jobs, table, positions)

    def log_probability(self, conditions: Conditions) -> Array:
        """Return the log-density of each row, with its missing cells meeting `conditions`."""
        return log_evidence(self.model.circuit, self.rows, conditions)

    @cached_property
    def log_given(self) -> Array:
        """The log-density of each row under the evidence's own conditions."""
        return self.log_probability(self.conditions)

    def marginal(self, key: Any) -> tuple[Column, Marginal]:
        """Return a column by name or position, and its leaves under the conditions."""
        j = self.model.schema.position(key)
        return self.model.schema.columns[j], Marginal(self.model.circuit, j, self.conditions)

    def summarise(
        self, marginal: Marginal, summary: Callable[[Array], Array], known: Callable[[Array], Any]
    ) -> Array:
        """Apply `summary` to each row's leaf weights, or `known` to its value if it has one."""

        def run(part: slice) -> Array:
            blocks = posteriors(
                self.model.circuit, self.rows[part], self.conditions, [marginal.column]
            )
            return np.concatenate([summary(flows(marginal.column)) for _, flows in blocks])

        answers = np.concatenate(self.model.for_chunks(run, len(self.rows), self.n_jobs))
        x = self.rows[:, marginal.column]
        answers[~np.isnan(x)] = known(x[~np.isnan(x)])
        return answers

    def quantiles(self, marginal: Marginal, levels: Array) -> Array:
        """Return encoded quantiles. `levels` has one row, or one for each of the evidence."""
        levels = np.broadcast_to(levels, (len(self.rows), levels.shape[1]))

        def run(part: slice) -> Array:
            blocks = posteriors(
                self.model.circuit, self.rows[part], self.conditions, [marginal.column]
            )
            by_block = ((flows(marginal.column), levels[part][block]) for block, flows in blocks)
            return np.vstack([marginal.quantiles(*block) for block in by_block])

        x = self.rows[:, marginal.column, None]
        return np.where(np.isnan(x), np.vstack(self.model.for_chunks(run, len(x), self.n_jobs)), x)

    def within(self, groups: Mapping[int, list[IntervalSet]]) -> Iterator[tuple[Array, Evidence]]:
        """Yield batches of the groups that can meet the conditions, with their numbers among all.

        Groups of one value each are the rows of one batch. A band is a condition, so it is a batch.
        """
        shape = [len(sets) for sets in groups.values()]
        numbers = np.arange(math.prod(shape)).reshape(shape)
        options = [range(len(sets)) if _are_bands(sets) else [None] for sets in groups.values()]
        for bands in product(*options):
            batch = numbers[tuple(slice(None) if i is None else i for i in bands)].ravel()
            rows = np.repeat(self.rows, len(batch), axis=0)
            conditions = dict(self.conditions)
            possible = np.ones(len(batch), bool)
            for (j, sets), i, group in zip(groups.items(), bands, np.unravel_index(batch, shape)):
                if i is not None:
                    conditions[j] = conditions[j] & sets[i] if j in conditions else sets[i]
                    continue
                rows[:, j] = np.array([value.lo[0] for value in sets])[group]
                if j in conditions:
                    possible &= conditions.pop(j).contains(rows[:, j])
            batched = Evidence(self.model, rows, conditions, self.n_jobs)
            possible &= np.isfinite(batched.log_given)
            if possible.all():
                yield batch, batched
            elif possible.any():
                yield batch[possible], replace(batched, rows=rows[possible])

    def shaped(self, answers: Any) -> Any:
        """Return the answers of a table's rows as they are, and that of a dict by itself."""
        if self.table is not None:
            return answers
        return answers[0].item() if isinstance(answers[0], np.generic) else answers[0]

    def _require_possible(self) -> None:
        conditions = self.conditions
        if conditions and self.log_given[0] == -np.inf:
            alone = [
                j for j in conditions if self.log_probability({j: conditions[j]})[0] == -np.inf
            ]
            names = ", ".join(repr(self.model.schema.names[j]) for j in alone or conditions)
            raise ValueError(f"given has zero density: no row can meet the condition on {names}.")


def _are_bands(groups: list[IntervalSet]) -> bool:
    return any(group.width[0] > 1 or not group.discrete for group in groups)
