"""Forms of circuits, with the checks that make them safe for the kernels."""

from functools import partial
from typing import Any

import numpy as np

from skspn._utils import Array
from skspn._utils.codec import Fields, Form, attributes
from skspn._utils.loaded import (
    array,
    indices,
    instance,
    instances,
    optional,
    positives,
    range_starts,
    reals,
    require,
    sums_to_one,
)
from skspn.circuit import (
    FAMILIES,
    Circuit,
    CompactHistograms,
    Component,
    Forest,
    Graph,
    GraphCircuit,
    Grid,
    Histograms,
    IntervalSet,
    Lattice,
    Leaves,
    make_graph,
    starts,
    unit_scopes,
)
from skspn.storage._forests import read_forest, write_forest


def same_cells(one: Grid, other: Grid) -> bool:
    """Say whether a value falls in the same cell on both grids."""
    ours, theirs = one.cells, other.cells
    return np.array_equal([ours.lo, ours.hi], [theirs.lo, theirs.hi])


def _read_interval_set(lo: Any, hi: Any, discrete: Any) -> IntervalSet:
    array("hi", hi, np.float64, len(array("lo", lo, np.float64, None)))
    require((lo <= hi).all() and (hi[:-1] < lo[1:]).all(), "pieces must be sorted and disjoint")
    return IntervalSet(lo, hi, bool(discrete))


def _read_grid(cells: Any, decay: Any, step: Any, axis: Any = None) -> Grid:
    require(len(instance("cells", cells, IntervalSet)), "it must have a cell")
    reals("decay", decay, len(cells))
    is_bounded = (np.isfinite(cells.lo) | (decay < 0)) & (np.isfinite(cells.hi) | (decay > 0))
    require(is_bounded, "an endless cell must decay")
    require(0 < step < np.inf, "step must be positive")
    return Grid(cells, decay, step, optional("axis", axis, Lattice))


def _read_lattice(start: Any, step: Any, denominator: Any) -> Lattice:
    reals("lattice", np.array([start, step, denominator], float), 3)
    require(step > 0 and denominator > 0, "a lattice must have a positive spacing")
    return Lattice(start, step, denominator)


def _write_leaves(group: Leaves) -> Fields:
    return vars(group) | {"column": int(group.column)}


def _read_leaves(family: type[Leaves], /, **fields: Any) -> Leaves:
    group = family(**fields)
    instance("column", group.column, int)
    group.check()
    return group


def _write_circuit(circuit: Circuit) -> Fields:
    return {"components": list(circuit.components), "weights": circuit.weights.tolist()}


def _read_circuit(components: Any, weights: Any) -> Circuit:
    kinds = [type(component) for component in instances("components", components, Component)]
    require(len(kinds) > 0 and kinds.count(Forest) <= 1, "components must be graphs and a forest")
    circuit = Circuit(components, weights)
    is_whole = sums_to_one(positives("weights", circuit.weights, len(components)).sum())
    require(is_whole, "the components' weights must sum to one")
    groups = [g for c in components for g in (c.marginals if isinstance(c, Forest) else c.groups)]
    widths = {component.n_columns for component in components}
    require(widths == {_check_groups(groups)}, "each component must cover every column")
    return circuit


def _write_graph_circuit(circuit: GraphCircuit) -> Fields:
    graph = attributes(
        "is_sum", "node_start", "child_start", "children", "weights", "leaf_start", "leaves"
    )
    return graph(circuit.graph) | {"groups": list(circuit.groups), "names": circuit.names}


def _read_graph_circuit(groups: Any, names: Any, **graph: Any) -> GraphCircuit:
    n_columns = _check_groups(instances("groups", groups, Leaves))
    n_leaves = sum(map(len, groups))
    # Each node has a name, so this bounds what a wrong node_start could allocate.
    n_nodes = len(array("names", names, np.int64, None)) - n_leaves
    circuit = GraphCircuit(_read_graph(n_nodes, n_leaves, **graph), groups, names)
    # A path's stack has one place for each column, and each column must get a leaf.
    for fault in map(circuit.find_fault, ("complete", "decomposable")):
        require(not fault, str(fault))
    require(unit_scopes(circuit)[-1] == 2**n_columns - 1, "the root must cover every column")
    return circuit


def _check_groups(groups: list[Leaves]) -> int:
    """Return the number of columns."""
    columns = {group.column for group in groups}
    require(groups and all(map(len, groups)), "no group of leaves may be empty")
    require(columns == set(range(len(columns))), "every column must have leaves")
    tables = [group for group in groups if isinstance(group, Histograms)]
    grids = {group.column: group.grid for group in tables}
    shared = [same_cells(group.grid, grids[group.column]) for group in tables]
    require(shared, "the leaves of a column must share its grid")
    compact = [group.column for group in groups if isinstance(group, CompactHistograms)]
    require(len(set(compact)) == len(compact), "a column's compact leaves must be one group")
    return len(columns)


def _read_graph(
    n_nodes: int,
    n_leaves: int,
    /,
    is_sum: Array,
    node_start: Array,
    child_start: Array,
    children: Array,
    weights: Array,
    leaf_start: Array,
    leaves: Array,
) -> Graph:
    n_units = len(array("is_sum", is_sum, np.bool_, None))
    sizes = np.diff(range_starts("node_start", node_start, n_nodes, n_units))
    n_children = np.diff(range_starts("child_start", child_start, len(children), n_units))
    n_folded = np.diff(range_starts("leaf_start", leaf_start, n_leaves, n_units))
    is_block = (sizes > 0) & (n_children > 0) & (n_children <= n_nodes) & (n_folded == 0)
    is_product = (sizes == 1) & (n_children + n_folded > 0)
    require(np.where(is_sum, is_block, is_product), "each unit must be sums or one product")
    indices("children", children, np.repeat(node_start[:-1], n_children))
    indices("leaves", leaves, n_leaves, n_leaves)
    require(np.bincount(leaves, minlength=n_leaves) == 1, "each leaf must have one product")

    n_weights = is_sum * sizes * n_children
    positives("weights", weights, int(n_weights.sum()))
    totals = np.add.reduceat(weights, starts(np.repeat(n_children, is_sum * sizes))[:-1])
    require(sums_to_one(totals), "each sum's weights must sum to one")
    return make_graph(np.array([sizes, n_children, n_weights, n_folded]), children, weights, leaves)


def leaf_forms() -> list[Form]:
    """Return a form for each registered family."""
    families = FAMILIES.items()
    return [Form(name, kind, _write_leaves, partial(_read_leaves, kind)) for name, kind in families]


FORMS = [
    Form("interval_set", IntervalSet, attributes("lo", "hi", "discrete"), _read_interval_set),
    Form("lattice", Lattice, attributes("start", "step", "denominator"), _read_lattice),
    Form("grid", Grid, attributes("cells", "decay", "step", "axis"), _read_grid, shared=True),
    Form("forest", Forest, write_forest, read_forest, shared=True),
    Form("graph", GraphCircuit, _write_graph_circuit, _read_graph_circuit, shared=True),
    Form("circuit", Circuit, _write_circuit, _read_circuit, shared=True),
]
