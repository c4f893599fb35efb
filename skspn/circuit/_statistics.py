"""The two steps of EM on a graph.

Its statistics are the flow along each sum's edges, and then an array for each group of leaves.
"""

import numpy as np

from skspn._utils import Array
from skspn.circuit._component import LeafUpdate
from skspn.circuit._flat import FlatGraph
from skspn.circuit._layout import MIN_WEIGHT, Graph, starts
from skspn.circuit._leaves import Leaves
from skspn.circuit._passes import Pass
from skspn.circuit._totals import add_leaf_statistics


def of_rows(circuit: FlatGraph, rows: Array, weights: Array, start: FlatGraph) -> list[Array]:
    """Return the statistics of weighted rows, in the units of the leaves of `start`."""
    graph = circuit.graph
    sweep = Pass(circuit)
    widths = [group[np.arange(1)].expected_statistics().shape[-1] for group in circuit.groups]
    first = starts(np.repeat(widths, np.diff(circuit.group_start)))
    edges = np.zeros(len(graph.weights))
    totals = np.zeros(first[-1])
    for part in sweep.up(rows):
        if np.isneginf(sweep.root).any():
            raise ValueError("X has a row with zero density, which EM cannot change.")
        flows = sweep.flows(weights[part], edge_flows=edges)
        add_leaf_statistics(circuit.view, circuit.leaves_view, sweep.block, flows, first, totals)
        for group, leaves in circuit.uncompiled:
            x = rows[part, group.column]
            seen = flows[graph.owner[leaves]][:, ~np.isnan(x)] @ group.statistics(x[~np.isnan(x)])
            totals[first[leaves.start] : first[leaves.stop]] += seen.ravel()
    by_group = zip(circuit.groups, start.groups, np.split(totals, first[circuit.group_start[1:-1]]))
    return [edges, *(now.in_units_of(then, t.reshape(len(now), -1)) for now, then, t in by_group)]


def expected(circuit: FlatGraph, n_rows: float, observed: Array) -> list[Array]:
    """Return the statistics of so many of its own rows, which have these shares of each column."""
    sweep = Pass(circuit)
    sweep.roots(np.full((1, circuit.n_columns), np.nan))
    edges, *leaves = _imagined(circuit, sweep.flows(n_rows)[:, 0])
    return [edges, *(observed[group.column] * t for group, t in zip(circuit.groups, leaves))]


def maximised(
    circuit: FlatGraph, statistics: list[Array], alpha: float, update: LeafUpdate
) -> tuple[Graph, list[Leaves]]:
    """Return the new weights and leaves. The prior is `alpha` rows from each node."""
    prior = _imagined(circuit, np.full(len(circuit.graph.unit), alpha))
    edges = statistics[0] + prior[0]
    sizes = _count_edges(circuit.graph)
    if len(sizes := sizes[sizes > 0]):
        edges /= np.repeat(np.add.reduceat(edges, starts(sizes)[:-1]), sizes)
    groups = list(map(update, circuit.groups, statistics[1:], prior[1:]))
    return circuit.graph._replace(weights=np.maximum(edges, MIN_WEIGHT)), groups


def _imagined(circuit: FlatGraph, node_rows: Array) -> list[Array]:
    """Return the statistics of each node drawing so many rows from its own distribution."""
    graph = circuit.graph
    totals = [graph.weights * np.repeat(node_rows, _count_edges(graph))]
    for group, nodes in zip(circuit.groups, np.split(graph.owner, circuit.group_start[1:-1])):
        totals.append(node_rows[nodes, None] * group.expected_statistics())
    return totals


def _count_edges(graph: Graph) -> Array:
    """Return how many weights each node has."""
    return (np.diff(graph.child_start) * graph.is_sum)[graph.unit]
