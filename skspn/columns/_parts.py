"""A weighted table that is read one part at a time."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple, TypeVar

from skspn._threads import map_threads
from skspn._typing import Array
from skspn.columns._table import Table

Result = TypeVar("Result")

_PART_CELLS = 2**18


class Part(NamedTuple):
    """Some rows with positive weights. `number` tells the part from the others."""

    table: Table
    weights: Array
    number: int


class Parts(ABC):
    """The parts of a table, wherever they lie."""

    @abstractmethod
    def fold(
        self, measure: Callable[[Part], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        """Measure each part and merge the results, in an order that is always the same."""


@dataclass(frozen=True)
class Slices(Parts):
    """The parts of a table in memory, shared among threads."""

    table: Table
    weights: Array
    n_jobs: int | None

    def fold(
        self, measure: Callable[[Part], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        size = max(_PART_CELLS // len(self.table.names), 1024)

        def run(first: int) -> Result:
            rows = slice(first, first + size)
            return measure(Part(self.table[rows], self.weights[rows], first))

        return reduce(merge, map_threads(run, range(0, len(self.table), size), self.n_jobs))
