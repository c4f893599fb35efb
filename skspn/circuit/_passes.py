"""Runs the compiled passes over blocks of rows, in memory that does not grow with the rows."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

from skspn._typing import Array
from skspn.circuit._downward import descend, downward
from skspn.circuit._region import Region
from skspn.circuit._upward import Block, load, upward

if TYPE_CHECKING:
    from skspn.circuit._circuit import Circuit

_MAX_BLOCK_ROWS, _MIN_BLOCK_ROWS = 256, 32
_MAX_BLOCK_VALUES = 2**22


class Pass:
    """The buffers for one block of rows. Each query has its own, so threads share nothing.

    Parameters
    ----------
    regions : mapping from column to Region
        Where a row's missing cells must lie.
    maximise : bool
        Take maxima in place of sums, over the missing cells too.
    """

    def __init__(
        self, circuit: Circuit, regions: Mapping[int, Region] | None = None, maximise: bool = False
    ) -> None:
        self.circuit = circuit
        self.maximise = maximise
        self.values = np.empty((0, 0))
        self._unobserved = np.zeros(len(circuit._graph.leaves))
        if maximise:
            self._unobserved = circuit._modes[1].copy()
        for column, region in (regions or {}).items():
            for group, leaves in circuit._by_column[column]:
                self._unobserved[leaves] = group.log_mass(region)

    def up(self, rows: Array) -> Iterator[slice]:
        """Fill `values` for one block after another, and yield which rows it holds."""
        circuit = self.circuit
        rows = np.require(rows, np.float64, ["C", "W"])
        size = _MAX_BLOCK_VALUES // len(circuit._graph.unit) // _MIN_BLOCK_ROWS * _MIN_BLOCK_ROWS
        size = min(max(size, _MIN_BLOCK_ROWS), _MAX_BLOCK_ROWS)
        for first in range(0, len(rows), size):
            part = slice(first, min(first + size, len(rows)))
            if part.stop - first != self.values.shape[1]:
                self._allocate(part.stop - first)
            load(circuit._grid_arrays, rows[part], self.block)
            upward(
                circuit._log_graph if self.maximise else circuit._graph,
                circuit._leaf_arrays,
                self.block,
                self._unobserved,
                self.maximise,
                self.values,
                self._scratch,
            )
            yield part

    def flows(self, weights: Array | float = 1.0, edge_flows: Array | None = None) -> Array:
        """Return the flow through each node for the current block, times each row's weight."""
        flows = np.zeros_like(self.values)
        flows[-1] = weights
        edge_flows = np.empty(0) if edge_flows is None else edge_flows
        downward(self.circuit._graph, self.values, flows, self._scratch, edge_flows)
        return flows

    def paths(self, keys: Array) -> Array:
        """Return the leaves on one path for each key, of shape (n_keys, n_columns)."""
        circuit = self.circuit
        chosen = np.empty((len(keys), circuit.n_columns), np.int64)
        columns = circuit._leaf_arrays.column
        descend(circuit._graph, columns, self.values, keys, self.maximise, chosen)
        return chosen

    def _allocate(self, n_rows: int) -> None:
        shape = self.circuit.n_columns, n_rows
        x, log_shape, position, log_factorial = np.empty((4, *shape))
        cell, has_missing = np.empty(shape, np.int32), np.empty(len(x), bool)
        self.block = Block(x, cell, log_shape, position, log_factorial, has_missing)
        self.values = np.empty((len(self.circuit._graph.unit), n_rows))
        self._scratch = np.empty((1 + 3 * self.circuit._widest_block, n_rows))
