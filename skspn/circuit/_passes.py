"""Runs the compiled passes over blocks of rows, in memory that does not grow with the rows."""

from collections.abc import Iterator, Mapping

import numpy as np

from skspn._utils import Array, aligned, checkpoint
from skspn._utils.constants import CHUNK_VALUES
from skspn.circuit._block import Block
from skspn.circuit._downward import descend, downward
from skspn.circuit._flat import FlatGraph
from skspn.circuit._interval_set import IntervalSet
from skspn.circuit._linear import upward_linear
from skspn.circuit._upward import sum_leaves, upward
from skspn.circuit._views import LeavesView

# Powers of two, so that a row lands in the same block however whole blocks are shared out.
BLOCK_ROWS, _MIN_BLOCK_ROWS = 256, 32
_MAX_BLOCK_CELLS = 2**15  # every leaf reads them, so they must stay in cache


def rows_a_block(n_buffers: int, n_columns: int) -> int:
    """Return how many rows a pass takes at a time, if it keeps so many values for each."""
    excess = max(n_buffers / CHUNK_VALUES, n_columns / _MAX_BLOCK_CELLS) * BLOCK_ROWS
    halvings = int(excess).bit_length()
    return max(BLOCK_ROWS >> halvings, _MIN_BLOCK_ROWS)


class Pass:
    """The buffers for one block of rows. Each query has its own, so threads share nothing.

    Parameters
    ----------
    conditions : mapping from column to IntervalSet
        Where a row's missing cells must lie.
    maximise : bool
        Take maxima in place of sums, over the missing cells too.
    root_only : bool
        Let nodes overwrite each other's `values`. No pass can then go down.
    """

    def __init__(
        self,
        circuit: FlatGraph,
        conditions: Mapping[int, IntervalSet] | None = None,
        maximise: bool = False,
        root_only: bool = False,
    ) -> None:
        self.circuit = circuit
        self.maximise = maximise
        if root_only:
            self._graph, self._buffers = circuit.recycled
        else:
            self._graph = circuit.log_view if maximise else circuit.view
            self._buffers = np.arange(len(circuit.graph.unit))
        self._n_buffers = int(self._buffers.max()) + 1
        self.values = np.empty((0, 0))
        self.unobserved = np.zeros(len(circuit.graph.leaves))
        if maximise:
            self.unobserved = circuit.modes[1].copy()
        for column, allowed in (conditions or {}).items():
            for group, leaves in circuit.by_column[column]:
                self.unobserved[leaves] = group.log_mass(allowed)

    def up(self, rows: Array) -> Iterator[slice]:
        """Fill `values` for one block after another, and yield which rows it holds."""
        rows = np.asarray(rows, np.float64)
        size = rows_a_block(self._n_buffers, self.circuit.n_columns)
        for first in range(0, len(rows), size):
            checkpoint()
            part = slice(first, min(first + size, len(rows)))
            if part.stop - first != self.values.shape[1]:
                self._allocate(part.stop - first)
            self.block.load(rows[part])
            self._evaluate(rows[part])
            yield part

    def roots(self, rows: Array) -> Array:
        """Return the root's value for each row."""
        result = np.empty(len(rows))
        for part in self.up(rows):
            result[part] = self.root
        return result

    @property
    def root(self) -> Array:
        """The log-density of each row of the current block."""
        return self.values[self._buffers[-1]]

    def flows(self, weights: Array | float = 1.0, edge_flows: Array | None = None) -> Array:
        """Return the flow through each node for the current block, times each row's weight."""
        flows = aligned(self.values.shape)
        flows[:-1], flows[-1] = 0, weights
        edge_flows = np.empty(0) if edge_flows is None else edge_flows
        downward(self.circuit.view, self.values, flows, self._scratch, edge_flows)
        return flows

    def cell_terms(self, rows: Array) -> Array:
        """Return `Component.cell_terms`, or NaN for a cell that is too far from some leaf.

        Dividing a leaf's flow by its value takes the cell out of the evidence again, so
        ``p(rest) / p(row)`` is the sum of those quotients over the column's leaves.
        """
        self.roots(np.full((1, rows.shape[1]), np.nan))
        priors = self.flows()[:, 0].copy()
        terms = np.empty((3, *rows.shape))
        for part in self.up(rows):
            sums = np.zeros((2, *rows[part].T.shape))
            leaves = self.circuit.leaves_view
            sum_leaves(self._graph, leaves, self.block, self.flows(), priors, sums, self._scratch)
            with np.errstate(divide="ignore"):
                rest, alone = np.log(np.where(np.isfinite(sums[0]), sums, np.nan))
            terms[:, part] = np.broadcast_arrays(self.root[:, None], (self.root + rest).T, alone.T)
        return terms

    def paths(self, rows: Array, keys: Array) -> tuple[Array, Array]:
        """Return `roots`, and for each key the leaves on a path. One row serves all keys."""
        graph, columns = self.circuit.view, self.circuit.leaf_arrays.column
        roots = np.empty(len(rows))
        chosen = np.empty((len(keys), rows.shape[1]), np.int64)
        for part in self.up(rows):
            paths = slice(None) if len(rows) == 1 else part
            roots[part] = self.root
            descend(graph, columns, self.values, keys[paths], self.maximise, chosen[paths])
        return roots, chosen

    def _evaluate(self, rows: Array) -> None:
        upward(
            self._graph,
            self._buffers,
            self.circuit.leaves_view,
            self.block,
            self._uncompiled(rows.T),
            self.unobserved,
            self.maximise,
            self.values,
            self._scratch,
        )

    def _uncompiled(self, x: Array) -> Array:
        circuit = self.circuit
        terms = np.zeros((len(circuit.graph.unit) if circuit.uncompiled else 0, x.shape[1]))
        for group, leaves in circuit.uncompiled:
            log_values = np.where(np.isnan(x[group.column]), 0, group.log_density(x[group.column]))
            terms[circuit.graph.owner[leaves]] += log_values
        return terms

    def _allocate(self, n_rows: int) -> None:
        self.block = Block(self.circuit.grids_view, n_rows)
        self.values = aligned((self._n_buffers, n_rows))
        self._scratch = aligned((1 + 3 * self.circuit.widest_block, n_rows))


class LinearPass(Pass):
    """The quicker way to the `root` alone, which is NaN where this pass cannot vouch for it."""

    def __init__(self, circuit: FlatGraph, masses: LeavesView) -> None:
        super().__init__(circuit, root_only=True)
        self._masses = masses

    def _evaluate(self, rows: Array) -> None:
        graph, buffers = self._graph, self._buffers
        upward_linear(graph, buffers, self._masses, self.block, self.values, self._scratch)
