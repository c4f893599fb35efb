"""A weighted table that is read one part at a time."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from skspn._utils import Array, Result, check_weights, map_threads
from skspn._utils.constants import CHUNK_CELLS
from skspn.columns._table import Table


class Part(NamedTuple):
    """Some rows with positive weights. `number` tells the part from the others."""

    table: Table
    weights: Array
    number: int


class Parts(ABC):
    """The parts of a table, wherever they lie."""

    @property
    @abstractmethod
    def header(self) -> Table:
        """A table with these columns and dtypes, whose cells may be made up."""

    @abstractmethod
    def fold(
        self, measure: Callable[[Part], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        """Measure each part and merge the results, in an order that is always the same."""

    def unweighted(self) -> Parts:
        """Return the same rows, each with a weight of one."""
        return _Unweighted(self)


@dataclass(frozen=True)
class _Unweighted(Parts):
    parts: Parts

    @property
    def header(self) -> Table:
        return self.parts.header

    def fold(
        self, measure: Callable[[Part], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        return self.parts.fold(partial(_measure_unweighted, measure), merge)


def _measure_unweighted(measure: Callable[[Part], Result], part: Part) -> Result:
    return measure(part._replace(weights=np.ones(len(part.weights))))


@dataclass(frozen=True)
class Slices(Parts):
    """The parts of a table in memory, shared among threads."""

    table: Table
    weights: Array
    n_jobs: int | None

    @classmethod
    def weighted(cls, table: Table, sample_weight: Any, n_jobs: int | None) -> Slices:
        """Keep the rows that have a positive weight; the others must leave no trace."""
        weights = check_weights(sample_weight, len(table))
        if not weights.all():
            table = table[np.flatnonzero(weights)]
            weights = weights[weights > 0]
        return cls(table, weights, n_jobs)

    @property
    def header(self) -> Table:
        return self.table

    def fold(
        self, measure: Callable[[Part], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        size = max(CHUNK_CELLS // len(self.table.names), 1024)

        def run(first: int) -> Result:
            rows = slice(first, first + size)
            return measure(Part(self.table[rows], self.weights[rows], first))

        return reduce(merge, map_threads(run, range(0, len(self.table), size), self.n_jobs))
