"""Encoded rows to sum over: in memory, or encoded one part of a table at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Self, TypeAlias

import numpy as np

from skspn._utils import Array, Versioned, map_threads, single_threaded_blas
from skspn.circuit import Circuit, Grid, log_evidence
from skspn.columns import Part, Parts, Schema
from skspn.learn._data import locate, thin

# Arrays that add across rows.
Totals: TypeAlias = list[Array]
Measure: TypeAlias = Callable[["Rows"], Totals]

# Fixed, so that the order of the additions does not depend on the threads.
_CHUNK_ROWS, _MAX_CHUNKS = 2048, 16


class RowSource(ABC, Versioned):
    """Weighted rows that can only be summed over."""

    @abstractmethod
    def sum(self, measure: Measure) -> Totals:
        """Return the total of `measure` over all the rows."""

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
    """Rows in memory, of shape (n_rows, n_columns), and their positive weights."""

    values: Array
    weights: Array
    n_jobs: int | None = None

    def __getitem__(self, rows: slice | Array) -> Self:
        return replace(self, values=self.values[rows], weights=self.weights[rows])

    def sum(self, measure: Measure) -> Totals:
        n_rows = len(self.weights)
        size = _CHUNK_ROWS * (1 + n_rows // (_CHUNK_ROWS * _MAX_CHUNKS))
        chunks = [self[first : first + size] for first in range(0, max(n_rows, 1), size)]
        return reduce(add, map_threads(measure, chunks, self.n_jobs))

    def batches(self, size: int | None, rng: np.random.Generator) -> Iterator[Self]:
        for rows in np.array_split(rng.permutation(len(self.weights)), self.count_batches(size)):
            yield self[rows]

    def count_batches(self, size: int | None) -> int:
        return -(-len(self.weights) // (size or len(self.weights)))

    def _halves(self, share: float, rng: np.random.Generator) -> tuple[Self, Self]:
        held = thin(self.weights, share, rng)
        train, held_out = (replace(self, weights=w)[w > 0] for w in (self.weights - held, held))
        return train, held_out


@dataclass(frozen=True)
class PartRows(RowSource):
    """The rows of a table's parts, or of each part those that `select` returns."""

    parts: Parts
    schema: Schema
    select: Callable[[Rows, int], Rows] | None = None

    def sum(self, measure: Measure) -> Totals:
        return self.parts.fold(partial(_measure_part, self.schema, self.select, measure), add)

    def _halves(self, share: float, rng: np.random.Generator) -> tuple[Self, Self]:
        half = partial(_half, share, int(rng.integers(2**63)))
        return replace(self, select=partial(half, 0)), replace(self, select=partial(half, 1))


def add(totals: Totals, others: Totals) -> Totals:
    """Return the totals of two sets of rows."""
    return [a + b for a, b in zip(totals, others)]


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
    schema: Schema, select: Callable[[Rows, int], Rows] | None, measure: Measure, part: Part
) -> Totals:
    rows = Rows(schema.encode(part.table)[0], part.weights)
    with single_threaded_blas():
        return measure(select(rows, part.number) if select else rows)
