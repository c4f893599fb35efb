"""The flat arrays of a circuit, stated once, and how they are put together."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from skspn._utils import Array
from skspn.circuit._leaves import CompactHistograms, Family, Histograms, Leaves

# With every weight above this, a sum scaled by its largest child cannot underflow.
MIN_WEIGHT = 1e-200
# A pass without logarithms can vouch for a root above this.
LEAST_ROOT = 1e-280


class Graph(NamedTuple):
    """Inner nodes in units, children before parents; the last node is the root.

    A unit is one product, or a block of sums over the same children. Unit ``u`` owns the range
    ``start[u]:start[u + 1]`` of each kind of item. Every leaf belongs to one product, and has no
    value of its own in a pass; a leaf that stands alone is a product with nothing else in it.
    """

    is_sum: Array  # (n_units,)
    node_start: Array
    child_start: Array
    children: Array  # nodes
    weight_start: Array
    weights: Array  # for each block a row-major (n_nodes, n_children) matrix; rows sum to one
    leaf_start: Array
    leaves: Array  # leaves, which are numbered group by group
    unit: Array  # (n_inner_nodes,) the unit of each node
    owner: Array  # (n_leaves,) the node of each leaf

    def children_of(self, u: int) -> Array:
        """Return the nodes that a unit reads."""
        return self.children[self.child_start[u] : self.child_start[u + 1]]

    def leaves_of(self, u: int) -> Array:
        """Return the leaves that are folded into a unit."""
        return self.leaves[self.leaf_start[u] : self.leaf_start[u + 1]]


class LeafArrays(NamedTuple):
    """The leaves, as the upward pass reads them."""

    family: Array  # (n_leaves,)
    column: Array  # (n_leaves,)
    start: Array  # (n_leaves,) where each leaf begins in `parameters`
    parameters: Array  # the rows of each group's `pack()`
    level_start: Array  # (n_leaves,) where each compact table begins in `levels`
    levels: Array  # with a spare one at the end, which a missing value may look up


class GridArrays(NamedTuple):
    """The columns' grids, end to end; column ``j`` has the cells ``start[j]:start[j + 1]``."""

    start: Array
    lo: Array
    hi: Array
    origin: Array
    decay: Array
    stretch: Array
    log_height: Array
    mass: Array  # those of the column's marginal, which compact tables and forests reweight
    tilt: Array
    has_poisson: Array  # (n_columns,)


Arrays = TypeVar("Arrays", bound=tuple[Array, ...])


def frozen(arrays: Arrays) -> Arrays:
    """Return the arrays read-only, and contiguous as kernels need them."""
    views = [np.ascontiguousarray(array).view() for array in arrays]
    for view in views:
        view.flags.writeable = False
    return type(arrays)(*views)


def starts(lengths: Sequence[int] | Array) -> Array:
    """Return where ranges of these lengths begin, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)


def lay_out(groups: Sequence[Leaves], packed: Sequence[tuple[Family, Array]]) -> LeafArrays:
    """Lay the groups' packed parameters end to end."""
    families, parameters = zip(*packed)
    sizes = [len(group) for group in groups]
    levels = [g.levels if isinstance(g, CompactHistograms) else np.empty((0, 0)) for g in groups]
    return frozen(
        LeafArrays(
            family=np.repeat(np.array(families, np.int64), sizes),
            column=np.repeat(np.array([group.column for group in groups], np.int64), sizes),
            start=starts(np.repeat([rows.shape[1] for rows in parameters], sizes)),
            parameters=np.concatenate([rows.ravel() for rows in parameters]),
            level_start=starts(np.repeat([rows.shape[1] for rows in levels], sizes)),
            levels=np.concatenate([*levels, [0]], axis=None, dtype=np.uint8, casting="unsafe"),
        )
    )


def lay_out_masses(groups: Sequence[Leaves]) -> LeafArrays | None:
    """Lay out the leaves for the linear pass, unless some are not tables or it would underflow."""
    tables = [group for group in groups if isinstance(group, Histograms)]
    typical = sum(math.log(np.square(t.mass).sum() / len(t)) for t in tables)
    if len(tables) < len(groups) or typical < math.log(LEAST_ROOT):
        return None
    return lay_out(groups, [table.pack_masses() for table in tables])


def grids_to_search(groups: Sequence[Leaves], n_columns: int) -> GridArrays:
    """Pack the grids in which the upward pass must look for each value's cell."""
    tables = [group for group in groups if isinstance(group, Histograms) and not group.is_bernoulli]
    by_column = {group.column: group for group in tables}  # any leaf, where none is compact
    by_column |= {g.column: g.marginal for g in tables if isinstance(g, CompactHistograms)}
    has_poisson = np.zeros(n_columns, bool)
    has_poisson[[g.column for g in groups if g.discrete and not isinstance(g, Histograms)]] = True
    return pack_grids(by_column, has_poisson)


def pack_grids(marginals: Mapping[int, Histograms], has_poisson: Array) -> GridArrays:
    """Lay the grids of some columns end to end, each with its first leaf."""
    fields = [np.empty((8, 0))]
    n_cells = np.zeros(len(has_poisson), np.int64)
    for j, marginal in sorted(marginals.items()):
        grid, n_cells[j] = marginal.grid, len(marginal.grid)
        tilt = np.zeros(len(grid)) if marginal.tilt is None else marginal.tilt[0]
        shapes = grid.origin, grid.decay, grid.stretch, grid.log_height
        fields.append(np.array([grid.cells.lo, grid.cells.hi, *shapes, marginal.mass[0], tilt]))
    return frozen(GridArrays._make([starts(n_cells), *np.hstack(fields), has_poisson]))


def make_graph(sizes: Array, children: Array, weights: Array, leaves: Array) -> Graph:
    """Return the graph whose units have so many nodes, children, weights and leaves each."""
    node_start, child_start, weight_start, leaf_start = map(starts, sizes)
    owner = np.empty(len(leaves), np.int64)
    owner[leaves] = np.repeat(node_start[:-1], sizes[3])
    return Graph(
        is_sum=sizes[2] > 0,
        node_start=node_start,
        child_start=child_start,
        children=children,
        weight_start=weight_start,
        weights=weights,
        leaf_start=leaf_start,
        leaves=leaves,
        unit=np.repeat(np.arange(sizes.shape[1], dtype=np.int64), sizes[0]),
        owner=owner,
    )


def joined(graphs: Sequence[Graph], leaf_numbers: Sequence[Array], weights: Array) -> Graph:
    """Return the graphs under one sum, with new numbers for their leaves."""
    first_node = starts([len(graph.unit) for graph in graphs])
    root = [[1], [len(graphs)], [len(graphs)], [0]]
    children = [graph.children + first for graph, first in zip(graphs, first_node)]
    return make_graph(
        np.hstack([*map(_sizes, graphs), root]),
        np.concatenate([*children, first_node[1:] - 1]),
        np.concatenate([*(graph.weights for graph in graphs), weights]),
        np.concatenate([numbers[graph.leaves] for graph, numbers in zip(graphs, leaf_numbers)]),
    )


def subgraph(graph: Graph, node: int) -> tuple[Graph, Array]:
    """Return the graph below the last node of a unit, and which of the leaves it has."""
    is_kept = np.arange(len(graph.is_sum)) == graph.unit[node]
    sizes = _sizes(graph)
    for u in range(graph.unit[node], -1, -1):
        if is_kept[u]:
            is_kept[graph.unit[graph.children_of(u)]] = True
    has_node, has_child, has_weight, has_place = (np.repeat(is_kept, counts) for counts in sizes)
    has_leaf = has_node[graph.owner]
    children = (np.cumsum(has_node) - 1)[graph.children[has_child]]
    leaves = (np.cumsum(has_leaf) - 1)[graph.leaves[has_place]]
    return make_graph(sizes[:, is_kept], children, graph.weights[has_weight], leaves), has_leaf


def _sizes(graph: Graph) -> Array:
    return np.diff([graph.node_start, graph.child_start, graph.weight_start, graph.leaf_start])


class Assembler:
    """Collects units, children first, into a `Graph`."""

    def __init__(self) -> None:
        self.n_nodes = 0
        self._sizes: list[int] = []
        self._children: list[Sequence[int] | Array] = []
        self._weights: list[Array] = []
        self._leaves: list[Sequence[int] | Array] = []

    def product(self, children: Sequence[int] | Array, leaves: Sequence[int] | Array = ()) -> int:
        """Add a product of nodes and leaves, and return its node."""
        return self._add(1, children, np.empty(0), leaves)

    def sums(self, children: Sequence[int] | Array, weights: Array) -> Array:
        """Add a sum for each row of `weights`, and return their nodes."""
        weights = weights / weights.sum(axis=1, keepdims=True)
        used = weights >= MIN_WEIGHT
        if used.all():
            first = self._add(len(weights), children, weights.ravel(), ())
            return first + np.arange(len(weights))
        nodes = np.asarray(children)
        return np.array([self._add(1, nodes[k], row[k], ()) for row, k in zip(weights, used)])

    def graph(self) -> Graph:
        """Return the arrays."""
        items = self._children, self._weights, self._leaves
        sizes = np.array([self._sizes, *(list(map(len, by_unit)) for by_unit in items)])
        children = np.concatenate(self._children).astype(np.int64)
        leaves = np.concatenate(self._leaves).astype(np.int64)
        return make_graph(sizes, children, np.concatenate(self._weights), leaves)

    def _add(
        self,
        size: int,
        children: Sequence[int] | Array,
        weights: Array,
        leaves: Sequence[int] | Array,
    ) -> int:
        self._sizes.append(size)
        self._children.append(children)
        self._weights.append(weights)
        self._leaves.append(leaves)
        self.n_nodes += size
        return self.n_nodes - size
