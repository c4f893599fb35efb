"""The two steps of EM on a graph.

Its statistics are the flow along each sum's edges, and then an array for each group of leaves.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from skspn._utils import Array, kernel
from skspn.circuit._component import LeafUpdate
from skspn.circuit._layout import MIN_WEIGHT, Graph, LeafArrays, starts
from skspn.circuit._leaves import Family, Leaves
from skspn.circuit._passes import Pass
from skspn.circuit._upward import Block

if TYPE_CHECKING:
    from skspn.circuit._graph import GraphCircuit

# A share of a row that vanishes when it is added to the row. In a tree, most flows are below it.
_NEGLIGIBLE = 1e-18


def of_rows(circuit: GraphCircuit, rows: Array, weights: Array, start: GraphCircuit) -> list[Array]:
    """Return the statistics of weighted rows, in the units of the leaves of `start`."""
    graph, sweep = circuit.graph, Pass(circuit)
    widths = [group[np.arange(1)].expected_statistics().shape[-1] for group in circuit.groups]
    first = starts(np.repeat(widths, np.diff(circuit.group_start)))
    edges, totals = np.zeros(len(graph.weights)), np.zeros(first[-1])
    for part in sweep.up(rows):
        if np.isneginf(sweep.root).any():
            raise ValueError("X has a row with zero density, which EM cannot change.")
        flows = sweep.flows(weights[part], edge_flows=edges)
        _add_leaf_statistics(graph, circuit.leaf_arrays, sweep.block, flows, first, totals)
        for group, leaves in circuit.uncompiled:
            x = sweep.block.x[group.column]
            seen = flows[graph.owner[leaves]][:, ~np.isnan(x)] @ group.statistics(x[~np.isnan(x)])
            totals[first[leaves.start] : first[leaves.stop]] += seen.ravel()
    by_group = zip(circuit.groups, start.groups, np.split(totals, first[circuit.group_start[1:-1]]))
    return [edges, *(now.in_units_of(then, t.reshape(len(now), -1)) for now, then, t in by_group)]


def expected(circuit: GraphCircuit, n_rows: float, observed: Array) -> list[Array]:
    """Return the statistics of so many of its own rows, which have these shares of each column."""
    sweep = Pass(circuit)
    sweep.roots(np.full((1, circuit.n_columns), np.nan))
    edges, *leaves = _imagined(circuit, sweep.flows(n_rows)[:, 0])
    return [edges, *(observed[group.column] * t for group, t in zip(circuit.groups, leaves))]


def maximised(
    circuit: GraphCircuit, statistics: list[Array], alpha: float, update: LeafUpdate
) -> tuple[Graph, list[Leaves]]:
    """Return the new weights and leaves. The prior is `alpha` rows from each node."""
    prior = _imagined(circuit, np.full(len(circuit.graph.unit), alpha))
    edges, sizes = statistics[0] + prior[0], _count_edges(circuit.graph)
    if len(sizes := sizes[sizes > 0]):
        edges /= np.repeat(np.add.reduceat(edges, starts(sizes)[:-1]), sizes)
    groups = list(map(update, circuit.groups, statistics[1:], prior[1:]))
    return circuit.graph._replace(weights=np.maximum(edges, MIN_WEIGHT)), groups


def _imagined(circuit: GraphCircuit, node_rows: Array) -> list[Array]:
    """Return the statistics of each node drawing so many rows from its own distribution."""
    graph = circuit.graph
    totals = [graph.weights * np.repeat(node_rows, _count_edges(graph))]
    for group, nodes in zip(circuit.groups, np.split(graph.owner, circuit.group_start[1:-1])):
        totals.append(node_rows[nodes, None] * group.expected_statistics())
    return totals


def _count_edges(graph: Graph) -> Array:
    """Return how many weights each node has."""
    return (np.diff(graph.child_start) * graph.is_sum)[graph.unit]


@kernel
def _add_leaf_statistics(
    graph: Graph, leaves: LeafArrays, block: Block, flows: Array, start: Array, totals: Array
) -> None:
    """Add to ``totals[start[leaf]:]`` each leaf's counts by cell, or its weight and moments.

    A Gaussian's moments are in its own standard units. Missing cells add nothing.
    """
    x, cell, theta, n_rows = block.x, block.cell, leaves.parameters, flows.shape[1]
    rows, shares = np.empty(n_rows + 1, np.uint64), np.empty(n_rows + 1)
    for u in range(len(graph.is_sum)):
        if graph.leaf_start[u] == graph.leaf_start[u + 1]:
            continue
        node, n = graph.node_start[u], 0
        for r in range(n_rows):
            rows[n], shares[n] = r, flows[node, r]
            n += flows[node, r] > _NEGLIGIBLE * flows[-1, r]
        for i in range(graph.leaf_start[u], graph.leaf_start[u + 1]):
            leaf = graph.leaves[i]
            family, j, at = leaves.family[leaf], leaves.column[leaf], start[leaf]
            if family in (Family.FLAT_TABLE, Family.SLOPED_TABLE, Family.COMPACT_TABLE):
                for k in range(n):
                    if not math.isnan(x[j, rows[k]]):
                        totals[np.uint64(at + cell[j, rows[k]])] += shares[k]
            elif family == Family.BERNOULLI:
                zeros, ones = 0.0, 0.0
                for k in range(n):
                    zeros += shares[k] * (x[j, rows[k]] == 0)
                    ones += shares[k] * (x[j, rows[k]] == 1)
                totals[at] += zeros
                totals[at + 1] += ones
            elif family != Family.UNCOMPILED:
                is_gaussian, own = family == Family.GAUSSIAN, leaves.start[leaf]
                shift, scale = (theta[own], theta[own + 1]) if is_gaussian else (0.0, 1.0)
                for k in range(n):
                    z = (x[j, rows[k]] - shift) * scale
                    if not math.isnan(z):
                        totals[at] += shares[k]
                        totals[at + 1] += shares[k] * z
                        if is_gaussian:
                            totals[at + 2] += shares[k] * z * z
