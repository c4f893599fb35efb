"""Encoded rows to sum over: in memory, or encoded one part of a table at a time."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Self, TypeAlias

import numpy as np

from skspn._utils import Array, Versioned, Weighting, map_threads, single_threaded_blas
from skspn._utils.constants import CHUNK_ROWS
from skspn.circuit import Circuit, Grid, log_evidence
from skspn.columns import Column, Part, Parts, Schema
from skspn.learn._data import Dataset, grid_of, locate, thin

# Arrays that add across rows.
Totals: TypeAlias = list[Array]
Measure: TypeAlias = Callable[["Rows"], Totals]

# Fixed, so that the order of the additions does not depend on the threads.
_MAX_CHUNKS = 16


class RowSource(ABC, Versioned):
    """Weighted rows that can only be summed over."""

    @abstractmethod
    def sum(self, measure: Measure) -> Totals:
        """Return the total of `measure` over all the rows."""

    @abstractmethod
    def mapped(self, change: Callable[[Rows], Rows]) -> RowSource:
        """Return these rows as a function changes them, which must treat each by itself."""

    @abstractmethod
    def _halves(self, share: float, rng: np.random.Generator) -> tuple[Self, Self]: ...

    def hold_out(self, share: float, rng: np.random.Generator) -> tuple[Self, Self | None]:
        """Return training and held-out rows, or all rows and None if either would be empty."""
        train, held_out = self._halves(share, rng)
        return (train, held_out) if share and train.total and held_out.total else (self, None)

    def batches(self, size: int | None, rng: np.random.Generator) -> Iterator[Self]:
        """Yield the batches of one epoch."""
        yield self

    def count_batches(self, size: int | None) -> int:
        """Return how many batches an epoch has."""
        return 1

    @property
    def total(self) -> float:
        """The sum of the weights."""
        return float(self._census[0])

    def missing_shares(self) -> Array:
        """Return the share of each column's weight that is missing."""
        return self._census[1] / self.total

    def count_cells(self, grids: Mapping[int, Grid]) -> dict[int, Array]:
        """Return the weight in each cell of some columns' grids."""
        return dict(zip(grids, self.sum(partial(_count_cells, grids))))

    def score(self, circuit: Circuit) -> float:
        """Return the mean log-likelihood."""
        return float(self.sum(partial(_log_likelihood, circuit))[0] / self.total)

    @cached_property
    def _census(self) -> Totals:
        return self.sum(_count)


@dataclass(frozen=True)
class Rows(RowSource):
    """Rows in memory, of shape (n_rows, n_columns), with positive weights as in a `Dataset`."""

    values: Array
    weights: Array
    importance: Array | float = 1.0
    n_jobs: int | None = None

    @classmethod
    def of(cls, data: Dataset) -> Self:
        """Return the rows of a data set."""
        return cls(data.values.T, data.weights, data.importance)

    def __getitem__(self, rows: slice | Array) -> Self:
        importance = np.broadcast_to(self.importance, len(self.weights))
        return type(self)(self.values[rows], self.weights[rows], importance[rows], self.n_jobs)

    def sum(self, measure: Measure) -> Totals:
        n_rows = len(self.weights)
        size = CHUNK_ROWS * (1 + n_rows // (CHUNK_ROWS * _MAX_CHUNKS))
        chunks = [self[first : first + size] for first in range(0, max(n_rows, 1), size)]
        return reduce(add, map_threads(measure, chunks, self.n_jobs))

    def mapped(self, change: Callable[[Rows], Rows]) -> RowSource:
        return change(self)

    def batches(self, size: int | None, rng: np.random.Generator) -> Iterator[Self]:
        for rows in np.array_split(rng.permutation(len(self.weights)), self.count_batches(size)):
            yield self[rows]

    def count_batches(self, size: int | None) -> int:
        return -(-len(self.weights) // (size or len(self.weights)))

    def _halves(self, share: float, rng: np.random.Generator) -> tuple[Self, Self]:
        held = thin(self.weights, share, rng, self.importance)
        train, held_out = (replace(self, weights=w)[w > 0] for w in (self.weights - held, held))
        return train, held_out


@dataclass(frozen=True)
class PartRows(RowSource):
    """The rows of a table's parts, after each of `steps`. A step gets the part's number too."""

    parts: Parts
    schema: Schema
    weighting: Weighting
    steps: tuple[Callable[[Rows, int], Rows], ...] = ()

    def sum(self, measure: Measure) -> Totals:
        of_part = partial(_measure_part, self.schema, self.weighting, self.steps, measure)
        return self.parts.fold(of_part, add)

    def _halves(self, share: float, rng: np.random.Generator) -> tuple[Self, Self]:
        half = partial(_half, share, int(rng.integers(2**63)))
        return self._then(partial(half, 0)), self._then(partial(half, 1))

    def mapped(self, change: Callable[[Rows], Rows]) -> RowSource:
        return self._then(lambda rows, _: change(rows))

    def _then(self, step: Callable[[Rows, int], Rows]) -> Self:
        return replace(self, steps=(*self.steps, step))


def add(totals: Totals, others: Totals) -> Totals:
    """Return the totals of two sets of rows."""
    return [a + b for a, b in zip(totals, others)]


def count_by_group(
    columns: Sequence[Column], rows: Array, group: Array, weights: Array, n_groups: int
) -> Array:
    """Return each group's weight in the cells of all columns, each with a last one for holes."""
    counts = []
    for column, x in zip(columns, rows.T):
        width = len(grid_of(column)) + 1
        keys = group * width + locate(grid_of(column), x)
        counts.append(np.bincount(keys, weights, n_groups * width).reshape(n_groups, width))
    return np.hstack(counts)


def split_by_column(counts: Array, columns: Sequence[Column]) -> list[Array]:
    """Return each column's part of what `count_by_group` gives."""
    ends = np.cumsum([len(grid_of(column)) + 1 for column in columns])
    return np.split(counts, ends[:-1], axis=1)


def _count(rows: Rows) -> Totals:
    return [np.asarray(rows.weights.sum()), rows.weights @ np.isnan(rows.values)]


def _count_cells(grids: Mapping[int, Grid], rows: Rows) -> Totals:
    return [
        np.bincount(locate(grid, rows.values[:, j]), rows.weights, len(grid) + 1)[:-1]
        for j, grid in grids.items()
    ]


def _log_likelihood(circuit: Circuit, rows: Rows) -> Totals:
    return [np.asarray(rows.weights @ log_evidence(circuit, rows.values))]


def _half(share: float, seed: int, which: int, rows: Rows, number: int) -> Rows:
    """Split a part the same way each time, also when its work is done again on another worker."""
    return rows._halves(share, np.random.default_rng([seed, number]))[which]


def _measure_part(
    schema: Schema,
    weighting: Weighting,
    steps: Sequence[Callable[[Rows, int], Rows]],
    measure: Measure,
    part: Part,
) -> Totals:
    weights = weighting.scaled(part.weights)
    rows = Rows(schema.encode(part.table)[0], weights, weighting.importance(weights))
    for step in steps:
        rows = step(rows, part.number)
    with single_threaded_blas():
        return measure(rows)
