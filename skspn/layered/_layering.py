"""Sorts a circuit's nodes into layers that alternate, each reading only the one below.

Every node sits as near the root as its parents allow. In a tree that is just under its parent, so
only a shared node, or one under a parent of its own kind, has to be passed through other layers.
"""

from typing import NamedTuple

import numpy as np

from skspn._utils import Array
from skspn.circuit import Graph, GraphCircuit, ramps
from skspn.layered._layers import ProductLayer, SumBlocks, SumLayer


class Layering(NamedTuple):
    """The layers, from the lowest, which is one of products."""

    layers: list[ProductLayer | SumLayer]
    owners: Array  # (n_leaves,) each leaf's product, counted through all product layers
    root: int  # its position in the last layer


def arrange(circuit: GraphCircuit) -> Layering:
    """Return the circuit's inner nodes as layers."""
    graph = circuit.graph
    columns = np.concatenate([np.full(len(group), group.column) for group in circuit.groups])
    depth, needed_from = _depths(graph)
    layers: list[ProductLayer | SumLayer] = []
    position = np.zeros(len(graph.unit), np.int64)
    owners = np.empty(len(columns), np.int64)
    n_below = n_products = 0
    for level in range(depth.max(), depth[-1] - 1, -1):
        units = np.flatnonzero(depth == level)
        passed = np.flatnonzero((needed_from <= level) & (level < depth[graph.unit]))
        if level % 2 == 0:
            blocks, nodes = _sum_blocks(graph, units, position)
            layers.append(SumLayer(n_below, blocks, position[passed]))
        else:
            nodes = graph.node_start[units]
            parents, children = _items(graph.child_start, graph.children, units)
            leaf_nodes, leaves = _items(graph.leaf_start, graph.leaves, units)
            parents = np.append(parents, len(units) + np.arange(len(passed)))
            shape = (len(units) + len(passed), n_below)
            inputs = position[np.append(children, passed)]
            layers.append(ProductLayer(shape, parents, inputs, leaf_nodes, columns[leaves]))
            owners[leaves] = n_products + leaf_nodes
            n_products += shape[0]
        n_below = len(nodes) + len(passed)
        position[np.append(nodes, passed)] = np.arange(n_below)
    return Layering(layers, owners, int(position[-1]))


def _depths(graph: Graph) -> tuple[Array, Array]:
    """Return each unit's depth, even for sums, and the least depth at which each node is read."""
    depth = np.zeros(len(graph.is_sum), np.int64)
    needed_from = np.full(len(graph.unit), np.iinfo(np.int64).max)
    for u in reversed(range(len(depth))):
        depth[u] += depth[u] % 2 == graph.is_sum[u]
        children = graph.children[graph.child_start[u] : graph.child_start[u + 1]]
        depth[graph.unit[children]] = np.maximum(depth[graph.unit[children]], depth[u] + 1)
        needed_from[children] = np.minimum(needed_from[children], depth[u] + 1)
    return depth, needed_from


def _sum_blocks(graph: Graph, units: Array, position: Array) -> tuple[list[SumBlocks], Array]:
    """Return the units gathered by shape, and their nodes in that order."""
    shapes = np.column_stack([np.diff(graph.node_start), np.diff(graph.child_start)])[units]
    blocks = []
    nodes = np.empty(0, np.int64)
    for shape in np.unique(shapes, axis=0):
        alike = units[(shapes == shape).all(axis=1)]
        n_sums, n_children = shape
        children = graph.children[graph.child_start[alike, None] + np.arange(n_children)]
        edges = graph.weight_start[alike, None, None] + np.arange(shape.prod()).reshape(shape)
        blocks.append(SumBlocks(position[children], edges, graph.weights))
        nodes = np.append(nodes, graph.node_start[alike, None] + np.arange(n_sums))
    return blocks, nodes


def _items(start: Array, items: Array, units: Array) -> tuple[Array, Array]:
    """Return, for all the items of these units, which of the units has each, and the item."""
    lengths = np.diff(start)[units]
    which = np.repeat(np.arange(len(units)), lengths)
    return which, items[start[units][which] + ramps(lengths)]
