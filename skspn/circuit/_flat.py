"""A graph with its leaves, and the forms in which the passes read them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from skspn._utils import Array
from skspn.circuit._buffers import recycled_buffers
from skspn.circuit._layout import Graph, LeafArrays, frozen, grids_to_search, lay_out, starts
from skspn.circuit._leaves import Family, Leaves
from skspn.circuit._views import GraphView, GridsView, LeavesView


class FlatGraph:
    """A `graph` of sums and products over `groups` of leaves.

    `names` holds the numbers under which the user knows the inner nodes, and then the leaves.
    """

    def __init__(self, graph: Graph, groups: Sequence[Leaves], names: Array | None = None) -> None:
        self.graph = frozen(graph)
        self.groups = tuple(groups)
        self.names = np.arange(len(graph.unit) + len(graph.leaves)) if names is None else names
        self.n_columns = 1 + max(group.column for group in groups)
        self.n_factors = len(graph.unit)
        n_leaves = len(graph.leaves) - int(self.is_lone_leaf.sum())
        self.n_nodes = len(graph.unit) + n_leaves
        self.n_edges = int(np.diff(graph.node_start) @ np.diff(graph.child_start)) + n_leaves

    def __getstate__(self) -> dict[str, Any]:
        return {"graph": self.graph._asdict(), "groups": self.groups, "names": self.names}

    def __setstate__(self, state: dict[str, Any]) -> None:
        FlatGraph.__init__(self, Graph(**state["graph"]), state["groups"], state["names"])

    def leaves_of(self, j: int) -> list[Leaves]:
        return [group for group, _ in self.by_column[j]]

    def leaf_flows(self, flows: Array, j: int) -> Array:
        """Pick a column's leaves from the flows of all nodes."""
        return flows[self._owners[j]].T

    @property
    def is_lone_leaf(self) -> Array:
        """Which units stand for one leaf alone."""
        return (np.diff(self.graph.child_start) == 0) & (np.diff(self.graph.leaf_start) == 1)

    @cached_property
    def group_start(self) -> Array:
        """The number of each group's first leaf, and of all leaves."""
        return starts([len(group) for group in self.groups])

    @cached_property
    def by_column(self) -> list[list[tuple[Leaves, slice]]]:
        """For each column, its groups and the leaf numbers that each takes."""
        found: list[list[tuple[Leaves, slice]]] = [[] for _ in range(self.n_columns)]
        for group, first, stop in zip(self.groups, self.group_start, self.group_start[1:]):
            found[group.column].append((group, slice(first, stop)))
        return found

    @cached_property
    def modes(self) -> Array:
        """Each leaf's most likely value, and below it the log-density there."""
        return np.hstack([group.mode() for group in self.groups])

    @cached_property
    def leaf_arrays(self) -> LeafArrays:
        """The leaves, as the passes in logarithms read them."""
        return lay_out(self.groups, [group.pack() for group in self.groups])

    @cached_property
    def leaves_view(self) -> LeavesView:
        """The same, for kernels."""
        return LeavesView(self.leaf_arrays)

    @cached_property
    def grids_view(self) -> GridsView:
        """The grids on which the passes look for each value."""
        return GridsView(grids_to_search(self.groups, self.n_columns))

    @cached_property
    def view(self) -> GraphView:
        """The graph, for kernels."""
        return GraphView(self.graph)

    @cached_property
    def log_view(self) -> GraphView:
        """The graph with the logarithms of its weights, for max-product."""
        return GraphView(self.graph._replace(weights=np.log(self.graph.weights)))

    @cached_property
    def recycled(self) -> tuple[GraphView, Array]:
        """The graph over as few buffers as reach the root, and each node's buffer."""
        buffers = recycled_buffers(self.view)
        return GraphView(self.graph._replace(children=buffers[self.graph.children])), buffers

    @cached_property
    def widest_block(self) -> int:
        """The most children or sums that one unit has."""
        return int(max(np.diff(self.graph.node_start).max(), np.diff(self.graph.child_start).max()))

    @cached_property
    def uncompiled(self) -> list[tuple[Leaves, slice]]:
        """The groups that the kernels have no formula for, and their leaf numbers."""
        family = self.leaf_arrays.family
        found = (pair for groups in self.by_column for pair in groups)
        return [
            (group, leaves) for group, leaves in found if family[leaves.start] == Family.UNCOMPILED
        ]

    @cached_property
    def _leaf_numbers(self) -> list[Array]:
        return [np.r_[tuple(leaves for _, leaves in found)] for found in self.by_column]

    @cached_property
    def _owners(self) -> list[Array]:
        return [self.graph.owner[numbers] for numbers in self._leaf_numbers]
