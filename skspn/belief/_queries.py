"""A mixture of networks as a model of the user's table: scores, samples and imputations."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import softmax

from skspn._utils import Array, row_keys
from skspn._utils.constants import CHUNK_VALUES
from skspn.belief._encoding import Encoding
from skspn.belief._predict import Mixture, Sources
from skspn.belief._state import Cells
from skspn.circuit import IntervalSet
from skspn.columns import LabelColumn, Schema, Table, read_table

_MAX_CASES = 4096  # combinations of the values and intervals in a dict
# Draws that share one run of the particles, when there are many for one condition.
_DRAWS_PER_RUN = 8
# Completions of a row behind its mean or median, and those among which "mpe" chooses.
_N_COMPLETIONS, _N_CANDIDATES = 320, 16


@dataclass(frozen=True, eq=False)
class Queries:
    """What a fitted belief network can be asked. Rows are encoded by `schema`."""

    schema: Schema
    encoding: Encoding
    mixture: Mixture

    def log_density(self, table: Table, given: Sequence[int] | None = None) -> Array:
        """Estimate the log-density of each row, or of its other cells given those columns."""
        rows, adjustment = self.schema.encode(table)
        scores = self._log_density(rows)
        is_given = np.isin(range(rows.shape[1]), given or [])
        if given:
            scores -= self._log_density(np.where(is_given, rows, np.nan))
        return scores if adjustment is None else scores + adjustment[:, ~is_given].sum(axis=1)

    def sample(self, rng: Generator, n_samples: int, given: Any, realistic: bool) -> Any:
        """Return rows given None, a dict or one row, or one for each row of a table."""
        schema = self.schema
        if given is None or isinstance(given, Mapping | pd.Series):
            given = {} if given is None else dict(given)
            conditions = schema.encode_conditions(given, True)
            rows = self._draw_where(rng, n_samples, conditions, realistic)
            is_drawn = np.ones(rows.shape, bool)
            keys = self._guarded(rng, rows, is_drawn, conditions) if realistic else {}
            return schema.knowing(given).decode(rows, keys)
        if not hasattr(given, "columns") and np.ndim(given) < 2:
            raise ValueError(f"given must be a dict or a table with two dimensions; got {given!r}.")
        table = read_table(given)
        by_name = table.has_names and (schema.has_names or set(table.names) <= set(schema.names))
        positions = schema.positions(table.names) if by_name else None
        rows, _ = schema.encode(table if by_name else schema.check_columns(table), positions)
        if len(table) == 1:
            table = table[np.zeros(n_samples, np.intp)]
            counts = np.array([n_samples])
        elif n_samples in (1, len(table)):
            counts = np.ones(len(table), int)
        else:
            raise ValueError(
                f"n_samples is {n_samples} but given has {len(table)} rows, each of which gets one "
                "draw. Repeat its rows for more."
            )
        is_drawn = np.repeat(np.isnan(rows), counts, axis=0)
        rows = self._complete(rng, rows, counts, realistic)
        keys = self._guarded(rng, rows, is_drawn, {}) if realistic else {}
        return schema.complete(table, positions, rows, keys)

    def _guarded(
        self, rng: Generator, rows: Array, is_drawn: Array, conditions: dict[int, IntervalSet]
    ) -> dict[int, Array]:
        """Take the rare values out of a sample, and return the keys of its placeholders."""
        guard = self.schema.guard
        draws = rng.integers(2**64, size=len(rows), dtype=np.uint64)
        guard.protect(rows, is_drawn, conditions, draws)
        guard.release(rows, is_drawn, conditions, draws)
        return {j: row_keys(rows, rng) for j in guard.made_up if j not in conditions}

    def impute(self, table: Table, strategy: str, rng: Generator) -> Any:
        """Return a copy of the table with its missing cells filled."""
        rows, _ = self.schema.encode(table)
        missing = np.isnan(rows)
        keys = self.schema.identifier_keys(rows)
        holed = np.flatnonzero(missing.any(axis=1))
        rng = np.random.default_rng(row_keys(rows[holed], rng).sum())  # afresh for other rows
        for part in self._chunks(holed, 1 if strategy == "sample" else _N_COMPLETIONS):
            if strategy == "sample":
                rows[part] = self._complete(rng, rows[part], np.ones(len(part), int), True)
            else:
                rows[part] = self._estimate(rows[part], strategy)
        for j, column in enumerate(self.schema.columns):
            rows[missing[:, j], j] = column.settled(rows[missing[:, j], j])
        return table.filled(self.schema.fills(rows, missing, keys))

    def _log_density(self, rows: Array) -> Array:
        parts = self._chunks(rows, len(self.mixture.networks))
        scores = [self.mixture.log_density(self.encoding.cells(part)) for part in parts]
        return np.concatenate(scores) + self.encoding.log_factor(rows)

    def _estimate(self, rows: Array, strategy: str) -> Array:
        """Summarise many completions of each row."""
        wanted = _N_CANDIDATES if strategy == "mpe" else _N_COMPLETIONS
        n_draws = math.ceil(wanted / len(self.mixture.networks))
        # Without noise, the cells of labels would never reach some of them.
        noisy = np.isin(self.encoding.owners, list(self.encoding.labels)) | (strategy != "mpe")
        x = self.mixture.spread(self.encoding.cells(rows), n_draws, noisy)
        filled = np.clip(self.encoding.rows(x.reshape(-1, x.shape[2]).T), *self._seen())
        filled = filled.reshape(len(rows), -1, rows.shape[1])
        if strategy == "mpe":
            filled = np.where(np.isnan(rows[:, None]), filled, rows[:, None])
            scores = self._log_density(filled.reshape(-1, rows.shape[1])).reshape(len(rows), -1)
            return filled[np.arange(len(rows)), scores.argmax(axis=1)]
        estimates = np.quantile(filled, 0.5, axis=1, method="inverted_cdf")
        for j, column in enumerate(self.schema.columns):
            if labels := self.encoding.labels.get(j):
                votes = filled[:, :, j, None] == labels.commonest
                estimates[:, j] = labels.mode(votes.mean(axis=1))
            elif strategy == "auto" and not (
                isinstance(column, LabelColumn) or column.has_far_dates
            ):
                estimates[:, j] = filled[:, :, j].mean(axis=1)
        return estimates

    def _complete(self, rng: Generator, rows: Array, counts: Array, realistic: bool) -> Array:
        """Draw the missing cells of each row, as many times as `counts` says."""
        drawn = self._draw(rng, self.encoding.cells(rows), counts, realistic)
        rows = np.repeat(rows, counts, axis=0)
        return np.where(np.isnan(rows), self._rounded(drawn, {}, realistic), rows)

    def _draw_where(
        self, rng: Generator, n: int, conditions: dict[int, IntervalSet], realistic: bool
    ) -> Array:
        """Choose among the combinations of the conditions' pieces, and draw within each."""
        pieces = {j: self._pieces(j, where, realistic) for j, where in conditions.items()}
        if math.prod(map(len, pieces.values())) > _MAX_CASES:
            names = ", ".join(repr(self.schema.names[j]) for j in pieces if len(pieces[j]) > 1)
            raise ValueError(
                f"given has more than {_MAX_CASES:,} combinations of values of {names}. "
                "Use intervals, or a table with one row for each draw."
            )
        cases = list(product(*pieces.values()))
        lo, hi = np.full((2, len(cases), len(self.schema.names)), np.nan)
        for i, case in enumerate(cases):
            lo[i, list(pieces)], hi[i, list(pieces)] = np.reshape(case, (-1, 2)).T
        cells = self.encoding.cells(lo, hi)
        counts = np.array([n])
        if len(cases) > 1:
            log_weights = self.mixture.log_density(cells)
            log_weights += self.encoding.log_factor(np.where(lo == hi, lo, np.nan))
            counts = rng.multinomial(n, softmax(log_weights))
        drawn = self._draw(rng, cells, counts, realistic)
        lo, hi = np.repeat([lo, hi], counts, axis=1)
        drawn = self._rounded(np.fmin(np.fmax(drawn, lo), hi), conditions, realistic)
        return rng.permutation(np.where(lo == hi, lo, drawn))

    def _pieces(self, j: int, condition: IntervalSet, realistic: bool) -> Array:
        """Return the ends of the intervals in which column `j` may be drawn, one in each row."""
        column = self.schema.columns[j]
        constant = self.encoding.constants[j]
        least, greatest = column.bounds if self.encoding.varies[j] else (constant, constant)
        condition = condition & IntervalSet.between(least, greatest, column.discrete)
        if not len(condition):
            raise ValueError(
                f"given has zero density: no row can meet the condition on {column.name!r}."
            )
        if realistic and column.seen is not None and len(familiar := condition & column.seen):
            condition = familiar
        lo, hi = condition.lo, condition.hi
        if j in self.encoding.labels:
            codes = np.flatnonzero(condition.contains(np.arange(greatest + 1)))
            return np.c_[codes, codes]
        if column.discrete:  # neighbouring whole numbers make one interval
            apart = lo[1:] > hi[:-1] + 1
            return np.c_[lo[np.r_[True, apart]], hi[np.r_[apart, True]]]
        # Beside an interval, a single real number has no probability.
        return np.c_[lo, hi][(lo < hi) | (lo == hi).all()]

    def _draw(self, rng: Generator, cells: Cells, counts: Array, realistic: bool) -> Array:
        """Draw rows between the bounds of each row of `cells`, as many as `counts` says."""
        n_draws = int(min(counts.max(), _DRAWS_PER_RUN))
        n_runs = -(-counts // n_draws)
        lowest, highest = self.encoding.cells(*self._seen()[:, None])
        drawn = []
        for part in self._chunks(np.repeat(np.arange(len(counts)), n_runs), n_draws):
            bounds = Cells(cells.lower[:, part], cells.upper[:, part])
            sources = self._sources(rng, bounds, n_draws, background=not realistic)
            lower, upper = np.repeat(bounds, n_draws, axis=2)
            if realistic:
                free = np.isinf(lower) & np.isinf(upper)
                lower = np.where(free, lowest, lower)
                upper = np.where(free, highest, upper)
            drawn.append(self.encoding.rows(sources.draw(rng, Cells(lower, upper)), rng))
        # A run's draws come in the order of its particles, so the surplus is dropped at random.
        runs = np.split(np.vstack(drawn), np.cumsum(n_runs * n_draws)[:-1])
        return np.vstack([rng.permutation(run)[:count] for run, count in zip(runs, counts)])

    def _sources(self, rng: Generator, cells: Cells, n_draws: int, background: bool) -> Sources:
        if np.isinf(cells).all():
            return self.mixture.prior_sources(rng, cells.lower.shape[1] * n_draws, background)
        return self.mixture.posterior_sources(rng, cells, n_draws, background)

    def _rounded(self, rows: Array, conditions: dict[int, IntervalSet], realistic: bool) -> Array:
        for j, column in enumerate(self.schema.columns):
            if self.encoding.varies[j]:
                rows[:, j] = column.rounded(rows[:, j], conditions.get(j), realistic)
        return rows

    def _seen(self) -> Array:
        """Return the least and the greatest value that a realistic row has in each column."""
        ranges = np.tile([[-np.inf], [np.inf]], len(self.schema.names))
        for j, seen in self.schema.seen.items():
            if self.encoding.varies[j] and j not in self.encoding.labels:
                ranges[:, j] = seen.lo[0], seen.hi[-1]
        return ranges

    def _chunks(self, items: Array, n_each: int) -> list[Array]:
        """Cut up rows, each of which needs `n_each` values for each unit of a network."""
        size = max(1, CHUNK_VALUES // (n_each * self.mixture.networks[0].n_units))
        return [items[first : first + size] for first in range(0, len(items), size)]
